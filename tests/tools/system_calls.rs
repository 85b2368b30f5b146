//! What shows only in a run's system calls, or when it is killed at one of them.

use std::collections::HashSet;

use crate::sandbox::{CLUE, POINTS, Sandbox};

pub fn a_kill_at_any_rename_mixes_no_outputs() {
    let s = Sandbox::new();
    let run = |flags: &str, folder: &str| {
        format!("septum {CLUE} points.csv -q {flags} --resume -o {folder} --plot {folder}/p.svg")
    };
    let old = "-p summary=true";
    let new = "-p summary=true -p dc=100";
    let without_summary = "-p dc=0.1";
    for (flags, folder) in [(old, "old"), (new, "new"), (without_summary, "third")] {
        s.sh(&run(flags, folder));
    }
    // The state, two tables and the picture.
    for rename in 1..=4 {
        for (flags, folder) in [(new, "new"), (without_summary, "third")] {
            s.sh(&run(old, "out"));
            let kill =
                format!("strace -f -o /dev/null -e inject=/^rename:signal=KILL:when={rename}");
            assert_ne!(
                s.shell(&format!("{kill} {}", run(new, "out"))).code,
                Some(0)
            );
            let mut left = s.files("out");
            left.retain(|(name, _)| !name.starts_with('.'));
            let is_from = |folder: &str| left.iter().all(|file| s.files(folder).contains(file));
            assert!(is_from("old") || is_from("new"), "at rename {rename}");

            s.sh(&run(flags, "out"));
            assert!(
                s.files("out") == s.files(folder),
                "at rename {rename}, then {flags}"
            );
        }
    }
}

pub fn each_folder_is_synced_once_after_its_outputs() {
    let s = Sandbox::new();
    for name in ["a", "b", "c"] {
        s.write(&format!("in/{name}.csv"), POINTS);
    }
    s.sh(&format!(
        "strace -f -y -o calls -e trace=fsync,/^rename septum {CLUE} in -o new/out"
    ));
    let calls = s.read("calls");
    let (_, after_renames) = calls.rsplit_once("rename").unwrap();
    assert_eq!(calls.matches("fsync(").count(), 4, "{calls}");
    for folder in ["/new>", "/new/out>", "/new/out/.septum>"] {
        assert!(after_renames.contains(folder), "{folder}: {calls}");
    }
}

pub fn files_are_synced_in_groups_before_they_appear() {
    const INPUTS: usize = 100;
    let s = Sandbox::new();
    for number in 0..INPUTS {
        s.write(&format!("in/{number}.csv"), POINTS);
    }
    // With a slow disk, many files are written during each sync.
    s.sh(&format!(
        "strace -f -y -o calls -e trace=write,fdatasync,syncfs,/^rename \
         -e inject=fdatasync,syncfs:delay_exit=100ms septum {CLUE} in -o out -q"
    ));

    let calls = s.read("calls");
    let mut unsynced = HashSet::new();
    let mut syncs = 0;
    for call in calls.lines() {
        let mut parts = call.split(['/', '>', '"']);
        match parts.find(|part| part.ends_with(".partial")) {
            Some(file) if call.contains(" write(") => drop(unsynced.insert(file)),
            _ if call.contains(" syncfs(") => {
                unsynced.clear();
                syncs += 1;
            }
            Some(file) if call.contains(" fdatasync(") => {
                unsynced.remove(file);
                syncs += 1;
            }
            Some(file) => assert!(!unsynced.contains(file), "{call}"),
            None => {}
        }
    }
    assert_eq!(
        calls.matches(" rename").count() - calls.matches("... rename").count(),
        2 * INPUTS
    );
    assert!(syncs < INPUTS / 2, "{syncs}");
}
