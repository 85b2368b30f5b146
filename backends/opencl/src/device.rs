//! The device and its factory.

use std::sync::Arc;

use cl3::types::cl_command_queue;
use cl3::{device, platform};
use septum_core::backend::{
    Allocation, DeviceBackend, DeviceInfo, Factory, KernelRegistry, Precompiler, Region, Space,
    Stream,
};
use septum_core::{Options, Result};
use septum_rtc::Registry;

use crate::BACKEND_NAME;
use crate::compile::OpenClToolchain;
use crate::context::Context;
use crate::driver::DeviceId;
use crate::error::DeviceError;
use crate::link::OpenClLinker;
use crate::memory::Allocator;
use crate::stream::OpenClStream;

/// Opens the devices of every OpenCL platform.
#[derive(Debug, Clone, Copy)]
pub struct OpenClFactory;

septum_core::register_backend!(OpenClFactory);

impl Factory for OpenClFactory {
    fn name(&self) -> &'static str {
        BACKEND_NAME
    }

    fn devices(&self, _options: &Options) -> Result<Vec<DeviceInfo>> {
        DeviceId::all()?.into_iter().map(describe).collect()
    }

    fn open(&self, index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>> {
        let context = create_context(index)?;
        let toolchain = OpenClToolchain::new(&context, options)?;
        let kernels = Registry::new(toolchain, OpenClLinker::new(&context), options)?;
        Ok(Arc::new(OpenClDevice {
            info: describe(context.device)?,
            kernels,
            allocator: Allocator::new(&context)?,
            context,
        }))
    }

    fn precompiler(&self, options: &Options) -> Result<Box<dyn Precompiler>> {
        let index = options.device.find(&self.devices(options)?)?;
        let context = create_context(index)?;
        septum_rtc::precompiler(OpenClToolchain::new(&context, options)?, options)
    }
}

fn describe(id: DeviceId) -> Result<DeviceInfo> {
    let name = id.info_string(device::CL_DEVICE_NAME)?;
    let memory_bytes = id.info_u64(device::CL_DEVICE_GLOBAL_MEM_SIZE)?;
    let platform_name = id.platform_info_string(platform::CL_PLATFORM_NAME)?;
    let driver_version = id.info_string(device::CL_DRIVER_VERSION)?;

    let mut info = DeviceInfo::new(BACKEND_NAME, name, memory_bytes);
    info.details = format!("{platform_name}, driver {driver_version}");
    info.largest_allocation_bytes = id.info_u64(device::CL_DEVICE_MAX_MEM_ALLOC_SIZE)?;
    info.is_accelerator = id.info_u64(device::CL_DEVICE_TYPE)? & device::CL_DEVICE_TYPE_CPU == 0;
    Ok(info)
}

/// A new context for the device at `index` in the list of all platforms' devices.
fn create_context(index: usize) -> Result<Arc<Context>> {
    match DeviceId::all()?.get(index) {
        Some(&id) => Ok(Arc::new(Context::new(id)?)),
        None => Err(DeviceError::NoSuchDevice { index }.into()),
    }
}

struct OpenClDevice {
    info: DeviceInfo,
    kernels: Registry,
    allocator: Allocator,
    context: Arc<Context>,
}

// SAFETY: by the numbers of the trait's promises:
// 1. Host memory is a mapping that `Allocator` aligns, and names by its address.
// 2. OpenCL promises this of an in-order queue.
// 3. OpenCL promises this of the events of such a queue.
// 4. A kernel is found by its symbol, in the program that was compiled from its source.
unsafe impl DeviceBackend for OpenClDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, space: Space, size_bytes: usize) -> Result<Allocation> {
        self.allocator.allocate(space, size_bytes)
    }

    unsafe fn free(&self, allocation: Allocation, _size_bytes: usize) {
        // SAFETY: the caller's duties are the same.
        unsafe { self.allocator.free(allocation) };
    }

    fn locate(&self, buffer: u64, offset_bytes: usize) -> Result<Region> {
        let allocation = Allocation::new(Space::Device, buffer);
        Ok(Region {
            allocation,
            offset_bytes,
        })
    }

    fn create_stream(&self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(OpenClStream::new(&self.context)?))
    }

    unsafe fn adopt_stream(&self, handle: u64) -> Result<Arc<dyn Stream>> {
        // SAFETY: the caller's duties are the same.
        let stream = unsafe { OpenClStream::adopt(&self.context, handle as cl_command_queue) }?;
        Ok(Arc::new(stream))
    }

    fn kernels(&self) -> &dyn KernelRegistry {
        &self.kernels
    }
}
