//! Tables in and out through Arrow's C data interface, each as one struct array.

use std::ffi::c_char;

use arrow_data::ffi::FFI_ArrowArray;
use arrow_schema::ffi::FFI_ArrowSchema;
use septum::Result;
use septum::formats::c_data::{export_batch, import_batch};
use septum::formats::{table_from_batch, table_to_batch};
use septum::sdk::Table;

use crate::arguments::{required, text};
use crate::conditions::SeptumConditions;
use crate::event::{SeptumEvent, Values};
use crate::result::SeptumResult;
use crate::status::{SeptumStatus, status_of};

/// Moves the array out of the caller's struct, so that it is released whatever happens next.
///
/// # Safety
///
/// `schema` describes `array`.
unsafe fn import(
    schema: Option<&FFI_ArrowSchema>,
    array: Option<&mut FFI_ArrowArray>,
) -> Result<Table> {
    let mut array = std::mem::replace(required(array, "array")?, FFI_ArrowArray::empty());
    // SAFETY: the caller's duty.
    let batch = unsafe { import_batch(required(schema, "schema")?, &mut array) }?;
    table_from_batch(&batch)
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
        let imported = unsafe { import(schema, array) }?;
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
        let imported = unsafe { import(schema, array) }?;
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

        let (own_array, own_schema) = export_batch(table_to_batch(&table)?)?;
        // SAFETY: the caller passes room for both. What is there now may be anything.
        unsafe {
            schema.write(own_schema);
            array.write(own_array);
        }
        Ok(())
    })
}
