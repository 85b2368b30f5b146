//! What the timers measured, as a table and as JSON.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::steps::{Step, StepCopies};

const BYTES_PER_MB: f64 = 1e6;
pub(super) const BYTES_PER_GB: f64 = 1e9;

/// What was timed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A named stage over some streams.
    Stage,
    /// A scope on one stream.
    Stream,
    /// A kernel.
    Kernel,
    /// A copy in one direction, or a fill.
    Copy,
    /// A host callback, or a step on the host.
    Host,
}

impl Kind {
    /// The word in tables and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stage => "stage",
            Self::Stream => "stream",
            Self::Kernel => "kernel",
            Self::Copy => "copy",
            Self::Host => "host",
        }
    }
}

/// One measurement.
#[derive(Debug, Clone)]
pub struct Interval {
    /// What was timed.
    pub kind: Kind,
    /// Its name.
    pub name: Arc<str>,
    /// The stream that it ran on, if it was a command.
    pub stream: Option<Arc<str>>,
    /// The step that it [counts towards](crate::Stream::count_towards), if it was a command.
    pub step: Option<Arc<str>>,
    /// When it started, counted from when the timers were first turned on.
    pub start: Duration,
    /// How long it took.
    pub duration: Duration,
    /// The host's processor time that it took.
    pub cpu_time: Duration,
    /// How much it copied or filled. For a kernel, the size of its spans: twice for an `INOUT`.
    pub size_bytes: u64,
}

impl Interval {
    pub(super) fn new(kind: Kind, name: &str, stream: Option<Arc<str>>) -> Self {
        Self {
            kind,
            name: name.into(),
            stream,
            step: None,
            start: Duration::ZERO,
            duration: Duration::ZERO,
            cpu_time: Duration::ZERO,
            size_bytes: 0,
        }
    }
}

/// The sums of the measurements of one name.
#[derive(Debug, Clone)]
pub struct Row {
    /// What was timed.
    pub kind: Kind,
    /// Its name.
    pub name: Arc<str>,
    /// How often it ran.
    pub calls: u64,
    /// How long it took.
    pub time: Duration,
    /// The host's processor time that it took.
    pub cpu_time: Duration,
    /// How much it copied or filled. For a kernel, the size of its spans: twice for an `INOUT`.
    pub size_bytes: u64,
    /// Rows of one kind are sorted by this.
    first_start: Duration,
}

impl Row {
    pub(super) fn new(first: &Interval) -> Self {
        Self {
            kind: first.kind,
            name: first.name.clone(),
            calls: 0,
            time: Duration::ZERO,
            cpu_time: Duration::ZERO,
            size_bytes: 0,
            first_start: first.start,
        }
    }

    pub(super) fn add(&mut self, interval: &Interval) {
        self.calls += 1;
        self.time += interval.duration;
        self.cpu_time += interval.cpu_time;
        self.size_bytes += interval.size_bytes;
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        self.time += other.time;
        self.cpu_time += other.cpu_time;
        self.size_bytes += other.size_bytes;
    }

    /// The rate in 10⁹ bytes a second, if bytes were moved.
    pub fn gb_per_s(&self) -> Option<f64> {
        if self.size_bytes == 0 || self.time.is_zero() {
            return None;
        }
        Some(self.size_bytes as f64 / self.time.as_secs_f64() / BYTES_PER_GB)
    }
}

pub(super) fn millis(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = serializer.serialize_struct("Row", 7)?;
        row.serialize_field("kind", self.kind.name())?;
        row.serialize_field("name", &*self.name)?;
        row.serialize_field("calls", &self.calls)?;
        row.serialize_field("time_ms", &millis(self.time))?;
        row.serialize_field("cpu_ms", &millis(self.cpu_time))?;
        row.serialize_field("bytes", &self.size_bytes)?;
        row.serialize_field("gb_per_s", &self.gb_per_s())?;
        row.end()
    }
}

/// What the timers measured, from [`Device::timer_report`](crate::Device::timer_report).
///
/// It displays as a table, and serialises as a list of its rows.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(transparent)]
pub struct TimerReport {
    rows: Vec<Row>,
    #[serde(skip)]
    step_copies: StepCopies,
    #[serde(skip)]
    intervals: Vec<Interval>,
}

impl TimerReport {
    pub(super) fn new(
        mut rows: Vec<Row>,
        step_copies: StepCopies,
        intervals: Vec<Interval>,
    ) -> Self {
        rows.sort_by_key(|row| (row.kind, row.first_start));
        Self {
            rows,
            step_copies,
            intervals,
        }
    }

    /// Adds what a `later` report of the same device has.
    pub fn append(&mut self, later: &Self) {
        for row in &later.rows {
            let is_same = |own: &&mut Row| own.kind == row.kind && own.name == row.name;
            match self.rows.iter_mut().find(is_same) {
                Some(own) => own.merge(row),
                None => self.rows.push(row.clone()),
            }
        }
        self.rows.sort_by_key(|row| (row.kind, row.first_start));
        self.step_copies.append(&later.step_copies);
        self.intervals.extend_from_slice(&later.intervals);
    }

    /// The sums, by kind and then in the order in which they first ran.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Each stage, with the copies that count towards it.
    pub fn steps(&self) -> Vec<Step> {
        let stages = self.rows.iter().filter(|row| row.kind == Kind::Stage);
        stages.map(|row| self.step_copies.step(row)).collect()
    }

    /// The single measurements: the first 2²⁰ of them.
    pub fn intervals(&self) -> &[Interval] {
        &self.intervals
    }
}

impl fmt::Display for TimerReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.rows.iter().map(|row| row.name.chars().count());
        let name_width = names.fold("name".len(), usize::max);
        let line = |[kind, name, calls, time, cpu_time, size, rate]: [&str; 7]| {
            format!(
                "{kind:6}  {name:name_width$}  {calls:>6}  {time:>10}  {cpu_time:>10}  {size:>9}  \
                 {rate:>7}"
            )
        };

        f.write_str(&line([
            "kind", "name", "calls", "ms", "CPU ms", "MB", "GB/s",
        ]))?;
        for row in &self.rows {
            let line = line([
                row.kind.name(),
                &row.name,
                &row.calls.to_string(),
                &format!("{:.3}", millis(row.time)),
                &blank_if_zero(millis(row.cpu_time), 3),
                &blank_if_zero(row.size_bytes as f64 / BYTES_PER_MB, 2),
                &blank_if_zero(row.gb_per_s().unwrap_or(0.0), 1),
            ]);
            write!(f, "\n{}", line.trim_end())?;
        }
        Ok(())
    }
}

fn blank_if_zero(value: f64, decimals: usize) -> String {
    if value > 0.0 {
        format!("{value:.decimals$}")
    } else {
        String::new()
    }
}
