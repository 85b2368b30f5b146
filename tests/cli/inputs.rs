//! Every input is done once, or there is an error.

use crate::sandbox::{CLUE, CLUSTERS, POINTS, Sandbox};

fn with_inputs(names: &[&str]) -> Sandbox {
    let s = Sandbox::new();
    for name in names {
        s.write(name, POINTS);
    }
    s
}

/// The inputs in the report `r.json` of a run.
fn done(s: &Sandbox, arguments: &str) -> Vec<String> {
    s.ok(&format!("{CLUE} {arguments} --report r.json"));
    let report = s.json("r.json");
    let inputs = report["inputs"].as_array().unwrap().iter();
    inputs
        .map(|input| input["path"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_folder_gives_its_tables_and_never_their_outputs() {
    let s = with_inputs(&[
        "d/b.csv",
        "d/a.csv",
        "d/deep/c.tsv",
        "d/.hidden.csv",
        "d/README.md",
    ]);
    for output in ["out", "d", "d/results", "'{dir}/{stem}.out.csv'"] {
        for _ in 0..2 {
            assert_eq!(
                done(&s, &format!("d -o {output}")),
                ["d/a.csv", "d/b.csv", "d/deep/c.tsv"],
                "{output}"
            );
        }
        s.sh("rm -rf d/results d/*.*.csv d/deep/*.*.csv");
    }
    assert!(
        s.ok(&format!("{CLUE} d -o out"))
            .err
            .contains("d/README.md")
    );
    s.sh("mkdir empty");
    s.refused(&format!("{CLUE} empty -o out"), 2, &["empty"]);
}

#[test]
fn a_list_names_inputs_however_it_was_saved() {
    let s = with_inputs(&["a.csv", "with space.csv"]);
    for list in [
        "a.csv\nwith space.csv",
        "\u{feff}# today\r\n a.csv \r\n\r\nwith space.csv\r\n",
        "a.csv\0with space.csv\0",
    ] {
        s.write("list", list);
        assert_eq!(
            done(&s, "--inputs-from list -o out"),
            ["a.csv", "with space.csv"]
        );
    }
    assert_eq!(
        done(&s, "points.csv --inputs-from - -o out < list").len(),
        3
    );
}

#[test]
fn the_parts_of_a_dataset_are_one_table() {
    let s = Sandbox::new();
    s.write("spark/part-2.csv", "x,y,weight\n0.5,0.25,2\n");
    s.write(
        "spark/part-10.csv",
        format!("x,y,weight\n{}", POINTS.split_once(",2\n").unwrap().1),
    );
    s.write("spark/_SUCCESS", "");
    s.write("spark/part-11.csv", "");
    s.refused(
        &format!("{CLUE} spark -o spark/out.csv"),
        2,
        &["part of the input"],
    );
    assert_eq!(s.ok(&format!("{CLUE} spark")).out, CLUSTERS);
    s.refused(
        &format!("{CLUE} spark -o spark/part-2.csv --force"),
        2,
        &["overwrite"],
    );

    s.write("spark/_delta_log/0.json", "{}");
    s.refused(&format!("{CLUE} spark"), 1, &["_delta_log"]);

    s.write("hive/event=1/part.csv", "x,weight\n0,3\n");
    s.write("hive/event=2/part.csv", "x,weight\n0,3\n");
    assert_eq!(
        s.ok(&format!("{CLUE} hive --keep event")).out,
        "event,cluster_id,is_seed\n1,0,1\n2,1,1\n"
    );
    s.refused(
        &format!("{CLUE} hive/*/part.csv -o out"),
        2,
        &["-o 'out/{dir}'"],
    );
    s.ok(&format!("{CLUE} hive/*/part.csv -o 'out/{{dir}}'"));
    assert!(s.path("out/hive/event=2/part.points.csv").exists());
    s.write("hive/event=3/part.csv", "x,weight\n0,3\nnear,3\n");
    s.refused(
        &format!("{CLUE} hive"),
        1,
        &["hive/event=3/part.csv:3", "`near`"],
    );
    s.write("hive/event=3/part.csv", "weight,x\n3,0\n");
    s.refused(&format!("{CLUE} hive"), 1, &["columns differ"]);
}

#[test]
fn shards_whose_lists_differ_are_refused() {
    let s = with_inputs(&["d/1.csv", "d/3.csv", "d/5.csv", "d/7.csv"]);
    let shard = |index: usize| format!("{CLUE} d/*.csv -o out --shard {index}/2");
    s.ok(&shard(0));
    s.write("d/0.csv", POINTS);
    for flag in ["", "--force"] {
        s.refused(
            &format!("{} {flag}", shard(1)),
            2,
            &["lists of inputs differ", "shard 0"],
        );
    }

    // All shards again, with the new list. And then a longer one.
    for index in [0, 1] {
        s.ok(&shard(index));
    }
    s.write("d/2.csv", POINTS);
    for index in [0, 1] {
        s.ok(&shard(index));
    }
    s.ok(&format!("{CLUE} d/*.csv -o single"));
    assert!(s.files("out") == s.files("single"));
}

#[test]
fn outputs_that_are_there_already_do_not_hide_that_lists_differ() {
    let s = with_inputs(&["a.csv", "b.csv"]);
    s.ok(&format!("{CLUE} a.csv b.csv -o out"));
    s.ok(&format!("{CLUE} b.csv -o out --shard 0/2"));
    s.refused(
        &format!("{CLUE} a.csv b.csv -o out --shard 1/2"),
        2,
        &["lists of inputs differ"],
    );
    s.ok(&format!("{CLUE} a.csv b.csv -o out"));
    assert!(!s.path("out/.septum/shards").exists());
}

#[test]
fn a_table_in_a_folder_is_an_input_unless_a_state_says_otherwise() {
    let s = with_inputs(&["d/a.csv", "d/b.csv", "one/a.csv"]);
    s.refused(
        &format!("{CLUE} d -o d/b.csv --force"),
        2,
        &["overwrite", "d/b.csv"],
    );
    s.sh("ln -s nowhere one/latest");
    for _ in 0..2 {
        assert_eq!(done(&s, "one -o one/dc=1"), ["one/a.csv"]);
    }
    s.sh("rm -r one/dc=1");
    for _ in 0..2 {
        assert_eq!(done(&s, "one -o one/out.csv"), ["one/a.csv"]);
    }
}

#[test]
fn shards_of_two_runs_may_share_a_folder() {
    let s = with_inputs(&["a/1.csv", "a/2.csv", "b/3.csv", "b/4.csv"]);
    for (folder, index) in [("a", 0), ("b", 1), ("a", 1), ("b", 0)] {
        s.ok(&format!("{CLUE} {folder} -o out --shard {index}/2"));
    }
    assert_eq!(s.files("out").len(), 8);
}

#[test]
fn an_automatic_shard_needs_a_launcher() {
    let s = Sandbox::new();
    for variables in [
        "",
        "PBS_ARRAY_INDEX=1",
        "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_ID=0 SLURM_PTY_PORT=1",
    ] {
        let ran = s.shell(&format!(
            "env -i {variables} $(which septum) {CLUE} points.csv -o out --shard auto"
        ));
        assert!(
            ran.code == Some(2) && ran.err.contains("--shard auto"),
            "{ran:?}"
        );
    }
    assert!(!s.path("out").exists());
}

#[test]
fn keep_going_passes_over_an_input_that_a_parameter_does_not_fit() {
    let s = Sandbox::new();
    s.write("line.csv", "x\n1\n");
    let run =
        format!("{CLUE} line.csv points.csv -o out --keep-going --in-flight 1 --report r.json");
    let ran = s.shell(&format!("septum {run} -p periods=0,500"));
    assert!(
        ran.code == Some(1) && ran.err.contains("line.csv"),
        "{ran:?}"
    );
    assert_eq!(s.read("out/points.points.csv"), CLUSTERS);
    assert_eq!(s.json("r.json")["inputs"][0]["status"], "failed");
    // A value that no input could take is said once.
    s.sh("rm r.json");
    s.refused(&format!("{run} -p dc=wide"), 2, &["`dc`"]);
}

#[test]
fn inputs_that_lead_to_other_guesses_are_refused_in_any_shard() {
    let s = Sandbox::new();
    s.write("unweighted.csv", "x,y\n1,2\n");
    for flags in ["", "--shard 1/2"] {
        let ran = s.shell(&format!(
            "septum {CLUE} points.csv unweighted.csv -o out {flags}"
        ));
        assert!(ran.code == Some(1), "{ran:?}");
        assert!(ran.err.contains("unweighted.csv"), "{ran:?}");
        assert!(ran.err.contains("`weight`"), "{ran:?}");
    }
    s.ok(&format!(
        "{CLUE} points.csv unweighted.csv -o out -p weight="
    ));
}

#[test]
fn an_input_waits_for_memory_that_others_hold() {
    let s = Sandbox::new();
    s.sh("septum generate clue -q -p points=300000 -o in/0.npy && \
         for i in 1 2 3 4 5 6 7; do ln in/0.npy in/$i.npy; done");
    s.ok(&format!(
        "{CLUE} in -o alone --format npy --in-flight 1 --report r.json"
    ));
    let report = s.json("r.json");
    let arenas = report["memory"]["arenas"].as_array().unwrap().iter();
    let on_device = arenas
        .filter(|arena| arena["name"] != "host")
        .map(|arena| arena["reserved_bytes"].as_u64().unwrap());
    let limit = format!("--set memory.device={}", on_device.sum::<u64>());
    s.ok(&format!(
        "{CLUE} in -o together --format npy --in-flight 8 {limit}"
    ));
    assert!(s.files("together") == s.files("alone"));
}

#[test]
fn an_input_past_the_memory_is_an_error_and_the_run_goes_on() {
    let s = Sandbox::new();
    s.sh("(echo x,y,weight; yes 1.5,2.5,1 | head -n 30000000) | gzip -1 > large.csv.gz");
    s.sh("gzip -dc large.csv.gz | head -n 12000000 > medium.csv");
    for flags in ["", "--keep all --format parquet"] {
        let run = format!(
            "septum {CLUE} large.csv.gz medium.csv points.csv -o out --keep-going \
             --threads 2 {flags}"
        );
        let ran = s.shell(&format!("ulimit -v 600000; {run}"));
        assert!(
            ran.code == Some(1) && ran.err.contains("2 of 3") && ran.err.contains("memory"),
            "{ran:?}"
        );
    }
    assert_eq!(s.read("out/points.points.csv"), CLUSTERS);

    // Whatever allocation a limit falls on, the small ones after it must still succeed.
    s.sh("head -n 4000000 medium.csv > small.csv && gzip -1 -k small.csv");
    for limit_kib in (200_000..300_000).step_by(7_000) {
        let ran = s.shell(&format!(
            "ulimit -v {limit_kib}; septum {CLUE} small.csv.gz medium.csv points.csv \
             -o at-{limit_kib} --keep-going --threads 2"
        ));
        assert!(
            ran.code == Some(1) && ran.err.contains("2 of 3"),
            "{limit_kib} KiB: {ran:?}"
        );
    }
}

#[test]
fn each_trace_has_only_its_own_input() {
    let s = with_inputs(&["d/a.csv", "d/b.csv", "d/c.csv"]);
    s.ok(&format!(
        "{CLUE} d -o out --trace 't/{{stem}}.json' --report r.json"
    ));
    for stem in ["a", "b", "c"] {
        let trace = s.json(&format!("t/{stem}.json"));
        let events = trace["traceEvents"].as_array().unwrap().iter();
        assert_eq!(
            events
                .filter(|event| event["name"] == "clue.cluster")
                .count(),
            1
        );
    }
    let report = s.json("r.json");
    let mut timers = report["timers"].as_array().unwrap().iter();
    assert_eq!(
        timers.find(|row| row["name"] == "clue.cluster").unwrap()["calls"],
        3
    );
    let traces = s.files("t");
    s.ok(&format!(
        "{CLUE} d -o out --trace 't/{{stem}}.json' --resume"
    ));
    assert!(s.files("t") == traces);
}

#[test]
fn each_cell_of_a_benchmark_has_its_own_plugins() {
    let s = Sandbox::new();
    for (folder, factor) in [("one", 1), ("two", 2)] {
        let body = format!("FOR_EACH(i, LEN(x)) e[i] = {factor}.0f * x[i];");
        s.write(
            &format!("{folder}/k.c"),
            format!("#include <septum.h>\nKERNEL(k, IN(f32, x), OUT(f32, e)) {{ {body} }}"),
        );
    }
    s.write("w.toml", "steps = [{ kernel = 'k.k' }]");
    let bench = |second: &str| {
        let case = "cases = [{ workflow = 'w.toml', inputs = ['points.csv'] }]";
        s.write(
            "m.toml",
            format!("repeats = 1\n{case}\nconfig.plugins = [['one/k.c'], ['{second}']]"),
        );
        s.shell("septum bench m.toml")
    };
    let ran = bench("two/k.c");
    assert!(
        ran.code == Some(1) && ran.out.contains("`rows.e[0]` is 1.0, and 0.5"),
        "{ran:?}"
    );
    assert!(bench("absent.c").err.contains("absent.c"));
}
