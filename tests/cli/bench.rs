//! The benchmark matrix: its cells, its check of the answers, and the files that it writes.

use serde_json::{Value, json};

use crate::sandbox::{POINTS, Sandbox};

#[test]
fn each_cell_is_timed_or_marked_and_all_forms_are_written() {
    let s = Sandbox::new();
    s.write(
        "m/matrix.toml",
        "repeats = 3\nmax_repeats = 3\nin_flight = [1, 2]
        [config]\nbackend = ['cpu', 'cuda']\ndevice = 0\nthreads = [1, 2]
        [[cases]]\nname = '=<b>|'\nworkflow = 'clue'
        inputs = ['../points.csv']\nparameters = { dc = [1, 30], rhoc = 2 }",
    );
    let bench = "CUDA_VISIBLE_DEVICES= septum bench m/matrix.toml";
    let outputs = "-o r.json -o r.csv -o r.md -o r.svg -o r.html --best best.toml";
    let ran = s.sh(&format!("{bench} {outputs}"));
    assert!(ran.out.contains("unavailable: "));

    let cells = s.json("r.json")["cells"].as_array().unwrap().clone();
    let statuses: Vec<_> = cells
        .iter()
        .map(|cell| cell["status"].as_str().unwrap())
        .collect();
    assert_eq!(statuses, [["ok"; 4], ["unavailable"; 4]].concat().repeat(2));
    let rank = |cell: &Value| (cell["place"].as_u64().unwrap(), cell["median_ms"].as_f64());
    assert!(cells[..4].is_sorted_by_key(rank));
    assert_eq!(cells[0]["case"], "=<b>| dc=1");

    // The case's name must not become a formula or markup.
    assert!(s.read("r.csv").contains("\n'=<b>| dc=1,"));
    assert!(!s.read("r.md").contains("<b>"));
    assert!(!s.read("r.svg").contains("<b>"));
    assert!(!s.read("r.html").contains("=<b>"));
    assert!(s.read("r.html").contains("<svg"));
    assert_eq!(s.read("r.md").lines().count(), 18);
    assert!(s.ok("config -c best.toml").out.contains("best.toml:2"));

    let again: Value =
        serde_json::from_str(&s.sh(&format!("{bench} --baseline r.json --json")).out).unwrap();
    assert!(again["cells"][0]["speed_up"].as_f64() > Some(0.0));
}

/// Runs a matrix with too few rounds to tell any cells apart.
fn run_once(s: &Sandbox, matrix: &str, flags: &str) -> Value {
    s.write("m.toml", format!("repeats = 1\nmax_repeats = 1\n{matrix}"));
    serde_json::from_str(&s.ok(&format!("bench m.toml --json {flags}")).out).unwrap()
}

fn of_each_cell(results: &Value, key: &str) -> Value {
    let cells = results["cells"].as_array().unwrap();
    cells.iter().map(|cell| cell[key].clone()).collect()
}

#[test]
fn a_pattern_gives_a_case_for_each_file_or_one_stream() {
    let s = Sandbox::new();
    for name in ["b.csv", "a.csv", ".hidden.csv"] {
        s.write(&format!("events/{name}"), POINTS);
    }
    let case = "[[cases]]\nworkflow = 'clue'\nname = 'c'\nparameters = { dc = 1, rhoc = 2 }";

    let apart = run_once(&s, &format!("{case}\ninputs = ['events/*.csv']"), "");
    let names = json!(["c events/a.csv", "c events/b.csv"]);
    assert_eq!(of_each_cell(&apart, "case"), names);
    assert_eq!(apart["rank"], "median");

    for input in ["events/*.csv", "events"] {
        let matrix = format!("config.in_flight = 3\n{case}\ninputs = ['{input}']\ntogether = true");
        let stream = run_once(&s, &matrix, "");
        assert_eq!(of_each_cell(&stream, "inputs"), json!([2]));
        assert_eq!(of_each_cell(&stream, "in_flight"), json!([3]));
        assert_eq!(stream["rank"], "throughput");
    }

    let matrix = format!("in_flight = [1, 4]\n{case}\ninputs = ['points.csv']");
    let narrowed = run_once(&s, &matrix, "--set in_flight=2");
    assert_eq!(of_each_cell(&narrowed, "in_flight"), json!([2]));

    s.write("m.toml", format!("{case}\ninputs = ['events/*.npy']"));
    s.refused("bench m.toml", 1, &["no file fits `events/*.npy`"]);
}

#[test]
fn cells_that_cannot_be_told_apart_tie_and_the_default_is_kept() {
    let s = Sandbox::new();
    let matrix = "config.rtc.specialize = [false, true]
        cases = [{ workflow = 'clue', inputs = ['points.csv'], parameters = { dc = 1, rhoc = 2 } }]";
    let results = run_once(&s, matrix, "--best best.toml");
    assert_eq!(of_each_cell(&results, "place"), json!([1, 1]));
    assert_eq!(of_each_cell(&results, "is_winner"), json!([false, false]));
    assert!(s.read("best.toml").ends_with("rtc.specialize = true\n"));

    // Both are on one device, whose copies are timed once.
    let speeds = of_each_cell(&results, "copy_gb_per_s");
    assert!(speeds[0].is_number() && speeds[0] == speeds[1], "{speeds}");
}

