//! The benchmark matrix: its cells, its check of the answers, and the files that it writes.

use crate::sandbox::Sandbox;

#[test]
fn each_cell_is_timed_or_marked_and_all_forms_are_written() {
    let s = Sandbox::new();
    s.write(
        "m/matrix.toml",
        "repeats = 3\nin_flight = [1, 2]
        [config]\nbackend = ['cpu', 'cuda']\ndevice = 0\nthreads = [1, 2]
        [[cases]]\nname = '=<b>|'\nworkflow = 'clue'
        inputs = ['../points.csv']\nparameters = { dc = [1, 30], rhoc = 2 }",
    );
    let bench = "CUDA_VISIBLE_DEVICES= septum bench m/matrix.toml";
    let outputs = "-o r.json -o r.csv -o r.md -o r.svg --best best.toml";
    let ran = s.sh(&format!("{bench} {outputs}"));
    assert!(ran.out.contains("unavailable: "));

    let cells = s.json("r.json")["cells"].as_array().unwrap().clone();
    let statuses: Vec<_> = cells
        .iter()
        .map(|cell| cell["status"].as_str().unwrap())
        .collect();
    assert_eq!(statuses, [["ok"; 4], ["unavailable"; 4]].concat().repeat(2));
    assert!(cells[..4].is_sorted_by_key(|cell| cell["median_ms"].as_f64()));
    assert_eq!(cells[0]["case"], "=<b>| dc=1");

    // The case's name must not become a formula or markup.
    assert!(s.read("r.csv").contains("\n'=<b>| dc=1,"));
    assert!(!s.read("r.md").contains("<b>"));
    assert!(!s.read("r.svg").contains("<b>"));
    assert_eq!(s.read("r.md").lines().count(), 18);
    assert!(s.ok("config -c best.toml").out.contains("best.toml:2"));

    let again: serde_json::Value =
        serde_json::from_str(&s.sh(&format!("{bench} --baseline r.json --json")).out).unwrap();
    assert!(again["cells"][0]["speed_up"].as_f64() > Some(0.0));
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
    let mistakes: [(&str, i32, &[&str]); 4] = [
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
    s.refused("bench m.toml -o r.xlsx", 2, &["r.xlsx"]);
}
