//! How a command ends, and the exit code for it.

use std::process::ExitCode;

use septum_core::{Error, ErrorKind};

/// The exit code for wrong arguments or configuration. clap uses the same.
const USAGE_ERROR: u8 = 2;

/// How a command ended that had no error to report.
pub(super) enum Status {
    Success,
    /// It found a problem, such as a kernel's bug or a damaged cache entry, and has printed it.
    Finding,
}

impl Status {
    pub fn exit_code(self) -> ExitCode {
        match self {
            Self::Success => ExitCode::SUCCESS,
            Self::Finding => ExitCode::FAILURE,
        }
    }
}

/// The exit code of a command that ended with `error`.
pub(super) fn exit_code_for(error: &Error) -> ExitCode {
    match error.kind() {
        ErrorKind::InvalidArgument | ErrorKind::Config => ExitCode::from(USAGE_ERROR),
        _ => ExitCode::FAILURE,
    }
}
