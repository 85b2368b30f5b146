//! Gives each kernel its stack, on whichever thread it runs.
//!
//! A thread that waits for a stream helps with its kernels, and may have any stack: a library's
//! thread has 2 MiB, and the main thread what `ulimit -s` says. So such a thread switches to a
//! stack of ours, which takes a few instructions.

use std::cell::Cell;

use corosensei::stack::DefaultStack;
use septum_core::lang::abi::{PRIVATE_COPIES_BYTES, STACK_BYTES};

/// The size of the stack on which the CPU device runs a kernel: the [`STACK_BYTES`] that a kernel
/// is promised, and room for its copies, for the frames around it and for thread-local data.
pub const WORKER_STACK_BYTES: usize = STACK_BYTES + PRIVATE_COPIES_BYTES + (256 << 10);
/// What a kernel's own variables may take. The rest is for the C compiler's temporaries.
pub(crate) const VARIABLES_BYTES: usize = STACK_BYTES - (256 << 10);

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
    /// It is allocated for the thread's first kernel, and taken out while it is in use.
    static KERNEL_STACK: Cell<Option<DefaultStack>> = const { Cell::new(None) };
}

/// Says that this thread is the pool's, and has [`WORKER_STACK_BYTES`] of its own.
pub(crate) fn mark_worker() {
    IS_WORKER.set(true);
}

/// Calls `kernel` with at least [`STACK_BYTES`] of stack, above a guard page.
#[inline]
pub(crate) fn with_kernel_stack(kernel: impl FnOnce()) {
    if IS_WORKER.get() {
        return kernel();
    }

    // The thread-local is gone if the thread is exiting.
    let cached = KERNEL_STACK.try_with(Cell::take).ok().flatten();
    let Some(mut stack) = cached.or_else(|| DefaultStack::new(WORKER_STACK_BYTES).ok()) else {
        // The process is out of address space. Nearly every kernel fits the thread's own stack.
        return kernel();
    };
    corosensei::on_stack(&mut stack, kernel);
    let _ = KERNEL_STACK.try_with(|slot| slot.set(Some(stack)));
}
