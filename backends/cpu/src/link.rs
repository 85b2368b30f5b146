//! Loads kernels' code into the process.
//!
//! Libraries are never unloaded, since unloading is what causes crashes at thread exit.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::Path;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use parking_lot::Mutex;
use septum_core::backend::{KernelId, LoadedKernel, StandardMode};
use septum_core::lang::Isa;
use septum_core::lang::abi::{CpuEntry, MAX_BLOCK_SIZE};
use septum_core::{Error, Module, Result};
use septum_rtc::{Linker, digest};

use crate::error::CompilerError;
use crate::subprocess::TempFolder;

/// Every library so far, by the digest of its bytes.
static LIBRARIES: Mutex<BTreeMap<String, Library>> = Mutex::new(BTreeMap::new());

/// The code of a kernel that the CPU device has loaded, for a layer that calls it itself.
///
/// # Safety
///
/// `kernel` came from a CPU device, which is still open.
#[inline]
pub unsafe fn entry_point(kernel: KernelId) -> CpuEntry {
    // SAFETY: `loaded_kernel` made the id from the address of an entry point.
    unsafe { std::mem::transmute(kernel.0 as usize) }
}

fn loaded_kernel(entry: CpuEntry) -> LoadedKernel {
    LoadedKernel::new(KernelId(entry as usize as u64), MAX_BLOCK_SIZE)
}

pub(crate) struct CpuLinker {
    /// The newest instruction set to take prebuilt code for.
    pub isa: Isa,
}

impl Linker for CpuLinker {
    fn link(
        &self,
        code: &[u8],
        _flags: &[String],
        symbols: &[String],
    ) -> Result<Vec<LoadedKernel>> {
        let mut libraries = LIBRARIES.lock();
        let serial_number = libraries.len();
        let library = match libraries.entry(digest([code])) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let library = match open_from_memory(code, serial_number) {
                    Some(library) => library,
                    None => open_from_file(code, entry.key())?,
                };
                entry.insert(library)
            }
        };

        let mut kernels = Vec::new();
        for symbol in symbols {
            // SAFETY: septum generated the symbol as an entry point of this type, and the library
            // is never unloaded.
            let entry = unsafe { library.get::<CpuEntry>(symbol.as_bytes()) }
                .map_err(|source| CompilerError::CannotLoad { source })?;
            kernels.push(loaded_kernel(*entry));
        }
        Ok(kernels)
    }

    fn prebuilt(&self, module: &Module, index: usize) -> Option<LoadedKernel> {
        let code = module
            .prebuilt()
            .iter()
            .filter(|code| code.isa() <= self.isa)
            .max_by_key(|code| code.isa())?;
        Some(loaded_kernel(code.entries()[index]).with_info(code.info(index)?))
    }
}

fn open(path: &Path) -> Result<Library, CompilerError> {
    // A library's constructors may change the floating-point mode.
    let _mode = StandardMode::enter();
    // SAFETY: this runs the constructors of code that was compiled from a source which the user
    // trusts.
    unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }
        .map_err(|source| CompilerError::CannotLoad { source })
}

/// Loads exactly the bytes that were checked. No file system is involved, so a `noexec` or network
/// folder does no harm.
#[cfg(target_os = "linux")]
fn open_from_memory(code: &[u8], serial_number: usize) -> Option<Library> {
    use std::io::Write;
    use std::os::fd::FromRawFd;

    /// A process may have only so many descriptors.
    const MAX_KEPT_DESCRIPTORS: usize = 128;

    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"septum-kernels".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return None;
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { std::fs::File::from_raw_fd(descriptor) };
    file.write_all(code).ok()?;

    // The dynamic loader identifies a library by its path, and descriptors are reused. To make the
    // path unique, the bits of the serial number are spelled in components that have no effect.
    let padding: String = format!("{serial_number:b}")
        .chars()
        .map(|bit| if bit == '1' { "./" } else { "/" })
        .collect();

    // A debugger opens this path too, and under `/proc/self` would hang on a pipe of its own. The
    // link gives the number by which `/proc` knows this process, even in another namespace.
    let process = std::fs::read_link("/proc/self").ok()?;
    let path = format!("/proc/{}/fd/./{padding}{descriptor}", process.display());
    let library = open(Path::new(&path)).ok()?;

    // One that attaches later needs the descriptor to be open still.
    if serial_number < MAX_KEPT_DESCRIPTORS {
        std::mem::forget(file);
    }
    Some(library)
}

#[cfg(not(target_os = "linux"))]
fn open_from_memory(_code: &[u8], _serial_number: usize) -> Option<Library> {
    None
}

fn open_from_file(code: &[u8], name: &str) -> Result<Library> {
    let folder = TempFolder::new()?;
    let path = folder.path().join(format!("{name}.so"));
    std::fs::write(&path, code).map_err(|source| Error::io("write", &path, source))?;
    Ok(open(&path)?)
}
