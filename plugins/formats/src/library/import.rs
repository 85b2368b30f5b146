//! A library's `SeptumFormat` as a [`TableFormat`].
//!
//! The library is trusted to keep to the header. Each `unsafe` block here rests on that.

use std::ffi::{c_char, c_void};
use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_data::ffi::FFI_ArrowArray;
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{Schema, SchemaRef};
use bytes::Bytes;
use septum_core::{ErrorKind, bail};
use septum_sdk::abi::{OK, Status, list_items, read_entry, read_slice, read_str, status_of};

use super::{CloseFn, FormatEntry, HostTable, OpenFn, ReadFn};
use crate::c_data::{export_batch, import_batch};
use crate::error::{FormatError, Result, catch_panic};
use crate::{Format, ReadOptions, Reader, Sink, TableFormat, Threads};

/// The format that a library offers.
///
/// # Safety
///
/// `entry` is a `SeptumFormat` that keeps to the header, in a library that is never unloaded.
pub unsafe fn import(entry: *const c_void) -> septum_core::Result<Format> {
    // SAFETY: the caller's duty.
    unsafe {
        let entry = read_entry(entry.cast::<FormatEntry>())?;
        let name = read_str(entry.name)?;
        let (Some(open), Some(read)) = (entry.open, entry.read) else {
            bail!(Plugin, "its format `{name}` lacks `open` or `read`");
        };
        let mut other_extensions = Vec::new();
        for extension in list_items(entry.other_extensions) {
            other_extensions.push(read_str(extension)?);
        }

        Ok(Format::new(Box::leak(Box::new(LibraryFormat {
            name,
            other_extensions: other_extensions.leak(),
            open,
            read,
            entry,
        }))))
    }
}

struct LibraryFormat {
    name: &'static str,
    other_extensions: &'static [&'static str],
    open: OpenFn,
    read: ReadFn,
    entry: FormatEntry,
}

// SAFETY: the header lets any thread call its functions.
unsafe impl Sync for LibraryFormat {}

impl TableFormat for LibraryFormat {
    fn name(&self) -> &'static str {
        self.name
    }

    fn other_extensions(&self) -> &'static [&'static str] {
        self.other_extensions
    }

    fn recognises(&self, start: &[u8]) -> bool {
        let FormatEntry {
            data, recognises, ..
        } = self.entry;
        // SAFETY: the bytes outlive the call.
        recognises.is_some_and(|ask| unsafe { ask(data, start.as_ptr(), start.len()) } != 0)
    }

    fn has_signature(&self) -> bool {
        self.entry.has_signature != 0
    }

    fn is_text(&self) -> bool {
        self.entry.is_text != 0
    }

    fn open(&self, bytes: Bytes, options: &ReadOptions) -> Result<Box<dyn Reader>> {
        let limit_bytes = options.max_size_bytes;
        let mut handle = std::ptr::null_mut();
        let mut schema = FFI_ArrowSchema::empty();
        // SAFETY: the reader keeps the bytes, and the other pointers outlive the call.
        Server::default().serve(|host| unsafe {
            (self.open)(
                self.entry.data,
                bytes.as_ptr(),
                bytes.len(),
                limit_bytes,
                host,
                &mut handle,
                &mut schema,
            )
        })?;

        let file = OpenFile {
            handle,
            close: self.entry.close,
            _bytes: bytes,
        };
        Ok(Box::new(LibraryReader {
            schema: Arc::new(Schema::try_from(&schema)?),
            read: self.read,
            file,
        }))
    }

    fn write(
        &self,
        table: &RecordBatch,
        out: &mut (dyn Write + Send),
        _: &dyn Threads,
    ) -> Result<()> {
        let Some(write) = self.entry.write else {
            return Err(FormatError::only_read(self.name));
        };
        let (mut array, schema) = export_batch(table.clone())?;
        let server = Server {
            out: Some(out),
            ..Server::default()
        };
        // SAFETY: the pointers outlive the call.
        server.serve(|host| unsafe { write(self.entry.data, &schema, &mut array, host) })
    }
}

