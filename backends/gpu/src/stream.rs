//! A stream of the driver's, and the driver's call for each command.

use std::any::Any;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, mpsc};

use septum_core::Result;
use septum_core::backend::{
    Command, Event, HostCall, Launch, Node, Region, Replayable, Space, Stream, Timing, call_aside,
};

use crate::context::Context;
use crate::driver::STREAM_NON_BLOCKING;
use crate::error::Check;
use crate::event::GpuEvent;
use crate::fence::Fence;
use crate::fill::Fill;
use crate::gate::{Gate, Hold};
use crate::graph::GpuGraph;
use crate::handle::{FunctionHandle, StreamHandle};
use crate::watcher::Watcher;

pub(crate) struct GpuStream {
    handle: StreamHandle,
    /// False for a stream that another library made, and will destroy.
    is_owned: bool,
    /// Only a CUDA stream can wait for a word in memory, or write one.
    signals: Option<Signals>,
    watcher: Arc<Watcher>,
    context: Arc<Context>,
}

struct Signals {
    gate: Arc<Gate>,
    fence: Fence,
}

impl GpuStream {
    /// A new stream, or a wrapper of the live stream `foreign`.
    pub fn new(context: &Arc<Context>, foreign: Option<StreamHandle>) -> Result<Self> {
        let _bound = context.bind()?;
        let driver = context.driver;
        let signals = match &driver.cuda_only {
            Some(cuda) => Some(Signals {
                gate: Arc::new(Gate::new(context, cuda)?),
                fence: Fence::new(context, cuda)?,
            }),
            None => None,
        };
        let mut handle = foreign.unwrap_or_default();
        if foreign.is_none() {
            // SAFETY: the context is bound.
            unsafe { driver.create_stream(&mut handle, STREAM_NON_BLOCKING) }
                .check("create a stream")?;
        }
        Ok(Self {
            handle,
            is_owned: foreign.is_none(),
            signals,
            watcher: Arc::default(),
            context: context.clone(),
        })
    }

    pub fn handle(&self) -> StreamHandle {
        self.handle
    }

    /// Whether a hold blocks no thread of the driver's.
    pub fn can_wait_for_host(&self) -> bool {
        self.signals.is_some()
    }

    /// Host memory is pinned, so no copy blocks.
    ///
    /// # Safety
    ///
    /// The context is bound, and the duties of [`Stream::submit`] hold.
    unsafe fn copy(&self, from: Region, to: Region, size_bytes: usize) -> Result<()> {
        let driver = self.context.driver;
        let source = from.address();
        let target = to.address();
        // SAFETY: the caller guarantees that both regions are valid.
        let outcome = unsafe {
            match (from.allocation.space, to.allocation.space) {
                (Space::Host, _) => driver.upload(target, source, size_bytes, self.handle),
                (_, Space::Host) => driver.download(target, source, size_bytes, self.handle),
                _ => driver.copy(target, source, size_bytes, self.handle),
            }
        };
        outcome.check("copy memory")
    }

    /// Queues `call` for a thread of the driver's, from which it must not call the driver.
    fn queue_host_function(&self, call: HostCall) -> Result<()> {
        unsafe extern "C" fn run(call: *mut c_void) {
            // SAFETY: the driver passes on the box that it was given, at most once.
            let call = unsafe { Box::from_raw(call.cast::<HostCall>()) };
            call();
        }

        let _bound = self.context.bind()?;
        let call = Box::into_raw(Box::new(call));
        // SAFETY: the stream is alive, and `run` takes over the box. After a fault the driver skips
        // host functions, and the box is leaked.
        unsafe {
            self.context
                .driver
                .launch_host_function(self.handle, run, call.cast())
        }
        .check("queue a host function")
    }
}

/// # Safety
///
/// The context is bound, and the duties of [`Stream::submit`] hold.
pub(crate) unsafe fn queue_launch(
    context: &Context,
    stream: StreamHandle,
    launch: &Launch,
) -> Result<()> {
    const DYNAMIC_SHARED_BYTES: u32 = 0;

    let words = launch.addressed_words();
    let mut parameters = [words.as_ptr().cast_mut().cast::<c_void>()];
    // SAFETY: a kernel's id is a loaded function, whose one parameter is these words. The
    // caller guarantees that they fit the kernel.
    let outcome = unsafe {
        context.driver.launch(
            FunctionHandle(launch.kernel.0),
            launch.blocks,
            1,
            1,
            launch.block_size,
            1,
            1,
            DYNAMIC_SHARED_BYTES,
            stream,
            parameters.as_mut_ptr(),
            null_mut(),
        )
    };
    outcome.check("launch a kernel")
}

