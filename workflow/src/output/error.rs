//! Why a file is not written.

use std::io;
use std::path::PathBuf;

use septum_core::{ErrorDetail, ErrorKind};

/// A path that must not be written. `what` is what a message calls the new file.
#[derive(Debug, thiserror::Error)]
pub(super) enum ProtectionError {
    #[error("{what} would overwrite `{}`, which is an input; choose another name", input.display())]
    IsInput { what: String, input: PathBuf },
    #[error(
        "{what} would become a part of the input `{}`; choose another folder",
        dataset.display()
    )]
    InsideDataset { what: String, dataset: PathBuf },
    #[error("{what} cannot be written to `{}`, which is a folder", path.display())]
    IsFolder { what: String, path: PathBuf },
    #[error("{what} would overwrite `{}`, which is write-protected", path.display())]
    WriteProtected { what: String, path: PathBuf },
    #[error(
        "`{}` {conflict}; choose another name, or pass `--force` to replace it",
        path.display()
    )]
    NeedsForce { path: PathBuf, conflict: Conflict },
}

impl ErrorDetail for ProtectionError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}

/// Why an existing file does not seem to be an old output. Its message follows the file's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Conflict {
    #[error("is no {expected}")]
    OtherKind { expected: &'static str },
    #[error("is there already, and differs from this sample")]
    DiffersFromSample,
    #[error("would be replaced by the result for the sample, since no input was named")]
    DiffersFromSampleOutput,
    #[error("is the output of another input (`{input}`, seen from there)")]
    OtherInput { input: String },
    #[error("has the columns that the workflow reads and no new one, so it is no old output")]
    LooksLikeInput,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum PublishError {
    #[error("the run was stopped")]
    Stopped,
    /// The file's name is added as context, as it is to a format's own errors.
    #[error("{source}")]
    Write { source: io::Error },
}

impl ErrorDetail for PublishError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Stopped => ErrorKind::Failed,
            Self::Write { .. } => ErrorKind::Io,
        }
    }
}
