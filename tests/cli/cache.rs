//! The cache on a batch farm: many processes, killed jobs, and file systems that misbehave.

use crate::sandbox::{PluginRun, Sandbox};

fn warnings(run: &PluginRun) -> usize {
    run.err.matches("warning:").count()
}

/// The cache was no help, and the run said so once.
#[track_caller]
fn assert_compiled_with_one_warning(run: &PluginRun) {
    assert_eq!(run.compiled, 1, "{run:?}");
    assert_eq!(warnings(run), 1, "{run:?}");
}

#[track_caller]
fn assert_quiet_hit(run: &PluginRun) {
    assert_eq!(run.compiled, 0, "{run:?}");
    assert_eq!(warnings(run), 0, "{run:?}");
}

#[test]
fn the_key_covers_each_input_and_verbose_says_which_changed() {
    let s = Sandbox::with_plugin();
    s.sh("echo '#include \"more.h\"' >> p/p.c && touch p/more.h");
    s.script("wrapper", "exec cc \"$@\"");
    s.run_plugin("", "");
    let changes = [
        ("echo '#define MORE' > p/more.h;", "", "source"),
        ("", "--set rtc.flags=-DFLAG", "flags"),
        ("", "--set rtc.arch=baseline", "architecture"),
        ("", "--set rtc.specialize=false", "constants"),
        ("", "--set rtc.compiler=./wrapper", "compiler"),
    ];
    for (before, flags, word) in changes {
        let run = s.run_plugin(before, &format!("-v {flags}"));
        let names_the_change = |line: &str| line.contains("differs in") && line.contains(word);
        assert_eq!(run.compiled, 1, "{flags}: {run:?}");
        assert!(run.err.lines().any(names_the_change), "{flags}: {run:?}");
        assert_eq!(s.run_plugin("", flags).compiled, 0);
    }
}

#[test]
fn the_key_is_the_same_in_another_folder_and_names_the_real_processor() {
    let s = Sandbox::with_plugin();
    s.run_plugin("", "");
    s.sh("mkdir far && cp -R p far && cd far && septum run p --report ../r.json");
    assert_eq!(s.json("r.json")["rtc"]["compiled"], 0);
    let entries: serde_json::Value = serde_json::from_str(&s.ok("cache list --json").out).unwrap();
    assert!(entries.as_array().unwrap().len() == 1, "{entries}");
    assert!(
        !entries[0]["arch"].as_str().unwrap().contains("native"),
        "{entries}"
    );
}

#[test]
fn thirty_two_processes_share_a_cold_cache() {
    let s = Sandbox::with_plugin();
    let ran = s.sh("for i in $(seq 32); \
         do septum run p p/sample.csv -o out/$i.csv 2>&1 | grep 'warning\\|error' & done; \
         wait");
    assert!(ran.out.is_empty(), "{ran:?}");
    let outputs = s.files("out");
    assert_eq!(outputs.len(), 32, "{ran:?}");
    for (name, bytes) in outputs {
        assert!(bytes == s.read("p/expected.csv").as_bytes(), "{name}");
    }
    assert_eq!(s.files(".cache").len(), 1);

    // A hit takes no lock, so nothing that is locked can hold it up.
    let run = s.run_plugin("flock .cache flock .cache/*.septum timeout 60", "");
    assert_eq!(run.compiled, 0);
}

#[test]
fn a_truncated_entry_gives_one_warning_and_is_rebuilt() {
    let s = Sandbox::with_plugin();
    s.run_plugin("", "");
    s.sh("septum cache verify && truncate -s -100 .cache/*.septum");
    assert_eq!(s.shell("septum cache verify").code, Some(1));
    assert_compiled_with_one_warning(&s.run_plugin("", ""));
    assert_quiet_hit(&s.run_plugin("", ""));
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
    let killed = s.shell("TMPDIR=$PWD septum run p --set rtc.compiler=./killer");
    assert_ne!(killed.code, Some(0));

    let next = s.run_plugin("touch spare; timeout 60", "--set rtc.compiler=./killer");
    assert_eq!(next.compiled, 1);
}

