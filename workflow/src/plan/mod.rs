//! A workflow for one input schema and one set of parameters: which columns exist, and which step makes and reads each.
//!
//! Making a plan needs no device and no data, so every fault that it finds is found before any work starts.

mod outputs;
mod setup;

pub(crate) use outputs::{PlannedOutput, PlannedPanel};
use septum_core::lang::did_you_mean;
use septum_core::{Constants, Result, ScalarType, bail};
use septum_sdk::{FromParameter, Parameters, Stage};

use crate::definition::{At, Placement, Value};
use crate::schema::{position, same_name};
use crate::workflow::Loaded;
use crate::{INPUT_TABLE, Keep, Schema, Wanted};

/// A column in one type and on one device. Its values are made once in a run.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Slot {
    pub name: String,
    pub ty: ScalarType,
    pub placement: Placement,
    pub origin: Origin,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// A column of the input, or of a side table.
    Host { table: usize, column: usize },
    /// What the step at this place in the plan makes.
    Step(usize),
    /// Another slot, by way of the host.
    Converted(usize),
}

/// Where a column of a table is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Place {
    /// At this position in the table's schema.
    Host(usize),
    Slot(usize),
}

pub(crate) struct PlannedTable {
    pub name: String,
    /// What the table has before the first step.
    pub schema: Schema,
    /// What the steps add, by name, with its slot. A later column hides an earlier one of its name.
    pub added: Vec<(String, usize)>,
}

pub(crate) struct PlannedStep {
    /// Its place in the file.
    pub index: usize,
    pub stage: Box<dyn Stage>,
    pub table: usize,
    pub placement: Placement,
    /// Each with the number that the stage knows it by.
    pub kernels: Vec<(u32, String, Constants)>,
    pub inputs: Vec<usize>,
    /// Each slot with its table.
    pub outputs: Vec<(usize, usize)>,
    /// The earlier steps whose columns it reads.
    pub after: Vec<usize>,
}

/// What an engine asks of each plan.
#[derive(Debug, Clone, Default)]
pub(crate) struct Request {
    pub side_tables: Vec<(String, Schema)>,
    pub keep: Keep,
    pub plots: bool,
    /// Whether the device is itself the CPU device, so that placing a step there changes nothing.
    pub is_on_cpu: bool,
}

#[derive(Default)]
pub(crate) struct Plan {
    /// The input, the side tables, and then those that steps make.
    pub tables: Vec<PlannedTable>,
    pub slots: Vec<Slot>,
    pub steps: Vec<PlannedStep>,
    pub outputs: Vec<PlannedOutput>,
    pub panels: Vec<PlannedPanel>,
    pub notes: Vec<String>,
}

impl Plan {
    /// `parameters` have their defaults already.
    pub fn new(
        workflow: &Loaded,
        request: &Request,
        schema: &Schema,
        parameters: &Parameters,
    ) -> Result<Self> {
        let mut plan = Self::default();
        plan.add_table(INPUT_TABLE, schema.clone())?;
        for (name, schema) in &request.side_tables {
            plan.add_table(name, schema.clone())?;
        }
        for (index, step) in workflow.definition.steps.iter().enumerate() {
            if is_on(workflow, step.when.as_ref(), parameters)? {
                let placement = if request.is_on_cpu {
                    Placement::Default
                } else {
                    step.backend
                };
                plan.add_step(workflow, index, placement, parameters)
                    .map_err(|error| workflow.in_step(index, &error))?;
            }
        }
        plan.add_outputs(workflow, &request.keep, parameters)?;
        if request.plots {
            plan.add_panels(workflow)?;
        }
        Ok(plan)
    }

    fn add_table(&mut self, name: &str, schema: Schema) -> Result<usize> {
        check_table_name(name)?;
        if self.table(name).is_ok() {
            bail!(
                InvalidInput,
                "there is a table `{name}` already; choose another name"
            );
        }
        self.tables.push(PlannedTable {
            name: name.to_owned(),
            schema,
            added: Vec::new(),
        });
        Ok(self.tables.len() - 1)
    }

