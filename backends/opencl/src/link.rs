//! Loads stored code into the context.

use std::sync::Arc;

use parking_lot::Mutex;
use septum_core::Result;
use septum_core::backend::{KernelId, LoadedKernel};
use septum_rtc::Linker;

use crate::context::Context;
use crate::kernel::Kernel;
use crate::program::Program;

/// Owns the kernels of a device, which stay loaded until it is closed.
pub(crate) struct OpenClLinker {
    /// A kernel's id is its address, so each has an allocation of its own that never moves.
    kernels: Mutex<Vec<Arc<Kernel>>>,
    context: Arc<Context>,
}

impl OpenClLinker {
    pub fn new(context: &Arc<Context>) -> Self {
        Self {
            kernels: Mutex::default(),
            context: context.clone(),
        }
    }
}

impl Linker for OpenClLinker {
    fn link(&self, code: &[u8], flags: &[String], symbols: &[String]) -> Result<Vec<LoadedKernel>> {
        let program = Program::build(&self.context, "a program binary", code, flags)?;

        let mut loaded = Vec::new();
        for symbol in symbols {
            let kernel = Arc::new(Kernel::new(&program.handle, self.context.device, symbol)?);
            let id = KernelId(Arc::as_ptr(&kernel) as u64);
            loaded.push(LoadedKernel::new(id, kernel.max_block_size));
            self.kernels.lock().push(kernel);
        }
        Ok(loaded)
    }
}
