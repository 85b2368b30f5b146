//! A stream: an in-order command queue. Each command is flushed, so that it starts and other queues can wait for it.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null;
use std::sync::Arc;

use cl3::command_queue as queue;
use cl3::event::{self, CL_COMPLETE, CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_START};
use cl3::memory;
use cl3::types::{CL_NON_BLOCKING, cl_buffer_region, cl_event, cl_int, cl_mem};
use septum_core::backend::{Command, Event, HostCall, Region, Space, Stream, Timing, call_aside};
use septum_core::{Result, bail};

use crate::context::{Check, Context, Owned, lost};
use crate::event::{OpenClEvent, on_end, own_event};
use crate::link::Kernel;

pub(crate) struct OpenClStream {
    queue: Owned,
    context: Arc<Context>,
}

impl OpenClStream {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(Self {
            queue: context.create_queue()?,
            context: context.clone(),
        })
    }

    /// # Safety
    ///
    /// `foreign` is a live command queue.
    pub unsafe fn adopt(context: &Arc<Context>, foreign: *mut c_void) -> Result<Self> {
        let info =
            |what| queue::get_command_queue_info(foreign, what).check("describe the foreign queue");
        let is_ours = info(queue::CL_QUEUE_CONTEXT)?.to_ptr() == context.handle.raw as isize;
        if !is_ours
            || info(queue::CL_QUEUE_PROPERTIES)?.to_ulong()
                & queue::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
                != 0
        {
            bail!(
                InvalidArgument,
                "a queue to adopt must be in order, and of the context of septum's own queues"
            );
        }
        // SAFETY: the queue is alive, and the reference taken here is ours to give up.
        let queue = unsafe {
            queue::retain_command_queue(foreign).check("keep the foreign queue")?;
            Owned::new(foreign, queue::release_command_queue)
        };
        Ok(Self {
            queue,
            context: context.clone(),
        })
    }

    /// Takes over the event of a command that was just queued, and sends the command off.
    fn flush(&self, queued: Result<cl_event, cl_int>, doing: &str) -> Result<Owned> {
        // NVIDIA's driver reports an earlier fault in these ways.
        if let Err(status @ (cl3::error_codes::CL_INVALID_COMMAND_QUEUE | -9999)) = queued {
            return Err(lost(status));
        }
        // SAFETY: each call that queues a command gives a new reference to its event.
        let event = unsafe { own_event(queued.check(doing)?) };
        queue::flush(self.queue.raw).map_err(lost).map(|()| event)
    }

    /// # Safety
    ///
    /// The duties of [`Stream::submit`].
    unsafe fn enqueue(&self, command: &Command) -> Result<Owned> {
        let (raw, buffer) = (self.queue.raw, |region: Region| {
            region.allocation.handle as *mut c_void
        });
        // SAFETY: the caller vouches for the regions and the launch. A kernel's id is the address of a `Kernel`
        // that lives as long as the device. A fill's pattern is copied by the call.
        let (queued, doing) = unsafe {
            match *command {
                Command::Launch(ref launch) => (
                    (*(launch.kernel.0 as *const Kernel)).enqueue(raw, launch),
                    "launch a kernel",
                ),
                Command::Copy {
                    from,
                    to,
                    size_bytes,
                    ..
                } => {
                    let (source, target) = (from.offset_bytes, to.offset_bytes);
                    let queued = match (from.allocation.space, to.allocation.space) {
                        (Space::Host, _) => queue::enqueue_write_buffer(
                            raw,
                            buffer(to),
                            CL_NON_BLOCKING,
                            target,
                            size_bytes,
                            from.address() as _,
                            0,
                            null(),
                        ),
                        (_, Space::Host) => queue::enqueue_read_buffer(
                            raw,
                            buffer(from),
                            CL_NON_BLOCKING,
                            source,
                            size_bytes,
                            to.address() as _,
                            0,
                            null(),
                        ),
                        _ => queue::enqueue_copy_buffer(
                            raw,
                            buffer(from),
                            buffer(to),
                            source,
                            target,
                            size_bytes,
                            0,
                            null(),
                        ),
                    };
                    (queued, "copy memory")
                }
                Command::Fill {
                    to,
                    size_bytes,
                    bits,
                    width_bytes,
                    ..
                } => {
                    let range = to.offset_bytes..to.offset_bytes + size_bytes;
                    (
                        self.fill(buffer(to), range, &bits.to_le_bytes()[..width_bytes]),
                        "fill memory",
                    )
                }
                _ => return Err(command.unsupported()),
            }
        };
        self.flush(queued, doing)
    }

    /// NVIDIA's driver faults on a fill at an offset that needs 32 bits, so those go through windows on the buffer.
    ///
    /// # Safety
    ///
    /// The buffer is alive, and `range` is inside it and not empty.
    unsafe fn fill(
        &self,
        buffer: cl_mem,
        range: Range<usize>,
        pattern: &[u8],
    ) -> Result<cl_event, cl_int> {
        const WINDOW_BYTES: usize = 1 << 30;
        // SAFETY: each piece is inside its buffer. A window lives on in the driver until its command has ended.
        unsafe {
            let fill = |buffer, start, len| {
                queue::enqueue_fill_buffer(
                    self.queue.raw,
                    buffer,
                    pattern.as_ptr().cast(),
                    pattern.len(),
                    start,
                    len,
                    0,
                    null(),
                )
            };
            if range.end <= WINDOW_BYTES {
                return fill(buffer, range.start, range.len());
            }
            let mut start = range.start;
            loop {
                let origin = start - start % WINDOW_BYTES;
                let region = cl_buffer_region {
                    origin,
                    size: WINDOW_BYTES.min(range.end - origin),
                };
                let window = memory::create_sub_buffer(
                    buffer,
                    0,
                    memory::CL_BUFFER_CREATE_TYPE_REGION,
                    (&raw const region).cast(),
                )?;
                let window = Owned::new(window, memory::release_mem_object);
                let event = fill(window.raw, start - origin, origin + region.size - start)?;
                start = origin + region.size;
                if start == range.end {
                    return Ok(event);
                }
                drop(own_event(event));
            }
        }
    }

    fn marker(&self) -> Result<Owned> {
        // SAFETY: the queue is alive.
        self.flush(
            unsafe { queue::enqueue_marker_with_wait_list(self.queue.raw, 0, null()) },
            "queue a marker",
        )
    }

    fn barrier(&self, event: &Owned) -> Result<()> {
        // SAFETY: the queue and the event are alive.
        self.flush(
            unsafe { queue::enqueue_barrier_with_wait_list(self.queue.raw, 1, &event.raw) },
            "queue a wait",
        )
        .map(drop)
    }
}

