//! Opens a shared library, and reads what it offers.
//!
//! A library stays loaded, since threads may still have its code to run at exit.

use std::collections::BTreeMap;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use elf::endian::AnyEndian;
use elf::{ElfStream, ParseError};
use libloading::os::unix as dl;
use parking_lot::Mutex;
use septum_core::backend::{StandardMode, add_factory};
use septum_core::lang::{Isa, Source, abi};
use septum_core::{Error, ErrorDetail, ErrorKind, Module, Origin, Prebuilt, Result};
use septum_sdk::abi::{
    PluginEntry, SourceEntry, StageEntry, VERSION, list_items, read_entry, read_slice, read_str,
};
use septum_sdk::{BuiltinWorkflow, Setup, StageInfo};

use super::carried::CarriedKernels;
use super::library_stage::StageFunctions;
use super::plugin::Plugin;

/// What a shared library offers. Its backends and formats are known to the whole process.
pub(super) struct Library {
    pub origin: Origin,
    pub plugin: Arc<Plugin>,
    pub modules: Vec<Arc<Module>>,
    pub stages: Vec<StageInfo>,
    pub workflows: Vec<BuiltinWorkflow>,
}

impl Library {
    /// Loads the library, unless this process has it already.
    pub fn open(path: &Path) -> Result<Arc<Self>> {
        static OPENED: Mutex<BTreeMap<PathBuf, Arc<Library>>> = Mutex::new(BTreeMap::new());

        // With an absolute path, the system searches no folder.
        let absolute = path
            .canonicalize()
            .map_err(|source| Error::io("read the plugin", path, source))?;
        let mut opened = OPENED.lock();
        if let Some(library) = opened.get(&absolute) {
            return Ok(library.clone());
        }

        // SAFETY: a plugin that the user names is trusted to keep to the header.
        let library = unsafe { Self::load(&absolute, path) };
        let library = Arc::new(library.map_err(|source| BadPlugin {
            path: path.to_owned(),
            source,
        })?);
        opened.insert(absolute, library.clone());
        Ok(library)
    }

    /// # Safety
    ///
    /// The library keeps to the header.
    unsafe fn load(absolute: &Path, path: &Path) -> Result<Self> {
        let file = File::open(absolute).map_err(|source| Error::io("read", path, source))?;
        check_is_complete(&file)?;
        // A library that was linked with fast maths changes the floating-point mode as it loads.
        let _mode = StandardMode::enter();

        // SAFETY: the library keeps to the header, which says where each of these pointers leads.
        unsafe {
            let entry = call_entry_point(absolute)?;
            let name = read_str(entry.name)?;
            let origin = Origin::File(path.to_owned());

            let mut modules = Vec::new();
            let mut carried = CarriedKernels::new(name, &origin);
            for source in list_items(entry.sources) {
                let source = read_entry(source)?;
                if source.copy_of.is_null() {
                    let module = Arc::new(read_module(&source, name, &origin)?);
                    carried.add_own(&module)?;
                    modules.push(module);
                } else {
                    carried.add_copy(read_str(source.copy_of)?, source);
                }
            }

            let carried = Box::leak(Box::new(carried));
            let mut stages = Vec::new();
            for stage in list_items(entry.stages) {
                stages.push(read_stage(&read_entry(stage)?, name, carried)?);
            }
            let mut workflows = Vec::new();
            for workflow in list_items(entry.workflows) {
                let workflow = read_entry(workflow)?;
                workflows.push(BuiltinWorkflow::new(
                    read_str(workflow.name)?,
                    read_str(workflow.text)?,
                ));
            }

            let version = read_str(entry.plugin_version).ok();
            let mut plugin = Plugin::of_library(name, version, path, file);
            for backend in list_items(entry.backends) {
                let factory = septum_library_backend::import(backend, path)?;
                add_factory(factory)?;
                plugin.backends.push(factory.name());
            }
            for format in list_items(entry.formats) {
                let format = septum_formats::library::import(format)?;
                format.add()?;
                plugin.formats.push(format.name());
            }

            Ok(Self {
                origin,
                plugin: Arc::new(plugin),
                modules,
                stages,
                workflows,
            })
        }
    }
}

/// The system's loader maps what the headers promise, and crashes on a copy that was cut short.
fn check_is_complete(file: &File) -> Result<()> {
    // This reads the table of sections, which linkers put last.
    match ElfStream::<AnyEndian, _>::open_stream(file) {
        Err(source @ (ParseError::BadOffset(_) | ParseError::IOError(_))) => {
            Err(LibraryError::CutOff { source }.into())
        }
        // The loader explains anything else, such as a file of another kind.
        _ => Ok(()),
    }
}

