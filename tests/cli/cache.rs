//! The cache on a batch farm: many processes, killed jobs, and file systems that misbehave.

use crate::sandbox::{SEPTUM, Sandbox, has};

fn warnings(said: &str) -> usize {
    said.matches("warning:").count()
}

#[test]
fn the_key_covers_each_input_and_verbose_says_which_changed() {
    let s = Sandbox::with_plugin();
    s.sh("echo '#include \"more.h\"' >> p/p.c && touch p/more.h");
    s.script("wrapper", "exec cc \"$@\"");
    s.compiled("", "");
    let changes = [
        ("echo '#define MORE' > p/more.h;", "", "source"),
        ("", "--set rtc.flags=-DFLAG", "flags"),
        ("", "--set rtc.arch=baseline", "architecture"),
        ("", "--set rtc.specialize=false", "constants"),
        ("", "--set rtc.compiler=./wrapper", "compiler"),
    ];
    for (before, flags, word) in changes {
        let (compiled, said) = s.compiled(before, &format!("-v {flags}"));
        assert!(
            compiled == 1
                && said
                    .lines()
                    .any(|line| line.contains("differs in") && line.contains(word)),
            "{flags}: {said}"
        );
        assert_eq!(s.compiled("", flags).0, 0);
    }
}

#[test]
fn the_key_is_the_same_in_another_folder_and_names_the_real_processor() {
    let s = Sandbox::with_plugin();
    s.compiled("", "");
    s.sh("mkdir far && cp -R p far && cd far && septum run p --report ../r.json");
    assert_eq!(s.json("r.json")["rtc"]["compiled"], 0);
    let entries: serde_json::Value = serde_json::from_str(&s.ok("cache list --json").out).unwrap();
    assert!(
        entries.as_array().unwrap().len() == 1
            && !entries[0]["arch"].as_str().unwrap().contains("native"),
        "{entries}"
    );
}

#[test]
fn thirty_two_processes_share_a_cold_cache() {
    let s = Sandbox::with_plugin();
    let ran = s.sh(
        "for i in $(seq 32); do septum run p p/sample.csv -o out/$i.csv 2>&1 | grep 'warning\\|error' & done; wait",
    );
    assert!(
        ran.out.is_empty()
            && s.files("out").len() == 32
            && s.files("out")
                .iter()
                .all(|file| file.1 == s.read("p/expected.csv").as_bytes()),
        "{ran:?}"
    );
    assert_eq!(s.files(".cache").len(), 1);
    // A hit takes no lock, so nothing that is locked can hold it up.
    assert_eq!(
        s.compiled("flock .cache flock .cache/*.septum timeout 60", "")
            .0,
        0
    );
}

#[test]
fn a_truncated_entry_gives_one_warning_and_is_rebuilt() {
    let s = Sandbox::with_plugin();
    s.compiled("", "");
    s.sh("septum cache verify && truncate -s -100 .cache/*.septum");
    assert_eq!(s.shell("septum cache verify").code, Some(1));
    let runs = [(); 2]
        .map(|()| s.compiled("", ""))
        .map(|(compiled, said)| (compiled, warnings(&said)));
    assert_eq!(runs, [(1, 1), (0, 0)]);
}

#[test]
fn a_job_killed_while_it_compiles_holds_up_nobody() {
    let s = Sandbox::with_plugin();
    s.script(
        "killer",
        "case \"$*\" in *-shared*) [ -e spare ] || { kill -9 $PPID; exit; };; esac; exec cc \"$@\""
            .replace("spare", s.path("spare").to_str().unwrap())
            .as_str(),
    );
    assert_ne!(
        s.shell("TMPDIR=$PWD septum run p --set rtc.compiler=./killer")
            .code,
        Some(0)
    );
    assert_eq!(
        s.compiled("touch spare; timeout 60", "--set rtc.compiler=./killer")
            .0,
        1
    );
}

