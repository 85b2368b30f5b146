//! hiprtc, which is loaded from beside the runtime, and the architectures that it knows.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

use septum_core::Result;
use septum_gpu::{Compiler, LibraryError, VendorLibrary};

use crate::error::HipError;
use crate::runtime::Runtime;

/// The library that compiles for hiprtc, under its names in the versions of ROCm from the latest back.
const COMGR_NAMES: [&str; 2] = ["libamd_comgr.so.3", "libamd_comgr.so.2"];

pub(crate) struct Hiprtc {
    pub compiler: Compiler,
    /// Such as `gfx90a`. hiprtc ends the process if it is asked for any other.
    pub archs: Vec<String>,
}

impl Hiprtc {
    /// The first call loads it.
    pub fn get() -> Result<&'static Self> {
        static HIPRTC: OnceLock<Result<Hiprtc>> = OnceLock::new();
        let load = || {
            let loaded = Self::load(Runtime::get()?).map_err(|source| HipError::NotLoaded {
                library: "hiprtc",
                source,
            });
            Ok(loaded?)
        };
        HIPRTC.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    fn load(runtime: &Runtime) -> Result<Self, LibraryError> {
        // SAFETY: these are the vendor's libraries, whose functions have the types of `hiprtc.h` and
        // `amd_comgr.h`.
        unsafe {
            let open = |name: &str| VendorLibrary::open(&runtime.folder.join(name));
            let library = open(&format!("libhiprtc.so.{}", runtime.major))?;
            let [later, earlier] = COMGR_NAMES;
            let comgr = open(later).or_else(|_| open(earlier))?;
            Ok(Self {
                compiler: Compiler::load(&library, "hiprtc", &["Code"])?,
                archs: list_archs(&comgr)?,
            })
        }
    }
}

/// # Safety
///
/// The library has the functions of `amd_comgr.h`.
unsafe fn list_archs(comgr: &VendorLibrary) -> Result<Vec<String>, LibraryError> {
    type CountFn = unsafe extern "C" fn(count: &mut usize) -> c_int;
    type NameFn = unsafe extern "C" fn(index: usize, name: &mut *const c_char) -> c_int;

    // SAFETY: the caller's duty. A name is a string that lasts.
    unsafe {
        let get_count: CountFn = comgr.function("amd_comgr_get_isa_count")?;
        let get_name: NameFn = comgr.function("amd_comgr_get_isa_name")?;
        let mut count = 0;
        get_count(&mut count);

        let mut archs = Vec::new();
        for index in 0..count {
            let mut name = c"".as_ptr();
            get_name(index, &mut name);
            // It is like `amdgcn-amd-amdhsa--gfx90a`.
            let name = CStr::from_ptr(name).to_string_lossy();
            archs.extend(name.split_once("--").map(|(_, arch)| arch.to_owned()));
        }
        Ok(archs)
    }
}
