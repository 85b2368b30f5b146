//! Which columns leave a run: the output tables, and the rows behind the picture.

use septum_core::{Result, bail};
use septum_sdk::Parameters;

use super::{Origin, Place, Plan, check_table_name, is_on};
use crate::definition::{Output, Plot};
use crate::schema::same_name;
use crate::workflow::Loaded;
use crate::{INPUT_TABLE, Keep};

/// A table's index, and a place in that table.
type ColumnRef = (usize, Place);

pub(crate) struct PlannedOutput {
    pub name: String,
    pub table: usize,
    pub columns: Vec<ColumnRef>,
    /// Each figure's name, and the value that a counted row has in each of some of `columns`.
    pub counts: Vec<(String, Vec<(usize, i64)>)>,
}

pub(crate) struct PlannedPanel {
    /// The title, and the columns `x`, `y` and perhaps `group`.
    pub rows: PlannedOutput,
    pub lines: bool,
    pub over: bool,
}

impl Plan {
    /// The columns that steps added to a table, less those that later ones hide.
    fn added(&self, table: usize) -> Vec<ColumnRef> {
        let added = &self.tables[table].added;
        let is_hidden = |at: usize| {
            added[at + 1..]
                .iter()
                .any(|later| same_name(&later.0, &added[at].0))
        };
        (0..added.len())
            .filter(|&at| !is_hidden(at))
            .map(|at| (table, Place::Slot(added[at].1)))
            .collect()
    }

    pub(super) fn add_outputs(
        &mut self,
        workflow: &Loaded,
        keep: &Keep,
        parameters: &Parameters,
    ) -> Result<()> {
        for (name, output) in &workflow.definition.outputs {
            if is_on(workflow, output.when.as_ref(), parameters)? {
                let planned = self
                    .output(name, output)
                    .map_err(|error| error.context(format_args!("output `{name}`")));
                self.outputs
                    .push(planned.map_err(|error| workflow.at(output.offset(), &error))?);
            }
        }
        if self.outputs.is_empty() {
            bail!(
                InvalidInput,
                "workflow `{}` has no output with these parameters",
                workflow.file.name()
            );
        }
        self.keep(keep)
    }

    fn output(&self, name: &str, output: &Output) -> Result<PlannedOutput> {
        check_table_name(name)?;
        let table = output
            .table
            .as_ref()
            .map_or(Ok(self.table(name).unwrap_or(0)), |table| self.table(table))?;
        let columns = match &output.columns {
            Some(names) => names
                .iter()
                .map(|name| self.column(table, name))
                .collect::<Result<_>>()?,
            None => self.added(table),
        };
        if columns.is_empty() {
            bail!(
                InvalidInput,
                "no step adds a column to `{}`; name some with `columns`",
                self.tables[table].name
            );
        }
        let condition = |(name, value): (&String, &i64)| {
            let column = self.column(table, name)?;
            match columns.iter().position(|other| *other == column) {
                Some(index) => Ok((index, *value)),
                None => bail!(
                    InvalidInput,
                    "`counts` reads `{name}`, which is not among its columns"
                ),
            }
        };
        let counts = output.counts.iter().map(|(name, all)| {
            Ok((
                name.clone(),
                all.iter().map(condition).collect::<Result<_>>()?,
            ))
        });
        let counts = counts.collect::<Result<_>>()?;
        Ok(PlannedOutput {
            name: name.to_owned(),
            table,
            columns,
            counts,
        })
    }

    /// Puts columns of the input before those of each output that has the input's rows.
    fn keep(&mut self, keep: &Keep) -> Result<()> {
        let schema = &self.tables[0].schema;
        let kept: Vec<usize> = match keep {
            Keep::Nothing => return Ok(()),
            // A column with no name is the index that pandas writes, or comes from a separator that ends each line.
            Keep::All => schema
                .columns()
                .enumerate()
                .filter(|(_, column)| !column.0.is_empty())
                .map(|(at, _)| at)
                .collect(),
            Keep::Columns(names) => names
                .iter()
                .map(|name| schema.position(name))
                .collect::<Result<_>>()?,
        };
        if !self.outputs.iter().any(|output| output.table == 0) {
            bail!(
                InvalidArgument,
                "no output has the rows of `{INPUT_TABLE}`, so none can keep its columns"
            );
        }
        let (mut outputs, mut notes) = (std::mem::take(&mut self.outputs), Vec::new());
        for output in outputs.iter_mut().filter(|output| output.table == 0) {
            let name = |&(table, place): &ColumnRef| self.describe(table, place).0;
            let kept = kept.iter().map(|&column| (0, Place::Host(column)));
            let (hidden, kept): (Vec<_>, Vec<_>) = kept.partition(|kept| {
                output
                    .columns
                    .iter()
                    .any(|own| same_name(name(own), name(kept)))
            });
            notes.extend(hidden.iter().filter(|hidden| !output.columns.contains(hidden)).map(|hidden| {
                format!(
                    "the input's `{}` is not kept in `{}`, which has a new column of that name",
                    name(hidden),
                    output.name
                )
            }));
            output
                .counts
                .iter_mut()
                .flat_map(|count| &mut count.1)
                .for_each(|condition| condition.0 += kept.len());
            output.columns.splice(..0, kept);
        }
        self.outputs = outputs;
        self.notes.extend(notes);
        Ok(())
    }

    pub(super) fn add_panels(&mut self, workflow: &Loaded) -> Result<()> {
        for plot in &workflow.definition.plots {
            self.panels.push(
                self.panel(plot)
                    .map_err(|error| workflow.at(plot.offset(), &error))?,
            );
        }
        if self.panels.is_empty() {
            self.panels.push(self.panel(&Plot::default())?);
        }
        Ok(())
    }

    fn panel(&self, plot: &Plot) -> Result<PlannedPanel> {
        let table = plot.table.as_ref().map_or(Ok(0), |name| self.table(name))?;
        let named = |name: &Option<String>| {
            name.as_ref()
                .map(|name| self.column(table, name))
                .transpose()
        };
        let is_integer = |&(table, place): &ColumnRef| {
            self.describe(table, place)
                .1
                .is_some_and(|ty| !ty.is_float())
        };
        let group = named(&plot.group)?.or_else(|| {
            self.added(table)
                .into_iter()
                .find(is_integer)
                .filter(|_| plot.x.is_none())
        });
        let read = match group {
            Some((_, Place::Slot(slot))) => self
                .maker(slot)
                .map_or(&[][..], |step| &self.steps[step].inputs),
            _ => &[],
        };
        let mut floats = read
            .iter()
            .filter(|&&slot| self.slots[slot].ty.is_float())
            .map(|&slot| match self.slots[slot].origin {
                Origin::Host { table, column } => (table, Place::Host(column)),
                Origin::Converted(made) => (table, Place::Slot(made)),
                Origin::Step(_) => (table, Place::Slot(slot)),
            });
        let (first, second) = (floats.next(), floats.next());
        let (Some(x), Some(y)) = (
            named(&plot.x)?.or(first),
            named(&plot.y)?.or(second).or(group),
        ) else {
            bail!(
                InvalidInput,
                "it is not clear what to draw; give the workflow a `[[plots]]` entry with `x` and `y`"
            );
        };
        let (name, columns) = (
            plot.title.clone().unwrap_or_default(),
            [x, y].into_iter().chain(group).collect(),
        );
        Ok(PlannedPanel {
            rows: PlannedOutput {
                name,
                table,
                columns,
                counts: Vec::new(),
            },
            lines: plot.lines,
            over: plot.over,
        })
    }
}
