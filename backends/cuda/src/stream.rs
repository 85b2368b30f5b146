//! A CUDA stream, and the driver's call for each command.

use std::any::Any;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::result::{self, stream::StreamKind};
use cudarc::driver::sys;
use septum_core::Result;
use septum_core::backend::{
    Command, Event, HostCall, Launch, Node, Region, Replayable, Space, Stream, Timing, call_aside,
};

use crate::context::Context;
use crate::driver::Handle;
use crate::error::Check;
use crate::event::CudaEvent;
use crate::fence::Fence;
use crate::gate::{Gate, Hold};
use crate::graph::CudaGraph;
use crate::watcher::Watcher;

pub(crate) struct CudaStream {
    handle: Handle<sys::CUstream_st>,
    /// False for a stream that another library made, and will destroy.
    is_owned: bool,
    gate: Arc<Gate>,
    fence: Fence,
    watcher: Arc<Watcher>,
    context: Arc<Context>,
}

impl CudaStream {
    /// A new stream, or a wrapper of the live stream `foreign`.
    pub fn new(context: &Arc<Context>, foreign: Option<sys::CUstream>) -> Result<Self> {
        let _bound = context.bind()?;
        let gate = Arc::new(Gate::new(context)?);
        let fence = Fence::new(context)?;
        let raw = match foreign {
            Some(raw) => raw,
            None => result::stream::create(StreamKind::NonBlocking).check("create a stream")?,
        };
        Ok(Self {
            handle: Handle::new(raw),
            is_owned: foreign.is_none(),
            gate,
            fence,
            watcher: Arc::default(),
            context: context.clone(),
        })
    }

    /// # Safety
    ///
    /// The context is bound, and the duties of [`Stream::submit`] hold.
    unsafe fn launch(&self, launch: &Launch) -> Result<()> {
        const DYNAMIC_SHARED_BYTES: u32 = 0;

        let function = launch.kernel.0 as sys::CUfunction;
        let words = launch.addressed_words();
        let mut parameters = [words.as_ptr().cast_mut().cast::<c_void>()];
        // SAFETY: a kernel's id is a loaded function, whose one parameter is these words. The
        // caller guarantees that they fit the kernel.
        let status = unsafe {
            sys::cuLaunchKernel(
                function,
                launch.blocks,
                1,
                1,
                launch.block_size,
                1,
                1,
                DYNAMIC_SHARED_BYTES,
                self.handle.raw,
                parameters.as_mut_ptr(),
                null_mut(),
            )
        };
        status.check("launch a kernel")
    }

    /// Host memory is pinned, so no copy blocks.
    ///
    /// # Safety
    ///
    /// The context is bound, and the duties of [`Stream::submit`] hold.
    unsafe fn copy(&self, from: Region, to: Region, size_bytes: usize) -> Result<()> {
        let stream = self.handle.raw;
        let source = from.address();
        let target = to.address();
        // SAFETY: the caller guarantees that both regions are valid.
        let status = unsafe {
            match (from.allocation.space, to.allocation.space) {
                (Space::Host, _) => {
                    sys::cuMemcpyHtoDAsync_v2(target, source as *const c_void, size_bytes, stream)
                }
                (_, Space::Host) => {
                    sys::cuMemcpyDtoHAsync_v2(target as *mut c_void, source, size_bytes, stream)
                }
                _ => sys::cuMemcpyDtoDAsync_v2(target, source, size_bytes, stream),
            }
        };
        status.check("copy memory")
    }

    /// # Safety
    ///
    /// The context is bound, and the duties of [`Stream::submit`] hold.
    unsafe fn fill(
        &self,
        to: Region,
        size_bytes: usize,
        bits: u64,
        width_bytes: usize,
    ) -> Result<()> {
        const OPERATION: &str = "fill memory";
        const WORD_BYTES: usize = size_of::<u32>();

        let stream = self.handle.raw;
        let address = to.address();
        let count = size_bytes / width_bytes;
        let low = bits as u32;
        let high = (bits >> 32) as u32;

        // SAFETY: the caller guarantees that the region is valid, and each call stays inside it.
        let status = unsafe {
            match width_bytes {
                1 => sys::cuMemsetD8Async(address, bits as u8, count, stream),
                2 => sys::cuMemsetD16Async(address, bits as u16, count, stream),
                // CUDA has no 64-bit memset. Treat the region as `count` rows of two words, and
                // fill each of the two columns.
                8 if low != high => {
                    let fill_column = |start, word| {
                        sys::cuMemsetD2D32Async(start, width_bytes, word, 1, count, stream)
                    };
                    fill_column(address, low).check(OPERATION)?;
                    fill_column(address + WORD_BYTES as u64, high)
                }
                // A 32-bit value, or a 64-bit one whose halves are equal.
                _ => sys::cuMemsetD32Async(address, low, size_bytes / WORD_BYTES, stream),
            }
        };
        status.check(OPERATION)
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        if self.is_owned
            && let Ok(_bound) = self.context.bind()
        {
            // SAFETY: the stream is ours. If it is busy, the driver releases it on completion.
            let _ = unsafe { result::stream::destroy(self.handle.raw) };
        }
    }
}

