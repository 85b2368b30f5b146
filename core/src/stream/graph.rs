//! Commands that were recorded once, and are replayed with whatever their buffers hold then.

use std::any::Any;
use std::sync::Arc;

use septum_lang::Descriptor;

use super::{Access, Stream, Work};
use crate::backend::{Command, Node, Replayable};
use crate::order::Mode;
use crate::{Device, Result, bail};

/// The most commands in a graph.
const MAX_NODES: usize = 10_000;

/// A command as it was queued.
pub(crate) struct Taped {
    pub label: &'static str,
    /// `None` for host code, which cannot be run twice.
    pub command: Option<Command>,
    pub fallible: Option<Arc<Descriptor>>,
    pub accesses: Vec<Access>,
    /// Keeps its buffers alive.
    pub _buffers: Vec<Arc<dyn Any + Send + Sync>>,
}

/// Commands from [`Device::record_graph`], for [`Stream::replay`]. It keeps their buffers alive.
pub struct Graph {
    pub(super) nodes: Vec<Node>,
    /// The backend's own form, if it has one.
    pub(super) native: Option<Box<dyn Replayable>>,
    /// Of all commands, each once.
    accesses: Vec<Access>,
    taped: Vec<Taped>,
    device: Device,
}

impl std::fmt::Debug for Graph {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list()
            .entries(self.taped.iter().map(|taped| taped.label))
            .finish()
    }
}

/// Takes the tape off its streams, also if the recording panics.
struct Recording<'a>(&'a [&'a Stream]);

impl Recording<'_> {
    fn end(&self) -> Result<Vec<Taped>> {
        let mut state = self.0[0].device().0.lock()?;
        let at = state
            .tapes
            .iter()
            .position(|(streams, _)| streams.contains(&self.0[0].0.index));
        Ok(at
            .map(|at| state.tapes.swap_remove(at).1)
            .unwrap_or_default())
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        drop(self.end());
    }
}

impl Device {
    /// Runs `work`, and keeps the launches, copies and fills that it queues on `streams`: at most 10,000.
    ///
    /// They run this once as usual. In a replay, those that touch the same memory keep their order, and the others may
    /// run side by side. Host callbacks cannot be recorded.
    ///
    /// ```
    /// # use septum_cpu as _;
    /// # let device = septum_core::Device::open(&Default::default())?;
    /// let stream = device.stream("main")?;
    /// let (from, to) = (stream.upload("from", &[1_u8])?, stream.alloc("to", 1)?);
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
        let indices: Vec<usize> = streams.iter().map(|stream| stream.0.index).collect();
        let mut state = self.0.lock()?;
        let is_recorded =
            |index: &usize| state.tapes.iter().any(|(others, _)| others.contains(index));
        if streams.is_empty()
            || streams.iter().any(|stream| stream.device() != self)
            || indices.iter().any(is_recorded)
        {
            bail!(
                InvalidArgument,
                "a graph is recorded on one or more streams of its device, which no other is being recorded on"
            );
        }
        state.tapes.push((indices, Vec::new()));
        drop(state);
        let recording = Recording(streams);
        let taped = work().and_then(|()| recording.end())?;
        if taped.len() > MAX_NODES {
            bail!(
                InvalidArgument,
                "a graph has at most {MAX_NODES} commands, and {} were queued",
                taped.len()
            );
        }
        let nodes = nodes(&taped)?;
        let mut accesses: Vec<Access> = taped
            .iter()
            .flat_map(|taped| taped.accesses.iter().cloned())
            .collect();
        let key = |access: &Access| {
            (
                access.block,
                access.range.start,
                access.range.end,
                access.mode as u8,
            )
        };
        accesses.sort_by_key(key);
        accesses.dedup_by_key(|access| key(access));
        let can_fail = taped.iter().any(|taped| taped.fallible.is_some());
        // SAFETY: the commands were checked when they were queued, and the graph keeps their memory.
        let native = if can_fail || nodes.is_empty() {
            None
        } else {
            unsafe { self.0.backend.instantiate(&nodes) }?
        };
        Ok(Graph {
            nodes,
            native,
            accesses,
            taped,
            device: self.clone(),
        })
    }
}

/// Each command with the earlier ones that it conflicts with, less those that it follows anyway.
fn nodes(taped: &[Taped]) -> Result<Vec<Node>> {
    let conflict = |one: &Access, other: &Access| {
        let overlap = one.block == other.block
            && one.range.start < other.range.end
            && other.range.start < one.range.end;
        overlap && (one.mode, other.mode) != (Mode::Read, Mode::Read)
    };
    let (mut nodes, mut ancestors): (Vec<Node>, Vec<Vec<bool>>) = (Vec::new(), Vec::new());
    for (at, own) in taped.iter().enumerate() {
        let Some(command) = own.command.clone() else {
            bail!(
                Unsupported,
                "`{}` runs on the host or is a graph itself, so it cannot be in a graph",
                own.label
            );
        };
        let (mut after, mut follows) = (Vec::new(), vec![false; at]);
        for earlier in (0..at).rev() {
            if !follows[earlier]
                && own.accesses.iter().any(|one| {
                    taped[earlier]
                        .accesses
                        .iter()
                        .any(|other| conflict(one, other))
                })
            {
                after.push(earlier);
                follows
                    .iter_mut()
                    .zip(&ancestors[earlier])
                    .for_each(|(follows, inherited)| *follows |= inherited);
                follows[earlier] = true;
            }
        }
        nodes.push(Node { command, after });
        ancestors.push(follows);
    }
    Ok(nodes)
}

impl Stream {
    /// Queues a graph's commands again. On CUDA that is one launch of a CUDA graph, unless one of its kernels can fail,
    /// work before it still may, or the timers are on.
    ///
    /// # Safety
    ///
    /// Each kernel stays inside its spans with what the buffers hold now, as for [`Stream::launch`].
    pub unsafe fn replay(&self, graph: &Graph) -> Result<()> {
        if graph.device != *self.device() {
            bail!(
                InvalidArgument,
                "the graph was recorded on another device than that of stream `{}`",
                self.name()
            );
        }
        if !self.device().0.timers.is_on()
            && graph.taped.iter().all(|taped| taped.fallible.is_none())
        {
            return self.enqueue("graph", &graph.accesses, Work::Graph(graph));
        }
        graph
            .taped
            .iter()
            .zip(&graph.nodes)
            .try_for_each(|(taped, node)| {
                self.enqueue(
                    taped.label,
                    &taped.accesses,
                    Work::Device(&mut node.command.clone(), taped.fallible.as_ref()),
                )
            })
    }
}
