//! A plan under construction, and the lookup of its tables and columns by name.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::Arc;

use septum_core::lang::did_you_mean;
use septum_core::{Error, ErrorKind, Result};
use septum_sdk::{Parameters, missing_column};

use super::continuation::EarlierStage;
use super::error::{Phase, PlanError, PlanFailure};
use super::graph::{Plan, PlannedTable, TableId};
use super::origin::StepOrigin;
use super::panels::PendingPanel;
use super::selection::Gathered;
use super::settings::PlanSettings;
use super::view::{View, ViewColumn, ViewId};
use super::warnings::NamedTable;
use crate::schema::{AmbiguousColumn, eq_ignore_case};
use crate::side_tables::missing_side_column;
use crate::workflow::check_table_name;
use crate::{Schema, Workflow};

pub(super) struct Planner<'a> {
    pub settings: &'a PlanSettings,
    pub plan: Plan,
    /// That of the workflow whose steps are being added.
    pub scope: Scope,
    pub gathered: Vec<Gathered>,
    /// Those of the nested workflows, for a plot that the outermost one leaves open.
    pub nested_panels: Vec<PendingPanel>,
    /// How many steps of any file have been reached, whatever their `when` says.
    pub steps_reached: usize,
    phase: Phase,
    /// The stored table whose columns were listed last, if nothing has been looked up since.
    ///
    /// An error about a missing column lists those that are there. So this says which table such
    /// an error is about, even if a stage has made it.
    last_listed: Cell<Option<TableId>>,
    /// The plain name that a table was last found to lack, which such an error is about.
    last_missing: RefCell<Option<String>>,
}

/// The names that one workflow's steps can use.
pub(super) struct Scope {
    pub workflow: Workflow,
    /// With their defaults.
    pub parameters: Parameters,
    /// The step that runs the workflow, unless it is the outermost.
    pub enclosing: Option<Arc<StepOrigin>>,
    pub views: Vec<View>,
    pub stages: Vec<EarlierStage>,
    /// The table that the latest step has made as its result, in place of adding to its own.
    pub last_result: Option<ViewId>,
    pub named_tables: Vec<NamedTable>,
    /// Those that a step, an output or a panel has asked for.
    pub used_views: RefCell<HashSet<ViewId>>,
}

impl Scope {
    /// The view that the workflow calls `input`.
    pub const INPUT: ViewId = 0;

    /// A scope with no tables yet.
    pub fn new(workflow: &Workflow, parameters: Parameters) -> Self {
        Self {
            workflow: workflow.clone(),
            parameters,
            enclosing: None,
            views: Vec::new(),
            stages: Vec::new(),
            last_result: None,
            named_tables: Vec::new(),
            used_views: RefCell::default(),
        }
    }

    pub fn mark_used(&self, view: ViewId) {
        self.used_views.borrow_mut().insert(view);
    }

    pub fn add_view(&mut self, view: View) -> Result<ViewId> {
        check_table_name(&view.name)?;
        if self.find_view(&view.name).is_some() {
            return Err(PlanError::DuplicateTable { name: view.name }.into());
        }
        self.views.push(view);
        Ok(self.views.len() - 1)
    }

    /// Sets each parameter that has no value and is declared as a side table's number of rows.
    pub fn take_row_counts(&mut self) {
        for (name, table) in &self.workflow.definition().tables {
            let view = self.find_view(name).map(|view| &self.views[view]);
            if let Some(parameter) = &table.rows
                && let Some(rows) = view.and_then(|view| view.stored.rows())
                && self.parameters.text(parameter).is_none()
            {
                self.parameters.set(parameter, rows);
            }
        }
    }

    /// The table that has this name, in any letter case.
    pub fn find_view(&self, name: &str) -> Option<ViewId> {
        self.views
            .iter()
            .position(|view| eq_ignore_case(&view.name, name))
    }
}

/// Why a name picks no column.
pub(super) enum LookupError<'n> {
    Missing {
        view: ViewId,
        name: &'n str,
    },
    Ambiguous {
        view: ViewId,
        source: AmbiguousColumn,
    },
}

impl<'a> Planner<'a> {
    pub fn new(scope: Scope, settings: &'a PlanSettings) -> Self {
        Self {
            settings,
            plan: Plan::default(),
            scope,
            gathered: Vec::new(),
            nested_panels: Vec::new(),
            steps_reached: 0,
            phase: Phase::Arguments,
            last_listed: Cell::new(None),
            last_missing: RefCell::default(),
        }
    }

