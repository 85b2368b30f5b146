//! CUDA's graphs, made by stream capture.
//!
//! Capture alone would chain the commands one after another. So before each command, the capture's
//! dependencies are replaced with exactly the nodes that the command must wait for.
//!
//! HIP gets no graphs, and replays the commands one by one. While any of its streams captures, a
//! plain `hipMemcpy` or `hipMemset` fails on every thread of the process. And before ROCm 6.2 it
//! frees a graph that is destroyed while it runs.

use std::ffi::{c_int, c_uint};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use septum_core::Result;
use septum_core::backend::{Node, Replayable, Stream};

use crate::capture_lock::CAPTURE_LOCK;
use crate::context::Context;
use crate::driver::{Code, CudaFunctions, Driver};
use crate::error::{Check, DeviceError};
use crate::handle::{ExecutableHandle, GraphHandle, NodeHandle, StreamHandle};
use crate::stream::GpuStream;

const OPERATION: &str = "make a graph";

// Values of `cuda.h`.
const CAPTURE_MODE_RELAXED: c_int = 2;
const SET_CAPTURE_DEPENDENCIES: c_uint = 1;
const CAPTURE_INVALIDATED: Code = 901;

/// An instantiated graph.
pub(crate) struct GpuGraph {
    executable: ExecutableHandle,
    cuda: &'static CudaFunctions,
    context: Arc<Context>,
}

impl Replayable for GpuGraph {}

impl GpuGraph {
    /// Captures the commands on a stream of its own, and instantiates the graph. There is none if
    /// the driver is HIP's, or if a wait for the whole device is in the way.
    ///
    /// # Safety
    ///
    /// The commands are valid as long as the graph lives.
    pub unsafe fn capture(context: &Arc<Context>, nodes: &[Node]) -> Result<Option<Self>> {
        let driver = context.driver;
        let Some(cuda) = &driver.cuda_only else {
            return Ok(None);
        };
        let stream = GpuStream::new(context, None)?;
        let _bound = context.bind()?;
        let Some(capturing) = CAPTURE_LOCK.try_lock_for_capture() else {
            return Ok(None);
        };

        // SAFETY: nothing else uses the stream.
        let code = unsafe { (cuda.begin_capture)(stream.handle(), CAPTURE_MODE_RELAXED) };
        driver.outcome(code).check(OPERATION)?;
        let capture = Capture {
            driver,
            cuda,
            stream: &stream,
        };
        // An error here is held back until the capture is ended and its graph destroyed.
        // SAFETY: the caller guarantees that the commands are valid.
        let submitted = unsafe { capture.submit_nodes(nodes) };
        let mut graph = GraphHandle::default();
        // SAFETY: the stream is capturing.
        let code = unsafe { (cuda.end_capture)(stream.handle(), &mut graph) };
        drop(capturing);
        // Another library's wait for the device does this, and knows nothing of the lock.
        if code == CAPTURE_INVALIDATED {
            return Ok(None);
        }
        driver.outcome(code).check(OPERATION)?;

        let mut executable = ExecutableHandle::default();
        let instantiated = submitted.and_then(|()| {
            // SAFETY: the graph is alive.
            let code = unsafe { (cuda.instantiate)(&mut executable, graph, 0) };
            driver.outcome(code).check(OPERATION)
        });
        // SAFETY: the graph is ours, and the executable does not depend on it.
        unsafe { (cuda.destroy_graph)(graph) };
        instantiated?;

        Ok(Some(Self {
            executable,
            cuda,
            context: context.clone(),
        }))
    }

    /// # Safety
    ///
    /// The graph's context is bound, `stream` is a live stream of it, and the duties of
    /// [`Stream::replay`] hold.
    pub unsafe fn launch(&self, stream: StreamHandle) -> Result<()> {
        // SAFETY: the executable lives as long as `self`, and the caller guarantees the rest.
        let code = unsafe { (self.cuda.launch_graph)(self.executable, stream) };
        self.context.driver.outcome(code).check("launch a graph")
    }
}

impl Drop for GpuGraph {
    fn drop(&mut self) {
        if let Ok(_bound) = self.context.bind() {
            // SAFETY: it is ours. If it is running, the driver releases it on completion.
            unsafe { (self.cuda.destroy_executable)(self.executable) };
        }
    }
}

/// A stream that is capturing, and that no other thread uses.
struct Capture<'a> {
    driver: &'static Driver,
    cuda: &'static CudaFunctions,
    stream: &'a GpuStream,
}

impl Capture<'_> {
    /// # Safety
    ///
    /// The commands are valid.
    unsafe fn submit_nodes(&self, nodes: &[Node]) -> Result<()> {
        // A command may become several of the driver's nodes. This has the last one of each command.
        let mut last_nodes: Vec<NodeHandle> = Vec::new();
        for node in nodes {
            self.set_dependencies(node.after.iter().map(|&index| last_nodes[index]).collect())?;
            // SAFETY: the caller's duty.
            unsafe { self.stream.submit(&node.command) }?;
            last_nodes.push(self.last_node()?);
        }
        Ok(())
    }

    /// Makes the next command wait for these nodes of the capture, and for nothing else.
    fn set_dependencies(&self, mut nodes: Vec<NodeHandle>) -> Result<()> {
        let stream = self.stream.handle();
        let count = nodes.len();
        let list = if count == 0 {
            null_mut()
        } else {
            nodes.as_mut_ptr()
        };
        // SAFETY: the stream is capturing, and the list has this length.
        let code = unsafe {
            (self.cuda.update_dependencies)(stream, list, count, SET_CAPTURE_DEPENDENCIES)
        };
        self.driver.outcome(code).check(OPERATION)
    }

    /// The node in which the command that was just captured ends.
    fn last_node(&self) -> Result<NodeHandle> {
        let stream = self.stream.handle();
        let mut status = 0;
        let mut id = 0;
        let mut graph = GraphHandle::default();
        let mut list = null();
        let mut count = 0;
        // SAFETY: the stream is alive, and this only writes its outputs.
        let code = unsafe {
            (self.cuda.capture_info)(
                stream,
                &mut status,
                &mut id,
                &mut graph,
                &mut list,
                &mut count,
            )
        };
        self.driver.outcome(code).check(OPERATION)?;

        if count != 1 {
            return Err(DeviceError::CapturedNodes { count }.into());
        }
        // SAFETY: the list has one node, and is valid until the next call on the stream.
        Ok(unsafe { *list })
    }
}
