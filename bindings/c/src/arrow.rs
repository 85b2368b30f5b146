//! Tables in and out through Arrow's C data interface, each as one struct array.

use std::ffi::c_char;

use arrow_array::{Array, RecordBatch, StructArray, ffi};
use arrow_data::ffi::FFI_ArrowArray;
use arrow_schema::DataType;
use arrow_schema::ffi::FFI_ArrowSchema;
use septum::Result;
use septum::formats::{table_from_batch, table_to_batch};
use septum::sdk::Table;

use crate::arguments::{required, text};
use crate::conditions::SeptumConditions;
use crate::error::CallError;
use crate::event::{SeptumEvent, Values};
use crate::result::SeptumResult;
use crate::status::{SeptumStatus, status_of};

/// Moves the array out of the caller's struct, so that it is released whatever happens next.
fn take(array: Option<&mut FFI_ArrowArray>) -> Result<FFI_ArrowArray> {
    let array = required(array, "array")?;
    if array.is_released() {
        return Err(CallError::ArrowReleased { part: "array" }.into());
    }
    Ok(std::mem::replace(array, FFI_ArrowArray::empty()))
}

/// # Safety
///
/// `schema` describes `array`.
unsafe fn import(schema: Option<&FFI_ArrowSchema>, array: FFI_ArrowArray) -> Result<Table> {
    let schema = required(schema, "schema")?;
    if schema.release.is_none() {
        return Err(CallError::ArrowReleased { part: "schema" }.into());
    }
    let found = DataType::try_from(schema).map_err(CallError::from)?;
    if !matches!(found, DataType::Struct(_)) {
        return Err(CallError::ArrowNotStruct { found }.into());
    }

    // SAFETY: the caller's duty.
    let mut data = unsafe { ffi::from_ffi(array, schema) }.map_err(CallError::from)?;
    data.align_buffers();
    data.validate_full().map_err(CallError::from)?;
    if data.null_count() > 0 {
        return Err(CallError::ArrowNullRows.into());
    }
    table_from_batch(&RecordBatch::from(StructArray::from(data)))
}

/// Sets a column of `table` for each field of a struct array, such as an exported record batch. Numbers
/// are not copied.
///
/// septum takes `array` over, even if it fails, and releases it when it no longer needs it. `schema`
/// stays the caller's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_event_arrow(
    event: Option<&mut SeptumEvent>,
    table: *const c_char,
    schema: Option<&FFI_ArrowSchema>,
    array: Option<&mut FFI_ArrowArray>,
) -> SeptumStatus {
    status_of(|| {
        // SAFETY: the caller passes an array with its schema.
        let imported = unsafe { import(schema, take(array)?) }?;
        let event = required(event, "event")?;
        // SAFETY: the caller passes a string or null.
        let table = unsafe { text(table, "table") }?;
        for (name, column) in imported.columns() {
            event.set_column(table, name, Values::Owned(column.clone()));
        }
        Ok(())
    })
}

/// Like `septum_event_arrow`, for the columns of conditions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_conditions_arrow(
    conditions: Option<&mut SeptumConditions>,
    schema: Option<&FFI_ArrowSchema>,
    array: Option<&mut FFI_ArrowArray>,
) -> SeptumStatus {
    status_of(|| {
        // SAFETY: the caller passes an array with its schema.
        let imported = unsafe { import(schema, take(array)?) }?;
        let conditions = required(conditions, "conditions")?;
        let mut columns = imported.columns();
        columns.try_for_each(|(name, column)| conditions.push(name, column.clone()))
    })
}

/// Exports a table as a struct array, which may outlive the result. The caller releases `schema` and
/// `array`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_result_arrow(
    result: Option<&SeptumResult>,
    table: *const c_char,
    schema: *mut FFI_ArrowSchema,
    array: *mut FFI_ArrowArray,
) -> SeptumStatus {
    status_of(|| {
        let schema = required(std::ptr::NonNull::new(schema), "schema")?;
        let array = required(std::ptr::NonNull::new(array), "array")?;
        // SAFETY: the caller passes a string or null.
        let table = required(result, "result")?.to_table(unsafe { text(table, "table") }?)?;

        let data = StructArray::from(table_to_batch(&table)?).into_data();
        let (own_array, own_schema) = ffi::to_ffi(&data).map_err(CallError::from)?;
        // SAFETY: the caller passes room for both. What is there now may be anything.
        unsafe {
            schema.write(own_schema);
            array.write(own_array);
        }
        Ok(())
    })
}
