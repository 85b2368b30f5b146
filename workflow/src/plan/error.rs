//! Why a workflow cannot be planned for an input.

use septum_core::{Error, ErrorDetail, ErrorKind};

use super::merging::Obstacle;
use crate::definition::INPUT_TABLE;

/// What the planner itself rejects. Stages have errors of their own.
#[derive(Debug, thiserror::Error)]
pub(super) enum PlanError {
    #[error("there is a table `{name}` already; choose another name")]
    DuplicateTable { name: String },
    #[error("there is no table `{name}`{suggestion}")]
    UnknownTable { name: String, suggestion: String },
    #[error("{source}; the table `{table}` has `{column}`, so set `table = \"{table}\"`")]
    ColumnElsewhere {
        source: Error,
        table: String,
        column: String,
    },
    #[error("two of its outputs are called `{name}`")]
    DuplicateOutput { name: String },
    #[error(
        "the column `{column}` is not used, though its name suggests `{parameter}`; \
         set the parameter `{parameter}` to the columns that are meant, or write \
         `{parameter}={}` to leave it out",
        chosen.join(",")
    )]
    OverlookedColumn {
        column: String,
        parameter: String,
        chosen: Vec<String>,
    },
    #[error("workflow `{workflow}` has no output with these parameters")]
    NoOutputs { workflow: String },
    #[error("no step adds a column to `{table}`; name some with `columns`")]
    EmptyOutput { table: String },
    #[error("`counts` reads `{column}`, which is not among its columns")]
    CountOfOtherColumn { column: String },
    #[error("no output has the rows of `{INPUT_TABLE}`, so none can keep its columns")]
    NowhereToKeep,
    #[error(
        "the column `{column}` cannot be kept, since the output `{output}` has a new one of that \
         name; rename it, or name only the others in `--keep`"
    )]
    KeptColumnClash { column: String, output: String },
    #[error("the stage has promised no table of totals `{table}`")]
    NotPromised { table: String },
    #[error("the stage has asked for no input number {number}")]
    UnknownInput { number: u32 },
    #[error("output `{output}` cannot be merged: {source}")]
    NotMergeable { output: String, source: Obstacle },
    #[error("it is not clear what to draw; give the workflow a `[[plots]]` entry with `x` and `y`")]
    NoAxes,
}

impl ErrorDetail for PlanError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::UnknownTable { .. } | Self::ColumnElsewhere { .. } => ErrorKind::NotFound,
            Self::NowhereToKeep => ErrorKind::InvalidArgument,
            _ => ErrorKind::InvalidInput,
        }
    }
}

/// The part of a workflow that is being planned. An index counts the entries of the file, and
/// for steps those of nested workflows too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Its parameters and side tables.
    Arguments,
    Step(usize),
    Output(usize),
    KeptColumns,
    Panel(usize),
}

/// An error, with how far planning had come.
#[derive(Debug)]
pub(crate) struct PlanFailure {
    pub error: Error,
    pub(super) phase: Phase,
    /// Whether the error is that the input lacks a column.
    pub(super) lacks_input_column: bool,
}

impl PlanFailure {
    /// Whether this and `other`, which is the failure for another input, are one mistake in the
    /// workflow or its arguments.
    ///
    /// A stage's error is opaque, above all one from a shared library. So this goes by where
    /// planning stopped, and by what kind of error stopped it.
    pub fn is_shared_with(&self, other: &Self) -> bool {
        self.phase == other.phase
            && self.error.kind() == other.error.kind()
            && !self.lacks_input_column
            && !other.lacks_input_column
    }
}

impl From<PlanFailure> for Error {
    fn from(failure: PlanFailure) -> Self {
        failure.error
    }
}
