//! What can be wrong with a table file. A format need not know the file's name to say it.

use std::cell::Cell;
use std::fmt::Display;

use septum_core::options::ByteSize;
use septum_core::{Error, ErrorKind};

pub(crate) type Result<T, E = FormatError> = std::result::Result<T, E>;

/// Why a file cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    /// The file is no table, or its meaning is not clear.
    #[error("{message}")]
    Invalid {
        /// The line of a text file, from 1.
        line: Option<usize>,
        /// What is wrong, and the way out.
        message: String,
    },
    /// The file is known not to be as its writer left it.
    #[error("the file is damaged or cut off: {0}")]
    Damaged(String),
    /// The file may be sound, but has something that the format cannot handle.
    #[error("{0}")]
    Unsupported(String),
    /// The file unpacks to more than [`ReadOptions::max_size_bytes`](crate::ReadOptions).
    #[error(
        "it holds more than {}, the limit for one input; split it, or raise `--max-input-size`",
        ByteSize(*limit_bytes)
    )]
    TooLarge {
        /// The limit.
        limit_bytes: u64,
    },
    /// The process may not have as much memory as the file needs.
    #[error("there is not enough memory for another {}; split the input", ByteSize(*needed_bytes))]
    OutOfMemory {
        /// What was about to be allocated.
        needed_bytes: u64,
    },
    /// The system refused to read or write.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl FormatError {
    /// An [`FormatError::Invalid`] about the whole file.
    pub fn invalid(message: impl Display) -> Self {
        Self::Invalid {
            line: None,
            message: message.to_string(),
        }
    }

    pub(crate) fn unsupported(message: impl Display) -> Self {
        Self::Unsupported(message.to_string())
    }

    pub(crate) fn damaged(message: impl Display) -> Self {
        Self::Damaged(message.to_string())
    }

    pub(crate) fn only_read(format: &str) -> Self {
        Self::unsupported(format_args!("the format `{format}` is only read"))
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        match self {
            Self::Invalid { .. } | Self::Damaged(_) | Self::TooLarge { .. } => {
                ErrorKind::InvalidInput
            }
            Self::Unsupported(_) => ErrorKind::Unsupported,
            Self::OutOfMemory { .. } => ErrorKind::OutOfMemory,
            Self::Io(_) => ErrorKind::Io,
        }
    }

    /// The error, as one about reading the file `name`.
    pub(crate) fn in_file(&self, name: &str) -> Error {
        let message = match self {
            Self::Invalid {
                line: Some(line), ..
            } => format!("{name}:{line}: {self}"),
            Self::Io(cause) => format!("cannot read `{name}`: {cause}"),
            _ => format!("{name}: {self}"),
        };
        Error::new(self.kind(), message)
    }
}

impl From<arrow_schema::ArrowError> for FormatError {
    fn from(error: arrow_schema::ArrowError) -> Self {
        match error {
            arrow_schema::ArrowError::IoError(_, cause) => Self::Io(cause),
            other => Self::unsupported(other),
        }
    }
}

impl From<FormatError> for Error {
    fn from(error: FormatError) -> Self {
        Self::new(error.kind(), error.to_string())
    }
}

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread will become an error about a file, so that a panic hook can stay
/// quiet. The decoders of binary formats panic on some files.
pub fn is_catching_panics() -> bool {
    IS_CATCHING.get()
}

/// Calls a format's code, and turns its panic into an error.
pub(crate) fn catch_panic<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    let was_catching = IS_CATCHING.replace(true);
    let outcome = septum_core::catch_panic(call);
    IS_CATCHING.set(was_catching);
    outcome.unwrap_or_else(|panic| {
        Err(FormatError::invalid(format_args!(
            "the format's library cannot handle it: {panic}"
        )))
    })
}
