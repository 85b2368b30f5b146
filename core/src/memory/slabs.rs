//! Where the arenas' slabs come from: the backend, or an allocator of the program's.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::Result;
use crate::backend::{Allocation, DeviceBackend, Space};

/// A program's own allocator of device memory, for
/// [`Device::open_with_allocator`](crate::Device::open_with_allocator). It is asked seldom, for
/// large pieces, and must not use the device's buffers or streams.
///
/// # Safety
///
/// Each handle is that of new memory of the size that was asked for, which the device can use on any
/// stream until it is freed. On CUDA and on the CPU device it is an address that is aligned to 256
/// bytes, and on OpenCL a `cl_mem` of the device's context. On the CPU device its bytes are
/// initialised, since the host can read them.
pub unsafe trait ExternalAllocator: Send + Sync + 'static {
    /// The handle of new memory. If there is none, the error's kind must be
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory).
    fn allocate(&self, size_bytes: usize) -> Result<u64>;

    /// Takes back memory that no command uses any more.
    ///
    /// # Safety
    ///
    /// `allocate` gave this handle for this size, and it is not used again.
    unsafe fn free(&self, handle: u64, size_bytes: usize);
}

/// A slab on its way back to where it came from.
pub(crate) struct FreedSlab {
    pub allocation: Allocation,
    pub size_bytes: usize,
}

pub(crate) struct SlabSource {
    external: Option<Box<dyn ExternalAllocator>>,
    backend: Arc<dyn DeviceBackend>,
    growth_lock: Mutex<()>,
}

impl SlabSource {
    pub fn new(
        backend: Arc<dyn DeviceBackend>,
        external: Option<Box<dyn ExternalAllocator>>,
    ) -> Self {
        Self {
            external,
            backend,
            growth_lock: Mutex::default(),
        }
    }

    pub fn backend(&self) -> &dyn DeviceBackend {
        &*self.backend
    }

    /// Held while an arena grows, so that two threads do not both count on the last room under a
    /// limit. Only a thread that needs a new slab ever waits for it.
    pub(super) fn lock_growth(&self) -> MutexGuard<'_, ()> {
        self.growth_lock.lock()
    }

    fn external_for(&self, space: Space) -> Option<&dyn ExternalAllocator> {
        self.external.as_deref().filter(|_| space == Space::Device)
    }

    pub(super) fn allocate(&self, space: Space, size_bytes: usize) -> Result<Allocation> {
        match self.external_for(space) {
            Some(external) => Ok(Allocation::new(space, external.allocate(size_bytes)?)),
            None => self.backend.allocate(space, size_bytes),
        }
    }

    /// # Safety
    ///
    /// The slabs came from here, and no command will use them again.
    pub unsafe fn free(&self, slabs: Vec<FreedSlab>) {
        for slab in slabs {
            // SAFETY: the caller's duties are the same.
            unsafe {
                match self.external_for(slab.allocation.space) {
                    Some(external) => external.free(slab.allocation.handle, slab.size_bytes),
                    None => self.backend.free(slab.allocation, slab.size_bytes),
                }
            }
        }
    }
}
