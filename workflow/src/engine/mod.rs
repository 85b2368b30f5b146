//! A workflow on a device.
//!
//! An [`Engine`] plans the workflow for each input schema that it meets, and loads the plan's
//! kernels. With the side tables of an input, that makes a [`Prepared`], which any number of runs share.
//!
//! | file | decides or does |
//! |---|---|
//! | `schedule.rs` | a plan's streams, waits, copies and lifetimes, once |
//! | `bindings.rs`, `side_table.rs` | the side tables of a run, and what is kept with each |
//! | `history.rs` | from earlier runs of a size: the capacities, and whether to record |
//! | `run.rs` | one run: a try, and a second one if the first assumed too much |
//! | `executor.rs` | one try, with `upload.rs`, `device_input.rs`, `download.rs`, `collect.rs` and `tables.rs` |
//! | `segment.rs`, `recording.rs` | recording and replaying, and the pool of recordings |

mod bindings;
mod builder;
mod call;
mod collect;
mod device_input;
mod devices;
mod download;
mod error;
mod executor;
mod history;
mod inner;
mod outputs;
mod prepared;
mod queue;
mod reading;
mod recording;
mod run;
mod schedule;
mod segment;
mod side_table;
mod streams;
mod tables;
mod upload;

use std::sync::Arc;

use septum_core::{Device, Result};
use septum_sdk::{Parameters, Table};

pub use self::builder::EngineBuilder;
pub use self::call::Call;
pub(crate) use self::error::PrepareError;
use self::inner::{EngineInner, schemas};
pub(crate) use self::outputs::Totals;
pub use self::outputs::{Marks, Outputs, Panel};
pub use self::prepared::Prepared;
pub use self::queue::Submitted;
use self::queue::{Reply, RunQueue};
pub(crate) use self::run::RunHints;
pub use self::side_table::SideTable;
use crate::files::Source;
use crate::plan::{Plan, PlanFailure};
use crate::side_tables::InputFacts;
use crate::{Schema, Workflow};

/// A workflow that is ready to run on a device, from many threads at once. Clones share it.
///
/// ```
/// # use {septum_cpu as _, septum_tables as _};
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
    /// An engine with the default settings, whose side tables are at their paths or bound by calls.
    pub fn new(workflow: &Workflow, device: &Device) -> Result<Self> {
        Self::builder(workflow).build(device)
    }

    /// A builder, for an engine with side tables or other settings.
    pub fn builder(workflow: &Workflow) -> EngineBuilder {
        EngineBuilder::new(workflow)
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.inner.devices.main
    }

    /// That device, and those that it has opened for steps which are placed elsewhere.
    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.inner.devices.iter()
    }

    /// Frees all that only later runs might have used, so that the next finds memory as the first did.
    pub(crate) fn free_idle_memory(&self) -> Result<()> {
        self.inner.free_idle_memory();
        self.devices().try_for_each(Device::free_idle_memory)
    }

    /// Its workflow.
    pub fn workflow(&self) -> &Workflow {
        &self.inner.workflow
    }

    /// Runs the workflow on a table, and waits for its outputs.
    pub fn run(&self, input: &Table, parameters: &Parameters) -> Result<Outputs> {
        self.call(&Call::new(input.clone()).parameters(parameters.clone()))
    }

    /// Like [`Engine::run`], for an input that may be a file or have side tables of its own.
    pub fn call(&self, call: &Call) -> Result<Outputs> {
        call.run(&self.inner)
    }

    /// Queues a run, and returns at once. Runs start in order, as
    /// [`in_flight`](EngineBuilder::in_flight) allows.
    pub fn submit(&self, input: Table, parameters: Parameters) -> Submitted {
        self.submit_call(Call::new(input).parameters(parameters))
    }

    /// Like [`Engine::submit`], for a [`Call`].
    pub fn submit_call(&self, call: Call) -> Submitted {
        self.queue.submit(call)
    }

    /// Queues a run, whose outputs go to `callback`. That is called once, as a rule on a thread of the
    /// engine's, which starts no other run meanwhile.
    pub fn submit_with(&self, call: Call, callback: impl FnOnce(Result<Outputs>) + Send + 'static) {
        self.queue.push(call, Reply::Callback(Box::new(callback)));
    }

    /// Checks the workflow against an input's columns, compiles its kernels, and loads the side tables
    /// that all inputs share. Recent plans are cached.
    pub fn prepare(&self, schema: &Schema, parameters: &Parameters) -> Result<Prepared> {
        let no_columns = Source::from(Table::new());
        let side_tables = self.side_tables_for(InputFacts {
            place: None,
            source: &no_columns,
        })?;
        Ok(Prepared::new(
            &self.inner,
            schema,
            parameters,
            &side_tables,
        )?)
    }

    /// The side tables of an input for which no call binds any.
    pub(crate) fn side_tables_for(&self, input: InputFacts<'_>) -> Result<Vec<SideTable>> {
        self.inner.side_tables.for_input(&[], input)
    }

    /// The engine prepared for `source`, and the source as it is then read.
    pub(crate) fn prepare_source(
        &self,
        source: &Source,
        parameters: &Parameters,
        side_tables: &[SideTable],
    ) -> Result<(Prepared, Source), PrepareError> {
        Prepared::for_source(&self.inner, source, parameters, side_tables)
    }

    /// The plan for an input's columns. Nothing is compiled or read.
    pub(crate) fn plan(
        &self,
        schema: &Schema,
        parameters: &Parameters,
        side_tables: &[SideTable],
    ) -> Result<Plan, PlanFailure> {
        self.inner.plan(&schemas(schema, side_tables), parameters)
    }
}
