//! An open GPU as its streams and events share it, with the pools that live as long as it does.

use parking_lot::Mutex;
use septum_core::Result;

use crate::driver::Driver;
use crate::event_pool::EventPool;
use crate::signal::SignalPool;

/// Tells the driver which GPU a thread's calls are for.
pub trait Binding: Send + Sync {
    /// Makes it this thread's. Gives what the thread had before, if that must be put back.
    fn bind(&self) -> Result<Option<u64>>;

    /// Puts back what [`Binding::bind`] has given on this thread.
    fn restore(&self, previous: u64);
}

pub(crate) struct Context {
    pub driver: &'static Driver,
    pub signals: Mutex<SignalPool>,
    pub events: Mutex<EventPool>,
    binding: Box<dyn Binding>,
}

impl Context {
    pub fn new(driver: &'static Driver, binding: Box<dyn Binding>) -> Self {
        Self {
            driver,
            signals: Mutex::default(),
            events: Mutex::default(),
            binding,
        }
    }

    /// Makes the context current on this thread, while the result lives.
    ///
    /// Any thread may call the backend, so this comes before every other driver call.
    #[inline]
    pub fn bind(&self) -> Result<Bound<'_>> {
        Ok(Bound {
            previous: self.binding.bind()?,
            context: self,
        })
    }
}

/// Gives the thread its own context back when it is dropped.
#[must_use]
pub(crate) struct Bound<'a> {
    context: &'a Context,
    previous: Option<u64>,
}

impl Drop for Bound<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(previous) = self.previous {
            self.context.binding.restore(previous);
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Ok(_bound) = self.bind() {
            // SAFETY: every stream holds the context, so none is left to use a signal.
            unsafe { self.signals.lock().free_all(self.driver) };
            self.events.lock().destroy_all(self.driver);
        }
    }
}
