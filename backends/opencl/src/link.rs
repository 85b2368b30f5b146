//! Loads programs, and launches their kernels.

use std::ffi::{CString, c_void};
use std::ptr::null;
use std::sync::{Arc, Mutex};

use cl3::kernel::{self, CL_KERNEL_WORK_GROUP_SIZE, set_kernel_arg};
use cl3::types::{cl_event, cl_int};
use septum_core::Result;
use septum_core::backend::{KernelId, Launch, LoadedKernel};
use septum_core::lang::abi::{COUNTS_WORD, PARAMS_WORD, STATUS_WORD};
use septum_rtc::Linker;

use crate::compile::build;
use crate::context::{Check, Context, Owned};
use crate::lock;

/// Locked from a launch's first argument until it is queued.
pub(crate) struct Kernel(Mutex<Owned>);

impl Kernel {
    /// # Safety
    ///
    /// The queue is alive, and the duties of [`Stream::submit`](septum_core::backend::Stream::submit) hold.
    pub unsafe fn enqueue(&self, queue: *mut c_void, launch: &Launch) -> Result<cl_event, cl_int> {
        let buffer_of = |word| {
            launch
                .bindings()
                .iter()
                .find(|binding| binding.word == word)
                .map_or(0, |binding| binding.handle)
        };
        let fixed = [STATUS_WORD]
            .into_iter()
            .chain(COUNTS_WORD..PARAMS_WORD)
            .map(buffer_of);
        let spans = launch
            .bindings()
            .iter()
            .filter(|binding| binding.word >= PARAMS_WORD)
            .map(|binding| binding.handle);
        let (local, global) = (
            launch.block_size as usize,
            launch.blocks as usize * launch.block_size as usize,
        );
        let kernel = lock(&self.0);
        // SAFETY: the entry point takes the words and then these buffers, of which those not in use may be null.
        unsafe {
            set_kernel_arg(
                kernel.raw,
                0,
                size_of_val(launch.words()),
                launch.words().as_ptr().cast(),
            )?;
            for (index, handle) in (1..).zip(fixed.chain(spans)) {
                let buffer = handle as *mut c_void;
                set_kernel_arg(
                    kernel.raw,
                    index,
                    size_of_val(&buffer),
                    (&raw const buffer).cast(),
                )?;
            }
            cl3::command_queue::enqueue_nd_range_kernel(
                queue,
                kernel.raw,
                1,
                null(),
                &global,
                &local,
                0,
                null(),
            )
        }
    }
}

pub(crate) struct Loader {
    /// A kernel's id is its address, and it keeps its program.
    kernels: Mutex<Vec<Arc<Kernel>>>,
    context: Arc<Context>,
}

impl Loader {
    pub fn new(context: &Arc<Context>) -> Self {
        Self {
            kernels: Mutex::default(),
            context: context.clone(),
        }
    }
}

impl Linker for Loader {
    fn link(&self, code: &[u8], flags: &[String], symbols: &[String]) -> Result<Vec<LoadedKernel>> {
        let program = build(&self.context, "a program binary", code, flags)?;
        let find = |symbol: &String| {
            let name = CString::new(symbol.as_str()).unwrap_or_default();
            let raw =
                kernel::create_kernel(program.raw, &name).check(&format!("find `{symbol}`"))?;
            // SAFETY: the kernel is new.
            let kernel = Arc::new(Kernel(Mutex::new(unsafe {
                Owned::new(raw, kernel::release_kernel)
            })));
            let most = kernel::get_kernel_work_group_info(
                raw,
                self.context.device.raw(),
                CL_KERNEL_WORK_GROUP_SIZE,
            );
            let loaded = LoadedKernel::new(
                KernelId(Arc::as_ptr(&kernel) as u64),
                most.check("describe a kernel")?.to_size() as u32,
            );
            lock(&self.kernels).push(kernel);
            Ok(loaded)
        };
        symbols.iter().map(find).collect()
    }
}
