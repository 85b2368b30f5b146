//! Finding and loading a vendor's shared library.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

/// A library that is never unloaded, so its functions stay valid.
pub struct VendorLibrary(ManuallyDrop<libloading::Library>);

/// Why a library, or a function in it, cannot be loaded. The message is that of the system's loader.
#[derive(Debug, thiserror::Error)]
#[error("{}", std::error::Error::source(source).unwrap_or(source))]
pub struct LibraryError {
    source: libloading::Error,
}

impl LibraryError {
    /// Whether there is no file at `path`, as opposed to one that does not load.
    pub fn is_absence_of(&self, path: &Path) -> bool {
        // The loader gives no code. It names the file that it could not open, which may be one that
        // the library needs.
        let absence = format!("{}: cannot open shared object file", path.display());
        self.to_string().starts_with(&absence)
    }
}

impl VendorLibrary {
    /// Loads the library at `path`. The system looks for a bare name in its own folders.
    ///
    /// # Safety
    ///
    /// Loading runs the library's code, which must be the vendor's.
    pub unsafe fn open(path: &Path) -> Result<Self, LibraryError> {
        // SAFETY: the caller's duty.
        let library = unsafe { libloading::Library::new(path) };
        let library = library.map_err(|source| LibraryError { source })?;
        Ok(Self(ManuallyDrop::new(library)))
    }

    /// The function of this name.
    ///
    /// # Safety
    ///
    /// `F` is its type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, LibraryError> {
        // SAFETY: the caller's duty.
        let symbol = unsafe { self.0.get::<F>(name) };
        Ok(*symbol.map_err(|source| LibraryError { source })?)
    }
}

/// The folders to look for a library in: the system's own, those under the toolkits that
/// `variables` name, and those under `default_toolkit`.
pub fn search_folders(variables: &[&str], default_toolkit: &str) -> Vec<PathBuf> {
    let named = variables.iter().filter_map(std::env::var_os);
    let toolkits = named.map(PathBuf::from).chain([default_toolkit.into()]);

    // An empty folder leaves a bare file name.
    let mut folders = vec![PathBuf::new()];
    for toolkit in toolkits {
        // A relative path would load code from wherever the program was started.
        if toolkit.is_absolute() {
            folders.push(toolkit.join("lib64"));
            folders.push(toolkit.join("lib"));
        }
    }
    folders
}
