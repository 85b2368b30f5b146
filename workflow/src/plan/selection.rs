//! Makes columns follow the rows that a step has selected.
//!
//! A column is gathered only when a later step or an output wants it, by a step that the planner
//! adds. So a filter costs nothing for the others, and they need not be numbers.

use septum_core::{Number, Result, ScalarType};
use septum_primitives::Gather;
use septum_sdk::{Context, Input, Need, Output, Setup, Stage, TextKind, with_type};

use super::graph::{ColumnLocation, ColumnRef, OutputColumn, Selection, SlotId, TableId};
use super::planner::Planner;
use super::setup::StepSetup;
use super::view::ViewColumn;
use crate::placement::Placement;

// What the stage calls its columns.
const VALUES: &str = "values";
const ROWS: &str = "rows";

/// A slot that has been gathered already.
pub(super) struct Gathered {
    source: SlotId,
    rows: TableId,
    result: SlotId,
}

impl Planner<'_> {
    /// A column with the values that `seen` stands for, for a step that has `need` and `placement`.
    pub fn gather(
        &mut self,
        seen: ViewColumn,
        need: Need,
        placement: Placement,
    ) -> Result<ColumnRef> {
        if !seen.is_selected() {
            return Ok(seen.column);
        }
        let source = match seen.column.location {
            ColumnLocation::Slot(slot) => slot,
            ColumnLocation::Host(_) => {
                let lenient = self.need_before_selection(seen.column, need);
                self.plan.slot_for(seen.column, lenient, placement)
            }
        };
        let slot = self.gather_slot(source, seen.aligned_with, seen.rows)?;
        Ok(ColumnRef::slot(seen.rows, slot))
    }

    /// How a column is read whose selected rows must meet `need`. The others need not.
    fn need_before_selection(&self, column: ColumnRef, need: Need) -> Need {
        let own_type = self
            .plan
            .column_type(column)
            .filter(|_| self.plan.text_kind(column) != Some(TextKind::Numbers));
        match (own_type, need.type_for(None)) {
            (Some(ty), _) => Need::Numbers(ty),
            (None, ty) if ty.is_float() => Need::Numbers(ty),
            (None, _) => Need::Key,
        }
    }

    /// Where an output gets the values that `seen` stands for.
    pub fn output_column(&mut self, seen: ViewColumn) -> Result<OutputColumn> {
        let table = seen.column.table;
        Ok(match seen.column.location {
            ColumnLocation::Host(position) if seen.is_selected() => OutputColumn::Selected {
                table,
                position,
                rows: self.selected_rows(seen.aligned_with, seen.rows)?,
            },
            ColumnLocation::Host(position) => OutputColumn::Carried { table, position },
            ColumnLocation::Slot(slot) if seen.is_selected() => {
                OutputColumn::Slot(self.gather_slot(slot, seen.aligned_with, seen.rows)?)
            }
            ColumnLocation::Slot(slot) => OutputColumn::Slot(slot),
        })
    }

    /// The slot that has, for each row of `selected`, the row of `original` that it is.
    fn selected_rows(&mut self, original: TableId, selected: TableId) -> Result<SlotId> {
        let Selection { parent, rows } = self.selection(selected);
        if parent == original {
            return Ok(rows);
        }
        let parents_rows = self.selected_rows(original, parent)?;
        self.gather_slot(parents_rows, parent, selected)
    }

    fn selection(&self, table: TableId) -> Selection {
        self.plan.tables[table]
            .selection
            .expect("a view's rows descend from those of its columns")
    }

    /// The values of `source`, which has the rows of `original`, for those of `selected`.
    fn gather_slot(
        &mut self,
        source: SlotId,
        original: TableId,
        selected: TableId,
    ) -> Result<SlotId> {
        let is_same = |done: &&Gathered| done.source == source && done.rows == selected;
        if let Some(done) = self.gathered.iter().find(is_same) {
            return Ok(done.result);
        }
        let rows = self.selected_rows(original, selected)?;

        // It counts as a part of the step that selected, and runs where the values are.
        let plan = &self.plan;
        let selecting_step = plan.producer(self.selection(selected).rows);
        let origin = plan.steps[selecting_step.expect("a step selects")]
            .origin
            .clone();
        let values = ColumnRef::slot(plan.table_of(source), source);
        let slot = plan.slots[source].clone();

        let mut host = StepSetup::new(self, origin, selected, slot.placement);
        host.bound_columns = vec![(VALUES, values), (ROWS, ColumnRef::slot(selected, rows))];
        let stage = prepare_gather(&mut Setup::new(&mut host), slot.ty)?;
        let result = host.finish(stage)[0];
        self.plan.slots[result].name = slot.name;

        self.gathered.push(Gathered {
            source,
            rows: selected,
            result,
        });
        Ok(result)
    }
}

fn prepare_gather(setup: &mut Setup<'_>, ty: ScalarType) -> Result<Box<dyn Stage>> {
    with_type!(ty, T => Ok(Box::new(GatherColumn::<T>::prepare(setup)?)))
}

struct GatherColumn<T> {
    values: Input<T>,
    rows: Input<u32>,
    gathered: Output<T>,
    gather: Gather<T>,
}

impl<T: Number> Stage for GatherColumn<T> {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        setup.replayable();
        Ok(Self {
            values: setup.input(VALUES)?,
            rows: setup.input(ROWS)?,
            gathered: setup.output(VALUES)?,
            gather: Gather::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let gathered = self
            .gather
            .run(cx, &cx.input(self.values)?, &cx.input(self.rows)?)?;
        cx.output(self.gathered, &gathered)
    }
}
