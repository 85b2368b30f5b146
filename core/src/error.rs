//! The one error type: a kind to match on, and a message that names the thing, the numbers and the way out.

use std::fmt;
use std::sync::Arc;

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

/// The command that an [`ErrorKind::Failed`] started from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cause {
    /// The kernel or the host callback.
    pub command: String,
    /// The stream that it ran on.
    pub stream: String,
    /// What it reported.
    pub message: String,
    /// For a kernel, the lowest index at which it failed.
    pub index: Option<u32>,
}

/// An error. It is cheap to clone, since one failure reaches every waiter.
#[derive(Clone, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Arc<Inner>);

struct Inner {
    kind: ErrorKind,
    message: String,
    cause: Option<Cause>,
}

impl Error {
    /// An error with this message, which starts in lower case and has no full stop.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Inner {
            kind,
            message: message.into(),
            cause: None,
        }))
    }

    /// An [`ErrorKind::Io`]: "cannot `verb` `path`", and why.
    pub fn io(verb: &str, path: &std::path::Path, cause: impl fmt::Display) -> Self {
        Self::new(
            ErrorKind::Io,
            format!("cannot {verb} `{}`: {cause}", path.display()),
        )
    }

    pub(crate) fn failed(cause: Cause) -> Self {
        let Cause {
            command,
            stream,
            message,
            index,
        } = &cause;
        let message = match index {
            Some(index) => format!(
                "kernel `{command}` on stream `{stream}` failed at index {index}: {message}"
            ),
            None => format!("host callback `{command}` on stream `{stream}` failed: {message}"),
        };
        Self(Arc::new(Inner {
            kind: ErrorKind::Failed,
            message,
            cause: Some(cause),
        }))
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The command that failed, if one did.
    pub fn cause(&self) -> Option<&Cause> {
        self.0.cause.as_ref()
    }

    /// The same error, with `place` before its message.
    #[must_use]
    pub fn context(&self, place: impl fmt::Display) -> Self {
        let Inner {
            kind,
            message,
            cause,
        } = &*self.0;
        Self(Arc::new(Inner {
            kind: *kind,
            message: format!("{place}: {message}"),
            cause: cause.clone(),
        }))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl From<septum_lang::Error> for Error {
    fn from(error: septum_lang::Error) -> Self {
        Self::new(ErrorKind::Compile, error.to_string())
    }
}

/// Returns an [`Error`] of a kind, with a formatted message.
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
        return ::core::result::Result::Err($crate::Error::new($crate::ErrorKind::$kind, ::std::format!($($message)+)))
    };
}

/// The text that a panic was raised with.
pub fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    let message = panic
        .downcast_ref::<&str>()
        .copied()
        .or(panic.downcast_ref::<String>().map(String::as_str));
    message.unwrap_or("no reason was given")
}
