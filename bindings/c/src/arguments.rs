//! Checks what C passes, and hands it the objects that it owns.

use std::ffi::{CStr, c_char};

use septum::sdk::abi;
use septum::{Result, ScalarType};

use crate::error::CallError;
use crate::status::status_of;

/// The type of an element, with the numbers that plugins use.
pub type SeptumType = u64;

pub(crate) fn scalar_type(number: SeptumType) -> Result<ScalarType> {
    Ok(abi::scalar_type(number).map_err(|_| CallError::UnknownType { number })?)
}

/// The object behind a pointer that may be null.
pub(crate) fn required<T>(object: Option<T>, argument: &'static str) -> Result<T> {
    Ok(object.ok_or(CallError::Null { argument })?)
}

/// # Safety
///
/// `pointer` is null, or a string that ends in a NUL and outlives the result.
pub(crate) unsafe fn c_string<'a>(
    pointer: *const c_char,
    argument: &'static str,
) -> Result<&'a CStr> {
    if pointer.is_null() {
        return Err(CallError::Null { argument }.into());
    }
    // SAFETY: the caller's duty.
    Ok(unsafe { CStr::from_ptr(pointer) })
}

/// # Safety
///
/// As for [`c_string`].
pub(crate) unsafe fn text<'a>(pointer: *const c_char, argument: &'static str) -> Result<&'a str> {
    // SAFETY: the caller's duty is the same.
    let string = unsafe { c_string(pointer, argument) }?;
    Ok(string
        .to_str()
        .map_err(|_| CallError::NotUtf8 { argument })?)
}

/// Sets `*handle` to what `make` gives, or to null if that fails.
pub(crate) fn hand_over<T>(
    handle: Option<&mut *mut T>,
    argument: &'static str,
    make: impl FnOnce() -> Result<T>,
) -> Result<()> {
    let handle = required(handle, argument)?;
    *handle = std::ptr::null_mut();
    *handle = Box::into_raw(Box::new(make()?));
    Ok(())
}

/// # Safety
///
/// `handle` is null, or came from a `Box` and is not used again.
pub(crate) unsafe fn free<T>(handle: *mut T) {
    if handle.is_null() {
        return;
    }
    status_of(|| {
        // SAFETY: the caller's duty.
        drop(unsafe { Box::from_raw(handle) });
        Ok(())
    });
}
