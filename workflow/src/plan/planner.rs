//! A plan under construction, and the lookup of its tables and columns by name.

use std::cell::Cell;

use septum_core::lang::did_you_mean;
use septum_core::{Error, ErrorKind, Result};
use septum_sdk::{Parameters, missing_column};

use super::error::{Phase, PlanError, PlanFailure};
use super::graph::{ColumnRef, Plan, PlannedTable, TableId};
use super::settings::PlanSettings;
use crate::schema::{AmbiguousColumn, eq_ignore_case};
use crate::workflow::check_table_name;
use crate::{Schema, Workflow};

pub(super) struct Planner<'a> {
    pub workflow: &'a Workflow,
    pub settings: &'a PlanSettings,
    /// With their defaults.
    pub parameters: &'a Parameters,
    pub plan: Plan,
    phase: Phase,
    /// The table whose columns were listed last, if nothing has been looked up since.
    ///
    /// An error about a missing column lists those that are there. So this says which table such
    /// an error is about, even if a stage has made it.
    last_listed: Cell<Option<TableId>>,
}

/// Why a name picks no column.
pub(super) enum LookupError<'n> {
    Missing {
        table: TableId,
        name: &'n str,
    },
    Ambiguous {
        table: TableId,
        source: AmbiguousColumn,
    },
}

impl<'a> Planner<'a> {
    pub fn new(
        workflow: &'a Workflow,
        settings: &'a PlanSettings,
        parameters: &'a Parameters,
    ) -> Self {
        Self {
            workflow,
            settings,
            parameters,
            plan: Plan::default(),
            phase: Phase::Arguments,
            last_listed: Cell::new(None),
        }
    }

    pub fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.begin_lookup();
    }

    /// Notes that whatever is not found next is not a column of the table that was listed last.
    pub fn begin_lookup(&self) {
        self.last_listed.set(None);
    }

    /// The failure of a plan that `error` has just ended.
    pub fn failure(&self, error: Error) -> PlanFailure {
        PlanFailure {
            phase: self.phase,
            lacks_input_column: error.kind() == ErrorKind::NotFound
                && self.last_listed.get() == Some(Plan::INPUT),
            error,
        }
    }

    pub fn add_table(&mut self, name: &str, schema: Schema) -> Result<TableId> {
        check_table_name(name)?;
        let name = name.to_owned();
        if self.find_table(&name).is_some() {
            return Err(PlanError::DuplicateTable { name }.into());
        }

        self.plan.tables.push(PlannedTable {
            name,
            schema,
            added: Vec::new(),
        });
        Ok(self.plan.tables.len() - 1)
    }

    /// The table that has this name, in any letter case.
    pub fn find_table(&self, name: &str) -> Option<TableId> {
        self.plan
            .tables
            .iter()
            .position(|table| eq_ignore_case(&table.name, name))
    }

    /// Like [`Planner::find_table`], for a table that must exist.
    pub fn table(&self, name: &str) -> Result<TableId> {
        self.begin_lookup();
        self.find_table(name).ok_or_else(|| {
            let known = self.plan.tables.iter().map(|table| &table.name);
            Error::from(PlanError::UnknownTable {
                name: name.to_owned(),
                suggestion: did_you_mean(name, known),
            })
        })
    }

    /// The table that a key `table` names, or the input if the key is left out.
    pub fn table_or_input(&self, name: Option<&String>) -> Result<TableId> {
        match name {
            Some(name) => self.table(name),
            None => Ok(Plan::INPUT),
        }
    }

    /// Finds `NAME` in `table`, or else `TABLE.NAME`.
    pub fn find_column<'n>(
        &self,
        table: TableId,
        name: &'n str,
    ) -> Result<ColumnRef, LookupError<'n>> {
        let found = self.find_column_in(table, name);
        if found.is_err()
            && let Some((table_name, column_name)) = name.split_once('.')
            && let Some(named_table) = self.find_table(table_name)
        {
            return self.find_column_in(named_table, column_name);
        }
        found
    }

    /// An exact spelling wins over one in another letter case. Among equals the latest column does.
    fn find_column_in<'n>(
        &self,
        table: TableId,
        name: &'n str,
    ) -> Result<ColumnRef, LookupError<'n>> {
        let PlannedTable { schema, added, .. } = &self.plan.tables[table];

        if let Some(column) = added.iter().rfind(|column| column.hides(name)) {
            return Ok(ColumnRef::slot(table, column.slot));
        }
        if !schema.contains_exactly(name)
            && let Some(column) = added
                .iter()
                .rfind(|column| eq_ignore_case(&column.name, name))
        {
            return Ok(ColumnRef::slot(table, column.slot));
        }
        match schema.find(name) {
            Ok(Some(position)) => Ok(ColumnRef::host(table, position)),
            Ok(None) => Err(LookupError::Missing { table, name }),
            Err(source) => Err(LookupError::Ambiguous { table, source }),
        }
    }

    /// Like [`Planner::find_column`], for a column that must exist.
    pub fn column(&self, table: TableId, name: &str) -> Result<ColumnRef> {
        self.begin_lookup();
        self.find_column(table, name).map_err(|error| match error {
            LookupError::Missing { table, name } => {
                self.in_table(table, missing_column(name, self.list_columns(table)))
            }
            LookupError::Ambiguous { table, source } => self.in_table(table, source.into()),
        })
    }

    /// The position of a column that the input had before the first step.
    pub fn input_position(&self, name: &str) -> Result<usize> {
        let schema = self.plan.input_schema();
        schema.find(name)?.ok_or_else(|| {
            self.last_listed.set(Some(Plan::INPUT));
            missing_column(name, schema.names())
        })
    }

    /// The names of all of a table's columns so far.
    pub fn list_columns(&self, table: TableId) -> impl Iterator<Item = &str> {
        self.last_listed.set(Some(table));

        let PlannedTable { schema, added, .. } = &self.plan.tables[table];
        let added_names = added.iter().map(|column| column.name.as_str());
        schema.names().chain(added_names)
    }

    /// The columns that steps have added to a table, except those that later ones hide.
    pub fn added_columns(&self, table: TableId) -> Vec<ColumnRef> {
        let added = &self.plan.tables[table].added;
        let mut visible = Vec::new();
        for (index, column) in added.iter().enumerate() {
            let later_columns = &added[index + 1..];
            if !later_columns.iter().any(|later| later.hides(&column.name)) {
                visible.push(ColumnRef::slot(table, column.slot));
            }
        }
        visible
    }

    /// Puts the table's name before an error, unless it is the input, which the caller names.
    fn in_table(&self, table: TableId, error: Error) -> Error {
        if table == Plan::INPUT {
            return error;
        }
        error.context(format_args!("table `{}`", self.plan.tables[table].name))
    }
}
