//! Many inputs: failures, signals, full disks and resuming.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use rand::{Rng, SeedableRng};

use crate::sandbox::{CLUE, CLUSTERS, POINTS, Sandbox, example};

fn with_inputs(count: usize, points: usize) -> Sandbox {
    let s = Sandbox::new();
    s.sh(&format!(
        "for i in $(seq {count}); \
         do septum generate clue -q -p points={points} --seed $i -o in/$i.csv; done"
    ));
    s
}

/// The inputs that a run with `--report r.json` did not skip.
fn redone(s: &Sandbox, arguments: &str) -> usize {
    s.ok(&format!("{arguments} --resume --report r.json"));
    s.json("r.json")["inputs"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|input| input["status"] == "done")
        .count()
}

#[test]
fn a_run_killed_at_random_points_ends_with_the_same_files() {
    let s = with_inputs(24, 20_000);
    let mut random = rand_pcg::Pcg64::seed_from_u64(1);
    let run = format!("{CLUE} in/*.csv -p summary=true --resume -o");
    s.ok(&format!("{run} unbroken"));
    let whole = s.files("unbroken");

    let mut kills = 0;
    for signal in [libc::SIGKILL, libc::SIGTERM, libc::SIGINT].repeat(4) {
        let earlier = s.files("broken").len();
        let line = format!("exec septum {run} broken -q 2> /dev/null");
        let mut child = s.command(&line).spawn().unwrap();

        // Send the signal at a random time after the run has begun to write.
        while s.files("broken").len() <= earlier && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(200));
        }
        std::thread::sleep(Duration::from_micros(random.random_range(0..3000)));
        if child.try_wait().unwrap().is_none() {
            // SAFETY: the child has not been waited for, so the number is still its own.
            unsafe { libc::kill(child.id() as i32, signal) };
        }
        kills += usize::from(child.wait().unwrap().signal() == Some(signal));

        for file @ (name, _) in &s.files("broken") {
            assert!(
                name.ends_with(".partial") || whole.contains(file),
                "{name} is not whole"
            );
        }
    }

    s.ok(&format!("{run} broken"));
    assert!(kills > 0 && s.files("broken") == whole);
}

#[test]
fn a_signal_stops_a_run_that_waits_for_input() {
    let s = Sandbox::new();
    s.sh("mkfifo slow.csv");
    let mut child = s
        .command(&format!(
            "exec septum {CLUE} points.csv slow.csv -o out --in-flight 1 2> said"
        ))
        .spawn()
        .unwrap();
    let _open = std::fs::File::create(s.path("slow.csv")).unwrap();
    // SAFETY: the child has not been waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert!(s.read("said").contains("--resume"));
    assert!(s.files("out").len() == 2);
    assert!(s.read("out/points.points.csv") == CLUSTERS);
}

#[test]
fn resume_redoes_exactly_what_has_changed() {
    let s = Sandbox::new();
    s.sh(&format!(
        "cp -R {} chain && cp chain/hits.csv a.csv && cp a.csv b.csv",
        example("chain")
    ));
    let run = "run chain a.csv b.csv -o out";
    s.ok(&format!("{run} --shard 1/2"));
    assert_eq!(redone(&s, run), 1);
    assert_eq!(
        redone(&s, &format!("{run} --threads 1 --set rtc.mode=always")),
        0
    );
    let changes = [
        ("touch a.csv", 0),
        ("echo 3,0,100,1,1,50 >> a.csv", 1),
        ("echo >> out/b.clusters.csv", 1),
        ("rm out/a.hits.csv", 1),
        ("echo '{' > out/.septum/a.hits.csv.json", 1),
        ("echo 104,1,1 >> chain/calibration.csv", 2),
        ("sed -i 's/>=/>/' chain/calibrate.c", 2),
        (
            "sed -i 's/\"cluster_id\", \"energy\"/\"energy\"/' chain/workflow.toml",
            2,
        ),
    ];
    for (change, expected) in changes {
        s.sh(change);
        assert_eq!(redone(&s, run), expected, "{change}");
    }
    for flags in [
        "-p dc=2",
        "-p dc=2 --keep adc",
        "-p dc=2 --keep adc --set rtc.fast_math=true",
    ] {
        assert_eq!(redone(&s, &format!("{run} {flags}")), 2, "{flags}");
    }
}

#[test]
fn keep_going_names_the_bad_input_and_still_fails() {
    let s = Sandbox::new();
    s.write("bad.csv", "x,y\n1,oops\n");
    s.write("good.csv", POINTS);
    let ran = s.shell(&format!(
        "septum {CLUE} bad.csv absent.csv good.csv -o out --keep-going --report r.json"
    ));
    assert!(ran.code == Some(1), "{ran:?}");
    assert!(
        ["bad.csv:2", "absent.csv", "2 of 3"]
            .iter()
            .all(|word| ran.err.contains(word)),
        "{ran:?}"
    );
    assert!(s.read("out/good.points.csv") == CLUSTERS);
    assert!(s.files("out").len() == 2);
    assert!(s.json("r.json")["inputs"][0]["status"] == "failed");
}

#[test]
fn a_full_disk_is_an_error_and_leaves_the_old_output() {
    let s = with_inputs(1, 20_000);
    s.write("out/old.csv", "old");
    for format in ["csv", "parquet", "npy"] {
        let ran = s.shell(&format!(
            "ulimit -f 8; septum {CLUE} in/1.csv --keep all -o out/old.{format}"
        ));
        assert!(ran.code == Some(1), "{ran:?}");
        assert!(
            ran.err
                .contains(&format!("cannot write `out/old.{format}`")),
            "{ran:?}"
        );
    }
    assert_eq!(s.files("out"), [("old.csv".to_owned(), b"old".to_vec())]);
    s.refused(
        &format!("{CLUE} in/1.csv -o /dev/full"),
        1,
        &["No space left"],
    );
    s.refused(
        &format!("{CLUE} in/1.csv > /dev/full"),
        1,
        &["No space left"],
    );
}

#[test]
fn a_thousand_inputs_need_no_more_memory_than_ten() {
    let s = with_inputs(1, 2000);
    s.sh("for i in $(seq 2 1000); do ln in/1.csv in/$i.csv; done");
    let memory = |inputs: &str| {
        s.ok(&format!(
            "{CLUE} {inputs} -o '/dev/null' --in-flight 1 --report r.json"
        ));
        ["peak_bytes", "reserved_bytes"]
            .map(|key| s.json("r.json")["memory"][key].as_u64().unwrap())
    };
    assert_eq!(memory("in/*.csv"), memory("in/?.csv in/10.csv"));
}

#[test]
fn many_inputs_keep_within_the_limit_of_open_files() {
    let s = Sandbox::new();
    for number in 0..300 {
        s.write(&format!("in/{number}.csv"), POINTS);
    }
    for (limit, threads) in [(24, 2), (128, 64)] {
        let folder = format!("out{limit}");
        s.sh(&format!(
            "ulimit -n {limit} && septum {CLUE} in -o {folder} -q --threads {threads}"
        ));
        assert_eq!(s.files(&folder).len(), 600);
    }
}
