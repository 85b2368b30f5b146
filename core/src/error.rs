//! The error type that all of septum returns.
//!
//! Each module describes its failures in a type with fields, which implements [`ErrorDetail`].
//! [`Error`] wraps any of those, so that one type can pass through backends and plugins.

use std::fmt;
use std::panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use septum_lang::Fault;

/// The result of anything in septum that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A call broke a rule of the API, or a parameter has a wrong value. Nothing was queued.
    InvalidArgument,
    /// Input data cannot be used.
    InvalidInput,
    /// A configuration or workflow file, a variable or a flag is wrong.
    Config,
    /// Nothing has this name.
    NotFound,
    /// A backend, a device or a compiler is absent.
    Unavailable,
    /// The device is there, but cannot do this.
    Unsupported,
    /// A kernel's source does not compile.
    Compile,
    /// A plugin cannot be loaded.
    Plugin,
    /// An arena is at its limit, or the system has no more. The device stays usable.
    OutOfMemory,
    /// Under strict ordering, two commands conflict and nothing orders them.
    MissingOrder,
    /// A kernel or a host callback failed. [`Error::cause`] says which.
    Failed,
    /// A timed wait ended first. The work goes on.
    Timeout,
    /// A wait passed `debug.stall_timeout`, or could never end.
    Stalled,
    /// The device has faulted for good.
    DeviceLost,
    /// The device was opened before the process forked.
    Forked,
    /// A file cannot be read or written.
    Io,
    /// The driver refused a call.
    Backend,
}

/// A failure with fields. `?` turns it into an [`Error`].
///
/// Its message names the thing, the numbers and the way out. It starts in lower case, has no full
/// stop, and includes the message of its source.
///
/// ```
/// use septum_core::{Error, ErrorDetail, ErrorKind};
///
/// #[derive(Debug, thiserror::Error)]
/// #[error("layer {layer} has no hits")]
/// struct EmptyLayer {
///     layer: u32,
/// }
///
/// impl ErrorDetail for EmptyLayer {
///     fn kind(&self) -> ErrorKind {
///         ErrorKind::InvalidInput
///     }
/// }
///
/// let error = Error::from(EmptyLayer { layer: 3 }).context("event 7");
/// assert_eq!(error.to_string(), "event 7: layer 3 has no hits");
/// assert_eq!(error.kind(), ErrorKind::InvalidInput);
/// assert_eq!(error.downcast_ref::<EmptyLayer>().unwrap().layer, 3);
/// ```
pub trait ErrorDetail: std::error::Error + Send + Sync + 'static {
    /// What [`Error::kind`] gives for it.
    fn kind(&self) -> ErrorKind;
}

/// An error of septum. It is cheap to clone, since one failure reaches every waiter.
///
/// Its first line is a complete message, which only a source that does not compile follows with
/// more. A program can match on [`Error::kind`], read the fields with [`Error::downcast_ref`], and
/// reach the system's or the driver's own error with [`source`](std::error::Error::source).
#[derive(Clone)]
pub struct Error(Arc<Inner>);

struct Inner {
    kind: ErrorKind,
    /// What [`Error::context`] has put before the message.
    prefix: String,
    detail: Arc<dyn std::error::Error + Send + Sync>,
}

// An error never changes, so a panic cannot leave one half changed.
impl UnwindSafe for Inner {}
impl RefUnwindSafe for Inner {}

impl Error {
    /// An error that has only a message, which starts in lower case and has no full stop.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::from(Message {
            kind,
            text: message.into(),
        })
    }

    /// An [`IoError`]: "cannot `operation` `path`", and why.
    pub fn io(
        operation: &str,
        path: &Path,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Self::from(IoError {
            operation: operation.to_owned(),
            path: path.to_owned(),
            source: source.into(),
        })
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The command that failed, if one did.
    pub fn cause(&self) -> Option<&Cause> {
        self.downcast_ref()
    }

    /// The failure with its fields, if it is an `E`.
    pub fn downcast_ref<E: ErrorDetail>(&self) -> Option<&E> {
        self.0.detail.downcast_ref()
    }

    /// The same error, with `context` before its message.
    #[must_use]
    pub fn context(&self, context: impl fmt::Display) -> Self {
        Self(Arc::new(Inner {
            kind: self.0.kind,
            prefix: format!("{context}: {}", self.0.prefix),
            detail: self.0.detail.clone(),
        }))
    }
}

