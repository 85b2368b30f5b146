//! The owner of an event, and the driver's calls on one.

use std::sync::Arc;
use std::time::Duration;

use septum_core::Result;
use septum_core::backend::Timing;

use crate::context::Context;
use crate::driver::{Driver, EVENT_BLOCKING_SYNC, EVENT_DISABLE_TIMING, Vendor};
use crate::error::Check;
use crate::handle::EventHandle;

/// An event of the driver's, which goes back to its context's pool when it is dropped.
pub(crate) struct RawEvent {
    handle: EventHandle,
    timing: Timing,
    pub context: Arc<Context>,
}

impl RawEvent {
    /// An event from the pool, or else a new one. The context must be bound.
    pub fn new(context: &Arc<Context>, timing: Timing) -> Result<Self> {
        let driver = context.driver;
        // The pool is unlocked again before the driver is called.
        let pooled = context.events.lock().take(timing);
        let handle = match pooled {
            // HIP leaves it undefined to record an event that is pending, so it gets a new one.
            Some(used) if driver.vendor == Vendor::Hip => {
                // SAFETY: nobody holds it. If it is pending, the driver releases it on completion.
                let _ = unsafe { driver.destroy_event(used) };
                create(driver, timing)?
            }
            Some(handle) => handle,
            None => create(driver, timing)?,
        };
        Ok(Self {
            handle,
            timing,
            context: context.clone(),
        })
    }

    pub fn handle(&self) -> EventHandle {
        self.handle
    }

    pub fn is_complete(&self) -> Result<bool> {
        let _bound = self.context.bind()?;
        // SAFETY: the event lives as long as `self`.
        match unsafe { self.context.driver.query_event(self.handle) } {
            Err(failure) if failure.is_not_ready() => Ok(false),
            outcome => outcome.check("query an event").map(|()| true),
        }
    }

    pub fn sleep_until_complete(&self) -> Result<()> {
        let _bound = self.context.bind()?;
        // SAFETY: the event lives as long as `self`.
        unsafe { self.context.driver.synchronize_event(self.handle) }.check("wait for an event")
    }

    /// The time from `earlier` to this event, or zero if that is negative. The context must be
    /// bound.
    pub fn elapsed_since(&self, earlier: &Self) -> Result<Duration> {
        let driver = self.context.driver;
        let mut millis = 0.0;
        // SAFETY: both events are alive, and `millis` is valid for a write.
        unsafe { driver.elapsed_time(&mut millis, earlier.handle, self.handle) }
            .check("time two events")?;

        let seconds = f64::from(millis) / 1e3;
        Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
    }
}

impl Drop for RawEvent {
    fn drop(&mut self) {
        self.context.events.lock().put(self.timing, self.handle);
    }
}

/// The context must be bound.
fn create(driver: &'static Driver, timing: Timing) -> Result<EventHandle> {
    // Without this flag, a wait may spin instead of sleeping.
    let mut flags = EVENT_BLOCKING_SYNC;
    if timing != Timing::On {
        flags |= EVENT_DISABLE_TIMING;
    }

    let mut handle = EventHandle::default();
    // SAFETY: the context is bound.
    unsafe { driver.create_event(&mut handle, flags) }.check("create an event")?;
    Ok(handle)
}
