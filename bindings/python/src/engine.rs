//! A workflow, and its engine on each device that arrays have come from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use septum::config::{Config, Layers};
use septum::sdk::{Parameters, Registry};
use septum::workflow::{self, Call, Keep, Outputs, SideTable, Workflow};
use septum::{ErrorKind, Stream};

use crate::devices::{Gpu, PerDevice, Placed, SharedDevice};
use crate::error::Result;
use crate::interrupt::{check_not_forked, interruptible};
use crate::settings::{Settings, config_for};
use crate::tables::{Data, Input, PendingInput, Results};

#[pyclass(frozen, module = "septum._native")]
pub struct Engine {
    recipe: Recipe,
    engines: PerDevice<DeviceEngine>,
}

/// All that makes the engine for a device.
#[derive(Clone)]
struct Recipe {
    workflow: Workflow,
    layers: Layers,
    keep: Keep,
    side_tables: Vec<(String, Input)>,
}

/// The device outlives it, and gives back the memory that was kept for its runs.
struct DeviceEngine {
    engine: Option<workflow::Engine>,
    shared: Arc<SharedDevice>,
}

impl Drop for DeviceEngine {
    fn drop(&mut self) {
        self.engine = None;
        let device = &self.shared.device;
        // Other libraries need a GPU's memory. A device that fails here has none to give.
        if device.info().is_accelerator && check_not_forked().is_ok() {
            let _ = self.shared.quarantine.empty();
            let _ = device.free_idle_memory();
        }
    }
}

impl DeviceEngine {
    fn call(&self, call: &Call) -> septum::Result<Outputs> {
        let engine = self.engine.as_ref().expect("only its drop takes it");
        let quarantine = &self.shared.quarantine;
        if quarantine.is_full() {
            quarantine.empty()?;
        }
        match engine.call(call) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory && quarantine.empty()? => {
                engine.call(call)
            }
            outcome => outcome,
        }
    }
}

impl Recipe {
    fn open_device(&self, gpu: Option<Gpu>) -> septum::Result<Arc<SharedDevice>> {
        let mut sources = Vec::new();
        for (_, module, index) in self.workflow.registry().kernels().iter() {
            if index == 0 && !module.origin().is_built_in() {
                sources.push(module.source().text().to_owned());
            }
        }
        SharedDevice::open(config_for(&self.layers, gpu)?.options(), sources, gpu)
    }

    fn build(&self, gpu: Option<Gpu>) -> septum::Result<Placed<DeviceEngine>> {
        let shared = self.open_device(gpu)?;
        let mut builder = workflow::Engine::builder(&self.workflow).keep(self.keep.clone());
        for (name, table) in &self.side_tables {
            builder = match table {
                Input::File(path, options) if options.tree.is_none() => {
                    builder.table_file(name, path)
                }
                _ => builder.table(name, table.to_source()?),
            };
        }
        let value = DeviceEngine {
            engine: Some(builder.build(&shared.device)?),
            shared: shared.clone(),
        };
        Ok(Placed { shared, value })
    }
}

/// The tables of one call, by name, and the GPU that any of them is on.
struct Tables<'py> {
    tables: Vec<(String, Data<'py>)>,
    gpu: Option<Gpu>,
}

