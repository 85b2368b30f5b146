//! The state behind a table, for one call of a library's `prepare` or `run`.

use std::ffi::{CString, c_char};

use septum_core::{Error, ErrorDetail, ErrorKind, Panic, Result, catch_panic};
use septum_sdk::abi::{OK, Status, c_string, kind_of, read_str, status_of};

/// What a table's `host` points at.
pub(super) struct Server<Host> {
    pub host: Host,
    /// The host's answer, kept since the plugin asks for one name at a time.
    pub column_names: Option<Vec<String>>,
    last_error: Option<Error>,
    /// A panic of the host's own. It fails the stage, whatever the plugin makes of it.
    panic: Option<Panic>,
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
            panic: None,
            lent_message: None,
            lent: Vec::new(),
        }
    }

    /// A copy of `string` that lives as long as the server.
    pub fn lend(&mut self, string: &str) -> *const c_char {
        self.lent.push(c_string(string));
        self.lent[self.lent.len() - 1].as_ptr()
    }

    /// Asks the host something for the plugin. A panic must not unwind into that, and gives `None`.
    pub fn ask<T>(&mut self, ask: impl FnOnce(&mut Host) -> T) -> Option<T> {
        let answer = catch_panic(|| ask(&mut self.host));
        answer.map_err(|panic| self.panic = Some(panic)).ok()
    }

    /// Makes a call for the plugin, and keeps its error.
    pub fn call(&mut self, call: impl FnOnce(&mut Host) -> Result<()>) -> Status {
        let Some(outcome) = self.ask(call) else {
            return status_of(ErrorKind::Failed);
        };
        match outcome {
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
        if let Some(source) = self.panic {
            return Err(CallError::Panicked { source }.into());
        }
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
    #[error("septum panicked in a call from the stage: {source}")]
    Panicked { source: Panic },
}

impl ErrorDetail for CallError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NoMessage { status } => kind_of(*status),
            Self::NullResult | Self::Panicked { .. } => ErrorKind::Plugin,
            Self::NoEntry => ErrorKind::InvalidArgument,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_of_the_host_fails_the_stage_even_if_the_plugin_goes_on() {
        let mut server = Server::new(());
        assert_ne!(server.call(|()| panic!("out of luck")), OK);
        let error = server.into_result(OK).unwrap_err();
        assert!(error.to_string().contains("out of luck"), "{error}");
    }
}
