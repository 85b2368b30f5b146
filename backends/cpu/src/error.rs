//! The ways in which the CPU device and its compiler fail.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use septum_core::options::ByteSize;
use septum_core::{Error, ErrorDetail, ErrorKind};

/// A failure to open or use the device.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DeviceError {
    #[error("`rtc.arch`: the CPU device has no architecture `{arch}`{suggestion}")]
    UnknownArch { arch: String, suggestion: String },

    #[error("`rtc.arch` is `{arch}`, which this processor does not have")]
    UnsupportedArch { arch: &'static str },

    #[error("cannot start {threads} threads: {source}; lower `threads`")]
    ThreadPool {
        threads: usize,
        source: rayon::ThreadPoolBuildError,
    },

    #[error("the system refused {size}: {source}")]
    OutOfMemory { size: ByteSize, source: io::Error },

    #[error("the event is not timed, or has not completed")]
    NoTimestamp,
}

impl ErrorDetail for DeviceError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::UnknownArch { .. } => ErrorKind::Config,
            Self::UnsupportedArch { .. } => ErrorKind::Unsupported,
            Self::ThreadPool { .. } => ErrorKind::Unavailable,
            Self::OutOfMemory { .. } => ErrorKind::OutOfMemory,
            Self::NoTimestamp => ErrorKind::InvalidArgument,
        }
    }
}

/// A failure to run the C compiler, or to load its output.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CompilerError {
    #[error("`rtc.compiler` is `{setting}`, which is empty or has an open quote")]
    InvalidSetting { setting: String },

    #[error("the compiler `{program}` cannot be started: {source}; set `rtc.compiler`")]
    CannotStart { program: String, source: io::Error },

    #[error("compiling `{name}` took longer than `rtc.timeout` ({limit:?})")]
    TimedOut { name: String, limit: Duration },

    /// It fails even on an empty file.
    #[error("the compiler `{command}` does not work: {source}")]
    Broken { command: String, source: Error },

    #[error(
        "the compiler `{command}` keeps inexact arithmetic on whatever its flags ({definition}), \
         so kernels would not give the same bits; set `rtc.compiler` to another"
    )]
    Inexact { command: String, definition: String },

    /// The temporary folder is too full even for an empty file.
    #[error("the compiler cannot run, since {source}")]
    NoSpaceToRun { source: FolderFull },

    /// A compilation failed, and the temporary folder turned out to be full.
    #[error("{full}: {source}")]
    NoSpaceToCompile { full: FolderFull, source: Error },

    #[error("the compiler wrote no library for `{name}`: {source}")]
    NoOutput { name: String, source: io::Error },

    #[error("compiled code cannot be loaded: {}", loader_message(source))]
    CannotLoad { source: libloading::Error },
}

impl ErrorDetail for CompilerError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::InvalidSetting { .. } => ErrorKind::Config,
            Self::CannotStart { .. }
            | Self::Broken { .. }
            | Self::Inexact { .. }
            | Self::NoSpaceToRun { .. } => ErrorKind::Unavailable,
            Self::TimedOut { .. } => ErrorKind::Timeout,
            Self::NoSpaceToCompile { .. } => ErrorKind::Io,
            Self::NoOutput { .. } | Self::CannotLoad { .. } => ErrorKind::Compile,
        }
    }
}

/// The dynamic loader's own message. libloading's only names the call that failed.
fn loader_message(error: &libloading::Error) -> String {
    match std::error::Error::source(error) {
        Some(source) => source.to_string(),
        None => error.to_string(),
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the temporary folder `{}` is full: {source}; make room there, or set `TMPDIR` to another \
     folder",
    path.display()
)]
pub(crate) struct FolderFull {
    pub path: PathBuf,
    pub source: io::Error,
}