impl<'py> Tables<'py> {
    fn new(forms: Vec<(String, Bound<'py, PyAny>)>) -> Result<Self> {
        let mut gpu = None;
        let mut tables = Vec::new();
        for (name, form) in forms {
            let data = Data::new(&form)?;
            data.find_gpu(&mut gpu)?;
            tables.push((name, data));
        }
        Ok(Self { tables, gpu })
    }

    fn take(self, shared: &SharedDevice) -> Result<PendingTables> {
        let stream = shared.device.stream("python")?;
        let mut tables = Vec::new();
        for (name, data) in self.tables {
            tables.push((name, data.take(&stream)?));
        }
        Ok(PendingTables {
            tables,
            stream,
            is_on_gpu: self.gpu.is_some(),
        })
    }
}

struct PendingTables {
    tables: Vec<(String, PendingInput)>,
    stream: Stream,
    is_on_gpu: bool,
}

impl PendingTables {
    /// Waits until their arrays have been written.
    fn finish(self) -> septum::Result<(Vec<String>, Vec<Input>)> {
        let mut names = Vec::new();
        let mut inputs = Vec::new();
        for (name, pending) in self.tables {
            names.push(name);
            inputs.push(pending.finish(&self.stream)?);
        }
        if self.is_on_gpu {
            self.stream.synchronize()?;
        }
        Ok((names, inputs))
    }
}

fn load(name: &Path, config: &Config) -> septum::Result<Workflow> {
    Workflow::find(name, &Registry::configured(config.options())?)
}

#[pymethods]
impl Engine {
    /// `keep` is `None` for all columns.
    #[new]
    fn new(
        py: Python<'_>,
        workflow: PathBuf,
        settings: &Settings,
        keep: Option<Vec<String>>,
        side_tables: Vec<(String, Bound<'_, PyAny>)>,
    ) -> Result<Self> {
        check_not_forked()?;
        let layers = settings.layers();
        let mut recipe = interruptible(py, None, move || {
            Ok(Recipe {
                workflow: load(&workflow, &config_for(&layers, None)?)?,
                layers,
                keep: match keep {
                    None => Keep::All,
                    Some(names) if names.is_empty() => Keep::Nothing,
                    Some(names) => Keep::Columns(names),
                },
                side_tables: Vec::new(),
            })
        })?;
        if !side_tables.is_empty() {
            recipe.side_tables = copy_side_tables(py, &recipe, Tables::new(side_tables)?)?;
        }

        let engine = Self {
            recipe,
            engines: PerDevice::new(),
        };
        engine.placed(py, None)?;
        Ok(engine)
    }

    /// The backend for arrays on the host.
    #[getter]
    fn backend(&self, py: Python<'_>) -> Result<String> {
        check_not_forked()?;
        Ok(self.placed(py, None)?.shared.device.info().backend.clone())
    }

    /// Whether the workflow needs no file, so that it cannot change.
    #[getter]
    fn is_self_contained(&self) -> bool {
        let workflow = &self.recipe.workflow;
        let side_tables = workflow.side_tables();
        workflow.files().is_empty() && side_tables.iter().all(|(_, path)| path.is_none())
    }

    /// The first of `tables` is the input, and the others are side tables.
    fn run<'py>(
        &self,
        py: Python<'py>,
        tables: Vec<(String, Bound<'py, PyAny>)>,
        parameters: BTreeMap<String, String>,
    ) -> Result<Bound<'py, PyDict>> {
        check_not_forked()?;
        let tables = Tables::new(tables)?;
        let gpu = tables.gpu;
        let placed = self.placed(py, gpu)?;
        let tables = tables.take(&placed.shared)?;

        let shared = placed.shared.clone();
        let (results, _inputs) = interruptible(py, Some(&shared), move || {
            let (names, inputs) = tables.finish()?;
            let mut given = Parameters::new();
            for (name, value) in parameters {
                given.set(&name, value);
            }

            let mut call = inputs[0].to_call()?.parameters(given);
            for (name, table) in names.iter().zip(&inputs).skip(1) {
                call = call.table(name, &SideTable::new(table.to_source()?));
            }
            if gpu.is_some() {
                call = call.outputs_on_device();
            }
            let outputs = placed.value.call(&call)?;
            // The inputs go back too, since their libraries free them under the GIL.
            Ok((
                Results::new(&outputs, &inputs, &placed.shared, gpu)?,
                inputs,
            ))
        })?;
        results.into_python(py)
    }
}

impl Engine {
    fn placed(&self, py: Python<'_>, gpu: Option<Gpu>) -> Result<Arc<Placed<DeviceEngine>>> {
        if let Some(placed) = self.engines.get(gpu) {
            return Ok(placed);
        }
        let recipe = self.recipe.clone();
        let placed = interruptible(py, None, move || recipe.build(gpu))?;
        Ok(self.engines.insert(gpu, placed))
    }
}

/// An engine's own side tables must not change, so it has copies of their numbers.
fn copy_side_tables(
    py: Python<'_>,
    recipe: &Recipe,
    tables: Tables<'_>,
) -> Result<Vec<(String, Input)>> {
    let recipe = recipe.clone();
    let gpu = tables.gpu;
    let shared = interruptible(py, None, move || recipe.open_device(gpu))?;
    let tables = tables.take(&shared)?;
    interruptible(py, Some(&shared), move || {
        let (names, mut inputs) = tables.finish()?;
        for input in &mut inputs {
            if let Input::Table(table) = input {
                *table = table.copy_to_heap()?;
            }
        }
        Ok(names.into_iter().zip(inputs).collect())
    })
}

/// The files that a workflow consists of, and those of its side tables. No device is opened.
#[pyfunction]
pub fn workflow_files(
    py: Python<'_>,
    name: PathBuf,
    settings: &Settings,
) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    check_not_forked()?;
    let layers = settings.layers();
    interruptible(py, None, move || {
        let workflow = load(&name, &config_for(&layers, None)?)?;
        let mut code = workflow.files();
        // A source may be a link, and its module has only the file that this leads to.
        let plugins = workflow.registry().plugins();
        code.extend(plugins.filter_map(|plugin| plugin.path().cloned()));
        Ok((code, workflow.side_table_files()))
    })
}

/// Those of the built-in workflows.
#[pyfunction]
pub fn workflow_names() -> Result<Vec<String>> {
    let registry = Registry::linked()?;
    Ok(registry
        .workflows()
        .map(|own| own.item.name().to_owned())
        .collect())
}
