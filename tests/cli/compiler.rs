//! The system's compiler, and the options of run-time compilation.

use crate::sandbox::Sandbox;

#[test]
fn the_compiler_gets_an_argument_vector_and_a_private_folder() {
    let s = Sandbox::with_plugin();
    let log = s.path("log").display().to_string();
    s.script(
        "spy",
        &format!(
            "for word; do echo \"<$word>\"; done >> {log}; \
             stat -c %a $T/septum* >> {log} 2> /dev/null; shift; exec cc \"$@\""
        ),
    );
    s.run_plugin(
        "mkdir t; T=$PWD/t TMPDIR=$PWD/t",
        "--set \"rtc.compiler=./spy 'a b'\" --set 'rtc.flags=[\"-I$(touch hacked) ;\"]'",
    );
    let log = s.read("log");
    assert!(
        ["<a b>", "<-I$(touch hacked) ;>", "\n700\n"]
            .iter()
            .all(|word| log.contains(word)),
        "{log}"
    );
    assert!(s.files("t").is_empty() && !s.path("hacked").exists());
}

#[test]
fn huge_or_foreign_output_and_a_hung_compiler_are_survived() {
    let s = Sandbox::with_plugin();
    s.script(
        "loud",
        "cc \"$@\" || exit; case \"$*\" in *-shared*) yes \"$(printf 'Warnung: \\374')\" | \
         head -c 20000000 >&2; exit $STATUS;; esac",
    );
    let failed = s.shell("STATUS=1 septum run p --set rtc.compiler=./loud");
    assert!(failed.code == Some(1) && failed.err.contains("Warnung") && failed.err.len() < 20_000);
    s.run_plugin("STATUS=0", "--set rtc.compiler=./loud");
    s.script(
        "hung",
        "case \"$*\" in *-shared*) sleep 600;; esac; exec cc \"$@\"",
    );
    s.refused(
        "run p p/sample.csv --set rtc.compiler=./hung --set rtc.timeout=2s",
        1,
        &["rtc.timeout"],
    );
}

#[test]
fn a_broken_source_fails_each_time_at_its_own_line() {
    let s = Sandbox::with_plugin();
    s.run_plugin("", "");
    s.sh("echo '#include \"more.h\"' >> p/p.c && \
          printf '\\nFUNCTION f32 f(void) { return nowhere; }' > p/more.h");
    let runs = [(); 2].map(|()| s.shell("septum run p p/sample.csv"));
    assert!(
        runs.iter().all(|ran| ran.code == Some(1)
            && ran.out.is_empty()
            && ran.err.contains("more.h:2")
            && ran.err == runs[0].err),
        "{runs:?}"
    );
    s.write(
        "p/more.h",
        "KERNEL(sum, INOUT(f32, x)) { ATOMIC_ADD_F32(&x[0], 1.0f); }",
    );
    let refusal = s.shell("septum run p").err;
    assert!(
        refusal.contains("more.h:1: ") && refusal.contains("INEXACT"),
        "{refusal}"
    );
}

const TWO_KERNELS: &str = "#include <septum.h>
    f32 helper(f32 x) { return x + 1e8f - 1e8f; }
    KERNEL(fast, IN(f32, x), OUT(f32, fast), OUT(u32, block)) {
        FOR_EACH(i, LEN(x)) fast[i] = helper(x[i]), block[i] = BLOCK_SIZE;
    }
    KERNEL(exact, EXACT, IN(f32, x), OUT(f32, exact), OUT(f32, tiny)) {
        FOR_EACH(i, LEN(x)) exact[i] = helper(x[i]), tiny[i] = x[i] * 1e-30f * 1e-10f;
    }";

fn with_two_kernels() -> Sandbox {
    let s = Sandbox::new();
    s.write("k.c", TWO_KERNELS);
    s.write(
        "w.toml",
        "plugins = ['k.c']\nsteps = [{ kernel = 'fast' }, { kernel = 'exact' }]",
    );
    s.write("x.csv", "x\n1\n");
    s
}

#[test]
fn fast_maths_spares_exact_kernels_and_the_floating_point_mode() {
    let s = with_two_kernels();
    assert_eq!(
        s.ok("run w.toml x.csv --set rtc.launch.k.fast=96").out,
        "fast,block,exact,tiny\n0.0,96,0.0,1e-40\n"
    );
    assert_eq!(
        s.ok("run w.toml x.csv --set rtc.fast_math=true --threads 1")
            .out,
        "fast,block,exact,tiny\n1.0,256,0.0,1e-40\n"
    );
}

#[test]
fn units_may_be_split_and_kept_and_export_only_entry_points() {
    let s = with_two_kernels();
    s.sh(
        "mkdir t && TMPDIR=$PWD/t septum run w.toml x.csv --set rtc.per_kernel=true \
         --set rtc.keep_temp=true --report r.json",
    );
    assert_eq!(s.json("r.json")["rtc"]["compiled"], 2);
    let exported = s
        .sh("for library in $(find t -name '*.so'); do nm -D --defined-only $library; done")
        .out;
    assert!(
        exported.lines().count() == 2 && exported.lines().all(|line| line.contains(" T septum_")),
        "{exported}"
    );
}

#[test]
fn a_compiler_that_defaults_to_fast_maths_gives_the_same_bits() {
    crate::fast_maths::check_wrappers_of("cc");
}

#[test]
fn a_signal_leaves_neither_the_compiler_nor_its_folder() {
    let s = Sandbox::with_plugin();
    s.write(
        "matrix.toml",
        "[[cases]]\nname = 'p'\nworkflow = 'p/workflow.toml'",
    );
    // It and its child hold the lock for as long as either lives.
    s.script(
        "slow",
        "case \"$*\" in *-shared*) exec flock lock sh -c 'touch started; sleep 300';; esac
        exec cc \"$@\"",
    );
    for subcommand in ["run p", "check p", "bench matrix.toml", "compile p"] {
        for signal in [libc::SIGTERM, libc::SIGINT] {
            let ran = s.shell(&format!(
                "rm -f started; mkdir -p t
                TMPDIR=$PWD/t septum {subcommand} --set rtc.compiler=./slow &
                timeout 120 sh -c 'until [ -e started ]; do sleep 0.05; done' &&
                kill -{signal} $! && wait $!"
            ));
            assert_eq!(ran.code, Some(128 + signal), "{subcommand}: {ran:?}");
            assert_eq!(s.sh("ls t").out, "", "{subcommand}");
            s.sh("flock --timeout 60 lock true");
        }
    }
}
