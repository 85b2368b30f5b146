//! Events, and callbacks on them.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use cl3::event::{self, CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS};
use cl3::types::{cl_event, cl_int, cl_profiling_info};
use futures::channel::oneshot;
use septum_core::Result;
use septum_core::backend::{Event, async_trait};

use crate::driver::Owned;
use crate::error::{Check, device_lost};

/// The start or the end of a command.
pub(crate) struct OpenClEvent {
    /// The command's event. The start and the end of one command share it.
    pub handle: Arc<Owned>,
    /// Which of the command's timestamps is the time of this event.
    pub timestamp: cl_profiling_info,
}

impl OpenClEvent {
    fn timestamp_nanos(&self) -> Result<u64> {
        let info = event::get_event_profiling_info(self.handle.raw, self.timestamp)
            .check("time an event")?;
        Ok(info.into())
    }
}

#[async_trait]
impl Event for OpenClEvent {
    fn is_complete(&self) -> Result<bool> {
        let status = event::get_event_info(self.handle.raw, CL_EVENT_COMMAND_EXECUTION_STATUS)
            .map_err(device_lost)?
            .to_int();
        if is_failure(status) {
            return Err(device_lost(status));
        }
        Ok(status == CL_COMPLETE)
    }

    fn synchronize(&self) -> Result<()> {
        event::wait_for_events(&[self.handle.raw]).map_err(device_lost)
    }

    async fn completed(&self) -> Result<()> {
        if self.is_complete()? {
            return Ok(());
        }

        let (sender, receiver) = oneshot::channel();
        set_callback(&self.handle, move |status| {
            // The future may have been dropped.
            let _ = sender.send(status);
        })?;
        if let Ok(status) = receiver.await
            && is_failure(status)
        {
            return Err(device_lost(status));
        }

        // A query may lag a moment behind the callback, so only its error counts.
        self.is_complete()?;
        Ok(())
    }

    fn elapsed_since(&self, earlier: &dyn Event) -> Result<Duration> {
        let end_nanos = self.timestamp_nanos()?;
        let start_nanos = earlier.downcast::<Self>()?.timestamp_nanos()?;
        Ok(Duration::from_nanos(end_nanos.saturating_sub(start_nanos)))
    }

    fn native(&self) -> Option<u64> {
        Some(self.handle.raw as u64)
    }
}

/// Whether a command with this execution status ended abnormally. The status is then an error code.
pub(crate) fn is_failure(status: cl_int) -> bool {
    status < 0
}

/// # Safety
///
/// The caller hands over one reference to the event.
pub(crate) unsafe fn own_event(event: cl_event) -> Owned {
    // SAFETY: the caller's duty is the same.
    unsafe { Owned::new(event, event::release_event) }
}

/// Calls `callback` with the event's status once it has completed or failed, on a thread of the
/// driver's.
pub(crate) fn set_callback(
    event: &Owned,
    callback: impl FnOnce(cl_int) + Send + 'static,
) -> Result<()> {
    type Callback = Box<dyn FnOnce(cl_int) + Send>;

    extern "C" fn trampoline(_event: cl_event, status: cl_int, user_data: *mut c_void) {
        // SAFETY: this is the box from below, and the driver calls us once.
        let callback = unsafe { Box::from_raw(user_data.cast::<Callback>()) };
        callback(status);
    }

    // The second box makes a thin pointer, which fits in the driver's `void *`.
    let callback: Callback = Box::new(callback);
    let user_data = Box::into_raw(Box::new(callback));
    event::set_event_callback(event.raw, CL_COMPLETE, trampoline, user_data.cast())
        .check("watch an event")
}
