//! What the compiler refuses or warns of, and that it says the same for every target.

use septum_lang::{Error, Source, Target, Translated, Translation};

const HEAD: &str = "KERNEL(k, IN(f32, x), INOUT(f32, y), INOUT(u32, n))";

/// The result for the CPU, after checking that the other targets have the same messages.
fn translate(text: &str) -> Result<Translated, Error> {
    let source = Source::from_text("k.c", text)?;
    let [cpu, others @ ..] =
        Target::ALL.map(|target| source.translate(&Translation::new(target, "p")));
    let messages = |result: &Result<Translated, Error>| result.clone().map(|done| done.warnings);
    for other in &others {
        assert_eq!(messages(other), messages(&cpu), "{text}");
    }
    cpu
}

#[test]
fn an_error_shows_its_line_points_at_the_place_and_says_what_to_do() {
    let text = format!("{HEAD} {{\n    FOR_EACH(i, LEN(x)) y[i] = sqrt_f23(x[i]);\n}}");
    let expected = "\
k.c:2: `sqrt_f23` is not declared
  |
2 |     FOR_EACH(i, LEN(x)) y[i] = sqrt_f23(x[i]);
  |                                ^^^^^^^^
  |
  = help: did you mean `sqrt_f32`?";
    assert_eq!(translate(&text).unwrap_err().to_string(), expected);
}

#[test]
fn a_body_that_has_no_one_meaning_is_refused() {
    let cases = [
        ("FOR_EACH(i, 4) FOR_EACH(j, 4) y[j] = 0;", "plain `for`"),
        ("FOR_EACH(i, 4) PHASE(t) y[t] = 0;", "whole block"),
        ("FOR_EACH(i, 4) i++;", "`i` is read-only"),
        ("x[0] = 1;", "`INOUT`"),
        ("ATOMIC_ADD(&y[0], 1.0f);", "`INEXACT`"),
        (
            "SHARED(f32, s, 1); FOR_EACH_BLOCK(b, 1) PHASE(t) ATOMIC_ADD(s, 1.0f);",
            "`INEXACT`",
        ),
        (
            "u32 a = 0; PHASE(t) a = t; if (a) PHASE(t) y[t] = 0;",
            "barrier",
        ),
        (
            "u32 a = 0; PHASE(t) a = t; FOR_EACH(i, 4) n[i] = a;",
            "through a span",
        ),
        (
            "u32 a = 0; FOR_EACH(i, 4) a = n[i]; if (a) PHASE(t) y[t] = 0;",
            "barrier",
        ),
        (
            "u32 a = ATOMIC_ADD(n, 1) + 1; if (a & 1) PHASE(t) y[t] = 0;",
            "barrier",
        ),
        ("FOR_EACH_BLOCK(b, 1) if (THREAD < 4) BARRIER();", "barrier"),
        (
            "FOR_EACH_BLOCK(b, 1) { if (THREAD > 4) continue; BARRIER(); }",
            "barrier",
        ),
        (
            "FOR_EACH_BLOCK(b, 1) if (WARP_SUM(x[THREAD]) > 0) BARRIER();",
            "barrier",
        ),
        (
            "FOR_EACH_BLOCK(b, 1) y[THREAD] = x[THREAD] > 0 ? BLOCK_SUM(1) : 0;",
            "barrier",
        ),
        ("FOR_EACH(i, 4) BARRIER();", "whole block"),
        ("FOR_EACH(i, 4) n[i] = WARP_BALLOT(i);", "whole block"),
        ("FOR_EACH(i, 4) n[i] = THREAD;", "any thread"),
        ("y[0] = BLOCK_SUM(x);", "takes a number"),
        ("EXACT_ADD(&y[0], x[0]);", "`INOUT(ExactSum, name)`"),
        ("ExactSum s; EXACT_ADD(&s, 0.1);", "`ExactSum64`"),
        ("f32 a[n[0]];", "constant"),
        ("u64 a = (u64)y;", "to or from a number"),
        ("f32 *p = (f32 *)n[0];", "to or from a number"),
        ("u32 *p = y;", "expected `u32 *`"),
        ("y[0] = *(f64 *)x;", "aligned"),
        ("SHARED(f32 *, p, 1);", "pointer"),
        ("union { f32 *p; u64 bits; } u;", "only numbers"),
        ("static u32 calls; calls++;", "span"),
        ("goto end;", "#pragma septum native"),
        ("n[0] = threadIdx.x;", "#pragma septum native"),
        ("n[blockIdx.x * blockDim.x] = 0;", "`FOR_EACH(i, n)"),
        ("y[0] = M_PI;", "<math.h>"),
        ("uint32_t a = 0;", "<stdint.h>"),
        ("long double a;", "long double"),
        ("f32 (*f)(f32);", "pointers to functions"),
        ("y[0] = x[0] % 2;", "fmodf"),
        ("y[x[0]] = 0;", "integer"),
        ("y[0] = x[0]**2;", "`pow(x, y)`"),
        ("y[0] = np.sqrt(x[0]);", "leave out `np.`"),
        (
            "FOR_EACH_LANES(i, 4) if (LOAD(x, i, LIVE(i)) > 0) y[0] = 1;",
            "SELECT",
        ),
        ("FOR_EACH_LANES(i, 4) y[i] = LOAD(x, i, LIVE(i));", "LANE("),
        ("FOR_EACH_LANES(i, 4) y[LANE_INDEX] = 0;", "GATHER"),
        ("printf(\"%d\", x[0]);", "`%d` cannot print `f32`"),
        ("printf(\"%n\", n[0]);", "no such conversion"),
        ("printf(\"%f %f\", x[0]);", "more conversions"),
        ("FAIL(low, 0);", "ERROR("),
        ("switch (n[0]) { case 1: case 1: break; }", "already"),
        ("int a[2] = {1, 2, 3};", "too many"),
        ("y[0] = 1\n y[1] = 2;", "add `;`"),
    ];
    for (body, words) in cases {
        let error = translate(&format!("{HEAD} {{\n{body}\n}}"))
            .map(drop)
            .unwrap_err();
        assert!(
            error.line == Some(2) && error.to_string().contains(words),
            "{body}\n{error}"
        );
    }
}

