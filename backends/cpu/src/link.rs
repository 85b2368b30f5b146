//! Puts kernels' code into the process. Libraries stay loaded for good: unloading is what crashes at thread exit.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use septum_core::backend::{KernelId, LoadedKernel};
use septum_core::lang::Isa;
use septum_core::lang::abi::{CpuEntry, MAX_BLOCK_SIZE};
use septum_core::{Error, ErrorKind, Module, Result};
use septum_rtc::{Linker, digest};

use crate::compile::private_folder;
use septum_core::backend::StandardMode;

/// Every library so far, by the digest of its bytes.
static LIBRARIES: Mutex<BTreeMap<String, Library>> = Mutex::new(BTreeMap::new());

pub(crate) struct Loader {
    /// The best instruction set to take prebuilt code for.
    pub isa: Isa,
}

fn loaded(entry: CpuEntry) -> LoadedKernel {
    LoadedKernel::new(KernelId(entry as usize as u64), MAX_BLOCK_SIZE)
}

fn unloadable(cause: libloading::Error) -> Error {
    let reason =
        std::error::Error::source(&cause).map_or_else(|| cause.to_string(), ToString::to_string);
    Error::new(
        ErrorKind::Compile,
        format!("compiled code cannot be loaded: {reason}"),
    )
}

impl Linker for Loader {
    fn link(
        &self,
        code: &[u8],
        _flags: &[String],
        symbols: &[String],
    ) -> Result<Vec<LoadedKernel>> {
        let mut libraries = LIBRARIES.lock().unwrap_or_else(PoisonError::into_inner);
        let key = digest([code]);
        if !libraries.contains_key(&key) {
            let library = open_from_memory(code, libraries.len())
                .map_or_else(|| open_from_file(code, &key), Ok)?;
            libraries.insert(key.clone(), library);
        }
        // SAFETY: the symbols are entry points that septum generated with this type, and the library is never unloaded.
        let find = |symbol: &String| unsafe { libraries[&key].get::<CpuEntry>(symbol.as_bytes()) };
        symbols
            .iter()
            .map(|symbol| find(symbol).map(|entry| loaded(*entry)).map_err(unloadable))
            .collect()
    }

    fn prebuilt(&self, module: &Module, index: usize) -> Option<LoadedKernel> {
        let usable = module.prebuilt().iter().filter(|(isa, _)| *isa <= self.isa);
        usable
            .max_by_key(|(isa, _)| *isa)
            .map(|(_, entries)| loaded(entries[index]))
    }
}

fn open(path: &Path) -> Result<Library> {
    let _mode = StandardMode::enter();
    // SAFETY: this runs the constructors of code that was compiled from a source which the user trusts.
    unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map_err(unloadable)
}

/// Loads the very bytes that were checked, from no file system: a `noexec` or network folder then does no harm.
#[cfg(target_os = "linux")]
fn open_from_memory(code: &[u8], number: usize) -> Option<Library> {
    use std::io::Write;
    use std::os::fd::FromRawFd;
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"septum-kernels".as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = (descriptor >= 0).then(|| unsafe { std::fs::File::from_raw_fd(descriptor) })?;
    file.write_all(code).ok()?;
    // The loader knows a library by its path, and descriptors are reused. So the path spells out a number of its own.
    let padding: String = format!("{number:b}")
        .chars()
        .map(|bit| if bit == '1' { "./" } else { "/" })
        .collect();
    open(Path::new(&format!("/proc/self/fd/./{padding}{descriptor}"))).ok()
}

#[cfg(not(target_os = "linux"))]
fn open_from_memory(_code: &[u8], _number: usize) -> Option<Library> {
    None
}

fn open_from_file(code: &[u8], name: &str) -> Result<Library> {
    let folder = private_folder()?;
    let path = folder.path().join(format!("{name}.so"));
    std::fs::write(&path, code).map_err(|cause| Error::io("write", &path, cause))?;
    open(&path)
}