impl Stream for CudaStream {
    unsafe fn submit(&self, command: &Command) -> Result<()> {
        let _bound = self.context.bind()?;
        // SAFETY: the context is bound, and the caller's duties are the same.
        unsafe {
            match *command {
                Command::Launch(ref launch) => self.launch(launch),
                Command::Copy {
                    from,
                    to,
                    size_bytes,
                    ..
                } => self.copy(from, to, size_bytes),
                Command::Fill {
                    to,
                    size_bytes,
                    bits,
                    width_bytes,
                    ..
                } => self.fill(to, size_bytes, bits, width_bytes),
                _ => Err(command.unsupported()),
            }
        }
    }

    unsafe fn replay(&self, nodes: &[Node], native: Option<&dyn Replayable>) -> Result<()> {
        let _bound = self.context.bind()?;
        if let Some(native) = native
            && let Some(graph) = (native as &dyn Any).downcast_ref::<CudaGraph>()
        {
            // SAFETY: the graph is of this context, and the caller's duties are the same.
            return unsafe { graph.launch(self.handle.raw) };
        }

        for node in nodes {
            // SAFETY: the caller's duties are the same.
            unsafe { self.submit(&node.command) }?;
        }
        Ok(())
    }

    /// A host function must not block or call the driver. So it only starts `call` on another
    /// thread, and a hold behind it keeps the stream back until `call` has returned.
    fn call(&self, call: HostCall) -> Result<()> {
        let _bound = self.context.bind()?;
        let Hold { number, release } = self.gate.next_hold();

        let callback = Box::into_raw(Box::new(Callback { call, release }));
        // SAFETY: the stream is alive, and `start_callback` takes over the box. After a fault the
        // driver skips host functions, and the box is leaked.
        let queued = unsafe {
            result::stream::launch_host_function(self.handle.raw, start_callback, callback.cast())
        };
        if let Err(error) = queued.check("queue a host function") {
            self.gate.release(number);
            return Err(error);
        }

        self.gate.queue(self.handle.raw, number)
    }

    fn hold(&self) -> Result<HostCall> {
        let hold = self.gate.next_hold();
        self.gate.queue(self.handle.raw, hold.number)?;
        Ok(hold.release)
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        let event = CudaEvent::record(&self.context, self.handle.raw, &self.watcher, timing)?;
        Ok(Arc::new(event))
    }

    fn wait(&self, event: &Arc<dyn Event>) -> Result<()> {
        let _bound = self.context.bind()?;
        let event = event.downcast::<CudaEvent>()?;
        // SAFETY: the stream and the event are alive.
        unsafe { sys::cuStreamWaitEvent(self.handle.raw, event.handle(), 0) }.check("queue a wait")
    }

    fn synchronize(&self) -> Result<()> {
        let _bound = self.context.bind()?;
        // SAFETY: the context is bound, and the fence is this stream's.
        unsafe { self.fence.wait(self.handle.raw) }
    }

    fn native(&self) -> Option<u64> {
        // The caller's own driver calls on the stream need a context too, if it has none.
        drop(self.context.bind());
        Some(self.handle.raw as u64)
    }

    fn lend(&self, queue: &mut dyn FnMut()) -> Result<()> {
        let _bound = self.context.bind()?;
        queue();
        Ok(())
    }
}

/// What a host function is given.
struct Callback {
    call: HostCall,
    /// Releases the hold that is queued behind the host function.
    release: HostCall,
}

/// The host function that [`Stream::call`] queues.
///
/// # Safety
///
/// `callback` is a `Box<Callback>`, which this takes over.
unsafe extern "C" fn start_callback(callback: *mut c_void) {
    // SAFETY: the driver passes on the pointer that it was given, and calls this at most once.
    let Callback { call, release } = *unsafe { Box::from_raw(callback.cast::<Callback>()) };
    call_aside(call, release);
}
