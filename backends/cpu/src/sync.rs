//! What the scheduler takes from the machine. The loom test compiles the scheduler against its own version of this.

pub(crate) use std::sync::atomic::AtomicU64;
pub(crate) use std::sync::{Arc, Condvar, Mutex, MutexGuard};
pub(crate) use std::thread_local;
use std::time::{Duration, Instant};

/// How long a thread that has run out of work watches for more. Waking a sleeper takes about as long.
const SPIN: Duration = Duration::from_micros(60);
/// How long small work may lie unstarted while nobody waits for it.
const DOZE: Duration = Duration::from_micros(200);

/// Watches `has_news` for a moment, and gives its last answer.
pub(crate) fn spin_until(has_news: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < SPIN {
        for _ in 0..32 {
            if has_news() {
                return true;
            }
            std::hint::spin_loop();
        }
    }
    false
}

/// Sleeps until notified, or for a moment.
pub(crate) fn doze<'a, T>(
    _mutex: &'a Mutex<T>,
    guard: MutexGuard<'a, T>,
    wake: &Condvar,
) -> MutexGuard<'a, T> {
    wake.wait_timeout(guard, DOZE)
        .unwrap_or_else(std::sync::PoisonError::into_inner)
        .0
}
