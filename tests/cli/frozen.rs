//! What users of an earlier release have stored or built still works. The files are in `tests/v1`.

use serde_json::Value;

use crate::sandbox::Sandbox;

/// What the rules give for `hits.csv` and `gains.csv`.
const HITS: &str =
    "channel,energy,cluster_id,is_seed\n7,3.0,0,0\n9,6.0,0,1\n7,0.75,-1,0\n9,10.0,1,1\n";

fn version_1() -> Sandbox {
    let s = Sandbox::new();
    s.sh(&format!(
        "cp -R {}/tests/v1/. .",
        env!("CARGO_MANIFEST_DIR")
    ));
    s
}

/// Each field of `old` is in `new`, with a value of the same kind. Of a list, the first items are
/// compared.
fn assert_has_fields(old: &Value, new: &Value, path: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, old) in old {
                let path = format!("{path}.{key}");
                let new = new.get(key).unwrap_or_else(|| panic!("{path} is gone"));
                assert_has_fields(old, new, &path);
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            if let Some(old) = old.first() {
                assert_has_fields(old, &new[0], path);
            }
        }
        // An optional field that had no value may have one of any kind.
        (Value::Null, _) => {}
        _ => assert_eq!(
            std::mem::discriminant(old),
            std::mem::discriminant(new),
            "{path}"
        ),
    }
}

#[test]
fn a_configuration_a_bundle_and_a_workflow_give_the_same_tables_and_report_fields() {
    let s = version_1();
    s.ok(
        "run workflow.toml -c config.toml --set 'plugins=[]' -o out --report new.json \
         --plot plot.svg",
    );
    assert_eq!(s.read("out/hits.hits.csv"), HITS);
    assert_eq!(s.read("out/hits.totals.csv"), "inside\n2\n");

    let old = s.json("report.json");
    let new = s.json("new.json");
    assert_has_fields(&old, &new, "report");
    assert_eq!(old["version"], 1);
    assert_eq!(new["streams"], 3);
    assert_eq!(new["config"]["debug"]["poison_byte"], 165);
    assert!(
        s.ok("kernels -c config.toml")
            .out
            .contains("kernels.calibrate")
    );
}

#[test]
fn a_matrix_runs_and_is_compared_with_saved_results() {
    let s = version_1();
    s.ok("bench matrix.toml --baseline results.json -o new.json");
    let old = s.json("results.json");
    let new = s.json("new.json");
    let cells = new["cells"].as_array().unwrap();
    assert!(cells.len() == 8, "{new}");
    assert!(
        cells
            .iter()
            .all(|cell| cell["status"] == "ok" && cell["speed_up"].is_number()),
        "{new}"
    );
    assert_has_fields(&old, &new, "results");
}

/// It does not say which program made its outputs.
#[test]
fn an_old_state_has_its_input_done_again_once() {
    let s = version_1();
    let old_output = s.read("finished/hits.rows.csv");
    for status in ["done", "skipped"] {
        s.ok("run calibrate.toml hits.csv -o finished --resume --report r.json");
        assert_eq!(s.json("r.json")["inputs"][0]["status"], status);
        assert_eq!(s.read("finished/hits.rows.csv"), old_output);
    }
    s.ok("run calibrate.toml hits.csv -p scale=3 -o finished --resume --report r.json");
    assert_eq!(s.json("r.json")["inputs"][0]["status"], "done");
}

#[test]
fn a_plugin_built_against_the_first_header_runs() {
    let s = version_1();
    let ran = s.sh(
        "cc -shared -fPIC -o plugin/libfrozen.so plugin/plugin.c && septum run plugin hits.csv",
    );
    assert_eq!(ran.out, "doubled\n7.0\n11.0\n19.0\n");
    assert!(ran.err.contains("a note from version 1"));
}

/// Shared libraries carry these numbers.
#[test]
fn types_keep_their_numbers() {
    use septum::Element;
    septum::device_struct! { struct Pair { first: f32, rest: [u16; 2] } }
    let numbers = [
        i8::LAYOUT,
        u8::LAYOUT,
        i16::LAYOUT,
        u16::LAYOUT,
        i32::LAYOUT,
        u32::LAYOUT,
        i64::LAYOUT,
        u64::LAYOUT,
        f32::LAYOUT,
        f64::LAYOUT,
    ];
    assert!(numbers.map(|layout| layout.to_bits()).into_iter().eq(0..10));
    assert_eq!(Pair::LAYOUT.to_bits(), 0xa34a_0bf9_8d72_aa1d);
}
