//! What one run is given: tables, conditions and parameters.

use std::ffi::{c_char, c_void};

use septum::sdk::{Column, Parameters, Table};
use septum::workflow::{Call, SideTable};
use septum::{Device, Result, Stream};

use crate::arguments::{SeptumType, free, hand_over, required, scalar_type, text};
use crate::columns::{self, DeviceValues};
use crate::conditions::SeptumConditions;
use crate::error::CallError;
use crate::status::{SeptumStatus, status_of};

/// The table that a workflow starts from. All others are side tables.
const INPUT: &str = "input";

/// The tables, conditions and parameters of one run. It belongs to no engine, and can be changed and
/// run again: a column, a parameter or conditions replace those of the same name.
#[derive(Default)]
pub struct SeptumEvent {
    columns: Vec<EventColumn>,
    conditions: Vec<(String, SideTable)>,
    parameters: Parameters,
    stream: Option<u64>,
    has_outputs_on_device: bool,
}

struct EventColumn {
    table: String,
    name: String,
    values: Values,
}

pub(crate) enum Values {
    /// In the caller's memory on the host.
    Borrowed(Column),
    /// In the caller's memory on the device.
    OnDevice(DeviceValues),
    /// Kept alive by the column itself.
    Owned(Column),
}

/// What a run uses of the caller's. It is dropped before the caller hears of the run's end.
#[derive(Default)]
pub(crate) struct Loans {
    columns: Vec<Column>,
    stream: Option<Stream>,
}

impl Loans {
    pub fn has(&self, column: &Column) -> bool {
        let mut lent = self.columns.iter();
        lent.any(|own| columns::are_same(own, column))
    }
}

impl SeptumEvent {
    pub(crate) fn set_column(&mut self, table: &str, name: &str, values: Values) {
        let mut columns = self.columns.iter_mut();
        match columns.find(|own| own.table == table && own.name == name) {
            Some(column) => column.values = values,
            None => self.columns.push(EventColumn {
                table: table.to_owned(),
                name: name.to_owned(),
                values,
            }),
        }
    }

    /// The event as it is now, for an engine on `device`.
    ///
    /// # Safety
    ///
    /// Its device columns and its stream are those of `device`. They and its borrowed columns outlive
    /// the results.
    pub(crate) unsafe fn to_call(&self, device: &Device) -> Result<(Call, Loans)> {
        let mut loans = Loans::default();
        // SAFETY: the caller's duty is the same.
        let mut tables = unsafe { self.tables(device, &mut loans) }?;

        let input = tables.iter().position(|(name, _)| *name == INPUT);
        let (_, input) = tables.swap_remove(input.ok_or(CallError::NoInput)?);
        let mut call = Call::new(input).parameters(self.parameters.clone());
        for (name, conditions) in &self.conditions {
            if tables.iter().any(|(own, _)| own == name) {
                let table = name.clone();
                return Err(CallError::BoundTwice { table }.into());
            }
            call = call.table(name, conditions);
        }
        for (name, table) in tables {
            call = call.table(name, &SideTable::new(table));
        }

        if self.has_outputs_on_device {
            call = call.outputs_on_device();
        }
        if let Some(handle) = self.stream {
            // SAFETY: the caller's duty.
            let stream = unsafe { device.adopt_stream("caller", handle) }?;
            call = call.after(stream.record()?);
            loans.stream = Some(stream);
        }
        Ok((call, loans))
    }

    /// # Safety
    ///
    /// As for [`Self::to_call`].
    unsafe fn tables(&self, device: &Device, loans: &mut Loans) -> Result<Vec<(&str, Table)>> {
        let mut tables: Vec<(&str, Table)> = Vec::new();
        for own in &self.columns {
            let column = match &own.values {
                Values::Borrowed(column) | Values::Owned(column) => column.clone(),
                // SAFETY: the caller's duty.
                Values::OnDevice(values) => unsafe { values.import(&own.name, device) }?,
            };
            if !matches!(own.values, Values::Owned(_)) {
                loans.columns.push(column.clone());
            }

            let known = tables.iter().position(|(name, _)| *name == own.table);
            let index = known.unwrap_or_else(|| {
                tables.push((&own.table, Table::new()));
                tables.len() - 1
            });
            let (_, table) = &mut tables[index];
            table
                .push(&own.name, column)
                .map_err(|error| error.context(format_args!("table `{}`", own.table)))?;
        }
        Ok(tables)
    }
}

