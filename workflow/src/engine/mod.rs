//! A workflow on a device: the plans that it has made, their kernels, its streams and its side tables.

mod outputs;
mod queue;
mod run;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

pub use outputs::{Outputs, Panel};
pub use queue::Submitted;
pub(crate) use run::as_column;
use septum_core::lang::did_you_mean;
use septum_core::{Buffer, Device, Kernel, Result, ScalarType, Stream, bail, lock};
use septum_sdk::{Parameters, Table};

use crate::definition::Placement;
use crate::plan::{Origin, Place, Plan, PlannedStep, Request};
use crate::{Schema, Wanted, Workflow};

/// How many plans an engine remembers.
const MAX_PLANS: usize = 64;
const CPU_BACKEND: &str = "cpu";

/// Which columns of the input are copied to the outputs that have its rows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keep {
    /// None.
    #[default]
    Nothing,
    /// Each one that has a name.
    All,
    /// These.
    Columns(Vec<String>),
}

/// Sets up an [`Engine`].
#[must_use]
pub struct EngineBuilder {
    workflow: Workflow,
    side_tables: Vec<(String, Table)>,
    request: Request,
    in_flight: usize,
}

/// A workflow that is ready to run on a device, from many threads at once. Clones share it.
///
/// ```
/// # use {septum_cpu as _, septum_primitives as _};
/// use septum_sdk::{Parameters, Registry, Table};
/// use septum_workflow::{Engine, Workflow};
///
/// let text = "tables.gains = {}
///     steps = [{ stage = 'lookup', with = { from = 'gains', key = 'channel', columns = 'gain' } }]";
/// let gains = Table::new().with("channel", vec![7, 9])?.with("gain", vec![1.5_f32, 2.0])?;
/// let engine = Engine::builder(&Workflow::from_text("gains.toml", text, &Registry::linked()?)?)
///     .table("gains", gains)
///     .build(&septum_core::Device::open(&Default::default())?)?;
/// let outputs = engine.run(&Table::new().with("channel", vec![9, 9, 7])?, &Parameters::new())?;
/// assert_eq!(outputs.table("rows")?.values::<f32>("gain")?, [2.0, 2.0, 1.5]);
/// # Ok::<(), septum_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    workflow: Workflow,
    device: Device,
    request: Request,
    /// In the order of `request.side_tables`.
    side_tables: Vec<Table>,
    /// For steps that are placed there. It is opened only if the workflow has such a step.
    cpu: Option<Device>,
    /// The most recently made first.
    plans: Mutex<VecDeque<(Schema, Parameters, Arc<Ready>)>>,
    uploads: Mutex<Vec<(UploadKey, Buffer<u8>)>>,
    /// Sets of streams that no run is using.
    lanes: Mutex<Vec<Lane>>,
    queue: queue::Queue,
}

type UploadKey = (Origin, ScalarType, Placement);

/// The streams of one run, made as they are needed.
type Lane = Vec<((Placement, usize), Stream)>;

/// A plan, and all that its runs share.
struct Ready {
    plan: Plan,
    /// For each step.
    kernels: Vec<Vec<(u32, Kernel)>>,
    /// The columns of side tables, by slot.
    uploads: Vec<Option<Buffer<u8>>>,
    wanted: Vec<(usize, Wanted)>,
}

/// An engine for one input schema and one set of parameters, with its kernels compiled.
#[derive(Clone)]
pub struct Prepared {
    engine: Engine,
    ready: Arc<Ready>,
}

impl EngineBuilder {
    /// Binds a side table that the workflow declares. The columns that steps read are uploaded once.
    pub fn table(mut self, name: &str, table: Table) -> Self {
        self.side_tables.retain(|(other, _)| other != name);
        self.side_tables.push((name.to_owned(), table));
        self
    }

    /// Copies columns of the input to the outputs.
    pub fn keep(mut self, keep: Keep) -> Self {
        self.request.keep = keep;
        self
    }

    /// Makes each run give the [`Panel`]s of a picture too.
    #[doc(hidden)]
    pub fn with_panels(mut self) -> Self {
        self.request.plots = true;
        self
    }

    /// How many of the runs from [`Engine::submit`] may be at work at once: 2 unless this is called.
    pub fn in_flight(mut self, most: usize) -> Self {
        self.in_flight = most.max(1);
        self
    }

