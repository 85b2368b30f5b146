//! Workflows as steps, steps that a parameter chooses, and steps that the configuration places.

use crate::sandbox::{CLUSTERS, Sandbox, example};

const CLUE_STEP: &str = "steps = [{ workflow = 'clue', with = { dc = 1, rhoc = 2 } }]";

#[test]
fn a_workflow_as_a_step_gives_its_own_outputs() {
    let s = Sandbox::new();
    s.write("w.toml", CLUE_STEP);
    assert_eq!(s.ok("run w.toml points.csv").out, CLUSTERS);

    s.write("flows/outer.toml", "steps = [{ workflow = '../w.toml' }]");
    assert_eq!(s.ok("run flows/outer.toml points.csv").out, CLUSTERS);
}

#[test]
fn one_workflow_can_run_twice_with_other_parameters() {
    let s = Sandbox::new();
    let workflow = "
        parameters.far = 30
        steps = [
          { workflow = 'clue', into = 'fine', with = { dc = 1, rhoc = 2 } },
          { workflow = 'clue', into = 'coarse', with = { dc = '$far', rhoc = 2 } },
        ]
        outputs = { fine_points = {}, coarse_points = {} }";
    s.write("w.toml", workflow);
    s.ok("run w.toml points.csv -o out");
    assert_eq!(s.read("out/points.fine_points.csv"), CLUSTERS);
    let coarse = s.ok("run clue points.csv -p dc=30 -p rhoc=2").out;
    assert!(s.read("out/points.coarse_points.csv") == coarse && coarse != CLUSTERS);
}

#[test]
fn the_trackers_stages_have_the_defaults_of_its_workflow() {
    let s = Sandbox::new();
    let stages = ["index", "tracklets", "cells", "roads", "select", "fit"];
    let steps = String::from_iter(stages.map(|name| format!("{{ stage = 'tracker.{name}' }},")));
    let workflow = format!(
        "parameters.field = 2
         steps = [{steps} {{ stage = 'tracker.vertices', table = 'tracks' }}]
         outputs = {{ tracks = {{}}, vertices = {{}} }}"
    );
    s.write("bare.toml", workflow);
    s.write(
        "step.toml",
        "steps = [{ workflow = 'tracker', with = { field = 2 } }]",
    );

    s.ok("generate tracker -o hits.csv");
    s.ok("run tracker hits.csv -p field=2 -o whole");
    for name in ["bare", "step"] {
        s.ok(&format!("run {name}.toml hits.csv -o {name}"));
        let tables = |folder: &str| {
            ["tracks", "vertices"].map(|table| s.read(&format!("{folder}/hits.{table}.csv")))
        };
        assert!(tables(name) == tables("whole"), "{name}");
    }
}

#[test]
fn a_cycle_of_workflows_is_named() {
    let s = Sandbox::new();
    s.write("a.toml", "steps = [{ workflow = 'sub/b.toml' }]");
    s.write("sub/b.toml", "steps = [{ workflow = '../a.toml' }]");
    s.refused(
        "run a.toml points.csv",
        1,
        &["cycle", "a.toml` runs `", "b.toml` runs `"],
    );
}

#[test]
fn a_wrong_step_with_a_workflow_is_named() {
    let s = Sandbox::new();
    let cases = [
        ("workflow = 'cleu'", 1, "`clue`"),
        (
            "workflow = 'clue', with = { dc = 1, rohc = 2 }",
            1,
            "`rhoc`",
        ),
        ("workflow = 'clue', with = { dc = 1 }", 2, "`rhoc`"),
        ("workflow = 'clue', stage = 'sort'", 1, "either"),
    ];
    for (step, code, word) in cases {
        s.write("w.toml", format!("steps = [{{ {step} }}]"));
        s.refused("run w.toml points.csv", code, &["w.toml:1", word]);
    }
}

#[test]
fn a_parameter_chooses_the_stage() {
    let s = Sandbox::new();
    let workflow = "
        parameters.algorithm = 'sort'
        steps = [{ stage = '$algorithm', with = { by = 'y', into = 'result' } }]
        outputs.result = {}";
    s.write("w.toml", workflow);
    s.write("a.csv", "y\n2\n1\n2\n");
    assert_eq!(s.ok("run w.toml a.csv").out, "y\n1\n2\n2\n");
    assert_eq!(
        s.ok("run w.toml a.csv -p algorithm=group").out,
        "y,count\n1,1\n2,2\n"
    );
    s.refused(
        "run w.toml a.csv -p algorithm=gruop",
        1,
        &["gruop", "group"],
    );
}

#[test]
fn the_report_has_the_backend_of_each_step() {
    let s = Sandbox::new();
    let run = format!(
        "run {} --set ordering=strict --report r.json -o",
        example("experiment")
    );
    s.write(
        "site.toml",
        "[placement]\n'pixels.*' = 'check'\n'pixels.find_clusters' = 'cpu'",
    );
    s.ok(&format!("{run} plain"));
    s.ok(&format!("{run} split -c site.toml"));
    assert!(s.files("split") == s.files("plain"));

    let placement = &s.json("r.json")["placement"];
    assert_eq!(placement["pixels.calibrate"], "check");
    assert_eq!(placement["pixels.find_clusters"], "cpu");
    assert_eq!(placement["tracker.fit"], "cpu");
}

#[test]
fn a_wrong_placement_is_named() {
    let s = Sandbox::new();
    s.write("w.toml", CLUE_STEP);
    let cases = [
        ("'clue.*' = 'cdua'", ["no backend `cdua`", "`cuda`"]),
        ("'clue.clustre' = 'cpu'", ["no step", "`clue.cluster`"]),
        ("'clue.[' = 'cpu'", ["clue.[", "no pattern"]),
    ];
    for (entry, words) in cases {
        s.write("site.toml", format!("[placement]\n{entry}"));
        s.refused("run w.toml points.csv -c site.toml", 2, &words);
    }
}
