//! A workflow on a device.
//!
//! An [`Engine`] plans the workflow for each input schema that it meets, and loads the plan's
//! kernels and side tables. The result is a [`Prepared`], which any number of runs share.
//!
//! | file | decides or does |
//! |---|---|
//! | `schedule.rs` | a plan's streams, waits, copies and lifetimes, once |
//! | `history.rs` | from earlier runs of a size: the capacities, and whether to record |
//! | `run.rs` | one run: a try, and a second one if the first assumed too much |
//! | `executor.rs` | one try, with `upload.rs`, `download.rs` and `tables.rs` |
//! | `segment.rs`, `recording.rs` | recording and replaying, and the pool of recordings |

mod devices;
mod download;
mod error;
mod executor;
mod history;
mod inner;
mod outputs;
mod prepared;
mod queue;
mod recording;
mod run;
mod schedule;
mod segment;
mod side_table;
mod streams;
mod tables;
mod upload;

use std::sync::Arc;

use indexmap::IndexMap;
use septum_core::{Constants, Device, Error, Result};
use septum_sdk::{Parameters, Table};

use self::devices::Devices;
pub(crate) use self::error::PrepareError;
use self::inner::EngineInner;
pub use self::outputs::{Outputs, Panel};
pub use self::prepared::Prepared;
use self::queue::RunQueue;
pub use self::queue::Submitted;
pub(crate) use self::run::RunHints;
use self::side_table::BoundTable;
use crate::files::Source;
use crate::plan::{Plan, PlanFailure, PlanSettings};
use crate::workflow::ArgumentError;
use crate::{Keep, Schema, Unwritten, Workflow};

/// A workflow that is ready to run on a device, from many threads at once. Clones share it.
///
/// ```
/// # use {septum_cpu as _, septum_primitives as _};
/// use septum_sdk::{Parameters, Table};
/// use septum_workflow::{Engine, Registry, Workflow};
///
/// let text = "
///     tables.gains = {}
///
///     [[steps]]
///     stage = 'lookup'
///     with = { from = 'gains', key = 'channel', columns = 'gain' }";
/// let workflow = Workflow::from_text("gains.toml", text, &Registry::linked()?)?;
///
/// let device = septum_core::Device::open(&Default::default())?;
/// let gains = Table::new().with("channel", vec![7, 9])?.with("gain", vec![1.5_f32, 2.0])?;
/// let engine = Engine::builder(&workflow).table("gains", gains).build(&device)?;
///
/// let hits = Table::new().with("channel", vec![9, 9, 7])?;
/// let outputs = engine.run(&hits, &Parameters::new())?;
/// assert_eq!(outputs.table("rows")?.values::<f32>("gain")?, [2.0, 2.0, 1.5]);
/// # Ok::<(), septum_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Engine {
    inner: Arc<EngineInner>,
    queue: Arc<RunQueue>,
}

impl Engine {
    /// An engine for a workflow that has no side tables.
    pub fn new(workflow: &Workflow, device: &Device) -> Result<Self> {
        Self::builder(workflow).build(device)
    }

    /// A builder, for an engine with side tables or other settings.
    pub fn builder(workflow: &Workflow) -> EngineBuilder {
        EngineBuilder {
            workflow: workflow.clone(),
            side_tables: IndexMap::new(),
            settings: PlanSettings::default(),
            in_flight: None,
            outputs_on_device: false,
        }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.inner.devices.main
    }

    /// That device, and the CPU device if the engine has opened it for steps with
    /// `backend = "cpu"`.
    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.inner.devices.iter()
    }

    /// Runs the workflow on a table, and waits for its outputs.
    pub fn run(&self, input: &Table, parameters: &Parameters) -> Result<Outputs> {
        self.prepare(&Schema::of(input), parameters)?.run(input)
    }

    /// Queues a run, and returns at once. Runs start in order, as
    /// [`in_flight`](EngineBuilder::in_flight) allows.
    pub fn submit(&self, input: Table, parameters: Parameters) -> Submitted {
        self.queue.submit(input, parameters)
    }

    /// Checks the workflow against an input's columns, and compiles its kernels. Recent results are
    /// cached.
    pub fn prepare(&self, schema: &Schema, parameters: &Parameters) -> Result<Prepared> {
        Ok(self.try_prepare(schema, parameters)?)
    }

    /// Like [`Engine::prepare`], with an error that says whether planning or loading failed.
    pub(crate) fn try_prepare(
        &self,
        schema: &Schema,
        parameters: &Parameters,
    ) -> Result<Prepared, PrepareError> {
        Prepared::new(&self.inner, schema, parameters)
    }

    /// The plan for an input's columns. Nothing is compiled or read.
    pub(crate) fn plan(
        &self,
        schema: &Schema,
        parameters: &Parameters,
    ) -> Result<Plan, PlanFailure> {
        self.inner.plan(schema, parameters)
    }
}

