//! Events that are kept for reuse. Creating or destroying one blocks the driver calls of every
//! other thread.

use septum_core::backend::Timing;

use crate::driver::Driver;
use crate::handle::EventHandle;

/// The events of a context that nobody holds.
///
/// They may still be pending. CUDA may record one again all the same: a wait that was queued for an
/// event refers to the record that the event had at that time.
#[derive(Default)]
pub(crate) struct EventPool {
    untimed: Vec<EventHandle>,
    timed: Vec<EventHandle>,
}

impl EventPool {
    pub fn take(&mut self, timing: Timing) -> Option<EventHandle> {
        self.list(timing).pop()
    }

    /// Keeps an event that was created for `timing`.
    pub fn put(&mut self, timing: Timing, event: EventHandle) {
        self.list(timing).push(event);
    }

    fn list(&mut self, timing: Timing) -> &mut Vec<EventHandle> {
        match timing {
            Timing::On => &mut self.timed,
            _ => &mut self.untimed,
        }
    }

    /// The context must be bound.
    pub fn destroy_all(&mut self, driver: &'static Driver) {
        for event in self.untimed.drain(..).chain(self.timed.drain(..)) {
            // SAFETY: the event is ours. If it is pending, the driver releases it on completion.
            let _ = unsafe { driver.destroy_event(event) };
        }
    }
}
