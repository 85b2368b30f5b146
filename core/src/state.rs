//! All that changes as commands are queued, behind a device's one lock. Nobody waits for the device while holding it.

use std::sync::Arc;

use crate::Result;
use crate::backend::Timing;
use crate::memory::Memory;
use crate::order::{Checkpoint, Clock, Hold, Holder, Outlet, Owner, Point, Timeline};
use crate::status::{StatusTable, Taint, Tickets};

/// How many checkpoints a stream gathers before we ask the device which of them have completed.
const CHECKPOINTS_PER_POLL: usize = 64;
/// How many dropped streams may stand unsynchronised before one that has merely finished is reused.
const MAX_ABANDONED: usize = 64;

/// It shares no cache line with its lock, which other threads keep trying.
#[repr(align(128))]
pub(crate) struct State {
    pub timelines: Vec<Timeline>,
    /// What the program has waited for on the host. Strict ordering goes by this.
    pub synchronized: Clock,
    /// What is known to have finished, by whatever means. It covers `synchronized`.
    pub finished: Clock,
    pub memory: Memory,
    pub tickets: Tickets,
    pub status: Arc<StatusTable>,
    /// A failure that nobody has been told of, from a dropped stream whose timeline a new one took over.
    pub orphaned: Taint,
    /// For each graph that is being recorded, its streams and its commands so far.
    pub tapes: Vec<(Vec<usize>, Vec<crate::stream::Taped>)>,
}

impl State {
    pub fn new(memory: Memory, status: Arc<StatusTable>) -> Self {
        let (synchronized, finished) = Default::default();
        Self {
            timelines: Vec::new(),
            synchronized,
            finished,
            memory,
            tickets: Tickets::default(),
            status,
            orphaned: Taint::default(),
            tapes: Vec::new(),
        }
    }

    /// A timeline that a new stream can take over, with its native stream and its sequence numbers.
    pub fn spare_timeline(&mut self, owner: Owner) -> Result<Option<usize>> {
        let spare = |state: &Self, clock: &Clock| {
            state
                .timelines
                .iter()
                .position(|timeline| timeline.owner == owner && clock.covers(&timeline.tail))
        };
        let found = spare(self, &self.synchronized);
        if found.is_some()
            || self
                .timelines
                .iter()
                .filter(|timeline| timeline.owner == owner)
                .count()
                < MAX_ABANDONED
        {
            return Ok(found);
        }
        self.poll()?;
        Ok(spare(self, &self.finished))
    }

    /// Gives a stream a timeline: the one at `spare`, or a new one.
    pub fn open_timeline(
        &mut self,
        spare: Option<usize>,
        name: &str,
        outlet: Arc<Outlet>,
        owner: Owner,
    ) -> usize {
        if let Some(left) = spare
            .map(|spare| &self.timelines[spare].taint)
            .filter(|left| self.status.check(left).is_err())
            && self.orphaned.is_clean()
        {
            self.orphaned = left.clone();
        }
        let index = spare.unwrap_or(self.timelines.len());
        let mut timeline = Timeline::new(index, name, outlet, owner);
        match spare {
            Some(_) => {
                // The new stream's verdicts will not stand for the old one's, so those must be known.
                self.collect_tickets();
                timeline.tail.sequence = self.timelines[index].tail.sequence;
                self.timelines[index] = timeline;
            }
            None => self.timelines.push(timeline),
        }
        index
    }

    pub fn tails(&self) -> Vec<Point> {
        self.timelines
            .iter()
            .map(|timeline| timeline.tail.clone())
            .collect()
    }

    #[inline]
    pub fn note_finished(&mut self, point: &Point) {
        self.finished.join(point);
        self.timelines[point.stream].prune(&self.finished);
    }

    #[inline]
    pub fn note_synchronized(&mut self, point: &Point) {
        self.synchronized.join(point);
        self.note_finished(point);
    }

    /// An event to wait for `point` with, unless it is known to have finished.
    pub fn checkpoint(&mut self, point: &Point) -> Result<Option<Checkpoint>> {
        if self.finished.covers(point) {
            return Ok(None);
        }
        self.timelines[point.stream]
            .checkpoint(point.sequence)
            .map(Some)
    }

    /// Records an event at the end of a stream.
    pub fn record(&mut self, stream: usize, timing: Timing) -> Result<Checkpoint> {
        self.trim(stream)?;
        self.timelines[stream].record(timing)
    }

    /// Puts a checkpoint at the end of a stream that is about to wait.
    pub fn seal(&mut self, stream: usize) -> Result<()> {
        self.trim(stream)?;
        let timeline = &self.timelines[stream];
        let tail = timeline.tail.clone();
        // Nothing ever waits for a wait alone, so waits in a row need no checkpoints between them.
        if timeline
            .holds
            .back()
            .is_none_or(|hold| hold.sequence != tail.sequence)
        {
            self.checkpoint(&tail)?;
        }
        Ok(())
    }

    /// Keeps a program that never synchronises from gathering events without end.
    fn trim(&mut self, stream: usize) -> Result<()> {
        let timeline = &mut self.timelines[stream];
        timeline.prune(&self.finished);
        let gathered = timeline.checkpoints.len().max(timeline.holds.len());
        if gathered % CHECKPOINTS_PER_POLL == CHECKPOINTS_PER_POLL - 1 {
            self.poll_stream(stream)
        } else {
            Ok(())
        }
    }

    /// Makes a stream wait on the device. Whether that counts as ordering is for the caller to say.
    pub fn queue_wait(&mut self, stream: usize, checkpoint: &Checkpoint) -> Result<()> {
        self.seal(stream)?;
        self.timelines[stream]
            .outlet
            .get()
            .wait(&checkpoint.event)?;
        self.note_hold(stream, Holder::Stream(checkpoint.clone()));
        Ok(())
    }

    pub fn note_hold(&mut self, stream: usize, by: Holder) {
        let timeline = &mut self.timelines[stream];
        timeline.tail.sequence += 1;
        timeline.holds.push_back(Hold {
            sequence: timeline.tail.sequence,
            by,
        });
    }

    /// Asks the device how far each stream has come, without waiting.
    pub fn poll(&mut self) -> Result<()> {
        (0..self.timelines.len()).try_for_each(|stream| self.poll_stream(stream))
    }

    pub fn poll_stream(&mut self, stream: usize) -> Result<()> {
        self.timelines[stream].prune(&self.finished);
        while !self.finished.covers(&self.timelines[stream].tail) {
            let next = self.timelines[stream].checkpoint(self.finished.get(stream) + 1)?;
            if !next.event.is_complete()? {
                break;
            }
            self.note_finished(&next.point);
        }
        Ok(())
    }

    /// Whether `point` comes after a gate that is closed, so that waiting for it might never end.
    pub fn is_gated(&self, point: &Point) -> bool {
        self.timelines.iter().enumerate().any(|(stream, timeline)| {
            timeline
                .holds
                .iter()
                .any(|hold| hold.is_closed_gate() && point.follows(stream, hold.sequence))
        })
    }

    /// Takes back the records of the commands that have finished.
    pub fn collect_tickets(&mut self) {
        let tails = || {
            self.timelines
                .iter()
                .map(|timeline| timeline.tail.clone())
                .collect()
        };
        self.tickets.collect(&self.status, &self.finished, tails);
    }

    /// The end of a stream, and the failures that reach it.
    #[inline]
    pub fn tail(&self, stream: usize) -> (Point, Taint) {
        let timeline = &self.timelines[stream];
        (timeline.tail.clone(), timeline.taint.clone())
    }
}
