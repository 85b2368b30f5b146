//! Taking mutexes whose data stays whole across a panic, as all of ours does.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Going to sleep and being woken take about as long.
const SPIN: Duration = Duration::from_micros(50);

/// Locks a mutex, poisoned or not.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A mutex that many threads take often, for under a microsecond. A plain one gives up spinning sooner than that, and
/// once one thread sleeps on it they all do.
#[derive(Default)]
#[repr(C, align(128))]
pub(crate) struct BusyMutex<T> {
    /// A hint that waiting threads can watch without taking the line from the holder.
    is_held: AtomicBool,
    mutex: Mutex<T>,
}

pub(crate) struct BusyGuard<'a, T>(MutexGuard<'a, T>, &'a AtomicBool);

impl<T> BusyMutex<T> {
    pub fn new(value: T) -> Self {
        Self {
            is_held: AtomicBool::new(false),
            mutex: Mutex::new(value),
        }
    }

    #[inline]
    pub fn lock(&self) -> BusyGuard<'_, T> {
        let guard = self.mutex.try_lock().unwrap_or_else(|_| self.wait());
        self.is_held.store(true, Relaxed);
        BusyGuard(guard, &self.is_held)
    }

    #[cold]
    fn wait(&self) -> MutexGuard<'_, T> {
        let start = Instant::now();
        while start.elapsed() < SPIN {
            std::hint::spin_loop();
            if !self.is_held.load(Relaxed)
                && let Ok(guard) = self.mutex.try_lock()
            {
                return guard;
            }
        }
        lock(&self.mutex)
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.mutex.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Drop for BusyGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.1.store(false, Relaxed);
    }
}

impl<T> Deref for BusyGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for BusyGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
