//! The side tables of some runs, loaded for one plan.

use septum_core::{Buffer, Result};

use super::devices::Devices;
use super::inner::LoadedPlan;
use super::side_table::{ColumnKey, DerivedKey, LoadOutcome, SideTable, TableRequest};
use crate::host::DerivedCell;
use crate::plan::{Plan, PlannedDerived, PlannedStep, SlotSource};

pub(super) struct Bindings {
    /// In the plan's order, like `rows`.
    pub tables: Vec<SideTable>,
    pub rows: Vec<usize>,
    /// For each slot its buffer, if it is a column of a side table.
    pub buffers: Vec<Option<Buffer<u8>>>,
    /// For each step, where each array that it derives is kept, if it can be.
    pub derived: Vec<Vec<Option<DerivedCell>>>,
}

impl Bindings {
    /// Gives `None` if reading a table has changed its schema, so that the plan no longer fits.
    pub fn load(
        tables: &[SideTable],
        loaded: &LoadedPlan,
        devices: &Devices,
    ) -> Result<Option<Self>> {
        let plan = &loaded.plan;
        let mut bindings = Self {
            tables: tables.to_vec(),
            rows: Vec::with_capacity(tables.len()),
            buffers: vec![None; plan.slots.len()],
            derived: Vec::with_capacity(plan.steps.len()),
        };

        for (index, side_table) in tables.iter().enumerate() {
            let request = TableRequest {
                devices,
                plan,
                table: Plan::FIRST_SIDE_TABLE + index,
                wanted: &loaded.wanted_of_side_tables[index],
            };
            match side_table.load(&request, &mut bindings.buffers)? {
                LoadOutcome::Loaded { rows } => bindings.rows.push(rows),
                LoadOutcome::SchemaChanged => return Ok(None),
            }
        }

        for step in &plan.steps {
            let cell_of = |derived| bindings.cell_of(derived, step, plan, devices);
            let cells = step.derived.iter().map(cell_of).collect();
            bindings.derived.push(cells);
        }
        Ok(Some(bindings))
    }

    /// An array can be kept if it is made of side tables' own columns.
    fn cell_of(
        &self,
        derived: &PlannedDerived,
        step: &PlannedStep,
        plan: &Plan,
        devices: &Devices,
    ) -> Option<DerivedCell> {
        let mut columns = Vec::new();
        let mut tables = Vec::new();
        for &slot in &derived.slots {
            let slot = &plan.slots[slot];
            let SlotSource::Host { table, position } = slot.source else {
                return None;
            };
            let table = &self.tables[table.checked_sub(Plan::FIRST_SIDE_TABLE)?];
            tables.push(table);
            columns.push(ColumnKey {
                table_id: table.id(),
                position,
                ty: slot.ty,
            });
        }

        // The newest table is likely to go first, and the array is of no use after that.
        let keeper = tables.into_iter().max_by_key(|table| table.id())?;
        Some(keeper.derived_cell(DerivedKey {
            identity: derived.identity.clone(),
            device: devices.get(step.placement).clone(),
            columns,
        }))
    }

    /// Whether a run would make an array that is then kept.
    pub fn has_arrays_to_derive(&self) -> bool {
        let mut cells = self.derived.iter().flatten().flatten();
        cells.any(|cell| cell.get().is_none())
    }

    /// Counts a run, and returns whether a recording with these tables is likely to be replayed.
    pub fn note_run(&self) -> bool {
        let mut will_serve_again = true;
        for table in &self.tables {
            will_serve_again &= table.note_run();
        }
        will_serve_again
    }
}
