//! What a call returns, and the message that goes with a failure.

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use septum::{Error, ErrorKind, Result};
use septum_core::catch_panic;

/// 0, or the kind of a failure. `cbindgen.toml` has the names of the values.
pub type SeptumStatus = i32;

const OK: SeptumStatus = 0;
const BAD_PARAMETER: SeptumStatus = 1;
const BAD_INPUT: SeptumStatus = 2;
const FAILED: SeptumStatus = 3;
const OUT_OF_MEMORY: SeptumStatus = 4;
const UNAVAILABLE: SeptumStatus = 5;
const DEVICE_LOST: SeptumStatus = 6;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The message of this thread's last failure, or "" if there was none. It is valid until this
/// thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn septum_last_error() -> *const c_char {
    let message = LAST_ERROR.try_with(|message| message.borrow().as_ptr());
    message.unwrap_or(c"".as_ptr())
}

/// Runs the body of a function that C calls. A failure or a panic becomes a status and a message.
pub(crate) fn status_of(body: impl FnOnce() -> Result<()>) -> SeptumStatus {
    let error = match catch_panic(body) {
        Ok(Ok(())) => return OK,
        Ok(Err(error)) => error,
        Err(panic) => {
            let message = format!("septum has a bug: {}", panic.message);
            Error::new(ErrorKind::Backend, message)
        }
    };

    // While a thread ends, its message may be gone already. The status must then do.
    let _ = LAST_ERROR.try_with(|message| message.replace(to_c_string(&error.to_string())));
    match error.kind() {
        ErrorKind::InvalidArgument
        | ErrorKind::Config
        | ErrorKind::NotFound
        | ErrorKind::Compile => BAD_PARAMETER,
        ErrorKind::InvalidInput => BAD_INPUT,
        ErrorKind::OutOfMemory => OUT_OF_MEMORY,
        ErrorKind::Unavailable | ErrorKind::Unsupported => UNAVAILABLE,
        ErrorKind::DeviceLost | ErrorKind::Forked | ErrorKind::Stalled => DEVICE_LOST,
        _ => FAILED,
    }
}

/// `text`, with each NUL spelt out so that C sees all of it.
pub(crate) fn to_c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).expect("no NUL is left")
}
