//! A side table that many events share.

use std::ffi::{OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use septum::Result;
use septum::sdk::{Column, Table};
use septum::workflow::SideTable;
use septum::workflow::files::{ReadOptions, Source};

use crate::arguments::{SeptumType, c_string, free, hand_over, required, scalar_type, text};
use crate::columns;
use crate::error::CallError;
use crate::status::{SeptumStatus, status_of};

/// A table of constants that many events share. It is uploaded once for each device, and what stages
/// derive from it is kept with it.
#[derive(Default)]
pub struct SeptumConditions {
    table: Table,
    /// Once this is there, no column can be added.
    shared: OnceLock<SideTable>,
}

impl SeptumConditions {
    pub(crate) fn push(&mut self, name: &str, column: Column) -> Result<()> {
        if self.shared.get().is_some() {
            return Err(CallError::FrozenConditions.into());
        }
        let mut table = Table::new();
        for (own_name, own) in self.table.columns().filter(|(own, _)| *own != name) {
            table.push(own_name, own.clone())?;
        }
        self.table = table.with(name, column)?;
        Ok(())
    }

    pub(crate) fn side_table(&self) -> SideTable {
        let make = || SideTable::new(self.table.clone());
        self.shared.get_or_init(make).clone()
    }
}

/// Makes conditions with no columns.
#[unsafe(no_mangle)]
pub extern "C" fn septum_conditions_new(
    conditions: Option<&mut *mut SeptumConditions>,
) -> SeptumStatus {
    status_of(|| hand_over(conditions, "conditions", || Ok(SeptumConditions::default())))
}

/// Makes conditions of a table file, in any format that septum reads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_conditions_open(
    path: *const c_char,
    conditions: Option<&mut *mut SeptumConditions>,
) -> SeptumStatus {
    let open = || {
        // SAFETY: the caller passes a string or null.
        let path = unsafe { c_string(path, "path") }?;
        let source = Source::open(OsStr::from_bytes(path.to_bytes()), &ReadOptions::default())?;
        Ok(SeptumConditions {
            table: Table::new(),
            shared: SideTable::new(source).into(),
        })
    };
    status_of(|| hand_over(conditions, "conditions", open))
}

/// Sets a column to a copy of `rows` numbers. That is possible until an event is given the
/// conditions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_conditions_column(
    conditions: Option<&mut SeptumConditions>,
    name: *const c_char,
    r#type: SeptumType,
    values: *const c_void,
    rows: usize,
) -> SeptumStatus {
    status_of(|| {
        let conditions = required(conditions, "conditions")?;
        // SAFETY: the caller passes a string or null.
        let name = unsafe { text(name, "name") }?;
        // SAFETY: the caller passes the numbers, which are read before this call returns.
        let borrowed = unsafe { columns::borrow(name, r#type, values, rows) }?;
        let copy = columns::copy_to_host(&borrowed, scalar_type(r#type)?)?;
        conditions.push(name, copy)
    })
}

/// Gives up the handle. Events and runs that have the conditions keep them as long as they need.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_conditions_free(conditions: *mut SeptumConditions) {
    // SAFETY: the caller passes a live handle or null.
    unsafe { free(conditions) }
}