#[test]
fn no_error_of_a_network_file_system_fails_a_run() {
    let s = Sandbox::with_plugin();
    s.write("faults.c", "#include <errno.h>\n#include <stdlib.h>\n#define FAULT(name) int name() { errno = atoi(getenv(\"FAULT\")); return -1; }
        FAULT(flock) FAULT(futimens) FAULT(utimensat)
        #define _GNU_SOURCE\n#include <dlfcn.h>\n#include <string.h>
        int open64(const char *path, int flags, int mode) {
            if (!strstr(path, getenv(\"PART\"))) return ((int (*)(const char *, int, ...))dlsym((void *)-1, \"open64\"))(path, flags, mode);
            errno = atoi(getenv(\"FAULT\"));
            return -1;
        }");
    s.sh("cc -shared -fPIC -o faults.so faults.c");
    let faulty = |code: i32, part: &str| {
        s.compiled(
            &format!("FAULT={code} PART={part} LD_PRELOAD=$PWD/faults.so"),
            "",
        )
    };
    for code in [libc::ESTALE, libc::EBUSY, libc::ENOSYS] {
        let (compiled, said) = faulty(code, ".cache/");
        assert!(
            compiled == 1 && warnings(&said) > 0 && s.files(".cache").is_empty(),
            "{said}"
        );
    }
    s.compiled("", "");
    assert_eq!(
        [".cache/", "-partial"].map(|part| faulty(libc::ESTALE, part).0),
        [1, 0]
    );
}

#[test]
fn it_runs_without_a_writable_home_and_a_read_only_cache_gives_hits() {
    let s = Sandbox::with_plugin();
    let (compiled, said) = s.compiled(
        "env -u SEPTUM_RTC__CACHE__DIR -u XDG_CACHE_HOME HOME=/dev/null",
        "",
    );
    assert_eq!((compiled, warnings(&said)), (1, 1), "{said}");
    s.compiled("", "");
    // Root ignores permissions unless it gives that up.
    let plain_user =
        "chmod -R a-w .cache; $([ $(id -u) = 0 ] && echo setpriv --bounding-set=-dac_override)";
    let runs = ["", "--set rtc.flags=-g"]
        .map(|flags| s.compiled(plain_user, flags))
        .map(|(compiled, said)| (compiled, warnings(&said)));
    s.sh("chmod -R u+w .cache");
    assert_eq!(runs, [(0, 0), (1, 1)]);
}

#[test]
fn folders_that_forbid_executing_do_no_harm() {
    if has("mounts", "unshare -rm mount -t tmpfs -o noexec none /tmp") {
        let s = Sandbox::with_plugin();
        let twice = "septum run p p/sample.csv -q && septum run p p/sample.csv -q --report r.json";
        let ran = s.sh(&format!("mkdir t && unshare -rm sh -c 'mount -t tmpfs -o noexec,mode=700 none t && export TMPDIR=$PWD/t SEPTUM_RTC__CACHE__DIR=t/c && {twice}'"));
        assert!(
            ran.out == s.read("p/expected.csv").repeat(2)
                && s.json("r.json")["rtc"]["cache_hits"] == 1
        );
    }
}

#[test]
fn code_is_never_loaded_from_a_folder_that_anyone_can_write() {
    let s = Sandbox::with_plugin();
    s.compiled("", "");
    let (compiled, said) = s.compiled("chmod 777 .cache;", "");
    assert_eq!((compiled, warnings(&said)), (1, 1), "{said}");
}

#[test]
fn the_cache_is_bounded_and_removes_only_its_own_files() {
    let s = Sandbox::with_plugin();
    s.compiled("", "");
    let limit = s.files(".cache")[0].1.len() * 5 / 2;
    s.write(".cache/thesis.txt", "mine");
    (0..4).for_each(|flag| {
        _ = s.compiled(
            "",
            &format!("--set rtc.flags=-DF{flag} --set rtc.cache.max_size={limit}"),
        )
    });
    assert_eq!(
        (
            s.files(".cache").len(),
            s.compiled("", "--set rtc.flags=-DF3").0
        ),
        (3, 0)
    );
    s.ok("cache prune --set rtc.cache.max_size=1GiB");
    assert_eq!(s.files(".cache").len(), 3);
    s.ok("cache clear");
    assert_eq!(
        s.files(".cache"),
        [("thesis.txt".to_owned(), b"mine".to_vec())]
    );
}

#[test]
fn a_node_with_no_compiler_runs_from_a_bundle_that_was_moved() {
    let s = Sandbox::with_plugin();
    s.ok("compile p");
    assert_eq!(s.compiled("", "").0, 0);
    s.sh("septum compile p --arch baseline -p gain=7 -o made && mv made moved && rm -r .cache");
    s.script("cc", "touch asked; exit 1");
    let never = "--set rtc.mode=never --set rtc.compiler=./cc";
    s.refused(
        &format!("run p p/sample.csv {never}"),
        1,
        &["no stored code", "septum compile"],
    );
    assert_eq!(
        s.compiled("PATH=/nowhere", &format!("{never} --set rtc.bundles=moved"))
            .0,
        0
    );
    assert!(!s.path("asked").exists());
    s.sh("echo '/* new */' >> p/p.c");
    s.refused(
        &format!("run p p/sample.csv {never} --set rtc.bundles=moved"),
        1,
        &["no stored code"],
    );
}

#[test]
fn nvrtc_makes_a_cubin_or_else_ptx_or_names_both_versions() {
    let s = Sandbox::with_plugin();
    if has(
        "nvrtc",
        &format!(
            "cd {} && {SEPTUM} compile p --arch sm_90 -o known --set rtc.cache.enabled=false",
            s.path("").display()
        ),
    ) {
        s.ok("compile p --arch sm_990 -o newer");
        let holds = |bundle, mark: &[u8]| {
            s.files(bundle)
                .iter()
                .any(|file| file.1.windows(mark.len()).any(|part| part == mark))
        };
        assert!(
            holds("known", b"\x7fELF")
                && !holds("newer", b"\x7fELF")
                && holds("newer", b".visible .entry")
        );
        s.refused(
            "compile p --arch sm_20",
            1,
            &["driver's CUDA is", "NVRTC is"],
        );
    }
}