/// Sets up an [`Engine`].
#[must_use]
pub struct EngineBuilder {
    workflow: Workflow,
    side_tables: IndexMap<String, Source>,
    settings: PlanSettings,
    in_flight: Option<usize>,
    outputs_on_device: bool,
}

impl EngineBuilder {
    /// Binds a side table that the workflow declares: a [`Table`], or a file's [`Source`]. The
    /// columns that steps read are uploaded once.
    pub fn table(mut self, name: &str, table: impl Into<Source>) -> Self {
        self.side_tables.shift_remove(name);
        self.side_tables.insert(name.to_owned(), table.into());
        self
    }

    /// What the rows of an `OUT` hold if a bare kernel does not write them.
    pub fn unwritten(mut self, unwritten: Unwritten) -> Self {
        self.settings.unwritten = unwritten;
        self
    }

    /// Copies columns of the input to the outputs.
    pub fn keep(mut self, keep: Keep) -> Self {
        self.settings.keep = keep;
        self
    }

    /// Makes each run give the [`Panel`]s of a plot too.
    pub fn with_panels(mut self) -> Self {
        self.settings.has_panels = true;
        self
    }

    /// How many of the runs from [`Engine::submit`] may be at work at once. The default is the
    /// device's [`in_flight`](Device::in_flight).
    pub fn in_flight(mut self, max_runs: usize) -> Self {
        self.in_flight = Some(max_runs.max(1));
        self
    }

    /// Leaves the columns that steps make on their device, where
    /// [`Column::device_buffer`](septum_sdk::Column::device_buffer) gives them.
    pub fn outputs_on_device(mut self) -> Self {
        self.outputs_on_device = true;
        self
    }

    /// The kernels that a run would launch, each with its constants. No device is needed to find
    /// them.
    pub fn kernels(
        &self,
        schema: &Schema,
        parameters: &Parameters,
    ) -> Result<Vec<(String, Constants)>> {
        let plan = Plan::new(&self.workflow, &self.plan_settings()?, schema, parameters)?;
        let kernels = plan.steps.into_iter().flat_map(|step| step.kernels);
        Ok(kernels
            .map(|kernel| (kernel.name, kernel.constants))
            .collect())
    }

    /// The engine, on this device.
    pub fn build(self, device: &Device) -> Result<Engine> {
        let mut settings = self.plan_settings()?;
        settings.is_on_cpu = device.info().is_cpu_device;

        let devices = Devices::open(device, &self.workflow)?;
        let side_tables = self
            .side_tables
            .into_iter()
            .map(|(name, source)| BoundTable::new(name, source))
            .collect();

        let inner = EngineInner::new(
            self.workflow,
            devices,
            settings,
            side_tables,
            self.outputs_on_device,
        )?;
        let inner = Arc::new(inner);
        let in_flight = self.in_flight.unwrap_or_else(|| device.in_flight());
        let queue = Arc::new(RunQueue::new(inner.clone(), in_flight));
        Ok(Engine { inner, queue })
    }

    /// The settings, with the schemas of the side tables.
    fn plan_settings(&self) -> Result<PlanSettings> {
        self.check_side_tables()?;

        let mut settings = self.settings.clone();
        for (name, source) in &self.side_tables {
            settings
                .side_tables
                .insert(name.clone(), source.schema().clone());
        }
        Ok(settings)
    }

    /// The side tables that are bound must be exactly those that the workflow declares.
    fn check_side_tables(&self) -> Result<()> {
        let declared = &self.workflow.definition().tables;
        for name in self.side_tables.keys() {
            if !declared.contains_key(name) {
                return Err(self.workflow.document().unknown_side_table(name));
            }
        }

        for (name, table) in declared {
            if !self.side_tables.contains_key(name) {
                return Err(Error::from(ArgumentError::MissingSideTable {
                    workflow: self.workflow.name().to_owned(),
                    name: name.clone(),
                    help: table.help.clone(),
                }));
            }
        }
        Ok(())
    }
}
