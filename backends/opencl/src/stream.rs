//! A stream: an in-order command queue.
//!
//! Each command is flushed, so that it starts, and so that other queues can wait for it.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use cl3::command_queue::{self as queue, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE};
use cl3::error_codes::CL_INVALID_COMMAND_QUEUE;
use cl3::event::{self, CL_COMPLETE, CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_START};
use cl3::memory::{self, CL_MEM_READ_WRITE};
use cl3::types::{CL_NON_BLOCKING, cl_command_queue, cl_event, cl_int, cl_mem};
use septum_core::Result;
use septum_core::backend::{
    Command, Event, HostCall, Launch, Region, Space, Stream, Timing, call_aside,
};

use crate::context::Context;
use crate::driver::Owned;
use crate::error::{Check, DeviceError, device_lost};
use crate::event::{OpenClEvent, is_failure, own_event, set_callback};
use crate::kernel::Kernel;

/// NVIDIA's own error code for a fault of the device.
const NVIDIA_DEVICE_FAULT: cl_int = -9999;

/// NVIDIA's driver faults on a fill at an offset that needs 32 bits. So a fill that reaches past
/// this size is made of copies.
const MAX_FILL_END_BYTES: usize = 1 << 30;
/// The size of the first of those copies. It is a multiple of every pattern's.
const SEED_BYTES: usize = 1 << 20;

/// What a `clEnqueue…` call gives: a new reference to the command's event, or an error code.
type Enqueued = Result<cl_event, cl_int>;

pub(crate) struct OpenClStream {
    queue: ManuallyDrop<Owned>,
    /// For an adopted queue that keeps no timestamps: one of ours, whose markers follow its own.
    timing_queue: Option<Owned>,
    context: Arc<Context>,
}

