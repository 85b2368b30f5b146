//! A CUDA stream.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::result::{self, stream::StreamKind};
use cudarc::driver::sys;
use septum_core::Result;
use septum_core::backend::{
    Command, Event, HostCall, Node, Replayable, Space, Stream, Timing, call_aside,
};

use crate::context::{Check, Context, Handle};
use crate::event::{CudaEvent, Watcher};
use crate::fence::Fence;
use crate::gate::Gates;

pub(crate) struct CudaStream {
    handle: Handle<sys::CUstream_st>,
    is_ours: bool,
    gates: Arc<Gates>,
    fence: Fence,
    watcher: Arc<Watcher>,
    context: Arc<Context>,
}

impl CudaStream {
    /// A new stream, or one around the live stream `foreign`.
    pub fn new(context: &Arc<Context>, foreign: Option<sys::CUstream>) -> Result<Self> {
        context.bind()?;
        let (gates, fence) = (Gates::new(context)?, Fence::new(context)?);
        let handle = foreign.map_or_else(
            || result::stream::create(StreamKind::NonBlocking).check("create a stream"),
            Ok,
        )?;
        Ok(Self {
            handle: Handle(handle),
            is_ours: foreign.is_none(),
            gates,
            fence,
            watcher: Arc::default(),
            context: context.clone(),
        })
    }

    /// # Safety
    ///
    /// The context is bound, and the duties of [`Stream::submit`] hold.
    unsafe fn fill(&self, to: u64, size_bytes: usize, bits: u64, width_bytes: usize) -> Result<()> {
        let (stream, count, low, high) = (
            self.handle.0,
            size_bytes / width_bytes,
            bits as u32,
            (bits >> 32) as u32,
        );
        // SAFETY: the caller vouches for the region.
        let queued = unsafe {
            match width_bytes {
                1 => sys::cuMemsetD8Async(to, bits as u8, count, stream).result(),
                2 => sys::cuMemsetD16Async(to, bits as u16, count, stream).result(),
                8 if low != high => {
                    // Each half is a column, in rows of one number.
                    let column =
                        |to, half| sys::cuMemsetD2D32Async(to, 8, half, 1, count, stream).result();
                    column(to, low).and_then(|()| column(to + 4, high))
                }
                _ => sys::cuMemsetD32Async(to, low, size_bytes / 4, stream).result(),
            }
        };
        queued.check("fill memory")
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        if self.is_ours && self.context.bind().is_ok() {
            // SAFETY: the stream is ours. If it is busy, the driver releases it on completion.
            let _ = unsafe { result::stream::destroy(self.handle.0) };
        }
    }
}

impl Stream for CudaStream {
    unsafe fn submit(&self, command: &Command) -> Result<()> {
        self.context.bind()?;
        let stream = self.handle.0;
        match *command {
            Command::Launch(ref launch) => {
                let words = launch.addressed_words();
                let mut parameters = [words.as_ptr().cast_mut().cast::<c_void>()];
                let (function, blocks, size) = (
                    launch.kernel.0 as sys::CUfunction,
                    launch.blocks,
                    launch.block_size,
                );
                // SAFETY: the id is a loaded function whose one parameter is these words; the caller vouches for the rest.
                unsafe {
                    sys::cuLaunchKernel(
                        function,
                        blocks,
                        1,
                        1,
                        size,
                        1,
                        1,
                        0,
                        stream,
                        parameters.as_mut_ptr(),
                        null_mut(),
                    )
                }
                .check("launch a kernel")
            }
            Command::Copy {
                from,
                to,
                size_bytes,
                ..
            } => {
                let (source, target) = (from.address(), to.address());
                // SAFETY: the caller vouches for both regions. Host memory is pinned, so the copy does not block.
                let queued = unsafe {
                    match (from.allocation.space, to.allocation.space) {
                        (Space::Host, _) => sys::cuMemcpyHtoDAsync_v2(
                            target,
                            source as *const c_void,
                            size_bytes,
                            stream,
                        ),
                        (_, Space::Host) => sys::cuMemcpyDtoHAsync_v2(
                            target as *mut c_void,
                            source,
                            size_bytes,
                            stream,
                        ),
                        _ => sys::cuMemcpyDtoDAsync_v2(target, source, size_bytes, stream),
                    }
                };
                queued.check("copy memory")
            }
            // SAFETY: the context is bound, and the caller's duties are the same.
            Command::Fill {
                to,
                size_bytes,
                bits,
                width_bytes,
                ..
            } => unsafe { self.fill(to.address(), size_bytes, bits, width_bytes) },
            _ => Err(command.unsupported()),
        }
    }

    unsafe fn replay(&self, nodes: &[Node], native: Option<&dyn Replayable>) -> Result<()> {
        let graph = native.and_then(|native| {
            (native as &dyn std::any::Any).downcast_ref::<crate::graph::CudaGraph>()
        });
        self.context.bind()?;
        // SAFETY: the graph is of this context, and the caller's duties are the same.
        unsafe {
            match graph {
                Some(graph) => {
                    sys::cuGraphLaunch(graph.executable.0, self.handle.0).check("launch a graph")
                }
                None => nodes.iter().try_for_each(|node| self.submit(&node.command)),
            }
        }
    }

    fn call(&self, call: HostCall) -> Result<()> {
        unsafe extern "C" fn reached(calls: *mut c_void) {
            // SAFETY: this is the box from below, and the driver calls us at most once.
            let (call, release) = *unsafe { Box::from_raw(calls.cast::<(HostCall, HostCall)>()) };
            call_aside(call, release);
        }
        self.context.bind()?;
        let (number, release) = self.gates.next();
        let calls = Box::into_raw(Box::new((call, release)));
        // SAFETY: the stream is alive, and `reached` takes the box over. After a fault the box is left.
        let queued =
            unsafe { result::stream::launch_host_function(self.handle.0, reached, calls.cast()) };
        queued
            .check("queue a host function")
            .inspect_err(|_| self.gates.release(number))?;
        self.gates.queue(self.handle.0, number)
    }

    fn hold(&self) -> Result<HostCall> {
        let (number, release) = self.gates.next();
        self.gates.queue(self.handle.0, number).map(|()| release)
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        Ok(Arc::new(self.watcher.record(
            &self.context,
            self.handle.0,
            timing,
        )?))
    }

    fn wait(&self, event: &Arc<dyn Event>) -> Result<()> {
        self.context.bind()?;
        // SAFETY: the stream and the event are alive.
        unsafe { sys::cuStreamWaitEvent(self.handle.0, event.downcast::<CudaEvent>()?.handle(), 0) }
            .check("queue a wait")
    }

    fn synchronize(&self) -> Result<()> {
        self.context.bind()?;
        // SAFETY: the context is bound, and the fence is this stream's.
        unsafe { self.fence.wait(self.handle.0) }
    }

    /// The caller's own calls on the stream need the context too.
    fn native(&self) -> Option<u64> {
        let _ = self.context.bind();
        Some(self.handle.0 as u64)
    }
}
