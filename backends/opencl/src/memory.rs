//! Buffers. Device memory is named by its `cl_mem`. Host memory is a buffer that stays mapped, which drivers pin.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use cl3::command_queue::{enqueue_fill_buffer, enqueue_map_buffer, enqueue_unmap_mem_object};
use cl3::memory::{
    self, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE,
};
use cl3::types::CL_BLOCKING;
use septum_core::backend::{Allocation, Space};
use septum_core::options::ByteSize;
use septum_core::{Error, ErrorKind, Result, bail};

use crate::context::{Check, Context, Owned};
use crate::event::own_event;
use crate::lock;

const HOST_ALIGN_BYTES: usize = 256;

pub(crate) struct Buffers {
    /// By handle: the buffer, and the address at which it is mapped, if it is.
    live: Mutex<HashMap<u64, (Owned, Option<usize>)>>,
    queue: Owned,
    largest_bytes: u64,
    context: Arc<Context>,
}

impl Buffers {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let largest_bytes = context
            .device
            .number(cl3::device::CL_DEVICE_MAX_MEM_ALLOC_SIZE)?;
        Ok(Self {
            live: Mutex::default(),
            queue: context.create_queue()?,
            largest_bytes,
            context: context.clone(),
        })
    }

    pub fn allocate(&self, space: Space, size_bytes: usize) -> Result<Allocation> {
        let (flags, size_bytes) = match space {
            Space::Device => (CL_MEM_READ_WRITE, size_bytes),
            Space::Constant => (CL_MEM_READ_ONLY, size_bytes),
            Space::Host => (
                CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                size_bytes + HOST_ALIGN_BYTES,
            ),
            _ => bail!(Unsupported, "the OpenCL backend has no {space:?} memory"),
        };
        if size_bytes as u64 > self.largest_bytes {
            bail!(
                OutOfMemory,
                "this OpenCL device gives at most {} in one piece",
                ByteSize(self.largest_bytes)
            );
        }
        // SAFETY: no host pointer is given, and the buffer is new.
        let buffer = unsafe {
            let raw = memory::create_buffer(self.context.handle.raw, flags, size_bytes, null_mut())
                .check("allocate memory")?;
            Owned::new(raw, memory::release_mem_object)
        };
        let mut mapped: *mut c_void = null_mut();
        // Drivers put off allocating until the first use. That is now, so that running out shows here.
        // SAFETY: the queue and the buffer are alive, and the ranges are inside it.
        let used = unsafe {
            let (queue, raw) = (self.queue.raw, buffer.raw);
            let queued = match space {
                Space::Host => enqueue_map_buffer(
                    queue,
                    raw,
                    CL_BLOCKING,
                    CL_MAP_READ | CL_MAP_WRITE,
                    0,
                    size_bytes,
                    &mut mapped,
                    0,
                    null(),
                ),
                _ => enqueue_fill_buffer(queue, raw, [0_u8].as_ptr().cast(), 1, 0, 1, 0, null()),
            };
            queued.and_then(|event| cl3::event::wait_for_events(&[own_event(event).raw]))
        };
        used.check("allocate memory")
            .map_err(|error| Error::new(ErrorKind::OutOfMemory, error.to_string()))?;
        let mapped = (space == Space::Host).then_some(mapped as usize);
        let handle = mapped.map_or(buffer.raw as usize, |address| {
            address.next_multiple_of(HOST_ALIGN_BYTES)
        }) as u64;
        lock(&self.live).insert(handle, (buffer, mapped));
        Ok(Allocation::new(space, handle))
    }

    /// # Safety
    ///
    /// The memory is not used again.
    pub unsafe fn free(&self, allocation: Allocation) {
        let Some((buffer, Some(address))) = lock(&self.live).remove(&allocation.handle) else {
            return;
        };
        // SAFETY: this is the mapping that `allocate` made.
        let _ = unsafe {
            enqueue_unmap_mem_object(
                self.queue.raw,
                buffer.raw,
                address as *mut c_void,
                0,
                null(),
            )
            .and_then(|event| cl3::event::wait_for_events(&[own_event(event).raw]))
        };
    }
}

impl Drop for Buffers {
    /// `core` frees everything unless the device is lost. What is left may be under a running host callback.
    fn drop(&mut self) {
        std::mem::forget(std::mem::take(&mut *lock(&self.live)));
    }
}