impl OpenClStream {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(Self {
            queue: ManuallyDrop::new(context.create_queue()?),
            timing_queue: None,
            context: context.clone(),
        })
    }

    /// Wraps a queue that another library made.
    ///
    /// # Safety
    ///
    /// `foreign` is a live command queue.
    pub unsafe fn adopt(context: &Arc<Context>, foreign: cl_command_queue) -> Result<Self> {
        let info = |property| {
            queue::get_command_queue_info(foreign, property).check("describe the foreign queue")
        };
        if info(queue::CL_QUEUE_CONTEXT)?.to_ptr() != context.handle.raw as isize {
            return Err(DeviceError::UnsuitableQueue.into());
        }
        let properties = info(queue::CL_QUEUE_PROPERTIES)?.to_ulong();
        if properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
            return Err(DeviceError::UnsuitableQueue.into());
        }

        let mut timing_queue = None;
        if properties & queue::CL_QUEUE_PROFILING_ENABLE == 0 {
            timing_queue = Some(context.create_queue()?);
        }

        // SAFETY: the caller guarantees that the queue is alive.
        unsafe { queue::retain_command_queue(foreign) }.check("keep the foreign queue")?;
        // SAFETY: the reference was just taken.
        let queue = unsafe { Owned::new(foreign, queue::release_command_queue) };
        Ok(Self {
            queue: ManuallyDrop::new(queue),
            timing_queue,
            context: context.clone(),
        })
    }

    /// Queues and flushes a command, and gives its event.
    ///
    /// # Safety
    ///
    /// The duties of [`Stream::submit`] hold.
    unsafe fn enqueue(&self, command: &Command) -> Result<Owned> {
        match *command {
            Command::Launch(ref launch) => {
                // SAFETY: the caller's duties are the same.
                let enqueued = unsafe { self.launch(launch) };
                self.flush(enqueued, "launch a kernel")
            }
            Command::Copy {
                from,
                to,
                size_bytes,
                ..
            } => {
                // SAFETY: the caller's duties are the same.
                let enqueued = unsafe { self.copy(from, to, size_bytes) };
                self.flush(enqueued, "copy memory")
            }
            Command::Fill {
                to,
                size_bytes,
                bits,
                width_bytes,
                ..
            } => {
                let range = to.offset_bytes..to.offset_bytes + size_bytes;
                let pattern = &bits.to_le_bytes()[..width_bytes];
                // SAFETY: the caller guarantees that the region is valid, and no fill is empty.
                let enqueued = unsafe { self.fill(buffer_of(to), range, pattern) };
                self.flush(enqueued, "fill memory")
            }
            _ => Err(command.unsupported()),
        }
    }

    /// Takes over the event of a command that was just queued, and sends the command to the device.
    fn flush(&self, enqueued: Enqueued, operation: &str) -> Result<Owned> {
        // NVIDIA's driver reports an earlier fault in these two ways.
        if let Err(code @ (CL_INVALID_COMMAND_QUEUE | NVIDIA_DEVICE_FAULT)) = enqueued {
            return Err(device_lost(code));
        }
        let raw = enqueued.check(operation)?;
        // SAFETY: each call that queues a command gives a new reference to its event.
        let event = unsafe { own_event(raw) };

        queue::flush(self.queue.raw).map_err(device_lost)?;
        Ok(event)
    }

    /// # Safety
    ///
    /// The duties of [`Stream::submit`] hold.
    unsafe fn launch(&self, launch: &Launch) -> Enqueued {
        // SAFETY: a kernel's id is the address of a `Kernel` that lives as long as the device.
        let kernel = unsafe { &*(launch.kernel.0 as *const Kernel) };
        // SAFETY: the queue is alive, and the caller's duties are the same.
        unsafe { kernel.enqueue(&self.context, self.queue.raw, launch) }
    }

    /// # Safety
    ///
    /// The duties of [`Stream::submit`] hold.
    unsafe fn copy(&self, from: Region, to: Region, size_bytes: usize) -> Enqueued {
        // SAFETY: the caller guarantees that both regions are valid until the copy has finished.
        unsafe {
            match (from.allocation.space, to.allocation.space) {
                (Space::Host, _) => queue::enqueue_write_buffer(
                    self.queue.raw,
                    buffer_of(to),
                    CL_NON_BLOCKING,
                    to.offset_bytes,
                    size_bytes,
                    from.address() as *const c_void,
                    0,
                    null(),
                ),
                (_, Space::Host) => queue::enqueue_read_buffer(
                    self.queue.raw,
                    buffer_of(from),
                    CL_NON_BLOCKING,
                    from.offset_bytes,
                    size_bytes,
                    to.address() as *mut c_void,
                    0,
                    null(),
                ),
                _ => queue::enqueue_copy_buffer(
                    self.queue.raw,
                    buffer_of(from),
                    buffer_of(to),
                    from.offset_bytes,
                    to.offset_bytes,
                    size_bytes,
                    0,
                    null(),
                ),
            }
        }
    }

    /// Fills a range of bytes, and gives the event of the last command that does so.
    ///
    /// # Safety
    ///
    /// The buffer is alive, and `range` is inside it and not empty.
    unsafe fn fill(&self, buffer: cl_mem, range: Range<usize>, pattern: &[u8]) -> Enqueued {
        if range.end <= MAX_FILL_END_BYTES {
            // SAFETY: the caller's duties are the same.
            return unsafe { self.fill_at_once(buffer, range, pattern) };
        }

        // A small buffer is filled and copied to the start, and that part is then doubled.
        let copy = |source: cl_mem, from: usize, to: usize, size_bytes: usize| {
            let queue = self.queue.raw;
            // SAFETY: each copy below stays inside `range` and the seed, and does not overlap.
            unsafe {
                queue::enqueue_copy_buffer(queue, source, buffer, from, to, size_bytes, 0, null())
            }
        };
        let mut filled = range.len().min(SEED_BYTES);
        // SAFETY: the context is alive, and the buffer and the event are new. The driver keeps the
        // buffer for its commands.
        let seed = unsafe {
            let context = self.context.handle.raw;
            let raw = memory::create_buffer(context, CL_MEM_READ_WRITE, filled, null_mut())?;
            let seed = Owned::new(raw, memory::release_mem_object);
            drop(own_event(self.fill_at_once(
                seed.raw,
                0..filled,
                pattern,
            )?));
            seed
        };
        let first_copy = copy(seed.raw, 0, range.start, filled);
        self.context.release(seed);

        let mut event = first_copy?;
        while filled < range.len() {
            // SAFETY: the reference is new. The queue is in order, so the last event is enough.
            drop(unsafe { own_event(event) });
            let size_bytes = filled.min(range.len() - filled);
            event = copy(buffer, range.start, range.start + filled, size_bytes)?;
            filled += size_bytes;
        }
        Ok(event)
    }

    /// # Safety
    ///
    /// As for [`Self::fill`].
    unsafe fn fill_at_once(&self, buffer: cl_mem, range: Range<usize>, pattern: &[u8]) -> Enqueued {
        // SAFETY: the call copies the pattern, and the caller guarantees the rest.
        unsafe {
            queue::enqueue_fill_buffer(
                self.queue.raw,
                buffer,
                pattern.as_ptr().cast(),
                pattern.len(),
                range.start,
                range.len(),
                0,
                null(),
            )
        }
    }

    /// An event that completes once everything queued so far has finished.
    fn marker(&self) -> Result<Owned> {
        // SAFETY: the queue is alive.
        let enqueued = unsafe { queue::enqueue_marker_with_wait_list(self.queue.raw, 0, null()) };
        self.flush(enqueued, "queue a marker")
    }

    /// Holds back later commands until `event` has completed.
    fn barrier(&self, event: &Owned) -> Result<()> {
        // SAFETY: the queue and the event are alive.
        let enqueued =
            unsafe { queue::enqueue_barrier_with_wait_list(self.queue.raw, 1, &event.raw) };
        self.flush(enqueued, "queue a wait")?;
        Ok(())
    }
}

