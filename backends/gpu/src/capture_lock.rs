//! Keeps captures apart from waits for the whole device.
//!
//! CUDA refuses to wait for a context while one of its streams captures, and the capture is lost
//! too. Any number of captures may overlap, and so may any number of waits.

use parking_lot::{Condvar, Mutex};

/// There is one for the process, since all devices that are open on a GPU share its context.
pub(crate) static CAPTURE_LOCK: CaptureLock = CaptureLock::new();

pub(crate) struct CaptureLock {
    holders: Mutex<Holders>,
    capture_ended: Condvar,
}

struct Holders {
    captures: usize,
    /// Also those that are still blocked by captures.
    waits: usize,
}

/// Keeps waits from starting, while it lives.
pub(crate) struct CaptureGuard<'a>(&'a CaptureLock);

/// Keeps captures from starting, while it lives.
pub(crate) struct WaitGuard<'a>(&'a CaptureLock);

impl CaptureLock {
    const fn new() -> Self {
        Self {
            holders: Mutex::new(Holders {
                captures: 0,
                waits: 0,
            }),
            capture_ended: Condvar::new(),
        }
    }

    /// `None` during a wait. It must not block, since that wait may be for a gate which the caller
    /// has yet to open.
    pub fn try_lock_for_capture(&self) -> Option<CaptureGuard<'_>> {
        let mut holders = self.holders.lock();
        if holders.waits > 0 {
            return None;
        }
        holders.captures += 1;
        Some(CaptureGuard(self))
    }

    /// Blocks until the captures that have begun have ended.
    pub fn lock_for_wait(&self) -> WaitGuard<'_> {
        let mut holders = self.holders.lock();
        holders.waits += 1;
        self.capture_ended
            .wait_while(&mut holders, |holders| holders.captures > 0);
        WaitGuard(self)
    }
}

impl Drop for CaptureGuard<'_> {
    fn drop(&mut self) {
        self.0.holders.lock().captures -= 1;
        self.0.capture_ended.notify_all();
    }
}

impl Drop for WaitGuard<'_> {
    fn drop(&mut self) {
        self.0.holders.lock().waits -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_follows_the_captures_that_have_begun_and_refuses_new_ones() {
        let lock = CaptureLock::new();
        let captures = [lock.try_lock_for_capture(), lock.try_lock_for_capture()];
        assert!(captures.iter().all(Option::is_some));

        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| lock.lock_for_wait());
            while lock.try_lock_for_capture().is_some() {
                std::thread::yield_now();
            }
            assert!(!waiter.is_finished());

            drop(captures);
            let _waits = [waiter.join().unwrap(), lock.lock_for_wait()];
            assert!(lock.try_lock_for_capture().is_none());
        });
        assert!(lock.try_lock_for_capture().is_some());
    }
}
