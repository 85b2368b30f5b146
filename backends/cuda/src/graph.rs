//! CUDA graphs, made by stream capture.
//!
//! Capture alone would chain the commands one after another. So before each command, the capture's
//! dependencies are replaced with exactly the nodes that the command must wait for.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use cudarc::driver::sys;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
use cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use cudarc::driver::sys::CUstreamUpdateCaptureDependencies_flags as UpdateFlags;
use septum_core::Result;
use septum_core::backend::{Node, Replayable, Stream};

use crate::context::Context;
use crate::driver::Handle;
use crate::error::{Check, DeviceError};

const OPERATION: &str = "make a graph";

/// An instantiated graph.
pub(crate) struct CudaGraph {
    executable: Handle<sys::CUgraphExec_st>,
    context: Arc<Context>,
}

impl Replayable for CudaGraph {}

impl CudaGraph {
    /// Captures the commands by submitting them to `stream`, and instantiates the graph.
    ///
    /// # Safety
    ///
    /// 1. `stream` is a CUDA stream of `context`, which nothing else uses.
    /// 2. The commands are valid as long as the graph lives.
    pub unsafe fn capture(
        context: &Arc<Context>,
        stream: &impl Stream,
        nodes: &[Node],
    ) -> Result<Self> {
        let _bound = context.bind()?;
        let raw_stream = stream.native().unwrap_or(0) as sys::CUstream;

        // SAFETY: the caller lends us the stream.
        unsafe { sys::cuStreamBeginCapture_v2(raw_stream, CU_STREAM_CAPTURE_MODE_RELAXED) }
            .check(OPERATION)?;
        // An error here is held back until the capture is ended and its graph destroyed.
        // SAFETY: the stream is capturing, and the caller guarantees that the commands are valid.
        let submitted = unsafe { submit_nodes(stream, raw_stream, nodes) };
        let mut graph = null_mut();
        // SAFETY: the stream is capturing, and `graph` is valid for a write.
        unsafe { sys::cuStreamEndCapture(raw_stream, &mut graph) }.check(OPERATION)?;

        let mut executable = null_mut();
        let instantiated = submitted.and_then(|()| {
            // SAFETY: the graph is alive, and `executable` is valid for a write.
            unsafe { sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0) }.check(OPERATION)
        });
        // SAFETY: the graph is ours, and the executable does not depend on it.
        let _ = unsafe { sys::cuGraphDestroy(graph) };
        instantiated?;

        Ok(Self {
            executable: Handle::new(executable),
            context: context.clone(),
        })
    }

    /// # Safety
    ///
    /// The graph's context is bound, `stream` is a live stream of it, and the duties of
    /// [`Stream::replay`] hold.
    pub unsafe fn launch(&self, stream: sys::CUstream) -> Result<()> {
        // SAFETY: the executable lives as long as `self`, and the caller guarantees the rest.
        unsafe { sys::cuGraphLaunch(self.executable.raw, stream) }.check("launch a graph")
    }
}

impl Drop for CudaGraph {
    fn drop(&mut self) {
        if let Ok(_bound) = self.context.bind() {
            // SAFETY: it is ours. If it is running, the driver releases it on completion.
            let _ = unsafe { sys::cuGraphExecDestroy(self.executable.raw) };
        }
    }
}

/// # Safety
///
/// `raw_stream` is the handle of `stream`, which is capturing, and the commands are valid.
unsafe fn submit_nodes(
    stream: &impl Stream,
    raw_stream: sys::CUstream,
    nodes: &[Node],
) -> Result<()> {
    // A command may become several of the driver's nodes. This has the last one of each command.
    let mut last_nodes: Vec<sys::CUgraphNode> = Vec::new();
    for node in nodes {
        let mut dependencies: Vec<_> = node.after.iter().map(|&index| last_nodes[index]).collect();
        // SAFETY: the dependencies are nodes of this capture, and the caller guarantees the rest.
        unsafe {
            set_dependencies(raw_stream, &mut dependencies)?;
            stream.submit(&node.command)?;
            last_nodes.push(last_captured_node(raw_stream)?);
        }
    }
    Ok(())
}

/// Makes the next captured command wait for `dependencies`, and for nothing else.
///
/// # Safety
///
/// The stream is capturing, and the nodes are of that capture.
unsafe fn set_dependencies(
    stream: sys::CUstream,
    dependencies: &mut [sys::CUgraphNode],
) -> Result<()> {
    let replace = UpdateFlags::CU_STREAM_SET_CAPTURE_DEPENDENCIES as u32;
    let list = if dependencies.is_empty() {
        null_mut()
    } else {
        dependencies.as_mut_ptr()
    };
    // SAFETY: the list has this length, and the caller guarantees the rest.
    unsafe { sys::cuStreamUpdateCaptureDependencies(stream, list, dependencies.len(), replace) }
        .check(OPERATION)
}

/// The node in which the command that was just captured ends.
///
/// # Safety
///
/// The stream is capturing, and no other thread uses it.
unsafe fn last_captured_node(stream: sys::CUstream) -> Result<sys::CUgraphNode> {
    let mut capture_status = CU_STREAM_CAPTURE_STATUS_NONE;
    let mut list = null();
    let mut count = 0;
    // SAFETY: each output is valid for a write, or is optional and null.
    let status = unsafe {
        sys::cuStreamGetCaptureInfo_v2(
            stream,
            &mut capture_status,
            null_mut(),
            null_mut(),
            &mut list,
            &mut count,
        )
    };
    status.check(OPERATION)?;

    if count != 1 {
        return Err(DeviceError::CapturedNodes { count }.into());
    }
    // SAFETY: the list has one node, and is valid until the next call on the stream.
    Ok(unsafe { *list })
}