impl Drop for OpenClStream {
    fn drop(&mut self) {
        // SAFETY: the queue is not used again.
        let queue = unsafe { ManuallyDrop::take(&mut self.queue) };
        for queue in [queue].into_iter().chain(self.timing_queue.take()) {
            self.context.release(queue);
        }
    }
}

impl Stream for OpenClStream {
    unsafe fn submit(&self, command: &Command) -> Result<()> {
        // SAFETY: the caller's duties are the same.
        unsafe { self.enqueue(command) }?;
        Ok(())
    }

    /// A command's own event has both timestamps, so no markers are needed.
    unsafe fn submit_timed(&self, command: &Command) -> Result<[Arc<dyn Event>; 2]> {
        if self.timing_queue.is_some() {
            let start = self.record(Timing::On)?;
            // SAFETY: the caller's duties are the same.
            unsafe { self.submit(command) }?;
            return Ok([start, self.record(Timing::On)?]);
        }

        // SAFETY: the caller's duties are the same.
        let handle = Arc::new(unsafe { self.enqueue(command) }?);
        let start = OpenClEvent {
            handle: handle.clone(),
            timestamp: CL_PROFILING_COMMAND_START,
        };
        let end = OpenClEvent {
            handle,
            timestamp: CL_PROFILING_COMMAND_END,
        };
        Ok([Arc::new(start), Arc::new(end)])
    }

    /// An event's callback must not block or call the driver. So it only starts `call` on another
    /// thread, and a hold keeps the queue back until `call` has returned.
    fn call(&self, call: HostCall) -> Result<()> {
        let earlier_commands = self.marker()?;
        let release = self.hold()?;
        set_callback(&earlier_commands, move |status| {
            if is_failure(status) {
                // The call is skipped. Dropping it may run user code, so that is done aside too.
                call_aside(Box::new(|| drop(call)), release);
            } else {
                call_aside(call, release);
            }
        })
    }

    fn hold(&self) -> Result<HostCall> {
        let raw = event::create_user_event(self.context.handle.raw).check("create an event")?;
        // SAFETY: the event is new.
        let user_event = unsafe { own_event(raw) };
        self.context.begin_hold();
        let queued = self.barrier(&user_event);

        let context = self.context.clone();
        let release = move || {
            let user_event = user_event;
            let _ = event::set_user_event_status(user_event.raw, CL_COMPLETE);
            context.end_hold();
        };
        if let Err(error) = queued {
            release();
            return Err(error);
        }
        Ok(Box::new(release))
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        let mut marker = self.marker()?;
        if timing == Timing::On
            && let Some(timing_queue) = &self.timing_queue
        {
            // SAFETY: the queue and the event are alive, and the call gives a new reference.
            marker = unsafe {
                let enqueued =
                    queue::enqueue_marker_with_wait_list(timing_queue.raw, 1, &marker.raw);
                own_event(enqueued.check("queue a marker")?)
            };
            queue::flush(timing_queue.raw).map_err(device_lost)?;
        }
        Ok(Arc::new(OpenClEvent {
            handle: Arc::new(marker),
            timestamp: CL_PROFILING_COMMAND_END,
        }))
    }

    fn wait(&self, event: &Arc<dyn Event>) -> Result<()> {
        self.barrier(&event.downcast::<OpenClEvent>()?.handle)
    }

    fn native(&self) -> Option<u64> {
        Some(self.queue.raw as u64)
    }
}

/// The buffer of a region in device or constant memory.
fn buffer_of(region: Region) -> cl_mem {
    region.allocation.handle as cl_mem
}
