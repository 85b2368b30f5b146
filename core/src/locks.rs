//! Taking mutexes whose data stays whole across a panic, as all of ours does.

use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};

/// Going to sleep and being woken take about as long.
const SPIN: Duration = Duration::from_micros(50);

/// Locks a mutex, poisoned or not.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a mutex that many threads take often, for about a microsecond. Left to itself it gives up spinning sooner than
/// that, and once one thread sleeps on it they all do.
#[inline]
pub(crate) fn lock_briefly_held<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.try_lock().unwrap_or_else(|_| spin_for(mutex))
}

#[cold]
fn spin_for<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let start = Instant::now();
    while start.elapsed() < SPIN {
        (0..8).for_each(|_| std::hint::spin_loop());
        match mutex.try_lock() {
            Ok(guard) => return guard,
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Poisoned(poisoned)) => return poisoned.into_inner(),
        }
    }
    lock(mutex)
}
