//! Device memory and pinned host memory. A handle is an address.

use cudarc::driver::result;
use septum_core::Result;
use septum_core::backend::{Allocation, Space};

use crate::context::{Check, Context};

pub(crate) fn allocate(context: &Context, space: Space, size_bytes: usize) -> Result<Allocation> {
    context.bind()?;
    let handle = match space {
        // SAFETY: the context is bound. With no flags the memory is not write-combined, so the host reads it quickly.
        Space::Host => {
            unsafe { result::malloc_host(size_bytes, 0) }.check("pin host memory")? as u64
        }
        // A module has only one `__constant__` bank, which streams would fight over. So uniforms are plain memory
        // that kernels read through the read-only cache.
        Space::Device | Space::Constant => {
            // SAFETY: the context is bound.
            unsafe { result::malloc_sync(size_bytes) }.check("allocate device memory")?
        }
        _ => septum_core::bail!(Unsupported, "the CUDA backend has no {space:?} memory"),
    };
    Ok(Allocation::new(space, handle))
}

/// # Safety
///
/// The memory came from [`allocate`] with this context, and is not used again.
pub(crate) unsafe fn free(context: &Context, allocation: Allocation) {
    if context.bind().is_ok() {
        // SAFETY: the caller vouches for it.
        let _ = unsafe {
            match allocation.space {
                Space::Host => result::free_host(allocation.handle as *mut _),
                _ => result::free_sync(allocation.handle),
            }
        };
    }
}
