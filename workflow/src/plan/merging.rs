//! Decides how an output is merged with those of other inputs: its rows are joined, or added.

use super::graph::{ColumnLocation, Plan, PlannedStep, PlannedTotals};
use super::outputs::PendingOutput;

/// Why totals cannot be added. What a step has made of one input's totals cannot be made good later.
#[derive(Debug, thiserror::Error)]
pub(super) enum Obstacle {
    #[error("a step selects from each input's totals; do that to the merged file")]
    Selected,
    #[error("it lacks its key `{key}`")]
    MissingKey { key: String },
    #[error("the column `{column}` is no count or sum; make it from the merged file")]
    NoTotal { column: String },
}

/// What is added of `output`, if it holds totals.
pub(super) fn totals_of(
    plan: &Plan,
    output: &PendingOutput,
) -> Result<Option<PlannedTotals>, Obstacle> {
    let Some(aggregate) = &plan.tables[output.rows].aggregate else {
        if plan
            .ancestry(output.rows)
            .any(|rows| plan.tables[rows].aggregate.is_some())
        {
            return Err(Obstacle::Selected);
        }
        return Ok(None);
    };
    let makes_table = |step: &PlannedStep| step.outputs.iter().any(|own| own.table == output.rows);
    let maker = plan.steps.iter().position(makes_table);

    let names = || {
        output
            .columns
            .iter()
            .map(|seen| plan.column_name(seen.column))
    };
    if let Some(key) = aggregate
        .keys
        .iter()
        .find(|key| !names().any(|name| name == *key))
    {
        return Err(Obstacle::MissingKey { key: key.clone() });
    }

    let mut totals = PlannedTotals::default();
    for (seen, name) in output.columns.iter().zip(names()) {
        let is_own = matches!(seen.column.location, ColumnLocation::Slot(slot) if plan.producer(slot) == maker);
        let is_integer = plan
            .column_type(seen.column)
            .is_some_and(|ty| !ty.is_float());
        let terms = aggregate.terms.iter().find(|terms| terms.column == name);
        match terms {
            _ if is_own && aggregate.keys.iter().any(|key| key == name) => {}
            Some(terms) if is_own => totals.sums.push(terms.clone()),
            None if is_own && is_integer => totals.counts.push(name.to_owned()),
            _ => {
                let column = name.to_owned();
                return Err(Obstacle::NoTotal { column });
            }
        }
    }
    totals.keys.clone_from(&aggregate.keys);
    Ok(Some(totals))
}
