//! Loading the driver, and what can be asked of it without a context.

use std::ffi::{c_int, c_uint};
use std::fmt;
use std::path::Path;
use std::sync::OnceLock;

use septum_core::{ErrorDetail, ErrorKind, Result};
use septum_gpu::{Check, Code, Driver, LibraryError, Vendor, VendorLibrary};

/// A toolkit has a stub under the name without the number, which must not hide the driver.
const LIBRARY_NAME: &str = "libcuda.so.1";

/// Every function that we call is in this version.
pub(crate) const MIN_VERSION: Version = Version::new(12, 0);

// Values of `CUdevice_attribute`.
const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;

// Values of `CUresult`.
const STUB_LIBRARY: Code = 34;
const NO_DEVICE: Code = 100;
const SYSTEM_DRIVER_MISMATCH: Code = 803;
const COMPAT_NOT_SUPPORTED_ON_DEVICE: Code = 804;

/// A version of CUDA, encoded as the driver does: 1000 × major + 10 × minor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(i32);

impl Version {
    pub const fn new(major: i32, minor: i32) -> Self {
        Self(1000 * major + 10 * minor)
    }

    pub fn major(self) -> i32 {
        self.0 / 1000
    }

    pub fn minor(self) -> i32 {
        self.0 % 1000 / 10
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major(), self.minor())
    }
}

/// The started driver, with the functions that HIP has no twin of.
pub(crate) struct Cuda {
    pub driver: Driver,
    pub version: Version,
    pub retain_context: unsafe extern "C" fn(context: &mut u64, device: c_int) -> Code,
    pub release_context: unsafe extern "C" fn(device: c_int) -> Code,
    pub current_context: unsafe extern "C" fn(context: &mut u64) -> Code,
    pub set_context: unsafe extern "C" fn(context: u64) -> Code,
    attribute: unsafe extern "C" fn(value: &mut c_int, attribute: c_int, device: c_int) -> Code,
}

impl Cuda {
    /// The first call loads and starts the driver.
    pub fn get() -> Result<&'static Self> {
        static CUDA: OnceLock<Result<Cuda>> = OnceLock::new();
        let loaded = CUDA.get_or_init(|| Ok(Self::load()?));
        loaded.as_ref().map_err(Clone::clone)
    }

    fn load() -> Result<Self, InitError> {
        // SAFETY: this is the vendor's library, whose functions have the types of `cuda.h`.
        unsafe {
            let path = Path::new(LIBRARY_NAME);
            let library = match VendorLibrary::open(path) {
                Err(error) if error.is_absence_of(path) => return Err(InitError::NotInstalled),
                opened => opened?,
            };

            let init: unsafe extern "C" fn(flags: c_uint) -> Code = library.function("cuInit")?;
            InitError::check(init(0))?;
            let get_version: unsafe extern "C" fn(&mut c_int) -> Code =
                library.function("cuDriverGetVersion")?;
            let mut version = Version(0);
            InitError::check(get_version(&mut version.0))?;
            if version < MIN_VERSION {
                return Err(InitError::TooOld { version });
            }

            Ok(Self {
                driver: Driver::load(Vendor::Cuda, &library)?,
                version,
                retain_context: library.function("cuDevicePrimaryCtxRetain")?,
                release_context: library.function("cuDevicePrimaryCtxRelease_v2")?,
                current_context: library.function("cuCtxGetCurrent")?,
                set_context: library.function("cuCtxSetCurrent")?,
                attribute: library.function("cuDeviceGetAttribute")?,
            })
        }
    }

    /// A GPU's compute capability, as 10 × major + minor.
    pub fn compute_capability(&'static self, device: c_int) -> Result<u32> {
        let get = |attribute| -> Result<u32> {
            let mut value = 0;
            // SAFETY: the driver checks the device's number.
            let code = unsafe { (self.attribute)(&mut value, attribute, device) };
            self.driver.outcome(code).check("describe the device")?;
            Ok(value as u32)
        };
        Ok(10 * get(CAPABILITY_MAJOR)? + get(CAPABILITY_MINOR)?)
    }
}

/// Why the driver cannot be used.
#[derive(Debug, thiserror::Error)]
enum InitError {
    #[error("the NVIDIA driver (libcuda.so.1) is not installed")]
    NotInstalled,
    #[error("the NVIDIA driver cannot be loaded: {0}")]
    NotLoaded(#[from] LibraryError),
    #[error("the NVIDIA driver is for CUDA {version}, and {MIN_VERSION} is the least")]
    TooOld { version: Version },
    #[error("the libcuda.so.1 that was found is the toolkit's stub; take it off the library path")]
    StubLibrary,
    #[error("the NVIDIA driver finds no GPU; see `CUDA_VISIBLE_DEVICES` and `nvidia-smi`")]
    NoDevice,
    #[error("libcuda.so does not match the NVIDIA kernel module; a reboot may be due")]
    KernelModuleMismatch,
    #[error(
        "the libcuda.so.1 that was found is for forward compatibility, which this GPU lacks; \
         take its `compat` folder off the library path"
    )]
    NoForwardCompatibility,
    /// It has no description, since only a working driver can give one.
    #[error("the NVIDIA driver does not start (CUDA error {code})")]
    Other { code: Code },
}

impl InitError {
    fn check(code: Code) -> Result<(), Self> {
        match code {
            0 => Ok(()),
            STUB_LIBRARY => Err(Self::StubLibrary),
            NO_DEVICE => Err(Self::NoDevice),
            SYSTEM_DRIVER_MISMATCH => Err(Self::KernelModuleMismatch),
            COMPAT_NOT_SUPPORTED_ON_DEVICE => Err(Self::NoForwardCompatibility),
            _ => Err(Self::Other { code }),
        }
    }
}

impl ErrorDetail for InitError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Unavailable
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reboot_is_advised_only_where_it_helps() {
        let message = |code| InitError::check(code).unwrap_err().to_string();
        assert!(message(803).contains("reboot"));
        assert!(message(804).contains("`compat` folder"));
    }
}
