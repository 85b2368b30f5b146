//! NVRTC, which is found and loaded at run time.
//!
//! cudarc's loader is not used, since it knows only the major version that cudarc was built for.

use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::Library;
use septum_core::{ErrorDetail, ErrorKind, Result};
use septum_rtc::compile_error;

use crate::driver::{MIN_VERSION, Version};

/// The major version that is tried first when there is no driver to ask.
const DEFAULT_MAJOR: i32 = 13;
/// How many major versions after the driver's are tried as a last resort.
const NEWER_MAJORS: i32 = 2;
/// The environment variables that may name a CUDA toolkit, in the order of preference.
const TOOLKIT_VARIABLES: [&str; 3] = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"];
const DEFAULT_TOOLKIT: &str = "/usr/local/cuda";

// The types of `nvrtc.h`.
type Program = *mut c_void;
type NvrtcResult = c_int;
const NVRTC_SUCCESS: NvrtcResult = 0;

type VersionFn = unsafe extern "C" fn(major: *mut c_int, minor: *mut c_int) -> NvrtcResult;
type GetIntsFn = unsafe extern "C" fn(values: *mut c_int) -> NvrtcResult;
type CreateProgramFn = unsafe extern "C" fn(
    program: *mut Program,
    source: *const c_char,
    name: *const c_char,
    header_count: c_int,
    headers: *const c_void,
    include_names: *const c_void,
) -> NvrtcResult;
type CompileProgramFn =
    unsafe extern "C" fn(Program, flag_count: c_int, flags: *const *const c_char) -> NvrtcResult;
type DestroyProgramFn = unsafe extern "C" fn(*mut Program) -> NvrtcResult;

/// The library's functions. It is never unloaded, so they stay valid.
#[derive(Debug, Clone)]
pub(crate) struct Nvrtc {
    pub version: Version,
    /// The compute capabilities that it compiles for, in ascending order.
    capabilities: Vec<c_int>,
    create_program: CreateProgramFn,
    compile_program: CompileProgramFn,
    destroy_program: DestroyProgramFn,
    log: Output,
    cubin: Output,
    ptx: Output,
}

