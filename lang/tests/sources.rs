//! Signatures and includes: what is read, what is refused, and that no text at all can crash the reader.
//!
//! `TEST_FUZZ_ROUNDS=1000000` fuzzes for longer.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use septum_lang::{ParamKind, Source, Target, Translation};

const WHOLE: &str = r#"#include <septum.h>
STRUCT(Line, FIELD(f32, slope), FIELD(u32, knots, 2));
/* KERNEL(not_this) */ const char *nor = "KERNEL(this"; // KERNEL(
KERNEL(fit, // why
       BLOCK(64), EXACT, IN(f32, x), OUT(f32, /* µ */ y, LEN(x)), UNIFORM(Line, line),
       CONSTANT(u32, n), ERROR(low, "too \"low\", (really)")) { y[0] = ')'; }
"#;

fn fault(text: &str) -> String {
    Source::from_text("k.c", text).unwrap_err().to_string()
}

#[test]
fn comments_texts_and_line_ends_do_not_change_a_signature() {
    let source = Source::from_text("k.c", WHOLE).unwrap();
    let [kernel] = source.kernels() else {
        panic!("{:?}", source.kernels())
    };
    let kinds: Vec<_> = kernel
        .params
        .iter()
        .map(|param| (param.name.as_str(), param.kind))
        .collect();
    assert_eq!(
        kinds,
        [
            ("x", ParamKind::In),
            ("y", ParamKind::Out),
            ("line", ParamKind::Uniform),
            ("n", ParamKind::Constant)
        ]
    );
    assert_eq!(
        (kernel.block_size, kernel.params[2].element.size_bytes()),
        (Some(64), 12)
    );
    for spelling in [
        WHOLE.replace('\n', "\r\n"),
        format!("\u{feff}{WHOLE}"),
        source.text().to_owned(),
    ] {
        assert_eq!(
            Source::from_text("k.c", &spelling).unwrap().kernels(),
            source.kernels()
        );
    }
}

#[test]
fn a_fault_is_named_with_its_line() {
    let cases = [
        ("KERNEL(k, IN(float, x)) {}", "float"),
        ("KERNEL(k, INN(f32, x)) {}", "`IN`"),
        ("KERNEL(k, IN(f32, x), OUT(f32, x)) {}", "`x`"),
        ("KERNEL(k, OUT(f32, y, LEN(z))) {}", "`z`"),
        ("KERNEL(k, MY_PARAMS) {}", "MY_PARAMS"),
        ("KERNEL(k, BLOCK(4096)) {}", "1024"),
        ("KERNEL(k) {} KERNEL(k) {}", "`k`"),
        (
            "KERNEL(k) { FOR_EACH(i, n) if (f(i)) return; }",
            "`FOR_EACH`",
        ),
        (
            "KERNEL(k) { FOR_EACH(i, n) if (a) b(); else { for (;;) { return; } } }",
            "`FOR_EACH`",
        ),
        (
            "KERNEL(k) { FOR_EACH_LANES(i, n) { for (;;) x++; if (a) { break; } } }",
            "`FOR_EACH_LANES`",
        ),
        (
            "KERNEL(k) { FOR_EACH_BLOCK(b, n) { PHASE(t) { x = (f32)f(t); break; } } }",
            "`PHASE`",
        ),
        ("STRUCT(S, FIELD(u8, a), FIELD(u32, b));", "`b`"),
    ];
    for (text, word) in cases {
        let message = fault(&format!("#include <septum.h>\n\n{text}"));
        assert!(
            message.contains("k.c:3") && message.contains(word),
            "{text}: {message}"
        );
    }
}

#[test]
fn a_return_or_break_that_stays_out_of_parallel_loops_is_taken() {
    let bodies = [
        "if (n == 0u) return; FOR_EACH(i, n) x[i] = 0; return;",
        "FOR_EACH(i, n) { x[i] = 0; } if (a) return;",
        "FOR_EACH(i, n) for (u32 k = 0; k < f(n); k++) if (a) x++; else break;",
        "FOR_EACH(i, n) { do if (a) break; while (b); switch (a) { case 1: f(); break; } }",
        "FOR_EACH(i, n) { MY_LOOP(k) { f(); break; } FOREVER { break; } while (a) (void)0; }",
        "FOR_EACH(i, n) f(); } FUNCTION void g(void) { return;",
    ];
    for body in bodies {
        Source::from_text("k.c", &format!("KERNEL(k) {{ {body} }}"))
            .unwrap_or_else(|error| panic!("{body}: {error}"));
    }
}

