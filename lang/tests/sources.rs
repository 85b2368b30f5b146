//! Signatures and includes: what is read, what is refused, and that no text at all can crash the
//! compiler.
//!
//! `TEST_FUZZ_ROUNDS=1000000` fuzzes for longer.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use septum_lang::{Define, Error, ParamKind, Scalar, Source, Target, Translated, Translation};

const WHOLE: &str = r#"#include <septum.h>
STRUCT(Line, FIELD(f32, slope), FIELD(u32, knots, 2));
/* KERNEL(not_this) */ _Static_assert(1, "KERNEL(this"); // KERNEL(
static f32 *at(f32 *values, u32 i) { return i > 2 ? values + i % 3 : &values[(u8)~i]; }
KERNEL(fit, // why
       BLOCK(64), EXACT, IN(f32, x), OUT(f32, /* µ */ y, LEN(x)), UNIFORM(Line, line),
       CONSTANT(u32, n), ERROR(low, "too \"low\", (really)")) {
    FOR_EACH(i, LEN(x)) for (int k = 0; k < n; k++) *at(y, i) += ')' * line->knots[k] + x[i];
}
"#;

fn fault(text: &str) -> String {
    translated(text).unwrap_err().to_string()
}

fn translated(text: &str) -> Result<Translated, Error> {
    Source::from_text("k.c", text)?.translate(&Translation::new(Target::Cpu, "p"))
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
        ("KERNEL(k, IN(f23, x)) {}", "`f32`"),
        ("KERNEL(k, INN(f32, x)) {}", "`IN`"),
        ("KERNEL(k, IN(f32, x), OUT(f32, x)) {}", "`x`"),
        ("KERNEL(k, OUT(f32, y, LEN(z))) {}", "`z`"),
        ("KERNEL(k, MY_PARAMS) {}", "MY_PARAMS"),
        ("KERNEL(k, BLOCK(4096)) {}", "1024"),
        ("KERNEL(k) {} KERNEL(k) {}", "`k`"),
        ("KERNEL(k) { FOR_EACH(i, 9) if (i) return; }", "`FOR_EACH`"),
        (
            "KERNEL(k) { FOR_EACH(i, 9) if (i) ; else { for (;;) { return; } } }",
            "`FOR_EACH`",
        ),
        (
            "KERNEL(k) { FOR_EACH_LANES(i, 9) { for (;;) {} if (i) { break; } } }",
            "`FOR_EACH_LANES`",
        ),
        (
            "KERNEL(k) { FOR_EACH_BLOCK(b, 9) { PHASE(t) { break; } } }",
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
        "FOR_EACH(i, n) for (u32 k = 0; k < n; k++) if (a) x[i]++; else break;",
        "FOR_EACH(i, n) { do if (a) break; while (n); switch (a) { case 1: break; } }",
        "FOR_EACH(i, n) { FOREVER { break; } while (a) (void)0; }",
    ];
    for body in bodies {
        let head = "#define FOREVER for (;;)\nKERNEL(k, OUT(u32, x), VALUE(u32, n), VALUE(u32, a))";
        translated(&format!("{head} {{ {body} }}")).unwrap_or_else(|error| panic!("{error}"));
    }
}

#[test]
fn a_signature_takes_macros_and_the_types_of_c() {
    let plain = "KERNEL(k, BLOCK(64), IN(f32, x), OUT(u32, y), VALUE(i64, n)) {}";
    let spelled = "#include <stdint.h>\n#define SIDE 8\n#define INPUT IN(real, x)\ntypedef float real;\n\
                   KERNEL(k, BLOCK(SIDE * SIDE), INPUT, OUT(uint32_t, y), VALUE(long long, n)) {}";
    let kernels = |text| Source::from_text("k.c", text).unwrap().kernels().to_vec();
    assert_eq!(kernels(spelled), kernels(plain));
    translated(spelled).unwrap();
}

