//! What a run gives.

use septum_core::lang::did_you_mean;
use septum_core::{Result, bail};
use septum_sdk::{Cell, Table};

use crate::plan::{Plan, PlannedOutput};

/// The output tables of a run.
#[derive(Debug, Clone)]
pub struct Outputs {
    tables: Vec<(String, Table)>,
    /// For each table, what the workflow counts in it.
    counts: Vec<Vec<Count>>,
    panels: Vec<Panel>,
}

/// A figure's name, and the value that a counted row has in each of some columns.
type Count = (String, Vec<(usize, i64)>);

/// The rows behind one part of a picture.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Panel {
    /// Its heading, which may be empty.
    pub title: String,
    /// The columns along and up the page, and perhaps a third of groups.
    pub rows: Table,
    /// Whether the rows of a group are joined by a line.
    pub lines: bool,
    /// Whether the rows are marked on top of the panel before.
    pub over: bool,
}

impl Outputs {
    pub(super) fn new(
        plan: &Plan,
        table: impl Fn(&PlannedOutput) -> Result<Table>,
    ) -> Result<Self> {
        let tables = plan
            .outputs
            .iter()
            .map(|output| Ok((output.name.clone(), table(output)?)));
        let panels = plan.panels.iter().map(|panel| {
            Ok(Panel {
                title: panel.rows.name.clone(),
                rows: table(&panel.rows)?,
                lines: panel.lines,
                over: panel.over,
            })
        });
        let counts = plan
            .outputs
            .iter()
            .map(|output| output.counts.clone())
            .collect();
        Ok(Self {
            tables: tables.collect::<Result<_>>()?,
            counts,
            panels: panels.collect::<Result<_>>()?,
        })
    }

    /// The tables with their names, in the workflow's order.
    pub fn tables(&self) -> impl ExactSizeIterator<Item = (&str, &Table)> + Clone {
        self.tables
            .iter()
            .map(|(name, table)| (name.as_str(), table))
    }

    /// The table of this name.
    pub fn table(&self, name: &str) -> Result<&Table> {
        match self.tables().find(|(other, _)| *other == name) {
            Some((_, table)) => Ok(table),
            None => {
                bail!(
                    NotFound,
                    "there is no output `{name}`{}",
                    did_you_mean(name, self.tables().map(|table| table.0))
                )
            }
        }
    }

    /// The panels of the picture, if the engine was asked for them.
    #[doc(hidden)]
    pub fn panels(&self) -> &[Panel] {
        &self.panels
    }

    /// Figures for a summary: each table's rows, unless a count has its name, and what the workflow counts in it.
    pub fn counts(&self) -> Result<Vec<(String, usize)>> {
        let mut figures = Vec::new();
        for ((name, table), counts) in self.tables.iter().zip(&self.counts) {
            if !self
                .counts
                .iter()
                .flatten()
                .any(|(figure, _)| figure == name)
            {
                figures.push((name.clone(), table.rows()));
            }
            for (figure, conditions) in counts {
                let mut matches = vec![true; table.rows()];
                for (column, value) in conditions
                    .iter()
                    .filter_map(|&(at, value)| Some((table.columns().nth(at)?.1, value)))
                {
                    column.visit(0..table.rows(), |row, cell| {
                        matches[row] &= match cell {
                            Cell::Integer(integer) => integer == value.into(),
                            other => septum_sdk::Numeric::from_cell(other) == Ok(value),
                        };
                        Ok(())
                    })?;
                }
                figures.push((
                    figure.clone(),
                    matches.into_iter().filter(|&is_match| is_match).count(),
                ));
            }
        }
        Ok(figures)
    }
}
