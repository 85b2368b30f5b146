//! Puts columns of the input before those of the outputs.

use indexmap::IndexSet;
use septum_core::{Error, Result};

use super::error::{Phase, PlanError};
use super::graph::{ColumnRef, Plan};
use super::outputs::PendingOutput;
use super::planner::Planner;
use super::settings::Keep;
use super::view::ViewColumn;

/// An output that has rows of the input gets their values. Any other gets the columns that are named
/// and have one value.
pub(super) fn add_kept_columns(
    planner: &mut Planner<'_>,
    outputs: &mut [PendingOutput],
) -> Result<()> {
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

    let plan = &planner.plan;
    let has_input_rows = outputs
        .iter()
        .any(|output| plan.has_input_rows(output.rows));
    if *keep == Keep::All && !has_input_rows {
        return Err(PlanError::NowhereToKeep.into());
    }
    for output in outputs {
        // The column may then be one of each row, which a short input must not make a key of totals.
        let is_added = planner.settings.is_merged && plan.tables[output.rows].aggregate.is_some();
        if is_added && has_input_rows {
            continue;
        }

        let mut kept = Vec::new();
        for &position in &positions {
            if !plan.has_input_rows(output.rows) {
                let is_new = !has_name(plan, output, plan.input_schema().name(position));
                output
                    .repeated
                    .extend((is_new && *keep != Keep::All).then_some(position));
            } else if needs_kept_column(planner, output, position)? {
                kept.push(input_column(position, output));
            }
        }
        output.columns.splice(..0, kept);
    }
    Ok(())
}

fn input_column(position: usize, output: &PendingOutput) -> ViewColumn {
    ViewColumn {
        column: ColumnRef::host(Plan::INPUT, position),
        aligned_with: Plan::INPUT,
        rows: output.rows,
    }
}

fn has_name(plan: &Plan, output: &PendingOutput, name: &str) -> bool {
    output
        .columns
        .iter()
        .any(|seen| plan.column_name(seen.column) == name)
}

/// Whether an output still lacks the input's column at `position`.
///
/// It is an error if the output has other values under that name, unless all columns are kept and
/// a step has updated this one.
fn needs_kept_column(
    planner: &Planner<'_>,
    output: &PendingOutput,
    position: usize,
) -> Result<bool> {
    if output.columns.contains(&input_column(position, output)) {
        return Ok(false);
    }

    let name = planner.plan.input_schema().name(position);
    let view = planner.view(output.view);
    let has_update = view.added.iter().any(|added| {
        added.updates.as_deref() == Some(name) && output.columns.contains(&view.added_column(added))
    });
    if has_update && planner.settings.keep == Keep::All {
        return Ok(false);
    }

    if has_name(&planner.plan, output, name) {
        return Err(Error::from(PlanError::KeptColumnClash {
            column: name.to_owned(),
            output: output.name.clone(),
        }));
    }
    Ok(true)
}
