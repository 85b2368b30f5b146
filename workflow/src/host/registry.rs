//! The registry, which finds what plugins offer by name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use septum_core::lang::did_you_mean;
use septum_core::{
    Catalog, Error, ErrorDetail, ErrorKind, LoadError, Module, Options, Origin, Result,
};
use septum_sdk::host::{Linked, plugin_name};
use septum_sdk::{BuiltinWorkflow, Generator, StageInfo};

use super::library::Library;
use super::load::{PluginFile, plugin_files};
use super::plugin::Plugin;

/// The kernels, stages, generators and workflows of some plugins, by name.
#[derive(Clone)]
pub struct Registry {
    kernels: Catalog,
    stages: ByName<StageInfo>,
    generators: ByName<Generator>,
    workflows: ByName<BuiltinWorkflow>,
    libraries: Vec<LoadedLibrary>,
    /// The linked ones, and then those from files in the order of loading.
    plugins: Vec<Arc<Plugin>>,
    /// `plugin_path`.
    search_path: Vec<PathBuf>,
    /// `rtc.flags`, whose macros may decide what kernels a source has.
    flags: Vec<String>,
}

#[derive(Clone)]
struct LoadedLibrary {
    /// The path as it was given.
    path: PathBuf,
    library: Arc<Library>,
}

/// A stage, a generator or a workflow in a [`Registry`].
#[derive(Debug, Clone)]
pub struct Registered<T> {
    /// What the plugin offers.
    pub item: T,
    /// The crate or the library that offers it.
    pub origin: Origin,
}

impl Registry {
    /// What is linked into the program.
    pub fn linked() -> Result<Self> {
        let kernels = Catalog::linked()?;
        Ok(Self {
            stages: ByName::linked()?,
            generators: ByName::linked()?,
            workflows: ByName::linked()?,
            plugins: linked_plugins(&kernels),
            kernels,
            search_path: Vec::new(),
            libraries: Vec::new(),
            flags: Vec::new(),
        })
    }

    /// What is linked in, and the plugins that `options` name. These and later sources are read
    /// under the macros in `rtc.flags`.
    pub fn configured(options: &Options) -> Result<Self> {
        let mut registry = Self::linked()?;
        registry.flags.clone_from(&options.rtc.flags);
        registry.search_path.clone_from(&options.plugin_path);
        for plugin in &options.plugins {
            registry.load(plugin)?;
        }
        Ok(registry)
    }

    /// Adds a kernel source or a shared library, those directly in a folder, or the one of this name
    /// in `plugin_path`. It is trusted code, which runs with the user's rights.
    pub fn load(&mut self, path: impl AsRef<Path>) -> Result<()> {
        for file in plugin_files(path.as_ref(), &self.search_path)? {
            match file {
                PluginFile::Source(path) => self.add_source(&path)?,
                PluginFile::Library(path) => self.add_library(path)?,
            }
        }
        Ok(())
    }

    fn add_source(&mut self, path: &Path) -> Result<()> {
        let module = Module::from_file(path)?;
        let plugin = Plugin::of_source(module.plugin(), path);
        self.add_module(module)
            .map_err(|error| self.explain_clash(&plugin, error))?;

        // A source that is named twice, by any path, is one plugin.
        let is_same = |known: &Arc<Plugin>| {
            known.name == plugin.name && known.sha256().ok() == plugin.sha256().ok()
        };
        if !self.plugins.iter().any(is_same) {
            self.plugins.push(Arc::new(plugin));
        }
        Ok(())
    }

    fn add_library(&mut self, path: PathBuf) -> Result<()> {
        let library = Library::open(&path)?;
        // A library that is named twice, by any path, does not clash with itself.
        let is_same = |loaded: &LoadedLibrary| Arc::ptr_eq(&loaded.library, &library);
        if !self.libraries.iter().any(is_same) {
            self.add_items(&library)
                .map_err(|error| self.explain_clash(&library.plugin, error))?;
            self.plugins.push(library.plugin.clone());
        }
        self.libraries.push(LoadedLibrary { path, library });
        Ok(())
    }