/// The two functions that fetch one output of a program.
#[derive(Debug, Clone, Copy)]
struct Output {
    get_size: unsafe extern "C" fn(Program, size_bytes: *mut usize) -> NvrtcResult,
    get_bytes: unsafe extern "C" fn(Program, bytes: *mut u8) -> NvrtcResult,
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
        let folders = search_folders();
        let mut first_found = None;
        for name in library_names(driver_version) {
            for folder in &folders {
                let Ok(nvrtc) = Self::open(&folder.join(&name)) else {
                    continue;
                };
                if nvrtc.latest_capability_up_to(capability).is_some() {
                    return Ok(nvrtc);
                }
                first_found.get_or_insert(nvrtc);
            }
        }
        first_found.ok_or_else(|| LoadError::NotFound.into())
    }

    fn open(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY:
        // 1. This is the vendor's library, whose functions have the types of `nvrtc.h`.
        // 2. It is never unloaded, so the function pointers stay valid.
        // 3. Each call gets room for what it writes.
        unsafe {
            let library = ManuallyDrop::new(Library::new(path)?);

            let get_version: VersionFn = *library.get("nvrtcVersion")?;
            let mut major = 0;
            let mut minor = 0;
            get_version(&mut major, &mut minor);

            let get_arch_count: GetIntsFn = *library.get("nvrtcGetNumSupportedArchs")?;
            let mut arch_count = 0;
            get_arch_count(&mut arch_count);

            let get_archs: GetIntsFn = *library.get("nvrtcGetSupportedArchs")?;
            let mut capabilities = vec![0; arch_count.max(0) as usize];
            get_archs(capabilities.as_mut_ptr());

            Ok(Self {
                version: Version::new(major, minor),
                capabilities,
                create_program: *library.get("nvrtcCreateProgram")?,
                compile_program: *library.get("nvrtcCompileProgram")?,
                destroy_program: *library.get("nvrtcDestroyProgram")?,
                log: Output {
                    get_size: *library.get("nvrtcGetProgramLogSize")?,
                    get_bytes: *library.get("nvrtcGetProgramLog")?,
                },
                cubin: Output {
                    get_size: *library.get("nvrtcGetCUBINSize")?,
                    get_bytes: *library.get("nvrtcGetCUBIN")?,
                },
                ptx: Output {
                    get_size: *library.get("nvrtcGetPTXSize")?,
                    get_bytes: *library.get("nvrtcGetPTX")?,
                },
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

    /// Gives a CUBIN, or PTX with its closing NUL if the flags name a virtual architecture.
    pub fn compile(&self, name: &str, text: &str, flags: &[String]) -> Result<Vec<u8>> {
        let to_c_string = |string: &str| {
            CString::new(string)
                .map_err(|_| compile_error(name, "a NUL byte is in its text or its flags"))
        };
        let c_text = to_c_string(text)?;
        let c_name = to_c_string(name)?;
        let c_flags = flags
            .iter()
            .map(|flag| to_c_string(flag))
            .collect::<Result<Vec<_>>>()?;
        let flag_pointers: Vec<*const c_char> = c_flags.iter().map(|flag| flag.as_ptr()).collect();

        let mut program = null_mut();
        // SAFETY: the strings outlive the program, and there are no headers.
        let status = unsafe {
            (self.create_program)(
                &mut program,
                c_text.as_ptr(),
                c_name.as_ptr(),
                0,
                null(),
                null(),
            )
        };
        if status != NVRTC_SUCCESS {
            return Err(compile_error(name, "NVRTC cannot create a program"));
        }

        // SAFETY: the program is alive, and the flags point into `c_flags`.
        let code = unsafe { self.build(name, program, &flag_pointers) };
        // SAFETY: the program is ours, and is not used again.
        unsafe { (self.destroy_program)(&mut program) };
        code
    }

    /// # Safety
    ///
    /// The program is alive and of this library, and each flag is a C string.
    unsafe fn build(
        &self,
        name: &str,
        program: Program,
        flags: &[*const c_char],
    ) -> Result<Vec<u8>> {
        // SAFETY: the caller's duties are the same for each call.
        unsafe {
            let status = (self.compile_program)(program, flags.len() as c_int, flags.as_ptr());
            if status != NVRTC_SUCCESS {
                let log = self.log.read(program);
                return Err(compile_error(name, &String::from_utf8_lossy(&log)));
            }

            // A virtual architecture has no CUBIN.
            let cubin = self.cubin.read(program);
            if cubin.is_empty() {
                return Ok(self.ptx.read(program));
            }
            Ok(cubin)
        }
    }
}

impl Output {
    /// # Safety
    ///
    /// The program is alive, and of the library that these functions are from.
    unsafe fn read(self, program: Program) -> Vec<u8> {
        let mut size_bytes = 0;
        // SAFETY: the program is alive, and `size_bytes` is valid for a write.
        unsafe { (self.get_size)(program, &mut size_bytes) };

        let mut bytes = vec![0; size_bytes];
        if size_bytes > 0 {
            // SAFETY: the buffer has the size that NVRTC asked for.
            unsafe { (self.get_bytes)(program, bytes.as_mut_ptr()) };
        }
        bytes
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

/// The folders to look in, in order.
fn search_folders() -> Vec<PathBuf> {
    let mut toolkits: Vec<PathBuf> = TOOLKIT_VARIABLES
        .iter()
        .filter_map(std::env::var_os)
        .map(PathBuf::from)
        .collect();
    toolkits.push(DEFAULT_TOOLKIT.into());

    // An empty folder leaves a bare file name, which the dynamic loader looks for on its own path.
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

/// Why there is no NVRTC.
#[derive(Debug, thiserror::Error)]
enum LoadError {
    #[error("`backends.cuda.nvrtc`: cannot load `{path}`: {source}")]
    Configured {
        path: PathBuf,
        source: libloading::Error,
    },
    #[error(
        "NVRTC (libnvrtc.so.12 or later) was not found; set `CUDA_HOME` or `backends.cuda.nvrtc`"
    )]
    NotFound,
}

impl ErrorDetail for LoadError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Configured { .. } => ErrorKind::Config,
            Self::NotFound => ErrorKind::Unavailable,
        }
    }
}
