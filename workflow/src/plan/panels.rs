//! Plans the columns behind each panel of the plot, and picks those that the workflow leaves open.

use septum_core::Result;

use super::error::{Phase, PlanError};
use super::graph::{ColumnLocation, ColumnRef, Plan, PlannedPanel, SlotSource};
use super::outputs::PendingOutput;
use super::planner::{Planner, Scope};
use super::view::{ViewColumn, ViewId};
use crate::Marks;
use crate::definition::Plot;

/// A table of totals with these columns is drawn as a histogram.
const HISTOGRAM_COLUMNS: [&str; 3] = ["low", "high", "sumw"];

pub(super) struct PendingPanel {
    rows: PendingOutput,
    marks: Marks,
    over: bool,
}

/// Adds the workflow's panels. If it declares none, it gets one for each histogram, or else those of
/// the workflows in it, or else a default one.
pub(super) fn add_panels(planner: &mut Planner<'_>) -> Result<()> {
    let mut panels = declared_panels(planner)?;
    if panels.is_empty() {
        let views = 0..planner.scope.views.len();
        panels.extend(views.filter_map(|view| histogram_panel(planner, view, None)));
    }
    if panels.is_empty() {
        panels = std::mem::take(&mut planner.nested_panels);
    }
    if panels.is_empty() {
        planner.enter(Phase::Panel(0));
        let view = planner.scope.last_result.unwrap_or(Scope::INPUT);
        panels.push(find_panel(planner, view, &Plot::default())?);
    }

    for PendingPanel { rows, marks, over } in panels {
        let rows = rows.plan(planner)?;
        planner.plan.panels.push(PlannedPanel { rows, marks, over });
    }
    Ok(())
}

/// Those that the file of the current scope has.
pub(super) fn declared_panels(planner: &mut Planner<'_>) -> Result<Vec<PendingPanel>> {
    let workflow = planner.scope.workflow.clone();
    let document = workflow.document();
    let mut panels = Vec::new();
    for (index, plot) in document.definition.plots.iter().enumerate() {
        planner.enter(Phase::Panel(index));
        let view = planner.table_or_input(plot.table.as_ref());
        let panel = view.and_then(|view| find_panel(planner, view, plot));
        panels.push(panel.map_err(|error| document.at_line(plot.offset(), error))?);
    }
    Ok(panels)
}

fn histogram_panel(
    planner: &Planner<'_>,
    view: ViewId,
    title: Option<&str>,
) -> Option<PendingPanel> {
    let table = planner.view(view);
    planner.plan.tables[table.rows].aggregate.as_ref()?;
    let find = |name: &&str| table.find(name).ok()?;
    let columns = HISTOGRAM_COLUMNS.iter().map(find).collect::<Option<_>>()?;
    Some(PendingPanel {
        rows: PendingOutput::new(title.unwrap_or(&table.name), planner, view, columns),
        marks: Marks::Bars,
        over: false,
    })
}

fn find_panel(planner: &Planner<'_>, view: ViewId, plot: &Plot) -> Result<PendingPanel> {
    if plot.x.is_none()
        && let Some(panel) = histogram_panel(planner, view, plot.title.as_deref())
    {
        return Ok(panel);
    }
    let named_column = |name: &Option<String>| match name {
        Some(name) => planner.column(view, name).map(Some),
        None => Ok(None),
    };

    let mut group = named_column(&plot.group)?;
    if group.is_none() && plot.x.is_none() {
        group = first_added_integers(planner, view);
    }

    let axes = match group {
        Some(group) => float_inputs(&planner.plan, group),
        None => Vec::new(),
    };
    let x = named_column(&plot.x)?.or(axes.first().copied());
    // With only one coordinate, the groups are spread along the vertical axis.
    let y = named_column(&plot.y)?.or(axes.get(1).copied()).or(group);

    let mut columns = vec![x.ok_or(PlanError::NoAxes)?, y.ok_or(PlanError::NoAxes)?];
    columns.extend(group);
    let title = plot.title.as_deref().unwrap_or_default();
    Ok(PendingPanel {
        rows: PendingOutput::new(title, planner, view, columns),
        marks: if plot.lines {
            Marks::Lines
        } else {
            Marks::Dots
        },
        over: plot.over,
    })
}

/// The first integer column that a step has added, such as the ids of clusters.
fn first_added_integers(planner: &Planner<'_>, view: ViewId) -> Option<ViewColumn> {
    planner
        .view(view)
        .listed_columns()
        .into_iter()
        .find(|seen| {
            let ty = planner.plan.column_type(seen.column);
            let is_added = matches!(seen.column.location, ColumnLocation::Slot(_));
            is_added && ty.is_some_and(|ty| !ty.is_float())
        })
}

/// The float columns that were read to make `group`, before any conversion.
fn float_inputs(plan: &Plan, group: ViewColumn) -> Vec<ViewColumn> {
    let ColumnLocation::Slot(group_slot) = group.column.location else {
        return Vec::new();
    };
    let Some(producer) = plan.producer(group_slot) else {
        return Vec::new();
    };

    let mut columns = Vec::new();
    let step = &plan.steps[producer];
    for &slot in &step.inputs {
        let read_table = plan.table_of(slot);
        // Such a table has other rows than the groups.
        let is_looked_up = plan.is_side_table(read_table) && read_table != step.table;
        if plan.slots[slot].ty.is_float() && !is_looked_up {
            let column = match plan.slots[slot].source {
                SlotSource::Host { table, position } => ColumnRef::host(table, position),
                SlotSource::Converted(original) => ColumnRef::slot(read_table, original),
                SlotSource::Step(_) => ColumnRef::slot(read_table, slot),
            };
            columns.push(ViewColumn { column, ..group });
        }
    }
    columns
}