/// Makes an event with no columns.
#[unsafe(no_mangle)]
pub extern "C" fn septum_event_new(event: Option<&mut *mut SeptumEvent>) -> SeptumStatus {
    status_of(|| hand_over(event, "event", || Ok(SeptumEvent::default())))
}

/// Sets a column of `table`, which is "input" or a side table of the workflow.
///
/// The `rows` numbers are borrowed, not copied. They must stay as they are from the start of a run
/// until `septum_run` returns, or the callback is called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_event_column(
    event: Option<&mut SeptumEvent>,
    table: *const c_char,
    name: *const c_char,
    r#type: SeptumType,
    values: *const c_void,
    rows: usize,
) -> SeptumStatus {
    status_of(|| {
        let event = required(event, "event")?;
        // SAFETY: the caller passes a string or null.
        let table = unsafe { text(table, "table") }?;
        // SAFETY: as above.
        let name = unsafe { text(name, "name") }?;
        // SAFETY: the column is read only during a run, when the caller keeps the numbers.
        let column = unsafe { columns::borrow(name, r#type, values, rows) }?;
        event.set_column(table, name, Values::Borrowed(column));
        Ok(())
    })
}

/// Like `septum_event_column`, for numbers in the memory of the engine's device. `handle` is a device
/// pointer on CUDA, a `cl_mem` on OpenCL, and an address on the CPU device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_event_device_column(
    event: Option<&mut SeptumEvent>,
    table: *const c_char,
    name: *const c_char,
    r#type: SeptumType,
    handle: u64,
    offset_bytes: usize,
    rows: usize,
) -> SeptumStatus {
    status_of(|| {
        let event = required(event, "event")?;
        // SAFETY: the caller passes a string or null.
        let table = unsafe { text(table, "table") }?;
        // SAFETY: as above.
        let name = unsafe { text(name, "name") }?;
        let values = DeviceValues {
            ty: scalar_type(r#type)?,
            handle,
            offset_bytes,
            rows,
        };
        values.check(name)?;
        event.set_column(table, name, Values::OnDevice(values));
        Ok(())
    })
}

/// Binds the side table `table` to `conditions`, in place of the workflow's file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_event_conditions(
    event: Option<&mut SeptumEvent>,
    table: *const c_char,
    conditions: Option<&SeptumConditions>,
) -> SeptumStatus {
    status_of(|| {
        let event = required(event, "event")?;
        // SAFETY: the caller passes a string or null.
        let table = unsafe { text(table, "table") }?;
        if table == INPUT {
            return Err(CallError::ConditionsAsInput.into());
        }
        let side_table = required(conditions, "conditions")?.side_table();
        event.conditions.retain(|(own, _)| own != table);
        event.conditions.push((table.to_owned(), side_table));
        Ok(())
    })
}

/// Sets a parameter of the workflow, as `-p NAME=VALUE` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_event_parameter(
    event: Option<&mut SeptumEvent>,
    name: *const c_char,
    value: *const c_char,
) -> SeptumStatus {
    status_of(|| {
        let event = required(event, "event")?;
        // SAFETY: the caller passes a string or null.
        let name = unsafe { text(name, "name") }?;
        // SAFETY: as above.
        let value = unsafe { text(value, "value") }?;
        event.parameters.set(name, value);
        Ok(())
    })
}

/// Makes a run read its columns only after the work that is on `stream` when the run is started.
/// `stream` is a `cudaStream_t` of the primary context or an in-order `cl_command_queue`, and must
/// outlive the run.
#[unsafe(no_mangle)]
pub extern "C" fn septum_event_stream(
    event: Option<&mut SeptumEvent>,
    stream: u64,
) -> SeptumStatus {
    status_of(|| {
        required(event, "event")?.stream = Some(stream);
        Ok(())
    })
}

/// Makes a run leave its outputs on the device, for `septum_result_device_column`.
#[unsafe(no_mangle)]
pub extern "C" fn septum_event_outputs_on_device(event: Option<&mut SeptumEvent>) -> SeptumStatus {
    status_of(|| {
        required(event, "event")?.has_outputs_on_device = true;
        Ok(())
    })
}

/// Frees the event. Runs of it that were submitted go on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_event_free(event: *mut SeptumEvent) {
    // SAFETY: the caller passes a live handle or null.
    unsafe { free(event) }
}
