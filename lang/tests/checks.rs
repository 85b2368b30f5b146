//! Which checks the range analysis removes, and which it must leave.

use septum_lang::{Isa, Source, Target, Translation};

/// Whether the kernel can fault, which must be so for all targets or for none.
fn can_fault(body: &str) -> bool {
    let text = format!(
        "static void put(f32 *to, u32 at) {{ to[at] = 1; }}
         KERNEL(k, BLOCK(64), IN(f32, x), OUT(f32, y, LEN(x)), INOUT(u32, other), VALUE(i32, v)) {{ {body} }}"
    );
    let source = Source::from_text("k.c", &text).unwrap();
    let [cpu, cuda] = [Target::Cpu, Target::Cuda].map(|target| {
        let mut translation = Translation::new(target, "p");
        translation.isa = Isa::Avx2;
        let translated = source
            .translate(&translation)
            .unwrap_or_else(|error| panic!("{error}"));
        translated.kernels[0].can_fault()
    });
    assert_eq!(cpu, cuda, "{body}");
    cpu
}

#[test]
fn an_index_that_is_proved_has_no_check() {
    let bodies = [
        "FOR_EACH(i, LEN(x)) y[i] = x[i];",
        "FOR_EACH(i, LEN(x)) put(y, i);",
        "FOR_EACH(i, LEN(x) / 2) y[i] = x[i / 3];",
        "FOR_EACH(i, LEN(x)) if (i > 0 && i + 1 < LEN(x)) y[i] = x[i + 1] - x[i - 1];",
        "FOR_EACH(i, LEN(x)) { if (i >= LEN(other)) continue; other[i] = 1; }",
        "FOR_EACH(i, MIN(LEN(x), LEN(other))) other[i] = 1;",
        "int n = LEN(x); FOR_EACH(i, n) for (int j = 0; j < n; j++) y[i] += x[j];",
        "for (int j = (int)LEN(x) - 1; j >= 0; j--) y[j] = 0;",
        "FOR_EACH(i, LEN(x)) { f32 a[8] = {1}; y[i] = a[v & 7] + a[(u32)v % 8] + a[MIN(MAX(v, 0), 7)]; }",
        "SHARED(f32, s, 64); FOR_EACH_BLOCK(b, 1) PHASE(t) if (t < LEN(y)) y[t] = s[63 - t];",
        "FOR_EACH_LANES(i, LEN(x)) STORE(y, i, LOAD(x, i, LIVE(i)), LIVE(i));",
        "f32 s = BLOCK_SUM(1.0f) + WARP_MAX(v) + BLOCK_SCAN(v) + WARP_SHUFFLE(v, v); u32 t = THREAD; if (t < LEN(y)) y[t] = s;",
        "FOR_EACH(i, LEN(x)) y[i] = 100 / (i + 1) + sinf(x[i]) + pow(x[i], 2.0) + fmodf(x[i], 3);",
    ];
    for body in bodies {
        assert!(!can_fault(body), "{body}");
    }
}

#[test]
fn an_index_that_may_be_one_off_keeps_its_check() {
    let bodies = [
        "y[0] = 1;",
        "FOR_EACH(i, (u32)v) {}",
        "FOR_EACH(i, LEN(x)) other[i] = 1;",
        "FOR_EACH(i, LEN(x)) y[i] = x[i + 1];",
        "FOR_EACH(i, LEN(x)) y[i] = x[i - 1];",
        "FOR_EACH(i, LEN(x) - 1) y[i] = 0;",
        "FOR_EACH(i, LEN(x)) put(y + 1, i);",
        "FOR_EACH(i, LEN(x)) { u32 j = i; u32 *p = &j; *p += 1; y[j] = 0; }",
        "FOR_EACH(i, 1) y[(u32)v % MAX(LEN(y), 1)] = 0;",
        "if (v < (int)LEN(y)) y[v] = 0;",
        "if ((u32)v + 1 < LEN(y)) y[(u32)v] = 0;",
        "for (u32 j = 0; j <= LEN(y); j++) y[j] = 0;",
        "for (u32 j = 0; j < LEN(y); j++) { j += 1; y[j] = 0; }",
        "for (int j = 0; j < (int)LEN(y); j += 2) y[j] = 0;",
        "for (u32 j = LEN(y); j > 0; j -= 2) y[j - 1] = 0;",
        "f32 a[8] = {1}; FOR_EACH(i, LEN(x)) y[i] = a[v % 8];",
        "FOR_EACH_LANES(i, LEN(x)) STORE(y, i, LOAD(x, i + 1, LIVE(i)), LIVE(i));",
        "FOR_EACH(i, LEN(x)) y[i] = 100 / i;",
    ];
    for body in bodies {
        assert!(can_fault(body), "{body}");
    }
}
