//! Plans the output tables, and the columns of the input that they keep.

use indexmap::{IndexMap, IndexSet};
use septum_core::{Error, Result};

use super::error::{Phase, PlanError};
use super::graph::{ColumnRef, Condition, Plan, PlannedOutput, RowCount, TableId};
use super::planner::Planner;
use super::settings::Keep;
use crate::definition::Output;
use crate::workflow::check_table_name;

/// Adds the outputs that `when` does not leave out.
pub(super) fn add_outputs(planner: &mut Planner<'_>) -> Result<()> {
    let document = planner.workflow.document();
    for (index, (name, output)) in document.definition.outputs.iter().enumerate() {
        planner.enter(Phase::Output(index));
        if !document.is_enabled(output.when.as_ref(), planner.parameters)? {
            continue;
        }

        let planned = plan_output(planner, name, output).map_err(|error| {
            let error = error.context(format_args!("output `{name}`"));
            document.at_line(output.offset(), error)
        })?;
        planner.plan.outputs.push(planned);
    }

    if planner.plan.outputs.is_empty() {
        let workflow = document.name().to_owned();
        return Err(PlanError::NoOutputs { workflow }.into());
    }
    Ok(())
}

fn plan_output(planner: &Planner<'_>, name: &str, output: &Output) -> Result<PlannedOutput> {
    check_table_name(name)?;
    let table = match &output.table {
        Some(table_name) => planner.table(table_name)?,
        None => planner.find_table(name).unwrap_or(Plan::INPUT),
    };

    let columns = match &output.columns {
        Some(names) => names
            .iter()
            .map(|name| planner.column(table, name))
            .collect::<Result<_>>()?,
        None => planner.added_columns(table),
    };
    if columns.is_empty() {
        let table = planner.plan.tables[table].name.clone();
        return Err(PlanError::EmptyOutput { table }.into());
    }

    let mut counts = Vec::new();
    for (count_name, values) in &output.counts {
        counts.push(RowCount {
            name: count_name.clone(),
            conditions: plan_conditions(planner, table, &columns, values)?,
        });
    }

    Ok(PlannedOutput {
        name: name.to_owned(),
        table,
        columns,
        counts,
    })
}

/// One condition for each entry of `values`, which must name one of the output's `columns`.
fn plan_conditions(
    planner: &Planner<'_>,
    table: TableId,
    columns: &[ColumnRef],
    values: &IndexMap<String, i64>,
) -> Result<Vec<Condition>> {
    let mut conditions = Vec::new();
    for (name, &value) in values {
        let named = planner.column(table, name)?;
        let Some(column) = columns.iter().position(|&column| column == named) else {
            let column = name.clone();
            return Err(PlanError::CountOfOtherColumn { column }.into());
        };
        conditions.push(Condition { column, value });
    }
    Ok(conditions)
}

/// Puts the kept columns of the input before those of each output that has the input's rows.
pub(super) fn add_kept_columns(planner: &mut Planner<'_>) -> Result<()> {
    planner.enter(Phase::KeptColumns);
    let keep = &planner.settings.keep;
    let positions: IndexSet<usize> = match keep {
        Keep::Nothing => return Ok(()),
        // A column with no name is the index that pandas writes, or comes from a separator that
        // ends each line.
        Keep::All => {
            let schema = planner.plan.input_schema();
            (0..schema.len())
                .filter(|&position| !schema.name(position).is_empty())
                .collect()
        }
        Keep::Columns(names) => names
            .iter()
            .map(|name| planner.input_position(name))
            .collect::<Result<_>>()?,
    };

    let plan = &mut planner.plan;
    let keeping_outputs: Vec<usize> = (0..plan.outputs.len())
        .filter(|&index| plan.outputs[index].table == Plan::INPUT)
        .collect();
    if keeping_outputs.is_empty() {
        return Err(PlanError::NowhereToKeep.into());
    }

    for index in keeping_outputs {
        let mut kept = Vec::new();
        for &position in &positions {
            if needs_kept_column(plan, &plan.outputs[index], position, keep)? {
                kept.push(ColumnRef::host(Plan::INPUT, position));
            }
        }
        prepend_columns(&mut plan.outputs[index], kept);
    }
    Ok(())
}

/// Whether an output still lacks the input's column at `position`.
///
/// It is an error if the output has other values under that name, unless all columns are kept and
/// a step has updated this one.
fn needs_kept_column(
    plan: &Plan,
    output: &PlannedOutput,
    position: usize,
    keep: &Keep,
) -> Result<bool> {
    let has = |column: ColumnRef| output.columns.contains(&column);
    if has(ColumnRef::host(Plan::INPUT, position)) {
        return Ok(false);
    }

    let name = plan.input_schema().name(position);
    let has_update = plan.tables[Plan::INPUT].added.iter().any(|added| {
        added.updates.as_deref() == Some(name) && has(ColumnRef::slot(Plan::INPUT, added.slot))
    });
    if has_update && *keep == Keep::All {
        return Ok(false);
    }

    let is_name_taken = output
        .columns
        .iter()
        .any(|&column| plan.column_name(column) == name);
    if is_name_taken {
        return Err(Error::from(PlanError::KeptColumnClash {
            column: name.to_owned(),
            output: output.name.clone(),
        }));
    }
    Ok(true)
}

fn prepend_columns(output: &mut PlannedOutput, columns: Vec<ColumnRef>) {
    // Conditions refer to columns by position, so they move along.
    for count in &mut output.counts {
        for condition in &mut count.conditions {
            condition.column += columns.len();
        }
    }
    output.columns.splice(..0, columns);
}
