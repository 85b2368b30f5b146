//! Kernels from a source, launched on the caller's arrays.
//!
//! A launch goes one of two ways. `queued.rs` puts it on the stream of the arrays' own library, and
//! returns at once. That needs arrays on a GPU, and a kernel that cannot fail. `awaited.rs` takes all
//! else, and waits.

mod arguments;
mod awaited;
mod queued;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use septum::config::Layers;
use septum::lang::{Descriptor, Source, Target, Translation};
use septum::{Constants, Module, Origin, Scalar, Stream};
use sha2::{Digest, Sha256};

use self::arguments::{Arguments, Signature};
use crate::devices::{Gpu, PerDevice, Placed, SharedDevice};
use crate::error::Result;
use crate::interrupt::{check_not_forked, interruptible};
use crate::settings::{Settings, config_for};

/// How many sets of constants a kernel finds without asking its device.
const MAX_REMEMBERED_CONSTANTS: usize = 8;

/// A kernel of a compiled source. Call it with its arguments, in the signature's order or by name.
#[pyclass(frozen, module = "septum")]
pub struct Kernel {
    module: Arc<Module>,
    index: usize,
    layers: Layers,
    signature: Signature,
    loaded: PerDevice<Loaded>,
}

/// A kernel on one device.
struct Loaded {
    /// It stands for the device in a queued launch.
    stream: Stream,
    /// With the values of its constants, the latest first.
    variants: Mutex<Vec<(Vec<Scalar>, septum::Kernel)>>,
}

/// Checks a source, which is a text or else the file at `path`. Gives its kernels and its warnings.
#[pyfunction]
pub fn compile(
    py: Python<'_>,
    text: String,
    path: Option<PathBuf>,
    settings: &Settings,
) -> Result<(Vec<Kernel>, Vec<String>)> {
    check_not_forked()?;
    let layers = settings.layers();
    let (module, warnings) = interruptible(py, None, move || {
        let source = match path {
            Some(path) => Source::from_file(path)?,
            None => Source::from_text("source.c", &text)?,
        };
        check(source, &config_for(&layers, None)?.options().rtc.flags)
    })?;

    let mut kernels = Vec::new();
    for (index, descriptor) in module.kernels().iter().enumerate() {
        kernels.push(Kernel {
            module: module.clone(),
            index,
            layers: settings.layers(),
            signature: Signature::new(py, descriptor)?,
            loaded: PerDevice::new(),
        });
    }
    Ok((kernels, warnings))
}

fn check(source: Source, flags: &[String]) -> septum::Result<(Arc<Module>, Vec<String>)> {
    // Sources share a device, so each needs a name of its own.
    let plugin = format!("source_{:.8}", hex::encode(Sha256::digest(source.text())));
    let module = Arc::new(Module::new(&plugin, Origin::Text, source)?).with_flags(flags)?;

    // Which device will run it is not known yet. A GPU's translation is the quickest.
    let mut translation = Translation::new(Target::Cuda, &plugin);
    translation.flags = flags;
    let warnings = module.source().translate(&translation)?.warnings;
    Ok((module, warnings.iter().map(ToString::to_string).collect()))
}

#[pymethods]
impl Kernel {
    /// Its name in the source.
    #[getter]
    fn name(&self) -> &str {
        &self.descriptor().name
    }

    /// NumPy's type for each parameter, by name. That of a `STRUCT` has fields.
    #[getter]
    fn dtypes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.signature.dtypes(py)
    }

    fn __repr__(&self) -> String {
        format!("<kernel {}({})>", self.name(), self.descriptor())
    }

    #[pyo3(signature = (*positional, **named))]
    fn __call__(
        &self,
        positional: &Bound<'_, PyTuple>,
        named: Option<&Bound<'_, PyDict>>,
    ) -> Result<()> {
        let py = positional.py();
        let arguments = self.signature.bind(positional, named)?;
        if queued::try_launch(self, py, &arguments)? {
            return Ok(());
        }
        check_not_forked()?;
        awaited::launch(self, py, &arguments)
    }
}

impl Kernel {
    fn descriptor(&self) -> &Descriptor {
        &self.module.kernels()[self.index]
    }

    fn placed(&self, py: Python<'_>, gpu: Option<Gpu>) -> Result<Arc<Placed<Loaded>>> {
        if let Some(placed) = self.loaded.get(gpu) {
            return Ok(placed);
        }
        check_not_forked()?;
        let layers = self.layers.clone();
        let module = self.module.clone();
        let placed = interruptible(py, None, move || {
            let shared = SharedDevice::open(config_for(&layers, gpu)?.options(), Vec::new(), gpu)?;
            shared.device.register(module)?;
            let value = Loaded {
                stream: shared.device.stream("python")?,
                variants: Mutex::default(),
            };
            Ok(Placed { shared, value })
        })?;
        Ok(self.loaded.insert(gpu, placed))
    }

    /// The kernel with the constants of `arguments`, which is compiled on its first use.
    fn variant(
        &self,
        py: Python<'_>,
        placed: &Placed<Loaded>,
        arguments: &Arguments<'_>,
    ) -> Result<septum::Kernel> {
        let values = arguments.constants.as_slice();
        let variants = &placed.value.variants;
        if let Some((_, kernel)) = variants.lock().iter().find(|(own, _)| own == values) {
            return Ok(kernel.clone());
        }

        check_not_forked()?;
        let mut constants = Constants::new();
        for (name, &value) in self.signature.constant_names().zip(values) {
            constants = constants.with(name, value);
        }
        let device = placed.shared.device.clone();
        let name = self.module.kernel_name(self.index);
        let kernel = interruptible(py, None, move || device.kernel_with(&name, &constants))?;

        let mut variants = variants.lock();
        variants.insert(0, (values.to_vec(), kernel.clone()));
        variants.truncate(MAX_REMEMBERED_CONSTANTS);
        Ok(kernel)
    }
}
