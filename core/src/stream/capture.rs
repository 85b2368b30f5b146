//! The commands that are captured while a graph is being recorded.

use std::any::Any;
use std::sync::Arc;

use crate::backend::Command;
use crate::order::Access;
use crate::status::KernelFailures;

/// A graph that is being recorded.
pub(crate) struct Capture {
    /// The indices of its streams. A stream is in at most one capture.
    pub streams: Vec<usize>,
    /// What was queued on them so far.
    pub commands: Vec<CapturedCommand>,
}

/// A command as it was queued.
pub(crate) struct CapturedCommand {
    pub label: &'static str,
    /// `None` for host code, which cannot be run twice, and for a launch that prints.
    pub command: Option<Command>,
    /// How the kernel fails, if the command is a launch that can fail.
    pub fallible_kernel: Option<Arc<KernelFailures>>,
    pub accesses: Vec<Access>,
    /// Keeps its buffers alive.
    pub _buffers: Vec<Arc<dyn Any + Send + Sync>>,
}

impl CapturedCommand {
    /// Whether the two must keep their order.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let conflicts = |own: &Access| other.accesses.iter().any(|other| own.conflicts_with(other));
        self.accesses.iter().any(conflicts)
    }
}
