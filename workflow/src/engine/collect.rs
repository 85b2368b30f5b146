//! Makes a run's output tables of the columns that it has downloaded, and of those that it carries.

use septum_core::Result;
use septum_sdk::{Column, Strings, Table};

use super::error::EngineError;
use super::executor::Executor;
use super::outputs::{Outputs, Totals};
use crate::only_value::{Distinct, distinct_values};
use crate::plan::{OutputColumn, Plan, PlannedOutput, TableId};

impl Executor<'_> {
    /// The outputs, once the streams have finished.
    pub fn collect_outputs(&mut self) -> Result<Outputs> {
        Outputs::new(self.plan, |output| {
            Ok((self.output_table(output)?, self.totals(output)?))
        })
    }

    fn output_table(&mut self, output: &PlannedOutput) -> Result<Table> {
        let plan = self.plan;
        let mut table = Table::with_rows(self.tables.rows(output.table, &self.streams)?);
        for &column in &output.columns {
            let values = match column {
                OutputColumn::Slot(slot) => self.downloaded_column(slot)?,
                OutputColumn::Carried { table, position } => {
                    self.carried_column(table, position)?
                }
                OutputColumn::Selected {
                    table,
                    position,
                    rows,
                } => {
                    let rows = self.downloaded_column(rows)?.to_vec()?;
                    self.carried_column(table, position)?.take(&rows)?
                }
                OutputColumn::Repeated { position } => {
                    match self.repeated(position, table.rows())? {
                        Some(values) => values,
                        None => continue,
                    }
                }
            };
            table.push(plan.output_name(column), values)?;
        }
        Ok(table)
    }

    fn totals(&mut self, output: &PlannedOutput) -> Result<Option<Totals>> {
        let Some(planned) = &output.totals else {
            return Ok(None);
        };
        let mut sums = Vec::new();
        for terms in &planned.sums {
            sums.push((terms.column.clone(), self.downloaded_column(terms.slot)?));
        }
        Ok(Some(Totals {
            keys: planned.keys.clone(),
            counts: planned.counts.clone(),
            sums,
        }))
    }

    /// The one value of the input's column at `position`, `rows` times, if it has just one.
    fn repeated(&self, position: usize, rows: usize) -> Result<Option<Column>> {
        let plan = self.plan;
        let column = self.carried_column(Plan::INPUT, position)?;
        match distinct_values(&column)? {
            Distinct::One(_) => column.take(&vec![0; rows]).map(Some),
            Distinct::NoRows if rows == 0 => Ok(Some(column)),
            Distinct::NoRows => {
                let mut blanks = Strings::default();
                (0..rows).for_each(|_| blanks.push(""));
                Ok(Some(blanks.into()))
            }
            Distinct::Several(_)
                if plan
                    .outputs
                    .iter()
                    .any(|own| plan.has_input_rows(own.table)) =>
            {
                Ok(None)
            }
            Distinct::Several(_) => {
                let column = plan.input_schema().name(position).to_owned();
                Err(EngineError::NowhereToKeep { column }.into())
            }
        }
    }

    /// A column of the input or of a side table that goes to an output as it is.
    fn carried_column(&self, table: TableId, position: usize) -> Result<Column> {
        let attempt = self.attempt;
        let column = if table == Plan::INPUT {
            let mut columns = attempt.loaded.wanted.iter().zip(attempt.input);
            columns
                .find(|(wanted, _)| wanted.position == position && wanted.need.is_none())
                .map(|(_, column)| column.clone())
        } else {
            attempt.bindings.tables[table - Plan::FIRST_SIDE_TABLE].carried_column(position)
        };
        column.ok_or_else(|| EngineError::CarriedColumnNotRead { position }.into())
    }
}
