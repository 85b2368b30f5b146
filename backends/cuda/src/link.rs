//! Loads CUBIN or PTX into the context.

use std::ffi::CString;
use std::sync::{Arc, Mutex};

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK};
use septum_core::Result;
use septum_core::backend::{KernelId, LoadedKernel};
use septum_rtc::Linker;

use crate::compile::Compiler;
use crate::context::{Check, Context, Handle};
use crate::lock;

pub(crate) struct Loader {
    modules: Mutex<Vec<Handle<sys::CUmod_st>>>,
    compiler: Compiler,
    context: Arc<Context>,
}

impl Loader {
    pub fn new(context: &Arc<Context>, compiler: Compiler) -> Self {
        Self {
            modules: Mutex::default(),
            compiler,
            context: context.clone(),
        }
    }
}

impl Linker for Loader {
    fn link(
        &self,
        code: &[u8],
        _flags: &[String],
        symbols: &[String],
    ) -> Result<Vec<LoadedKernel>> {
        self.context.bind()?;
        // SAFETY: the code is a whole CUBIN, or PTX with its NUL, as NVRTC made it.
        let loaded = unsafe { result::module::load_data(code.as_ptr().cast()) };
        let module = loaded
            .check("load compiled code")
            .map_err(|error| error.context(self.compiler.versions()))?;
        lock(&self.modules).push(Handle(module));
        let find = |symbol: &String| {
            let name = CString::new(symbol.as_str()).unwrap_or_default();
            // SAFETY: the module is loaded.
            let function = unsafe { result::module::get_function(module, name) }
                .check(&format!("find `{symbol}`"))?;
            // SAFETY: the function is that module's.
            let most = unsafe {
                result::function::get_function_attribute(
                    function,
                    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                )
            };
            Ok(LoadedKernel::new(
                KernelId(function as u64),
                most.check("describe a kernel")? as u32,
            ))
        };
        symbols.iter().map(find).collect()
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        if self.context.bind().is_ok() {
            // SAFETY: the device is closing, and has finished its work.
            lock(&self.modules)
                .drain(..)
                .for_each(|module| _ = unsafe { result::module::unload(module.0) });
        }
    }
}
