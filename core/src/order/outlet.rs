//! The way to a backend's stream.
//!
//! A GPU's driver takes microseconds for a command, and can take those of several streams at once. So a command is
//! ordered under the device's lock, and submitted after it. Whoever uses the stream next waits for that to end.

use std::sync::{Arc, Mutex, MutexGuard};

use crate::{backend, lock};

pub(crate) struct Outlet {
    native: Arc<dyn backend::Stream>,
    /// Taken under the device's lock. `None` where submitting is too quick to be worth it.
    turn: Option<Mutex<()>>,
}

impl Outlet {
    pub fn new(native: Arc<dyn backend::Stream>, device: &backend::DeviceInfo) -> Arc<Self> {
        Arc::new(Self {
            native,
            turn: device.is_accelerator.then(Mutex::default),
        })
    }

    /// The stream, once it has every command that was ordered before this call.
    #[inline]
    pub fn get(&self) -> &dyn backend::Stream {
        drop(self.take_turn());
        &*self.native
    }

    /// The stream, for the caller alone until the guard is dropped.
    #[inline]
    pub fn take_turn(&self) -> Option<(&dyn backend::Stream, MutexGuard<'_, ()>)> {
        self.turn.as_ref().map(|turn| (&*self.native, lock(turn)))
    }

    #[inline]
    pub fn has_turns(&self) -> bool {
        self.turn.is_some()
    }
}
