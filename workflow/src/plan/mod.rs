//! A workflow for one input schema and one set of parameters: which columns exist, and which step
//! makes and reads each.
//!
//! Planning needs no device and no data, so its errors are found before any work starts. It goes
//! through the steps in order and prepares each one's stage, which asks for columns by name. Each
//! such column gets a [`Slot`], and a run later fills the slots with device buffers.
//!
//! Names are the planner's business (`view.rs`). The plan has only tables of rows, and slots.

mod continuation;
mod error;
mod finite;
mod graph;
mod kept;
mod merging;
mod nested;
mod origin;
mod outputs;
mod panels;
mod planner;
mod selection;
mod settings;
mod setup;
mod slots;
mod step;
mod view;
mod warnings;

use septum_core::Result;
use septum_sdk::Parameters;

use self::error::Phase;
pub(crate) use self::error::PlanFailure;
pub use self::graph::Guess;
pub(crate) use self::graph::{
    OutputColumn, Plan, PlannedDerived, PlannedKernel, PlannedOutput, PlannedStep, RowCount, Slot,
    SlotId, SlotSource, StepId, TableId,
};
use self::planner::{Planner, Scope};
pub use self::settings::Keep;
pub(crate) use self::settings::PlanSettings;
use crate::definition::INPUT_TABLE;
use crate::{Schema, Workflow};

impl Plan {
    /// Plans `workflow` for these `schemas`: the input's, and then that of each side table.
    pub fn new(
        workflow: &Workflow,
        settings: &PlanSettings,
        schemas: &[Schema],
        parameters: &Parameters,
    ) -> Result<Self, PlanFailure> {
        let parameters = workflow.complete(parameters).map_err(|error| PlanFailure {
            error,
            phase: Phase::Arguments,
            lacks_input_column: false,
        })?;

        let mut planner = Planner::new(Scope::new(workflow, parameters), settings);
        match plan_all(&mut planner, workflow, schemas) {
            Ok(()) => Ok(planner.plan),
            Err(error) => Err(planner.failure(error)),
        }
    }
}

fn plan_all(planner: &mut Planner<'_>, workflow: &Workflow, schemas: &[Schema]) -> Result<()> {
    let side_tables = workflow.declared_tables();
    let names = side_tables.iter().map(|table| table.name.as_str());
    for (name, schema) in [INPUT_TABLE].into_iter().chain(names).zip(schemas) {
        planner.add_table(name, schema.clone())?;
    }
    planner.plan.side_table_count = side_tables.len();
    planner.scope.take_row_counts();

    step::add_steps(planner)?;
    let mut outputs = outputs::find_outputs(planner)?;
    kept::add_kept_columns(planner, &mut outputs)?;
    for output in outputs {
        let planned = output.plan(planner)?;
        planner.plan.outputs.push(planned);
    }
    if planner.settings.has_panels {
        panels::add_panels(planner)?;
    }
    planner.warn_of_unused_tables();
    Ok(())
}
