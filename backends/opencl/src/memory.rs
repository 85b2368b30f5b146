//! Buffers.
//!
//! The handle of device memory is its `cl_mem`. Host memory is a buffer that stays mapped, which
//! drivers pin, and its handle is an address in the mapping.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use cl3::command_queue::{enqueue_fill_buffer, enqueue_map_buffer, enqueue_unmap_mem_object};
use cl3::device::CL_DEVICE_MAX_MEM_ALLOC_SIZE;
use cl3::memory::{
    self, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE,
};
use cl3::types::{CL_BLOCKING, cl_event, cl_int, cl_mem_flags};
use parking_lot::Mutex;
use septum_core::Result;
use septum_core::backend::{Allocation, Space};
use septum_core::options::ByteSize;

use crate::context::Context;
use crate::driver::Owned;
use crate::error::{CallError, Check, DeviceError};
use crate::event::own_event;

const HOST_ALIGN_BYTES: usize = 256;
const OPERATION: &str = "allocate memory";

/// Owns the buffers of a device.
pub(crate) struct Allocator {
    /// By the handle of their allocation.
    buffers: Mutex<HashMap<u64, Buffer>>,
    /// For the commands that allocating and freeing need.
    queue: Owned,
    max_allocation_bytes: u64,
    context: Arc<Context>,
}

struct Buffer {
    memory: Owned,
    /// Where host memory is mapped, before it is aligned.
    mapped_address: Option<usize>,
}

impl Buffer {
    fn handle(&self) -> u64 {
        match self.mapped_address {
            Some(address) => address.next_multiple_of(HOST_ALIGN_BYTES) as u64,
            None => self.memory.raw as u64,
        }
    }
}

impl Allocator {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let max_allocation_bytes = context.device.info_u64(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?;
        Ok(Self {
            buffers: Mutex::default(),
            queue: context.create_queue()?,
            max_allocation_bytes,
            context: context.clone(),
        })
    }

    pub fn allocate(&self, space: Space, size_bytes: usize) -> Result<Allocation> {
        let buffer = match space {
            Space::Device => self.allocate_on_device(CL_MEM_READ_WRITE, size_bytes)?,
            Space::Constant => self.allocate_on_device(CL_MEM_READ_ONLY, size_bytes)?,
            Space::Host => self.allocate_on_host(size_bytes)?,
            _ => return Err(DeviceError::UnsupportedSpace { space }.into()),
        };
        let handle = buffer.handle();
        self.buffers.lock().insert(handle, buffer);
        Ok(Allocation::new(space, handle))
    }

    fn allocate_on_device(&self, flags: cl_mem_flags, size_bytes: usize) -> Result<Buffer> {
        let memory = self.create_buffer(flags, size_bytes)?;
        // Drivers put off allocating until the first use. Use it now, so that running out of
        // memory is reported here.
        self.write_first_byte(&memory).map_err(out_of_memory)?;
        Ok(Buffer {
            memory,
            mapped_address: None,
        })
    }

    fn allocate_on_host(&self, size_bytes: usize) -> Result<Buffer> {
        let padded_bytes = size_bytes + HOST_ALIGN_BYTES;
        let memory = self.create_buffer(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, padded_bytes)?;
        let address = self.map(&memory, padded_bytes).map_err(out_of_memory)?;
        Ok(Buffer {
            memory,
            mapped_address: Some(address),
        })
    }

    fn create_buffer(&self, flags: cl_mem_flags, size_bytes: usize) -> Result<Owned> {
        if size_bytes as u64 > self.max_allocation_bytes {
            let limit = ByteSize(self.max_allocation_bytes);
            return Err(DeviceError::AllocationTooLarge { limit }.into());
        }

        let context = self.context.handle.raw;
        // SAFETY: the context is alive, and no host pointer is given.
        let raw = unsafe { memory::create_buffer(context, flags, size_bytes, null_mut()) }
            .check(OPERATION)?;
        // SAFETY: the buffer is new.
        Ok(unsafe { Owned::new(raw, memory::release_mem_object) })
    }

    fn write_first_byte(&self, memory: &Owned) -> Result<(), cl_int> {
        let zero = [0_u8];
        let pattern = zero.as_ptr().cast();
        // SAFETY: the queue and the buffer are alive, no buffer is empty, and the event is new.
        unsafe {
            let event =
                enqueue_fill_buffer(self.queue.raw, memory.raw, pattern, 1, 0, 1, 0, null())?;
            wait_and_release(event)
        }
    }

    /// Maps a whole buffer of `size_bytes`, and gives its address.
    fn map(&self, memory: &Owned, size_bytes: usize) -> Result<usize, cl_int> {
        let mut address: *mut c_void = null_mut();
        // SAFETY: the queue and the buffer are alive, the range is inside it, and the event is new.
        unsafe {
            let event = enqueue_map_buffer(
                self.queue.raw,
                memory.raw,
                CL_BLOCKING,
                CL_MAP_READ | CL_MAP_WRITE,
                0,
                size_bytes,
                &mut address,
                0,
                null(),
            )?;
            wait_and_release(event)?;
        }
        Ok(address as usize)
    }

    /// # Safety
    ///
    /// The memory is not used again.
    pub unsafe fn free(&self, allocation: Allocation) {
        let Some(buffer) = self.buffers.lock().remove(&allocation.handle) else {
            return;
        };
        if let Some(address) = buffer.mapped_address {
            // SAFETY: this is the mapping that `allocate` made, and the caller is done with it.
            let _ = unsafe { self.unmap(&buffer.memory, address as *mut c_void) };
        }
        self.context.release(buffer.memory);
    }

    /// # Safety
    ///
    /// The buffer is mapped at `address`, and the mapping is not used again.
    unsafe fn unmap(&self, memory: &Owned, address: *mut c_void) -> Result<(), cl_int> {
        // SAFETY: the queue is alive, the event is new, and the caller guarantees the rest.
        unsafe {
            let event = enqueue_unmap_mem_object(self.queue.raw, memory.raw, address, 0, null())?;
            wait_and_release(event)
        }
    }
}

impl Drop for Allocator {
    fn drop(&mut self) {
        // `core` frees everything unless the device is lost. What is left is leaked, since a host
        // callback may still be using it.
        let buffers = std::mem::take(self.buffers.get_mut());
        std::mem::forget(buffers);
    }
}

/// # Safety
///
/// The caller hands over one reference to the event.
unsafe fn wait_and_release(event: cl_event) -> Result<(), cl_int> {
    // SAFETY: the caller's duty is the same.
    let event = unsafe { own_event(event) };
    cl3::event::wait_for_events(&[event.raw])
}

/// The error of a buffer's first use, which means that there was no memory for it.
fn out_of_memory(code: cl_int) -> CallError {
    CallError::new(OPERATION, code).into_out_of_memory()
}
