//! The data of a plan: tables, slots, steps and outputs, which refer to each other by index.

use std::collections::HashSet;

use septum_core::{Constants, ScalarType};
use septum_sdk::{Need, Stage};

use crate::definition::Placement;
use crate::{Schema, Wanted};

/// An index into [`Plan::tables`].
pub(crate) type TableId = usize;
/// An index into [`Plan::slots`].
pub(crate) type SlotId = usize;
/// An index into [`Plan::steps`]. It differs from the step's index in the file if `when` has left
/// out an earlier step.
pub(crate) type StepId = usize;

#[derive(Default)]
pub(crate) struct Plan {
    /// The input, the side tables, and then those that steps make.
    pub tables: Vec<PlannedTable>,
    pub side_table_count: usize,
    pub slots: Vec<Slot>,
    pub steps: Vec<PlannedStep>,
    pub outputs: Vec<PlannedOutput>,
    pub panels: Vec<PlannedPanel>,
    /// What the stages say about themselves.
    pub notes: Vec<String>,
    pub guesses: Vec<Guess>,
}

pub(crate) struct PlannedTable {
    pub name: String,
    /// The columns that it has before the first step.
    pub schema: Schema,
    /// The columns that steps add. A later one hides an earlier one of its name.
    pub added: Vec<AddedColumn>,
}

pub(crate) struct AddedColumn {
    pub name: String,
    pub slot: SlotId,
    /// If the step also read a column by this name, that column's own spelling.
    pub updates: Option<String>,
}

/// A column in one type and on one device. Its values are made once in a run.
pub(crate) struct Slot {
    pub name: String,
    pub ty: ScalarType,
    /// What the host checks, where the values pass through it.
    pub need: Need,
    pub placement: Placement,
    pub source: SlotSource,
}

/// Where a slot's values come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SlotSource {
    /// They are uploaded from a column of the input or of a side table.
    Host { table: TableId, position: usize },
    /// A step makes them.
    Step(StepId),
    /// They are those of a slot with another type or device, and pass through the host.
    Converted(SlotId),
}

/// A column of one of the plan's tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ColumnRef {
    pub table: TableId,
    pub location: ColumnLocation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ColumnLocation {
    /// The table had it before the first step, at this position of its schema.
    Host(usize),
    /// A step has added it.
    Slot(SlotId),
}

pub(crate) struct PlannedStep {
    /// Its index among the steps of the workflow file.
    pub file_index: usize,
    pub stage: Box<dyn Stage>,
    /// The table that gives it its number of rows.
    pub table: TableId,
    pub placement: Placement,
    /// Whether its commands depend on capacities alone.
    pub is_replayable: bool,
    /// The number of the kernel that keeps its counts on the device, if it may need that.
    pub count_kernel: Option<u32>,
    pub kernels: Vec<PlannedKernel>,
    /// In the order in which the stage asked for them, like `outputs`.
    pub inputs: Vec<SlotId>,
    pub outputs: Vec<StepOutput>,
    /// The earlier steps whose columns it reads, in ascending order.
    pub dependencies: Vec<StepId>,
}

/// A kernel that a stage may launch.
pub(crate) struct PlannedKernel {
    /// The number that the stage knows it by.
    pub number: u32,
    /// Its qualified name.
    pub name: String,
    pub constants: Constants,
}

/// A column that a step adds.
#[derive(Clone, Copy)]
pub(crate) struct StepOutput {
    pub slot: SlotId,
    pub table: TableId,
}

/// Columns that leave a run as one table.
pub(crate) struct PlannedOutput {
    pub name: String,
    /// The table that gives it its number of rows.
    pub table: TableId,
    pub columns: Vec<ColumnRef>,
    pub counts: Vec<RowCount>,
}

/// A number for the summary: how many rows of an output meet all conditions.
#[derive(Debug, Clone)]
pub(crate) struct RowCount {
    pub name: String,
    pub conditions: Vec<Condition>,
}

/// A row meets it if its cell in `column` equals `value`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Condition {
    /// A position among the output's columns.
    pub column: usize,
    pub value: i64,
}

pub(crate) struct PlannedPanel {
    /// Its name is the title, and its columns are `x`, `y` and perhaps `group`.
    pub rows: PlannedOutput,
    pub lines: bool,
    pub over: bool,
}

/// Columns that a stage picked by their names, since a parameter was not given.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Guess {
    /// The step's position in the workflow file.
    pub step: usize,
    /// The parameter that would name the columns.
    pub parameter: String,
    /// The columns, in lower case.
    pub columns: Vec<String>,
}