    fn add_items(&mut self, library: &Library) -> Result<()> {
        for module in &library.modules {
            self.add_module(module.clone())?;
        }
        for &stage in &library.stages {
            self.stages.add(Registered {
                item: stage,
                origin: library.origin.clone(),
            })?;
        }
        for &workflow in &library.workflows {
            self.workflows.add(Registered {
                item: workflow,
                origin: library.origin.clone(),
            })?;
        }
        Ok(())
    }

    /// Rewords a clash of names between two files of one plugin, where renaming is no way out.
    fn explain_clash(&self, new: &Plugin, error: Error) -> Error {
        let (name, first) = match (error.downcast_ref(), error.downcast_ref()) {
            (Some(LoadError::Duplicate { kernel, first, .. }), _) => (kernel.as_str(), first),
            (_, Some(RegistryError::Clash { name, first, .. })) => (*name, first),
            _ => return error,
        };
        let is_other_copy = |known: &&Plugin| {
            known.origin == *first && known.name == new.name && known.path().is_some()
        };
        let Some(known) = self.plugins().find(is_other_copy) else {
            return error;
        };

        let describe = |plugin: &Plugin| match &plugin.version {
            Some(version) => format!("{} (version {version})", plugin.origin),
            None => plugin.origin.to_string(),
        };
        Error::from(RegistryError::TwoCopies {
            name: name.to_owned(),
            plugin: new.name.clone(),
            first: describe(known),
            second: describe(new),
        })
    }

    pub(super) fn search_path(&self) -> &[PathBuf] {
        &self.search_path
    }

    /// Adds the kernels of a module.
    pub fn add_module(&mut self, module: impl Into<Arc<Module>>) -> Result<()> {
        self.kernels.add(module.into().with_flags(&self.flags)?)
    }

    /// The paths of the shared libraries that were loaded.
    pub fn libraries(&self) -> impl Iterator<Item = &Path> {
        self.libraries.iter().map(|loaded| loaded.path.as_path())
    }

    /// The plugins: first the crates that are linked in, and then the files in the order of loading.
    pub fn plugins(&self) -> impl Iterator<Item = &Plugin> {
        self.plugins.iter().map(|plugin| &**plugin)
    }

    /// The kernels.
    pub fn kernels(&self) -> &Catalog {
        &self.kernels
    }

    /// The stage `plugin.name`.
    pub fn stage(&self, name: &str) -> Result<StageInfo> {
        let found = self.stages.find(name);
        found.map_err(|error| self.suggest_plugins(name, error))
    }

    /// Every stage, in the order of the names.
    pub fn stages(&self) -> impl Iterator<Item = &Registered<StageInfo>> {
        self.stages.0.values()
    }

    /// The generator `plugin.name`.
    pub fn generator(&self, name: &str) -> Result<Generator> {
        self.generators.find(name)
    }

    /// The built-in workflow of this name.
    pub fn workflow(&self, name: &str) -> Result<BuiltinWorkflow> {
        self.workflows.find(name)
    }

    /// The library that carries this workflow, unless it is linked in.
    pub(crate) fn library_of(&self, workflow: &BuiltinWorkflow) -> Option<&Path> {
        match &self.workflows.0.get(workflow.name())?.origin {
            Origin::File(path) => Some(path),
            Origin::Crate { .. } | Origin::Text => None,
        }
    }

    /// Every workflow that a plugin carries, in the order of the names.
    pub fn workflows(&self) -> impl Iterator<Item = &Registered<BuiltinWorkflow>> {
        self.workflows.0.values()
    }
}

/// The crates that have kernels or stages.
fn linked_plugins(kernels: &Catalog) -> Vec<Arc<Plugin>> {
    let mut versions = BTreeMap::new();
    for (_, module, _) in kernels.iter() {
        if let Origin::Crate { name, version } = *module.origin() {
            versions.insert(name, version);
        }
    }
    for stage in inventory::iter::<Linked<StageInfo>> {
        versions.insert(stage.package, Some(stage.version));
    }

    let plugin_of = |(name, version)| {
        Arc::new(Plugin::new(
            plugin_name(name),
            version,
            Origin::Crate { name, version },
        ))
    };
    versions.into_iter().map(plugin_of).collect()
}

