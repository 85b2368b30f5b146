//! Warns of workflows that are valid, but likely not what their author meant.
//!
//! A warning is one of the plan's notes, so a run shows it once, however many plans it has.

use std::sync::Arc;

use septum_core::{Error, ErrorDetail, ErrorKind};

use super::graph::TableId;
use super::origin::StepOrigin;
use super::planner::Planner;
use super::view::ViewId;

#[derive(Debug, thiserror::Error)]
enum Warning {
    #[error(
        "no step, output or plot uses its table `{table}`; name it with `table = \"{table}\"` in \
         the one that should"
    )]
    UnusedTable { table: String },
    #[error(
        "`{column}` is matched with the step's rows by position, but a filter or a sort has moved \
         the rows of one of them; set `table` to that of the column"
    )]
    MovedRows { column: String },
}

impl ErrorDetail for Warning {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }
}

/// A table that a step has made, and named with `into`.
pub(super) struct NamedTable {
    view: ViewId,
    origin: Arc<StepOrigin>,
}

impl Planner<'_> {
    /// Remembers the `into` of the step at `origin`, whose views are those from `first_new` on.
    pub fn note_named_table(&mut self, origin: &Arc<StepOrigin>, first_new: ViewId) {
        let step = origin.step();
        let of_stage = || step.with.get("into")?.resolve(&self.scope.parameters);
        let name = step.into.as_deref().cloned().or_else(of_stage);
        if let Some(view) = name.and_then(|name| self.scope.find_view(&name))
            && view >= first_new
        {
            let origin = origin.clone();
            self.scope.named_tables.push(NamedTable { view, origin });
        }
    }

    /// Call it when all outputs and panels have been found.
    pub fn warn_of_unused_tables(&mut self) {
        // With other switches, or with a plot, these would be looked up too.
        let definition = self.scope.workflow.definition();
        let mut names: Vec<&str> = Vec::new();
        for step in &definition.steps {
            names.extend(step.table.as_deref().map(String::as_str));
        }
        for (name, output) in &definition.outputs {
            names.push(output.table.as_ref().unwrap_or(name));
        }
        for plot in &definition.plots {
            names.extend(plot.table.as_deref());
        }
        let mut used = self.scope.used_views.take();
        used.extend(names.iter().filter_map(|name| self.scope.find_view(name)));

        for NamedTable { view, origin } in std::mem::take(&mut self.scope.named_tables) {
            if !used.contains(&view) {
                let table = self.view(view).name.clone();
                self.warn(&origin, Warning::UnusedTable { table });
            }
        }
    }

    /// For a stage that runs over `own_rows`, and reads `column`, which has `rows`.
    pub fn warn_of_moved_rows(
        &mut self,
        origin: &StepOrigin,
        own_rows: TableId,
        column: &str,
        rows: TableId,
    ) {
        let root = |table| self.plan.ancestry(table).last();
        if rows == own_rows || root(rows) != root(own_rows) {
            return;
        }
        // A bare kernel, or a stage that picks the name itself, expects the table's own rows.
        let step = origin.step();
        let mut values = step.with.values();
        if step.stage.is_some() && values.any(|value| value.literal().contains(column)) {
            let column = column.to_owned();
            self.warn(origin, Warning::MovedRows { column });
        }
    }

    fn warn(&mut self, origin: &StepOrigin, warning: Warning) {
        let placed = origin.in_all_files(Error::from(warning));
        self.plan.notes.push(format!("warning: {placed}"));
    }
}
