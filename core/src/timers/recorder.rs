//! Gathers timestamps as commands are queued, and turns them into intervals once they have completed.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::scope::HostStep;
use super::{Interval, Kind, Row, TimerReport};
use crate::backend::{Command, Event, Timing, thread_cpu_time};
use crate::device::SERVICE_STREAM;
use crate::wait::Patience;
use crate::{Device, Result, lock};

/// The most intervals that a report keeps for its trace. Its totals count them all.
const MAX_INTERVALS: usize = 1 << 20;
/// How many measurements gather before we ask the device which of them have completed.
const PENDING_PER_POLL: usize = 256;

thread_local! {
    /// The processor time that this thread has spent inside waits, while timers were on.
    static CPU_IN_WAITS: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// The processor time of the calling thread, less what it did for the device while it waited.
pub(super) fn own_cpu_time() -> Duration {
    thread_cpu_time().saturating_sub(CPU_IN_WAITS.get())
}

/// A measurement on the device: a start and an end on each of some streams.
pub(super) struct Pending {
    pub interval: Interval,
    pub events: Vec<[Arc<dyn Event>; 2]>,
}

#[derive(Default)]
pub(super) struct Log {
    /// One moment on both clocks, which all intervals count from.
    pub origin: Option<(Instant, Arc<dyn Event>)>,
    pending: VecDeque<Pending>,
    rows: BTreeMap<(Kind, Arc<str>), Row>,
    intervals: Vec<Interval>,
    keeps_only_sums: bool,
}

impl Log {
    pub fn add(&mut self, interval: Interval) {
        let row = self
            .rows
            .entry((interval.kind, interval.name.clone()))
            .or_insert_with(|| Row::new(&interval));
        row.add(&interval);
        if !self.keeps_only_sums && self.intervals.len() < MAX_INTERVALS {
            self.intervals.push(interval);
        }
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

    #[inline]
    pub fn not_counting_cpu<T>(&self, wait: impl FnOnce() -> T) -> T {
        let start = self.is_on().then(thread_cpu_time);
        let result = wait();
        if let Some(start) = start {
            CPU_IN_WAITS.set(CPU_IN_WAITS.get() + thread_cpu_time().saturating_sub(start));
        }
        result
    }

    pub fn host_step(&self, name: &str, stream: Option<Arc<str>>) -> HostStep {
        HostStep(
            self.is_on()
                .then(|| (self.log.clone(), Interval::new(Kind::Host, name, stream))),
        )
    }

    pub fn note_command(
        &self,
        label: &str,
        stream: &Arc<str>,
        command: &Command,
        events: [Arc<dyn Event>; 2],
    ) {
        let (kind, size_bytes) = match command {
            Command::Launch(_) => (Kind::Kernel, 0),
            Command::Copy { size_bytes, .. } | Command::Fill { size_bytes, .. } => {
                (Kind::Copy, *size_bytes as u64)
            }
        };
        let interval = Interval {
            size_bytes,
            ..Interval::new(kind, label, Some(stream.clone()))
        };
        self.note(Pending {
            interval,
            events: vec![events],
        });
    }

    pub(super) fn note(&self, pending: Pending) {
        let mut log = lock(&self.log);
        log.pending.push_back(pending);
        if log.pending.len().is_multiple_of(PENDING_PER_POLL) {
            drop(log);
            // A fault shows at the next wait too.
            let _ = self.resolve(|event| event.is_complete());
        }
    }

    /// Turns measurements into intervals, oldest first, for as long as `is_over` says that they have ended.
    fn resolve(&self, is_over: impl Fn(&dyn Event) -> Result<bool>) -> Result<()> {
        let Some((_, origin)) = lock(&self.log).origin.clone() else {
            return Ok(());
        };
        let next = || lock(&self.log).pending.pop_front();
        while let Some(pending) = next() {
            if !pending.events.iter().try_fold(true, |all, [_, end]| {
                Ok::<_, crate::Error>(all && is_over(&**end)?)
            })? {
                lock(&self.log).pending.push_front(pending);
                break;
            }
            let Pending {
                mut interval,
                events,
            } = pending;
            let (mut first, mut last) = (Duration::MAX, Duration::ZERO);
            for [start, end] in &events {
                // The short time is measured by itself, since a GPU gives times as `f32`.
                let from = start.elapsed_since(&*origin)?;
                (first, last) = (
                    first.min(from),
                    last.max(from + end.elapsed_since(&**start)?),
                );
                interval.cpu_time += end.cpu_time_since(&**start);
            }
            (interval.start, interval.duration) = (first.min(last), last.saturating_sub(first));
            lock(&self.log).add(interval);
        }
        Ok(())
    }
}

impl Device {
    /// Turns the timers on or off. `debug.timers` turns them on from the start.
    pub fn set_timers(&self, on: bool) -> Result<()> {
        let timers = &self.0.timers;
        if on && lock(&timers.log).origin.is_none() {
            let origin = self.0.lock()?.record(SERVICE_STREAM, Timing::On)?.event;
            self.0.wait_for_event(&*origin, Patience::Unlimited)?;
            lock(&timers.log)
                .origin
                .get_or_insert((Instant::now(), origin));
        }
        timers.is_on.store(on, Relaxed);
        Ok(())
    }

    /// Whether the timers keep each measurement for a trace, as they do at first. The sums alone take constant memory.
    pub fn set_tracing(&self, on: bool) {
        lock(&self.0.timers.log).keeps_only_sums = !on;
    }

    /// Waits for the timed work, and takes all that was measured since the last report.
    pub fn timer_report(&self) -> Result<TimerReport> {
        self.0.check_usable()?;
        self.0.timers.resolve(|event| {
            self.0
                .wait_for_event(event, Patience::Unlimited)
                .map(|()| true)
        })?;
        let mut log = lock(&self.0.timers.log);
        Ok(TimerReport::new(
            std::mem::take(&mut log.rows).into_values().collect(),
            std::mem::take(&mut log.intervals),
        ))
    }
}
