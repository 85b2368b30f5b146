//! Makes one output of those of all inputs. Rows are joined in the order of the inputs, and totals
//! are added.

mod exact_sum;
mod totals;

use std::collections::BTreeMap;

use parking_lot::Mutex;
use septum_core::{Error, ErrorDetail, ErrorKind, Result};
use septum_formats::{MixedTypes, concatenate, repeated_labels};
use septum_sdk::Table;

use self::totals::MergedTotals;
use super::context::RunContext;
use super::inputs::Input;
use super::publish::Publication;
use super::report::Finished;
use crate::plan::{OutputColumn, Plan, PlannedOutput};
use crate::{Outputs, Prepared};

/// The column of joined rows that names the input which each is from.
pub(super) const SOURCE_COLUMN: &str = "source";

/// It is empty until an input has been computed.
#[derive(Default)]
pub(super) struct Merger(Mutex<Option<Merged>>);

struct Merged {
    /// That of the input which came first, like `first_input`.
    prepared: Prepared,
    first_input: String,
    /// One for each output, and then one for each panel.
    tables: Vec<MergedTable>,
}

struct MergedTable {
    names: Vec<String>,
    rows: MergedRows,
}

enum MergedRows {
    /// By the index of their input.
    Joined(BTreeMap<usize, Table>),
    Added(MergedTotals),
}

impl Merger {
    /// Whether no input has been added yet.
    pub fn is_empty(&self) -> bool {
        self.0.lock().is_none()
    }

    /// Adds the outputs of the input at `index`. If they do not fit, nothing of them is added.
    pub fn add(
        &self,
        index: usize,
        name: &str,
        prepared: &Prepared,
        outputs: &Outputs,
    ) -> Result<()> {
        let mut merged = self.0.lock();
        let merged = merged.get_or_insert_with(|| Merged::new(name, prepared, outputs));

        let plan = prepared.plan();
        for (output, known) in plan.results().zip(&merged.tables) {
            let names = required_names(plan, output);
            if names.len() != known.names.len()
                || !names.iter().all(|name| known.names.contains(name))
            {
                return Err(Error::from(MergeError::OtherColumns {
                    output: output.name.clone(),
                    columns: names,
                    other_columns: known.names.clone(),
                    other_input: merged.first_input.clone(),
                }));
            }
        }

        for ((table, totals), known) in outputs.results().zip(&mut merged.tables) {
            match (&mut known.rows, totals) {
                (MergedRows::Added(sums), Some(totals)) => sums.add(table, totals)?,
                // The next inputs need the device's memory.
                (MergedRows::Joined(tables), _) => {
                    drop(tables.insert(index, table.copy_to_heap()?))
                }
                (MergedRows::Added(_), None) => unreachable!("the workflow decides what is added"),
            }
        }
        Ok(())
    }

    /// Writes the merged files, and tells of the tables' files and counts.
    pub fn publish(&self, cx: &RunContext<'_>) -> Result<Finished> {
        let Some(Merged {
            prepared, tables, ..
        }) = self.0.lock().take()
        else {
            return Ok(Finished::default());
        };
        let plan = prepared.plan();
        let mut tables = tables.into_iter().enumerate();
        let outputs = Outputs::new(plan, |output| {
            let (index, table) = tables.next().expect("there is one for each result");
            let is_panel = index >= plan.outputs.len();
            let table = match table.rows {
                MergedRows::Added(totals) => totals.to_table(),
                MergedRows::Joined(parts) => join(&parts, &cx.inputs, !is_panel),
            };
            let in_output = |error: Error| error.context(format_args!("output `{}`", output.name));
            Ok((table.map_err(in_output)?, None))
        })?;
        cx.observer.computed(&outputs);

        let files = cx.names.files(&Input::Merged, 0);
        let mut publication = Publication::new(cx, &prepared, &files, None);
        publication.check_replacing()?;
        let mut finished = Finished::default();
        let set = publication.write(&outputs, &mut finished)?;
        for outcome in cx.options.publisher.publish(vec![set]) {
            outcome?;
        }
        finished.counts = outputs.counts()?;
        Ok(finished)
    }
}

