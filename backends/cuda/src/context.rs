//! The driver, a device's primary context, and what the driver's errors mean.

use std::sync::{Mutex, OnceLock};

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
use septum_core::{Error, ErrorKind, Result, bail};

use crate::event::Spares;
use crate::flags::Flags;

/// Every call that we make is in this version of the driver. cudarc panics on one that is missing.
const OLDEST_DRIVER: i32 = 12_000;

/// Loads and starts the driver, and gives its CUDA version as 1000 × major + 10 × minor.
pub(crate) fn driver_version() -> Result<i32> {
    static VERSION: OnceLock<Result<i32>> = OnceLock::new();
    let start = || {
        // SAFETY: this loads the vendor's library, which is what the user asked for.
        if !unsafe { sys::is_culib_present() } {
            bail!(
                Unavailable,
                "the NVIDIA driver (libcuda.so.1) is not installed"
            );
        }
        let mut version = 0;
        // SAFETY: the library is there, and `version` is there to be written.
        let started = unsafe { sys::cuDriverGetVersion(&mut version) }
            .result()
            .and_then(|()| result::init());
        match started.map_err(|error| error.0 as u32) {
            Ok(()) if version >= OLDEST_DRIVER => Ok(version),
            Ok(()) => {
                bail!(
                    Unavailable,
                    "the NVIDIA driver is for CUDA {}, and 12.0 is the least",
                    version_text(version)
                )
            }
            Err(34) => {
                bail!(
                    Unavailable,
                    "the libcuda.so that was found is the toolkit's stub; take it off the library path"
                )
            }
            Err(100) => {
                bail!(
                    Unavailable,
                    "the NVIDIA driver finds no GPU; see `CUDA_VISIBLE_DEVICES` and `nvidia-smi`"
                )
            }
            Err(803 | 804) => {
                bail!(
                    Unavailable,
                    "libcuda.so does not match the NVIDIA kernel module; a reboot may be due"
                )
            }
            Err(code) => bail!(
                Unavailable,
                "the NVIDIA driver does not start (CUDA error {code})"
            ),
        }
    };
    VERSION.get_or_init(start).clone()
}

pub(crate) fn version_text(version: i32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

/// Turns a driver's error into ours.
pub(crate) trait Check<T> {
    fn check(self, doing: &str) -> Result<T>;
}

impl<T> Check<T> for Result<T, DriverError> {
    #[inline]
    fn check(self, doing: &str) -> Result<T> {
        self.map_err(|error| {
            let text = error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy());
            let code = error.0 as u32;
            match code {
                2 => Error::new(ErrorKind::OutOfMemory, format!("the CUDA driver cannot {doing}: {text}")),
                // After these the context is of no use, and any later call may be the one that reports them.
                214 | 226 | 700 | 702 | 709 | 710 | 714..=719 | 721 | 810 | 911 | 999 => Error::new(
                    ErrorKind::DeviceLost,
                    format!("the device is lost: {text} (CUDA error {code}); `debug.serialize` finds the kernel"),
                ),
                _ => Error::new(ErrorKind::Backend, format!("the CUDA driver cannot {doing}: {text} (error {code})")),
            }
        })
    }
}

impl Check<()> for CUresult {
    #[inline]
    fn check(self, doing: &str) -> Result<()> {
        self.result().check(doing)
    }
}

/// A handle of the driver's. The driver lets any thread use one.
#[derive(Debug)]
pub(crate) struct Handle<T>(pub *mut T);

// SAFETY: the driver API is thread-safe, and we never read through the pointer.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

/// A GPU's compute capability, as 10 × major + minor.
pub(crate) fn capability(device: sys::CUdevice) -> Result<u32> {
    // SAFETY: the driver checks the device's number.
    let get = |attribute| {
        unsafe { result::device::get_attribute(device, attribute) }.check("describe the device")
    };
    let major = get(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    Ok(
        (10 * major + get(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
            as u32,
    )
}

/// The primary context of a device, which libraries that use CUDA's runtime share with us.
pub(crate) struct Context {
    device: sys::CUdevice,
    handle: Handle<sys::CUctx_st>,
    pub flags: Mutex<Flags>,
    pub events: Mutex<Spares>,
}

impl Context {
    pub fn new(device: sys::CUdevice) -> Result<Self> {
        // SAFETY: the driver checks the device's number.
        let handle =
            Handle(unsafe { result::primary_ctx::retain(device) }.check("create a context")?);
        Ok(Self {
            device,
            handle,
            flags: Mutex::default(),
            events: Mutex::default(),
        })
    }

    /// Makes the context this thread's. It comes before every other call, since any thread may make one.
    #[inline]
    pub fn bind(&self) -> Result<()> {
        // SAFETY: the context lives as long as `self`.
        unsafe { result::ctx::set_current(self.handle.0) }.check("bind the context")
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.bind().is_ok() {
            // SAFETY: every stream holds the context, so none is left to wait on a flag.
            unsafe { crate::lock(&self.flags).free() };
            crate::lock(&self.events).destroy();
        }
        // SAFETY: this is the reference that `new` took.
        let _ = unsafe { result::primary_ctx::release(self.device) };
    }
}
