//! Listing and opening AMD's GPUs.

use std::sync::Arc;

use septum_core::backend::{DeviceBackend, DeviceInfo, Factory, Precompiler};
use septum_core::{Module, Options, Result};
use septum_gpu::Gpu;

use crate::BACKEND_NAME;
use crate::compile::HipToolchain;
use crate::error::HipError;
use crate::runtime::{CurrentDevice, Runtime};

#[derive(Debug, Clone, Copy)]
struct HipFactory;

septum_core::register_backend!(HipFactory);

impl Factory for HipFactory {
    fn name(&self) -> &'static str {
        BACKEND_NAME
    }

    fn devices(&self, _options: &Options) -> Result<Vec<DeviceInfo>> {
        let count = septum_gpu::device_count(&Runtime::get()?.driver)?;
        if count == 0 {
            return Err(HipError::NoDevice.into());
        }
        (0..count)
            .map(|index| Ok(describe(index)?.gpu.info))
            .collect()
    }

    fn open(&self, index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>> {
        let HipGpu { gpu, arch } = describe(index)?;
        let toolchain = HipToolchain::new(options, || Ok(arch))?;
        let binding = CurrentDevice {
            runtime: Runtime::get()?,
            device: gpu.number,
        };
        // SAFETY: the binding is this GPU's, and hiprtc makes the code that the runtime loads.
        unsafe { septum_gpu::open(gpu, binding, toolchain, options) }
    }

    fn runs(&self, module: &Module) -> bool {
        !module.is_rust()
    }

    fn owns_arch(&self, arch: &str) -> bool {
        arch.starts_with("gfx")
    }

    /// For a named architecture, hiprtc compiles without a GPU.
    fn precompiler(&self, options: &Options) -> Result<Box<dyn Precompiler>> {
        let native_arch = || {
            let devices = self.devices(options).map_err(|error| {
                error.context("with no architecture named, a GPU has to be here")
            })?;
            Ok(describe(options.device.find(&devices)?)?.arch)
        };
        septum_rtc::precompiler(HipToolchain::new(options, native_arch)?, options)
    }
}

/// A GPU, with the name of its architecture.
struct HipGpu {
    gpu: Gpu,
    arch: String,
}

fn describe(index: usize) -> Result<HipGpu> {
    let runtime = Runtime::get()?;
    let mut gpu = septum_gpu::describe(&runtime.driver, BACKEND_NAME, index)?;
    let arch = runtime.arch_of(gpu.number)?;
    gpu.info.details = format!("{arch}, HIP {}", runtime.version());
    Ok(HipGpu { gpu, arch })
}