#[test]
fn a_helper_or_a_directive_that_has_no_one_meaning_is_refused() {
    let cases = [
        ("int f(int a) { if (a) return 1; }", "no `return`"),
        ("int f(int a) { return a ? f(a - 1) : 0; }", "recursion"),
        ("void f(f32 *y) { FOR_EACH(i, 4) y[i] = 0; }", "`KERNEL`"),
        ("u32 f(f32 *y) { return LEN(y); }", "argument"),
        ("struct S { u32 a : 33; };", "1 to 32 bits"),
        (
            "struct __attribute__((packed)) S { u8 a; u32 b; };",
            "packed",
        ),
        ("#include <vector>", "#pragma septum native"),
        ("#include \"missing.h\"", "missing.h"),
        ("#error set GAIN", "set GAIN"),
        ("#if 1", "#endif"),
        ("/* open", "*/"),
        ("_Static_assert(sizeof(long) == 4, \"narrow\");", "narrow"),
    ];
    for (line, words) in cases {
        let error = translate(&format!("\n{line}\n{HEAD} {{}}"))
            .map(drop)
            .unwrap_err();
        assert!(
            error.line == Some(2) && error.to_string().contains(words),
            "{line}\n{error}"
        );
    }
}

#[test]
fn likely_mistakes_keep_their_meaning_and_get_a_warning() {
    let cases = [
        ("y[0] = x[0] * 0.5;", Some("`double`")),
        ("y[0] += -0.5;", Some("`double`")),
        ("y[0] = n[0] - n[1];", Some("unsigned")),
        ("y[0] = x[0] * 0.5f + (f64)x[1] * 0.5;", None),
        ("struct { u8 a; u32 b : 24; } s;", Some("gcc")),
        ("y[0] = (i32)(n[0] - n[1]);", None),
        ("y[0] = labs(x[0]);", Some("fraction")),
        ("FOR_EACH(i, 4) ATOMIC_ADD(n, x[i]);", Some("fraction")),
        ("y[0] = ldexpf(abs(x[0]), 2.0f) + labs((i64)x[0]);", None),
        ("n[0] = 0 < x[0] < 5;", Some("result of a comparison")),
        ("n[0] = (0 < x[0]) < n[1] == x[1] < 5;", None),
        ("y[0] = 1/2*x[0];", Some("divides integers")),
        ("y[0] = -4/3*x[0];", Some("divides integers")),
        ("y[0] = pow(x[0], 1/3);", Some("divides integers")),
        ("f32 half = 1/2;", Some("divides integers")),
        ("y[1/2] = 4/2*x[0] - 5/2 + (5/2)*x[1] + 1/2.0f;", None),
    ];
    for (body, words) in cases {
        let warnings = translate(&format!("{HEAD} {{\n{body}\n}}"))
            .unwrap()
            .warnings;
        assert_eq!(warnings.len(), usize::from(words.is_some()), "{body}");
        for (warning, words) in warnings.iter().zip(words) {
            assert!(
                warning.line == Some(2) && warning.message.contains(words),
                "{warning}"
            );
        }
    }
}