#[test]
fn an_expanded_text_expands_to_itself() {
    let source = Source::from_text("k.c", WHOLE).unwrap();
    assert_eq!(
        Source::from_text("k.c", source.text()).unwrap().text(),
        source.text()
    );
}

#[test]
fn includes_are_expanded_and_keep_their_own_lines() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("k.c", "#include \"a.h\"\n#include \"a.h\"\n");
    write(
        "a.h",
        "#pragma once\n#include \"b.h\"\nKERNEL(a, IN(f32, x)) {}\n",
    );
    write(
        "b.h",
        "#ifndef B_H\n#define B_H\n#include \"a.h\"\n#endif\n",
    );
    let source = Source::from_file(folder.path().join("k.c")).unwrap();
    assert_eq!((source.kernels().len(), source.files().len()), (1, 3));
    write("b.h", "\nKERNEL(b, 7) {}");
    assert!(
        Source::from_file(folder.path().join("k.c"))
            .unwrap_err()
            .to_string()
            .contains("b.h:2")
    );
}

fn mutated(random: &mut rand_pcg::Pcg64, seed: &str) -> Vec<u8> {
    const PIECES: [&str; 30] = [
        "KERNEL(",
        "STRUCT(",
        "FIELD(",
        "LEN(",
        "BLOCK(",
        "ERROR(",
        "(",
        ")",
        ",",
        "{",
        "}",
        "\"",
        "'",
        "\\",
        "\\\n",
        "/*",
        "*/",
        "//",
        "\n",
        "\r",
        "\0",
        "é",
        "0",
        "18446744073709551615",
        "4294967295",
        "\n#line 4294967295 \"",
        "\n#include \"a.h\"\n",
        "\n#include \"",
        "\n#define ",
        "R\"(",
    ];
    let mut bytes = seed.as_bytes().to_vec();
    for _ in 0..random.random_range(1..5) {
        let start = random.random_range(0..=bytes.len());
        let end = bytes
            .len()
            .min(start + [0, 0, 1, 3, 30].choose(random).unwrap());
        let new = match random.random_range(0..8) {
            0 => vec![random.random()],
            1 => Vec::new(),
            2 => bytes[start..end].repeat(3),
            _ => PIECES.choose(random).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(start..end, new);
    }
    bytes
}

/// Whatever is accepted must translate, and its expanded text must read back as the same kernels.
fn check_accepted(source: &Source) {
    for target in [Target::Cpu, Target::Cuda, Target::OpenCl] {
        let text = source.translate(&Translation::new(target, "p"));
        assert!(
            source
                .kernels()
                .iter()
                .all(|kernel| text.contains(&septum_lang::entry_symbol("p", &kernel.name)))
        );
    }
    let again = Source::from_text("k.c", source.text());
    assert_eq!(
        again
            .as_ref()
            .map(Source::kernels)
            .map_err(ToString::to_string),
        Ok(source.kernels()),
        "{:?}",
        source.text()
    );
}

#[test]
fn fuzzed_sources_are_read_or_refused() {
    let rounds = std::env::var("TEST_FUZZ_ROUNDS").map_or(10_000, |rounds| rounds.parse().unwrap());
    let (mut random, folder, mut accepted) = (
        rand_pcg::Pcg64::seed_from_u64(1),
        tempfile::tempdir().unwrap(),
        0,
    );
    for round in 0..rounds {
        let source = if round % 8 == 0 {
            let files = [
                (
                    "k.c",
                    "#include \"a.h\" // x\n  #  include \"b.h\"\nKERNEL(k) {}",
                ),
                ("a.h", WHOLE),
                ("b.h", "#include \"k.c\"\n"),
            ];
            files.into_iter().for_each(|(name, seed)| {
                std::fs::write(folder.path().join(name), mutated(&mut random, seed)).unwrap()
            });
            Source::from_file(folder.path().join("k.c"))
        } else {
            Source::from_text(
                "k.c",
                &String::from_utf8_lossy(&mutated(&mut random, WHOLE)),
            )
        };
        accepted += usize::from(source.inspect(check_accepted).is_ok());
    }
    assert!(
        (rounds / 20..rounds * 19 / 20).contains(&accepted),
        "{accepted}"
    );
}
