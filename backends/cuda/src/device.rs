//! The device and its factory.

use std::sync::Arc;

use cudarc::driver::{result, sys};
use septum_core::backend::{
    Allocation, DeviceBackend, DeviceInfo, Factory, KernelRegistry, Node, Precompiler, Replayable,
    Space, Stream,
};
use septum_core::{Options, Result};
use septum_rtc::Registry;

use crate::compile::Compiler;
use crate::context::{Check, Context, capability, driver_version, version_text};
use crate::link::Loader;
use crate::memory;
use crate::stream::CudaStream;

pub(crate) const NAME: &str = "cuda";

/// Opens NVIDIA GPUs.
#[derive(Debug, Clone, Copy)]
struct CudaFactory;

septum_core::register_backend!(CudaFactory);

fn device_at(index: usize) -> Result<sys::CUdevice> {
    driver_version()?;
    result::device::get(index as i32).check("find the device")
}

fn describe(index: usize) -> Result<DeviceInfo> {
    let device = device_at(index)?;
    // SAFETY: the device is one that the driver gave.
    let memory_bytes = unsafe { result::device::total_mem(device) }.check("describe the device")?;
    let mut info = DeviceInfo::new(
        NAME,
        result::device::get_name(device).check("describe the device")?,
        memory_bytes as u64,
    );
    info.details = format!(
        "sm_{}, driver for CUDA {}",
        capability(device)?,
        version_text(driver_version()?)
    );
    info.is_accelerator = true;
    Ok(info)
}

impl Factory for CudaFactory {
    fn name(&self) -> &'static str {
        NAME
    }

    fn devices(&self, _options: &Options) -> Result<Vec<DeviceInfo>> {
        driver_version()?;
        (0..result::device::get_count().check("count the devices")? as usize)
            .map(describe)
            .collect()
    }

    fn open(&self, index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>> {
        let device = device_at(index)?;
        let compiler = Compiler::new(options, Some(capability(device)?))?;
        let context = Arc::new(Context::new(device)?);
        let kernels = Registry::new(compiler.clone(), Loader::new(&context, compiler), options)?;
        Ok(Arc::new(CudaDevice {
            info: describe(index)?,
            kernels,
            context,
        }))
    }

    fn runs(&self, module: &septum_core::Module) -> bool {
        !module.is_native()
    }

    fn owns_arch(&self, arch: &str) -> bool {
        arch.starts_with("sm_") || arch.starts_with("compute_")
    }

    fn precompiler(&self, options: &Options) -> Result<Box<dyn Precompiler>> {
        let of_device = || capability(device_at(options.device.find(&self.devices(options)?)?)?);
        let native = (options.rtc.arch == "native").then(of_device).transpose();
        let native = native
            .map_err(|error| error.context("with no architecture named, a GPU has to be here"))?;
        septum_rtc::precompiler(Compiler::new(options, native)?, options)
    }
}

struct CudaDevice {
    info: DeviceInfo,
    kernels: Registry,
    context: Arc<Context>,
}

// SAFETY: 1. memory is aligned to at least 256 bytes and named by address; 2. and 3. are what CUDA promises; 4. a
// kernel is found by its symbol in the code that its source gave.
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

    fn create_stream(&self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(CudaStream::new(&self.context, None)?))
    }

    unsafe fn adopt_stream(&self, handle: u64) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(CudaStream::new(
            &self.context,
            Some(handle as sys::CUstream),
        )?))
    }

    unsafe fn instantiate(&self, nodes: &[Node]) -> Result<Option<Box<dyn Replayable>>> {
        // SAFETY: the caller's duties are the same.
        Ok(Some(Box::new(unsafe {
            crate::graph::CudaGraph::new(&self.context, nodes)
        }?)))
    }

    fn kernels(&self) -> &dyn KernelRegistry {
        &self.kernels
    }
}
