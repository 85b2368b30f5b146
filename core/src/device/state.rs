//! All that changes as commands are queued. It is plain data behind the device's lock, under which
//! no backend is called and no user code runs.

use std::sync::Arc;

use super::submit::Action;
use crate::memory::Allocator;
use crate::order::{Ownership, RawStream, SyncPoint, Timeline, VectorClock, WaitTarget};
use crate::status::{ErrorDeps, StatusTable, Tickets};
use crate::stream::Capture;

/// The index of the stream that `core` keeps for its own commands.
pub(crate) const SERVICE_STREAM: usize = 0;

/// How many dropped streams may stay unsynchronised before one that has merely finished is reused.
const MAX_DROPPED_STREAMS: usize = 64;

/// The alignment keeps it off the cache line of its lock, which other threads keep trying.
#[repr(align(128))]
pub(crate) struct State {
    /// One for each stream. A stream is known by its index here.
    pub timelines: Vec<Timeline>,
    /// What the program has waited for on the host. Strict ordering goes by this.
    pub synchronized: VectorClock,
    /// What is known to have finished, by whatever means. It covers `synchronized`.
    pub finished: VectorClock,
    pub allocator: Allocator,
    pub tickets: Tickets,
    pub status_table: Arc<StatusTable>,
    /// The failure of a dropped stream whose timeline was reused before anyone saw the error.
    pub unreported_failure: ErrorDeps,
    /// The graphs that are being recorded.
    pub captures: Vec<Capture>,
}

/// The end of a stream at some moment, and the commands whose failure a wait for it reports.
pub(crate) struct StreamTail {
    pub point: SyncPoint,
    pub error_deps: ErrorDeps,
}

impl State {
    pub fn new(allocator: Allocator, status_table: Arc<StatusTable>) -> Self {
        Self {
            timelines: Vec::new(),
            synchronized: VectorClock::default(),
            finished: VectorClock::default(),
            allocator,
            tickets: Tickets::default(),
            status_table,
            unreported_failure: ErrorDeps::default(),
            captures: Vec::new(),
        }
    }

    /// The timeline of a dropped stream that a new one can take over, with its backend stream and
    /// its sequence numbers.
    pub fn reusable_timeline(&self, ownership: Ownership) -> Option<usize> {
        let clock = if self.has_many_dropped(ownership) {
            &self.finished
        } else {
            &self.synchronized
        };
        self.timelines
            .iter()
            .position(|timeline| timeline.ownership == ownership && clock.covers(&timeline.tail))
    }

    /// Whether so many dropped streams are unsynchronised that one which has merely finished will
    /// do.
    pub fn has_many_dropped(&self, ownership: Ownership) -> bool {
        let dropped = self
            .timelines
            .iter()
            .filter(|timeline| timeline.ownership == ownership);
        dropped.count() >= MAX_DROPPED_STREAMS
    }

    /// Gives a stream the timeline at `reused`, or a new one, and returns its index.
    pub fn open_timeline(
        &mut self,
        reused: Option<usize>,
        name: &str,
        raw: Arc<RawStream>,
        ownership: Ownership,
    ) -> usize {
        let Some(index) = reused else {
            let index = self.timelines.len();
            self.timelines
                .push(Timeline::new(index, name, raw, ownership));
            return index;
        };

        let old_deps = &self.timelines[index].error_deps;
        if self.status_table.check(old_deps).is_err() && self.unreported_failure.is_empty() {
            self.unreported_failure = old_deps.clone();
        }
        // The new stream's statuses will not include the old one's, so resolve those now.
        self.reclaim_tickets();

        let mut timeline = Timeline::new(index, name, raw, ownership);
        timeline.tail.sequence = self.timelines[index].tail.sequence;
        self.timelines[index] = timeline;
        index
    }

    #[inline]
    pub fn tail(&self, stream: usize) -> StreamTail {
        let timeline = &self.timelines[stream];
        StreamTail {
            point: timeline.tail.clone(),
            error_deps: timeline.error_deps.clone(),
        }
    }

    #[inline]
    pub fn mark_finished(&mut self, point: &SyncPoint) {
        self.finished.join(point);
        self.timelines[point.stream].prune(&self.finished);
    }

    #[inline]
    pub fn mark_synchronized(&mut self, point: &SyncPoint) {
        self.synchronized.join(point);
        self.mark_finished(point);
    }

    /// Has the status records of a stream's latest launches copied to the host. This comes before
    /// each event and each wait of the host's, so a command that is known to have finished has its
    /// record there.
    #[inline]
    pub fn fetch_records(&mut self, stream: usize, actions: &mut Vec<Action>) {
        let unfetched = &mut self.timelines[stream].unfetched_records;
        if unfetched.start != unfetched.end {
            let records = std::mem::take(unfetched);
            actions.push(Action::Submit(self.status_table.download(records)));
        }
    }

    /// Puts a checkpoint at the end of a stream that is about to wait, or to call the host.
    pub fn checkpoint_before_wait(&mut self, stream: usize, actions: &mut Vec<Action>) {
        self.fetch_records(stream, actions);

        let timeline = &mut self.timelines[stream];
        timeline.prune(&self.finished);
        let tail = &timeline.tail;
        let has_checkpoint = timeline.checkpoint(tail.sequence).is_some();
        // Nothing ever waits for a wait alone, so waits in a row need no checkpoints between them.
        if !has_checkpoint && !timeline.ends_in_wait() && !self.finished.covers(tail) {
            actions.push(Action::Checkpoint {
                point: tail.clone(),
                label: timeline.label,
            });
        }
    }

    /// Counts a wait of `stream` for `point`. The caller has the backend queue it after `actions`,
    /// and decides whether it counts as ordering.
    pub fn add_wait(&mut self, stream: usize, point: &SyncPoint, actions: &mut Vec<Action>) {
        self.checkpoint_before_wait(stream, actions);

        let other = &self.timelines[point.stream];
        let checkpoint = other.checkpoint(point.sequence);
        let target = WaitTarget::Stream {
            point: point.clone(),
            label: checkpoint.map_or(other.label, |checkpoint| checkpoint.label),
        };
        self.timelines[stream].push_wait(target);
    }

    /// Whether every command is known to have finished.
    pub fn is_idle(&self) -> bool {
        self.timelines
            .iter()
            .all(|timeline| self.finished.covers(&timeline.tail))
    }

    /// Whether `point` comes after a gate that is closed, so that waiting for it might never end.
    pub fn is_gated(&self, point: &SyncPoint) -> bool {
        for (stream, timeline) in self.timelines.iter().enumerate() {
            for wait in &timeline.waits {
                if wait.is_closed_gate() && point.follows(stream, wait.sequence) {
                    return true;
                }
            }
        }
        false
    }

    /// Whether `point` may be unfinished, and no closed gate keeps a wait for it from ending.
    pub fn is_worth_awaiting(&self, point: &SyncPoint) -> bool {
        !self.finished.covers(point) && !self.is_gated(point)
    }

    /// Whether any stream is held up by a gate that is closed.
    pub fn has_gated_stream(&self) -> bool {
        self.timelines
            .iter()
            .any(|timeline| self.is_gated(&timeline.tail))
    }

    /// Frees the status records of the commands that have finished.
    pub fn reclaim_tickets(&mut self) {
        self.tickets.reclaim(&self.status_table, &self.finished);
    }

    /// The index of the capture that records this stream's commands, if there is one.
    #[inline]
    pub fn capture_of(&self, stream: usize) -> Option<usize> {
        self.captures
            .iter()
            .position(|capture| capture.streams.contains(&stream))
    }
}
