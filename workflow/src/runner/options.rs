//! How a [`Runner`](super::Runner) runs its job, and how a caller follows the progress.

use std::path::PathBuf;

use super::report::InputReport;
use super::shard::Shard;
use crate::files::FileType;
use crate::output::Publisher;
use crate::{Keep, Outputs};

/// Where the results go, and how the inputs are worked through.
///
/// The four paths may have the placeholders `{dir}`, `{stem}`, `{table}` and `{shard}`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// A file for one table, `-` for standard output, or a folder. With none, no table is written.
    pub output: Option<PathBuf>,
    /// An SVG plot of the result.
    pub plot: Option<PathBuf>,
    /// The [`Report`](super::Report), as JSON.
    pub report: Option<PathBuf>,
    /// A timeline for Perfetto.
    pub trace: Option<PathBuf>,
    /// The format of the tables, where no extension names it.
    pub file_type: Option<FileType>,
    /// The columns of the input that go to the outputs too.
    pub keep: Keep,
    /// Whether all inputs get one output, in which rows are joined and totals are added.
    pub merge: bool,
    /// Whether to replace files that do not seem to be old outputs.
    pub force: bool,
    /// Whether to skip inputs whose outputs are finished and up to date.
    pub resume: bool,
    /// Whether to go on after an input has failed.
    pub keep_going: bool,
    /// The share of the inputs that this process takes.
    pub shard: Option<Shard>,
    /// How many inputs are worked on at once. If not given, it is 1 with `repeat`, or else the
    /// device's `in_flight`.
    pub in_flight: Option<usize>,
    /// How often each input is computed, for the median of the times.
    pub repeat: Option<usize>,
    /// Whether some of the inputs are timed. With a report or a trace, all are.
    pub timers: bool,
    /// What writes the files. A signal handler can keep a clone, and stop it.
    pub publisher: Publisher,
}

/// Follows the progress of a run. It is called from several threads. `()` ignores everything.
pub trait Observer: Sync {
    /// The checks have passed, and this many inputs are to be done.
    fn started(&self, _inputs: usize) {}

    /// An input's outputs have been computed, and are about to be written.
    fn computed(&self, _outputs: &Outputs) {}

    /// An input is done or skipped, or it has failed and the run goes on.
    fn finished(&self, _input: &InputReport) {}
}

impl Observer for () {}
