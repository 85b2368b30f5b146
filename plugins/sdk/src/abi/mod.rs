//! `septum_plugin.h` in Rust: what crosses between septum and a shared library.
//!
//! [`export_plugin!`](crate::export_plugin) is the library's side of it, and `septum-workflow` has
//! the host's.

mod entry;
#[allow(missing_docs, reason = "the header documents each field")]
mod structs;

use std::ffi::{CStr, CString, c_char};

pub use entry::{Entry, leak, leak_list, leak_str, list_items, read_entry};
use septum_core::lang::Layout;
use septum_core::{ErrorDetail, ErrorKind, Result, Scalar, ScalarType};
pub use structs::{
    Argument, Array, CodeEntry, Constant, DestroyFn, Length, PluginEntry, PrepareFn, RunFn,
    RunTable, SetupTable, SourceEntry, StageEntry, WorkflowEntry,
};

use crate::host::RawArgument;

/// `SEPTUM_PLUGIN_VERSION`
pub const VERSION: u32 = 1;

/// `SeptumStatus`
pub type Status = i32;
/// `SEPTUM_OK`
pub const OK: Status = 0;
const BAD_PARAMETER: Status = 1;
const BAD_INPUT: Status = 2;
const FAILED: Status = 3;

/// The status for an error of this kind.
pub fn status_of(kind: ErrorKind) -> Status {
    match kind {
        ErrorKind::InvalidArgument => BAD_PARAMETER,
        ErrorKind::InvalidInput => BAD_INPUT,
        _ => FAILED,
    }
}

/// The kind of error for a status that is not [`OK`].
pub fn kind_of(status: Status) -> ErrorKind {
    match status {
        BAD_PARAMETER => ErrorKind::InvalidArgument,
        BAD_INPUT => ErrorKind::InvalidInput,
        _ => ErrorKind::Plugin,
    }
}

/// A C string as Rust's.
///
/// # Safety
///
/// `pointer` is null, or its string ends in a NUL and lives as long as the result is used.
pub unsafe fn read_str<'a>(pointer: *const c_char) -> Result<&'a str> {
    if pointer.is_null() {
        return Err(AbiError::BadString.into());
    }
    // SAFETY: the caller's duty.
    let string = unsafe { CStr::from_ptr(pointer) };
    string.to_str().map_err(|_| AbiError::BadString.into())
}

/// A string as C's. Each NUL in it becomes a space.
pub fn c_string(string: &str) -> CString {
    CString::new(string.replace('\0', " ")).unwrap_or_default()
}

/// A C array as a slice.
///
/// # Safety
///
/// `start` is null or has `len` elements, which live as long as the result is used.
pub unsafe fn read_slice<'a, T>(start: *const T, len: usize) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    if start.is_null() {
        return Err(AbiError::NullArray { len }.into());
    }
    // SAFETY: the caller's duty.
    Ok(unsafe { std::slice::from_raw_parts(start, len) })
}

/// The `SeptumType` of a number type.
pub fn type_code(ty: ScalarType) -> u64 {
    Layout::of(ty).to_bits()
}

/// The number type of a `SeptumType`.
pub fn scalar_type(code: u64) -> Result<ScalarType> {
    Layout::from_bits(code)
        .scalar()
        .ok_or_else(|| AbiError::UnknownType { code }.into())
}

impl Argument {
    const NUMBER: u32 = 0;
    const SPAN: u32 = 1;
    const COUNTED_SPAN: u32 = 2;

    /// The number that it holds. A span is an error.
    pub fn to_number(self) -> Result<Scalar> {
        if self.kind != Self::NUMBER {
            return Err(AbiError::NotANumber { kind: self.kind }.into());
        }
        Ok(Scalar::from_bits(scalar_type(self.ty.into())?, self.bits))
    }

    /// The span or the number that it holds.
    pub fn to_raw(self) -> Result<RawArgument> {
        Ok(match self.kind {
            Self::SPAN => RawArgument::Span(self.span, None),
            Self::COUNTED_SPAN => RawArgument::Span(self.span, Some(self.count)),
            _ => RawArgument::Number(self.to_number()?),
        })
    }
}

impl From<RawArgument> for Argument {
    fn from(argument: RawArgument) -> Self {
        match argument {
            RawArgument::Number(number) => Self {
                kind: Self::NUMBER,
                ty: type_code(number.ty()) as u32,
                bits: number.bits(),
                ..Self::default()
            },
            RawArgument::Span(span, None) => Self {
                kind: Self::SPAN,
                span,
                ..Self::default()
            },
            RawArgument::Span(span, Some(count)) => Self {
                kind: Self::COUNTED_SPAN,
                span,
                count,
                ..Self::default()
            },
        }
    }
}

/// A value that the header does not allow.
#[derive(Debug, thiserror::Error)]
enum AbiError {
    #[error("a text is NULL, or is not UTF-8")]
    BadString,
    #[error("a pointer to {len} elements is NULL")]
    NullArray { len: usize },
    #[error("{code} is not the number of a type")]
    UnknownType { code: u64 },
    #[error("an argument of kind {kind} stands where a number should")]
    NotANumber { kind: u32 },
}

impl ErrorDetail for AbiError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Plugin
    }
}
