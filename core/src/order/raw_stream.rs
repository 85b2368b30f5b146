//! A backend's stream, and the lock that keeps submissions to it in order.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use crate::backend;

pub(crate) struct RawStream {
    stream: Arc<dyn backend::Stream>,
    /// Held from before a command is ordered until the backend has it. It is taken before the
    /// device's lock, and never while that is held.
    submit_lock: Mutex<()>,
}

/// The sole right to submit to a stream. When it is taken, the backend has every command of the
/// stream's timeline.
pub(crate) struct SubmitGuard<'a> {
    pub stream: &'a dyn backend::Stream,
    _lock: MutexGuard<'a, ()>,
}

impl RawStream {
    pub fn new(stream: Arc<dyn backend::Stream>) -> Arc<Self> {
        Arc::new(Self {
            stream,
            submit_lock: Mutex::default(),
        })
    }

    /// The stream, for calls that queue nothing.
    #[inline]
    pub fn unlocked(&self) -> &dyn backend::Stream {
        &*self.stream
    }

    #[inline]
    pub fn lock(&self) -> SubmitGuard<'_> {
        SubmitGuard {
            stream: &*self.stream,
            _lock: self.submit_lock.lock(),
        }
    }

    pub fn try_lock_for(&self, timeout: Duration) -> Option<SubmitGuard<'_>> {
        Some(SubmitGuard {
            stream: &*self.stream,
            _lock: self.submit_lock.try_lock_for(timeout)?,
        })
    }
}
