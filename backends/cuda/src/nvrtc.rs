//! NVRTC, which is found and loaded at run time.

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use septum_core::{ErrorDetail, ErrorKind, Result};
use septum_gpu::{Compiler, LibraryError, VendorLibrary, search_folders};

use crate::driver::{MIN_VERSION, Version};

/// The major version that is tried first when there is no driver to ask.
const DEFAULT_MAJOR: i32 = 13;
/// How many major versions after the driver's are tried as a last resort.
const NEWER_MAJORS: i32 = 2;
/// The environment variables that may name a CUDA toolkit, in the order of preference.
const TOOLKIT_VARIABLES: [&str; 3] = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"];
const DEFAULT_TOOLKIT: &str = "/usr/local/cuda";

static LAST_FOLDERS: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Names folders in which NVRTC is looked for after the usual ones, such as those of pip's
/// packages. Only the first call counts.
pub fn set_nvrtc_folders(folders: Vec<PathBuf>) {
    LAST_FOLDERS.get_or_init(|| folders);
}

// The types of `nvrtc.h`.
type VersionFn = unsafe extern "C" fn(major: &mut c_int, minor: &mut c_int) -> c_int;
type GetIntsFn = unsafe extern "C" fn(values: *mut c_int) -> c_int;

#[derive(Debug)]
pub(crate) struct Nvrtc {
    pub version: Version,
    /// It gives a CUBIN, or PTX with its closing NUL for a virtual architecture.
    pub compiler: Compiler,
    /// The compute capabilities that it compiles for, in ascending order.
    capabilities: Vec<c_int>,
}

impl Nvrtc {
    /// The library at the path that the user configured.
    pub fn load(path: &Path) -> Result<Self> {
        let nvrtc = Self::open(path).map_err(|source| LoadError::Configured {
            path: path.to_owned(),
            source,
        })?;
        Ok(nvrtc)
    }

    /// The newest library that is not too new for the driver, or else any. One that has dropped
    /// support for the compute capability `capability` comes last.
    pub fn find(driver_version: Option<Version>, capability: u32) -> Result<Self> {
        let mut folders = search_folders(&TOOLKIT_VARIABLES, DEFAULT_TOOLKIT);
        folders.extend(LAST_FOLDERS.get().into_iter().flatten().cloned());
        let mut first_found = None;
        let mut first_broken = None;
        for name in library_names(driver_version) {
            for path in folders.iter().map(|folder| folder.join(&name)) {
                match Self::open(&path) {
                    Ok(nvrtc) if nvrtc.latest_capability_up_to(capability).is_some() => {
                        return Ok(nvrtc);
                    }
                    Ok(nvrtc) => first_found = first_found.or(Some(nvrtc)),
                    Err(error) if error.is_absence_of(&path) => {}
                    Err(error) => first_broken = first_broken.or(Some(error)),
                }
            }
        }
        let error = first_broken.map_or(LoadError::NotFound, LoadError::Broken);
        Ok(first_found.ok_or(error)?)
    }

    fn open(path: &Path) -> Result<Self, LibraryError> {
        // SAFETY:
        // 1. These are the vendor's libraries, whose functions have the types of `nvrtc.h`.
        // 2. Each call gets room for what it writes.
        unsafe {
            let library = VendorLibrary::open(path)?;

            let get_version: VersionFn = library.function("nvrtcVersion")?;
            let mut major = 0;
            let mut minor = 0;
            get_version(&mut major, &mut minor);

            // NVRTC asks for this by its bare name, and so misses one that lies beside it, as pip's
            // does, unless that is loaded already. If there is none, compiling says so.
            let builtins = path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"));
            let _ = VendorLibrary::open(&builtins);

            let get_arch_count: GetIntsFn = library.function("nvrtcGetNumSupportedArchs")?;
            let mut arch_count = 0;
            get_arch_count(&mut arch_count);

            let get_archs: GetIntsFn = library.function("nvrtcGetSupportedArchs")?;
            let mut capabilities = vec![0; arch_count.max(0) as usize];
            get_archs(capabilities.as_mut_ptr());

            Ok(Self {
                version: Version::new(major, minor),
                compiler: Compiler::load(&library, "nvrtc", &["CUBIN", "PTX"])?,
                capabilities,
            })
        }
    }

    /// The latest compute capability that it compiles for, of those no later than `limit`.
    pub fn latest_capability_up_to(&self, limit: u32) -> Option<u32> {
        self.capabilities
            .iter()
            .map(|&capability| capability as u32)
            .rfind(|&capability| capability <= limit)
    }
}

/// The file names to try: the driver's major version, then older ones, then newer ones.
fn library_names(driver_version: Option<Version>) -> Vec<String> {
    let preferred = driver_version.map_or(DEFAULT_MAJOR, Version::major);
    let up_to_preferred = (MIN_VERSION.major()..=preferred).rev();
    let newer = preferred + 1..=preferred + NEWER_MAJORS;

    let mut names: Vec<String> = up_to_preferred
        .chain(newer)
        .map(|major| format!("libnvrtc.so.{major}"))
        .collect();
    names.push("libnvrtc.so".to_owned());
    names
}

/// Why there is no NVRTC.
#[derive(Debug, thiserror::Error)]
enum LoadError {
    #[error("`backends.cuda.nvrtc`: cannot load `{path}`: {source}")]
    Configured { path: PathBuf, source: LibraryError },
    #[error(
        "NVRTC (libnvrtc.so.12 or later) was not found; set `CUDA_HOME` or `backends.cuda.nvrtc`"
    )]
    NotFound,
    #[error("NVRTC cannot be loaded: {0}")]
    Broken(#[source] LibraryError),
}

impl ErrorDetail for LoadError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Configured { .. } => ErrorKind::Config,
            Self::NotFound | Self::Broken(_) => ErrorKind::Unavailable,
        }
    }
}