impl Stream for OpenClStream {
    unsafe fn submit(&self, command: &Command) -> Result<()> {
        // SAFETY: the caller's duties are the same.
        unsafe { self.enqueue(command) }.map(drop)
    }

    unsafe fn submit_timed(&self, command: &Command) -> Result<[Arc<dyn Event>; 2]> {
        // SAFETY: the caller's duties are the same.
        let handle = Arc::new(unsafe { self.enqueue(command) }?);
        Ok(
            [CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END].map(|moment| {
                Arc::new(OpenClEvent {
                    handle: handle.clone(),
                    moment,
                }) as _
            }),
        )
    }

    fn call(&self, call: HostCall) -> Result<()> {
        let (before, release) = (self.marker()?, self.hold()?);
        on_end(&before, move |status| {
            call_aside(
                if status < 0 {
                    Box::new(|| drop(call))
                } else {
                    call
                },
                release,
            )
        })
    }

    fn hold(&self) -> Result<HostCall> {
        // SAFETY: the event is new.
        let gate = unsafe {
            own_event(event::create_user_event(self.context.handle.raw).check("create an event")?)
        };
        self.barrier(&gate)?;
        Ok(Box::new(move || {
            let gate = gate;
            let _ = event::set_user_event_status(gate.raw, CL_COMPLETE);
        }))
    }

    fn record(&self, _timing: Timing) -> Result<Arc<dyn Event>> {
        Ok(Arc::new(OpenClEvent {
            handle: Arc::new(self.marker()?),
            moment: CL_PROFILING_COMMAND_END,
        }))
    }

    fn wait(&self, event: &Arc<dyn Event>) -> Result<()> {
        self.barrier(&event.downcast::<OpenClEvent>()?.handle)
    }

    fn native(&self) -> Option<u64> {
        Some(self.queue.raw as u64)
    }
}