#[test]
fn results_say_where_the_time_went_and_on_which_machine() {
    let s = Sandbox::with_plugin();
    let results = run_once(
        &s,
        "cases = [{ workflow = 'p', inputs = ['p/sample.csv'] }]",
        "",
    );
    assert!(results["date"].as_str().unwrap() > "2025");
    assert!(!results["machine"]["processor"].as_str().unwrap().is_empty());
    assert_eq!(results["plugins"][0]["name"], "p");

    let rows = s.read("p/sample.csv").lines().count() - 1;
    s.run_plugin("", "");
    for measured in [&results["cells"][0], &s.json("r.json")] {
        assert!(measured["copy_gb_per_s"].as_f64() > Some(0.0));
        assert_eq!(measured["steps"][0]["calls"], 1);
        let timers = measured["timers"].as_array().unwrap();
        let kernel = timers.iter().find(|row| row["kind"] == "kernel").unwrap();
        // It reads one `f32` of each row, and writes one.
        assert_eq!(kernel["bytes"], 8 * rows);
    }
}

#[test]
fn only_a_real_regression_fails_against_a_baseline() {
    let s = Sandbox::new();
    s.write(
        "m.toml",
        "repeats = 8
        cases = [{ workflow = 'clue', inputs = ['points.csv'], parameters = { dc = 1, rhoc = 2 } }]",
    );
    s.ok("bench m.toml -o old.json");

    // Each baseline is so far from any real time that the machine's speed has no say.
    let instant = 1e-9;
    let ages = 1e9;
    let baselines = [
        (instant, instant, "", 1),
        (ages, ages, "", 0),
        (instant, ages, "", 0),
        (instant, instant, "--threshold 1e30", 0),
    ];
    let mut old = s.json("old.json");
    for (median, high, flags, code) in baselines {
        old["cells"][0]["median_ms"] = json!(median);
        old["cells"][0]["interval_ms"] = json!({ "low": median, "median": median, "high": high });
        s.write("old.json", old.to_string());
        let ran = s.shell(&format!("septum bench m.toml --baseline old.json {flags}"));
        assert_eq!(ran.code, Some(code), "{ran:?}");
        assert_eq!(ran.out.contains("REGRESSED"), code == 1, "{ran:?}");
    }

    old["cells"][0]["case"] = json!("another");
    s.write("old.json", old.to_string());
    let ran = s.shell("septum bench m.toml --baseline old.json");
    assert!(ran.code == Some(1) && ran.err.contains("none of these cells"));
}

#[test]
fn a_wrong_answer_fails_unless_it_is_within_the_tolerance() {
    let s = Sandbox::with_plugin();
    s.sh("sed -i 's/gain \\*/FACTOR * gain */' p/p.c");
    let matrix = "repeats = 1\nconfig.rtc.flags = [['-DFACTOR=1'], ['-DFACTOR=1.001f']]\n\
                  cases = [{ workflow = 'p' }]";
    for (tolerance, code) in [(0.0, 1), (1e-4, 1), (1e-2, 0)] {
        s.write(
            "matrix.toml",
            format!("tolerance = {tolerance:?}\n{matrix}"),
        );
        let ran = s.shell("septum bench matrix.toml --best best.toml");
        assert!(ran.code == Some(code), "{ran:?}");
        assert!(
            ran.out.contains("WRONG: `rows.energy[0]` is 2.502") == (code == 1),
            "{ran:?}"
        );
        assert!(code == 0 || s.read("best.toml").contains("FACTOR=1\""));
    }
}

#[test]
fn a_mistake_in_a_matrix_is_named_before_anything_is_timed() {
    let s = Sandbox::new();
    let case = "cases = [{ workflow = 'clue' }]";
    let mistakes: [(&str, i32, &[&str]); 5] = [
        ("max_repeats = 3", 1, &["m.toml", "`max_repeats` is less"]),
        ("repaets = 3", 1, &["m.toml:2", "`repaets`"]),
        ("config.thraeds = [1]", 2, &["m.toml", "`threads`"]),
        ("config.threads = []", 1, &["m.toml", "`threads`"]),
        ("version = 2", 1, &["version 1"]),
    ];
    for (line, code, words) in mistakes {
        s.write("m.toml", format!("{case}\n{line}"));
        s.refused("bench m.toml", code, words);
    }
    s.write("m.toml", case);
    s.refused("bench m.toml --best m.toml", 2, &["overwrite"]);
    s.refused("bench m.toml -o r.json --best ./r.json", 2, &["overwrite"]);
    s.refused("bench m.toml -o r.xlsx", 2, &["r.xlsx"]);
}

#[test]
fn a_matrix_may_tune_only_a_kernel_that_some_case_has() {
    let s = Sandbox::with_plugin();
    let cases = "cases = [
        { workflow = 'clue', inputs = ['points.csv'], parameters = { dc = 1, rhoc = 2 } },
        { workflow = 'p' },
    ]";
    run_once(
        &s,
        &format!("{cases}\nconfig.rtc.launch.'p.calibrate' = 64"),
        "",
    );

    s.write(
        "m.toml",
        format!("{cases}\nconfig.rtc.launch.'p.calibrte' = [64, 128]"),
    );
    let ran = s.shell("septum bench m.toml");
    assert!(ran.code == Some(2) && ran.out.is_empty(), "{ran:?}");
    let error = ran.err.lines().last().unwrap();
    assert!(
        error.contains("m.toml") && error.contains("`p.calibrate`"),
        "{error}"
    );
}
