//! Listing GPUs, and the open device.

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use septum_core::backend::{
    Allocation, DeviceBackend, DeviceInfo, KernelRegistry, Launch, Node, Region, Replayable, Space,
    Stream,
};
use septum_core::{Options, Result};
use septum_rtc::{Registry, Toolchain};

use crate::capture_lock::CAPTURE_LOCK;
use crate::context::{Binding, Context};
use crate::deferred::DeferredStream;
use crate::driver::{Driver, NO_DEVICE};
use crate::error::Check;
use crate::graph::GpuGraph;
use crate::handle::StreamHandle;
use crate::link::GpuLinker;
use crate::memory;
use crate::stream::{GpuStream, queue_launch};

/// One GPU of a driver that has been started.
pub struct Gpu {
    /// Its driver.
    pub driver: &'static Driver,
    /// The driver's number for it.
    pub number: c_int,
    /// What it is. The vendor's crate adds the details.
    pub info: DeviceInfo,
}

/// How many GPUs the driver has.
pub fn device_count(driver: &'static Driver) -> Result<usize> {
    let mut count = 0;
    // SAFETY: this only writes the count.
    match unsafe { driver.count_devices(&mut count) } {
        Err(failure) if failure.code == NO_DEVICE => Ok(0),
        outcome => outcome.check("count the devices").map(|()| count as usize),
    }
}

/// The driver's GPU at `index`, as a device of `backend`.
pub fn describe(driver: &'static Driver, backend: &str, index: usize) -> Result<Gpu> {
    const OPERATION: &str = "describe the device";
    const MAX_NAME_BYTES: usize = 256;

    let mut number = 0;
    let mut name = [0_u8; MAX_NAME_BYTES + 1];
    let mut memory_bytes = 0;
    // SAFETY: the driver checks the index, and the name has the room that it is told of.
    unsafe {
        driver
            .get_device(&mut number, index as c_int)
            .check("find the device")?;
        driver
            .device_name(name.as_mut_ptr().cast(), MAX_NAME_BYTES as c_int, number)
            .check(OPERATION)?;
        driver
            .device_memory(&mut memory_bytes, number)
            .check(OPERATION)?;
    }

    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
    let mut info = DeviceInfo::new(backend, name.to_string_lossy(), memory_bytes as u64);
    info.ordinal = Some(index);
    info.is_accelerator = true;
    Ok(Gpu {
        driver,
        number,
        info,
    })
}

/// Opens a GPU.
///
/// # Safety
///
/// `binding` binds this GPU, and `toolchain` makes the code that its driver loads.
pub unsafe fn open(
    gpu: Gpu,
    binding: impl Binding + 'static,
    toolchain: impl Toolchain + 'static,
    options: &Options,
) -> Result<Arc<dyn DeviceBackend>> {
    let context = Arc::new(Context::new(gpu.driver, Box::new(binding)));
    let linker = GpuLinker::new(&context, &gpu.info);
    Ok(Arc::new(GpuDevice {
        kernels: Registry::new(toolchain, linker, options)?,
        info: gpu.info,
        context,
    }))
}

struct GpuDevice {
    info: DeviceInfo,
    kernels: Registry,
    context: Arc<Context>,
}

// SAFETY: by the numbers of the trait's promises:
// 1. Both drivers align memory to at least 256 bytes, and a handle is an address.
// 2. Both promise this of a stream.
// 3. Both promise this of an event, and CUDA of the write that a fence waits for.
// 4. A kernel is found by its symbol, in the code that was compiled from its source.
unsafe impl DeviceBackend for GpuDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, space: Space, size_bytes: usize) -> Result<Allocation> {
        memory::allocate(&self.context, space, size_bytes)
    }

    unsafe fn free(&self, allocation: Allocation, _size_bytes: usize) {
        // SAFETY: the caller's duties are the same.
        unsafe { memory::free(&self.context, allocation) };
    }

    fn locate(&self, address: u64, offset_bytes: usize) -> Result<Region> {
        Ok(Region::from_address(address + offset_bytes as u64))
    }

    fn create_stream(&self) -> Result<Arc<dyn Stream>> {
        let stream = Arc::new(GpuStream::new(&self.context, None)?);
        if stream.can_wait_for_host() {
            return Ok(stream);
        }
        Ok(Arc::new(DeferredStream::new(stream)))
    }

    unsafe fn adopt_stream(&self, handle: u64) -> Result<Arc<dyn Stream>> {
        let stream = Arc::new(GpuStream::new(&self.context, Some(StreamHandle(handle)))?);
        if stream.can_wait_for_host() {
            return Ok(stream);
        }
        Ok(Arc::new(DeferredStream::adopted(stream)))
    }

    unsafe fn launch_on(&self, stream: u64, launch: &Launch) -> Result<()> {
        let _bound = self.context.bind()?;
        // SAFETY: the context is bound, and the caller's duties are the same.
        unsafe { queue_launch(&self.context, StreamHandle(stream), launch) }
    }

    fn synchronize_context(&self) -> Result<()> {
        let _bound = self.context.bind()?;
        let _waiting = CAPTURE_LOCK.lock_for_wait();
        // SAFETY: the context is bound.
        unsafe { self.context.driver.synchronize_context() }.check("wait for the device")
    }

    unsafe fn instantiate(&self, nodes: &[Node]) -> Result<Option<Box<dyn Replayable>>> {
        // SAFETY: the caller guarantees that the commands stay valid.
        let graph = unsafe { GpuGraph::capture(&self.context, nodes) }?;
        Ok(graph.map(|graph| Box::new(graph) as Box<dyn Replayable>))
    }

    fn kernels(&self) -> &dyn KernelRegistry {
        &self.kernels
    }
}
