//! The output tables of a run.

use std::ffi::{CString, c_char, c_void};
use std::ptr;

use parking_lot::Mutex;
use septum::lang::did_you_mean;
use septum::sdk::abi::type_code;
use septum::sdk::{Column, Storage, Table};
use septum::workflow::Outputs;
use septum::{Buffer, Device, Result, ScalarType};

use crate::arguments::{SeptumType, free, required, scalar_type, text};
use crate::columns::copy_to_host;
use crate::error::CallError;
use crate::event::Loans;
use crate::status::{SeptumStatus, status_of, to_c_string};

/// On any other backend a handle may be opaque, as a `cl_mem` is, so nothing can be added to it.
const BACKENDS_WITH_POINTERS: [&str; 4] = ["cpu", "check", "cuda", "hip"];

/// The output tables of a run. It needs neither the event nor the engine, and any number of threads may
/// read it at once. All pointers that it gives live as long as it does.
pub struct SeptumResult {
    tables: Vec<ResultTable>,
    device: Device,
}

struct ResultTable {
    name: String,
    c_name: CString,
    rows: usize,
    columns: Vec<ResultColumn>,
}

struct ResultColumn {
    name: String,
    c_name: CString,
    values: Column,
    copies: Mutex<Copies>,
}

/// What has been asked for in another place than a column is. Pointers into it have been given out.
#[derive(Default)]
struct Copies {
    on_host: Option<Column>,
    on_device: Option<Buffer<u8>>,
}

impl SeptumResult {
    /// Columns that the run has only carried from the caller's memory are copied.
    pub(crate) fn new(outputs: &Outputs, device: Device, loans: Loans) -> Result<Self> {
        let mut tables = Vec::new();
        for (table_name, table) in outputs.tables() {
            let mut columns = Vec::new();
            for (name, column) in table.columns() {
                let values = match column.ty() {
                    Some(ty) if loans.has(column) => copy_to_host(column, ty)?,
                    _ => column.clone(),
                };
                columns.push(ResultColumn {
                    name: name.to_owned(),
                    c_name: to_c_string(name),
                    values,
                    copies: Mutex::default(),
                });
            }
            tables.push(ResultTable {
                name: table_name.to_owned(),
                c_name: to_c_string(table_name),
                rows: table.rows(),
                columns,
            });
        }
        Ok(Self { tables, device })
    }

    /// The table of this name, as septum's other layers take it.
    pub(crate) fn to_table(&self, name: &str) -> Result<Table> {
        let own = self.table(name)?;
        let mut table = Table::with_rows(own.rows);
        for column in &own.columns {
            table.push(&column.name, column.values.clone())?;
        }
        Ok(table)
    }

    fn table(&self, name: &str) -> Result<&ResultTable> {
        let found = self.tables.iter().find(|table| table.name == name);
        Ok(found.ok_or_else(|| CallError::UnknownTable {
            table: name.to_owned(),
            suggestion: did_you_mean(name, self.tables.iter().map(|table| &table.name)),
        })?)
    }

    /// The column that a call names, and the type of its numbers.
    ///
    /// # Safety
    ///
    /// The names are strings or null.
    unsafe fn find(&self, table: *const c_char, name: *const c_char) -> Result<Found<'_>> {
        // SAFETY: the caller's duty.
        let table = self.table(unsafe { text(table, "table") }?)?;
        // SAFETY: as above.
        let name = unsafe { text(name, "name") }?;

        let found = table.columns.iter().find(|column| column.name == name);
        let column = found.ok_or_else(|| CallError::UnknownColumn {
            table: table.name.clone(),
            column: name.to_owned(),
            suggestion: did_you_mean(name, table.columns.iter().map(|column| &column.name)),
        })?;
        let ty = column.values.ty().ok_or_else(|| CallError::NotNumbers {
            table: table.name.clone(),
            column: name.to_owned(),
        })?;
        Ok(Found { table, column, ty })
    }
}

struct Found<'a> {
    table: &'a ResultTable,
    column: &'a ResultColumn,
    ty: ScalarType,
}

impl Found<'_> {
    fn check_type(&self, wanted: SeptumType) -> Result<()> {
        let wanted = scalar_type(wanted)?;
        if wanted == self.ty {
            return Ok(());
        }
        let error = CallError::WrongType {
            table: self.table.name.clone(),
            column: self.column.name.clone(),
            actual: self.ty,
            wanted,
        };
        Err(error.into())
    }

    fn host_address(&self) -> Result<*const c_void> {
        // No command uses a result's memory, so the address is good for longer than the borrow.
        let address_of = |column: &Column| column.with_bytes(|bytes| bytes.as_ptr().cast());
        let values = &self.column.values;
        if !matches!(values.storage(), Some(Storage::Device(_))) {
            return address_of(values);
        }
        match &mut self.column.copies.lock().on_host {
            Some(copy) => address_of(copy),
            empty => address_of(empty.insert(copy_to_host(values, self.ty)?)),
        }
    }

    fn device_buffer(&self, device: &Device) -> Result<Buffer<u8>> {
        let ResultColumn { name, values, .. } = self.column;
        if let Some(Storage::Device(buffer)) = values.storage()
            && buffer.device() == device
        {
            return Ok(buffer.clone());
        }
        let mut copies = self.column.copies.lock();
        if let Some(copy) = &copies.on_device {
            return Ok(copy.clone());
        }

        let stream = device.stream("result")?;
        let copy = values.with_bytes(|bytes| stream.upload(name, bytes))??;
        stream.synchronize()?;
        Ok(copies.on_device.insert(copy).clone())
    }
}