struct OpenFile {
    handle: *mut c_void,
    close: Option<CloseFn>,
    _bytes: Bytes,
}

// SAFETY: the header lets any thread use a reader.
unsafe impl Send for OpenFile {}
// SAFETY: as above, and several at once.
unsafe impl Sync for OpenFile {}

impl Drop for OpenFile {
    fn drop(&mut self) {
        if let Some(close) = self.close {
            // SAFETY: the reader is not used again.
            unsafe { close(self.handle) };
        }
    }
}

struct LibraryReader {
    file: OpenFile,
    schema: SchemaRef,
    read: ReadFn,
}

impl Reader for LibraryReader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn read(&self, _part: usize, columns: &[usize], sink: &mut Sink<'_>) -> Result<()> {
        let wanted = self.schema.project(columns)?;
        let mut checked_sink = |batch: RecordBatch| {
            if batch.schema().fields() != wanted.fields() {
                return Err(FormatError::unsupported(
                    "the format has given other columns than were asked for",
                ));
            }
            sink(batch)
        };
        let server = Server {
            sink: Some(&mut checked_sink),
            ..Server::default()
        };
        // SAFETY: the reader is open, and the pointers outlive the call.
        server.serve(|host| unsafe {
            (self.read)(self.file.handle, columns.as_ptr(), columns.len(), host)
        })
    }
}

/// What a table's `host` points at, for one call.
#[derive(Default)]
struct Server<'a> {
    sink: Option<&'a mut Sink<'a>>,
    out: Option<&'a mut (dyn Write + Send)>,
    /// The first, which is the cause of any later ones. It counts even if the format goes on.
    error: Option<FormatError>,
}

impl Server<'_> {
    fn serve(mut self, call: impl FnOnce(&HostTable) -> Status) -> Result<()> {
        let status = call(&HostTable {
            size: size_of::<HostTable>(),
            host: (&raw mut self).cast(),
            fail,
            rows,
            bytes,
        });
        match self.error {
            Some(error) => Err(error),
            None if status == OK => Ok(()),
            None => Err(FormatError::invalid(format_args!(
                "the format failed with status {status}, and gave no message"
            ))),
        }
    }

    /// Makes a call for the format, and keeps its error.
    ///
    /// # Safety
    ///
    /// `table` is one that [`Self::serve`] has lent to this thread.
    unsafe fn answer(table: &HostTable, call: impl FnOnce(&mut Self) -> Result<()>) -> Status {
        // SAFETY: the caller's duty.
        let server = unsafe { &mut *table.host.cast::<Self>() };
        let Err(error) = catch_panic(|| call(server)) else {
            return OK;
        };
        server.error.get_or_insert(error);
        status_of(ErrorKind::Failed)
    }
}

unsafe extern "C" fn fail(table: &HostTable, status: Status, message: *const c_char) -> Status {
    // SAFETY: the format keeps to the header.
    unsafe {
        let message = read_str(message).unwrap_or_default();
        Server::answer(table, |_| Err(FormatError::invalid(message)));
    }
    status
}

unsafe extern "C" fn rows(
    table: &HostTable,
    schema: &mut FFI_ArrowSchema,
    array: &mut FFI_ArrowArray,
) -> Status {
    let schema = std::mem::replace(schema, FFI_ArrowSchema::empty());
    // SAFETY: the format keeps to the header.
    unsafe {
        Server::answer(table, |server| {
            let batch = import_batch(&schema, array)?;
            let sink = server.sink.as_mut();
            sink.ok_or_else(|| FormatError::unsupported("`rows` is for `read` alone"))?(batch)
        })
    }
}

unsafe extern "C" fn bytes(table: &HostTable, bytes: *const u8, size_bytes: usize) -> Status {
    // SAFETY: the format keeps to the header.
    unsafe {
        Server::answer(table, |server| {
            let bytes = read_slice(bytes, size_bytes).map_err(FormatError::unsupported)?;
            let out = server.out.as_mut();
            let out =
                out.ok_or_else(|| FormatError::unsupported("`bytes` is for `write` alone"))?;
            Ok(out.write_all(bytes)?)
        })
    }
}
