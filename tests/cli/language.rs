//! The kernel compiler, as the command shows it: `printf`, macros from flags, limits, generated
//! sources and warm starts.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// `w.toml` runs the kernel `k` of `source`, which starts at line 3. `n.csv` has 3, 0 and 5.
fn with_source(source: &str) -> Sandbox {
    let s = Sandbox::new();
    s.write(
        "k.c",
        format!("#include <septum.h>\n#include <stdio.h>\n{source}\n"),
    );
    s.write("w.toml", "plugins = ['k.c']\nsteps = [{ kernel = 'k' }]");
    s.write("n.csv", "n\n3\n0\n5\n");
    s
}

/// The same, for a kernel that runs `body` for each item `i`.
fn with_body(body: &str) -> Sandbox {
    with_source(&format!(
        "KERNEL(k, IN(u32, n), OUT(u32, y)) {{ FOR_EACH(i, LEN(n)) {{ {body} }} }}"
    ))
}

const PRINT: &str = r#"printf("row %u: %5.2f %c\n", i, 0.5f * (f32)n[i], 'a' + (i32)n[i]);"#;
const PRINTED: &str = "row 0:  1.50 d\nrow 1:  0.00 a\nrow 2:  2.50 f\n";

#[test]
fn printf_goes_to_standard_error_once_for_each_run() {
    let s = with_body(&format!("{PRINT} y[i] = n[i];"));
    let ran = s.ok("run w.toml n.csv -q");
    assert_eq!(ran.out, "y\n3\n0\n5\n");
    assert_eq!(ran.err, PRINTED);
    assert_eq!(s.ok("check w.toml n.csv -q").err, PRINTED);
    assert_eq!(s.ok("run w.toml n.csv -q --set debug.printf=false").err, "");

    // The third input of one size would be replayed.
    s.sh("for i in 1 2 3 4; do cp n.csv $i.csv; done");
    let ran = s.ok("run w.toml [1-4].csv -o out -q --in-flight 1");
    assert_eq!(ran.err, PRINTED.repeat(4));
}

#[test]
fn a_launch_that_fails_still_prints() {
    let s = with_body(&format!("{PRINT} y[i] = 15u / (LEN(n) - 1u - i);"));
    for command in ["run", "check"] {
        let ran = s.shell(&format!("septum {command} w.toml n.csv -q"));
        assert_eq!(ran.code, Some(1), "{ran:?}");
        // `check` shuffles the items, and none need run after the one that fails.
        let printed = if command == "run" {
            PRINTED
        } else {
            "row 2:  2.50 f\n"
        };
        assert_eq!(ran.err.matches(printed).count(), 1, "{ran:?}");
        assert!(
            ran.err.contains("k.c:3: an integer is divided by zero"),
            "{ran:?}"
        );
    }
}

#[test]
fn a_launch_prints_a_bounded_number_of_lines() {
    let s = with_body(&format!("{PRINT} y[i] = n[i];"));
    s.write("n.csv", format!("n\n{}", "1\n".repeat(5000)));
    let printed = s.ok("run w.toml n.csv -q").err;
    let lines: Vec<&str> = printed.lines().collect();
    assert_eq!(lines.len(), 1025);
    assert!(
        lines[1024].contains("`k.k` printed 3976 more"),
        "{}",
        lines[1024]
    );
}

#[test]
fn a_macro_from_a_flag_may_have_spaces_and_may_add_a_kernel() {
    let s = with_source(
        "#ifdef TERM
        KERNEL(k, IN(u32, n), OUT(u32, y)) { FOR_EACH(i, LEN(n)) y[i] = n[i] + TERM; }
        #endif
        KERNEL(other) {}",
    );
    s.refused("run w.toml n.csv", 1, &["no kernel `k`"]);

    // The C compiler must not see the macro, since it would change the generated code.
    s.script(
        "spy",
        "case \"$*\" in *TERM*) exit 1;; esac; exec cc \"$@\"",
    );
    let flags = "--set 'rtc.flags=[\"-DTERM=1 + 1\"]' --set rtc.compiler=./spy";
    assert_eq!(
        s.ok(&format!("run w.toml n.csv {flags}")).out,
        "y\n5\n2\n7\n"
    );
    s.ok(&format!("check w.toml n.csv {flags}"));
    let listed = s.ok(&format!("kernels k.k --workflow w.toml {flags}")).out;
    assert!(listed.starts_with("k.k("), "{listed}");
}

#[test]
fn a_warm_start_needs_no_front_end_and_names_a_fault_all_the_same() {
    let s = with_body("y[i] = n[n[i]];");
    let fault = "k.c:3: index 3 is outside `n`, which has 3 elements";
    let run = |flags: &str| {
        let ran = s.shell(&format!("septum run w.toml n.csv -vv {flags}"));
        assert!(ran.code == Some(1) && ran.err.contains(fault), "{ran:?}");
        ran.err.contains("translating `k/k.c`")
    };
    assert!(run(""));
    assert!(!run(""));

    s.sh("septum compile w.toml n.csv --arch baseline -o bundle && rm -r .cache");
    assert!(!run("--set rtc.mode=never --set rtc.bundles=bundle"));
}

