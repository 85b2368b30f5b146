//! The CPU device. It behaves like a GPU, with its own memory and asynchronous streams, and computes on a rayon pool.
//!
//! Linking this crate registers the backend `cpu`.

mod compile;
mod device;
mod event;
mod link;
mod memory;
mod scheduler;
mod stream;
mod sync;
mod task;

#[doc(hidden)]
pub use device::CpuFactory;

/// The code behind a kernel of the CPU device, for a layer that calls it itself.
///
/// # Safety
///
/// The CPU device loaded it, and is still open.
#[inline]
#[doc(hidden)]
pub unsafe fn entry_point(
    kernel: septum_core::backend::KernelId,
) -> septum_core::lang::abi::CpuEntry {
    // SAFETY: this backend's kernel ids are the addresses of entry points.
    unsafe { std::mem::transmute(kernel.0 as usize) }
}
