//! The owner of a `CUevent`, and the driver's calls on one.

use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUevent_flags, CUresult};
use septum_core::Result;
use septum_core::backend::Timing;

use crate::context::Context;
use crate::error::Check;
use crate::event_pool::EventHandle;

/// An event of the driver's, which goes back to its context's pool when it is dropped.
pub(crate) struct RawEvent {
    handle: EventHandle,
    timing: Timing,
    pub context: Arc<Context>,
}

impl RawEvent {
    /// An event from the pool, or else a new one. The context must be bound.
    pub fn new(context: &Arc<Context>, timing: Timing) -> Result<Self> {
        // The pool is unlocked again before the driver is called.
        let pooled = context.events.lock().take(timing);
        let handle = match pooled {
            Some(handle) => handle,
            None => create(timing)?,
        };
        Ok(Self {
            handle,
            timing,
            context: context.clone(),
        })
    }

    pub fn handle(&self) -> sys::CUevent {
        self.handle.raw
    }

    pub fn is_complete(&self) -> Result<bool> {
        let _bound = self.context.bind()?;
        // SAFETY: the event lives as long as `self`.
        let status = unsafe { sys::cuEventQuery(self.handle.raw) };
        if status == CUresult::CUDA_ERROR_NOT_READY {
            return Ok(false);
        }
        status.check("query an event")?;
        Ok(true)
    }

    pub fn sleep_until_complete(&self) -> Result<()> {
        let _bound = self.context.bind()?;
        // SAFETY: the event lives as long as `self`.
        unsafe { result::event::synchronize(self.handle.raw) }.check("wait for an event")
    }

    /// The time from `earlier` to this event, or zero if that is negative. The context must be
    /// bound.
    pub fn elapsed_since(&self, earlier: &Self) -> Result<Duration> {
        let mut millis = 0.0;
        // SAFETY: both events are alive, and `millis` is valid for a write.
        unsafe { sys::cuEventElapsedTime(&mut millis, earlier.handle.raw, self.handle.raw) }
            .check("time two events")?;

        let seconds = f64::from(millis) / 1e3;
        Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
    }
}

impl Drop for RawEvent {
    fn drop(&mut self) {
        let handle = EventHandle::new(self.handle.raw);
        self.context.events.lock().put(self.timing, handle);
    }
}

/// The context must be bound.
fn create(timing: Timing) -> Result<EventHandle> {
    // Without this flag, `cuEventSynchronize` may spin instead of sleeping.
    let mut flags = CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32;
    if timing != Timing::On {
        flags |= CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
    }

    let mut raw = std::ptr::null_mut();
    // SAFETY: the context is bound, and `raw` is valid for a write.
    unsafe { sys::cuEventCreate(&mut raw, flags) }.check("create an event")?;
    Ok(EventHandle::new(raw))
}