    pub fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.begin_lookup();
    }

    /// Notes that whatever is not found next is not a column of the table that was listed last.
    pub fn begin_lookup(&self) {
        self.last_listed.set(None);
        self.last_missing.take();
    }

    /// The failure of a plan that `error` has just ended.
    pub fn failure(&self, error: Error) -> PlanFailure {
        PlanFailure {
            phase: self.phase,
            lacks_input_column: error.kind() == ErrorKind::NotFound
                && self.last_listed.get() == Some(Plan::INPUT),
            error: self.with_table_that_has_it(error),
        }
    }

    /// Adds to the error for a missing column that another table has it.
    fn with_table_that_has_it(&self, error: Error) -> Error {
        let is_of_column = error.kind() == ErrorKind::NotFound && self.last_listed.get().is_some();
        let Some(column) = self.last_missing.take().filter(|_| is_of_column) else {
            return error;
        };
        // A side table is more often looked up in than worked on.
        let has_it = |view: &&View| {
            !self.plan.is_side_table(view.rows) && matches!(view.find(&column), Ok(Some(_)))
        };
        match self.scope.views.iter().find(has_it) {
            Some(view) => Error::from(PlanError::ColumnElsewhere {
                source: error,
                table: view.name.clone(),
                column,
            }),
            None => error,
        }
    }

    /// Adds rows that no view has yet. Messages call them `name`.
    pub fn add_rows(&mut self, name: &str, schema: Schema) -> TableId {
        self.plan.tables.push(PlannedTable {
            name: name.to_owned(),
            schema,
            selection: None,
            aggregate: None,
        });
        self.plan.tables.len() - 1
    }

    /// Adds a table with rows of its own.
    pub fn add_table(&mut self, name: &str, schema: Schema) -> Result<ViewId> {
        let rows = self.add_rows(name, schema);
        self.scope.add_view(View::of_table(name, rows, &self.plan))
    }

    pub fn view(&self, view: ViewId) -> &View {
        &self.scope.views[view]
    }

    /// The table that has this name, which must exist.
    pub fn table(&self, name: &str) -> Result<ViewId> {
        self.begin_lookup();
        let view = self.scope.find_view(name).ok_or_else(|| {
            let known = self.scope.views.iter().map(|view| &view.name);
            Error::from(PlanError::UnknownTable {
                name: name.to_owned(),
                suggestion: did_you_mean(name, known),
            })
        })?;
        self.scope.mark_used(view);
        Ok(view)
    }

    /// The table that a key `table` names, or the input if the key is left out.
    pub fn table_or_input(&self, name: Option<&String>) -> Result<ViewId> {
        match name {
            Some(name) => self.table(name),
            None => Ok(Scope::INPUT),
        }
    }

    /// Finds `NAME` in `view`, or else `TABLE.NAME`.
    pub fn find_column<'n>(
        &self,
        view: ViewId,
        name: &'n str,
    ) -> Result<ViewColumn, LookupError<'n>> {
        let found = self.find_column_in(view, name);
        if found.is_err()
            && let Some((table_name, column_name)) = name.split_once('.')
            && let Some(named_view) = self.scope.find_view(table_name)
        {
            self.scope.mark_used(named_view);
            return self.find_column_in(named_view, column_name);
        }
        if let Err(LookupError::Missing { .. }) = found {
            self.last_missing.replace(Some(name.to_owned()));
        }
        found
    }

    fn find_column_in<'n>(
        &self,
        view: ViewId,
        name: &'n str,
    ) -> Result<ViewColumn, LookupError<'n>> {
        match self.view(view).find(name) {
            Ok(Some(column)) => Ok(column),
            Ok(None) => Err(LookupError::Missing { view, name }),
            Err(source) => Err(LookupError::Ambiguous { view, source }),
        }
    }

    /// Like [`Planner::find_column`], for a column that must exist.
    pub fn column(&self, view: ViewId, name: &str) -> Result<ViewColumn> {
        self.begin_lookup();
        self.find_column(view, name).map_err(|error| match error {
            LookupError::Missing { view, name }
                if self.plan.is_side_table(self.view(view).rows) =>
            {
                self.in_table(view, missing_side_column(name, self.list_columns(view)))
            }
            LookupError::Missing { view, name } => {
                self.in_table(view, missing_column(name, self.list_columns(view)))
            }
            LookupError::Ambiguous { view, source } => self.in_table(view, source.into()),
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
    pub fn list_columns(&self, view: ViewId) -> impl Iterator<Item = &str> {
        let view = self.view(view);
        self.last_listed.set(Some(view.stored_table));
        view.names()
    }

    /// Puts the table's name before an error, unless it is the input, which the caller names.
    fn in_table(&self, view: ViewId, error: Error) -> Error {
        if view == Scope::INPUT {
            return error;
        }
        error.context(format_args!("table `{}`", self.view(view).name))
    }
}
