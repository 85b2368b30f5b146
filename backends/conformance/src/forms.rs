//! Kernels that the random ones seldom are, in each form that the CPU has, against the interpreter.

use septum_core::lang::{Argument, Source, Stopped};
use septum_core::options::{Form, RtcMode};
use septum_core::{Grid, Module, Origin, Result, args};

use crate::case::test_cases;
use crate::fixture::Fixture;

test_cases! {
    each_form_matches_the_interpreter,
}

const ITEMS: u32 = 100;

const HELPERS: &str = "
    STRUCT(Four, FIELD(u32, a), FIELD(u32, b), FIELD(u32, c), FIELD(u32, d));
    static u32 hash_of(const u32 *words, u32 count) {
        u32 hash = 0u;
        for (u32 k = 0u; k < count; k++) hash = 31u * hash + words[k];
        return hash;
    }";

/// Each is the body of a loop over `i`. `n[i]` is 11 + i, and `y` starts as zeros.
const BODIES: &[&str] = &[
    // A consecutive number that is read as memory.
    "y[i] = hash_of(&i, n[0] - 10u);",
    "u32 next = i + 1u; y[i] = hash_of(&next, n[0] - 10u);",
    "u32 next = i + 1u, copy; memcpy(&copy, &next, 4); y[i] = copy;",
    // A consecutive index into a single object, which only one lane has in range.
    "u32 only = 77u, *p = &only; y[i] = i == n[0] ? p[(i32)i - (i32)n[0]] : 0u;",
    "u32 *p = &((Four *)y)[0].a; if (i == n[0]) p[(i32)i - (i32)n[0]] = 77u;",
    // Branches that look like the check of an index.
    "u32 two[2]; if (i < n[i] + 200u) y[i] = 1u; else two[2] = 1u;",
    "u32 two[2]; if (i < n[0] + 200u) { while (y[i] < n[i]) { if (y[i] == 20u) break; y[i]++; } } else two[2] = 1u;",
    "u32 two[2]; if ((i32)i < negative) y[i] = 1u; else two[2] = 1u;",
    // A failed item leaves its loop, though earlier ones go on.
    "y[i] = n[i == 3u ? 1000u : i];
     for (u32 k = n[i]; k != 1u; k = k % 2u ? 3u * k + 1u : k / 2u) if (i == 3u) FAIL(late, i);",
    // The first lane is inactive, and its index is -1.
    "if (i > 0u) y[i] = n[i - 1u];",
    "PREFETCH(n, n[i] * 1000u); PREFETCH(n, n[i + 50u]); y[i] = n[i];",
];

fn source_text() -> String {
    let kernel = |(number, body): (usize, &&str)| {
        format!(
            "KERNEL(k{number}, IN(u32, n), INOUT(u32, y, LEN(n)), ERROR(late, \"it has not left\")) {{
                 i32 negative = -(i32)n[0];
                 FOR_EACH(i, LEN(n)) {{ {body} }}
             }}\n"
        )
    };
    HELPERS.to_owned() + &String::from_iter(BODIES.iter().enumerate().map(kernel))
}

fn bytes_of(words: &[u32]) -> Argument {
    Argument::Span(words.iter().flat_map(|word| word.to_le_bytes()).collect())
}

fn each_form_matches_the_interpreter(fixture: &Fixture) -> Result<()> {
    let fixture = fixture.reopen(|options| options.rtc.mode = RtcMode::Auto)?;
    let source = Source::from_text("forms.c", &source_text())?;
    let interpreter = source.interpreter()?;
    fixture
        .device
        .register(Module::new("forms", Origin::Text, source)?)?;
    let [a] = fixture.streams()?;
    let numbers = Vec::from_iter(11..11 + ITEMS);
    let zeros = vec![0; numbers.len()];

    for (number, body) in BODIES.iter().enumerate() {
        let mut expected = [bytes_of(&numbers), bytes_of(&zeros)];
        let stopped = interpreter.run(&format!("k{number}"), &mut expected, 1);
        let kernel = fixture.device.kernel(&format!("forms.k{number}"))?;
        for form in [Form::Scalar, Form::Lanes] {
            let n = a.upload("n", &numbers)?;
            let y = a.upload("y", &zeros)?;
            a.launch_safe(&kernel.with_form(form), Grid::items(y.len()), args![&n, &y])?;
            match (&stopped, a.take_error()?) {
                (None, None) => assert_eq!(bytes_of(&a.read(&y)?), expected[1], "{form:?}: {body}"),
                (Some(Stopped::Fault { item, .. }), Some(error)) => {
                    let words = format!("item {item}");
                    let message = error.to_string();
                    let is_same = message.contains(&words) && message.contains("is outside");
                    assert!(is_same, "{form:?}: {body}\n{message}");
                }
                (stopped, error) => panic!("{form:?}: {body}\n{error:?}, and not {stopped:?}"),
            }
        }
    }
    Ok(())
}
