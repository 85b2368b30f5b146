//! Timers that last as long as a guard.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::recorder::{Log, Pending, own_cpu_time};
use super::{Interval, Kind};
use crate::{Device, Event, Result, Stream, bail, lock};

/// A host step that has not started. It is empty while the timers are off.
pub(crate) struct HostStep(pub(super) Option<(Arc<Mutex<Log>>, Interval)>);

impl HostStep {
    pub fn start(self) -> HostTimer {
        HostTimer(
            self.0
                .map(|(log, interval)| (log, interval, Instant::now(), own_cpu_time())),
            PhantomData,
        )
    }
}

/// Times a step on the host until it is dropped. See [`Device::time_host`].
#[must_use = "the timer stops when it is dropped"]
pub struct HostTimer(
    Option<(Arc<Mutex<Log>>, Interval, Instant, Duration)>,
    PhantomData<*const ()>,
);

impl Drop for HostTimer {
    fn drop(&mut self) {
        let Some((log, interval, start, cpu_start)) = self.0.take() else {
            return;
        };
        let (duration, cpu_time) = (start.elapsed(), own_cpu_time().saturating_sub(cpu_start));
        let mut log = lock(&log);
        let start = log.origin.as_ref().map_or(Duration::ZERO, |(origin, _)| {
            start.saturating_duration_since(*origin)
        });
        log.add(Interval {
            start,
            duration,
            cpu_time,
            ..interval
        });
    }
}

/// Times the work that is queued on some streams until it is dropped. See [`Device::time_stage`].
#[must_use = "the timer stops when it is dropped"]
pub struct StageTimer {
    name: String,
    starts: Vec<(Stream, Event)>,
    cpu_start: Duration,
    /// Processor time is the thread's own.
    marker: PhantomData<*const ()>,
}

impl Drop for StageTimer {
    fn drop(&mut self) {
        let Some((stream, _)) = self.starts.first() else {
            return;
        };
        let cpu_time = own_cpu_time().saturating_sub(self.cpu_start);
        let events = self.starts.iter().map(|(stream, start)| {
            Ok([
                start.checkpoint.event.clone(),
                stream.record()?.checkpoint.event,
            ])
        });
        if let Ok(events) = events.collect::<Result<_>>() {
            let interval = Interval {
                cpu_time,
                ..Interval::new(Kind::Stage, &self.name, None)
            };
            stream.device().0.timers.note(Pending { interval, events });
        }
    }
}

impl Device {
    /// Starts to time a step on the calling thread, if the timers are on.
    pub fn time_host(&self, name: &str) -> HostTimer {
        self.0.timers.host_step(name, None).start()
    }

    /// Starts to time a stage, if the timers are on. It waits for nothing.
    ///
    /// The stage lasts from when the first of `streams` gets here until the last has finished what was queued while the
    /// guard lived. Its processor time is the calling thread's, and on the CPU device that of those commands too.
    pub fn time_stage(&self, name: &str, streams: &[&Stream]) -> Result<StageTimer> {
        let mut timer = StageTimer {
            name: String::new(),
            starts: Vec::new(),
            cpu_start: Duration::ZERO,
            marker: PhantomData,
        };
        if let Some(stream) = streams
            .iter()
            .find(|stream| stream.device().0.id != self.0.id)
        {
            bail!(
                InvalidArgument,
                "stage `{name}` cannot time stream `{}`, which is of another device",
                stream.name()
            );
        }
        if self.0.timers.is_on() {
            timer.starts = streams
                .iter()
                .map(|&stream| Ok((stream.clone(), stream.record()?)))
                .collect::<Result<_>>()?;
            (timer.name, timer.cpu_start) = (name.to_owned(), own_cpu_time());
        }
        Ok(timer)
    }
}