    /// The side tables as a plan sees them, once each declared one is known to be bound.
    fn request(&self) -> Result<Request> {
        let declared = &self.workflow.0.definition.tables;
        if let Some((name, _)) = self
            .side_tables
            .iter()
            .find(|(name, _)| !declared.contains_key(name))
        {
            bail!(
                InvalidArgument,
                "workflow `{}` has no side table `{name}`{}",
                self.workflow.name(),
                did_you_mean(name, declared.keys())
            );
        }
        if let Some((name, table)) = declared
            .iter()
            .find(|(name, _)| !self.side_tables.iter().any(|bound| bound.0 == **name))
        {
            let help = if table.help.is_empty() {
                String::new()
            } else {
                format!(" ({})", table.help)
            };
            bail!(
                InvalidArgument,
                "workflow `{}` needs the side table `{name}`{help}",
                self.workflow.name()
            );
        }
        let side_tables = self
            .side_tables
            .iter()
            .map(|(name, table)| (name.clone(), Schema::of(table)))
            .collect();
        Ok(Request {
            side_tables,
            ..self.request.clone()
        })
    }

    /// The kernels that a run would launch, each with its constants. No device is needed to find them.
    pub fn kernels(
        &self,
        schema: &Schema,
        parameters: &Parameters,
    ) -> Result<Vec<(String, septum_core::Constants)>> {
        let plan = Plan::new(
            &self.workflow.0,
            &self.request()?,
            schema,
            &self.workflow.complete(parameters)?,
        )?;
        Ok(plan
            .steps
            .into_iter()
            .flat_map(|step| step.kernels)
            .map(|(_, name, constants)| (name, constants))
            .collect())
    }

    /// The engine, on this device.
    pub fn build(self, device: &Device) -> Result<Engine> {
        let request = Request {
            is_on_cpu: device.info().is_cpu_device,
            ..self.request()?
        };
        let needs_cpu = !request.is_on_cpu
            && self
                .workflow
                .0
                .definition
                .steps
                .iter()
                .any(|step| step.backend == Placement::Cpu);
        let cpu = needs_cpu.then(|| {
            let (mut options, defaults) =
                (device.options().clone(), septum_core::Options::default());
            // The flags and the architecture are those of the other backend's compiler.
            (options.backend, options.device) = (CPU_BACKEND.into(), defaults.device);
            (options.rtc.flags, options.rtc.arch) = (defaults.rtc.flags, defaults.rtc.arch);
            Device::open(&options)
        });
        Ok(Engine(Arc::new(Shared {
            workflow: self.workflow,
            device: device.clone(),
            request,
            side_tables: self
                .side_tables
                .into_iter()
                .map(|(_, table)| table)
                .collect(),
            cpu: cpu.transpose()?,
            plans: Mutex::default(),
            uploads: Mutex::default(),
            lanes: Mutex::default(),
            queue: queue::Queue::new(self.in_flight),
        })))
    }
}

impl Engine {
    /// An engine for a workflow that has no side tables.
    pub fn new(workflow: &Workflow, device: &Device) -> Result<Self> {
        Self::builder(workflow).build(device)
    }

    /// The start of an engine with side tables or other settings.
    pub fn builder(workflow: &Workflow) -> EngineBuilder {
        EngineBuilder {
            workflow: workflow.clone(),
            side_tables: Vec::new(),
            request: Request::default(),
            in_flight: 2,
        }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// That device, and the CPU device if the engine has opened it for steps with `backend = "cpu"`.
    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        [&self.0.device].into_iter().chain(&self.0.cpu)
    }

    /// Runs the workflow on a table, and waits for its outputs.
    pub fn run(&self, input: &Table, parameters: &Parameters) -> Result<Outputs> {
        self.prepare(&Schema::of(input), parameters)?.run(input)
    }

    /// Checks the workflow against an input's columns, and compiles its kernels. Recent answers are remembered.
    pub fn prepare(&self, schema: &Schema, parameters: &Parameters) -> Result<Prepared> {
        let known = lock(&self.0.plans)
            .iter()
            .find(|known| (&known.0, &known.1) == (schema, parameters))
            .map(|known| known.2.clone());
        let ready = match known {
            Some(ready) => ready,
            // No lock is held meanwhile: a compilation must not hold up runs with other parameters.
            None => {
                let ready = Arc::new(self.0.make_ready(schema, parameters)?);
                let mut plans = lock(&self.0.plans);
                plans.push_front((schema.clone(), parameters.clone(), ready.clone()));
                plans.truncate(MAX_PLANS);
                ready
            }
        };
        Ok(Prepared {
            engine: self.clone(),
            ready,
        })
    }
}

