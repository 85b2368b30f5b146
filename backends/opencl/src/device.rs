//! The device and its factory.

use std::sync::Arc;

use cl3::{device, platform};
use septum_core::backend::{
    Allocation, DeviceBackend, DeviceInfo, Factory, KernelRegistry, Precompiler, Space, Stream,
};
use septum_core::{Options, Result, bail};
use septum_rtc::Registry;

use crate::compile::Compiler;
use crate::context::{Context, DeviceId};
use crate::link::Loader;
use crate::memory::Buffers;
use crate::stream::OpenClStream;

pub(crate) const NAME: &str = "opencl";

/// Opens the devices of every OpenCL platform.
#[derive(Debug, Clone, Copy)]
struct OpenClFactory;

septum_core::register_backend!(OpenClFactory);

fn describe(id: DeviceId) -> Result<DeviceInfo> {
    let mut info = DeviceInfo::new(
        NAME,
        id.text(device::CL_DEVICE_NAME)?,
        id.number(device::CL_DEVICE_GLOBAL_MEM_SIZE)?,
    );
    info.details = format!(
        "{}, driver {}",
        id.platform_text(platform::CL_PLATFORM_NAME)?,
        id.text(device::CL_DRIVER_VERSION)?
    );
    info.is_accelerator = id.number(device::CL_DEVICE_TYPE)? & device::CL_DEVICE_TYPE_CPU == 0;
    Ok(info)
}

fn context_at(index: usize) -> Result<Arc<Context>> {
    match DeviceId::all()?.get(index) {
        Some(&id) => Ok(Arc::new(Context::new(id)?)),
        None => bail!(Unavailable, "there is no OpenCL device {index}"),
    }
}

impl Factory for OpenClFactory {
    fn name(&self) -> &'static str {
        NAME
    }

    fn devices(&self, _options: &Options) -> Result<Vec<DeviceInfo>> {
        DeviceId::all()?.into_iter().map(describe).collect()
    }

    fn open(&self, index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>> {
        let context = context_at(index)?;
        let kernels = Registry::new(
            Compiler::new(&context, options)?,
            Loader::new(&context),
            options,
        )?;
        Ok(Arc::new(OpenClDevice {
            info: describe(context.device)?,
            kernels,
            buffers: Buffers::new(&context)?,
            context,
        }))
    }

    fn precompiler(&self, options: &Options) -> Result<Box<dyn Precompiler>> {
        let context = context_at(options.device.find(&self.devices(options)?)?)?;
        septum_rtc::precompiler(Compiler::new(&context, options)?, options)
    }
}

struct OpenClDevice {
    info: DeviceInfo,
    kernels: Registry,
    buffers: Buffers,
    context: Arc<Context>,
}

// SAFETY: 1. host memory is a mapping that `Buffers` aligns and names by address; 2. and 3. are what OpenCL promises of
// an in-order queue.
unsafe impl DeviceBackend for OpenClDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, space: Space, size_bytes: usize) -> Result<Allocation> {
        self.buffers.allocate(space, size_bytes)
    }

    unsafe fn free(&self, allocation: Allocation, _size_bytes: usize) {
        // SAFETY: the caller's duties are the same.
        unsafe { self.buffers.free(allocation) };
    }

    fn create_stream(&self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(OpenClStream::new(&self.context)?))
    }

    unsafe fn adopt_stream(&self, handle: u64) -> Result<Arc<dyn Stream>> {
        // SAFETY: the caller's duty is the same.
        Ok(Arc::new(unsafe {
            OpenClStream::adopt(&self.context, handle as *mut _)
        }?))
    }

    fn kernels(&self) -> &dyn KernelRegistry {
        &self.kernels
    }
}