#[test]
fn a_source_is_native_only_where_its_author_says_so() {
    let cases = [
        ("k.c", "", [false, false, false]),
        ("k.cpp", "", [true, true, true]),
        ("k.c", "#pragma septum native", [true, true, true]),
        (
            "k.c",
            "#ifdef SEPTUM_CUDA\nint a;\n#else\nint b;\n#endif",
            [false, true, false],
        ),
        (
            "k.c",
            "#ifndef SEPTUM_OPENCL\nint a;\n#else\n#define B\n#endif",
            [false, false, true],
        ),
        (
            "k.c",
            "#ifndef SEPTUM_OPENCL\nint a;\n#endif",
            [false, false, false],
        ),
        (
            "k.c",
            "#if defined(SEPTUM_CPU)\n#include <stdio.h>\n#endif",
            [false, false, false],
        ),
        (
            "k.c",
            "#if defined(SEPTUM_CPU)\n#include <immintrin.h>\n#endif",
            [true, false, false],
        ),
        (
            "k.c",
            "#if 0\n#pragma septum native\n#endif /* SEPTUM_CPU */",
            [false, false, false],
        ),
    ];
    for (name, text, expected) in cases {
        let source = Source::from_text(name, &format!("{text}\nKERNEL(k) {{}}")).unwrap();
        assert_eq!(
            [Target::Cpu, Target::Cuda, Target::OpenCl].map(|target| source.is_native(target)),
            expected,
            "{text}"
        );
    }
}

#[test]
fn a_macro_is_exported_if_it_is_the_same_number_everywhere() {
    let value_of_x = |text: &str| {
        let defines = Source::from_text("k.c", text).unwrap().defines();
        defines
            .into_iter()
            .find(|Define { name, .. }| name == "X")
            .map(|define| define.value)
    };
    let numbers: [(&str, Scalar); 9] = [
        ("256u /* threads */", 256_u32.into()),
        ("(-1)", (-1_i32).into()),
        ("010", 8_i32.into()),
        ("0xffffffff", u32::MAX.into()),
        ("4294967295", 4_294_967_295_i64.into()),
        ("1ULL", 1_u64.into()),
        ("(2.0f * 0.07f)", 0.14_f32.into()),
        ("-1e-3", (-1e-3_f64).into()),
        ("(1 << SIDE)", 65536_i32.into()),
    ];
    for (body, expected) in numbers {
        assert_eq!(
            value_of_x(&format!("#define SIDE 16u\n#define X {body}")),
            Some(expected),
            "{body}"
        );
    }
    let uncertain = [
        "#define X (1 / 0)",
        "#define X inf",
        "#define X F32_NAN",
        "#define X LANES",
        "#define X(N) 1",
        "#define X 1\n#undef X",
        "#ifdef SEPTUM_CPU\n#define X 1\n#else\n#define X 2\n#endif",
        "/*\n#define X 1\n*/",
    ];
    for text in uncertain {
        assert_eq!(value_of_x(text), None, "{text}");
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

/// What translates must have its entry points, and its text must read back as the same kernels.
fn check_accepted(source: &Source) {
    for target in Target::ALL {
        let Ok(Translated { text, .. }) = source.translate(&Translation::new(target, "p")) else {
            continue;
        };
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
    let rounds = std::env::var("TEST_FUZZ_ROUNDS").map_or(3_000, |rounds| rounds.parse().unwrap());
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

#[test]
fn a_source_is_decoded_by_its_byte_order_mark_and_may_have_a_latin_1_comment() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let read = |bytes: &[u8]| {
        std::fs::write(&file, bytes).unwrap();
        Source::from_file(&file)
    };
    let marked = "\u{feff}/* 5 µm */ KERNEL(k) {}";
    let expected = read(marked.as_bytes()).unwrap();
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16: Vec<u8> = marked.encode_utf16().flat_map(to_bytes).collect();
        assert_eq!(read(&utf16).unwrap().text(), expected.text());
        let unmarked = read(&utf16[2..]).unwrap_err();
        assert!(unmarked.message.contains("UTF-8"), "{unmarked}");
    }
    assert_eq!(
        read(b"/* 5 \xb5m */ KERNEL(k) {}").unwrap().kernels().len(),
        1
    );
}

#[test]
fn a_branch_for_cuda_or_hip_is_native_there_alone() {
    for (name, own) in [("SEPTUM_CUDA", Target::Cuda), ("SEPTUM_HIP", Target::Hip)] {
        let text = format!("#ifdef {name}\nint x;\n#endif\nKERNEL(k) {{}}");
        let source = Source::from_text("k.c", &text).unwrap();
        for target in Target::ALL {
            assert_eq!(source.is_native(target), target == own, "{name}");
        }
    }
}
