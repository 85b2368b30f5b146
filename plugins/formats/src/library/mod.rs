//! A format in a shared library: `septum_format.h` in Rust, and both sides of it.

#![allow(
    unsafe_code,
    reason = "it calls into shared libraries, and is called by their hosts"
)]

mod export;
mod import;

use std::ffi::{c_char, c_void};

use arrow_array::{Array, RecordBatch, StructArray, ffi};
use arrow_data::ffi::FFI_ArrowArray;
use arrow_schema::DataType;
use arrow_schema::ffi::FFI_ArrowSchema;
pub use export::export;
pub use import::import;
use septum_sdk::abi::{Entry, Status};

use crate::error::{FormatError, Result};

/// The text of `septum_format.h`.
pub const C_HEADER: &str = include_str!("../../include/septum_format.h");

/// `SeptumFormatHost`
#[repr(C)]
struct HostTable {
    size: usize,
    host: *mut c_void,
    fail: unsafe extern "C" fn(&Self, status: Status, message: *const c_char) -> Status,
    rows: unsafe extern "C" fn(&Self, &mut FFI_ArrowSchema, &mut FFI_ArrowArray) -> Status,
    bytes: unsafe extern "C" fn(&Self, bytes: *const u8, size_bytes: usize) -> Status,
}

type RecognisesFn =
    unsafe extern "C" fn(data: *const c_void, start: *const u8, size_bytes: usize) -> u32;
type OpenFn = unsafe extern "C" fn(
    data: *const c_void,
    bytes: *const u8,
    size_bytes: usize,
    max_size_bytes: u64,
    host: &HostTable,
    reader: &mut *mut c_void,
    schema: &mut FFI_ArrowSchema,
) -> Status;
type ReadFn = unsafe extern "C" fn(
    reader: *mut c_void,
    columns: *const usize,
    count: usize,
    &HostTable,
) -> Status;
type CloseFn = unsafe extern "C" fn(reader: *mut c_void);
type WriteFn = unsafe extern "C" fn(
    data: *const c_void,
    &FFI_ArrowSchema,
    &mut FFI_ArrowArray,
    &HostTable,
) -> Status;

/// `SeptumFormat`
#[repr(C)]
struct FormatEntry {
    size: usize,
    name: *const c_char,
    other_extensions: *const *const c_char,
    data: *const c_void,
    has_signature: u32,
    is_text: u32,
    recognises: Option<RecognisesFn>,
    open: Option<OpenFn>,
    read: Option<ReadFn>,
    close: Option<CloseFn>,
    write: Option<WriteFn>,
}

// SAFETY: it has only numbers, pointers and optional functions.
unsafe impl Entry for FormatEntry {
    const NAME: &str = "SeptumFormat";
    const MIN_SIZE_BYTES: usize = std::mem::offset_of!(Self, write) + size_of::<usize>();
}

fn batch_to_c(batch: RecordBatch) -> Result<(FFI_ArrowArray, FFI_ArrowSchema)> {
    Ok(ffi::to_ffi(&StructArray::from(batch).into_data())?)
}

/// Moves the array out of the other side's struct.
///
/// # Safety
///
/// `schema` describes `array`.
unsafe fn batch_from_c(
    schema: &FFI_ArrowSchema,
    array: &mut FFI_ArrowArray,
) -> Result<RecordBatch> {
    let array = std::mem::replace(array, FFI_ArrowArray::empty());
    // SAFETY: the caller's duty.
    let mut data = unsafe { ffi::from_ffi(array, schema) }?;
    data.align_buffers();
    data.validate_full()?;
    if !matches!(data.data_type(), DataType::Struct(_)) || data.null_count() > 0 {
        return Err(FormatError::unsupported(
            "the format's rows are no struct array without nulls",
        ));
    }
    Ok(StructArray::from(data).into())
}
