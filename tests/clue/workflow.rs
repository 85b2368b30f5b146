//! Runs the built-in workflow, and checks its errors.

use septum::sdk::{Registry, Table};
use septum::workflow::{Engine, Outputs, Workflow};
use septum::{Device, ErrorKind, Result};

use crate::parameters::parse_parameters;

pub fn engine(device: &Device) -> Result<Engine> {
    Engine::new(&Workflow::find("clue", &Registry::linked()?)?, device)
}

/// Runs with `settings`, such as `dc=1 rhoc=2`.
pub fn cluster(device: &Device, table: &Table, settings: &str) -> Result<Outputs> {
    engine(device)?.run(table, &parse_parameters(settings))
}

pub fn cluster_ids(device: &Device, table: &Table, settings: &str) -> Result<Vec<i32>> {
    cluster(device, table, settings)?
        .table("points")?
        .values("cluster_id")
}

#[track_caller]
pub fn assert_refused(outcome: Result<Outputs>, kind: ErrorKind, words: &[&str]) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no `{word}` in: {error}");
    }
}
