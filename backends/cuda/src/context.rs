//! A device's primary context, and the pools that live as long as it does.

use cudarc::driver::{result, sys};
use parking_lot::Mutex;
use septum_core::Result;

use crate::driver::Handle;
use crate::error::Check;
use crate::event_pool::EventPool;
use crate::signal::SignalPool;

/// The primary context of a device, which libraries that use CUDA's runtime share with us.
pub(crate) struct Context {
    device: sys::CUdevice,
    handle: Handle<sys::CUctx_st>,
    pub signals: Mutex<SignalPool>,
    pub events: Mutex<EventPool>,
}

impl Context {
    pub fn new(device: sys::CUdevice) -> Result<Self> {
        // SAFETY: the driver checks the device's number.
        let raw = unsafe { result::primary_ctx::retain(device) }.check("create a context")?;
        Ok(Self {
            device,
            handle: Handle::new(raw),
            signals: Mutex::default(),
            events: Mutex::default(),
        })
    }

    /// Makes the context current on this thread, while the result lives.
    ///
    /// Any thread may call the backend, so this comes before every other driver call.
    #[inline]
    pub fn bind(&self) -> Result<Bound> {
        const OPERATION: &str = "bind the context";

        let current = result::ctx::get_current().check(OPERATION)?;
        if current == Some(self.handle.raw) {
            return Ok(Bound { previous: None });
        }
        // SAFETY: the context lives as long as `self`.
        unsafe { result::ctx::set_current(self.handle.raw) }.check(OPERATION)?;
        Ok(Bound { previous: current })
    }
}

/// Gives the thread its own context back when it is dropped. A thread that had none keeps ours.
#[must_use]
pub(crate) struct Bound {
    previous: Option<sys::CUcontext>,
}

impl Drop for Bound {
    #[inline]
    fn drop(&mut self) {
        if let Some(previous) = self.previous {
            // SAFETY: the caller had this context current, and so keeps it alive.
            let _ = unsafe { result::ctx::set_current(previous) };
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Ok(_bound) = self.bind() {
            // SAFETY: every stream holds the context, so none is left to use a signal.
            unsafe { self.signals.lock().free_all() };
            self.events.lock().destroy_all();
        }
        // SAFETY: this is the reference that `new` took.
        let _ = unsafe { result::primary_ctx::release(self.device) };
    }
}
