//! Kernels and stages that crash, never end or need much stack, and what the command says of them.

use crate::sandbox::Sandbox;

/// `faulty` runs `fault` where `n` is 0, which only `bad.csv` has. Harmless kernels surround it.
///
/// The source is native, since a kernel with checks cannot crash.
fn with_fault(fault: &str) -> Sandbox {
    let s = Sandbox::new();
    s.write(
        "k.c",
        format!(
            "#pragma septum native
            #include <septum.h>
            int creat(const char *path, unsigned mode);
            void *mmap(void *at, u64 size, int access, int flags, int file, i64 offset);
            KERNEL(before, IN(u32, n), OUT(u32, a)) {{ FOR_EACH(i, LEN(n)) a[i] = n[i]; }}
            KERNEL(faulty, IN(u32, a), OUT(u32, b)) {{
                FOR_EACH(i, LEN(a)) {{
                    volatile u32 n = a[i];
                    b[i] = n;
                    if (n == 0u) {{ {fault} }}
                }}
            }}
            KERNEL(after, IN(u32, b), OUT(u32, c)) {{ FOR_EACH(i, LEN(b)) c[i] = b[i]; }}"
        ),
    );
    s.write(
        "w.toml",
        "plugins = ['k.c']
        steps = [{ kernel = 'before' }, { kernel = 'faulty' }, { kernel = 'after' }]",
    );
    s.write("good.csv", "n\n1\n");
    // Enough rows for every thread to take part.
    s.write("bad.csv", format!("n\n{}", "0\n".repeat(100_000)));
    s
}

const RUN: &str = "septum run w.toml good.csv bad.csv -o out --threads 3";
const CULPRIT: &str = "kernel `k.faulty` on input `bad.csv`";

#[test]
fn a_crash_names_the_kernel_and_the_input() {
    let faults = [
        ("*(volatile u32 *)(u64)n = 1u;", "left its spans"),
        ("__builtin_trap();", "trap"),
    ];
    for (fault, cause) in faults {
        let ran = with_fault(fault).shell(&format!("ulimit -c 0; exec {RUN}"));
        assert_eq!(ran.code, None, "{ran:?}");
        let said = "kernel `k.faulty` crashed on input `bad.csv`";
        assert_eq!(ran.err.matches(said).count(), 1, "{ran:?}");
        assert!(ran.err.contains(cause), "{ran:?}");
    }
}

#[test]
fn a_large_frame_cannot_step_over_the_guard_page() {
    // The frame's far end lies in writable memory below the stack, and only that end is touched.
    let fault = format!(
        "u64 here = (u64)&n;
        u64 below = (u64)mmap((void *)(here - ((u64)1u << 36)), 1u << 20, {}, {}, -1, 0);
        volatile u8 large[here - below - (1u << 19)];
        large[n] = 1u;",
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    );
    let s = with_fault(&fault);
    s.write("one.csv", "n\n0\n");
    let run = "ulimit -c 0; exec septum run w.toml one.csv";
    s.sh(&format!(
        "{run} --set rtc.flags=-fno-stack-clash-protection"
    ));
    let ran = s.shell(run);
    assert!(
        ran.code.is_none() && ran.err.contains("more stack"),
        "{ran:?}"
    );
}

#[test]
fn a_stall_names_the_kernel_and_the_input_and_ends_the_run() {
    let s = with_fault("while (n == 0u) {}");
    let ran = s.shell("timeout -s KILL 120 septum run w.toml bad.csv --set debug.stall_timeout=1s");
    assert_eq!(ran.code, Some(1), "{ran:?}");
    assert!(
        ran.err.contains("debug.stall_timeout") && ran.err.contains(CULPRIT),
        "{ran:?}"
    );
}

#[test]
fn stopping_a_run_names_the_kernel_that_never_ends() {
    let s = with_fault("creat(\"started\", 0600); while (n == 0u) {}");
    let ran = s.shell(&format!(
        "{RUN} &
        timeout 120 sh -c 'until [ -e started ]; do sleep 0.05; done'
        kill $! && wait $!"
    ));
    assert_eq!(ran.code, Some(128 + libc::SIGTERM), "{ran:?}");
    assert!(ran.err.contains(CULPRIT), "{ran:?}");
}

#[test]
fn a_kernel_has_its_stack_under_a_small_ulimit() {
    let s = with_fault("volatile u8 large[8u << 20]; large[n] = 7u; b[i] = large[n];");
    s.write("one.csv", "n\n0\n");
    let ran = s.sh("ulimit -S -s 1024; septum run w.toml one.csv --threads 1");
    assert_eq!(ran.out, "a,b,c\n0,7,7\n");
    s.sh("ulimit -S -s 1024; septum check w.toml one.csv");
}

#[test]
fn a_stage_that_crashes_is_named() {
    let s = Sandbox::new();
    s.write(
        "w.toml",
        "plugins = ['libabove.so']\nsteps = [{ stage = 'above.rows' }]\n[outputs.hits]",
    );
    s.write("hits.csv", "adc\n9\n");
    let faults = [
        ("(void)data;", "abort();"),
        ("const State *state = opaque;", "*(volatile int *)0 = 1;"),
    ];
    for (line, fault) in faults {
        let source = include_str!("replayable.c").replace(line, &format!("{line} {fault}"));
        s.write("stage.c", source);
        s.sh("septum plugin header > septum_plugin.h && cc -shared -fPIC -o libabove.so stage.c");
        for command in ["run", "check"] {
            let ran = s.shell(&format!(
                "ulimit -c 0; exec septum {command} w.toml hits.csv"
            ));
            assert!(ran.err.contains("stage `above.rows` crashed"), "{ran:?}");
            assert!(
                ran.code.is_none() && !ran.err.contains("septum check"),
                "{ran:?}"
            );
        }
    }
}
