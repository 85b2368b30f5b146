//! Platforms and devices, a context with one device, owned handles, and what error codes mean.

use std::ffi::c_void;
use std::sync::Mutex;

use cl3::error_codes as code;
use cl3::types::cl_int;
use cl3::{context, device, platform};
use septum_core::{Error, ErrorKind, Result, bail};

/// Turns an error code into our error.
pub(crate) trait Check<T> {
    fn check(self, doing: &str) -> Result<T>;
}

impl<T> Check<T> for Result<T, cl_int> {
    fn check(self, doing: &str) -> Result<T> {
        self.map_err(|status| {
            let kind = match status {
                code::CL_MEM_OBJECT_ALLOCATION_FAILURE
                | code::CL_OUT_OF_HOST_MEMORY
                | code::CL_INVALID_BUFFER_SIZE => ErrorKind::OutOfMemory,
                _ => ErrorKind::Backend,
            };
            Error::new(
                kind,
                format!(
                    "OpenCL cannot {doing}: {} ({status})",
                    code::error_text(status)
                ),
            )
        })
    }
}

/// A command ended abnormally, after which the whole context may be unusable.
pub(crate) fn lost(status: cl_int) -> Error {
    let text = code::error_text(status);
    Error::new(
        ErrorKind::DeviceLost,
        format!("the device is lost: {text} ({status}); `debug.serialize` finds the kernel"),
    )
}

/// One reference to an object of OpenCL's.
#[derive(Debug)]
pub(crate) struct Owned {
    pub raw: *mut c_void,
    release: unsafe fn(*mut c_void) -> Result<(), cl_int>,
}

// SAFETY: OpenCL's calls are thread-safe, except for setting a kernel's arguments, which `link::Kernel` locks.
unsafe impl Send for Owned {}
// SAFETY: as above.
unsafe impl Sync for Owned {}

impl Owned {
    /// # Safety
    ///
    /// The caller hands over one reference to `raw`, which `release` gives up.
    pub unsafe fn new(
        raw: *mut c_void,
        release: unsafe fn(*mut c_void) -> Result<(), cl_int>,
    ) -> Self {
        Self { raw, release }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the reference is ours. OpenCL keeps an object for as long as queued commands need it.
        let _ = unsafe { (self.release)(self.raw) };
    }
}

/// A device of a platform. Neither is ever released.
#[derive(Debug, Clone, Copy)]
pub(crate) struct DeviceId {
    platform: usize,
    device: usize,
}

impl DeviceId {
    /// The devices of every platform.
    pub fn all() -> Result<Vec<Self>> {
        const NO_PLATFORM: cl_int = -1001;
        // Some drivers do not survive being started by two threads at once.
        static STARTING: Mutex<()> = Mutex::new(());
        let _starting = crate::lock(&STARTING);
        if !cl3::is_opencl_runtime_available() {
            bail!(
                Unavailable,
                "the OpenCL loader (libOpenCL.so.1) is not installed"
            );
        }
        let platforms = match platform::get_platform_ids() {
            Err(NO_PLATFORM) => Vec::new(),
            platforms => platforms.check("list its platforms")?,
        };
        let devices_of = |&platform: &*mut c_void| {
            let devices =
                device::get_device_ids(platform, device::CL_DEVICE_TYPE_ALL).unwrap_or_default();
            devices.into_iter().map(move |device| Self {
                platform: platform as usize,
                device: device as usize,
            })
        };
        let all: Vec<Self> = platforms.iter().flat_map(devices_of).collect();
        if all.is_empty() {
            bail!(
                Unavailable,
                "no OpenCL platform has a device; install a vendor's driver, or PoCL"
            );
        }
        Ok(all)
    }

    pub fn raw(self) -> *mut c_void {
        self.device as *mut c_void
    }

    pub fn text(self, what: u32) -> Result<String> {
        Ok(
            String::from(device::get_device_info(self.raw(), what).check("describe the device")?)
                .trim()
                .to_owned(),
        )
    }

    /// A property that is a `cl_ulong` or a bit field.
    pub fn number(self, what: u32) -> Result<u64> {
        Ok(device::get_device_info(self.raw(), what)
            .check("describe the device")?
            .into())
    }

    pub fn platform_text(self, what: u32) -> Result<String> {
        Ok(
            platform::get_platform_info(self.platform as *mut c_void, what)
                .check("describe the platform")?
                .into(),
        )
    }
}

/// A context with one device, so that a program has one binary.
#[derive(Debug)]
pub(crate) struct Context {
    pub handle: Owned,
    pub device: DeviceId,
}

impl Context {
    pub fn new(device: DeviceId) -> Result<Self> {
        let properties = [context::CL_CONTEXT_PLATFORM, device.platform as isize, 0];
        let raw = context::create_context(
            &[device.raw()],
            properties.as_ptr(),
            None,
            std::ptr::null_mut(),
        )
        .check("create a context")?;
        // SAFETY: the context is new.
        Ok(Self {
            handle: unsafe { Owned::new(raw, context::release_context) },
            device,
        })
    }

    /// An in-order queue that keeps timestamps.
    pub fn create_queue(&self) -> Result<Owned> {
        use cl3::command_queue::{
            CL_QUEUE_PROFILING_ENABLE, create_command_queue, release_command_queue,
        };
        // SAFETY: the device is the context's, and the queue is new.
        unsafe {
            let raw = create_command_queue(
                self.handle.raw,
                self.device.raw(),
                CL_QUEUE_PROFILING_ENABLE,
            )
            .check("create a queue")?;
            Ok(Owned::new(raw, release_command_queue))
        }
    }
}
