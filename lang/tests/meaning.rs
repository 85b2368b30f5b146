//! What constructs mean, as the interpreter runs them. Each backend is compared with that.

use septum_lang::{Argument, Source};

/// What `body` leaves in the `i64` variable `r`.
fn result_of(helpers: &str, body: &str) -> i64 {
    let text = format!(
        "{helpers}\nKERNEL(k, OUT(i64, out)) {{ FOR_EACH(item, 1) {{ i64 r; {body} out[0] = r; }} }}"
    );
    let interpreter = Source::from_text("k.c", &text).and_then(|source| source.interpreter());
    let interpreter = interpreter.unwrap_or_else(|error| panic!("{error}"));
    let mut arguments = [Argument::Span(vec![0; 8])];
    assert_eq!(interpreter.run("k", &mut arguments, 1), None, "{body}");
    let [Argument::Span(bytes)] = arguments else {
        unreachable!()
    };
    i64::from_le_bytes(bytes.try_into().unwrap())
}

#[test]
fn what_c_leaves_open_has_one_meaning() {
    let helpers = "int next(int *n) { return ++*n; } int join(int a, int b) { return 10 * a + b; }";
    let cases = [
        ("int n = 0; r = join(next(&n), next(&n));", 12),
        ("int n = 1; r = n + 10 * next(&n) + 100 * n;", 221),
        ("int n = 0; r = MAX(next(&n), 0) + 10 * n;", 11),
        (
            "int n = 0, a[3] = {0}; a[n] = next(&n); r = join(a[0], a[1]);",
            10,
        ),
        (
            "int t[2][2] = {{1, 2}, {4, 5}, [0] = {3}}; r = join(t[0][0], t[0][1]) + t[1][1];",
            35,
        ),
        ("int n = 3; n += next(&n); r = n;", 7),
        ("int most = I32_MAX; r = most + 1;", i32::MIN.into()),
        (
            "int least = I32_MIN, minus = -1; r = least / minus + least % minus;",
            i32::MIN.into(),
        ),
        (
            "int count = 33; r = (1 << count) + (1l << (count + 32));",
            4,
        ),
        (
            "f32 big = 1e20f; r = (i32)big - (u8)big + (i16)-big;",
            i64::from(i32::MAX) - 255 - 32768,
        ),
        ("r = (i32)F32_NAN + (u32)-5.0f;", 0),
        ("f32 x = -0.5f; r = f32_to_bits((f32)(i32)x);", 0),
        (
            "f32 x = 0; r = f32_to_bits(-x) - f32_to_bits(0 - x);",
            1 << 31,
        ),
        ("r = (char)200 + sizeof(long) + sizeof(1ULL);", -40),
        ("for (int k = 0; k < 3; k++) { int a[2]; r += ++a[1]; }", 3),
        (
            "vu8 a = SPLAT(vu8, 200); r = LANE((a + a) >> 1, 0) + LANE(5 * (a > 1), 0);",
            205,
        ),
    ];
    for (body, expected) in cases {
        assert_eq!(result_of(helpers, body), expected, "{body}");
    }
}

#[test]
fn abs_follows_the_type_of_its_argument() {
    let cases = [
        ("f32 x = -2.75f; r = 100 * abs(x) + sizeof abs(x);", 279),
        ("f64 x = -2.75; r = 100 * abs(x) + sizeof abs(x);", 283),
        ("i64 x = -5000000000; r = abs(x);", 5_000_000_000),
        ("i8 x = -128; r = abs(x);", 128),
        ("u32 a = 3, b = 10; r = abs(a - b);", 7),
        ("u64 a = 3, b = 5000000003; r = abs(a - b);", 5_000_000_000),
        ("int n = -3; r = abs(n++); r = 10 * r + n;", 28),
        ("r = LANE(abs(SPLAT(vi32, -4)), 0);", 4),
    ];
    for (body, expected) in cases {
        assert_eq!(result_of("", body), expected, "{body}");
    }
}

#[test]
fn ordinary_c_pastes_in() {
    let helpers = r#"
        #include <math.h>
        #include <stdint.h>
        #include <string.h>
        #include "stdbool.h"
        typedef struct Node { struct Node *next; int value; } Node;
        struct Pair { union { uint16_t half; uint8_t bytes[2]; }; double wide; };
        typedef union { struct { unsigned adc : 10, : 2; int slope : 4; unsigned id : 16; }; unsigned word; } Digi;
        static const Digi fixed = {{1, -1, 2}};
        extern const int later;
        const int later = 4;
        __device__ int fall(int a) { switch (a) { case 0: __attribute__((fallthrough)); default: return 1; } }
        enum Colour { RED, GREEN = 5, BLUE };
        static float table[][2] = { 1, 2, [2] = { 5, 6 } };
        static inline double clamp(double, double);
        static inline double clamp(double local, double half) { return local < half ? local : half; }
        float exp(float x) { return x + 1; }
        static int sum(const int values[static 2], size_t count) { return values[0] + values[count - 1]; }
    "#;
    let cases = [
        (
            "Node last = {NULL, 2}, first = {&last, 1}; for (Node *n = &first; n; n = n->next) r += n->value;",
            3,
        ),
        (
            "struct Pair p = {.bytes = {1, 2}}; r = p.half + sizeof p;",
            529,
        ),
        (
            "r = BLUE + sizeof table / sizeof *table + table[2][1] + table[1][0];",
            15,
        ),
        (
            "Digi d = {.word = 0x0005e3ff}; r = (d.adc - 1024) * 100 + d.slope * 10 + d.id;",
            -115,
        ),
        (
            "Digi d = {{1023, 7}}; d.adc++; r = (d.slope += 1); r += d.word + fixed.word + sizeof d;",
            0x8000 + 0x2f001 - 4,
        ),
        (
            "enum Colour c = RED; enum { LOW = -1 } d = LOW; r = (c - 1 > 0) + 2 * (d < 0) + later;",
            7,
        ),
        ("r = clamp(7, 4) + exp(1);", 6),
        ("r = sum((int[]){1, 2, 3}, 3);", 4),
        (
            "r = _Generic(1.0f, float: 1, default: 2) + 'a' + 0x1p4 + 0b11;",
            117,
        ),
        (
            "float one = 1; uint32_t bits; memcpy(&bits, &one, sizeof bits); r = bits;",
            0x3f80_0000,
        ),
        (
            "int m[2][3] = {{1, 2, 3}, {4, 5, 6}}; int *flat = &m[0][0]; r = flat[4] + (&m[1][2] - flat);",
            10,
        ),
        (
            "switch (BLUE) { case 1: r = 9; case 6: r++; default: r++; break; case 7: r = 9; }",
            2,
        ),
        (
            "r = isnan(NAN) + isinf(HUGE_VAL) + lround(M_PI) + __builtin_popcount(7);",
            8,
        ),
    ];
    for (body, expected) in cases {
        assert_eq!(result_of(helpers, body), expected, "{body}");
    }
}
