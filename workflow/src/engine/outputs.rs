//! The tables that a run gives.

use septum_core::lang::did_you_mean;
use septum_core::{Error, Result};
use septum_sdk::{Cell, Column, Numeric, Table, with_type};

use super::error::EngineError;
use crate::plan::{Plan, PlannedOutput, RowCount};

/// The output tables of a run.
#[derive(Debug, Clone)]
pub struct Outputs {
    tables: Vec<OutputTable>,
    panels: Vec<Panel>,
    /// For each table and then each panel, if outputs are merged and it holds totals.
    totals: Vec<Option<Totals>>,
}

#[derive(Debug, Clone)]
struct OutputTable {
    name: String,
    table: Table,
    /// What the workflow counts in it.
    counts: Vec<RowCount>,
}

/// The rows behind one panel of a plot.
#[derive(Debug, Clone)]
pub struct Panel {
    /// Its heading, which may be empty.
    pub title: String,
    /// The columns `x` and `y`, and perhaps a third of groups. For bars they are the edges and the
    /// heights.
    pub rows: Table,
    /// How the rows are drawn.
    pub marks: Marks,
    /// Whether the rows are marked on top of the panel before.
    pub over: bool,
}

/// How the rows of a [`Panel`] are drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Marks {
    /// Each is a dot.
    Dots,
    /// Those of a group are also joined by a line.
    Lines,
    /// Each is a bin of a histogram.
    Bars,
}

/// What merging needs to know of a table whose rows are added.
#[derive(Debug, Clone)]
pub(crate) struct Totals {
    pub keys: Vec<String>,
    /// The columns of integers that are added.
    pub counts: Vec<String>,
    /// Each column of sums, with what it was rounded from: equally many terms for each row.
    pub sums: Vec<(String, Column)>,
}

impl Outputs {
    /// The outputs and panels of `plan`. `collect` gives each one's columns, and its totals.
    pub(crate) fn new(
        plan: &Plan,
        mut collect: impl FnMut(&PlannedOutput) -> Result<(Table, Option<Totals>)>,
    ) -> Result<Self> {
        let mut totals = Vec::new();
        let mut make_table = |output| {
            let (table, own_totals) = collect(output)?;
            totals.push(own_totals);
            Ok::<_, Error>(table)
        };

        let mut tables = Vec::with_capacity(plan.outputs.len());
        for output in &plan.outputs {
            tables.push(OutputTable {
                name: output.name.clone(),
                table: make_table(output)?,
                counts: output.counts.clone(),
            });
        }

        let mut panels = Vec::with_capacity(plan.panels.len());
        for panel in &plan.panels {
            panels.push(Panel {
                title: panel.rows.name.clone(),
                rows: make_table(&panel.rows)?,
                marks: panel.marks,
                over: panel.over,
            });
        }
        Ok(Self {
            tables,
            panels,
            totals,
        })
    }

    /// Each table and then the rows of each panel, with their totals if they are added.
    pub(crate) fn results(&self) -> impl Iterator<Item = (&Table, Option<&Totals>)> {
        let tables = self.tables.iter().map(|output| &output.table);
        let panel_rows = self.panels.iter().map(|panel| &panel.rows);
        tables
            .chain(panel_rows)
            .zip(self.totals.iter().map(Option::as_ref))
    }

    /// The tables with their names, in the workflow's order.
    pub fn tables(&self) -> impl ExactSizeIterator<Item = (&str, &Table)> + Clone {
        self.tables
            .iter()
            .map(|output| (output.name.as_str(), &output.table))
    }

    /// The table of this name.
    pub fn table(&self, name: &str) -> Result<&Table> {
        if let Some(output) = self.tables.iter().find(|output| output.name == name) {
            return Ok(&output.table);
        }
        let known = self.tables.iter().map(|output| &output.name);
        Err(Error::from(EngineError::UnknownOutput {
            name: name.to_owned(),
            suggestion: did_you_mean(name, known),
        }))
    }

    /// The panels of the plot, if the engine was asked for them.
    pub fn panels(&self) -> &[Panel] {
        &self.panels
    }

    /// Named numbers for a summary: each table's rows, and what the workflow counts in it. A count
    /// that has a table's name takes the place of that table's rows.
    pub fn counts(&self) -> Result<Vec<(String, usize)>> {
        let mut counts = Vec::new();
        for output in &self.tables {
            if !self.has_count(&output.name) {
                counts.push((output.name.clone(), output.table.rows()));
            }
            for count in &output.counts {
                counts.push((count.name.clone(), count_rows(&output.table, count)?));
            }
        }
        Ok(counts)
    }

    fn has_count(&self, name: &str) -> bool {
        self.tables
            .iter()
            .flat_map(|output| &output.counts)
            .any(|count| count.name == name)
    }
}

/// How many rows of `table` meet all conditions of `count`.
fn count_rows(table: &Table, count: &RowCount) -> Result<usize> {
    let mut is_match = vec![true; table.rows()];
    for condition in &count.conditions {
        let column = table.column(&condition.column)?;
        if let Some(ty) = column.ty().filter(|ty| !ty.is_float()) {
            column.with_bytes(|bytes| {
                with_type!(ty, T => {
                    let values: &[T] = bytemuck::cast_slice(bytes);
                    let wanted = T::from_cell(Cell::Integer(condition.value.into())).ok();
                    for (is_match, &value) in is_match.iter_mut().zip(values) {
                        *is_match &= Some(value) == wanted;
                    }
                })
            })?;
            continue;
        }
        column.visit(0..table.rows(), |row, cell| {
            is_match[row] &= i64::from_cell(cell) == Ok(condition.value);
            Ok(())
        })?;
    }
    Ok(is_match.into_iter().filter(|&is_match| is_match).count())
}