/// # Safety
///
/// The library keeps to the header.
unsafe fn call_entry_point(path: &Path) -> Result<PluginEntry> {
    type EntryPoint = unsafe extern "C" fn(host_version: u32) -> *const PluginEntry;

    // SAFETY: the caller trusts the library's initialisers, and its entry point.
    unsafe {
        let library = dl::Library::open(Some(path), dl::RTLD_NOW | dl::RTLD_LOCAL)
            .map_err(|source| LibraryError::NotLoaded { source })?;
        let library = ManuallyDrop::new(library);
        let entry_point = library
            .get::<EntryPoint>(c"septum_plugin")
            .map_err(|source| LibraryError::NoEntryPoint { source })?;

        let plugin = entry_point(VERSION);
        // The version comes first, since it says what follows.
        match plugin.cast::<u32>().as_ref() {
            Some(&VERSION) => read_entry(plugin),
            Some(&version) => Err(LibraryError::OtherVersion { version }.into()),
            None => Err(LibraryError::NullPlugin.into()),
        }
    }
}

/// # Safety
///
/// The library keeps to the header, by which its code was made from its text.
pub(super) unsafe fn read_module(
    entry: &SourceEntry,
    plugin: &str,
    origin: &Origin,
) -> Result<Module> {
    // SAFETY: the caller's duty.
    unsafe {
        let source = Source::from_text(read_str(entry.name)?, read_str(entry.text)?)?;
        let mut module = Module::new(plugin, origin.clone(), source)?;
        for code in list_items(entry.code) {
            let code = read_entry(code)?;
            let isa_name = read_str(code.isa)?;
            // Code that this septum does not know is passed over, and the text is compiled instead.
            if code.abi == abi::VERSION
                && let Some(&isa) = Isa::ALL.iter().find(|isa| isa.name() == isa_name)
            {
                let entries = read_slice(code.entries, code.count)?;
                let entries = entries.iter().flatten().copied().collect();
                // The string lasts, since the library is never unloaded.
                let info = (!code.info.is_null())
                    .then(|| read_str(code.info))
                    .transpose()?;
                module = module.with_prebuilt(Prebuilt::new(isa, entries, info))?;
            }
        }

        if entry.is_native == 0 {
            Ok(module)
        } else if module.prebuilt().is_empty() {
            Err(LibraryError::ForeignRustKernels.into())
        } else {
            Ok(module.into_rust())
        }
    }
}

/// # Safety
///
/// The library keeps to the header.
unsafe fn read_stage(
    entry: &StageEntry,
    plugin: &str,
    carried: &'static CarriedKernels,
) -> Result<StageInfo> {
    // SAFETY: the caller's duty. The strings last, since the library is never unloaded.
    unsafe {
        let name: &str = format!("{plugin}.{}", read_str(entry.name)?).leak();
        let Some(functions) = StageFunctions::of(name, entry, carried) else {
            return Err(LibraryError::IncompleteStage { stage: name }.into());
        };
        let about = read_str(entry.about).unwrap_or("");
        let mut parameters = Vec::new();
        for parameter in list_items(entry.parameters) {
            parameters.push(read_str(parameter)?);
        }

        let prepare = Box::new(move |setup: &mut Setup<'_>| functions.prepare(setup.host()));
        let stage = StageInfo::from_fn(name, about, parameters.leak(), Box::leak(prepare));
        Ok(if entry.continues == 0 {
            stage
        } else {
            stage.continuing()
        })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("plugin `{}`: {source}", path.display())]
struct BadPlugin {
    path: PathBuf,
    source: Error,
}

impl ErrorDetail for BadPlugin {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Plugin
    }
}

#[derive(Debug, thiserror::Error)]
enum LibraryError {
    #[error("the file is cut off, or is no shared library")]
    CutOff { source: ParseError },
    #[error("it cannot be loaded: {}", loaders_words(source))]
    NotLoaded { source: libloading::Error },
    #[error("it does not export the function `septum_plugin`")]
    NoEntryPoint { source: libloading::Error },
    #[error("its `septum_plugin` gave NULL")]
    NullPlugin,
    #[error(
        "it is built for version {version} of the plugin interface, and this septum has {VERSION}"
    )]
    OtherVersion { version: u32 },
    #[error("its Rust kernels were built for another septum; build it again")]
    ForeignRustKernels,
    #[error("its stage `{stage}` lacks `prepare` or `run`")]
    IncompleteStage { stage: &'static str },
}

impl ErrorDetail for LibraryError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Plugin
    }
}

/// What `dlopen` said. libloading's own message says only that it failed.
fn loaders_words(error: &libloading::Error) -> String {
    std::error::Error::source(error)
        .unwrap_or(error)
        .to_string()
}