impl Plan {
    /// The table that an input fills.
    pub const INPUT: TableId = 0;
    /// The side tables follow from here, in the order of the plan's settings.
    pub const FIRST_SIDE_TABLE: TableId = 1;

    pub fn input_schema(&self) -> &Schema {
        &self.tables[Self::INPUT].schema
    }

    /// A column's name, as its table spells it.
    pub fn column_name(&self, column: ColumnRef) -> &str {
        match column.location {
            ColumnLocation::Host(position) => self.tables[column.table].schema.name(position),
            ColumnLocation::Slot(slot) => &self.slots[slot].name,
        }
    }

    /// A column's type, if it is known to be plain numbers.
    pub fn column_type(&self, column: ColumnRef) -> Option<ScalarType> {
        match column.location {
            ColumnLocation::Host(position) => self.tables[column.table].schema.ty(position),
            ColumnLocation::Slot(slot) => Some(self.slots[slot].ty),
        }
    }

    /// The step that makes a slot's values, or those that they are converted from.
    pub fn producer(&self, slot: SlotId) -> Option<StepId> {
        match self.slots[slot].source {
            SlotSource::Step(step) => Some(step),
            SlotSource::Converted(original) => self.producer(original),
            SlotSource::Host { .. } => None,
        }
    }

    /// The table that a slot is a column of.
    pub fn table_of(&self, slot: SlotId) -> TableId {
        match self.slots[slot].source {
            SlotSource::Host { table, .. } => table,
            SlotSource::Converted(original) => self.table_of(original),
            SlotSource::Step(step) => {
                let planned = &self.steps[step];
                let output = planned.outputs.iter().find(|output| output.slot == slot);
                output.map_or(planned.table, |output| output.table)
            }
        }
    }

    /// Whether a table is the same in every run.
    pub fn is_side_table(&self, table: TableId) -> bool {
        (Self::FIRST_SIDE_TABLE..Self::FIRST_SIDE_TABLE + self.side_table_count).contains(&table)
    }

    /// Whether a step reads the slot in another type or on another device.
    pub fn is_converted(&self, slot: SlotId) -> bool {
        self.slots
            .iter()
            .any(|other| other.source == SlotSource::Converted(slot))
    }

    /// Whether the slot is a column of an output or of the plot.
    pub fn is_result(&self, slot: SlotId) -> bool {
        self.result_columns()
            .any(|column| column.location == ColumnLocation::Slot(slot))
    }

    /// The columns that a run reads from the input or from a side table, once for each need.
    pub fn wanted(&self, table: TableId) -> Vec<Wanted> {
        let schema = &self.tables[table].schema;
        let mut wanted = Vec::new();
        let mut seen = HashSet::new();
        let mut add = |position: usize, need: Option<Need>| {
            if seen.insert((position, need)) {
                wanted.push(Wanted {
                    name: schema.name(position).to_owned(),
                    position,
                    need,
                });
            }
        };

        for slot in &self.slots {
            if let Some(position) = slot.position_in(table) {
                add(position, Some(slot.need));
            }
        }
        for column in self.result_columns() {
            if let ColumnLocation::Host(position) = column.location
                && column.table == table
            {
                add(position, None);
            }
        }
        wanted
    }

    /// The columns of all outputs and panels.
    fn result_columns(&self) -> impl Iterator<Item = &ColumnRef> {
        let panel_rows = self.panels.iter().map(|panel| &panel.rows);
        self.outputs
            .iter()
            .chain(panel_rows)
            .flat_map(|output| &output.columns)
    }
}

impl AddedColumn {
    /// Whether it takes the place of an earlier column that is spelt like `name`.
    pub fn hides(&self, name: &str) -> bool {
        self.name == name || self.updates.as_deref() == Some(name)
    }
}

impl Slot {
    /// The position of its column in the schema of `table`, if it is uploaded from that table.
    pub fn position_in(&self, table: TableId) -> Option<usize> {
        match self.source {
            SlotSource::Host {
                table: source,
                position,
            } if source == table => Some(position),
            _ => None,
        }
    }
}

impl ColumnRef {
    pub fn host(table: TableId, position: usize) -> Self {
        Self {
            table,
            location: ColumnLocation::Host(position),
        }
    }

    pub fn slot(table: TableId, slot: SlotId) -> Self {
        Self {
            table,
            location: ColumnLocation::Slot(slot),
        }
    }
}
