//! Loads a CUBIN or PTX into the context.

use std::ffi::CString;
use std::sync::Arc;

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK};
use parking_lot::Mutex;
use septum_core::Result;
use septum_core::backend::{KernelId, LoadedKernel};
use septum_rtc::Linker;

use crate::compile::CudaToolchain;
use crate::context::Context;
use crate::driver::Handle;
use crate::error::Check;

/// Owns the modules of a device, which stay loaded until it is closed.
pub(crate) struct CudaLinker {
    modules: Mutex<Vec<Handle<sys::CUmod_st>>>,
    /// Only for the versions that an error names.
    toolchain: CudaToolchain,
    context: Arc<Context>,
}

impl CudaLinker {
    pub fn new(context: &Arc<Context>, toolchain: CudaToolchain) -> Self {
        Self {
            modules: Mutex::default(),
            toolchain,
            context: context.clone(),
        }
    }
}

impl Linker for CudaLinker {
    fn link(
        &self,
        code: &[u8],
        _flags: &[String],
        symbols: &[String],
    ) -> Result<Vec<LoadedKernel>> {
        let _bound = self.context.bind()?;
        // SAFETY: the code is a whole CUBIN, or PTX with its NUL, as NVRTC made it.
        let module = unsafe { result::module::load_data(code.as_ptr().cast()) }
            .check("load compiled code")
            .map_err(|error| error.context(self.toolchain.versions()))?;
        self.modules.lock().push(Handle::new(module));

        let mut kernels = Vec::new();
        for symbol in symbols {
            // SAFETY: the module was just loaded.
            kernels.push(unsafe { find_kernel(module, symbol) }?);
        }
        Ok(kernels)
    }
}

impl Drop for CudaLinker {
    fn drop(&mut self) {
        if let Ok(_bound) = self.context.bind() {
            for module in self.modules.lock().drain(..) {
                // SAFETY: the device is closing, and has finished its work.
                let _ = unsafe { result::module::unload(module.raw) };
            }
        }
    }
}

/// The kernel with the entry point `symbol`. Its id is its `CUfunction`.
///
/// # Safety
///
/// The module is loaded, and its context is bound.
unsafe fn find_kernel(module: sys::CUmodule, symbol: &str) -> Result<LoadedKernel> {
    let name = CString::new(symbol).unwrap_or_default();
    // SAFETY: the caller guarantees that the module is loaded.
    let function =
        unsafe { result::module::get_function(module, name) }.check(&format!("find `{symbol}`"))?;

    let attribute = CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
    // SAFETY: the function is that module's.
    let max_block_size = unsafe { result::function::get_function_attribute(function, attribute) }
        .check("describe a kernel")?;

    let id = KernelId(function as u64);
    Ok(LoadedKernel::new(id, max_block_size as u32))
}
