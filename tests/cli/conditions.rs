//! Side tables that follow the input: by their paths, and by ranges of validity.

use crate::sandbox::{Sandbox, example};

const BY_PATH: &str = "
    tables.gains.path = 'conditions/{run}.csv'
    steps = [{ stage = 'lookup', with = { from = 'gains', key = 'channel', columns = 'gain' } }]";

const BY_RANGE: &str = "
    tables.gains.path = 'gains.csv'
    [[steps]]
    stage = 'lookup'
    [steps.with]
    from = 'gains'
    key = ['module', 'channel']
    at = 'run'
    valid = ['first_run', 'last_run']
    columns = 'gain'";
const RANGES: &str = "module,channel,first_run,last_run,gain\n1,2,5,9,3\n2,1,1,9,4\n1,2,1,3,2\n";

/// Events `in/N.csv` of the runs 7 and 8 in turns, and each run's gains.
fn with_runs() -> Sandbox {
    let s = Sandbox::new();
    for number in 0..20 {
        let run = 7 + number % 2;
        s.write(
            &format!("in/{number}.csv"),
            format!("run,channel\n{run},2\n{run},1\n"),
        );
    }
    s.write("conditions/7.csv", "channel,gain\n1,2\n2,4\n");
    s.write("conditions/8.csv", "channel,gain\n2,0.5\n1,0.25\n");
    s.write("w.toml", BY_PATH);
    s
}

#[test]
fn an_optional_table_may_be_left_out_and_its_rows_give_a_parameter() {
    let s = Sandbox::new();
    s.ok("generate tracker -p geometry=its -o its.csv");
    s.ok("generate tracker -p geometry=its -p table=detector -o layers.csv");
    s.ok("run tracker its.csv -p field=0.5 -p layers=7 -o plain");
    let expected = s.read("plain/its.tracks.csv");

    // The table is the tracker's own, the outer workflow's of that name, or one that `with` names.
    let step = "workflow = 'tracker', with.field = 0.5";
    let path = "path = 'layers.csv'";
    for (workflow, flags) in [
        (
            format!("steps = [{{ {step} }}]"),
            "--table detector=layers.csv",
        ),
        (format!("steps = [{{ {step}, with.layers = 7 }}]"), ""),
        (
            format!("tables.detector.{path}\nsteps = [{{ {step} }}]"),
            "",
        ),
        (
            format!("tables.own.{path}\nsteps = [{{ {step}, with.detector = 'own' }}]"),
            "",
        ),
    ] {
        s.write("w.toml", &workflow);
        s.ok(&format!("run w.toml its.csv {flags} -o out --force"));
        assert!(s.read("out/its.tracks.csv") == expected, "{workflow}");
    }

    s.write("layers.csv", "layer,sigma\n0,1\n");
    s.refused(
        "run w.toml its.csv -o bad",
        1,
        &["table `own`", "`rphi_error`"],
    );
    s.write(
        "w.toml",
        "tables.a.rows = 'n'\nsteps = [{ workflow = 'tracker' }]",
    );
    s.refused("run w.toml its.csv -o bad", 1, &["w.toml:1", "`n`"]);
}

#[test]
fn constants_that_f32_cannot_tell_apart_need_a_type() {
    let s = with_runs();
    let gains = |first: &str, second: &str| {
        let text = format!("channel,gain\n1,{first}\n2,{second}\n");
        s.write("conditions/7.csv", text);
    };
    let run = "run w.toml in/0.csv -o out --force";

    // Ordinary constants, one value with noise, and neighbours that were written from `f32`.
    for [first, second] in [
        ["0.1", "0.1001"],
        ["0.3", "0.30000000000000004"],
        ["1.0000001", "1.0000002"],
    ] {
        gains(first, second);
        s.ok(run);
    }

    gains("1700000001.5", "1700000003.0");
    s.refused(run, 1, &["`gain` is 1700000001.5", "`type = \"f64\"`"]);
    for (ty, expected) in [("f64", "1700000001.5"), ("f32", "1700000000.0")] {
        let typed = format!("type = '{ty}', key =");
        s.write("w.toml", BY_PATH.replace("key =", &typed));
        s.ok(run);
        assert!(s.read("out/0.rows.csv").contains(expected), "{ty}");
    }
}

#[test]
fn each_input_gets_the_file_of_its_run() {
    let s = with_runs();
    s.ok("run w.toml in -o out --keep run --report r.json");
    for number in 0..20 {
        let expected = ["7,4.0\n7,2.0\n", "8,0.5\n8,0.25\n"][number % 2];
        assert_eq!(
            s.read(&format!("out/{number}.rows.csv")),
            format!("run,gain\n{expected}")
        );
    }
    let side_tables = s.json("r.json")["inputs"][1]["side_tables"].to_string();
    assert!(side_tables.contains("conditions/8.csv"), "{side_tables}");
}

#[test]
fn a_path_can_follow_the_inputs_folder_and_name() {
    let s = with_runs();
    s.write("in/0.gains", "channel,gain\n1,10\n2,20\n");
    let ran = s.ok("run w.toml in/0.csv --table 'gains={dir}/{stem}.gains'");
    assert_eq!(ran.out, "gain\n20.0\n10.0\n");
}

