//! What all runs of an engine share: its devices, side tables and streams, and its recent plans.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use septum_core::Result;
use septum_sdk::Parameters;

use super::device_input::ConversionKernels;
use super::devices::Devices;
use super::error::PrepareError;
use super::history::History;
use super::recording::RecordingPool;
use super::schedule::Schedules;
use super::side_table::SideTable;
use super::streams::StreamPool;
use crate::host::NumberedKernel;
use crate::plan::{Plan, PlanFailure, PlanSettings, PlannedStep};
use crate::side_tables::SideTables;
use crate::{Schema, Wanted, Workflow};

/// How many plans an engine remembers.
const MAX_CACHED_PLANS: usize = 64;

pub(super) struct EngineInner {
    pub workflow: Workflow,
    pub devices: Devices,
    settings: PlanSettings,
    pub side_tables: SideTables,
    /// The most recently made first.
    plans: Mutex<VecDeque<Arc<LoadedPlan>>>,
    pub streams: StreamPool,
    pub recordings: RecordingPool,
    pub conversions: ConversionKernels,
    pub outputs_on_device: bool,
    /// How many runs are at work.
    pub active_runs: AtomicUsize,
}

/// A plan whose kernels are on their devices.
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
    /// For each side table, the columns that are read of it.
    pub wanted_of_side_tables: Vec<Vec<Wanted>>,
    /// The columns of the input that a run reads.
    pub wanted: Vec<Wanted>,
}

impl EngineInner {
    pub fn new(
        workflow: Workflow,
        devices: Devices,
        settings: PlanSettings,
        side_tables: SideTables,
        outputs_on_device: bool,
    ) -> Result<Self> {
        Ok(Self {
            recordings: RecordingPool::new(&devices.main)?,
            conversions: ConversionKernels::default(),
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

    /// The plan for these [`schemas`]. Nothing is compiled or read.
    pub fn plan(&self, schemas: &[Schema], parameters: &Parameters) -> Result<Plan, PlanFailure> {
        Plan::new(&self.workflow, &self.settings, schemas, parameters)
    }

    /// The loaded plan for these [`schemas`], from the cache if it is there.
    pub fn loaded_plan(
        &self,
        schemas: &[Schema],
        parameters: &Parameters,
    ) -> Result<Arc<LoadedPlan>, PrepareError> {
        if let Some(cached) = self.cached_plan(schemas, parameters) {
            return Ok(cached);
        }

        // No lock is held meanwhile: a compilation must not hold up runs with other parameters.
        let loaded = Arc::new(self.load_plan(schemas, parameters)?);

        // Of two threads that have loaded one plan, both go on with the first, and so with one history.
        if let Some(cached) = self.cached_plan(schemas, parameters) {
            return Ok(cached);
        }
        let mut plans = self.plans.lock();
        plans.push_front(loaded.clone());
        plans.truncate(MAX_CACHED_PLANS);
        Ok(loaded)
    }

    fn cached_plan(&self, schemas: &[Schema], parameters: &Parameters) -> Option<Arc<LoadedPlan>> {
        let fits = |loaded: &&Arc<LoadedPlan>| {
            let mut pairs = loaded.plan.tables.iter().zip(schemas);
            loaded.parameters == *parameters && pairs.all(|(table, schema)| table.schema == *schema)
        };
        self.plans.lock().iter().find(fits).cloned()
    }

    /// Frees what only later runs might have used, and returns whether there was any.
    pub fn free_idle_memory(&self) -> bool {
        let had_files = self.side_tables.drop_older_files();
        let had_recordings = self.recordings.clear();
        had_files || had_recordings
    }

    fn load_plan(
        &self,
        schemas: &[Schema],
        parameters: &Parameters,
    ) -> Result<LoadedPlan, PrepareError> {
        let plan = self.plan(schemas, parameters).map_err(PrepareError::Plan)?;

        let mut kernels = Vec::new();
        for step in &plan.steps {
            kernels.push(self.load_kernels(step).map_err(PrepareError::Load)?);
        }

        let mut all_kernels = kernels.iter().flatten();
        let prints = all_kernels.any(|numbered| !numbered.kernel.info().prints.is_empty());

        let side_tables = Plan::FIRST_SIDE_TABLE..schemas.len();
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Ok(LoadedPlan {
            id: NEXT_ID.fetch_add(1, Relaxed),
            schedules: Schedules::new(&plan, &self.devices),
            history: History::default(),
            parameters: parameters.clone(),
            kernels,
            prints,
            wanted_of_side_tables: side_tables.map(|table| plan.wanted(table)).collect(),
            wanted: plan.wanted(Plan::INPUT),
            plan,
        })
    }

    fn load_kernels(&self, step: &PlannedStep) -> Result<Vec<NumberedKernel>> {
        let device = self.devices.open(step.placement).map_err(|error| {
            error.context(format_args!("the placement of step `{}`", step.origin.name))
        })?;
        let mut kernels = Vec::new();
        for planned in &step.kernels {
            device.register(planned.module.clone())?;
            let kernel = device.kernel_with(&planned.name, &planned.constants)?;
            kernels.push(NumberedKernel {
                number: planned.number,
                kernel,
            });
        }
        Ok(kernels)
    }
}

/// What a plan is made for: the input's schema, and then that of each side table.
pub(super) fn schemas(input: &Schema, side_tables: &[SideTable]) -> Vec<Schema> {
    let of_side_tables = side_tables.iter().map(SideTable::schema);
    [input.clone()].into_iter().chain(of_side_tables).collect()
}
