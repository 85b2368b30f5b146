//! The scheduler's synchronisation primitives. The loom test replaces this module with its own.
//!
//! The `Mutex` and the `Condvar` are std's and not parking_lot's, because loom models std's API.

use std::sync::PoisonError;
pub(crate) use std::sync::atomic::AtomicU64;
pub(crate) use std::sync::{Arc, Condvar, Mutex, MutexGuard};
pub(crate) use std::thread_local;
use std::time::{Duration, Instant};

/// How long a thread that has run out of work spins. Waking a sleeping one takes about as long.
const SPIN_TIME: Duration = Duration::from_micros(60);
/// How many times a spinning thread checks its condition between two readings of the clock.
const CHECKS_PER_CLOCK_READ: u32 = 32;
/// How long a small task may stay unstarted while nothing waits for it.
const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// Spins until `condition` holds, or for a moment. Returns whether it held.
pub(crate) fn spin_until(condition: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < SPIN_TIME {
        for _ in 0..CHECKS_PER_CLOCK_READ {
            if condition() {
                return true;
            }
            std::hint::spin_loop();
        }
    }
    false
}

/// Sleeps until notified, or for a moment. Only loom's version needs the mutex.
pub(crate) fn sleep_briefly<'a, T>(
    _mutex: &'a Mutex<T>,
    guard: MutexGuard<'a, T>,
    condvar: &Condvar,
) -> MutexGuard<'a, T> {
    let (guard, _timed_out) = condvar
        .wait_timeout(guard, POLL_INTERVAL)
        .unwrap_or_else(PoisonError::into_inner);
    guard
}
