//! How a backend registers itself, and lists its devices.

use std::path::Path;
use std::sync::Arc;

use parking_lot::RwLock;

use super::error::{BackendError, OpenError};
use super::{CompileStats, DeviceBackend};
use crate::{Module, Options, Result, Scalar};

/// A device that a backend can open.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The backend's name.
    pub backend: String,
    /// The device's name.
    pub name: String,
    /// Its position among the backend's devices, where other libraries count them the same way.
    #[serde(skip)]
    pub ordinal: Option<usize>,
    /// The size of its memory, which is the default limit of its arenas.
    pub memory_bytes: u64,
    /// The most that it gives in one allocation.
    #[serde(skip)]
    pub largest_allocation_bytes: u64,
    /// Its instruction set or driver, for people to read.
    pub details: String,
    /// Whether it is a GPU or the like. `backend = "auto"` prefers these.
    pub is_accelerator: bool,
    /// Whether it is the CPU device or a layer over it. A workflow's steps with `backend = "cpu"`
    /// then stay on it.
    #[serde(skip)]
    pub is_cpu_device: bool,
    /// Whether its memory is the host's, with addresses for handles. Kernels then compute on host
    /// memory in place.
    #[serde(skip)]
    pub shares_host_memory: bool,
}

impl DeviceInfo {
    /// A device that is no accelerator and has no details.
    pub fn new(backend: &str, name: impl Into<String>, memory_bytes: u64) -> Self {
        Self {
            backend: backend.to_owned(),
            name: name.into(),
            ordinal: None,
            memory_bytes,
            largest_allocation_bytes: memory_bytes,
            details: String::new(),
            is_accelerator: false,
            is_cpu_device: false,
            shares_host_memory: false,
        }
    }
}

/// Lists and opens the devices of one backend.
pub trait Factory: Sync + 'static {
    /// The name that `backend = "…"` selects it by.
    fn name(&self) -> &'static str;

    /// Its devices, or an [`ErrorKind::Unavailable`](crate::ErrorKind::Unavailable) that says why
    /// there are none.
    fn devices(&self, options: &Options) -> Result<Vec<DeviceInfo>>;

    /// Opens the device at `index` in that list.
    fn open(&self, index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>>;

    /// Whether it can run a module's kernels. Unless a backend says otherwise, it runs portable C
    /// and nothing else.
    fn runs(&self, module: &Module) -> bool {
        !module.source().is_cpp() && !module.is_rust()
    }

    /// Whether `backend = "auto"` may pick it. A backend that is for finding bugs says no.
    fn is_automatic(&self) -> bool {
        true
    }

    /// Whether the name of an architecture can only be one of this backend's.
    fn owns_arch(&self, _arch: &str) -> bool {
        false
    }

    /// Its compiler for `options.rtc.arch`. Where the architecture is named, no device need be
    /// there.
    fn precompiler(&self, _options: &Options) -> Result<Box<dyn Precompiler>> {
        let backend = self.name();
        Err(BackendError::CannotPrecompile { backend }.into())
    }
}

/// Compiles kernels without running them.
pub trait Precompiler {
    /// Puts a module's code for these constants into the cache.
    /// A `bundle` folder gets it too, and the code with no constants folded in.
    fn compile(
        &self,
        module: &Module,
        constants: &[(String, Scalar)],
        bundle: Option<&Path>,
    ) -> Result<()>;

    /// What that has cost so far.
    fn stats(&self) -> CompileStats;
}

inventory::collect!(&'static dyn Factory);

/// Makes a [`Factory`](crate::backend::Factory) known to every program that links the calling
/// crate.
#[macro_export]
macro_rules! register_backend {
    ($factory:expr) => {
        $crate::__private::inventory::submit! {
            &$factory as &'static dyn $crate::backend::Factory
        }
    };
}

/// The backends that [`add_factory`] was given.
static ADDED: RwLock<Vec<&'static dyn Factory>> = RwLock::new(Vec::new());

/// Every backend that is linked into this program or has been added to it, sorted by name.
pub fn factories() -> Vec<&'static dyn Factory> {
    let linked = inventory::iter::<&'static dyn Factory>.into_iter();
    let mut all: Vec<&dyn Factory> = linked.copied().collect();
    all.extend(ADDED.read().iter());
    all.sort_by_key(|factory| factory.name());
    all
}

/// Makes a backend known to the whole process from now on, as loading a library that has one does.
pub fn add_factory(factory: &'static dyn Factory) -> Result<()> {
    let name = factory.name();
    if name == "auto" || factories().iter().any(|known| known.name() == name) {
        return Err(OpenError::DuplicateBackend { name }.into());
    }
    ADDED.write().push(factory);
    Ok(())
}
