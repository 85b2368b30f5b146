//! Which form each loop gets on the CPU. Random kernels test that all forms give the same bits.

use septum_lang::{Isa, LoopForm, Source, Target, Translated, Translation};

fn translate(body: &str) -> Translated {
    let text = format!(
        "static f32 sum_of(const f32 *at, u32 count) {{
             f32 sum = 0.0f;
             for (u32 k = 0u; k < count; k++) sum += at[k];
             return sum;
         }}
         KERNEL(k, IN(f32, x), OUT(f32, y, LEN(x)), INOUT(u32, n), VALUE(u32, v)) {{ {body} }}"
    );
    let mut translation = Translation::new(Target::Cpu, "p");
    translation.isa = Isa::Avx2;
    let source = Source::from_text("k.c", &text).unwrap();
    let translated = source.translate(&translation);
    translated.unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn each_loop_gets_a_form_for_a_reason() {
    use LoopForm::{Lanes, Scalar, Timed};

    let cases = [
        ("y[i] = sqrtf(x[i]) * v;", Lanes, "instruction"),
        (
            "for (u32 j = 0u; j < v; j++) y[i] += MIN(x[j], x[i]);",
            Lanes,
            "instruction",
        ),
        (
            "f32 m[3][3]; m[v][1] = x[i]; y[i] = m[1][v];",
            Lanes,
            "instruction",
        ),
        ("y[i] = x[i + v];", Timed, "checks"),
        (
            "f32 m[500]; m[v] = x[i]; y[i] = m[7];",
            Timed,
            "large array",
        ),
        ("y[i] = x[n[i]];", Timed, "read from scattered"),
        ("ATOMIC_ADD(&n[i / 2u], 1u);", Timed, "write to scattered"),
        ("y[i] = sum_of(x, n[i]);", Timed, "rounds"),
        ("y[i] = (f64)x[i] * 0.1;", Timed, "32 bits"),
        ("y[ATOMIC_ADD(n, 1u)] = x[i];", Timed, "scattered"),
        ("while (ATOMIC_CAS(n, 0u, 1u)) {}", Scalar, "atomics"),
        (
            "carried += x[i]; y[i] = carried;",
            Scalar,
            "declared outside",
        ),
        ("printf(\"%u\", i);", Scalar, "prints"),
        (
            "f32 large[9000]; large[v] = x[i]; y[i] = large[i];",
            Scalar,
            "too large",
        ),
        (
            "const f32 *both[2] = {x, x + i}; y[i] = *both[v];",
            Scalar,
            "pointer",
        ),
    ];
    for (body, form, words) in cases {
        let translated = translate(&format!("f32 carried; FOR_EACH(i, LEN(x)) {{ {body} }}"));
        let [only] = &translated.kernels[0].loops[..] else {
            panic!("{body} has one loop");
        };
        assert!(
            only.form == form && only.reason.contains(words),
            "{body}\n{only}"
        );
    }
}

#[test]
fn neighbours_are_loaded_together_and_a_common_value_once() {
    let bodies = [
        "FOR_EACH(i, LEN(x)) y[i] = x[i - 1u] + x[v * 3u + i] + x[v];",
        "FOR_EACH_2D(column, row, v, 9) { const f32 *own = x + row * v; y[row * v + column] = own[column]; }",
        "FOR_EACH(i, LEN(x)) for (u32 j = 0u; j < n[i]; j++) y[i] += x[j];",
        "FOR_EACH_BLOCK(b, 1) PHASE(t) for (u32 j = t; j < LEN(x); j += BLOCK_SIZE) y[j] = x[j];",
    ];
    for body in bodies {
        let translated = translate(body);
        let (_prelude, code) = translated.text.split_once("septum/entry").unwrap();
        assert!(translated.kernels[0].has_forms(), "{body}");
        assert!(!code.contains("SEPTUM_FROM_LANES"), "{body}\n{code}");
    }
}

#[test]
fn only_atomics_that_nothing_observes_gather_in_a_copy() {
    let cases = [
        ("ATOMIC_ADD(&n[i % 4u], 1u); ATOMIC_ADD(n, v);", true),
        ("ATOMIC_ADD(&n[i % 4u], 1u); ATOMIC_MAX(n, v);", false),
        ("ATOMIC_ADD(&n[i % 4u], 1u); y[i] = n[5];", false),
        ("ATOMIC_ADD(&n[i % 4u], 1u); n[5] = 0u;", false),
        ("y[i] = ATOMIC_MIN(n, i);", false),
    ];
    for (body, has_copy) in cases {
        let text = translate(&format!("FOR_EACH(i, LEN(x)) {{ {body} }}")).text;
        assert_eq!(text.contains("SEPTUM_START_COPY"), has_copy, "{body}");
    }
}
