//! File systems that a test mounts for itself, in a namespace of its own.

use crate::sandbox::{Ran, Sandbox};

/// Runs a script that may mount, and stops at its first failure.
fn with_own_mounts(s: &Sandbox, script: &str) -> Ran {
    s.write("mounts.sh", script);
    s.shell("unshare -rm sh -e mounts.sh")
}

pub fn folders_that_forbid_executing_do_no_harm() {
    let s = Sandbox::with_plugin();
    let ran = with_own_mounts(
        &s,
        "mkdir t
        mount -t tmpfs -o noexec,mode=700 none t
        export TMPDIR=$PWD/t SEPTUM_RTC__CACHE__DIR=t/c
        septum run p p/sample.csv -q
        septum run p p/sample.csv -q --report r.json",
    );
    assert_eq!(ran.code, Some(0), "{ran:?}");
    assert_eq!(ran.out, s.read("p/expected.csv").repeat(2));
    assert_eq!(s.json("r.json")["rtc"]["cache_hits"], 1);
}

pub fn a_full_temporary_folder_is_named() {
    let s = Sandbox::with_plugin();
    // With more room the compiler fails at a later step, until there is enough.
    for free_kib in (0..).step_by(4) {
        let script = format!(
            "mkdir -p t
            mount -t tmpfs -o size={}k none t
            head -c 64k /dev/zero > t/filler
            TMPDIR=$PWD/t septum run p p/sample.csv",
            64 + free_kib
        );
        let ran = with_own_mounts(&s, &script);
        if ran.code == Some(0) && free_kib > 0 {
            break;
        }
        assert_eq!(ran.code, Some(1), "{free_kib}: {ran:?}");
        assert!(
            ran.err.contains("/t` is full") && ran.err.contains("`TMPDIR`"),
            "{ran:?}"
        );
    }
}

pub fn both_arenas_share_the_limit_of_the_cgroup() {
    let s = Sandbox::new();
    s.write(
        "k.c",
        "#include <septum.h>\nKERNEL(k, INOUT(u32, x)) { FOR_EACH(i, LEN(x)) x[i]++; }",
    );
    s.write("w.toml", "plugins = ['k.c']\nsteps = [{ kernel = 'k' }]");
    // The column has 4 MB. The host holds it as it was read and the device as the kernel changes it,
    // so each arena alone fits in 7 MB.
    s.write("x.csv", format!("x\n{}", "1\n".repeat(1_000_000)));
    let run = |max: &str, high: &str| {
        let script = format!(
            "mount -t tmpfs none /sys/fs/cgroup
            echo {max} > /sys/fs/cgroup/memory.max
            echo {high} > /sys/fs/cgroup/memory.high
            septum run w.toml x.csv -o out.npy"
        );
        with_own_mounts(&s, &script)
    };
    assert_eq!(run("max", "60000000").code, Some(0));
    for ran in [run("7000000", "max"), run("60000000", "7000000")] {
        assert!(
            ran.code == Some(1) && ran.err.contains("together"),
            "{ran:?}"
        );
    }
}

pub fn a_full_disk_leaves_the_old_set_of_outputs() {
    let s = Sandbox::new();
    s.ok("generate clue -p points=3000 -o in.csv");
    // Each try has 4 KiB more room, so the disk fills up in each of the files in turn.
    let ran = with_own_mounts(
        &s,
        "run() { septum run clue in.csv -q -p rhoc=1 -p summary=true --resume \
            --plot $1/p.svg -o $1 -p dc=$2; }
        run old 3; run new 0.5
        mkdir disk
        mount -t tmpfs -o size=1m none disk
        run disk 3
        cat /dev/zero > disk/filler || true
        until run disk 0.5; do
            diff -r -x filler old disk
            truncate -s -4096 disk/filler
        done
        diff -r -x filler new disk",
    );
    assert_eq!(ran.code, Some(0), "{ran:?}");
    for file in ["in.points.csv`", "in.clusters.csv`", "p.svg`", ".json`"] {
        assert!(
            ran.err.contains(&format!("{file}: No space left")),
            "{file}: {ran:?}"
        );
    }
}