#[test]
fn a_missing_semicolon_is_not_taken_for_another_dialect() {
    for body in ["{ y[0] = 1 }", "y[0] = x[0] y[1] = 2;", "y[0] = (1 + 2;"] {
        let error = translate(&format!("{HEAD} {{ {body} }}")).unwrap_err();
        let text = error.to_string();
        assert!(text.contains("add `") && !text.contains("native"), "{text}");
    }
}

#[test]
fn code_that_is_written_for_one_thread_gets_a_warning() {
    let warnings_of = |body: &str| {
        let head = "KERNEL(k, IN(u32, x), INOUT(u32, n), INOUT(ExactSum, sum))";
        let translated = translate(&format!("{head} {{\n{body}\n}}"));
        translated.unwrap().warnings
    };
    let each = "for (int i = 0; i < LEN(x); i++)";
    let own = "u32 s = 0; FOR_EACH(i, LEN(x)) s += x[i];";

    let wrong = [
        (
            format!("{each} ATOMIC_ADD(&n[x[i] / 9], 1u);"),
            "many times",
        ),
        (format!("{each} EXACT_ADD(sum, (f32)x[i]);"), "many times"),
        (format!("{each} n[x[i] / 9]++;"), "many times"),
        (
            format!("FOR_EACH(b, 4) n[b] = b; {each} n[0] += x[i];"),
            "many times",
        ),
        (format!("{own} n[0] = s;"), "one thread"),
        (format!("{own} n[0] += s;"), "one thread"),
        (
            format!("{own} f32 mean = sqrtf(s) / LEN(x); n[0] = mean;"),
            "one thread",
        ),
    ];
    for (body, words) in wrong {
        let warnings = warnings_of(&body);
        assert!(
            matches!(&warnings[..], [only] if only.line == Some(2) && only.message.contains(words)),
            "{body}\n{warnings:?}"
        );
    }

    let right = [
        format!("u32 s = 0; {each} s += x[i]; n[0] = s;"),
        format!("{each} ATOMIC_MAX(n, x[i]);"),
        format!("FOR_EACH(once, 1) {each} n[0] += x[i];"),
        format!("if (ATOMIC_ADD(n, 1) > 0) return; {each} n[1] += x[i];"),
        format!("{own} ATOMIC_ADD(n, s);"),
        format!("{own} EXACT_ADD(sum, (f32)s);"),
        format!("{own} if (s) ATOMIC_ADD(n, 1);"),
        format!("{own} n[1 + ATOMIC_ADD(n, 1)] = s;"),
        format!("{own} ATOMIC_ADD(n, s); s = x[0]; n[1] = s;"),
        format!("{own} u32 all = BLOCK_SUM(s); if (THREAD == 0) ATOMIC_ADD(n, all);"),
        "u32 h[4]; FOR_EACH(i, 9) h[x[i]]++; for (int b = 0; b < 4; b++) ATOMIC_ADD(&n[b], h[b]);"
            .to_owned(),
        "u32 seen = 0; FOR_EACH(i, 9) if (x[i]) seen = 1; if (seen) n[0] = seen;".to_owned(),
    ];
    for body in right {
        assert_eq!(warnings_of(&body), [], "{body}");
    }
}

