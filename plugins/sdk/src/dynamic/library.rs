//! Opens a shared library, and reads what it offers. It stays loaded, since threads may still have its code to run at exit.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use septum_core::lang::{Isa, Source, abi};
use septum_core::{Error, ErrorKind, Module, Result, bail};

use super::{CodeEntry, PluginEntry, SourceEntry, StageEntry, VERSION, serve, slice, text};
use crate::{Setup, StageInfo};

#[derive(Clone)]
pub(crate) struct Library {
    pub modules: Vec<Arc<Module>>,
    pub stages: Vec<StageInfo>,
}

/// The pointers of a list that ends in null.
///
/// # Safety
///
/// `list` is null, or is such a list.
unsafe fn items<T>(list: *const *const T) -> impl Iterator<Item = *const T> {
    // SAFETY: nothing past the null is read.
    (0..).map_while(move |at| {
        (!list.is_null())
            .then(|| unsafe { *list.add(at) })
            .filter(|item| !item.is_null())
    })
}

/// # Safety
///
/// `entry` is as long as the size at `size_offset` says, and lives for good.
unsafe fn sized<T>(entry: *const T, size_offset: usize, name: &str) -> Result<&'static T> {
    // SAFETY: the size is read before anything that it may not cover.
    unsafe {
        let size = *entry.byte_add(size_offset).cast::<usize>();
        // Each struct is as in version 1. Once one grows, this must take the old size too, and copy what there is.
        if size < size_of::<T>() {
            bail!(
                Plugin,
                "its `{name}` has {size} bytes and needs {}; set `size` to `sizeof({name})`",
                size_of::<T>()
            );
        }
        Ok(&*entry)
    }
}

impl Library {
    pub fn open(path: &Path) -> Result<Self> {
        static OPENED: Mutex<BTreeMap<PathBuf, Library>> = Mutex::new(BTreeMap::new());
        // With a whole path, the system searches no folder.
        let whole = path
            .canonicalize()
            .map_err(|cause| Error::io("read the plugin", path, cause))?;
        let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(library) = opened.get(&whole) {
            return Ok(library.clone());
        }
        let origin = path.display().to_string().leak();
        // SAFETY: a plugin that the user names is trusted to keep to the header.
        let library = unsafe { Self::read(&whole, origin) };
        let library = library.map_err(|error| {
            Error::new(ErrorKind::Plugin, format!("plugin `{origin}`: {error}"))
        })?;
        Ok(opened.entry(whole).or_insert(library).clone())
    }

    /// # Safety
    ///
    /// The library keeps to the header.
    unsafe fn read(path: &Path, origin: &'static str) -> Result<Self> {
        use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
        check_whole(path)?;
        // A library that was linked with fast maths changes the mode as it loads.
        let _mode = septum_core::backend::StandardMode::enter();
        // SAFETY: the caller trusts the library, and the header says what its entry point gives.
        unsafe {
            let library = Library::open(Some(path), RTLD_NOW | RTLD_LOCAL).map_err(|cause| {
                let why = std::error::Error::source(&cause)
                    .map_or_else(|| cause.to_string(), ToString::to_string);
                Error::new(ErrorKind::Plugin, format!("it cannot be loaded: {why}"))
            })?;
            let library = std::mem::ManuallyDrop::new(library);
            let Ok(entry) =
                library.get::<unsafe extern "C" fn(u32) -> *const PluginEntry>(c"septum_plugin")
            else {
                bail!(Plugin, "it does not export the function `septum_plugin`");
            };
            let plugin = entry(VERSION);
            match plugin.cast::<u32>().as_ref() {
                Some(&VERSION) => {}
                Some(version) => bail!(
                    Plugin,
                    "it is built for version {version} of the plugin interface, and this septum has {VERSION}"
                ),
                None => bail!(Plugin, "its `septum_plugin` gave NULL"),
            }
            let plugin = sized(
                plugin,
                std::mem::offset_of!(PluginEntry, size),
                "SeptumPlugin",
            )?;
            let name = text(plugin.name)?;
            let modules = items(plugin.sources).map(|source| {
                module(sized(source, 0, "SeptumSource")?, name, origin).map(Arc::new)
            });
            let stages = items(plugin.stages)
                .map(|entry| stage(sized(entry, 0, "SeptumStage")?, name, origin));
            Ok(Self {
                modules: modules.collect::<Result<_>>()?,
                stages: stages.collect::<Result<_>>()?,
            })
        }
    }
}

/// The system's loader maps what the header promises, and crashes on a copy that was cut short.
fn check_whole(path: &Path) -> Result<()> {
    const HEADER_BYTES: u64 = 64;
    let mut header = Vec::new();
    let size_bytes = File::open(path)
        .and_then(|file| {
            (&file)
                .take(HEADER_BYTES)
                .read_to_end(&mut header)
                .and_then(|_| file.metadata())
        })
        .map_err(|cause| Error::io("read", path, cause))?
        .len();
    // In a 64-bit ELF file, the table of sections comes last.
    let sections = header
        .strip_prefix(b"\x7fELF\x02")
        .and_then(|rest| rest.get(35..)?.first_chunk().copied())
        .map(u64::from_ne_bytes);
    if sections.is_some_and(|start| start > size_bytes) {
        bail!(Plugin, "the file is cut off");
    }
    Ok(())
}

/// # Safety
///
/// The library keeps to the header.
unsafe fn module(source: &SourceEntry, plugin: &str, origin: &str) -> Result<Module> {
    // SAFETY: the library keeps to the header, which has its code made from its text.
    unsafe {
        let mut module = Module::new(
            plugin,
            origin,
            Source::from_text(text(source.name)?, text(source.text)?)?,
        )?;
        for code in items(source.code) {
            let code: &CodeEntry = sized(code, 0, "SeptumCode")?;
            let name = text(code.isa)?;
            if let Some(isa) = Isa::ALL
                .iter()
                .copied()
                .find(|isa| isa.name() == name && code.abi == abi::VERSION)
            {
                module = module.with_prebuilt(
                    isa,
                    slice(code.entries, code.count)?
                        .iter()
                        .flatten()
                        .copied()
                        .collect(),
                )?;
            }
        }
        if source.is_native != 0 && module.prebuilt().is_empty() {
            bail!(
                Plugin,
                "its Rust kernels were built for another septum; build it again"
            );
        }
        Ok(if source.is_native == 0 {
            module
        } else {
            module.into_native()
        })
    }
}

/// # Safety
///
/// The library keeps to the header.
unsafe fn stage(
    entry: &'static StageEntry,
    plugin: &str,
    origin: &'static str,
) -> Result<StageInfo> {
    // SAFETY: the library keeps to the header, and is never unloaded.
    unsafe {
        let name = format!("{plugin}.{}", text(entry.name)?).leak();
        if entry.prepare.is_none() || entry.run.is_none() {
            bail!(Plugin, "its stage `{name}` lacks `prepare` or `run`");
        }
        let parameters = items(entry.parameters)
            .map(|name| text(name))
            .collect::<Result<Vec<_>>>()?
            .leak();
        let prepare = Box::leak(Box::new(move |setup: &mut Setup<'_>| {
            serve::prepare(entry, setup.host())
        }));
        Ok(StageInfo {
            name,
            about: text(entry.about).unwrap_or(""),
            parameters,
            origin,
            prepare,
            continues: false,
        })
    }
}
