//! A loaded kernel, and how a launch's arguments reach it.

use std::ffi::CString;
use std::ptr::null;

use cl3::command_queue::enqueue_nd_range_kernel;
use cl3::kernel::{self, CL_KERNEL_WORK_GROUP_SIZE, set_kernel_arg};
use cl3::types::{cl_command_queue, cl_event, cl_int, cl_mem};
use parking_lot::Mutex;
use septum_core::Result;
use septum_core::backend::Launch;
use septum_core::lang::abi::{COUNTS_WORD, PARAMS_WORD, STATUS_WORD};

use crate::context::Context;
use crate::driver::{DeviceId, Owned};
use crate::error::Check;
use crate::pocl::LaunchOrder;

/// An entry point of a program. It keeps the program alive.
pub(crate) struct Kernel {
    /// Arguments are state of the `cl_kernel`, so this is locked from a launch's first argument
    /// until the launch is queued.
    handle: Mutex<Owned>,
    /// It is locked after `handle`.
    order: Option<Mutex<LaunchOrder>>,
    pub max_block_size: u32,
}

impl Kernel {
    pub fn new(program: &Owned, device: DeviceId, symbol: &str) -> Result<Self> {
        let name = CString::new(symbol).unwrap_or_default();
        let raw = kernel::create_kernel(program.raw, &name).check(&format!("find `{symbol}`"))?;
        // SAFETY: the kernel is new.
        let handle = unsafe { Owned::new(raw, kernel::release_kernel) };

        let work_group_size =
            kernel::get_kernel_work_group_info(raw, device.raw, CL_KERNEL_WORK_GROUP_SIZE)
                .check("describe a kernel")?;
        Ok(Self {
            handle: Mutex::new(handle),
            order: LaunchOrder::for_device(device)?.map(Mutex::new),
            max_block_size: work_group_size.to_size() as u32,
        })
    }

    /// Queues a launch, and gives a new reference to its event.
    ///
    /// # Safety
    ///
    /// The queue is alive, and the duties of
    /// [`Stream::submit`](septum_core::backend::Stream::submit) hold.
    pub unsafe fn enqueue(
        &self,
        context: &Context,
        queue: cl_command_queue,
        launch: &Launch,
    ) -> Result<cl_event, cl_int> {
        const DIMENSIONS: u32 = 1;

        let words = launch.words();
        let local_size = launch.block_size as usize;
        let global_size = launch.blocks as usize * local_size;

        let kernel = self.handle.lock();
        let mut order = self.order.as_ref().map(Mutex::lock);
        let wait_list = order
            .as_ref()
            .map_or(Vec::new(), |order| order.wait_list(context, global_size));
        let first_awaited = if wait_list.is_empty() {
            null()
        } else {
            wait_list.as_ptr()
        };

        // SAFETY: the entry point takes the words and then these buffers, of which those that are
        // not in use may be null. The caller guarantees the rest.
        unsafe {
            set_kernel_arg(kernel.raw, 0, size_of_val(words), words.as_ptr().cast())?;
            for (index, buffer) in (1..).zip(buffer_arguments(launch)) {
                let value = (&raw const buffer).cast();
                set_kernel_arg(kernel.raw, index, size_of::<cl_mem>(), value)?;
            }
            let event = enqueue_nd_range_kernel(
                queue,
                kernel.raw,
                DIMENSIONS,
                null(),
                &global_size,
                &local_size,
                wait_list.len() as u32,
                first_awaited,
            )?;
            if let Some(order) = &mut order {
                order.add(context, queue, global_size, event)?;
            }
            Ok(event)
        }
    }
}

/// The buffers that an entry point takes after its words, in order.
fn buffer_arguments(launch: &Launch) -> impl Iterator<Item = cl_mem> {
    let bindings = launch.bindings();

    // The status and each count always have an argument, which is null if it is not in use.
    let fixed_words = std::iter::once(STATUS_WORD).chain(COUNTS_WORD..PARAMS_WORD);
    let fixed = fixed_words.map(|word| {
        let binding = bindings.iter().find(|binding| binding.word == word);
        binding.map_or(std::ptr::null_mut(), |binding| binding.handle as cl_mem)
    });

    let parameters = bindings
        .iter()
        .filter(|binding| binding.word >= PARAMS_WORD)
        .map(|binding| binding.handle as cl_mem);
    fixed.chain(parameters)
}
