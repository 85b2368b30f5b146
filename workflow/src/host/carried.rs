//! A library's own copies of other plugins' kernels.
//!
//! A stage and the kernels that it launches agree on more than their signatures, such as the size of a
//! tile. So a library's stage never gets one of septum's own kernels, which change between releases.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use septum_core::{Catalog, Constants, ErrorDetail, ErrorKind, Module, Origin, Result};
use septum_sdk::abi::SourceEntry;
use septum_sdk::host::SetupHost;

use super::library::read_module;

pub(super) struct CarriedKernels {
    /// The name of the library's plugin.
    owner: &'static str,
    origin: Origin,
    /// The kernels of the library's plugin itself.
    own: Catalog,
    /// By the names of the plugins that they are copies of.
    copies: BTreeMap<&'static str, PluginCopy>,
}

#[derive(Default)]
struct PluginCopy {
    sources: Vec<SourceEntry>,
    /// They are read when a stage first asks for one of their kernels.
    kernels: OnceLock<Result<Catalog>>,
}

// SAFETY: the header has all that an entry leads to stay as it is.
unsafe impl Sync for CarriedKernels {}

impl CarriedKernels {
    pub fn new(owner: &'static str, origin: &Origin) -> Self {
        Self {
            owner,
            origin: origin.clone(),
            own: Catalog::default(),
            copies: BTreeMap::new(),
        }
    }

    pub fn add_own(&mut self, module: &Arc<Module>) -> Result<()> {
        self.own.add(module.clone())
    }

    /// # Safety
    ///
    /// `source` keeps to the header, in a library that is never unloaded.
    pub unsafe fn add_copy(&mut self, plugin: &'static str, source: SourceEntry) {
        self.copies.entry(plugin).or_default().sources.push(source);
    }

    /// Asks `host` for the kernel that one of the library's stages means by `name`.
    pub fn ask_for(
        &self,
        host: &mut dyn SetupHost,
        name: &str,
        constants: &Constants,
    ) -> Result<u32> {
        let plugin = plugin_of(name);
        if let Some(copy) = self.copies.get(plugin) {
            let kernels = copy
                .kernels
                .get_or_init(|| self.read(plugin, &copy.sources));
            let kernels = kernels.as_ref().map_err(Clone::clone)?;
            let name_of_copy = self.name_of_copy(name);
            let (module, _) = kernels.find(&name_of_copy)?;
            host.add_module(module)?;
            return host.kernel(&name_of_copy, constants);
        }

        let is_own = self.own.find(name).is_ok();
        if !is_own && self.is_built_in(name)? {
            let error = BuiltInKernel {
                origin: self.origin.clone(),
                kernel: name.to_owned(),
            };
            return Err(error.into());
        }
        host.kernel(name, constants)
    }

    /// Whether `name` means one of septum's own kernels, with or without its plugin.
    fn is_built_in(&self, name: &str) -> Result<bool> {
        let plugin = plugin_of(name);
        let linked = Catalog::linked()?;
        for (full_name, module, _) in linked.iter() {
            if !module.origin().is_built_in() {
                continue;
            }
            let is_short_name = full_name == format!("{}.{name}", module.plugin());
            // This covers the kernels that only another release has.
            let is_in_its_plugin = module.plugin() == plugin && plugin != self.owner;
            if full_name == name || is_short_name || is_in_its_plugin {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What the library's copy of a plugin or of a kernel is called, so that it clashes with none.
    fn name_of_copy(&self, original: &str) -> String {
        format!("{}-{original}", self.owner)
    }

    fn read(&self, plugin: &str, sources: &[SourceEntry]) -> Result<Catalog> {
        let own_plugin = self.name_of_copy(plugin);
        let mut kernels = Catalog::default();
        for source in sources {
            // SAFETY: `add_copy` has been promised that it keeps to the header.
            let module = unsafe { read_module(source, &own_plugin, &self.origin) }?;
            kernels.add(Arc::new(module))?;
        }
        Ok(kernels)
    }
}

/// The `PLUGIN` of `PLUGIN.NAME`. It is empty for a short name.
fn plugin_of(kernel: &str) -> &str {
    kernel.split_once('.').map_or("", |(plugin, _)| plugin)
}

#[derive(Debug, thiserror::Error)]
#[error(
    "plugin `{origin}` launches septum's own kernel `{kernel}`, which changes between releases; \
     build it again if it is in Rust, and in C use the primitives of `SeptumRun`"
)]
struct BuiltInKernel {
    origin: Origin,
    kernel: String,
}

impl ErrorDetail for BuiltInKernel {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Plugin
    }
}
