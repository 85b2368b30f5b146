//! An engine that is ready for inputs with certain columns.

use std::sync::Arc;

use septum_core::lang::Exactness;
use septum_core::{Device, ErrorKind, Kernel, Result, ScalarType};
use septum_sdk::{Need, Parameters, Table};

use super::bindings::Bindings;
use super::error::PrepareError;
use super::inner::{EngineInner, LoadedPlan, schemas};
use super::outputs::Outputs;
use super::run::{self, RunHints};
use super::side_table::SideTable;
use crate::files::Source;
use crate::plan::{OutputColumn, Plan};
use crate::{Guess, Schema, Wanted};

/// An engine for one input schema, one set of parameters and one of side tables, with its kernels
/// compiled.
#[derive(Clone)]
pub struct Prepared {
    pub(super) engine: Arc<EngineInner>,
    pub(super) loaded: Arc<LoadedPlan>,
    pub(super) bindings: Arc<Bindings>,
}

impl Prepared {
    pub(super) fn new(
        engine: &Arc<EngineInner>,
        schema: &Schema,
        parameters: &Parameters,
        side_tables: &[SideTable],
    ) -> Result<Self, PrepareError> {
        // New conditions are when the old ones tend to go, and recordings would keep their memory.
        if side_tables.iter().any(SideTable::is_unused) {
            engine.recordings.drop_orphans();
        }

        loop {
            let loaded = engine.loaded_plan(&schemas(schema, side_tables), parameters)?;
            match Bindings::load(side_tables, &loaded, &engine.devices) {
                Ok(Some(bindings)) => {
                    return Ok(Self {
                        engine: engine.clone(),
                        loaded,
                        bindings: Arc::new(bindings),
                    });
                }
                Ok(None) => {}
                Err(error)
                    if error.kind() == ErrorKind::OutOfMemory && engine.free_idle_memory() => {}
                Err(error) if side_tables.iter().all(SideTable::is_lasting) => {
                    return Err(PrepareError::Load(error));
                }
                Err(error) => return Err(PrepareError::OwnTable(error)),
            }
        }
    }

    /// The same, for an input of which more is known.
    pub(super) fn with_schema(&self, schema: &Schema) -> Result<Self> {
        Ok(Self::new(
            &self.engine,
            schema,
            &self.loaded.parameters,
            self.side_tables(),
        )?)
    }

    /// In the workflow's order.
    pub(crate) fn side_tables(&self) -> &[SideTable] {
        &self.bindings.tables
    }

    /// The name of each step, with the backend that it runs on. A name may come again for a column
    /// that is gathered after the step, where that column is.
    pub(crate) fn placement(&self) -> impl Iterator<Item = (&str, &str)> {
        self.plan().steps.iter().map(|step| {
            let device = self.engine.devices.get(step.placement);
            (step.origin.name.as_str(), &*device.info().backend)
        })
    }

    /// Runs on a table that has the [wanted](Self::wanted) columns, and waits for the outputs.
    pub fn run(&self, input: &Table) -> Result<Outputs> {
        self.run_with(input, RunHints::default())
    }

    /// Like [`run`](Self::run), but replayable steps get tables with spare capacity, as in a
    /// recording. The outputs differ only if a stage is wrong to say that it is replayable.
    pub fn run_padded(&self, input: &Table) -> Result<Outputs> {
        // One run may derive arrays, one learn capacities, and one show that those fit.
        const MAX_EARLIER_RUNS: usize = 3;
        for _ in 0..MAX_EARLIER_RUNS {
            if !self.loaded.history.is_recordable(input.rows()) {
                self.run(input)?;
            }
        }
        let hints = RunHints {
            is_padded: true,
            ..RunHints::default()
        };
        self.run_with(input, hints)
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
            if column.ty().is_none_or(ScalarType::is_float) {
                *column = wanted.convert(column, self.device())?;
            }
            if wanted.reveals_unsigned(column, schema) {
                let schema = schema.with_type(wanted.position, ScalarType::U64);
                return self.with_schema(&schema)?.run_with(input, hints);
            }
        }

        run::run(self, input.rows(), &columns, hints)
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
        let (OutputColumn::Slot(slot) | OutputColumn::Selected { rows: slot, .. }) =
            *output.columns.get(column)?
        else {
            return None;
        };
        let step = &plan.steps[plan.producer(slot)?];
        Some(&step.origin.name)
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.loaded.plan
    }

    pub(super) fn device(&self) -> &Device {
        &self.engine.devices.main
    }

    /// The kernels that a run may launch.
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        let numbered = self.loaded.kernels.iter().flatten();
        numbered.map(|numbered| &numbered.kernel)
    }
}
