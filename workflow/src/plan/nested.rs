//! A workflow as a step. Its steps join the plan with names of their own for their tables, and only
//! its outputs remain for the steps after it.

use std::sync::Arc;

use septum_core::{Result, ScalarType};
use septum_sdk::Need;

use super::origin::StepOrigin;
use super::outputs::{PendingOutput, find_outputs};
use super::panels::declared_panels;
use super::planner::{Planner, Scope};
use super::step::add_steps;
use super::view::{AddedColumn, Listed, View, ViewId};
use crate::definition::INPUT_TABLE;
use crate::placement::Placement;
use crate::workflow::{inner_parameters, table_of_output};
use crate::{Schema, Workflow};

/// Adds the steps of `inner`, which the step at `origin` runs on the table `view`.
pub(super) fn add_workflow(
    planner: &mut Planner<'_>,
    origin: &Arc<StepOrigin>,
    inner: &Workflow,
    view: ViewId,
) -> Result<()> {
    let scope = inner_scope(planner, origin, inner, view)?;
    let outer_scope = std::mem::replace(&mut planner.scope, scope);
    add_steps(planner)?;
    let outputs = find_outputs(planner)?;
    if planner.settings.has_panels {
        let panels = declared_panels(planner)?;
        planner.nested_panels.extend(panels);
    }
    let inner_scope = std::mem::replace(&mut planner.scope, outer_scope);

    let step = origin.step();
    for output in outputs {
        let is_of_its_input = output.view == Scope::INPUT;
        if !inner.has_named_outputs() && is_of_its_input && step.into.is_none() {
            take_over(
                &mut planner.scope.views[view],
                &inner_scope.views[Scope::INPUT],
            );
            continue;
        }
        let name = table_of_output(step, inner, &output.name);
        let table = table_for(planner, &name, &output, view)?;
        planner.scope.last_result = Some(planner.scope.add_view(table)?);
    }
    Ok(())
}

fn inner_scope(
    planner: &Planner<'_>,
    origin: &Arc<StepOrigin>,
    inner: &Workflow,
    view: ViewId,
) -> Result<Scope> {
    let step = origin.step();
    let outer_parameters = &planner.scope.parameters;
    let mut scope = Scope::new(inner, inner_parameters(step, inner, outer_parameters)?);
    scope.enclosing = Some(origin.clone());
    scope.add_view(planner.view(view).alias(INPUT_TABLE))?;

    for table in inner.declared_tables() {
        let given = step
            .with
            .get(&table.name)
            .and_then(|name| name.resolve(outer_parameters));
        let outer_view = planner.table(given.as_ref().unwrap_or(&table.name))?;
        scope.add_view(planner.view(outer_view).alias(&table.name))?;
    }
    scope.take_row_counts();
    Ok(scope)
}

/// Makes a table what a workflow with no outputs has made of it, as if its steps stood here.
fn take_over(outer: &mut View, inner: &View) {
    outer.rows = inner.rows;
    outer.added.clone_from(&inner.added);
    if let Listed::All = inner.listed {
        outer.listed = Listed::All;
    }
}

/// An output as a table. One that has rows of the step's own table `view` has its columns too.
fn table_for(
    planner: &mut Planner<'_>,
    name: &str,
    output: &PendingOutput,
    view: ViewId,
) -> Result<View> {
    let own = planner.view(view);
    let mut table = if planner
        .plan
        .ancestry(output.rows)
        .any(|rows| rows == own.rows)
    {
        own.alias(name)
    } else {
        View {
            stored: Schema::default(),
            ..View::of_table(name, output.rows, &planner.plan)
        }
    };
    table.rows = output.rows;

    for &seen in &output.columns {
        let mut added = AddedColumn {
            name: planner.plan.column_name(seen.column).to_owned(),
            column: seen.column,
            aligned_with: seen.aligned_with,
            updates: None,
        };
        // The output has taken it from another table of the same length.
        if seen.rows != output.rows {
            let need = Need::Numbers(ScalarType::F64);
            added.column = planner.gather(seen, need, Placement::default())?;
            added.aligned_with = output.rows;
        }
        table.added.push(added);
    }
    Ok(table)
}
