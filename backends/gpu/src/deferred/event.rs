//! An event that the driver may not have been given yet.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::channel::oneshot;
use parking_lot::Mutex;
use septum_core::Result;
use septum_core::backend::{Event, HostCall, async_trait};

#[derive(Default)]
pub(super) struct DeferredEvent {
    /// The driver's event, or why there is none. It is set under the lock of `listeners`.
    recorded: OnceLock<Result<Arc<dyn Event>>>,
    listeners: Mutex<Vec<HostCall>>,
}

impl DeferredEvent {
    pub fn is_recorded(&self) -> bool {
        self.recorded.get().is_some()
    }

    /// Gives the listeners, which the caller must call.
    pub fn set_recorded(&self, recorded: Result<Arc<dyn Event>>) -> Vec<HostCall> {
        let mut listeners = self.listeners.lock();
        self.recorded.get_or_init(|| recorded);
        std::mem::take(&mut listeners)
    }

    /// Has `listener` called once the driver has the event, which may be at once.
    pub fn when_recorded(&self, listener: HostCall) {
        let mut listeners = self.listeners.lock();
        if self.is_recorded() {
            drop(listeners);
            listener();
        } else {
            listeners.push(listener);
        }
    }

    pub fn wait_until_recorded(&self) -> Result<&Arc<dyn Event>> {
        self.recorded.wait().as_ref().map_err(Clone::clone)
    }
}

#[async_trait]
impl Event for DeferredEvent {
    fn is_complete(&self) -> Result<bool> {
        Ok(self.is_recorded() && self.wait_until_recorded()?.is_complete()?)
    }

    fn synchronize(&self) -> Result<()> {
        self.wait_until_recorded()?.synchronize()
    }

    async fn completed(&self) -> Result<()> {
        let (sender, recorded) = oneshot::channel::<()>();
        self.when_recorded(Box::new(move || drop(sender)));
        // Dropping the sender is the message.
        let _ = recorded.await;
        self.wait_until_recorded()?.completed().await
    }

    fn elapsed_since(&self, earlier: &dyn Event) -> Result<Duration> {
        let earlier = earlier.downcast::<Self>()?.wait_until_recorded()?;
        self.wait_until_recorded()?.elapsed_since(&**earlier)
    }

    fn native(&self) -> Option<u64> {
        self.recorded.get()?.as_ref().ok()?.native()
    }
}
