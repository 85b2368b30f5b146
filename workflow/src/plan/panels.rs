//! Plans the columns behind each panel of the plot, and picks those that the workflow leaves open.

use septum_core::Result;

use super::error::{Phase, PlanError};
use super::graph::{
    ColumnLocation, ColumnRef, Plan, PlannedOutput, PlannedPanel, SlotSource, TableId,
};
use super::planner::Planner;
use crate::definition::Plot;

/// Adds the workflow's panels, or a default one if it declares none.
pub(super) fn add_panels(planner: &mut Planner<'_>) -> Result<()> {
    let document = planner.workflow.document();
    for (index, plot) in document.definition.plots.iter().enumerate() {
        planner.enter(Phase::Panel(index));
        let panel =
            plan_panel(planner, plot).map_err(|error| document.at_line(plot.offset(), error))?;
        planner.plan.panels.push(panel);
    }

    if planner.plan.panels.is_empty() {
        planner.enter(Phase::Panel(0));
        let panel = plan_panel(planner, &Plot::default())?;
        planner.plan.panels.push(panel);
    }
    Ok(())
}

fn plan_panel(planner: &Planner<'_>, plot: &Plot) -> Result<PlannedPanel> {
    let table = planner.table_or_input(plot.table.as_ref())?;
    let named_column = |name: &Option<String>| match name {
        Some(name) => planner.column(table, name).map(Some),
        None => Ok(None),
    };

    let mut group = named_column(&plot.group)?;
    if group.is_none() && plot.x.is_none() {
        group = first_added_integers(planner, table);
    }

    let axes = match group {
        Some(group) => float_inputs(&planner.plan, table, group),
        None => Vec::new(),
    };
    let x = named_column(&plot.x)?.or(axes.first().copied());
    // With only one coordinate, the groups are spread along the vertical axis.
    let y = named_column(&plot.y)?.or(axes.get(1).copied()).or(group);

    let mut columns = vec![x.ok_or(PlanError::NoAxes)?, y.ok_or(PlanError::NoAxes)?];
    columns.extend(group);
    Ok(PlannedPanel {
        rows: PlannedOutput {
            name: plot.title.clone().unwrap_or_default(),
            table,
            columns,
            counts: Vec::new(),
        },
        lines: plot.lines,
        over: plot.over,
    })
}

/// The first integer column that a step has added, such as the ids of clusters.
fn first_added_integers(planner: &Planner<'_>, table: TableId) -> Option<ColumnRef> {
    planner.added_columns(table).into_iter().find(|&column| {
        let ty = planner.plan.column_type(column);
        ty.is_some_and(|ty| !ty.is_float())
    })
}

/// The float columns that were read to make `group`, before any conversion.
fn float_inputs(plan: &Plan, table: TableId, group: ColumnRef) -> Vec<ColumnRef> {
    let ColumnLocation::Slot(group_slot) = group.location else {
        return Vec::new();
    };
    let Some(producer) = plan.producer(group_slot) else {
        return Vec::new();
    };

    let mut columns = Vec::new();
    for &slot in &plan.steps[producer].inputs {
        if plan.slots[slot].ty.is_float() {
            columns.push(match plan.slots[slot].source {
                SlotSource::Host { table, position } => ColumnRef::host(table, position),
                SlotSource::Converted(original) => ColumnRef::slot(table, original),
                SlotSource::Step(_) => ColumnRef::slot(table, slot),
            });
        }
    }
    columns
}