    fn table(&self, name: &str) -> Result<usize> {
        match self
            .tables
            .iter()
            .position(|table| same_name(&table.name, name))
        {
            Some(index) => Ok(index),
            None => bail!(
                NotFound,
                "there is no table `{name}`{}",
                did_you_mean(name, self.tables.iter().map(|table| &table.name))
            ),
        }
    }

    /// Finds `NAME` in the table `own`, or else `TABLE.NAME`. Gives its table too.
    fn column(&self, own: usize, name: &str) -> Result<(usize, Place)> {
        let in_table = |table: usize, name: &str| {
            let PlannedTable { schema, added, .. } = &self.tables[table];
            if let Some(&(_, slot)) = added.iter().rfind(|(other, _)| same_name(other, name)) {
                return Ok((table, Place::Slot(slot)));
            }
            let names = schema
                .columns()
                .map(|column| column.0)
                .chain(added.iter().map(|column| column.0.as_str()));
            position(names, name)
                .map(|column| (table, Place::Host(column)))
                .map_err(|error| match table {
                    0 => error,
                    _ => error.context(format_args!("table `{}`", self.tables[table].name)),
                })
        };
        in_table(own, name).or_else(|error| {
            let (table, name) = name.split_once('.').ok_or(error.clone())?;
            in_table(self.table(table).map_err(|_| error)?, name)
        })
    }

    /// The name and type of a column, as its table has them.
    pub fn describe(&self, table: usize, place: Place) -> (&str, Option<ScalarType>) {
        match place {
            Place::Host(column) => self.tables[table]
                .schema
                .columns()
                .nth(column)
                .unwrap_or_default(),
            Place::Slot(slot) => (&self.slots[slot].name, Some(self.slots[slot].ty)),
        }
    }

    /// The columns of the input that a run reads, each with its position in the schema.
    pub fn wanted(&self) -> Vec<(usize, Wanted)> {
        let typed = self.slots.iter().filter_map(|slot| match slot.origin {
            Origin::Host { table: 0, column } => Some((column, Some(slot.ty))),
            _ => None,
        });
        let copied = self
            .outputs
            .iter()
            .chain(self.panels.iter().map(|panel| &panel.rows));
        let copied = copied
            .flat_map(|output| &output.columns)
            .filter_map(|column| match *column {
                (0, Place::Host(column)) => Some((column, None)),
                _ => None,
            });
        let mut wanted: Vec<(usize, Wanted)> = Vec::new();
        for (column, ty) in typed.chain(copied) {
            if !wanted
                .iter()
                .any(|(other, wanted)| (*other, wanted.ty) == (column, ty))
            {
                wanted.push((
                    column,
                    Wanted::new(self.describe(0, Place::Host(column)).0, ty),
                ));
            }
        }
        wanted
    }
}

/// A table's name becomes part of a file's name.
pub(crate) fn check_table_name(name: &str) -> Result<()> {
    if name.is_empty()
        || !name
            .chars()
            .all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
    {
        bail!(
            InvalidInput,
            "`{name}` cannot be a table's name; use letters, digits, `_` and `-`"
        );
    }
    Ok(())
}

pub(crate) fn is_on(
    workflow: &Loaded,
    when: Option<&At<Value>>,
    parameters: &Parameters,
) -> Result<bool> {
    let Some(when) = when else { return Ok(true) };
    let Some(text) = when.text(&mut |name| parameters.text(name).map(str::to_owned)) else {
        return Ok(false);
    };
    bool::from_parameter(text.trim()).ok_or_else(|| {
        let message = format!(
            "`{}` must be `true` or `false`, but is `{text}`",
            when.literal().trim_start_matches('$')
        );
        workflow.at(
            when.offset(),
            &septum_core::Error::new(septum_core::ErrorKind::InvalidArgument, message),
        )
    })
}
