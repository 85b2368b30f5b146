//! The devices of the installed drivers, and references to the drivers' objects.

use std::ffi::c_void;

use cl3::error_codes::CL_PLATFORM_NOT_FOUND_KHR;
use cl3::types::{cl_device_id, cl_device_info, cl_int, cl_platform_id, cl_platform_info};
use cl3::{device, platform};
use parking_lot::Mutex;
use septum_core::Result;

use crate::error::{Check, DeviceError};

/// A device of a platform.
#[derive(Debug, Clone, Copy)]
pub(crate) struct DeviceId {
    pub platform: cl_platform_id,
    pub raw: cl_device_id,
}

// SAFETY: any thread may use the two handles, and neither is ever released.
unsafe impl Send for DeviceId {}
// SAFETY: as above.
unsafe impl Sync for DeviceId {}

impl DeviceId {
    /// The devices of every platform. It is an error if there are none.
    pub fn all() -> Result<Vec<Self>> {
        // Some drivers crash if two threads initialize them at once.
        static INITIALIZING: Mutex<()> = Mutex::new(());
        let _guard = INITIALIZING.lock();

        if !cl3::is_opencl_runtime_available() {
            return Err(DeviceError::NoLoader.into());
        }
        let platforms = match platform::get_platform_ids() {
            Err(CL_PLATFORM_NOT_FOUND_KHR) => Vec::new(),
            platforms => platforms.check("list its platforms")?,
        };

        let mut all = Vec::new();
        for platform in platforms {
            // A platform that fails must not hide the devices of the others.
            let devices = device::get_device_ids(platform, device::CL_DEVICE_TYPE_ALL);
            for raw in devices.unwrap_or_default() {
                all.push(Self { platform, raw });
            }
        }

        if all.is_empty() {
            return Err(DeviceError::NoDevices.into());
        }
        Ok(all)
    }

    /// A property that is a string, without the spaces that some drivers pad it with.
    pub fn info_string(self, property: cl_device_info) -> Result<String> {
        let info = device::get_device_info(self.raw, property).check("describe the device")?;
        Ok(String::from(info).trim().to_owned())
    }

    /// A property that is a `cl_uint`.
    pub fn info_u32(self, property: cl_device_info) -> Result<u32> {
        let info = device::get_device_info(self.raw, property).check("describe the device")?;
        Ok(info.into())
    }

    /// A property that is a `cl_ulong` or a bit field.
    pub fn info_u64(self, property: cl_device_info) -> Result<u64> {
        let info = device::get_device_info(self.raw, property).check("describe the device")?;
        Ok(info.into())
    }

    /// A property of the platform that is a string.
    pub fn platform_info_string(self, property: cl_platform_info) -> Result<String> {
        let info =
            platform::get_platform_info(self.platform, property).check("describe the platform")?;
        Ok(info.into())
    }
}

/// One of OpenCL's `clRelease…` functions.
type ReleaseFn = unsafe fn(*mut c_void) -> Result<(), cl_int>;

/// One reference to an object of OpenCL's, which is released on drop.
#[derive(Debug)]
pub(crate) struct Owned {
    pub raw: *mut c_void,
    release: ReleaseFn,
}

// SAFETY: OpenCL's calls are thread-safe, except for setting a kernel's arguments, which `Kernel`
// does under a lock.
unsafe impl Send for Owned {}
// SAFETY: as above.
unsafe impl Sync for Owned {}

impl Owned {
    /// # Safety
    ///
    /// The caller hands over one reference to `raw`, which `release` gives up.
    pub unsafe fn new(raw: *mut c_void, release: ReleaseFn) -> Self {
        Self { raw, release }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the reference is ours. OpenCL keeps an object while queued commands need it.
        let _ = unsafe { (self.release)(self.raw) };
    }
}