#[test]
fn no_error_of_a_network_file_system_fails_a_run() {
    let s = Sandbox::with_plugin();
    s.write("faults.c", include_str!("faults.c"));
    s.sh("cc -shared -fPIC -o faults.so faults.c");
    let run_with_errno = |errno: i32, path_part: &str| {
        let variables = format!("FAULT={errno} PART={path_part} LD_PRELOAD=$PWD/faults.so");
        s.run_plugin(&variables, "")
    };

    for errno in [libc::ESTALE, libc::EBUSY, libc::ENOSYS] {
        let run = run_with_errno(errno, ".cache/");
        assert!(run.compiled == 1 && warnings(&run) > 0, "{run:?}");
        assert!(s.files(".cache").is_empty(), "{run:?}");
    }

    s.run_plugin("", "");
    assert_eq!(run_with_errno(libc::ESTALE, ".cache/").compiled, 1);
    assert_eq!(run_with_errno(libc::ESTALE, "-partial").compiled, 0);
}

#[test]
fn it_runs_without_a_writable_home_and_a_read_only_cache_gives_hits() {
    let s = Sandbox::with_plugin();
    let run = s.run_plugin(
        "env -u SEPTUM_RTC__CACHE__DIR -u XDG_CACHE_HOME HOME=/dev/null",
        "",
    );
    assert_compiled_with_one_warning(&run);
    s.run_plugin("", "");
    // Root ignores permissions unless it gives that up.
    let plain_user =
        "chmod -R a-w .cache; $([ $(id -u) = 0 ] && echo setpriv --bounding-set=-dac_override)";
    let hit = s.run_plugin(plain_user, "");
    let miss = s.run_plugin(plain_user, "--set rtc.flags=-g");
    s.sh("chmod -R u+w .cache");
    assert_quiet_hit(&hit);
    assert_compiled_with_one_warning(&miss);
}

#[test]
fn code_is_never_loaded_from_a_folder_that_anyone_can_write() {
    let s = Sandbox::with_plugin();
    s.run_plugin("", "");
    let run = s.run_plugin("chmod 777 .cache;", "");
    assert_compiled_with_one_warning(&run);
}

#[test]
fn a_new_cache_is_its_owners_alone_and_a_new_bundle_can_be_shared() {
    let s = Sandbox::with_plugin();
    s.sh("umask 0; septum compile p -o bundle --set rtc.cache.dir=above/cache");
    let modes = |paths: &str| s.sh(&format!("stat -c %a {paths} | sort -u")).out;
    assert_eq!(modes("above above/cache"), "700\n");
    assert_eq!(modes("above/cache/*"), "600\n");
    assert_eq!(modes("bundle"), "755\n");
    assert_eq!(modes("bundle/*"), "644\n");
}

#[test]
fn a_groups_cache_serves_only_entries_that_the_group_cannot_change() {
    let s = Sandbox::with_plugin();
    s.run_plugin("mkdir -m 775 .cache; umask 002;", "");
    assert_eq!(s.sh("stat -c %a .cache/*").out, "644\n");
    assert_eq!(s.run_plugin("", "").compiled, 0);
    let run = s.run_plugin("chmod g+w .cache/*;", "");
    assert_compiled_with_one_warning(&run);
    assert_eq!(s.run_plugin("", "").compiled, 0);
}

#[test]
fn the_cache_is_bounded_and_removes_only_its_own_files() {
    let s = Sandbox::with_plugin();
    s.run_plugin("", "");
    let (_, entry) = &s.files(".cache")[0];
    let limit = entry.len() * 5 / 2;
    s.write(".cache/thesis.txt", "mine");

    for flag in 0..4 {
        let flags = format!("--set rtc.flags=-DF{flag} --set rtc.cache.max_size={limit}");
        s.run_plugin("", &flags);
    }
    assert_eq!(s.files(".cache").len(), 3);
    assert_eq!(s.run_plugin("", "--set rtc.flags=-DF3").compiled, 0);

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
    assert_eq!(s.run_plugin("", "").compiled, 0);
    s.sh("septum compile p --arch baseline -p gain=7 -o made && mv made moved && rm -r .cache");
    s.script("cc", "touch asked; exit 1");
    let never = "--set rtc.mode=never --set rtc.compiler=./cc";
    s.refused(
        &format!("run p p/sample.csv {never}"),
        1,
        &["no stored code", "septum compile"],
    );

    let run = s.run_plugin("PATH=/nowhere", &format!("{never} --set rtc.bundles=moved"));
    assert_eq!(run.compiled, 0);
    assert!(!s.path("asked").exists());
    s.sh("echo '/* new */' >> p/p.c");
    s.refused(
        &format!("run p p/sample.csv {never} --set rtc.bundles=moved"),
        1,
        &["no stored code"],
    );
}
