//! The clocks of timed events.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// The CPU time of a stream's timed commands so far, summed over all threads.
#[derive(Default)]
pub(crate) struct CpuClock {
    total_ns: AtomicU64,
}

impl CpuClock {
    pub fn add(&self, time: Duration) {
        self.total_ns.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    fn total(&self) -> Duration {
        Duration::from_nanos(self.total_ns.load(Relaxed))
    }
}

/// What the clocks showed at one point in a stream.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub wall_time: Instant,
    pub cpu_time: Duration,
}

/// A [`Reading`] that is taken when a stream gets to it.
pub(crate) struct Timestamp {
    pub cpu_clock: Arc<CpuClock>,
    reading: OnceLock<Reading>,
}

impl Timestamp {
    pub fn new(cpu_clock: Arc<CpuClock>) -> Self {
        Self {
            cpu_clock,
            reading: OnceLock::new(),
        }
    }

    /// Reads the clocks. Only the first call has an effect.
    pub fn record(&self) {
        self.reading.get_or_init(|| Reading {
            wall_time: Instant::now(),
            cpu_time: self.cpu_clock.total(),
        });
    }

    pub fn reading(&self) -> Option<Reading> {
        self.reading.get().copied()
    }
}