/// What a plugin registers by name.
trait Named: Copy + 'static {
    /// What messages call it.
    const NOUN: &str;

    fn full_name(&self) -> &'static str;
}

impl Named for StageInfo {
    const NOUN: &str = "stage";

    fn full_name(&self) -> &'static str {
        self.name()
    }
}

impl Named for Generator {
    const NOUN: &str = "generator";

    fn full_name(&self) -> &'static str {
        self.name()
    }
}

impl Named for BuiltinWorkflow {
    const NOUN: &str = "built-in workflow";

    fn full_name(&self) -> &'static str {
        self.name()
    }
}

#[derive(Clone)]
struct ByName<T>(BTreeMap<&'static str, Registered<T>>);

impl<T: Named> ByName<T> {
    fn linked() -> Result<Self>
    where
        Linked<T>: inventory::Collect,
    {
        let mut all: Vec<&Linked<T>> = inventory::iter::<Linked<T>>.into_iter().collect();
        // The linker's order must not decide how a clash is worded.
        all.sort_by_key(|linked| (linked.item.full_name(), linked.package));

        let mut by_name = Self(BTreeMap::new());
        for linked in all {
            by_name.add(Registered {
                item: linked.item,
                origin: Origin::Crate {
                    name: linked.package,
                    version: Some(linked.version),
                },
            })?;
        }
        Ok(by_name)
    }

    fn add(&mut self, new: Registered<T>) -> Result<()> {
        let name = new.item.full_name();
        if let Some(known) = self.0.get(name) {
            let clash = RegistryError::Clash {
                noun: T::NOUN,
                name,
                first: known.origin.clone(),
                second: new.origin,
            };
            return Err(clash.into());
        }
        self.0.insert(name, new);
        Ok(())
    }

    /// The plugin may be left out of a name that only one plugin has.
    fn find(&self, name: &str) -> Result<T> {
        if let Some(found) = self.0.get(name) {
            return Ok(found.item);
        }

        let has_short_name = |known: &&Registered<T>| {
            let parts = known.item.full_name().split_once('.');
            parts.is_some_and(|(_plugin, short_name)| short_name == name)
        };
        let mut matches: Vec<&Registered<T>> = self.0.values().filter(has_short_name).collect();
        if matches.iter().any(|known| !known.origin.is_built_in()) {
            matches.retain(|known| !known.origin.is_built_in());
        }

        let error = match matches.as_slice() {
            [only] => return Ok(only.item),
            [] => RegistryError::Unknown {
                noun: T::NOUN,
                name: name.to_owned(),
                known: self.0.keys().copied().collect(),
            },
            [first, second, ..] => RegistryError::Ambiguous {
                name: name.to_owned(),
                first: first.item.full_name(),
                second: second.item.full_name(),
            },
        };
        Err(error.into())
    }
}

/// A name that does not lead to exactly one stage, generator or workflow.
#[derive(Debug, thiserror::Error)]
enum RegistryError {
    #[error("{noun} `{name}` comes both from {first} and from {second}; rename one")]
    Clash {
        noun: &'static str,
        name: &'static str,
        first: Origin,
        second: Origin,
    },
    #[error(
        "`{name}` comes from two copies of the plugin `{plugin}`, {first} and {second}; name only \
         one in the `plugins` of the configuration and the workflow (`--set plugins=` empties the \
         configuration's)"
    )]
    TwoCopies {
        name: String,
        plugin: String,
        first: String,
        second: String,
    },
    #[error("there is no {noun} `{name}`{}", did_you_mean(name, known))]
    Unknown {
        noun: &'static str,
        name: String,
        known: Vec<&'static str>,
    },
    #[error("`{name}` could be `{first}` or `{second}`; say which")]
    Ambiguous {
        name: String,
        first: &'static str,
        second: &'static str,
    },
}

impl ErrorDetail for RegistryError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Clash { .. } | Self::TwoCopies { .. } => ErrorKind::Plugin,
            Self::Unknown { .. } | Self::Ambiguous { .. } => ErrorKind::NotFound,
        }
    }
}
