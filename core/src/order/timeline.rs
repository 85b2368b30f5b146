//! What `core` remembers of one stream.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Acquire};

use super::clock::{SyncPoint, VectorClock};
use super::raw_stream::RawStream;
use crate::backend;
use crate::status::ErrorDeps;

/// How many checkpoints and waits a stream gathers before we ask the device which have completed.
const GATHERED_PER_POLL: usize = 64;

/// A point that has a device event, and so can be waited for.
#[derive(Clone)]
pub(crate) struct Checkpoint {
    pub point: SyncPoint,
    pub event: Arc<dyn backend::Event>,
    /// The last command before it, not counting waits.
    pub label: &'static str,
}

/// A command that makes its stream wait.
pub(crate) struct QueuedWait {
    pub sequence: u64,
    pub target: WaitTarget,
}

pub(crate) enum WaitTarget {
    Stream {
        point: SyncPoint,
        /// The other stream's last command before that point.
        label: &'static str,
    },
    Gate {
        name: String,
        is_open: Arc<AtomicBool>,
    },
}

impl QueuedWait {
    pub fn is_closed_gate(&self) -> bool {
        matches!(&self.target, WaitTarget::Gate { is_open, .. } if !is_open.load(Acquire))
    }
}

/// Who owns a timeline's backend stream, and whether the user still has a handle of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ownership {
    /// septum created it.
    Owned,
    /// Another library created it.
    Adopted,
    /// Once its work has finished, the timeline and its backend stream can serve a new stream.
    OwnedAndDropped,
    /// The timeline can be reused, but its backend stream is no longer ours to touch.
    AdoptedAndDropped,
}

pub(crate) struct Timeline {
    pub name: Arc<str>,
    pub raw: Arc<RawStream>,
    pub ownership: Ownership,
    /// The end of the latest command.
    pub tail: SyncPoint,
    /// The latest command, not counting waits.
    pub label: &'static str,
    /// The commands whose failure would make the stream skip its next command.
    pub error_deps: ErrorDeps,
    /// Those not known to have finished, in order. There is one before each wait and each host
    /// callback, so that waiting for earlier work never means waiting for what the stream itself
    /// waits for.
    pub checkpoints: VecDeque<Checkpoint>,
    /// Those not known to have finished, in order.
    pub waits: VecDeque<QueuedWait>,
    /// The status records of the latest launches, whose copy to the host is not queued yet.
    pub unfetched_records: Range<usize>,
    /// How many checkpoints and waits were added since the last poll.
    gathered: usize,
}

impl Timeline {
    pub fn new(index: usize, name: &str, raw: Arc<RawStream>, ownership: Ownership) -> Self {
        Self {
            name: name.into(),
            raw,
            ownership,
            tail: SyncPoint {
                stream: index,
                sequence: 0,
                upstream: None,
            },
            label: "its start",
            error_deps: ErrorDeps::default(),
            checkpoints: VecDeque::new(),
            waits: VecDeque::new(),
            unfetched_records: 0..0,
            gathered: 0,
        }
    }

    pub fn mark_dropped(&mut self) {
        self.ownership = match self.ownership {
            Ownership::Owned => Ownership::OwnedAndDropped,
            _ => Ownership::AdoptedAndDropped,
        };
    }

    #[inline]
    pub fn is_dropped(&self) -> bool {
        matches!(
            self.ownership,
            Ownership::OwnedAndDropped | Ownership::AdoptedAndDropped
        )
    }

    /// Keeps a checkpoint that was just recorded, unless there is one at its point already.
    pub fn add_checkpoint(&mut self, checkpoint: Checkpoint) {
        if self.checkpoint(checkpoint.point.sequence).is_none() {
            self.checkpoints.push_back(checkpoint);
            self.gathered += 1;
        }
    }

    /// The earliest checkpoint that covers command `sequence`.
    pub fn checkpoint(&self, sequence: u64) -> Option<&Checkpoint> {
        let index = self
            .checkpoints
            .partition_point(|checkpoint| checkpoint.point.sequence < sequence);
        self.checkpoints.get(index)
    }

    /// Whether it is time to poll the stream, so that a program which never waits does not gather
    /// events without end. The count then starts again.
    pub fn take_poll_request(&mut self) -> bool {
        let held = self.checkpoints.len() + self.waits.len();
        let is_due = self.gathered.min(held) >= GATHERED_PER_POLL;
        if is_due {
            self.gathered = 0;
        }
        is_due
    }

    /// Counts a wait as a command.
    pub fn push_wait(&mut self, target: WaitTarget) {
        self.gathered += 1;
        self.tail.sequence += 1;
        self.waits.push_back(QueuedWait {
            sequence: self.tail.sequence,
            target,
        });
    }

    /// Whether the latest command is a wait.
    pub fn ends_in_wait(&self) -> bool {
        let last = self.waits.back();
        last.is_some_and(|wait| wait.sequence == self.tail.sequence)
    }

    /// Records that later commands come after `point`.
    pub fn order_after(&mut self, point: &SyncPoint) {
        let upstream = self.tail.upstream.get_or_insert_default();
        Arc::make_mut(upstream).join(point);
    }

    /// Forgets the checkpoints and the waits that have finished.
    #[inline]
    pub fn prune(&mut self, finished: &VectorClock) {
        while let Some(checkpoint) = self.checkpoints.front()
            && finished.covers(&checkpoint.point)
        {
            self.checkpoints.pop_front();
        }
        while let Some(wait) = self.waits.front()
            && wait.sequence <= finished.get(self.tail.stream)
        {
            self.waits.pop_front();
        }
    }
}
