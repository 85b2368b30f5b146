//! CUDA graphs. The commands are captured from a private stream, each behind exactly the nodes that it must wait for.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use cudarc::driver::sys;
use septum_core::Result;
use septum_core::backend::{Node, Replayable, Stream};

use crate::context::{Check, Context, Handle};
use crate::stream::CudaStream;

const DOING: &str = "make a graph";

pub(crate) struct CudaGraph {
    pub executable: Handle<sys::CUgraphExec_st>,
    context: Arc<Context>,
}

impl Replayable for CudaGraph {}

impl CudaGraph {
    /// # Safety
    ///
    /// The commands are valid as long as the graph lives.
    pub unsafe fn new(context: &Arc<Context>, nodes: &[Node]) -> Result<Self> {
        let stream = CudaStream::new(context, None)?;
        let (handle, mut graph, mut executable) = (
            stream.native().unwrap_or(0) as sys::CUstream,
            null_mut(),
            null_mut(),
        );
        // SAFETY: the stream is ours, the capture is ended on every path, and the graph is not used after it is destroyed.
        unsafe {
            sys::cuStreamBeginCapture_v2(
                handle,
                sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED,
            )
            .check(DOING)?;
            let captured = capture(&stream, handle, nodes);
            sys::cuStreamEndCapture(handle, &mut graph).check(DOING)?;
            let made = captured.and_then(|()| {
                sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).check(DOING)
            });
            let _ = sys::cuGraphDestroy(graph);
            made.map(|()| Self {
                executable: Handle(executable),
                context: context.clone(),
            })
        }
    }
}

/// # Safety
///
/// The stream is capturing, and the commands are valid.
unsafe fn capture(stream: &CudaStream, handle: sys::CUstream, nodes: &[Node]) -> Result<()> {
    const REPLACE: u32 =
        sys::CUstreamUpdateCaptureDependencies_flags::CU_STREAM_SET_CAPTURE_DEPENDENCIES as u32;
    // A command may become several of the driver's nodes. This has the last of each.
    let mut ends: Vec<sys::CUgraphNode> = Vec::new();
    for node in nodes {
        let mut after: Vec<_> = node.after.iter().map(|&earlier| ends[earlier]).collect();
        let (mut status, mut last, mut count) = (
            sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE,
            null(),
            0,
        );
        // SAFETY: the caller's duties. The driver's list is read before the next call on the stream.
        unsafe {
            let first = if after.is_empty() {
                null_mut()
            } else {
                after.as_mut_ptr()
            };
            sys::cuStreamUpdateCaptureDependencies(handle, first, after.len(), REPLACE)
                .check(DOING)?;
            stream.submit(&node.command)?;
            sys::cuStreamGetCaptureInfo_v2(
                handle,
                &mut status,
                null_mut(),
                null_mut(),
                &mut last,
                &mut count,
            )
            .check(DOING)?;
            if count != 1 {
                septum_core::bail!(
                    Backend,
                    "CUDA cannot {DOING}: a command ended in {count} nodes"
                );
            }
            ends.push(*last);
        }
    }
    Ok(())
}

impl Drop for CudaGraph {
    fn drop(&mut self) {
        if self.context.bind().is_ok() {
            // SAFETY: it is ours. If it is running, the driver releases it on completion.
            let _ = unsafe { sys::cuGraphExecDestroy(self.executable.0) };
        }
    }
}
