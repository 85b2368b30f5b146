//! NVRTC, found and called at run time. cudarc's loader knows only its own major version, so this one is ours.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::Library;
use septum_core::{Error, ErrorKind, Result, bail};
use septum_rtc::compile_error;

type Program = *mut c_void;
type Status = c_int;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> Status;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> Status;
type Create = unsafe extern "C" fn(
    *mut Program,
    *const c_char,
    *const c_char,
    c_int,
    *const c_void,
    *const c_void,
) -> Status;

/// The library's functions. It is never unloaded.
#[derive(Debug, Clone)]
pub(crate) struct Nvrtc {
    /// 1000 × major + 10 × minor, as the driver counts.
    pub version: i32,
    /// The compute capabilities that it compiles for, in ascending order.
    pub capabilities: Vec<c_int>,
    create: Create,
    compile: unsafe extern "C" fn(Program, c_int, *const *const c_char) -> Status,
    destroy: unsafe extern "C" fn(*mut Program) -> Status,
    log: (GetSize, GetBytes),
    cubin: (GetSize, GetBytes),
    ptx: (GetSize, GetBytes),
}

impl Nvrtc {
    /// The library at `configured`, or else the newest that is not too new for the driver, or else any.
    /// One that has dropped the compute capability `wanted` comes last.
    pub fn load(
        configured: Option<&Path>,
        driver_version: Option<i32>,
        wanted: u32,
    ) -> Result<Self> {
        if let Some(path) = configured {
            let unusable = |cause| {
                format!(
                    "`backends.cuda.nvrtc`: cannot load `{}`: {cause}",
                    path.display()
                )
            };
            return Self::open(path)
                .map_err(|cause| Error::new(ErrorKind::Config, unusable(cause)));
        }
        let newest = driver_version.map_or(13, |version| version / 1000);
        let majors = (12..=newest).rev().chain(newest + 1..=newest + 2);
        let names: Vec<String> = majors
            .map(|major| format!("libnvrtc.so.{major}"))
            .chain(["libnvrtc.so".to_owned()])
            .collect();
        let toolkits = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"]
            .iter()
            .filter_map(std::env::var_os)
            .map(PathBuf::from);
        let toolkits = toolkits
            .chain(["/usr/local/cuda".into()])
            .filter(|toolkit| toolkit.is_absolute());
        let folders: Vec<PathBuf> = [PathBuf::new()]
            .into_iter()
            .chain(toolkits.flat_map(|t| [t.join("lib64"), t.join("lib")]))
            .collect();
        let paths = names
            .iter()
            .flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
        let mut found = paths.filter_map(|path| Self::open(&path).ok()).peekable();
        let first = found.peek().cloned();
        match found
            .find(|nvrtc| {
                nvrtc
                    .capabilities
                    .iter()
                    .any(|&known| known as u32 <= wanted)
            })
            .or(first)
        {
            Some(nvrtc) => Ok(nvrtc),
            None => bail!(
                Unavailable,
                "NVRTC (libnvrtc.so.12 or later) was not found; set `CUDA_HOME` or `backends.cuda.nvrtc`"
            ),
        }
    }

    fn open(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: this is the vendor's library, whose functions have the types of `nvrtc.h`. It is never unloaded, so
        // the pointers stay valid, and each call gets room for what it writes.
        unsafe {
            let library = std::mem::ManuallyDrop::new(Library::new(path)?);
            let pair = |size: &str, bytes: &str| {
                Ok::<_, libloading::Error>((
                    *library.get::<GetSize>(size)?,
                    *library.get::<GetBytes>(bytes)?,
                ))
            };
            let (mut major, mut minor, mut count) = (0, 0, 0);
            library
                .get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status>("nvrtcVersion")?(
                &mut major, &mut minor,
            );
            library
                .get::<unsafe extern "C" fn(*mut c_int) -> Status>("nvrtcGetNumSupportedArchs")?(
                &mut count,
            );
            let mut capabilities = vec![0; count.max(0) as usize];
            library.get::<unsafe extern "C" fn(*mut c_int) -> Status>("nvrtcGetSupportedArchs")?(
                capabilities.as_mut_ptr(),
            );
            Ok(Self {
                version: 1000 * major + 10 * minor,
                capabilities,
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                log: pair("nvrtcGetProgramLogSize", "nvrtcGetProgramLog")?,
                cubin: pair("nvrtcGetCUBINSize", "nvrtcGetCUBIN")?,
                ptx: pair("nvrtcGetPTXSize", "nvrtcGetPTX")?,
            })
        }
    }

    /// Gives a CUBIN, or PTX with its closing NUL if the flags name a virtual architecture.
    pub fn compile(&self, name: &str, text: &str, flags: &[String]) -> Result<Vec<u8>> {
        let c_string = |text: &str| {
            CString::new(text)
                .map_err(|_| compile_error(name, "a NUL byte is in its text or its flags"))
        };
        let (c_text, c_name) = (c_string(text)?, c_string(name)?);
        let flags = flags
            .iter()
            .map(|flag| c_string(flag))
            .collect::<Result<Vec<_>>>()?;
        let pointers: Vec<*const c_char> = flags.iter().map(|flag| flag.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the calls, each buffer has the size that NVRTC asked for, and the program is
        // destroyed once, after its last use.
        unsafe {
            if (self.create)(
                &mut program,
                c_text.as_ptr(),
                c_name.as_ptr(),
                0,
                null(),
                null(),
            ) != 0
            {
                return Err(compile_error(name, "NVRTC cannot create a program"));
            }
            let get = |(get_size, get_bytes): (GetSize, GetBytes)| {
                let mut size_bytes = 0;
                get_size(program, &mut size_bytes);
                let mut bytes = vec![0; size_bytes];
                if size_bytes > 0 {
                    get_bytes(program, bytes.as_mut_ptr());
                }
                bytes
            };
            let outcome = match (self.compile)(program, pointers.len() as c_int, pointers.as_ptr())
            {
                0 => Ok(Some(get(self.cubin))
                    .filter(|cubin| !cubin.is_empty())
                    .unwrap_or_else(|| get(self.ptx))),
                _ => Err(compile_error(
                    name,
                    &String::from_utf8_lossy(&get(self.log)),
                )),
            };
            (self.destroy)(&mut program);
            outcome
        }
    }
}
