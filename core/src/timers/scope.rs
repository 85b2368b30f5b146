//! Timers that last as long as a guard.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::cpu_time::CpuStopwatch;
use super::recorder::{EventPair, Log, PendingInterval, Timers};
use super::report::{Interval, Kind};
use crate::{Device, Error, ErrorDetail, ErrorKind, Event, Result, Stream};

/// A step on the host that has not started. It can be sent to the thread that will run it.
pub(crate) struct HostStep {
    /// `None` while the timers are off.
    measurement: Option<HostMeasurement>,
}

/// An interval whose times are yet to be filled in, and the log that it goes to.
struct HostMeasurement {
    log: Arc<Mutex<Log>>,
    interval: Interval,
}

impl HostStep {
    pub fn new(timers: &Timers, name: &str, stream: Option<Arc<str>>) -> Self {
        let measurement = timers.is_on().then(|| HostMeasurement {
            log: timers.log.clone(),
            interval: Interval::new(Kind::Host, name, stream),
        });
        Self { measurement }
    }

    pub fn start(self) -> HostTimer {
        let running = self.measurement.map(|measurement| RunningStep {
            measurement,
            start: Instant::now(),
            cpu: CpuStopwatch::start(),
        });
        HostTimer { running }
    }
}

/// Times a step on the host until it is dropped. See [`Device::time_host`].
#[must_use = "the timer stops when it is dropped"]
pub struct HostTimer {
    /// `None` while the timers are off.
    running: Option<RunningStep>,
}

struct RunningStep {
    measurement: HostMeasurement,
    start: Instant,
    cpu: CpuStopwatch,
}

impl Drop for HostTimer {
    fn drop(&mut self) {
        let Some(step) = self.running.take() else {
            return;
        };
        let HostMeasurement { log, mut interval } = step.measurement;
        interval.duration = step.start.elapsed();
        interval.cpu_time = step.cpu.elapsed();

        let mut log = log.lock();
        if let Some(epoch) = &log.epoch {
            interval.start = step.start.saturating_duration_since(epoch.instant);
        }
        log.add(interval);
    }
}

/// Times the work that is queued on some streams until it is dropped. See [`Device::time_stage`] and
/// [`Stream::time`].
#[must_use = "the timer stops when it is dropped"]
pub struct StageTimer {
    kind: Kind,
    name: String,
    /// Empty while the timers are off.
    streams: Vec<TimedStream>,
    cpu: Option<CpuStopwatch>,
}

struct TimedStream {
    stream: Stream,
    start: Event,
}

impl Drop for StageTimer {
    fn drop(&mut self) {
        let (Some(first), Some(cpu)) = (self.streams.first(), &self.cpu) else {
            return;
        };
        let cpu_time = cpu.elapsed();

        let mut events = Vec::new();
        for TimedStream { stream, start } in &self.streams {
            // On a device that cannot record any more, the stage goes unmeasured.
            let Ok(end) = stream.record() else {
                return;
            };
            events.push(EventPair {
                start: start.checkpoint.event.clone(),
                end: end.checkpoint.event,
            });
        }

        let interval = Interval {
            cpu_time,
            ..Interval::new(self.kind, &self.name, None)
        };
        let timers = &first.stream.shared().timers;
        timers.add_pending(PendingInterval { interval, events });
    }
}

impl Device {
    /// Starts to time a step on the calling thread, if the timers are on.
    pub fn time_host(&self, name: &str) -> HostTimer {
        HostStep::new(&self.shared.timers, name, None).start()
    }

    /// Starts to time a stage, if the timers are on. It waits for nothing.
    ///
    /// The stage lasts from when the first of `streams` gets here until the last has finished what
    /// was queued while the guard lived. Its processor time is the calling thread's, and on the CPU
    /// device that of those commands too.
    pub fn time_stage(&self, name: &str, streams: &[&Stream]) -> Result<StageTimer> {
        if let Some(stream) = streams.iter().find(|stream| stream.device() != self) {
            return Err(Error::from(StreamOfOtherDevice {
                stage: name.to_owned(),
                stream: stream.name().to_owned(),
            }));
        }
        StageTimer::start(Kind::Stage, name, streams)
    }
}

impl Stream {
    /// Starts to time the work that is queued on this stream while the guard lives, if the timers are
    /// on. That includes the time for which the stream is idle, or waits for others.
    pub fn time(&self, name: &str) -> Result<StageTimer> {
        StageTimer::start(Kind::Stream, name, &[self])
    }
}

impl StageTimer {
    fn start(kind: Kind, name: &str, streams: &[&Stream]) -> Result<Self> {
        if !streams.iter().any(|stream| stream.is_timed()) {
            return Ok(Self {
                kind,
                name: String::new(),
                streams: Vec::new(),
                cpu: None,
            });
        }

        let mut timed = Vec::new();
        for &stream in streams {
            timed.push(TimedStream {
                stream: stream.clone(),
                start: stream.record()?,
            });
        }
        Ok(Self {
            kind,
            name: name.to_owned(),
            streams: timed,
            cpu: Some(CpuStopwatch::start()),
        })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("stage `{stage}` cannot time stream `{stream}`, which is of another device")]
struct StreamOfOtherDevice {
    stage: String,
    stream: String,
}

impl ErrorDetail for StreamOfOtherDevice {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}