#[test]
fn items_that_update_one_element_get_a_warning() {
    let warnings_of = |body: &str| {
        let text = format!("{HEAD} {{ u32 last = LEN(y) - 1;\nFOR_EACH{body}\n}}");
        translate(&text).unwrap().warnings
    };
    for body in [
        "(i, LEN(x)) y[0] += x[i];",
        "(i, LEN(x)) y[last] = y[last] + x[i] * i;",
        "(i, LEN(x)) *y = fmaxf(*y, x[i]);",
        "(i, LEN(x)) if (x[i] > 0 && x[i] < 5) n[0]++;",
        "(i, LEN(x)) if (x[i] > 0) y[n[0]++] = x[i];",
        "_2D(i, j, 4, last) n[0] += i * j;",
    ] {
        let warnings = warnings_of(body);
        assert!(
            matches!(&warnings[..], [only] if only.line == Some(2) && only.to_string().contains("EXACT_ADD")),
            "{body}\n{warnings:?}"
        );
    }
    for body in [
        "(i, LEN(x)) y[i] += x[0];",
        "(i, LEN(x)) y[n[i]]++;",
        "(i, LEN(x)) { f32 *own = y + i; *own += 1; }",
        "(i, LEN(x)) if (x[i] < 0) n[0] = 1;",
        "(i, LEN(x)) if (i == 0) y[0] += x[i];",
        "(i, LEN(x)) if (x[i] > 0 && i >= last) y[0] += x[i];",
        "(i, LEN(x)) { if (i) continue; y[0] += x[i]; }",
        "(i, LEN(x)) if (n[i] == 7) y[0] += x[i];",
        "(i, LEN(x)) if (!ATOMIC_ADD(n, 1)) y[0] += x[i];",
        "(i, 1) y[0] += x[i];",
        "(once, MIN(last, 1)) y[0] += x[0];",
    ] {
        assert_eq!(warnings_of(body), [], "{body}");
    }
}

#[test]
fn a_source_past_a_limit_is_refused_by_name() {
    let in_kernel = |body: String| format!("{HEAD} {{ {body} }}");
    let doubling = |line: fn(usize) -> String| (1..40).map(line).collect::<String>();
    let cases = [
        (" ".repeat(17 << 20), "16 MiB"),
        (
            in_kernel(format!("y[0] = {}1{};", "(".repeat(999), ")".repeat(999))),
            "nested",
        ),
        (in_kernel("{".repeat(999) + &"}".repeat(999)), "nested"),
        (
            in_kernel(format!("y[0] = {}1;", "- ".repeat(999))),
            "nested",
        ),
        (
            in_kernel(format!("y[0] = 1{};", " + x[0]".repeat(9999))),
            "operators",
        ),
        (in_kernel("f32 a[100000][100000];".to_owned()), "16 MiB"),
        (
            format!("#define F(a) a\n{}1{}", "F(".repeat(999), ")".repeat(999)),
            "nested",
        ),
        (
            doubling(|n| format!("#define A{n} A{0} A{0}\n", n - 1)) + "A39",
            "tokens",
        ),
        (
            format!(
                "#define J(a) a##a\n#define D(a) J(a)\n{}a{}",
                "D(".repeat(40),
                ")".repeat(40)
            ),
            "bytes",
        ),
        ("#include \"k.c\"".to_owned(), "deep"),
        (
            "void g0(f32 *y) { y[0]++; }".to_owned()
                + &doubling(|n| format!("void g{n}(f32 *y) {{ g{0}(y); g{0}(y); }}", n - 1))
                + &in_kernel("g39(y);".to_owned()),
            "statements",
        ),
    ];
    for (text, words) in cases {
        let source = Source::from_text("k.c", &text);
        let result =
            source.and_then(|source| source.translate(&Translation::new(Target::Cpu, "p")));
        let error = result.map(drop).unwrap_err();
        assert!(error.message.contains(words), "{words}: {}", error.message);
    }
}

#[test]
fn a_source_just_inside_the_limits_is_compiled() {
    let chain = format!("y[0] = 1{};", " + x[0]".repeat(1000));
    let arms: String = (0..1000)
        .map(|n| format!("if (n[0] == {n}) y[0] = {n}; else "))
        .collect();
    let nest = "if (n[0]) { ".repeat(60) + &"}".repeat(60);
    translate(&format!("{HEAD} {{ {chain} {arms} ; {nest} }}")).unwrap();
}
