//! Loading the driver, and what can be asked of it without a context.

use std::fmt;
use std::sync::OnceLock;

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
};
use cudarc::driver::sys::{self, CUresult};
use septum_core::{ErrorDetail, ErrorKind, Result};

use crate::error::Check;

/// Every function that we call is in this version. cudarc panics on one that is missing.
pub(crate) const MIN_VERSION: Version = Version::new(12, 0);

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

/// The driver's version. The first call loads and initializes the driver.
pub(crate) fn init() -> Result<Version> {
    static VERSION: OnceLock<Result<Version>> = OnceLock::new();
    VERSION.get_or_init(|| Ok(load()?)).clone()
}

fn load() -> Result<Version, InitError> {
    // SAFETY: this loads the vendor's library, which is what the user asked for.
    if !unsafe { sys::is_culib_present() } {
        return Err(InitError::NotInstalled);
    }

    let mut encoded = 0;
    // SAFETY: the library is present, and `encoded` is valid for a write.
    unsafe { sys::cuDriverGetVersion(&mut encoded) }.result()?;
    result::init()?;

    let version = Version(encoded);
    if version < MIN_VERSION {
        return Err(InitError::TooOld { version });
    }
    Ok(version)
}

/// A GPU's compute capability, as 10 × major + minor.
pub(crate) fn compute_capability(device: sys::CUdevice) -> Result<u32> {
    let get = |attribute| {
        // SAFETY: the driver checks the device's number.
        unsafe { result::device::get_attribute(device, attribute) }.check("describe the device")
    };
    let major = get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    Ok((10 * major + minor) as u32)
}

/// A handle of the driver's, which any thread may use. It does not own the object.
#[derive(Debug)]
pub(crate) struct Handle<T> {
    pub raw: *mut T,
}

impl<T> Handle<T> {
    pub fn new(raw: *mut T) -> Self {
        Self { raw }
    }
}

// SAFETY: the driver API is thread-safe, and we never read through the pointer.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

/// Why the driver cannot be used.
#[derive(Debug, thiserror::Error)]
enum InitError {
    #[error("the NVIDIA driver (libcuda.so.1) is not installed")]
    NotInstalled,
    #[error("the NVIDIA driver is for CUDA {version}, and {MIN_VERSION} is the least")]
    TooOld { version: Version },
    #[error("the libcuda.so that was found is the toolkit's stub; take it off the library path")]
    StubLibrary,
    #[error("the NVIDIA driver finds no GPU; see `CUDA_VISIBLE_DEVICES` and `nvidia-smi`")]
    NoDevice,
    #[error("libcuda.so does not match the NVIDIA kernel module; a reboot may be due")]
    KernelModuleMismatch,
    /// It has no description, since only a working driver can give one.
    #[error("the NVIDIA driver does not start (CUDA error {code})")]
    Other { code: u32 },
}

impl From<DriverError> for InitError {
    fn from(DriverError(code): DriverError) -> Self {
        match code {
            CUresult::CUDA_ERROR_STUB_LIBRARY => Self::StubLibrary,
            CUresult::CUDA_ERROR_NO_DEVICE => Self::NoDevice,
            CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
            | CUresult::CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE => Self::KernelModuleMismatch,
            _ => Self::Other { code: code as u32 },
        }
    }
}

impl ErrorDetail for InitError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Unavailable
    }
}
