//! What a run did.

use std::collections::BTreeMap;
use std::path::PathBuf;

use septum_core::backend::CompileStats;
use septum_core::timers::TimerReport;
use septum_core::{Device, MemoryReport, Result};
use serde::Serialize;

use super::shard::Shard;

/// A file that was read or written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FileDigest {
    /// Its path.
    pub path: String,
    /// The SHA-256 of its bytes, in hexadecimal.
    pub sha256: String,
}

/// An input whose outputs are there.
#[derive(Debug, Clone, Default)]
pub struct Finished {
    /// Whether an earlier run made them.
    pub was_skipped: bool,
    /// The input's digest, if a report or a state needed it.
    pub sha256: Option<String>,
    /// The input's rows.
    pub rows: usize,
    /// The median time from its columns to those of the outputs.
    pub compute_ms: f64,
    /// The numbers of [`Outputs::counts`](crate::Outputs::counts).
    pub counts: Vec<(String, usize)>,
    /// The files of its tables.
    pub outputs: Vec<FileDigest>,
    /// The files of the side tables that its own name or columns have chosen, by the tables' names.
    pub side_tables: BTreeMap<String, FileDigest>,
    /// Whether the report's timers cover it.
    pub was_timed: bool,
    /// What was timed for it, if inputs have traces of their own.
    pub(super) timers: Option<TimerReport>,
}

/// What became of an input.
#[derive(Debug, Clone)]
pub struct InputReport {
    /// Its position in the list of all shards' inputs.
    pub index: usize,
    /// Its name.
    pub name: String,
    /// Its outputs, or why there are none.
    pub outcome: Result<Finished>,
}

/// What a run did.
pub struct Report {
    /// The device that it ran on.
    pub device: Device,
    /// The shard that it took.
    pub shard: Shard,
    /// Each input of that shard, in order.
    pub inputs: Vec<InputReport>,
    /// The files of the merged tables.
    pub merged: Vec<FileDigest>,
    /// The [counts](crate::Outputs::counts) of the merged tables.
    pub merged_counts: Vec<(String, usize)>,
    /// The backend of each step, by its name.
    pub placement: BTreeMap<String, String>,
    /// The files in folders of inputs whose extension is that of no table.
    pub passed_over: Vec<PathBuf>,
    /// What the stages say about themselves, such as the columns that they chose.
    pub notes: Vec<String>,
    /// What was timed.
    pub timers: TimerReport,
    /// [The device's copy speed](Device::measure_copy_speed), if a report is written and there was
    /// memory to measure it.
    pub copy_gb_per_s: Option<f64>,
    /// What was compiled, also for the steps that were placed on other devices.
    pub compiled: CompileStats,
    /// The kernels that were loaded from a native source, in the order of their names.
    pub native_kernels: Vec<String>,
    /// What was allocated. Its totals count those steps too.
    pub memory: MemoryReport,
    /// How long it all took.
    pub wall_ms: f64,
}

impl InputReport {
    pub(super) fn finished(&self) -> Option<&Finished> {
        self.outcome.as_ref().ok()
    }
}

impl Report {
    /// How many inputs failed.
    pub fn failures(&self) -> usize {
        self.inputs
            .iter()
            .filter(|input| input.outcome.is_err())
            .count()
    }

    /// The sum of the inputs' times.
    pub fn compute_ms(&self) -> f64 {
        total_compute_ms(&self.inputs)
    }
}

pub(super) fn total_compute_ms<'a>(inputs: impl IntoIterator<Item = &'a InputReport>) -> f64 {
    // `sum` would give -0.0 for no inputs.
    inputs
        .into_iter()
        .filter_map(InputReport::finished)
        .fold(0.0, |sum, finished| sum + finished.compute_ms)
}
