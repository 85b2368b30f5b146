//! The outputs of different runs never lie side by side, whatever happens to the runs.

use std::time::Duration;

use rand::{Rng, SeedableRng};

use crate::sandbox::{CLUE, CLUSTERS, POINTS, Sandbox};

fn names(s: &Sandbox, folder: &str) -> Vec<String> {
    s.files(folder).into_iter().map(|(name, _)| name).collect()
}

#[test]
fn a_table_that_a_rerun_does_not_make_is_removed() {
    let s = Sandbox::new();
    s.ok(&format!("{CLUE} points.csv -p summary=true -o out"));
    s.ok(&format!("{CLUE} points.csv -o out"));
    assert_eq!(
        names(&s, "out"),
        [".septum/points.points.csv.json", "points.points.csv"]
    );
    // A file that septum did not write is not its to remove.
    s.write("out/points.clusters.csv", "mine");
    s.ok(&format!("{CLUE} points.csv -o out"));
    assert_eq!(s.read("out/points.clusters.csv"), "mine");
}

#[test]
fn another_format_stays_only_if_it_has_the_same_result() {
    let s = Sandbox::new();
    s.ok(&format!("{CLUE} points.csv -o out"));
    s.ok(&format!("{CLUE} points.csv -o out --format npy"));
    assert_eq!(s.read("out/points.points.csv"), CLUSTERS);
    s.ok(&format!("{CLUE} points.csv -o out --format npy -p dc=100"));
    assert_eq!(
        names(&s, "out"),
        [".septum/points.points.npy.json", "points.points.npy"]
    );
}

#[test]
fn resuming_draws_a_picture_that_is_out_of_date() {
    let s = Sandbox::new();
    s.ok(&format!("{CLUE} points.csv -o out --plot p.svg"));
    s.ok(&format!(
        "{CLUE} points.csv -p dc=100 -o fresh --plot fresh.svg"
    ));
    assert_ne!(s.read("p.svg"), s.read("fresh.svg"));
    s.ok(&format!("{CLUE} points.csv -p dc=100 -o out"));
    let resume = format!("{CLUE} points.csv -p dc=100 -o out --plot p.svg --resume");
    s.ok(&resume);
    assert_eq!(s.read("p.svg"), s.read("fresh.svg"));
    assert!(s.ok(&resume).err.contains("1 finished earlier"));
}

#[test]
fn a_failed_rerun_leaves_no_report_of_the_run_before() {
    let s = Sandbox::new();
    let run = format!("septum {CLUE} in.csv -o out.csv --report r.json --trace t.json");
    for damage in ["echo 1,oops,3 >> in.csv", "rm in.csv"] {
        s.write("in.csv", POINTS);
        s.sh(&run);
        assert_eq!(s.shell(&format!("{damage}; {run}")).code, Some(1));
        assert!(
            !s.path("r.json").exists() && !s.path("t.json").exists(),
            "{damage}"
        );
        assert_eq!(s.read("out.csv"), CLUSTERS);
    }
}

#[test]
fn resuming_notices_another_compiler_command_and_another_program() {
    let s = Sandbox::new();
    s.write(
        "k.c",
        // Only a native source sees the macros of the compiler's own command.
        "#pragma septum native\n#include <septum.h>\n\
         KERNEL(k, OUT(i32, y)) { FOR_EACH(i, LEN(y)) y[i] = VALUE_OF_Y; }",
    );
    s.write("w.toml", "plugins = ['k.c']\nsteps = [{ kernel = 'k' }]");
    let run = |program: &str, value: u32| {
        let compiler = format!("--set 'rtc.compiler=cc -DVALUE_OF_Y={value}'");
        let ran = s.sh(&format!(
            "{program} run w.toml points.csv -o out --resume {compiler}"
        ));
        assert_eq!(
            s.read("out/points.rows.csv"),
            format!("y\n{}", format!("{value}\n").repeat(5))
        );
        ran.err.contains("finished earlier")
    };
    assert!(!run("septum", 1));
    assert!(!run("septum", 2));
    s.sh("cp $(which septum) same && cp same rebuilt && echo >> rebuilt");
    assert!(run("./same", 2));
    assert!(!run("./rebuilt", 2));
}