impl Drop for GpuStream {
    fn drop(&mut self) {
        if self.is_owned
            && let Ok(_bound) = self.context.bind()
        {
            // SAFETY: the stream is ours. If it is busy, the driver releases it on completion.
            let _ = unsafe { self.context.driver.destroy_stream(self.handle) };
        }
    }
}

impl Stream for GpuStream {
    unsafe fn submit(&self, command: &Command) -> Result<()> {
        let _bound = self.context.bind()?;
        // SAFETY: the context is bound, and the caller's duties are the same.
        unsafe {
            match *command {
                Command::Launch(ref launch) => queue_launch(&self.context, self.handle, launch),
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
                } => {
                    let fill = Fill {
                        address: to.address(),
                        size_bytes,
                        bits,
                        width_bytes,
                    };
                    fill.queue(self.context.driver, self.handle)
                        .check("fill memory")
                }
                _ => Err(command.unsupported()),
            }
        }
    }

    unsafe fn replay(&self, nodes: &[Node], native: Option<&dyn Replayable>) -> Result<()> {
        let _bound = self.context.bind()?;
        if let Some(native) = native
            && let Some(graph) = (native as &dyn Any).downcast_ref::<GpuGraph>()
        {
            // SAFETY: the graph is of this context, and the caller's duties are the same.
            return unsafe { graph.launch(self.handle) };
        }

        for node in nodes {
            // SAFETY: the caller's duties are the same.
            unsafe { self.submit(&node.command) }?;
        }
        Ok(())
    }

    /// A host function must not call the driver, and `call` may. So it runs on another thread, and
    /// the stream is kept back until it has returned.
    fn call(&self, call: HostCall) -> Result<()> {
        let Some(Signals { gate, .. }) = &self.signals else {
            return self.queue_host_function(Box::new(|| {
                let Latch { open, wait } = Latch::new();
                call_aside(call, open);
                wait();
            }));
        };

        let Hold { number, release } = gate.next_hold();
        self.queue_host_function(Box::new(|| call_aside(call, release)))
            .inspect_err(|_| gate.release(number))?;
        gate.queue(self.handle, number)
    }

    fn hold(&self) -> Result<HostCall> {
        let Some(Signals { gate, .. }) = &self.signals else {
            let Latch { open, wait } = Latch::new();
            self.queue_host_function(wait)?;
            return Ok(open);
        };

        let hold = gate.next_hold();
        gate.queue(self.handle, hold.number)?;
        Ok(hold.release)
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        let event = GpuEvent::record(&self.context, self.handle, &self.watcher, timing)?;
        Ok(Arc::new(event))
    }

    fn wait(&self, event: &Arc<dyn Event>) -> Result<()> {
        let _bound = self.context.bind()?;
        let event = event.downcast::<GpuEvent>()?;
        // SAFETY: the stream and the event are alive.
        unsafe {
            self.context
                .driver
                .wait_for_event(self.handle, event.handle(), 0)
        }
        .check("queue a wait")
    }

    fn synchronize(&self) -> Result<()> {
        let Some(Signals { fence, .. }) = &self.signals else {
            return self.record(Timing::Off)?.synchronize();
        };
        let _bound = self.context.bind()?;
        // SAFETY: the context is bound, and the fence is this stream's.
        unsafe { fence.wait(self.handle) }
    }

    fn native(&self) -> Option<u64> {
        // The caller's own driver calls on the stream need a context too, if it has none.
        drop(self.context.bind());
        Some(self.handle.0)
    }

    fn lend(&self, queue: &mut dyn FnMut()) -> Result<()> {
        let _bound = self.context.bind()?;
        queue();
        Ok(())
    }
}

/// Two calls, of which `wait` blocks until `open` has been called. It holds the HIP streams that
/// septum adopts; its own are held by a [`DeferredStream`](crate::DeferredStream).
struct Latch {
    open: HostCall,
    wait: HostCall,
}

impl Latch {
    fn new() -> Self {
        let (sender, receiver) = mpsc::channel::<()>();
        Self {
            open: Box::new(move || drop(sender)),
            wait: Box::new(move || receiver.iter().for_each(drop)),
        }
    }
}
