//! A format in a shared library: `septum_format.h` in Rust, and both sides of it.

#![allow(
    unsafe_code,
    reason = "it calls into shared libraries, and is called by their hosts"
)]

mod export;
mod import;

use std::ffi::{c_char, c_void};

use arrow_data::ffi::FFI_ArrowArray;
use arrow_schema::ffi::FFI_ArrowSchema;
pub use export::export;
pub use import::import;
use septum_sdk::abi::{Entry, Status};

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

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Int32Array, RecordBatch};
    use bytes::Bytes;

    use crate::error::Result;
    use crate::{Format, FormatError, OneThread, ReadOptions, Reader, TableFormat, Threads};

    struct Named;

    impl TableFormat for Named {
        fn name(&self) -> &'static str {
            "named"
        }

        fn recognises(&self, _: &[u8]) -> bool {
            false
        }

        fn open(&self, _: Bytes, _: &ReadOptions) -> Result<Box<dyn Reader>> {
            Err(FormatError::invalid("it is only written"))
        }

        fn write_named(
            &self,
            name: &str,
            table: &RecordBatch,
            out: &mut (dyn Write + Send),
            _: &dyn Threads,
        ) -> Result<()> {
            Ok(write!(out, "{} {name}", table.num_rows())?)
        }
    }

    #[test]
    fn a_format_that_stores_a_name_writes_from_a_library() {
        // SAFETY: `export` keeps to the header, and its entry is never freed.
        let format = unsafe { super::import(super::export(Format::new(&Named))) }.unwrap();
        let column: ArrayRef = Arc::new(Int32Array::from(vec![1, 2]));
        let table = RecordBatch::try_from_iter([("x", column)]).unwrap();
        let mut bytes = Vec::new();
        format.write(&table, &mut bytes, &OneThread).unwrap();
        assert_eq!(bytes, b"2 rows");
    }
}