/// The files in `out` must all be from one of `versions`.
fn assert_not_mixed(s: &Sandbox, versions: &[Vec<(String, Vec<u8>)>], stem: &str) {
    let mut tables = s.files("out");
    tables.retain(|(name, _)| name.starts_with(stem));
    assert!(
        versions
            .iter()
            .any(|version| tables.iter().all(|file| version.contains(file))),
        "{stem} is mixed"
    );
}

#[test]
fn runs_at_the_same_time_leave_one_whole_set() {
    let s = Sandbox::new();
    s.ok("generate clue -p points=30000 -o in.csv");
    let run = |dc: usize, folder: &str| {
        format!(
            "septum {CLUE} in.csv -q -p dc={dc} -p summary={} --keep all -o {folder}",
            dc < 3
        )
    };
    let mut versions = Vec::new();
    for dc in 1..=3 {
        s.sh(&run(dc, &format!("alone{dc}")));
        versions.push(s.files(&format!("alone{dc}")));
    }
    for _ in 0..5 {
        let children: Vec<_> = (0..6)
            .map(|index| s.command(&run(1 + index % 3, "out")).spawn().unwrap())
            .collect();
        for mut child in children {
            assert!(child.wait().unwrap().success());
        }
        assert!(versions.contains(&s.files("out")), "{:?}", names(&s, "out"));
    }
}

#[test]
fn a_run_waits_for_the_one_that_writes_its_output() {
    let s = Sandbox::new();
    let other_run = std::fs::File::create(s.path(".out.csv.partial")).unwrap();
    other_run.lock().unwrap();
    let mut child = s
        .command(&format!("exec septum {CLUE} points.csv -q -o out.csv"))
        .spawn()
        .unwrap();
    let is_waiting = |locks: String| {
        locks
            .lines()
            .any(|line| line.contains("->") && line.contains(&format!(" {} ", child.id())))
    };
    for _ in 0..6000 {
        if is_waiting(std::fs::read_to_string("/proc/locks").unwrap()) {
            break;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    assert!(child.try_wait().unwrap().is_none());
    std::fs::rename(s.path(".out.csv.partial"), s.path("out.csv")).unwrap();
    drop(other_run);
    assert!(child.wait().unwrap().success());
    assert_eq!(s.read("out.csv"), CLUSTERS);
}

#[test]
fn a_killed_rerun_with_other_parameters_mixes_no_inputs_tables() {
    const INPUTS: usize = 12;
    let s = Sandbox::new();
    let mut random = rand_pcg::Pcg64::seed_from_u64(7);
    s.sh(&format!(
        "for i in $(seq {INPUTS}); \
         do septum generate clue -q -p points=2000 --seed $i -o in/$i.csv; done"
    ));
    let run = |dc: usize, folder: &str| {
        format!(
            "exec septum {CLUE} in -q -p dc={dc} -p summary={} --resume -o {folder}",
            dc < 3
        )
    };
    let mut versions = Vec::new();
    for dc in 1..=3 {
        s.sh(&run(dc, &format!("alone{dc}")));
        versions.push(s.files(&format!("alone{dc}")));
    }
    for round in 0..18 {
        let before = s.files("out");
        let mut child = s.command(&run(1 + round % 3, "out")).spawn().unwrap();
        while s.files("out") == before && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        std::thread::sleep(Duration::from_micros(random.random_range(0..20_000)));
        child.kill().unwrap();
        child.wait().unwrap();
        for input in 1..=INPUTS {
            assert_not_mixed(&s, &versions, &format!("{input}."));
        }
    }
    for dc in [3, 1] {
        s.sh(&run(dc, "out"));
        assert!(s.files("out") == versions[dc - 1], "{:?}", names(&s, "out"));
    }
}

#[test]
fn an_input_that_changes_while_it_is_read_is_an_error() {
    let s = Sandbox::new();
    s.write("in.csv", format!("x\n{}", "1\n".repeat(8 << 20)));
    let file = std::fs::File::options()
        .append(true)
        .open(s.path("in.csv"))
        .unwrap();
    let mut child = s
        .command(&format!(
            "exec septum {CLUE} in.csv -p coords=absent -o out.csv 2> said"
        ))
        .spawn()
        .unwrap();
    while child.try_wait().unwrap().is_none() {
        std::io::Write::write_all(&mut &file, b"2\n").unwrap();
    }
    assert!(
        s.read("said")
            .contains("in.csv: the file changed while it was read"),
        "{}",
        s.read("said")
    );
}
