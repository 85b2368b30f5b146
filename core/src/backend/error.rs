//! Why no device can be opened, and what a backend answers to a call that it does not implement.

use septum_lang::did_you_mean;

use super::command::Command;
use crate::options::DeviceChoice;
use crate::{Error, ErrorDetail, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub(super) enum OpenError {
    #[error("two backends in this program are both called `{name}`")]
    DuplicateBackend { name: &'static str },
    #[error(
        "`{key}`: there is no backend `{name}` in this program{}",
        backend_hint(name, known)
    )]
    UnknownBackend {
        /// The configuration key that names it.
        key: &'static str,
        name: String,
        known: Vec<&'static str>,
    },
    #[error("this program was built with no backend")]
    NoBackends,
    #[error("{}", list_attempts(attempts))]
    AllUnavailable { attempts: Vec<BackendUnavailable> },
    #[error("it has no device `{choice}`; its devices: {}", list_devices(names))]
    NoSuchDevice {
        choice: DeviceChoice,
        names: Vec<String>,
    },
}

impl ErrorDetail for OpenError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::DuplicateBackend { .. } | Self::UnknownBackend { .. } => ErrorKind::Config,
            Self::NoBackends | Self::AllUnavailable { .. } | Self::NoSuchDevice { .. } => {
                ErrorKind::Unavailable
            }
        }
    }
}

/// One backend that was tried, and why it did not open.
#[derive(Debug, thiserror::Error)]
#[error("backend `{backend}` is unavailable: {source}")]
pub(super) struct BackendUnavailable {
    pub backend: &'static str,
    pub source: Error,
}

fn backend_hint(name: &str, known: &[&str]) -> String {
    // The nearest name would be `cpu`, which is not what was meant.
    if name == "gpu" {
        return "; `auto` takes a GPU if there is one, and `septum devices` lists them".to_owned();
    }
    did_you_mean(name, known)
}

fn list_attempts(attempts: &[BackendUnavailable]) -> String {
    let reasons: Vec<String> = attempts.iter().map(ToString::to_string).collect();
    reasons.join("; ")
}

fn list_devices(names: &[String]) -> String {
    if names.is_empty() {
        return "none".to_owned();
    }
    let numbered: Vec<String> = names
        .iter()
        .enumerate()
        .map(|(index, name)| format!("{index} ({name})"))
        .collect();
    numbered.join(", ")
}

#[derive(Debug, thiserror::Error)]
pub(super) enum BackendError {
    #[error("backend `{backend}` has no native streams to adopt")]
    CannotAdoptStreams { backend: String },
    #[error("backend `{backend}` cannot use memory that another library has allocated")]
    CannotImportMemory { backend: String },
    #[error("backend `{backend}` cannot compile ahead of time")]
    CannotPrecompile { backend: &'static str },
    #[error("the backend cannot run {command:?}")]
    UnknownCommand { command: Box<Command> },
    #[error("the event is of another backend")]
    ForeignEvent,
}

impl ErrorDetail for BackendError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::CannotAdoptStreams { .. }
            | Self::CannotImportMemory { .. }
            | Self::CannotPrecompile { .. }
            | Self::UnknownCommand { .. } => ErrorKind::Unsupported,
            Self::ForeignEvent => ErrorKind::InvalidArgument,
        }
    }
}

impl Command {
    /// The error of a backend that does not know this kind of command.
    #[cold]
    pub fn unsupported(&self) -> Error {
        let command = Box::new(self.clone());
        BackendError::UnknownCommand { command }.into()
    }
}
