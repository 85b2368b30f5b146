//! An engine that is ready for inputs with certain columns.

use std::sync::Arc;

use septum_core::lang::Exactness;
use septum_core::{Device, Kernel, Result, ScalarType};
use septum_sdk::{Need, Parameters, Table};

use super::error::PrepareError;
use super::inner::{EngineInner, LoadedPlan};
use super::outputs::Outputs;
use super::run::{self, RunHints};
use crate::files::Source;
use crate::plan::{ColumnLocation, Plan};
use crate::{Guess, Schema, Wanted};

/// An engine for one input schema and one set of parameters, with its kernels compiled.
#[derive(Clone)]
pub struct Prepared {
    engine: Arc<EngineInner>,
    loaded: Arc<LoadedPlan>,
}

impl Prepared {
    pub(super) fn new(
        engine: &Arc<EngineInner>,
        schema: &Schema,
        parameters: &Parameters,
    ) -> Result<Self, PrepareError> {
        Ok(Self {
            loaded: engine.loaded_plan(schema, parameters)?,
            engine: engine.clone(),
        })
    }

    /// Runs on a table that has the [wanted](Self::wanted) columns, and waits for the outputs.
    pub fn run(&self, input: &Table) -> Result<Outputs> {
        self.run_with(input, RunHints::default())
    }

    pub(crate) fn run_with(&self, input: &Table, hints: RunHints) -> Result<Outputs> {
        let schema = self.plan().input_schema();
        let mut columns = Wanted::find_all(self.wanted(), input)?;

        // Only its values show that a text file's keys are unsigned, and the stages must know. So
        // keys are converted first, and the run may need another plan.
        for (wanted, column) in self.wanted().iter().zip(&mut columns) {
            if wanted.need != Some(Need::Key) {
                continue;
            }
            if !matches!(column.ty(), Some(ScalarType::I64 | ScalarType::U64)) {
                *column = wanted.convert(column, self.device())?;
            }
            if wanted.reveals_unsigned(column, schema) {
                let schema = schema.with_type(wanted.position, ScalarType::U64);
                return Self::new(&self.engine, &schema, &self.loaded.parameters)?
                    .run_with(input, hints);
            }
        }

        run::run(&self.engine, &self.loaded, input.rows(), &columns, hints)
    }

    /// The columns that a run reads. A reader need not touch the others.
    pub fn wanted(&self) -> &[Wanted] {
        &self.loaded.wanted
    }

    /// The wanted columns of a table, converted and in the host arena, so that runs on the result
    /// copy nothing first.
    pub fn stage(&self, input: &Table) -> Result<Table> {
        Source::from(input.clone()).read(self.wanted(), self.device())
    }

    /// The columns that stages picked by their names.
    pub fn guesses(&self) -> &[Guess] {
        &self.plan().guesses
    }

    /// What the stages say about themselves, such as the columns that they chose.
    pub fn notes(&self) -> &[String] {
        &self.plan().notes
    }

    /// The qualified names of the kernels that a run may launch.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.kernels().map(Kernel::name)
    }

    /// Whether one of those is declared `INEXACT`, so that floats may differ from run to run.
    pub fn is_inexact(&self) -> bool {
        self.kernels()
            .any(|kernel| kernel.descriptor().exactness == Exactness::Inexact)
    }

    /// The name of the step that makes the column at this position of an output.
    pub fn maker(&self, output: &str, column: usize) -> Option<&str> {
        let plan = self.plan();
        let output = plan.outputs.iter().find(|planned| planned.name == output)?;
        let ColumnLocation::Slot(slot) = output.columns.get(column)?.location else {
            return None;
        };
        let step = &plan.steps[plan.producer(slot)?];
        Some(self.engine.workflow.document().step_name(step.file_index))
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.loaded.plan
    }

    fn device(&self) -> &Device {
        &self.engine.devices.main
    }

    fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        let numbered = self.loaded.kernels.iter().flatten();
        numbered.map(|numbered| &numbered.kernel)
    }
}