impl<E: ErrorDetail> From<E> for Error {
    #[cold]
    fn from(detail: E) -> Self {
        Self(Arc::new(Inner {
            kind: detail.kind(),
            prefix: String::new(),
            detail: Arc::new(detail),
        }))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.0.prefix, self.0.detail)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.detail.source()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{text}")]
struct Message {
    kind: ErrorKind,
    text: String,
}

impl ErrorDetail for Message {
    fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// The command that an [`ErrorKind::Failed`] started from.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Cause {
    /// The kernel or the host callback.
    pub command: String,
    /// The stream that it ran on.
    pub stream: String,
    /// That stream's [position](crate::Stream::position) just after it was queued.
    pub position: u64,
    /// What it reported.
    pub message: String,
    /// For a kernel, the lowest index at which it raised an error, or the lowest item that faulted.
    pub index: Option<u32>,
    /// The check that failed, such as that of an index, unless the kernel raised an error itself.
    pub fault: Option<Fault>,
    /// The error that a host callback returned, or with which the backend refused the command.
    pub(crate) source: Option<Error>,
}

/// Compares what it says, in which `message` stands for the source.
impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        self.command == other.command
            && self.stream == other.stream
            && self.message == other.message
            && self.index == other.index
    }
}

impl Eq for Cause {}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            command,
            stream,
            message,
            index,
            ..
        } = self;
        match index {
            // The message may have an index of its own.
            Some(item) if self.fault.is_some() => write!(
                f,
                "kernel `{command}` on stream `{stream}` failed at item {item}: {message}"
            ),
            Some(index) => write!(
                f,
                "kernel `{command}` on stream `{stream}` failed at index {index}: {message}"
            ),
            None => write!(
                f,
                "host callback `{command}` on stream `{stream}` failed: {message}"
            ),
        }
    }
}

impl std::error::Error for Cause {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_ref()?)
    }
}

impl ErrorDetail for Cause {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Failed
    }
}

/// A file or a folder that could not be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot {operation} `{}`: {source}", path.display())]
pub struct IoError {
    /// What was tried, such as "read".
    pub operation: String,
    /// The file or the folder.
    pub path: PathBuf,
    /// Why it failed. Most often it is a [`std::io::Error`].
    pub source: Box<dyn std::error::Error + Send + Sync>,
}

impl ErrorDetail for IoError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Io
    }
}

impl ErrorDetail for septum_lang::Error {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Compile
    }
}

/// A panic that [`catch_panic`] stopped.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Panic {
    /// What it was raised with.
    pub message: String,
}

/// Runs a user's or a plugin's code, whose panic must not pass through septum.
pub fn catch_panic<T>(call: impl FnOnce() -> T) -> Result<T, Panic> {
    std::panic::catch_unwind(AssertUnwindSafe(call)).map_err(|payload| {
        let literal = payload.downcast_ref::<&str>().copied();
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = literal.or(formatted).unwrap_or("no reason was given");
        Panic {
            message: message.to_owned(),
        }
    })
}

/// Returns an [`Error`] that has a kind and a formatted message, and no fields.
///
/// ```
/// fn half(n: u32) -> septum_core::Result<u32> {
///     if n % 2 == 1 {
///         septum_core::bail!(InvalidArgument, "{n} is odd");
///     }
///     Ok(n / 2)
/// }
/// assert_eq!(half(3).unwrap_err().to_string(), "3 is odd");
/// ```
#[macro_export]
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => {
        return ::core::result::Result::Err($crate::Error::new(
            $crate::ErrorKind::$kind,
            ::std::format!($($message)+),
        ))
    };
}
