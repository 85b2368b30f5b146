//! What all runs of an engine share: its devices, side tables and streams, and its recent plans.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use septum_core::{Buffer, Result};
use septum_sdk::Parameters;

use super::devices::Devices;
use super::error::PrepareError;
use super::history::History;
use super::recording::RecordingPool;
use super::schedule::Schedules;
use super::side_table::{BoundTable, LoadOutcome};
use super::streams::StreamPool;
use crate::host::NumberedKernel;
use crate::plan::{Plan, PlanFailure, PlanSettings, PlannedStep};
use crate::{Schema, Wanted, Workflow};

/// How many plans an engine remembers.
const MAX_CACHED_PLANS: usize = 64;

pub(super) struct EngineInner {
    pub workflow: Workflow,
    pub devices: Devices,
    settings: PlanSettings,
    /// In the order that they have in every plan.
    pub side_tables: Vec<BoundTable>,
    /// The most recently made first.
    plans: Mutex<VecDeque<Arc<LoadedPlan>>>,
    pub streams: StreamPool,
    pub recordings: RecordingPool,
    pub outputs_on_device: bool,
    /// How many runs are at work.
    pub active_runs: AtomicUsize,
}

/// A plan whose kernels and side tables are on their devices.
pub(super) struct LoadedPlan {
    /// Unique in the process.
    pub id: u64,
    pub plan: Plan,
    pub schedules: Schedules,
    pub history: History,
    /// As they were given, without the defaults.
    pub parameters: Parameters,
    /// For each step its kernels, each with the number that the stage knows it by.
    pub kernels: Vec<Vec<NumberedKernel>>,
    /// Whether one of them calls `printf`.
    pub prints: bool,
    /// For each slot its buffer, if it is a column of a side table.
    pub side_table_buffers: Vec<Option<Buffer<u8>>>,
    /// The columns of the input that a run reads.
    pub wanted: Vec<Wanted>,
}

impl EngineInner {
    pub fn new(
        workflow: Workflow,
        devices: Devices,
        settings: PlanSettings,
        side_tables: Vec<BoundTable>,
        outputs_on_device: bool,
    ) -> Result<Self> {
        Ok(Self {
            recordings: RecordingPool::new(&devices.main)?,
            outputs_on_device,
            active_runs: AtomicUsize::new(0),
            workflow,
            devices,
            settings,
            side_tables,
            plans: Mutex::default(),
            streams: StreamPool::default(),
        })
    }

    /// The plan for an input's columns. Nothing is compiled or read.
    pub fn plan(&self, schema: &Schema, parameters: &Parameters) -> Result<Plan, PlanFailure> {
        // Reading a side table may have changed its schema.
        let mut settings = self.settings.clone();
        for table in &self.side_tables {
            settings
                .side_tables
                .insert(table.name().to_owned(), table.schema());
        }
        Plan::new(&self.workflow, &settings, schema, parameters)
    }

    /// The loaded plan for an input's columns, from the cache if it is there.
    pub fn loaded_plan(
        &self,
        schema: &Schema,
        parameters: &Parameters,
    ) -> Result<Arc<LoadedPlan>, PrepareError> {
        if let Some(cached) = self.cached_plan(schema, parameters) {
            return Ok(cached);
        }

        // No lock is held meanwhile: a compilation must not hold up runs with other parameters.
        let loaded = Arc::new(self.load_plan(schema, parameters)?);

        // Of two threads that have loaded one plan, both go on with the first, and so with one history.
        if let Some(cached) = self.cached_plan(schema, parameters) {
            return Ok(cached);
        }
        let mut plans = self.plans.lock();
        plans.push_front(loaded.clone());
        plans.truncate(MAX_CACHED_PLANS);
        Ok(loaded)
    }

    fn cached_plan(&self, schema: &Schema, parameters: &Parameters) -> Option<Arc<LoadedPlan>> {
        self.plans
            .lock()
            .iter()
            .find(|loaded| loaded.plan.input_schema() == schema && loaded.parameters == *parameters)
            .cloned()
    }

    fn load_plan(
        &self,
        schema: &Schema,
        parameters: &Parameters,
    ) -> Result<LoadedPlan, PrepareError> {
        let plan = self.plan(schema, parameters).map_err(PrepareError::Plan)?;

        let mut side_table_buffers = vec![None; plan.slots.len()];
        for (table, side_table) in (Plan::FIRST_SIDE_TABLE..).zip(&self.side_tables) {
            let outcome = side_table
                .load(&self.devices, &plan, table, &mut side_table_buffers)
                .map_err(PrepareError::Load)?;
            if outcome == LoadOutcome::SchemaChanged {
                return self.load_plan(schema, parameters);
            }
        }

        let mut kernels = Vec::new();
        for step in &plan.steps {
            kernels.push(self.load_kernels(step).map_err(PrepareError::Load)?);
        }

        let mut all_kernels = kernels.iter().flatten();
        let prints = all_kernels.any(|numbered| !numbered.kernel.info().prints.is_empty());

        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Ok(LoadedPlan {
            id: NEXT_ID.fetch_add(1, Relaxed),
            schedules: Schedules::new(&plan, &self.devices),
            history: History::default(),
            parameters: parameters.clone(),
            kernels,
            prints,
            side_table_buffers,
            wanted: plan.wanted(Plan::INPUT),
            plan,
        })
    }

    fn load_kernels(&self, step: &PlannedStep) -> Result<Vec<NumberedKernel>> {
        let device = self.devices.get(step.placement);
        let mut kernels = Vec::new();
        for planned in &step.kernels {
            let (module, _) = self.workflow.registry().kernels().find(&planned.name)?;
            device.register(module)?;
            let kernel = device.kernel_with(&planned.name, &planned.constants)?;
            kernels.push(NumberedKernel {
                number: planned.number,
                kernel,
            });
        }
        Ok(kernels)
    }
}
