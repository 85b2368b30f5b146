//! The processor time of a thread, less what it does for the device while it waits.

use std::cell::Cell;
use std::marker::PhantomData;
use std::time::Duration;

use crate::backend::thread_cpu_time;

thread_local! {
    /// Reading the clock is a system call, so a wait does it only while this is not 0.
    static RUNNING_STOPWATCHES: Cell<usize> = const { Cell::new(0) };
    /// The processor time that this thread has spent inside such waits.
    static CPU_IN_WAITS: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// Measures the thread that has started it.
pub(super) struct CpuStopwatch {
    start: Duration,
    not_send: PhantomData<*const ()>,
}

impl CpuStopwatch {
    pub fn start() -> Self {
        RUNNING_STOPWATCHES.set(RUNNING_STOPWATCHES.get() + 1);
        Self {
            start: own_cpu_time(),
            not_send: PhantomData,
        }
    }

    pub fn elapsed(&self) -> Duration {
        own_cpu_time().saturating_sub(self.start)
    }
}

impl Drop for CpuStopwatch {
    fn drop(&mut self) {
        RUNNING_STOPWATCHES.set(RUNNING_STOPWATCHES.get() - 1);
    }
}

fn own_cpu_time() -> Duration {
    thread_cpu_time().saturating_sub(CPU_IN_WAITS.get())
}

/// Runs a wait, whose processor time does not count as the calling thread's own.
#[inline]
pub(crate) fn exclude_cpu_time<T>(wait: impl FnOnce() -> T) -> T {
    let start = (RUNNING_STOPWATCHES.get() > 0).then(thread_cpu_time);
    let result = wait();
    if let Some(start) = start {
        let spent = thread_cpu_time().saturating_sub(start);
        CPU_IN_WAITS.set(CPU_IN_WAITS.get() + spent);
    }
    result
}
