//! Listing and opening NVIDIA's GPUs.

use std::sync::Arc;

use septum_core::backend::{DeviceBackend, DeviceInfo, Factory, Precompiler};
use septum_core::{Module, Options, Result};
use septum_gpu::Gpu;

use crate::BACKEND_NAME;
use crate::compile::CudaToolchain;
use crate::context::PrimaryContext;
use crate::driver::Cuda;

/// Opens NVIDIA GPUs.
#[derive(Debug, Clone, Copy)]
struct CudaFactory;

septum_core::register_backend!(CudaFactory);

impl CudaFactory {
    /// The compute capability of the GPU that `options` select.
    fn selected_capability(&self, options: &Options) -> Result<u32> {
        let index = options.device.find(&self.devices(options)?)?;
        Ok(describe(index)?.capability)
    }
}

impl Factory for CudaFactory {
    fn name(&self) -> &'static str {
        BACKEND_NAME
    }

    fn devices(&self, _options: &Options) -> Result<Vec<DeviceInfo>> {
        let count = septum_gpu::device_count(&Cuda::get()?.driver)?;
        (0..count)
            .map(|index| Ok(describe(index)?.gpu.info))
            .collect()
    }

    fn open(&self, index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>> {
        let CudaGpu { gpu, capability } = describe(index)?;
        let toolchain = CudaToolchain::new(options, Some(capability))?;
        let context = PrimaryContext::new(Cuda::get()?, gpu.number)?;
        // SAFETY: the context is this GPU's, and NVRTC makes the code that the driver loads.
        unsafe { septum_gpu::open(gpu, context, toolchain, options) }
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

/// A GPU, with its compute capability.
struct CudaGpu {
    gpu: Gpu,
    capability: u32,
}

fn describe(index: usize) -> Result<CudaGpu> {
    let cuda = Cuda::get()?;
    let mut gpu = septum_gpu::describe(&cuda.driver, BACKEND_NAME, index)?;
    let capability = cuda.compute_capability(gpu.number)?;
    gpu.info.details = format!("sm_{capability}, driver for CUDA {}", cuda.version);
    Ok(CudaGpu { gpu, capability })
}
