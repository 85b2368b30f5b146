//! An event of the CPU device, which also reports the checking device's error.

use std::sync::Arc;
use std::time::Duration;

use septum_core::Result;
use septum_core::backend::{Event, async_trait};

use crate::error::StickyError;

pub(crate) struct CheckEvent {
    pub inner: Arc<dyn Event>,
    /// It is read after the inner event, so that it covers every launch before a completed event.
    pub device_error: StickyError,
}

#[async_trait]
impl Event for CheckEvent {
    fn is_complete(&self) -> Result<bool> {
        let is_complete = self.inner.is_complete()?;
        self.device_error.check()?;
        Ok(is_complete)
    }

    fn synchronize(&self) -> Result<()> {
        self.inner.synchronize()?;
        self.device_error.check()
    }

    async fn completed(&self) -> Result<()> {
        self.inner.completed().await?;
        self.device_error.check()
    }

    fn elapsed_since(&self, earlier: &dyn Event) -> Result<Duration> {
        let earlier = earlier.downcast::<Self>()?;
        self.inner.elapsed_since(&*earlier.inner)
    }
}
