//! A workflow for one input schema and one set of parameters: which columns exist, and which step
//! makes and reads each.
//!
//! Planning needs no device and no data, so its errors are found before any work starts. It goes
//! through the steps in order and prepares each one's stage, which asks for columns by name. Each
//! such column gets a [`Slot`], and a run later fills the slots with device buffers.

mod continuation;
mod error;
mod finite;
mod graph;
mod outputs;
mod panels;
mod planner;
mod settings;
mod step;

use septum_core::Result;
use septum_sdk::Parameters;

use self::error::Phase;
pub(crate) use self::error::PlanFailure;
pub use self::graph::Guess;
pub(crate) use self::graph::{
    ColumnLocation, Plan, PlannedOutput, PlannedStep, RowCount, Slot, SlotId, SlotSource, StepId,
    TableId,
};
use self::planner::Planner;
pub use self::settings::Keep;
pub(crate) use self::settings::PlanSettings;
use crate::definition::INPUT_TABLE;
use crate::{Schema, Workflow};

impl Plan {
    /// Plans `workflow` for an input with the columns of `schema`.
    pub fn new(
        workflow: &Workflow,
        settings: &PlanSettings,
        schema: &Schema,
        parameters: &Parameters,
    ) -> Result<Self, PlanFailure> {
        let parameters = workflow.complete(parameters).map_err(|error| PlanFailure {
            error,
            phase: Phase::Arguments,
            lacks_input_column: false,
        })?;

        let mut planner = Planner::new(workflow, settings, &parameters);
        match plan_all(&mut planner, schema) {
            Ok(()) => Ok(planner.plan),
            Err(error) => Err(planner.failure(error)),
        }
    }
}

fn plan_all(planner: &mut Planner<'_>, input_schema: &Schema) -> Result<()> {
    let settings = planner.settings;
    planner.add_table(INPUT_TABLE, input_schema.clone())?;
    planner.plan.side_table_count = settings.side_tables.len();
    for (name, schema) in &settings.side_tables {
        planner.add_table(name, schema.clone())?;
    }

    step::add_steps(planner)?;
    outputs::add_outputs(planner)?;
    outputs::add_kept_columns(planner)?;
    if settings.has_panels {
        panels::add_panels(planner)?;
    }
    Ok(())
}