/// Refuses, before the work is done, what would keep the merged files from being written.
pub(super) fn check_outputs(cx: &RunContext<'_>, prepared: &Prepared) -> Result<()> {
    let plan = prepared.plan();
    for output in plan.outputs.iter().filter(|output| output.totals.is_none()) {
        let mut names = output
            .columns
            .iter()
            .map(|&column| plan.output_name(column));
        if names.any(|name| name == SOURCE_COLUMN) {
            let output = output.name.clone();
            return Err(MergeError::HasSource { output }.into());
        }
    }
    let files = cx.names.files(&Input::Merged, 0);
    Publication::new(cx, prepared, &files, None).check_replacing()
}

impl Merged {
    fn new(input: &str, prepared: &Prepared, outputs: &Outputs) -> Self {
        let mut tables = Vec::new();
        let plan = prepared.plan();
        for ((table, totals), output) in outputs.results().zip(plan.results()) {
            tables.push(MergedTable {
                names: required_names(plan, output),
                rows: match totals {
                    Some(totals) => MergedRows::Added(MergedTotals::new(table, totals)),
                    None => MergedRows::Joined(BTreeMap::new()),
                },
            });
        }
        Self {
            prepared: prepared.clone(),
            first_input: input.to_owned(),
            tables,
        }
    }
}

/// The columns that `output` has for any values. One that is kept for its one value is not among them.
fn required_names(plan: &Plan, output: &PlannedOutput) -> Vec<String> {
    let columns = output.columns.iter();
    columns
        .filter(|column| !matches!(column, OutputColumn::Repeated { .. }))
        .map(|&column| plan.output_name(column).to_owned())
        .collect()
}

/// The rows of `parts`, which are by the index of their input, with the columns in the first's order.
fn join(parts: &BTreeMap<usize, Table>, inputs: &[Input], has_source: bool) -> Result<Table> {
    let input_names: Vec<String> = parts.keys().map(|&index| inputs[index].name()).collect();
    let mut joined = Table::new();
    if has_source {
        let rows = parts.values().map(Table::rows);
        let labels: Vec<(&str, usize)> = input_names.iter().map(String::as_str).zip(rows).collect();
        joined.push(SOURCE_COLUMN, repeated_labels(SOURCE_COLUMN, &labels)?)?;
    }

    for (position, (name, _)) in parts.values().take(1).flat_map(Table::columns).enumerate() {
        // The position comes first, since two columns may have one name.
        let column_of = |part: &Table| match part.columns().nth(position) {
            Some((own_name, column)) if own_name == name => Ok(column.clone()),
            _ => part.column(name).cloned(),
        };
        // A kept column is left out if any input has several values in it.
        let Ok(columns) = parts.values().map(column_of).collect::<Result<Vec<_>>>() else {
            continue;
        };
        let column = concatenate(&columns).map_err(|error| match error.downcast_ref() {
            Some(&MixedTypes { index, .. }) => {
                error.context(format_args!("{}: column `{name}`", input_names[index]))
            }
            None => error,
        })?;
        joined.push(name, column)?;
    }
    Ok(joined)
}

#[derive(Debug, thiserror::Error)]
enum MergeError {
    #[error(
        "output `{output}` cannot be merged: it has the columns `{}` here, but `{}` for `{other_input}`",
        columns.join(","),
        other_columns.join(",")
    )]
    OtherColumns {
        output: String,
        columns: Vec<String>,
        other_columns: Vec<String>,
        other_input: String,
    },
    #[error(
        "output `{output}` cannot be merged: it has a column `{SOURCE_COLUMN}`, which merging adds; \
         leave that out with `columns`"
    )]
    HasSource { output: String },
}

impl ErrorDetail for MergeError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }
}
