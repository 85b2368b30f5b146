//! A library's events.

use std::sync::Arc;
use std::time::Duration;

use futures::channel::oneshot;
use septum_core::Result;
use septum_core::backend::{Event, async_trait};

use super::call;
use super::device::{Object, OpenDevice};
use crate::abi::{Call, Handle};

pub(super) struct LibraryEvent(Object);

impl LibraryEvent {
    pub fn new(device: &Arc<OpenDevice>, handle: Handle) -> Self {
        Self(Object::new(device, handle, device.backend.entry.free_event))
    }

    pub fn handle(&self) -> Handle {
        self.0.handle
    }
}

#[async_trait]
impl Event for LibraryEvent {
    fn is_complete(&self) -> Result<bool> {
        let mut is_complete = 0;
        call!(
            self.0.backend(),
            is_complete(self.handle(), &mut is_complete)
        )?;
        Ok(is_complete != 0)
    }

    fn synchronize(&self) -> Result<()> {
        call!(self.0.backend(), synchronize_event(self.handle()))
    }

    async fn completed(&self) -> Result<()> {
        while !self.is_complete()? {
            let (sender, woken) = oneshot::channel::<()>();
            let wake = Call::new(move || drop(sender));
            call!(self.0.backend(), when_complete(self.handle(), wake))?;
            // Dropping the sender is the message.
            let _ = woken.await;
        }
        Ok(())
    }

    fn elapsed_since(&self, earlier: &dyn Event) -> Result<Duration> {
        let start = earlier.downcast::<Self>()?.handle();
        let mut nanoseconds = 0;
        call!(
            self.0.backend(),
            elapsed(start, self.handle(), &mut nanoseconds)
        )?;
        Ok(Duration::from_nanos(nanoseconds))
    }

    fn native(&self) -> Option<u64> {
        self.0.native(self.0.backend().entry.native_event)
    }
}
