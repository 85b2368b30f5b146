//! Commands that were recorded once, and are replayed with whatever their buffers hold then.

use std::fmt;

use septum_lang::abi::RECORDS;

use super::Stream;
use super::capture::{Capture, CapturedCommand};
use super::error::GraphError;
use super::graph_part::{GraphPart, Shape};
use super::work::Work;
use crate::{Device, Result};

/// The most commands in a graph.
const MAX_COMMANDS: usize = 10_000;
/// A replay takes a status record for each launch that can fail, so a graph with more than this
/// many is replayed in parts. Several of those fit the table at once.
const MAX_FALLIBLE_PER_PART: usize = RECORDS / 4;

/// Commands from [`Device::record_graph`], for [`Stream::replay`]. It keeps their buffers alive.
pub struct Graph {
    parts: Vec<GraphPart>,
    /// They keep the buffers.
    commands: Vec<CapturedCommand>,
    device: Device,
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.commands.iter().map(|command| command.label);
        f.debug_list().entries(labels).finish()
    }
}

/// Ends a capture when it is dropped, so also if the recording fails or panics.
struct CaptureGuard<'a> {
    /// One of the streams that are captured, until the capture has ended.
    stream: Option<&'a Stream>,
}

impl<'a> CaptureGuard<'a> {
    fn begin(device: &Device, streams: &[&'a Stream]) -> Result<Self> {
        let mut state = device.shared.lock()?;
        let is_available = |stream: &&Stream| {
            stream.device() == device && state.capture_of(stream.index()).is_none()
        };
        if streams.is_empty() || !streams.iter().all(is_available) {
            return Err(GraphError::InvalidStreams.into());
        }

        state.captures.push(Capture {
            streams: streams.iter().map(|stream| stream.index()).collect(),
            commands: Vec::new(),
        });
        Ok(Self {
            stream: Some(streams[0]),
        })
    }

    /// Returns the captured commands, or none if the capture has ended already.
    fn end(&mut self) -> Result<Vec<CapturedCommand>> {
        let Some(stream) = self.stream.take() else {
            return Ok(Vec::new());
        };
        let mut state = stream.shared().lock()?;
        Ok(match state.capture_of(stream.index()) {
            Some(index) => state.captures.swap_remove(index).commands,
            None => Vec::new(),
        })
    }
}

impl Drop for CaptureGuard<'_> {
    fn drop(&mut self) {
        drop(self.end());
    }
}

impl Device {
    /// Runs `work`, and keeps the launches, copies and fills that it queues on `streams`: at most
    /// 10,000.
    ///
    /// They run this once as usual. In a replay, those that touch the same memory keep their order,
    /// and so do the launches behind a kernel that can fail, as one with checks can. The others may
    /// run side by side. Host callbacks and kernels that print cannot be recorded.
    ///
    /// ```
    /// # use septum_cpu as _;
    /// # let device = septum_core::Device::open(&Default::default())?;
    /// let stream = device.stream("main")?;
    /// let from = stream.upload("from", &[1_u8])?;
    /// let to = stream.alloc("to", 1)?;
    /// let graph = device.record_graph(&[&stream], || stream.copy(&from, &to))?;
    /// stream.write(&from, &[2])?;
    /// // SAFETY: the graph has no kernel.
    /// unsafe { stream.replay(&graph) }?;
    /// assert_eq!(stream.read(&to)?, [2]);
    /// # Ok::<(), septum_core::Error>(())
    /// ```
    pub fn record_graph(
        &self,
        streams: &[&Stream],
        work: impl FnOnce() -> Result<()>,
    ) -> Result<Graph> {
        self.record(streams, Shape::Branching, work)
    }

    /// Like [`Device::record_graph`], but a replay runs the commands one after another. Such a
    /// graph is quicker to launch, and suits a program that replays several at once.
    pub fn record_chain(
        &self,
        stream: &Stream,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<Graph> {
        self.record(&[stream], Shape::Chain, work)
    }

    fn record(
        &self,
        streams: &[&Stream],
        shape: Shape,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<Graph> {
        let mut capture = CaptureGuard::begin(self, streams)?;
        work()?;
        let commands = capture.end()?;
        if commands.len() > MAX_COMMANDS {
            let error = GraphError::TooManyCommands {
                count: commands.len(),
                limit: MAX_COMMANDS,
            };
            return Err(error.into());
        }

        let mut parts = Vec::new();
        let mut rest = commands.as_slice();
        while !rest.is_empty() {
            let mut fallible = (0..rest.len()).filter(|&at| rest[at].fallible_kernel.is_some());
            let end = fallible.nth(MAX_FALLIBLE_PER_PART).unwrap_or(rest.len());
            // SAFETY: the graph keeps the commands, and drops its parts first.
            parts.push(unsafe { GraphPart::new(self, &rest[..end], shape) }?);
            rest = &rest[end..];
        }
        Ok(Graph {
            parts,
            commands,
            device: self.clone(),
        })
    }
}

impl Stream {
    /// Queues a graph's commands again. On CUDA that is one launch of a CUDA graph, unless the
    /// commands are timed.
    ///
    /// # Safety
    ///
    /// Each kernel that is not [safe](crate::Kernel::is_safe) stays inside its spans with what the
    /// buffers hold now, as for [`Stream::launch`].
    pub unsafe fn replay(&self, graph: &Graph) -> Result<()> {
        if graph.device != *self.device() {
            let stream = self.name().to_owned();
            return Err(GraphError::OtherDevice { stream }.into());
        }
        for part in &graph.parts {
            self.enqueue("graph", &part.accesses, Work::Graph(part))?;
        }
        Ok(())
    }
}
