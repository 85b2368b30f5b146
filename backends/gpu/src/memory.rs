//! Device memory and pinned host memory. An allocation's handle is its address.

use septum_core::Result;
use septum_core::backend::{Allocation, Space};

use crate::context::Context;
use crate::error::{Check, DeviceError};

pub(crate) fn allocate(context: &Context, space: Space, size_bytes: usize) -> Result<Allocation> {
    let _bound = context.bind()?;
    let driver = context.driver;
    let mut address = 0;
    match space {
        Space::Host => {
            // With no flags the memory is not write-combined, so the host reads it quickly.
            // SAFETY: the context is bound.
            unsafe { driver.allocate_host(&mut address, size_bytes, 0) }
                .check("pin host memory")?;
        }
        // A module has only one `__constant__` bank, which streams could not share. So uniforms
        // are plain device memory that kernels read through the read-only cache.
        Space::Device | Space::Constant => {
            // SAFETY: the context is bound.
            unsafe { driver.allocate(&mut address, size_bytes) }.check("allocate device memory")?;
        }
        _ => return Err(DeviceError::UnsupportedSpace { space }.into()),
    }
    Ok(Allocation::new(space, address))
}

/// # Safety
///
/// The memory came from [`allocate`] with this context, and is not used again.
pub(crate) unsafe fn free(context: &Context, allocation: Allocation) {
    let Ok(_bound) = context.bind() else {
        return;
    };
    // SAFETY: the caller guarantees that the memory is ours and unused.
    let _ = unsafe {
        match allocation.space {
            Space::Host => context.driver.free_host(allocation.handle),
            _ => context.driver.free(allocation.handle),
        }
    };
}
