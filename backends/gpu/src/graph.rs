//! Graphs, made by stream capture.
//!
//! Capture alone would chain the commands one after another. So before each command, the capture's
//! dependencies are replaced with exactly the nodes that the command must wait for.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use septum_core::Result;
use septum_core::backend::{Node, Replayable, Stream};

use crate::context::Context;
use crate::driver::{CAPTURE_MODE_RELAXED, Driver, SET_CAPTURE_DEPENDENCIES};
use crate::error::{Check, DeviceError};
use crate::handle::{ExecutableHandle, GraphHandle, NodeHandle, StreamHandle};
use crate::stream::GpuStream;

const OPERATION: &str = "make a graph";

/// An instantiated graph.
pub(crate) struct GpuGraph {
    executable: ExecutableHandle,
    context: Arc<Context>,
}

impl Replayable for GpuGraph {}

impl GpuGraph {
    /// Captures the commands on a stream of its own, and instantiates the graph.
    ///
    /// # Safety
    ///
    /// The commands are valid as long as the graph lives.
    pub unsafe fn capture(context: &Arc<Context>, nodes: &[Node]) -> Result<Self> {
        let driver = context.driver;
        let stream = GpuStream::new(context, None)?;
        let _bound = context.bind()?;

        // SAFETY: nothing else uses the stream.
        unsafe { driver.begin_capture(stream.handle(), CAPTURE_MODE_RELAXED) }.check(OPERATION)?;
        let capture = Capture {
            driver,
            stream: &stream,
        };
        // An error here is held back until the capture is ended and its graph destroyed.
        // SAFETY: the caller guarantees that the commands are valid.
        let submitted = unsafe { capture.submit_nodes(nodes) };
        let mut graph = GraphHandle::default();
        // SAFETY: the stream is capturing.
        unsafe { driver.end_capture(stream.handle(), &mut graph) }.check(OPERATION)?;

        let mut executable = ExecutableHandle::default();
        let instantiated = submitted.and_then(|()| {
            // SAFETY: the graph is alive.
            unsafe { driver.instantiate(&mut executable, graph, 0) }.check(OPERATION)
        });
        // SAFETY: the graph is ours, and the executable does not depend on it.
        let _ = unsafe { driver.destroy_graph(graph) };
        instantiated?;

        Ok(Self {
            executable,
            context: context.clone(),
        })
    }

    /// # Safety
    ///
    /// The graph's context is bound, `stream` is a live stream of it, and the duties of
    /// [`Stream::replay`] hold.
    pub unsafe fn launch(&self, stream: StreamHandle) -> Result<()> {
        // SAFETY: the executable lives as long as `self`, and the caller guarantees the rest.
        unsafe { self.context.driver.launch_graph(self.executable, stream) }.check("launch a graph")
    }
}

impl Drop for GpuGraph {
    fn drop(&mut self) {
        if let Ok(_bound) = self.context.bind() {
            // SAFETY: it is ours. If it is running, the driver releases it on completion.
            let _ = unsafe { self.context.driver.destroy_executable(self.executable) };
        }
    }
}

/// A stream that is capturing, and that no other thread uses.
struct Capture<'a> {
    driver: &'static Driver,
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
        unsafe {
            self.driver
                .update_dependencies(stream, list, count, SET_CAPTURE_DEPENDENCIES)
        }
        .check(OPERATION)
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
        unsafe {
            self.driver.capture_info(
                stream,
                &mut status,
                &mut id,
                &mut graph,
                &mut list,
                &mut count,
            )
        }
        .check(OPERATION)?;

        if count != 1 {
            return Err(DeviceError::CapturedNodes { count }.into());
        }
        // SAFETY: the list has one node, and is valid until the next call on the stream.
        Ok(unsafe { *list })
    }
}
