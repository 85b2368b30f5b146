//! The data of a plan: tables, slots, steps and outputs, which refer to each other by index.

use std::collections::HashSet;
use std::iter;
use std::sync::Arc;

use septum_core::{Constants, Module, ScalarType};
use septum_sdk::{Need, Stage, TextKind};

use super::origin::StepOrigin;
use crate::placement::Placement;
use crate::{Marks, Schema, Wanted};

/// An index into [`Plan::tables`].
pub(crate) type TableId = usize;
/// An index into [`Plan::slots`].
pub(crate) type SlotId = usize;
/// An index into [`Plan::steps`].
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
    /// What the stages say about themselves, and the planner's warnings.
    pub notes: Vec<String>,
    pub guesses: Vec<Guess>,
}

/// Rows that columns share.
pub(crate) struct PlannedTable {
    /// What messages call it.
    pub name: String,
    /// The columns that it has before the first step.
    pub schema: Schema,
    pub selection: Option<Selection>,
    pub aggregate: Option<Aggregate>,
}

/// The rows of a table are some of those of `parent`.
#[derive(Clone, Copy)]
pub(crate) struct Selection {
    pub parent: TableId,
    /// For each row, its number in `parent`.
    pub rows: SlotId,
}

/// A table holds totals, in the order of the columns `keys`.
pub(crate) struct Aggregate {
    pub keys: Vec<String>,
    /// There are none unless outputs are merged.
    pub terms: Vec<SumTerms>,
}

/// What the sums in `column` were rounded from.
#[derive(Clone)]
pub(crate) struct SumTerms {
    pub column: String,
    pub slot: SlotId,
}

/// A column in one type and on one device. Its values are made once in a run.
#[derive(Clone)]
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
    pub origin: Arc<StepOrigin>,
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
    pub derived: Vec<PlannedDerived>,
    /// The earlier steps whose columns it reads, in ascending order.
    pub dependencies: Vec<StepId>,
}

/// A kernel that a stage may launch.
pub(crate) struct PlannedKernel {
    /// The number that the stage knows it by.
    pub number: u32,
    /// Its qualified name.
    pub name: String,
    pub module: Arc<Module>,
    pub constants: Constants,
}

/// An array that a stage derives from some of its inputs.
pub(crate) struct PlannedDerived {
    /// All else that its values depend on: the stage, the array's name, and the parameters.
    pub identity: Arc<str>,
    pub slots: Vec<SlotId>,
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
    pub columns: Vec<OutputColumn>,
    pub counts: Vec<RowCount>,
    /// Set if it is merged with those of other inputs by adding.
    pub totals: Option<PlannedTotals>,
}

/// Where an output's values are from. `position` is in the schema of `table`, or of the input.
#[derive(Clone, Copy)]
pub(crate) enum OutputColumn {
    Slot(SlotId),
    Carried {
        table: TableId,
        position: usize,
    },
    /// The slot `rows` says which are carried.
    Selected {
        table: TableId,
        position: usize,
        rows: SlotId,
    },
    /// It is left out unless it has one value.
    Repeated {
        position: usize,
    },
}

/// The columns of an output by their parts in merging.
#[derive(Default)]
pub(crate) struct PlannedTotals {
    pub keys: Vec<String>,
    pub counts: Vec<String>,
    pub sums: Vec<SumTerms>,
}

/// A number for the summary: how many rows of an output meet all conditions.
#[derive(Debug, Clone)]
pub(crate) struct RowCount {
    pub name: String,
    pub conditions: Vec<Condition>,
}

/// A row meets it if its cell in `column` equals `value`.
#[derive(Debug, Clone)]
pub(crate) struct Condition {
    pub column: String,
    pub value: i64,
}

pub(crate) struct PlannedPanel {
    /// Its name is the title, and its columns are those of a [`Panel`](crate::Panel).
    pub rows: PlannedOutput,
    pub marks: Marks,
    pub over: bool,
}

/// Columns that a stage picked by their names, since a parameter was not given.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Guess {
    /// The step's position in the workflow file, counting those of nested workflows too.
    pub step: usize,
    /// The parameter that would name the columns.
    pub parameter: String,
    /// The columns, in lower case.
    pub columns: Vec<String>,
}

impl Plan {
    /// The table that an input fills.
    pub const INPUT: TableId = 0;
    /// The side tables follow from here, in the workflow's order.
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

    /// What a column holds, if it is text.
    pub fn text_kind(&self, column: ColumnRef) -> Option<TextKind> {
        match column.location {
            ColumnLocation::Host(position) => self.tables[column.table].schema.text_kind(position),
            ColumnLocation::Slot(_) => None,
        }
    }

    /// The column that an output's has its name and type from.
    pub fn original(&self, column: OutputColumn) -> ColumnRef {
        match column {
            OutputColumn::Slot(slot) => ColumnRef::slot(self.table_of(slot), slot),
            OutputColumn::Carried { table, position }
            | OutputColumn::Selected {
                table, position, ..
            } => ColumnRef::host(table, position),
            OutputColumn::Repeated { position } => ColumnRef::host(Self::INPUT, position),
        }
    }

    /// What an output calls one of its columns.
    pub fn output_name(&self, column: OutputColumn) -> &str {
        self.column_name(self.original(column))
    }

    /// `table`, the one that it was selected from, and so on.
    pub fn ancestry(&self, table: TableId) -> impl Iterator<Item = TableId> {
        let parent = |&table: &TableId| Some(self.tables[table].selection?.parent);
        iter::successors(Some(table), parent)
    }

    /// Whether a table's rows are those of the input, or some of them.
    pub fn has_input_rows(&self, table: TableId) -> bool {
        self.ancestry(table).any(|table| table == Self::INPUT)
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

    /// Whether a table is on its devices before a run starts.
    pub fn is_side_table(&self, table: TableId) -> bool {
        (Self::FIRST_SIDE_TABLE..Self::FIRST_SIDE_TABLE + self.side_table_count).contains(&table)
    }

    /// Whether a step reads the slot in another type or on another device.
    pub fn is_converted(&self, slot: SlotId) -> bool {
        self.slots
            .iter()
            .any(|other| other.source == SlotSource::Converted(slot))
    }

    /// Whether an output or the plot needs the slot.
    pub fn is_result(&self, slot: SlotId) -> bool {
        let is_column = |column: &OutputColumn| match *column {
            OutputColumn::Slot(own) | OutputColumn::Selected { rows: own, .. } => own == slot,
            OutputColumn::Carried { .. } | OutputColumn::Repeated { .. } => false,
        };
        self.results().any(|output| {
            let mut sums = output.totals.iter().flat_map(|totals| &totals.sums);
            output.columns.iter().any(is_column) || sums.any(|terms| terms.slot == slot)
        })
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
        for &column in self.results().flat_map(|output| &output.columns) {
            let column = self.original(column);
            if let ColumnLocation::Host(position) = column.location
                && column.table == table
            {
                add(position, None);
            }
        }
        wanted
    }

    /// The outputs, and then the rows of the panels.
    pub fn results(&self) -> impl Iterator<Item = &PlannedOutput> {
        let panel_rows = self.panels.iter().map(|panel| &panel.rows);
        self.outputs.iter().chain(panel_rows)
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
