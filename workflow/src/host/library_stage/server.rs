//! The state behind a table, for one call of a library's `prepare` or `run`.

use std::ffi::{CString, c_char};

use septum_core::{Error, ErrorDetail, ErrorKind, Result};
use septum_sdk::abi::{OK, Status, c_string, kind_of, read_str, status_of};

/// What a table's `host` points at.
pub(super) struct Server<Host> {
    pub host: Host,
    /// The host's answer, kept since the plugin asks for one name at a time.
    pub column_names: Option<Vec<String>>,
    last_error: Option<Error>,
    /// The message of `last_error`, once the plugin has asked for it.
    lent_message: Option<String>,
    /// The strings that the plugin has pointers to.
    lent: Vec<CString>,
}

impl<Host> Server<Host> {
    pub fn new(host: Host) -> Self {
        Self {
            host,
            column_names: None,
            last_error: None,
            lent_message: None,
            lent: Vec::new(),
        }
    }

    /// A copy of `string` that lives as long as the server.
    pub fn lend(&mut self, string: &str) -> *const c_char {
        self.lent.push(c_string(string));
        self.lent[self.lent.len() - 1].as_ptr()
    }

    /// Makes a call for the plugin, and keeps its error.
    pub fn call(&mut self, call: impl FnOnce(&mut Host) -> Result<()>) -> Status {
        match call(&mut self.host) {
            Ok(()) => OK,
            Err(error) => {
                let status = status_of(error.kind());
                self.last_error = Some(error);
                self.lent_message = None;
                status
            }
        }
    }

    /// The table's `error`.
    pub fn last_message(&mut self) -> *const c_char {
        self.lent_message = self.last_error.as_ref().map(Error::to_string);
        self.lend(&self.lent_message.clone().unwrap_or_default())
    }

    /// The table's `fail`.
    ///
    /// # Safety
    ///
    /// `message` is null, or a C string.
    pub unsafe fn fail(&mut self, status: Status, message: *const c_char) -> Status {
        // SAFETY: the caller's duty.
        let message = unsafe { read_str(message) }.unwrap_or("");
        // Only a status and a string cross the C interface. A plugin that hands back the very
        // string that it was lent is passing the host's error on, which so keeps its kind and its
        // fields.
        let is_passed_on = self.lent_message.take().is_some_and(|lent| lent == message);
        if !is_passed_on {
            self.last_error = Some(Error::new(kind_of(status), message));
        }
        status
    }

    /// The outcome of a call to which the plugin answered `status`.
    pub fn into_result(self, status: Status) -> Result<()> {
        match (status, self.last_error) {
            (OK, _) => Ok(()),
            (_, Some(error)) => Err(error),
            (_, None) => Err(CallError::NoMessage { status }.into()),
        }
    }
}

/// Stores a result where the plugin wants it.
///
/// # Safety
///
/// `destination` is null or writable.
pub(super) unsafe fn store<T>(destination: *mut T, value: T) -> Result<()> {
    if destination.is_null() {
        return Err(CallError::NullResult.into());
    }
    // SAFETY: the caller's duty.
    unsafe { destination.write(value) };
    Ok(())
}

#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    #[error("the stage failed with status {status}, and gave no message")]
    NoMessage { status: Status },
    #[error("the place for a result is NULL")]
    NullResult,
    #[error("a library's stage is prepared from its entry")]
    NoEntry,
}

impl ErrorDetail for CallError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NoMessage { status } => kind_of(*status),
            Self::NullResult => ErrorKind::Plugin,
            Self::NoEntry => ErrorKind::InvalidArgument,
        }
    }
}
