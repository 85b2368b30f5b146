//! A Rust format behind `SeptumFormat`. No panic gets out of it.
//!
//! The host keeps to the header. Each `unsafe` block here rests on that.

use std::ffi::c_void;
use std::io;

use arrow_data::ffi::FFI_ArrowArray;
use arrow_schema::ffi::FFI_ArrowSchema;
use bytes::Bytes;
use septum_sdk::abi::{self, OK, Status, c_string, leak, leak_list, leak_str, read_slice};

use super::{FormatEntry, HostTable};
use crate::c_data::{export_batch, import_batch};
use crate::error::{FormatError, Result, catch_panic};
use crate::write::DEFAULT_TABLE_NAME;
use crate::{Format, OneThread, ReadOptions, Reader};

/// The `SeptumFormat` of a format.
pub fn export(format: Format) -> *const c_void {
    let other_extensions = format.other_extensions().iter().map(|own| leak_str(own));
    let entry = leak(FormatEntry {
        size: size_of::<FormatEntry>(),
        name: leak_str(format.name()),
        other_extensions: leak_list(other_extensions),
        data: leak(format).cast(),
        has_signature: format.has_signature().into(),
        is_text: format.is_text().into(),
        recognises: Some(recognises),
        open: Some(open),
        read: Some(read),
        close: Some(close),
        write: Some(write),
    });
    entry.cast()
}

/// Runs the format's code, and hands its error or its panic to the host.
fn status_of(host: &HostTable, call: impl FnOnce() -> Result<()>) -> Status {
    let Err(error) = catch_panic(call) else {
        return OK;
    };
    let message = match &error {
        FormatError::Invalid {
            line: Some(line), ..
        } => format!("line {line}: {error}"),
        _ => error.to_string(),
    };
    let message = c_string(&message);
    // SAFETY: the table is valid during this call.
    unsafe { (host.fail)(host, abi::status_of(error.kind()), message.as_ptr()) }
}

/// The host keeps its own error, so this one is never shown.
fn check(status: Status) -> io::Result<()> {
    match status {
        OK => Ok(()),
        _ => Err(io::Error::other("septum has refused it")),
    }
}

unsafe extern "C" fn recognises(data: *const c_void, start: *const u8, size_bytes: usize) -> u32 {
    // SAFETY: the host keeps to the header, and `export` made the data.
    let ask = || unsafe {
        let start = read_slice(start, size_bytes).unwrap_or_default();
        Ok((*data.cast::<Format>()).recognises(start))
    };
    catch_panic(ask).unwrap_or_default().into()
}

unsafe extern "C" fn open(
    data: *const c_void,
    bytes: *const u8,
    size_bytes: usize,
    max_size_bytes: u64,
    host: &HostTable,
    reader: &mut *mut c_void,
    schema: &mut FFI_ArrowSchema,
) -> Status {
    // SAFETY: the host keeps to the header, and `export` made the data.
    status_of(host, || unsafe {
        // A format's rows may share its bytes, and outlive the host's.
        let bytes = Bytes::copy_from_slice(read_slice(bytes, size_bytes).unwrap_or_default());
        let options = ReadOptions {
            max_size_bytes,
            ..ReadOptions::default()
        };
        let opened = (*data.cast::<Format>()).open(bytes, &options)?;
        *schema = FFI_ArrowSchema::try_from(&*opened.schema())?;
        *reader = Box::into_raw(Box::new(opened)).cast();
        Ok(())
    })
}

unsafe extern "C" fn read(
    reader: *mut c_void,
    columns: *const usize,
    count: usize,
    host: &HostTable,
) -> Status {
    // SAFETY: the host keeps to the header, and `open` made the reader.
    status_of(host, || unsafe {
        let reader = &*reader.cast::<Box<dyn Reader>>();
        let columns = read_slice(columns, count).unwrap_or_default();
        for part in 0..reader.parts() {
            reader.read(part, columns, &mut |batch| {
                let (mut array, mut schema) = export_batch(batch)?;
                Ok(check((host.rows)(host, &mut schema, &mut array))?)
            })?;
        }
        Ok(())
    })
}

unsafe extern "C" fn close(reader: *mut c_void) {
    // SAFETY: `open` made the reader, and the host does not use it again.
    let reader = unsafe { Box::from_raw(reader.cast::<Box<dyn Reader>>()) };
    // There is nobody to report a panic to.
    let _ = septum_core::catch_panic(|| drop(reader));
}

unsafe extern "C" fn write(
    data: *const c_void,
    schema: &FFI_ArrowSchema,
    array: &mut FFI_ArrowArray,
    host: &HostTable,
) -> Status {
    // SAFETY: the host keeps to the header, and `export` made the data.
    status_of(host, || unsafe {
        // A format may write on any thread, and the table is for this one alone.
        let mut bytes = Vec::new();
        let table = import_batch(schema, array)?;
        // The C interface passes no name.
        let format = *data.cast::<Format>();
        format.write_named(DEFAULT_TABLE_NAME, &table, &mut bytes, &OneThread)?;
        Ok(check((host.bytes)(host, bytes.as_ptr(), bytes.len()))?)
    })
}
