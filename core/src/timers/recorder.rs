//! Gathers timestamps as commands are queued, and turns them into intervals once the commands have
//! finished.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::report::{Interval, Kind, Row, TimerReport};
use super::steps::StepCopies;
use crate::Result;
use crate::backend::{Command, Event};

/// The most intervals that a report keeps for its trace. Its totals count them all.
const MAX_INTERVALS: usize = 1 << 20;
/// How many measurements gather before we ask the device which of them have completed.
const PENDING_PER_POLL: usize = 256;

/// One moment on both the host's and the device's clock, which all intervals count from.
#[derive(Clone)]
pub(super) struct Epoch {
    pub instant: Instant,
    pub event: Arc<dyn Event>,
}

/// The events before and after some work on one stream.
pub(super) struct EventPair {
    pub start: Arc<dyn Event>,
    pub end: Arc<dyn Event>,
}

/// A measurement on the device whose times have not been read yet.
pub(super) struct PendingInterval {
    pub interval: Interval,
    /// One pair for each stream that it spans.
    pub events: Vec<EventPair>,
}

impl PendingInterval {
    fn has_ended(&self, is_complete: impl Fn(&dyn Event) -> Result<bool>) -> Result<bool> {
        for pair in &self.events {
            if !is_complete(&*pair.end)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The interval from the first start to the last end.
    fn read(self, epoch: &Epoch) -> Result<Interval> {
        let mut interval = self.interval;
        let mut first_start = Duration::MAX;
        let mut last_end = Duration::ZERO;
        for EventPair { start, end } in &self.events {
            // The duration is measured by itself, since a GPU gives times as `f32`, and the
            // difference of two long ones would be imprecise.
            let since_epoch = start.elapsed_since(&*epoch.event)?;
            let duration = end.elapsed_since(&**start)?;
            first_start = first_start.min(since_epoch);
            last_end = last_end.max(since_epoch + duration);
            interval.cpu_time += end.cpu_time_since(&**start);
        }
        interval.start = first_start.min(last_end);
        interval.duration = last_end.saturating_sub(first_start);
        Ok(interval)
    }
}

/// All that was measured since the last report.
#[derive(Default)]
pub(super) struct Log {
    /// Set when the timers are first turned on.
    pub epoch: Option<Epoch>,
    pending: VecDeque<PendingInterval>,
    rows: BTreeMap<(Kind, Arc<str>), Row>,
    step_copies: StepCopies,
    intervals: Vec<Interval>,
    pub keeps_only_sums: bool,
}

impl Log {
    pub fn add(&mut self, interval: Interval) {
        let key = (interval.kind, interval.name.clone());
        let row = self.rows.entry(key).or_insert_with(|| Row::new(&interval));
        row.add(&interval);
        self.step_copies.add(&interval);

        if !self.keeps_only_sums && self.intervals.len() < MAX_INTERVALS {
            self.intervals.push(interval);
        }
    }

    pub fn take_report(&mut self) -> TimerReport {
        let rows = mem::take(&mut self.rows).into_values().collect();
        let step_copies = mem::take(&mut self.step_copies);
        TimerReport::new(rows, step_copies, mem::take(&mut self.intervals))
    }
}

#[derive(Default)]
pub(crate) struct Timers {
    is_on: AtomicBool,
    /// Never held across a backend call, since host callbacks take it.
    pub(super) log: Arc<Mutex<Log>>,
}

impl Timers {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    pub(super) fn set_on(&self, on: bool) {
        self.is_on.store(on, Relaxed);
    }

    /// Adds a command that was just submitted, with the events of its start and its end.
    pub fn add_command(
        &self,
        label: &str,
        stream: &Arc<str>,
        step: Option<Arc<str>>,
        command: &Command,
        [start, end]: [Arc<dyn Event>; 2],
    ) {
        let stream = Some(stream.clone());
        let interval = match command {
            Command::Launch(launch) => Interval {
                size_bytes: launch.span_bytes as u64,
                ..Interval::new(Kind::Kernel, label, stream)
            },
            Command::Copy { size_bytes, .. } | Command::Fill { size_bytes, .. } => Interval {
                size_bytes: *size_bytes as u64,
                ..Interval::new(Kind::Copy, label, stream)
            },
        };
        self.add_pending(PendingInterval {
            interval: Interval { step, ..interval },
            events: vec![EventPair { start, end }],
        });
    }

    pub(super) fn add_pending(&self, pending: PendingInterval) {
        let mut log = self.log.lock();
        log.pending.push_back(pending);
        if log.pending.len().is_multiple_of(PENDING_PER_POLL) {
            drop(log);
            // The next wait reports a device's error too.
            let _ = self.resolve(|event| event.is_complete());
        }
    }

    /// Reads the pending measurements, oldest first, until one has an end that is not complete.
    pub(super) fn resolve(&self, is_complete: impl Fn(&dyn Event) -> Result<bool>) -> Result<()> {
        let Some(epoch) = self.log.lock().epoch.clone() else {
            return Ok(());
        };
        while let Some(pending) = self.pop_pending() {
            if !pending.has_ended(&is_complete)? {
                self.log.lock().pending.push_front(pending);
                break;
            }
            let interval = pending.read(&epoch)?;
            self.log.lock().add(interval);
        }
        Ok(())
    }

    /// The lock is released when this returns, which it would not be inside a `while let`.
    fn pop_pending(&self) -> Option<PendingInterval> {
        self.log.lock().pending.pop_front()
    }
}
