//! Opens a shared library, and reads what it offers.
//!
//! A library stays loaded, since threads may still have its code to run at exit.

use std::collections::BTreeMap;
use std::fs::File;
use std::mem::{ManuallyDrop, MaybeUninit, offset_of};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use elf::endian::AnyEndian;
use elf::{ElfStream, ParseError};
use libloading::os::unix as dl;
use parking_lot::Mutex;
use septum_core::backend::StandardMode;
use septum_core::lang::{Isa, Source, abi};
use septum_core::{Error, ErrorDetail, ErrorKind, Module, Origin, Prebuilt, Result};
use septum_sdk::abi::{
    CodeEntry, PluginEntry, SourceEntry, StageEntry, VERSION, read_slice, read_str,
};
use septum_sdk::{Setup, StageInfo};

use super::library_stage::StageFunctions;

/// What a shared library offers.
pub(super) struct Library {
    pub origin: Origin,
    pub modules: Vec<Arc<Module>>,
    pub stages: Vec<StageInfo>,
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
        let library = unsafe { Self::load(&absolute, Origin::File(path.to_owned())) };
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
    unsafe fn load(path: &Path, origin: Origin) -> Result<Self> {
        check_is_complete(path)?;
        // A library that was linked with fast maths changes the floating-point mode as it loads.
        let _mode = StandardMode::enter();

        // SAFETY: the library keeps to the header, which says where each of these pointers leads.
        unsafe {
            let plugin = call_entry_point(path)?;
            let name = read_str(plugin.name)?;

            let mut modules = Vec::new();
            for source in list_items(plugin.sources) {
                modules.push(Arc::new(read_module(&read_entry(source)?, name, &origin)?));
            }
            let mut stages = Vec::new();
            for stage in list_items(plugin.stages) {
                stages.push(read_stage(&read_entry(stage)?, name)?);
            }
            Ok(Self {
                origin,
                modules,
                stages,
            })
        }
    }
}

/// The system's loader maps what the headers promise, and crashes on a copy that was cut short.
fn check_is_complete(path: &Path) -> Result<()> {
    let file = File::open(path).map_err(|source| Error::io("read", path, source))?;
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
unsafe fn read_module(entry: &SourceEntry, plugin: &str, origin: &Origin) -> Result<Module> {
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
unsafe fn read_stage(entry: &StageEntry, plugin: &str) -> Result<StageInfo> {
    // SAFETY: the caller's duty. The strings last, since the library is never unloaded.
    unsafe {
        let name = format!("{plugin}.{}", read_str(entry.name)?);
        let Some(functions) = StageFunctions::of(entry) else {
            return Err(LibraryError::IncompleteStage { stage: name }.into());
        };
        let about = read_str(entry.about).unwrap_or("");
        let mut parameters = Vec::new();
        for parameter in list_items(entry.parameters) {
            parameters.push(read_str(parameter)?);
        }

        let prepare = Box::new(move |setup: &mut Setup<'_>| functions.prepare(setup.host()));
        let stage = StageInfo::from_fn(name.leak(), about, parameters.leak(), Box::leak(prepare));
        Ok(if entry.continues == 0 {
            stage
        } else {
            stage.continuing()
        })
    }
}

/// The pointers of a list that ends in null.
///
/// # Safety
///
/// `list` is null, or is such a list.
unsafe fn list_items<T>(list: *const *const T) -> Vec<*const T> {
    if list.is_null() {
        return Vec::new();
    }
    // SAFETY: nothing past the null is read.
    let items = (0..).map(|index| unsafe { *list.add(index) });
    items.take_while(|item| !item.is_null()).collect()
}

/// A struct of the header that has a `size`, and may grow at its end.
///
/// # Safety
///
/// Zeros are a valid value for each of its fields.
unsafe trait Entry: Sized {
    /// Its name in the header.
    const NAME: &str;
    /// Where its `size` is.
    const SIZE_OFFSET: usize = 0;
    /// Its size in the first header that had it.
    const MIN_SIZE_BYTES: usize = size_of::<Self>();
}

// SAFETY: it has only numbers and pointers.
unsafe impl Entry for PluginEntry {
    const NAME: &str = "SeptumPlugin";
    const SIZE_OFFSET: usize = offset_of!(Self, size);
}

// SAFETY: it has only numbers and pointers.
unsafe impl Entry for SourceEntry {
    const NAME: &str = "SeptumSource";
}

// SAFETY: it has only numbers and pointers.
unsafe impl Entry for CodeEntry {
    const NAME: &str = "SeptumCode";
    const MIN_SIZE_BYTES: usize = offset_of!(Self, info);
}

// SAFETY: it has only numbers, pointers and optional functions.
unsafe impl Entry for StageEntry {
    const NAME: &str = "SeptumStage";
    const MIN_SIZE_BYTES: usize = offset_of!(Self, continues);
}

/// A copy of the library's struct, with zeros for the fields that its header did not have yet.
///
/// # Safety
///
/// `entry` is as long as its `size` says.
unsafe fn read_entry<T: Entry>(entry: *const T) -> Result<T> {
    // SAFETY: every version of the struct has its size there.
    let size_bytes = unsafe { *entry.byte_add(T::SIZE_OFFSET).cast::<usize>() };
    if size_bytes < T::MIN_SIZE_BYTES {
        let error = LibraryError::ShortStruct {
            name: T::NAME,
            size_bytes,
            needed_bytes: T::MIN_SIZE_BYTES,
        };
        return Err(error.into());
    }

    let mut copy = MaybeUninit::<T>::zeroed();
    let shared_bytes = size_bytes.min(size_of::<T>());
    // SAFETY: both structs have these bytes, and zeros are valid for the rest.
    unsafe {
        copy.as_mut_ptr()
            .cast::<u8>()
            .copy_from_nonoverlapping(entry.cast(), shared_bytes);
        Ok(copy.assume_init())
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
    #[error("the file is cut off")]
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
    #[error(
        "its `{name}` has {size_bytes} bytes and needs {needed_bytes}; \
         set `size` to `sizeof({name})`"
    )]
    ShortStruct {
        name: &'static str,
        size_bytes: usize,
        needed_bytes: usize,
    },
    #[error("its Rust kernels were built for another septum; build it again")]
    ForeignRustKernels,
    #[error("its stage `{stage}` lacks `prepare` or `run`")]
    IncompleteStage { stage: String },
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