#[test]
fn emit_prints_the_source_for_each_target() {
    let s =
        with_source("KERNEL(k, OUT(u32, y)) { FOR_EACH(i, LEN(y)) y[i] = i; }\nKERNEL(other) {}");
    for (target, mark) in [
        ("cpu", "#line"),
        ("cuda", "__global__"),
        ("opencl", "kernel"),
    ] {
        let text = s
            .ok(&format!("kernels --emit {target} k.k --workflow w.toml"))
            .out;
        assert!(
            text.contains("septum_rtc_k") && text.contains(mark),
            "{text}"
        );
        assert!(!text.contains("septum_rtc_other"), "{text}");
    }

    let emit = "septum kernels --emit cpu k.k --set plugins=k.c --set rtc.arch=baseline";
    s.sh(&format!(
        "{emit} > emitted.c && cc -std=gnu11 -fsyntax-only emitted.c"
    ));
    s.refused("kernels --emit cuda absent", 1, &["no kernel"]);
}

#[test]
fn native_and_unchecked_kernels_are_listed_and_reported() {
    let s = with_source("KERNEL(k, UNCHECKED, OUT(u32, y)) { FOR_EACH(i, LEN(y)) y[i] = i; }");
    let listed = || -> Value {
        let json = s.ok("kernels k.k --workflow w.toml --json").out;
        serde_json::from_str::<Value>(&json).unwrap()[0].take()
    };
    let reported = || {
        s.ok("run w.toml n.csv --report r.json");
        s.json("r.json")["native_kernels"].take()
    };
    assert_eq!(listed()["unchecked"], true);
    assert_eq!(listed()["native"], json!([]));
    assert_eq!(reported(), json!([]));

    s.sh("printf '#if defined(SEPTUM_CUDA)\\n#define WARP 32\\n#endif\\n' >> k.c");
    let text = s.ok("kernels k.k --workflow w.toml").out;
    assert!(text.contains("; native on cuda; unchecked"), "{text}");
    assert_eq!(reported(), json!([]));

    s.sh("sed -i '1i #pragma septum native' k.c");
    assert_eq!(listed()["native"], json!(["cpu", "cuda", "hip", "opencl"]));
    assert_eq!(reported(), json!(["k.k"]));
}

#[test]
fn check_holds_a_kernel_to_the_shared_memory_of_a_small_gpu() {
    let s = with_source(
        "KERNEL(k, BLOCK(32), IN(u32, n), OUT(u32, y)) {
            SHARED(u32, tile, 16384);
            FOR_EACH_BLOCK(b, 1u) {
                PHASE(t) if (t < LEN(n)) tile[n[t]] = t;
                PHASE(t) if (t < LEN(y)) y[t] = tile[n[t]];
            }
        }",
    );
    assert_eq!(s.ok("run w.toml n.csv").out, "y\n0\n1\n2\n");
    s.refused(
        "check w.toml n.csv",
        1,
        &["`k.k` needs 65536 bytes of shared memory", "32768"],
    );
}

#[test]
fn a_kernel_that_would_overflow_its_stack_is_refused() {
    let s = with_body("u32 large[4000000]; large[n[i]] = i; y[i] = large[i];");
    s.refused("run w.toml n.csv", 1, &["`k.k` needs", "bytes of stack"]);
}

#[test]
fn each_run_that_loads_a_kernel_shows_its_warnings_once() {
    let s = with_source(
        "KERNEL(k, IN(u32, n), OUT(f32, y)) { FOR_EACH(i, LEN(n)) y[i] = (n[i] - 1) * 0.5f; }
         KERNEL(other) {}",
    );
    s.ok("run w.toml n.csv -q");
    let warm = s.ok("run w.toml n.csv --report r.json");
    assert_eq!(s.json("r.json")["rtc"]["compiled"], 0);
    let warning = "k.c:3: this difference is unsigned";
    assert_eq!(warm.err.matches(warning).count(), 1, "{warm:?}");
}

/// Each round of the loop leaves 7 in `result`, however many rounds one block runs.
#[test]
fn a_table_that_is_loaded_once_is_kept_and_other_shared_state_is_not() {
    let load = "if (!loaded) { table[THREAD] = 6; loaded = true; } BARRIER();";
    let rounds = [
        format!("{load} result = table[3] + 1;"),
        "bool is_first = !loaded; loaded = true;
         if (is_first) { table[THREAD] = 7; BARRIER(); } result = table[3];"
            .to_owned(),
        "load_unless(loaded, table); loaded = true; result = table[3];".to_owned(),
        format!("if (b % 5 == 0) loaded = false; {load} result = table[3] + 1;"),
        format!("{load} ATOMIC_ADD(&count[0], 1u); BARRIER(); result = table[3] + count[0] / 32;"),
        format!("{load} PHASE(t) OWN(own) += table[3] + 1; result = OWN(own);"),
        "if (n[b] > 5) step = 1; else step = 2;
         if (step > 0) ATOMIC_ADD(&count[0], 1u); if (step > 1) BARRIER(); BARRIER();
         result = count[0] - 25;"
            .to_owned(),
    ];
    for round in rounds {
        let s = with_source(&format!(
            "static void load_unless(bool loaded, u32 *table) {{
                 if (loaded) return;
                 table[THREAD] = 7;
                 BARRIER();
             }}
             KERNEL(k, BLOCK(32), IN(u32, n), OUT(u32, y, LEN(n))) {{
                 SHARED(u32, table, 32); SHARED(u32, count, 1); PER_THREAD(u32, own);
                 bool loaded = false;
                 u32 step;
                 FOR_EACH_BLOCK(b, LEN(n)) {{
                     u32 result;
                     {round}
                     if (THREAD == 0) y[b] = result;
                 }}
             }}"
        ));
        s.write("n.csv", format!("n\n{}", "3\n9\n".repeat(200)));
        let expected = format!("y\n{}", "7\n".repeat(400));
        assert!(
            s.ok("run w.toml n.csv -q --threads 1").out == expected,
            "{round}"
        );
    }
}
