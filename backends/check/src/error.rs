//! How the check of a launch fails, and how that loses the device.

use std::io;
use std::sync::{Arc, OnceLock};

use septum_core::{Error, ErrorDetail, ErrorKind, Result};

use crate::finding::{self, Finding};

#[derive(Debug, thiserror::Error)]
pub(crate) enum CheckError {
    /// The kernel has a bug.
    #[error("{finding}")]
    Found { finding: Finding },

    /// The system refused the sandbox, the stack or the child process.
    #[error("a launch could not be checked: {source}")]
    System {
        #[from]
        source: io::Error,
    },

    #[error("a launch could not be checked: {source}")]
    ReferenceDevice { source: Error },
}

impl From<Finding> for CheckError {
    fn from(finding: Finding) -> Self {
        Self::Found { finding }
    }
}

impl ErrorDetail for CheckError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::DeviceLost
    }
}

/// The first error of a device, which all its streams and events report from then on.
#[derive(Clone, Default)]
pub(crate) struct StickyError {
    first: Arc<OnceLock<Error>>,
}

impl StickyError {
    pub fn check(&self) -> Result<()> {
        match self.first.get() {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Keeps `error`, and publishes its finding, unless there was an earlier one.
    pub fn set(&self, error: CheckError) {
        self.first.get_or_init(|| {
            if let CheckError::Found { finding } = &error {
                finding::publish(finding.clone());
            }
            error.into()
        });
    }
}
