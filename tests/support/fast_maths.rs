//! Compilers that have fast maths on by default, as Intel's has.

use crate::sandbox::Sandbox;

/// Each output changes under one liberty: reordering, flushing, reciprocals, or ignoring NaN.
const KERNEL: &str = "#include <septum.h>
KERNEL(exact, EXACT, IN(f32, x), OUT(f32, lost), OUT(f32, tiny), OUT(f32, third), OUT(u32, nan)) {
    FOR_EACH(i, LEN(x)) {
        volatile f32 zero = 0.0f;
        f32 odd = zero / zero;
        lost[i] = x[i] + 1e9f - 1e9f;
        tiny[i] = x[i] * 1e-30f * 2e-11f;
        third[i] = x[i] / 3.0f;
        nan[i] = odd != odd;
    }
}";

/// Wrappers around `compiler` give the standard's bits, or are refused if they cannot.
pub fn check_wrappers_of(compiler: &str) {
    let s = Sandbox::new();
    s.write("k.c", KERNEL);
    s.write(
        "w.toml",
        "plugins = ['k.c']\nsteps = [{ kernel = 'exact' }]",
    );
    s.write("x.csv", "x\n5\n");
    let tiny = 5.0_f32 * 1e-30 * 2e-11;
    let expected = format!("lost,tiny,third,nan\n0.0,{tiny:?},{:?},1\n", 5.0_f32 / 3.0);
    s.script("before", &format!("exec {compiler} $FAST \"$@\""));
    for flags in [
        "-ffast-math",
        "-Ofast",
        "-funsafe-math-optimizations -ffinite-math-only",
    ] {
        let run = "septum run w.toml x.csv --threads 1 --set rtc.cache.enabled=false";
        let ran = s.sh(&format!("FAST='{flags}' CC=./before {run}"));
        assert_eq!(ran.out, expected, "{flags}");
    }

    s.script("after", &format!("exec {compiler} \"$@\" -ffast-math"));
    s.refused(
        "run w.toml x.csv --set rtc.compiler=./after",
        1,
        &["`./after`", "same bits"],
    );
}
