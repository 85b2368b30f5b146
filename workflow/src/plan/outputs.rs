//! Finds the columns of each output.

use indexmap::IndexMap;
use septum_core::Result;

use super::error::{Phase, PlanError};
use super::graph::{Condition, OutputColumn, PlannedOutput, RowCount, TableId};
use super::merging::totals_of;
use super::planner::{Planner, Scope};
use super::view::{ViewColumn, ViewId};
use crate::definition::{Output, OutputOrigin};
use crate::workflow::check_table_name;

/// An output whose columns have yet to be gathered.
pub(super) struct PendingOutput {
    pub name: String,
    /// In the scope that it was found in.
    pub view: ViewId,
    pub rows: TableId,
    pub columns: Vec<ViewColumn>,
    /// The positions of the input's columns that come before those, if they have one value.
    pub repeated: Vec<usize>,
    pub counts: Vec<RowCount>,
}

impl PendingOutput {
    pub fn new(name: &str, planner: &Planner<'_>, view: ViewId, columns: Vec<ViewColumn>) -> Self {
        planner.scope.mark_used(view);
        Self {
            name: name.to_owned(),
            view,
            rows: planner.view(view).rows,
            columns,
            repeated: Vec::new(),
            counts: Vec::new(),
        }
    }

    /// Adds the steps that gather its columns.
    pub fn plan(self, planner: &mut Planner<'_>) -> Result<PlannedOutput> {
        let mut totals = None;
        if planner.settings.is_merged {
            let in_output = |source| PlanError::NotMergeable {
                output: self.name.clone(),
                source,
            };
            totals = totals_of(&planner.plan, &self).map_err(in_output)?;
        }

        let repeated = self.repeated.into_iter();
        let mut columns =
            Vec::from_iter(repeated.map(|position| OutputColumn::Repeated { position }));
        for seen in self.columns {
            columns.push(planner.output_column(seen)?);
        }
        Ok(PlannedOutput {
            name: self.name,
            table: self.rows,
            columns,
            counts: self.counts,
            totals,
        })
    }
}

/// The outputs of the current scope that `when` does not leave out.
pub(super) fn find_outputs(planner: &mut Planner<'_>) -> Result<Vec<PendingOutput>> {
    let workflow = planner.scope.workflow.clone();
    let document = workflow.document();
    let mut outputs = Vec::new();
    for (index, (name, output)) in document.definition.outputs.iter().enumerate() {
        planner.enter(Phase::Output(index));
        if !workflow.has_output(output, &planner.scope.parameters)? {
            continue;
        }
        outputs.push(find_output(planner, name, output).map_err(|error| {
            let error = error.context(format_args!("output `{name}`"));
            document.at_line(output.offset(), error)
        })?);
    }

    if outputs.is_empty() {
        let workflow = document.name().to_owned();
        return Err(PlanError::NoOutputs { workflow }.into());
    }
    Ok(outputs)
}

fn find_output(planner: &Planner<'_>, name: &str, output: &Output) -> Result<PendingOutput> {
    check_table_name(name)?;
    let scope = &planner.scope;
    let last_result = scope
        .last_result
        .filter(|_| output.origin == OutputOrigin::LastStep);
    let view = match (last_result, &output.table) {
        (Some(view), _) => view,
        (None, Some(table_name)) => planner.table(table_name)?,
        (None, None) => scope.find_view(name).unwrap_or(Scope::INPUT),
    };

    let columns = match &output.columns {
        Some(names) => names
            .iter()
            .map(|name| planner.column(view, name))
            .collect::<Result<_>>()?,
        None => planner.view(view).listed_columns(),
    };
    if columns.is_empty() {
        let table = planner.view(view).name.clone();
        return Err(PlanError::EmptyOutput { table }.into());
    }

    let mut pending = PendingOutput::new(name, planner, view, columns);
    for (count_name, values) in &output.counts {
        let conditions = find_conditions(planner, &pending, values)?;
        pending.counts.push(RowCount {
            name: count_name.clone(),
            conditions,
        });
    }
    Ok(pending)
}

/// One condition for each entry of `values`, which must name one of the output's columns.
fn find_conditions(
    planner: &Planner<'_>,
    output: &PendingOutput,
    values: &IndexMap<String, i64>,
) -> Result<Vec<Condition>> {
    let mut conditions = Vec::new();
    for (name, &value) in values {
        let named = planner.column(output.view, name)?;
        if !output.columns.contains(&named) {
            let column = name.clone();
            return Err(PlanError::CountOfOtherColumn { column }.into());
        }
        let column = planner.plan.column_name(named.column).to_owned();
        conditions.push(Condition { column, value });
    }
    Ok(conditions)
}