/// Gives the numbers of a column on the host, and how many there are. `type` must be the column's own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_result_column(
    result: Option<&SeptumResult>,
    table: *const c_char,
    name: *const c_char,
    r#type: SeptumType,
    values: Option<&mut *const c_void>,
    rows: Option<&mut usize>,
) -> SeptumStatus {
    status_of(|| {
        let values = required(values, "values")?;
        let rows = required(rows, "rows")?;
        // SAFETY: the caller passes strings or null.
        let found = unsafe { required(result, "result")?.find(table, name) }?;
        found.check_type(r#type)?;
        *values = found.host_address()?;
        *rows = found.table.rows;
        Ok(())
    })
}

/// Like `septum_result_column`, in the memory of the engine's device. On OpenCL `handle` is a `cl_mem`
/// with the numbers from `offset_bytes` on. So it is with a library's backend, which has handles of its
/// own. Elsewhere it is their address, and `offset_bytes` is 0.
///
/// The numbers are complete, so any stream may read them. That work must end before the result is
/// freed. Without `septum_event_outputs_on_device` they are uploaded first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_result_device_column(
    result: Option<&SeptumResult>,
    table: *const c_char,
    name: *const c_char,
    r#type: SeptumType,
    handle: Option<&mut u64>,
    offset_bytes: Option<&mut usize>,
    rows: Option<&mut usize>,
) -> SeptumStatus {
    status_of(|| {
        let result = required(result, "result")?;
        let handle = required(handle, "handle")?;
        let offset_bytes = required(offset_bytes, "offset_bytes")?;
        let rows = required(rows, "rows")?;
        // SAFETY: the caller passes strings or null.
        let found = unsafe { result.find(table, name) }?;
        found.check_type(r#type)?;

        let buffer = found.device_buffer(&result.device)?;
        // SAFETY: the result keeps the buffer, and no command writes it.
        let region = unsafe { buffer.native() };
        if BACKENDS_WITH_POINTERS.contains(&result.device.info().backend.as_str()) {
            *handle = region.address();
            *offset_bytes = 0;
        } else {
            *handle = region.allocation.handle;
            *offset_bytes = region.offset_bytes;
        }
        *rows = found.table.rows;
        Ok(())
    })
}

/// Gives the type of a column's numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_result_column_type(
    result: Option<&SeptumResult>,
    table: *const c_char,
    name: *const c_char,
    r#type: Option<&mut SeptumType>,
) -> SeptumStatus {
    status_of(|| {
        // SAFETY: the caller passes strings or null.
        let found = unsafe { required(result, "result")?.find(table, name) }?;
        *required(r#type, "type")? = type_code(found.ty);
        Ok(())
    })
}

/// Gives the number of a table's rows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_result_rows(
    result: Option<&SeptumResult>,
    table: *const c_char,
    rows: Option<&mut usize>,
) -> SeptumStatus {
    status_of(|| {
        // SAFETY: the caller passes a string or null.
        let name = unsafe { text(table, "table") }?;
        *required(rows, "rows")? = required(result, "result")?.table(name)?.rows;
        Ok(())
    })
}

/// The name of the table at `index`, or NULL past the last.
#[unsafe(no_mangle)]
pub extern "C" fn septum_result_table_name(
    result: Option<&SeptumResult>,
    index: usize,
) -> *const c_char {
    let table = result.and_then(|result| result.tables.get(index));
    table.map_or(ptr::null(), |table| table.c_name.as_ptr())
}

/// The name of the column at `index` in the table at `table_index`, or NULL past the last.
#[unsafe(no_mangle)]
pub extern "C" fn septum_result_column_name(
    result: Option<&SeptumResult>,
    table_index: usize,
    index: usize,
) -> *const c_char {
    let table = result.and_then(|result| result.tables.get(table_index));
    let column = table.and_then(|table| table.columns.get(index));
    column.map_or(ptr::null(), |column| column.c_name.as_ptr())
}

/// Frees the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_result_free(result: *mut SeptumResult) {
    // SAFETY: the caller passes a live handle or null.
    unsafe { free(result) }
}