#[test]
fn a_changed_file_of_conditions_is_redone_on_resume_for_its_inputs_alone() {
    let s = with_runs();
    s.ok("run w.toml in -o out --resume");
    s.write("conditions/8.csv", "channel,gain\n2,6\n1,5\n");
    s.ok("run w.toml in -o out --resume --report r.json");
    assert_eq!(s.read("out/1.rows.csv"), "gain\n6.0\n5.0\n");
    let report = s.json("r.json");
    assert_ne!(report["inputs"][0]["status"], report["inputs"][1]["status"]);
}

#[test]
fn an_input_that_names_no_one_file_is_refused() {
    let s = with_runs();
    s.write("two.csv", "run,channel\n7,1\n8,1\n");
    s.write("new.csv", "run,channel\n9,1\n");
    s.write("far.csv", "run,channel\n../in/0,1\n");
    s.refused("run w.toml two.csv", 1, &["`run`", "7", "8"]);
    s.refused("run w.toml new.csv", 1, &["conditions/9.csv"]);
    s.refused("run w.toml far.csv", 1, &["`run`", "../in/0"]);
    s.refused(
        "run w.toml in/0.csv -o conditions/8.csv --force",
        2,
        &["conditions/8.csv"],
    );
}

#[test]
fn a_range_holds_both_its_ends() {
    let s = Sandbox::new();
    s.write("w.toml", BY_RANGE);
    s.write("gains.csv", RANGES);
    s.write(
        "a.csv",
        "run,module,channel\n1,1,2\n3,1,2\n5,1,2\n9,1,2\n4,2,1\n",
    );
    assert_eq!(
        s.ok("run w.toml a.csv").out,
        "gain\n2.0\n2.0\n3.0\n3.0\n4.0\n"
    );
}

#[test]
fn a_missing_overlapping_or_reversed_range_is_named() {
    let s = Sandbox::new();
    s.write("w.toml", BY_RANGE);
    s.write("gains.csv", RANGES);
    s.write("gap.csv", "run,module,channel\n4,2,1\n4,1,2\n");
    s.refused(
        "run w.toml gap.csv",
        1,
        &["row 2", "`run` is 4", "no range", "`gains`"],
    );

    s.write("a.csv", "run,module,channel\n4,2,1\n");
    s.write("gains.csv", format!("{RANGES}1,2,3,4,7\n"));
    s.refused(
        "run w.toml a.csv",
        1,
        &["1 to 3 in row 3", "3 to 4 in row 4", "overlap"],
    );
    s.write("gains.csv", format!("{RANGES}1,2,12,10,7\n"));
    s.refused(
        "run w.toml a.csv",
        1,
        &["12 to 10 in row 4", "ends before it starts"],
    );
}

#[test]
fn a_stage_in_c_derives_once_for_each_run() {
    let s = with_runs();
    s.write("stage.c", include_str!("derived.c"));
    s.sh("septum plugin header > septum_plugin.h && cc -shared -fPIC -o libkeeper.so stage.c");
    let workflow = "
        plugins = ['libkeeper.so']
        tables.gains.path = 'conditions/{run}.csv'
        steps = [{ stage = 'keeper.inverses' }]
        outputs.inverses = {}";
    s.write("w.toml", workflow);

    let ran = s.ok("run w.toml in -o out -q --in-flight 1");
    assert_eq!(ran.err.matches("the stage derives").count(), 2);
    assert_eq!(s.read("out/18.inverses.csv"), "inverse\n0.5\n0.25\n");
    assert_eq!(s.read("out/19.inverses.csv"), "inverse\n2.0\n4.0\n");
}

#[test]
fn the_experiment_gives_each_event_the_constants_of_its_run() {
    let s = Sandbox::new();
    let experiment = example("experiment");
    for table in ["gains", "geometry"] {
        let generated = s.ok(&format!("generate {experiment} -p table={table}")).out;
        let path = format!("{experiment}/conditions/{table}.csv");
        assert!(generated == std::fs::read_to_string(path).unwrap());
    }

    // The same particles give other counts in each run, which its constants turn back into charges.
    for run in [1, 3, 6] {
        s.ok(&format!(
            "generate {experiment} -p run={run} -p noise=0 -o in/{run}.csv"
        ));
    }
    s.sh("sed 's/^6,/1,/' in/6.csv > in/mislabelled.csv");
    s.ok(&format!(
        "run {experiment} in -o out --keep run --plot {{stem}}.svg"
    ));
    let total_charge = |stem: &str| -> f64 {
        let hits = s.read(&format!("out/{stem}.hits.csv"));
        let mut lines = hits.lines().map(|line| Vec::from_iter(line.split(',')));
        let column = lines
            .next()
            .unwrap()
            .iter()
            .position(|&name| name == "charge");
        lines
            .map(|cells| cells[column.unwrap()].parse::<f64>().unwrap())
            .sum()
    };
    let deviation = |stem| (total_charge(stem) / total_charge("1") - 1.0).abs();
    assert!(deviation("3") < 1e-3 && deviation("6") < 1e-3);
    assert!(deviation("mislabelled") > 3e-3);

    for table in ["hits", "tracks", "vertices", "charges", "spectrum"] {
        let text = s.read(&format!("out/3.{table}.csv"));
        assert!(text.starts_with("run,") && text.lines().skip(1).all(|row| row.starts_with("3,")));
    }
    assert!(s.read("3.svg").contains("spectrum"));
}
