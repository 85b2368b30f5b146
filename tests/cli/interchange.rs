//! Files pass between septum and the Python programs that people have.

use crate::sandbox::{Sandbox, has};

#[test]
fn numpy_pandas_and_pyarrow_read_and_write_our_files() {
    if has("python", "python3 -c 'import numpy, pandas, pyarrow'") {
        let s = Sandbox::new();
        s.write("interchange.py", include_str!("interchange.py"));
        s.sh("python3 interchange.py");
    }
}

#[test]
fn the_schemas_accept_our_files_and_refuse_a_slip() {
    if has("python", "python3 -c 'import jsonschema, tomllib'") {
        let s = Sandbox::new();
        s.sh("septum config --schema > config.json && septum workflows --schema > workflow.json && septum workflows clue > clue.toml");
        s.write("slip.toml", "thraeds = 2\n[[steps]]\nstage = 'a'");
        s.write(
            "debug.toml",
            septum::config::PROFILES
                .iter()
                .find(|profile| profile.0 == "debug")
                .unwrap()
                .1,
        );
        let script = "import json, jsonschema, sys, tomllib; jsonschema.validate(tomllib.load(open(sys.argv[2], 'rb')), json.load(open(sys.argv[1])))";
        let is_valid = |schema: &str, file: &str| {
            s.shell(&format!("python3 -c \"{script}\" {schema}.json {file}"))
                .code
                == Some(0)
        };
        assert!(is_valid("config", "debug.toml") && is_valid("workflow", "clue.toml"));
        assert!(is_valid(
            "workflow",
            &crate::sandbox::example("chain/workflow.toml")
        ));
        assert!(!is_valid("config", "slip.toml") && !is_valid("workflow", "slip.toml"));
    }
}