impl Shared {
    fn device(&self, placement: Placement) -> &Device {
        self.cpu
            .as_ref()
            .filter(|_| placement == Placement::Cpu)
            .unwrap_or(&self.device)
    }

    fn make_ready(&self, schema: &Schema, parameters: &Parameters) -> Result<Ready> {
        let workflow = &self.workflow.0;
        let plan = Plan::new(
            workflow,
            &self.request,
            schema,
            &self.workflow.complete(parameters)?,
        )?;
        let load = |step: &PlannedStep| {
            let device = self.device(step.placement);
            let kernels = step.kernels.iter().map(|(number, name, constants)| {
                device.register(workflow.registry.kernels().find(name)?.0)?;
                Ok((*number, device.kernel_with(name, constants)?))
            });
            kernels.collect::<Result<Vec<_>>>()
        };
        let kernels = plan.steps.iter().map(load).collect::<Result<_>>()?;
        let uploads = (0..plan.slots.len())
            .map(|slot| self.upload_side_column(&plan, slot))
            .collect::<Result<_>>()?;
        Ok(Ready {
            wanted: plan.wanted(),
            plan,
            kernels,
            uploads,
        })
    }

    fn upload_side_column(&self, plan: &Plan, slot: usize) -> Result<Option<Buffer<u8>>> {
        let slot = &plan.slots[slot];
        let Origin::Host {
            table: table @ 1..,
            column,
        } = slot.origin
        else {
            return Ok(None);
        };
        let key = (slot.origin, slot.ty, slot.placement);
        let mut uploads = lock(&self.uploads);
        if let Some((_, buffer)) = uploads.iter().find(|(other, _)| *other == key) {
            return Ok(Some(buffer.clone()));
        }
        let Some((_, column)) = self.side_tables[table - 1].columns().nth(column) else {
            return Ok(None);
        };
        let (device, table) = (self.device(slot.placement), &plan.tables[table].name);
        let host = column
            .check_finite()
            .and_then(|()| column.to_host(device, &slot.name, slot.ty));
        let host = host.map_err(|error| {
            error.context(format_args!("table `{table}`, column `{}`", slot.name))
        })?;
        let (stream, buffer) = (
            device.stream("side tables")?,
            device.alloc(&format!("{table}.{}", slot.name), host.len())?,
        );
        stream.copy(&host, &buffer)?;
        stream.synchronize()?;
        uploads.push((key, buffer.clone()));
        Ok(Some(buffer))
    }
}

impl Prepared {
    /// The columns that a run reads. A reader need not touch the others.
    pub fn wanted(&self) -> Vec<Wanted> {
        self.ready
            .wanted
            .iter()
            .map(|(_, wanted)| wanted.clone())
            .collect()
    }

    /// The qualified names of the kernels that a run may launch.
    #[doc(hidden)]
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.ready
            .kernels
            .iter()
            .flatten()
            .map(|(_, kernel)| kernel.name())
    }

    /// The name of the step that makes a column of an output.
    #[doc(hidden)]
    pub fn maker(&self, output: &str, column: usize) -> Option<&str> {
        let plan = &self.ready.plan;
        let (_, Place::Slot(slot)) = *plan
            .outputs
            .iter()
            .find(|other| other.name == output)?
            .columns
            .get(column)?
        else {
            return None;
        };
        Some(
            self.engine
                .0
                .workflow
                .0
                .step_name(plan.steps[plan.maker(slot)?].index),
        )
    }

    /// Whether one of those is declared `INEXACT`, so that floats may differ from run to run.
    #[doc(hidden)]
    pub fn is_inexact(&self) -> bool {
        self.ready.kernels.iter().flatten().any(|(_, kernel)| {
            kernel.descriptor().exactness == septum_core::lang::Exactness::Inexact
        })
    }

    /// What the stages say about themselves, such as the columns that they chose.
    pub fn notes(&self) -> &[String] {
        &self.ready.plan.notes
    }

    /// The wanted columns of a table, converted and in the host arena, so that runs on the result copy nothing first.
    pub fn stage(&self, input: &Table) -> Result<Table> {
        self.wanted()
            .iter()
            .try_fold(Table::with_rows(input.rows()), |table, wanted| {
                table.with(
                    &wanted.name,
                    wanted.fit(input.column(&wanted.name)?, self.engine.device())?,
                )
            })
    }

    /// Runs on a table that has the [wanted](Self::wanted) columns, and waits for the outputs.
    pub fn run(&self, input: &Table) -> Result<Outputs> {
        run::run(&self.engine.0, &self.ready, input)
    }
}
