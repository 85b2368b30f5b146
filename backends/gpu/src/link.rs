//! Loads compiled code into the context.

use std::ffi::CString;
use std::sync::Arc;

use parking_lot::Mutex;
use septum_core::Result;
use septum_core::backend::{DeviceInfo, KernelId, LoadedKernel};
use septum_rtc::Linker;

use crate::context::Context;
use crate::driver::FUNCTION_MAX_THREADS_PER_BLOCK;
use crate::error::Check;
use crate::handle::{FunctionHandle, ModuleHandle};

/// Owns the modules of a device, which stay loaded until it is closed.
pub(crate) struct GpuLinker {
    modules: Mutex<Vec<LoadedModule>>,
    /// The GPU's architecture and its driver's version, for the error when code does not load.
    details: String,
    context: Arc<Context>,
}

struct LoadedModule {
    handle: ModuleHandle,
    /// HIP does not promise to copy the code that it loads.
    _code: Vec<u8>,
}

impl GpuLinker {
    pub fn new(context: &Arc<Context>, device: &DeviceInfo) -> Self {
        Self {
            modules: Mutex::default(),
            details: device.details.clone(),
            context: context.clone(),
        }
    }

    /// The kernel with the entry point `symbol`. Its id is the driver's handle of it.
    ///
    /// # Safety
    ///
    /// The module is loaded, and the context is bound.
    unsafe fn find_kernel(&self, module: ModuleHandle, symbol: &str) -> Result<LoadedKernel> {
        let driver = self.context.driver;
        let name = CString::new(symbol).unwrap_or_default();
        let mut function = FunctionHandle::default();
        // SAFETY: the caller guarantees that the module is loaded.
        unsafe { driver.find_function(&mut function, module, name.as_ptr()) }
            .check(&format!("find `{symbol}`"))?;

        let attribute = FUNCTION_MAX_THREADS_PER_BLOCK;
        let mut max_block_size = 0;
        // SAFETY: the function is that module's.
        unsafe { driver.function_attribute(&mut max_block_size, attribute, function) }
            .check("describe a kernel")?;
        Ok(LoadedKernel::new(
            KernelId(function.0),
            max_block_size as u32,
        ))
    }
}

impl Linker for GpuLinker {
    fn link(
        &self,
        code: &[u8],
        _flags: &[String],
        symbols: &[String],
    ) -> Result<Vec<LoadedKernel>> {
        let _bound = self.context.bind()?;
        let code = code.to_vec();
        let mut module = ModuleHandle::default();
        // SAFETY: the code is whole, as the vendor's compiler made it. PTX ends in a NUL.
        unsafe { self.context.driver.load_module(&mut module, code.as_ptr()) }.check(&format!(
            "load the compiled code on this GPU ({})",
            self.details
        ))?;
        self.modules.lock().push(LoadedModule {
            handle: module,
            _code: code,
        });

        let mut kernels = Vec::new();
        for symbol in symbols {
            // SAFETY: the module was just loaded.
            kernels.push(unsafe { self.find_kernel(module, symbol) }?);
        }
        Ok(kernels)
    }
}

impl Drop for GpuLinker {
    fn drop(&mut self) {
        if let Ok(_bound) = self.context.bind() {
            for module in self.modules.lock().drain(..) {
                // SAFETY: the device is closing, and has finished its work.
                let _ = unsafe { self.context.driver.unload_module(module.handle) };
            }
        }
    }
}
