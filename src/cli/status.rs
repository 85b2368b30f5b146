//! How a command ends, and the exit code for it.

use septum_core::{Error, ErrorKind};

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;
/// The exit code for wrong arguments or configuration. clap uses the same.
const USAGE_ERROR: u8 = 2;

/// How a command ended that had no error to report.
pub(super) enum Status {
    Success,
    /// It found a problem, such as a kernel's bug or a damaged cache entry, and has printed it.
    Finding,
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Success => SUCCESS,
            Self::Finding => FAILURE,
        }
    }
}

/// The exit code of a command that ended with `error`.
pub(super) fn exit_code_for(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::InvalidArgument | ErrorKind::Config => USAGE_ERROR,
        _ => FAILURE,
    }
}
