//! Files pass between septum and the Python programs that people have.

use crate::sandbox::{Sandbox, example};

/// Runs a script in a sandbox, in which `septum` is the command under test.
pub fn run_python(script: &str) {
    let s = Sandbox::new();
    s.write("script.py", script);
    s.sh("python3 script.py");
}

pub fn numpy_pandas_and_pyarrow_read_and_write_our_files() {
    run_python(include_str!("interchange.py"));
}

pub fn binary_files_are_read_whole_and_carried_unchanged() {
    run_python(include_str!("formats.py"));
}

/// On each backend that is there, since each then has the bits of the others.
pub fn steps_on_tables_agree_with_pandas_and_fsum() {
    let devices = Sandbox::new().ok("devices").out;
    for backend in ["cpu", "opencl", "cuda"] {
        if backend == "cpu" || devices.contains(&format!("\n{backend}  ")) {
            let s = Sandbox::new();
            s.write("tables.py", include_str!("tables.py"));
            s.sh(&format!("python3 tables.py {backend}"));
        }
    }
}

const VALIDATE: &str = "
import json, jsonschema, sys, tomllib
jsonschema.validate(tomllib.load(open(sys.argv[2], 'rb')), json.load(open(sys.argv[1])))
";

pub fn the_schemas_accept_our_files_and_refuse_a_mistake() {
    let s = Sandbox::new();
    s.ok("config --schema > config.json");
    s.ok("workflows --schema > workflow.json");
    s.ok("workflows clue > clue.toml");
    s.write("validate.py", VALIDATE);
    s.write("slip.toml", "thraeds = 2\n[[steps]]\nstage = 'a'");
    let mut profiles = septum::config::PROFILES.iter();
    let (_, debug) = profiles.find(|(name, _)| *name == "debug").unwrap();
    s.write("debug.toml", debug);

    let is_valid = |schema: &str, file: &str| {
        let ran = s.shell(&format!("python3 validate.py {schema}.json {file}"));
        ran.code == Some(0)
    };
    assert!(is_valid("config", "debug.toml"));
    assert!(is_valid("workflow", "clue.toml"));
    assert!(is_valid("workflow", &example("chain/workflow.toml")));
    assert!(!is_valid("config", "slip.toml"));
    assert!(!is_valid("workflow", "slip.toml"));
}
