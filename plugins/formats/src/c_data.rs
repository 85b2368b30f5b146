//! Tables to and from other libraries, as struct arrays of Arrow's C data and stream interfaces.
//!
//! Those interfaces allow more than Arrow's Rust library takes: buffers that are not aligned, a
//! struct inside a struct that has an offset, and a stream that fails without a message.

#![allow(unsafe_code, reason = "it reads memory that other libraries describe")]

use std::ffi::{CStr, c_int};
use std::io;
use std::sync::Arc;

use arrow_array::ffi::{self, FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, ArrayRef, RecordBatch, StructArray, make_array};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, Fields, Schema, SchemaRef};
use septum_core::{ErrorDetail, ErrorKind};

use crate::FormatError;

/// Why a table cannot pass through Arrow's C interfaces.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CDataError {
    /// One of the structs is not valid any more.
    #[error("the Arrow {part} has been released")]
    Released {
        /// The schema, the array or the stream.
        part: &'static str,
    },
    /// It is a column, and no table.
    #[error("the Arrow array is of the type {found}, but a table is a struct array")]
    NotStruct {
        /// Its type.
        found: DataType,
    },
    /// The struct array itself has nulls.
    #[error("the Arrow array has rows that are null as a whole")]
    NullRows,
    /// The other library could not give the next rows.
    #[error("the Arrow stream has failed: {message}")]
    StreamFailed {
        /// What that library says.
        message: String,
    },
    /// Arrow's library refuses it.
    #[error("the Arrow array cannot be used: {0}")]
    Arrow(#[from] ArrowError),
}

impl ErrorDetail for CDataError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::StreamFailed { .. } => ErrorKind::InvalidInput,
            _ => ErrorKind::InvalidArgument,
        }
    }
}

impl From<CDataError> for FormatError {
    fn from(error: CDataError) -> Self {
        Self::unsupported(error)
    }
}

type Result<T> = std::result::Result<T, CDataError>;

/// The batch as a struct array, which shares its buffers.
pub fn export_batch(batch: RecordBatch) -> Result<(FFI_ArrowArray, FFI_ArrowSchema)> {
    Ok(ffi::to_ffi(&StructArray::from(batch).into_data())?)
}

/// Moves a struct array out of the other side's struct, so that it is released even if this fails.
///
/// # Safety
///
/// Unless one of them has been released, `schema` describes `array`.
pub unsafe fn import_batch(
    schema: &FFI_ArrowSchema,
    array: &mut FFI_ArrowArray,
) -> Result<RecordBatch> {
    let array = std::mem::replace(array, FFI_ArrowArray::empty());
    if array.is_released() {
        return Err(CDataError::Released { part: "array" });
    }
    let fields = fields_of(schema)?;
    // SAFETY: the caller's duty.
    let rows = unsafe { import_rows(&fields, array) }?;
    rows.validate_full()?;
    Ok(to_struct_array(&fields, &rows)?.into())
}

/// The schema and all batches of a stream. It blocks for as long as the other library does.
///
/// The values are not validated, which would cost a pass over columns that nobody reads.
///
/// # Safety
///
/// `stream` keeps to Arrow's C stream interface, and its arrays are valid.
pub unsafe fn import_stream(
    mut stream: FFI_ArrowArrayStream,
) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    let (Some(_), Some(get_schema), Some(get_next)) =
        (stream.release, stream.get_schema, stream.get_next)
    else {
        return Err(CDataError::Released { part: "stream" });
    };

    let mut schema = FFI_ArrowSchema::empty();
    // SAFETY: the caller's duty, and the stream has not been released.
    unsafe {
        let code = get_schema(&mut stream, &mut schema);
        check(&mut stream, code)?;
    }
    let fields = fields_of(&schema)?;

    let mut batches = Vec::new();
    loop {
        let mut array = FFI_ArrowArray::empty();
        // SAFETY: as above.
        unsafe {
            let code = get_next(&mut stream, &mut array);
            check(&mut stream, code)?;
        }
        // A released array marks the end.
        if array.is_released() {
            return Ok((Arc::new(Schema::new(fields)), batches));
        }
        // SAFETY: all arrays of a stream have its schema.
        let rows = unsafe { import_rows(&fields, array) }?;
        batches.push(to_struct_array(&fields, &rows)?.into());
    }
}

/// # Safety
///
/// `code` is what the last call on `stream` has returned.
unsafe fn check(stream: &mut FFI_ArrowArrayStream, code: c_int) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    // SAFETY: the last call has failed, and its message is copied before the next one.
    let message = stream.get_last_error.and_then(|get_last_error| unsafe {
        let text = get_last_error(stream);
        (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
    });
    let message = message.unwrap_or_else(|| io::Error::from_raw_os_error(code).to_string());
    Err(CDataError::StreamFailed { message })
}

fn fields_of(schema: &FFI_ArrowSchema) -> Result<Fields> {
    if schema.release.is_none() {
        return Err(CDataError::Released { part: "schema" });
    }
    match DataType::try_from(schema)? {
        DataType::Struct(fields) => Ok(fields),
        found => Err(CDataError::NotStruct { found }),
    }
}

/// # Safety
///
/// `array` is a struct array with these fields.
unsafe fn import_rows(fields: &Fields, array: FFI_ArrowArray) -> Result<ArrayData> {
    let data_type = DataType::Struct(fields.clone());
    // Arrow would drop the bytes of an empty slice of strings, and then refuse its offset.
    if array.is_empty() {
        return Ok(ArrayData::new_empty(&data_type));
    }
    // SAFETY: the caller's duty.
    let mut rows = unsafe { ffi::from_ffi_and_data_type(array, data_type) }?;
    if rows.null_count() > 0 {
        return Err(CDataError::NullRows);
    }
    rows.align_buffers();
    Ok(rows)
}

/// Arrow's own conversion applies the offset of `data` twice to a child that is a struct.
fn to_struct_array(fields: &Fields, data: &ArrayData) -> Result<StructArray> {
    let mut columns = Vec::new();
    for child in data.child_data() {
        let whole: ArrayRef = match child.data_type() {
            DataType::Struct(own_fields) => Arc::new(to_struct_array(own_fields, child)?),
            _ => make_array(child.clone()),
        };
        columns.push(whole.slice(data.offset(), data.len()));
    }
    let nulls = data.nulls().cloned();
    let array = StructArray::try_new_with_length(fields.clone(), columns, nulls, data.len());
    Ok(array?)
}
