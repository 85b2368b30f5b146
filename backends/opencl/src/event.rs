//! Events.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use cl3::event::{self, CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS};
use cl3::types::{cl_event, cl_int};
use futures::channel::oneshot;
use septum_core::Result;
use septum_core::backend::{Event, async_trait};

use crate::context::{Check, Owned, lost};

/// # Safety
///
/// The caller hands over one reference to the event.
pub(crate) unsafe fn own_event(event: cl_event) -> Owned {
    // SAFETY: the caller vouches for it.
    unsafe { Owned::new(event, event::release_event) }
}

/// Calls `then` with the event's status when it has ended, on a thread of the driver's.
pub(crate) fn on_end(event: &Owned, then: impl FnOnce(cl_int) + Send + 'static) -> Result<()> {
    type Then = Box<dyn FnOnce(cl_int) + Send>;
    extern "C" fn ended(_event: cl_event, status: cl_int, then: *mut c_void) {
        // SAFETY: this is the box from below, and the driver calls us once.
        let then = unsafe { Box::from_raw(then.cast::<Then>()) };
        then(status);
    }
    let then: *mut Then = Box::into_raw(Box::new(Box::new(then)));
    event::set_event_callback(event.raw, CL_COMPLETE, ended, then.cast()).check("watch an event")
}

pub(crate) struct OpenClEvent {
    pub handle: Arc<Owned>,
    /// Which of its command's timestamps is the event's time.
    pub moment: u32,
}

impl OpenClEvent {
    fn nanos(&self) -> Result<u64> {
        Ok(
            event::get_event_profiling_info(self.handle.raw, self.moment)
                .check("time an event")?
                .into(),
        )
    }
}

#[async_trait]
impl Event for OpenClEvent {
    fn is_complete(&self) -> Result<bool> {
        match event::get_event_info(self.handle.raw, CL_EVENT_COMMAND_EXECUTION_STATUS)
            .map_err(lost)?
            .to_int()
        {
            status if status < 0 => Err(lost(status)),
            status => Ok(status == CL_COMPLETE),
        }
    }

    fn synchronize(&self) -> Result<()> {
        event::wait_for_events(&[self.handle.raw]).map_err(lost)
    }

    async fn completed(&self) -> Result<()> {
        if self.is_complete()? {
            return Ok(());
        }
        let (sender, receiver) = oneshot::channel();
        on_end(&self.handle, move |status| _ = sender.send(status))?;
        match receiver.await {
            Ok(status) if status < 0 => Err(lost(status)),
            // The status that a query gives may be a moment behind the callback.
            _ => self.is_complete().map(drop),
        }
    }

    fn elapsed_since(&self, earlier: &dyn Event) -> Result<Duration> {
        Ok(Duration::from_nanos(
            self.nanos()?
                .saturating_sub(earlier.downcast::<Self>()?.nanos()?),
        ))
    }

    fn native(&self) -> Option<u64> {
        Some(self.handle.raw as u64)
    }
}
