//! Loading HIP's runtime, and the functions of it that CUDA has no twin of.

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use septum_core::Result;
use septum_gpu::{
    Binding, Check, Code, Driver, LibraryError, Vendor, VendorLibrary, search_folders,
};

use crate::error::HipError;

/// The major versions of ROCm, in the order of preference.
const MAJOR_VERSIONS: [u32; 2] = [7, 6];
/// The environment variables that may name where ROCm is, in the order of preference.
const ROCM_VARIABLES: [&str; 3] = ["ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"];
const DEFAULT_ROCM: &str = "/opt/rocm";

/// `hipDeviceProp_t` as of ROCm 6, with only the field that is read.
#[repr(C, align(8))]
struct Properties {
    before: [u8; 1160],
    /// `gcnArchName`, such as `gfx90a:sramecc+:xnack-`.
    arch_name: [u8; 256],
    after: [u8; 56],
}

pub(crate) struct Runtime {
    pub driver: Driver,
    /// As `hipRuntimeGetVersion` has it: 10,000,000 × major + 100,000 × minor + patch.
    version: c_int,
    /// Where the library was found, and ROCm's others are. It is empty for the system's own folders.
    pub folder: PathBuf,
    /// The number in the names of ROCm's libraries.
    pub major: u32,
    current_device: unsafe extern "C" fn(device: &mut c_int) -> Code,
    set_device: unsafe extern "C" fn(device: c_int) -> Code,
    properties: unsafe extern "C" fn(properties: &mut Properties, device: c_int) -> Code,
}

impl Runtime {
    /// The first call loads it, which needs no GPU.
    pub fn get() -> Result<&'static Self> {
        static RUNTIME: OnceLock<Result<Runtime>> = OnceLock::new();
        let loaded = RUNTIME.get_or_init(|| Ok(Self::find()?));
        loaded.as_ref().map_err(Clone::clone)
    }

    fn find() -> Result<Self, HipError> {
        let mut failure = None;
        for folder in search_folders(&ROCM_VARIABLES, DEFAULT_ROCM) {
            for major in MAJOR_VERSIONS {
                let path = folder.join(format!("libamdhip64.so.{major}"));
                match Self::load(&path, major) {
                    Ok(runtime) => return Ok(runtime),
                    Err(error) if error.is_absence_of(&path) => {}
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
        }
        Err(
            failure.map_or(HipError::NotInstalled, |source| HipError::NotLoaded {
                library: "HIP",
                source,
            }),
        )
    }

    fn load(path: &Path, major: u32) -> Result<Self, LibraryError> {
        // SAFETY: this is the vendor's library, whose functions have the types of `hip_runtime_api.h`.
        unsafe {
            let library = VendorLibrary::open(path)?;
            let get_version: unsafe extern "C" fn(&mut c_int) -> Code =
                library.function("hipRuntimeGetVersion")?;
            let mut version = 0;
            get_version(&mut version);

            Ok(Self {
                driver: Driver::load(Vendor::Hip, &library)?,
                version,
                folder: path.parent().unwrap_or(path).to_owned(),
                major,
                current_device: library.function("hipGetDevice")?,
                set_device: library.function("hipSetDevice")?,
                properties: library.function("hipGetDevicePropertiesR0600")?,
            })
        }
    }

    pub fn version(&self) -> String {
        let major = self.version / 10_000_000;
        let minor = self.version / 100_000 % 100;
        format!("{major}.{minor}.{}", self.version % 100_000)
    }

    /// A GPU's architecture without its features. Code that names none runs with any.
    pub fn arch_of(&'static self, device: c_int) -> Result<String> {
        let mut properties = Properties {
            before: [0; _],
            arch_name: [0; _],
            after: [0; _],
        };
        // SAFETY: the runtime checks the device's number, and the struct has the size of its own.
        let code = unsafe { (self.properties)(&mut properties, device) };
        self.driver.outcome(code).check("describe the device")?;

        let name = CStr::from_bytes_until_nul(&properties.arch_name).unwrap_or_default();
        let name = name.to_string_lossy();
        Ok(name.split(':').next().unwrap_or_default().to_owned())
    }
}

/// HIP has no contexts. Each thread has a current device.
pub(crate) struct CurrentDevice {
    pub runtime: &'static Runtime,
    pub device: c_int,
}

impl Binding for CurrentDevice {
    fn bind(&self) -> Result<Option<u64>> {
        const OPERATION: &str = "select the device";
        thread_local! {
            static HAS_SET_DEVICE: Cell<bool> = const { Cell::new(false) };
        }

        let Self { runtime, device } = *self;
        let mut current = 0;
        // SAFETY: this only writes the number.
        let code = unsafe { (runtime.current_device)(&mut current) };
        runtime.driver.outcome(code).check(OPERATION)?;

        // A new thread's device is 0 too, but is not ready for every call until it has been set.
        if current != device || !HAS_SET_DEVICE.get() {
            // SAFETY: the runtime checks the device's number.
            let code = unsafe { (runtime.set_device)(device) };
            runtime.driver.outcome(code).check(OPERATION)?;
            HAS_SET_DEVICE.set(true);
        }
        Ok((current != device).then_some(current as u64))
    }

    fn restore(&self, previous: u64) {
        // SAFETY: the runtime checks the device's number.
        unsafe { (self.runtime.set_device)(previous as c_int) };
    }
}
