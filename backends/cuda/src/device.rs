//! The device and its factory.

use std::sync::Arc;

use cudarc::driver::{result, sys};
use septum_core::backend::{
    Allocation, DeviceBackend, DeviceInfo, Factory, KernelRegistry, Node, Precompiler, Region,
    Replayable, Space, Stream,
};
use septum_core::{Module, Options, Result};
use septum_rtc::Registry;

use crate::compile::CudaToolchain;
use crate::context::Context;
use crate::driver::{self, compute_capability};
use crate::error::Check;
use crate::graph::CudaGraph;
use crate::link::CudaLinker;
use crate::stream::CudaStream;
use crate::{BACKEND_NAME, memory};

/// Opens NVIDIA GPUs.
#[derive(Debug, Clone, Copy)]
struct CudaFactory;

septum_core::register_backend!(CudaFactory);

impl CudaFactory {
    /// The compute capability of the GPU that `options` select.
    fn selected_capability(&self, options: &Options) -> Result<u32> {
        let index = options.device.find(&self.devices(options)?)?;
        compute_capability(device_at(index)?)
    }
}

impl Factory for CudaFactory {
    fn name(&self) -> &'static str {
        BACKEND_NAME
    }

    fn devices(&self, _options: &Options) -> Result<Vec<DeviceInfo>> {
        driver::init()?;
        let count = result::device::get_count().check("count the devices")?;
        (0..count as usize).map(describe).collect()
    }

    fn open(&self, index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>> {
        let device = device_at(index)?;
        let toolchain = CudaToolchain::new(options, Some(compute_capability(device)?))?;
        let context = Arc::new(Context::new(device)?);
        let linker = CudaLinker::new(&context, toolchain.clone());
        let kernels = Registry::new(toolchain, linker, options)?;
        Ok(Arc::new(CudaDevice {
            info: describe(index)?,
            kernels,
            context,
        }))
    }

    fn runs(&self, module: &Module) -> bool {
        !module.is_rust()
    }

    fn owns_arch(&self, arch: &str) -> bool {
        arch.starts_with("sm_") || arch.starts_with("compute_")
    }

    fn precompiler(&self, options: &Options) -> Result<Box<dyn Precompiler>> {
        // For a named architecture, NVRTC compiles without a GPU or a driver.
        let device_capability = if options.rtc.arch == "native" {
            let capability = self.selected_capability(options).map_err(|error| {
                error.context("with no architecture named, a GPU has to be here")
            })?;
            Some(capability)
        } else {
            None
        };
        let toolchain = CudaToolchain::new(options, device_capability)?;
        septum_rtc::precompiler(toolchain, options)
    }
}

fn device_at(index: usize) -> Result<sys::CUdevice> {
    driver::init()?;
    result::device::get(index as i32).check("find the device")
}

fn describe(index: usize) -> Result<DeviceInfo> {
    let device = device_at(index)?;
    // SAFETY: the device is one that the driver gave.
    let memory_bytes = unsafe { result::device::total_mem(device) }.check("describe the device")?;
    let name = result::device::get_name(device).check("describe the device")?;
    let capability = compute_capability(device)?;
    let driver_version = driver::init()?;

    let mut info = DeviceInfo::new(BACKEND_NAME, name, memory_bytes as u64);
    info.details = format!("sm_{capability}, driver for CUDA {driver_version}");
    info.is_accelerator = true;
    Ok(info)
}

struct CudaDevice {
    info: DeviceInfo,
    kernels: Registry,
    context: Arc<Context>,
}

// SAFETY: by the numbers of the trait's promises:
// 1. The driver aligns memory to at least 256 bytes, and a handle is an address.
// 2. CUDA promises this of a stream.
// 3. CUDA promises this of an event, and of the write that a fence waits for.
// 4. A kernel is found by its symbol, in the code that was compiled from its source.
unsafe impl DeviceBackend for CudaDevice {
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
        Ok(Arc::new(CudaStream::new(&self.context, None)?))
    }

    unsafe fn adopt_stream(&self, handle: u64) -> Result<Arc<dyn Stream>> {
        let foreign = handle as sys::CUstream;
        Ok(Arc::new(CudaStream::new(&self.context, Some(foreign))?))
    }

    unsafe fn instantiate(&self, nodes: &[Node]) -> Result<Option<Box<dyn Replayable>>> {
        let stream = CudaStream::new(&self.context, None)?;
        // SAFETY: the stream is new, and the caller guarantees that the commands stay valid.
        let graph = unsafe { CudaGraph::capture(&self.context, &stream, nodes) }?;
        Ok(Some(Box::new(graph)))
    }

    fn kernels(&self) -> &dyn KernelRegistry {
        &self.kernels
    }
}
