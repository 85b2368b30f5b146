//! Markers: events that can be recorded again.

use parking_lot::Mutex;

use crate::{Event, Result, Stream};

/// A slot with the latest event that was recorded into it, like a CUDA event. An empty one is
/// complete.
///
/// A wait takes the event that is in the slot when the wait is queued.
#[derive(Debug, Default)]
pub struct Marker {
    latest: Mutex<Option<Event>>,
}

impl Marker {
    /// An empty marker.
    pub fn new() -> Self {
        Self::default()
    }

    /// Records the end of `stream`, in place of the event before.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        let event = stream.record()?;
        // The earlier event is dropped outside the lock: it may be a device's last handle.
        let _earlier = self.latest.lock().replace(event);
        Ok(())
    }

    /// The latest event, for [`Stream::wait_all`] or to wait on the host.
    pub fn event(&self) -> Option<Event> {
        self.latest.lock().clone()
    }

    /// Whether the latest event has completed.
    pub fn is_complete(&self) -> Result<bool> {
        match self.event() {
            Some(event) => event.is_complete(),
            None => Ok(true),
        }
    }

    /// Blocks until the latest event has completed.
    pub fn synchronize(&self) -> Result<()> {
        match self.event() {
            Some(event) => event.synchronize(),
            None => Ok(()),
        }
    }
}
