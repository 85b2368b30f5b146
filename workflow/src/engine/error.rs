//! Why an engine cannot be prepared for an input, and why a run fails.

use std::io;

use septum_core::{Error, ErrorDetail, ErrorKind};

use crate::plan::PlanFailure;

/// Why an engine could not be prepared for an input.
pub(crate) enum PrepareError {
    /// The workflow does not fit the input's columns, or its parameters.
    Plan(PlanFailure),
    /// A device, a kernel or a side table of all inputs could not be loaded.
    Load(Error),
    /// One of this input's own side tables could not be found or loaded.
    OwnTable(Error),
}

impl From<PrepareError> for Error {
    fn from(error: PrepareError) -> Self {
        match error {
            PrepareError::Plan(failure) => failure.error,
            PrepareError::Load(error) | PrepareError::OwnTable(error) => error,
        }
    }
}

/// What the engine itself rejects in a run. Stages and devices have errors of their own.
#[derive(Debug, thiserror::Error)]
pub(super) enum EngineError {
    #[error("the stage promised the column `{column}`, and did not make it")]
    OutputNotMade { column: String },
    #[error("the stage made {len} values of `{column}` for the {rows} rows of `{table}`")]
    OutputLength {
        column: String,
        len: usize,
        table: String,
        rows: usize,
    },
    #[error("no step made the column `{column}`")]
    NotMade { column: String },
    #[error("column {} was not read", position + 1)]
    CarriedColumnNotRead { position: usize },
    #[error(
        "the column `{column}` cannot be kept: no output has the rows of `input`, and it has more \
         than one value"
    )]
    NowhereToKeep { column: String },
    #[error("there is no output `{name}`{suggestion}")]
    UnknownOutput { name: String, suggestion: String },
    #[error("cannot start a thread: {source}")]
    SpawnWorker { source: io::Error },
    #[error("the engine's thread ended before the run did")]
    WorkerEnded,
}

impl ErrorDetail for EngineError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::OutputNotMade { .. } | Self::OutputLength { .. } | Self::NotMade { .. } => {
                ErrorKind::Plugin
            }
            Self::CarriedColumnNotRead { .. } | Self::NowhereToKeep { .. } => {
                ErrorKind::InvalidArgument
            }
            Self::UnknownOutput { .. } => ErrorKind::NotFound,
            Self::SpawnWorker { .. } => ErrorKind::Unavailable,
            Self::WorkerEnded => ErrorKind::Backend,
        }
    }
}
