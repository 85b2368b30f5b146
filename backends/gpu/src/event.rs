//! An event that was recorded on a stream, and the ways to wait for it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use septum_core::Result;
use septum_core::backend::{Event, Timing, async_trait};

use crate::context::Context;
use crate::error::Check;
use crate::handle::{EventHandle, StreamHandle};
use crate::raw_event::RawEvent;
use crate::watcher::Watcher;

/// How long a wait polls before it sleeps. Waking from sleep takes tens of microseconds.
pub(crate) const SPIN_TIME: Duration = Duration::from_millis(2);

pub(crate) struct GpuEvent {
    raw: Arc<RawEvent>,
    /// What `watcher` knows the event by.
    sequence: u64,
    watcher: Arc<Watcher>,
}

impl GpuEvent {
    /// Records an event on `stream`, whose watcher is `watcher`.
    pub fn record(
        context: &Arc<Context>,
        stream: StreamHandle,
        watcher: &Arc<Watcher>,
        timing: Timing,
    ) -> Result<Self> {
        let _bound = context.bind()?;
        let raw = Arc::new(RawEvent::new(context, timing)?);
        // SAFETY: the event and the stream are alive, and of this context.
        unsafe { context.driver.record_event(raw.handle(), stream) }.check("record an event")?;

        let sequence = watcher.add_event(&raw);
        Ok(Self {
            raw,
            sequence,
            watcher: watcher.clone(),
        })
    }

    pub fn handle(&self) -> EventHandle {
        self.raw.handle()
    }
}

#[async_trait]
impl Event for GpuEvent {
    fn is_complete(&self) -> Result<bool> {
        self.raw.is_complete()
    }

    fn synchronize(&self) -> Result<()> {
        let start = Instant::now();
        while !self.raw.is_complete()? {
            if start.elapsed() > SPIN_TIME {
                return self.raw.sleep_until_complete();
            }
        }
        Ok(())
    }

    async fn completed(&self) -> Result<()> {
        if self.raw.is_complete()? {
            return Ok(());
        }
        self.watcher.completed(self.sequence).await
    }

    fn elapsed_since(&self, earlier: &dyn Event) -> Result<Duration> {
        let _bound = self.raw.context.bind()?;
        let earlier = earlier.downcast::<Self>()?;
        self.raw.elapsed_since(&earlier.raw)
    }

    fn native(&self) -> Option<u64> {
        Some(self.handle().0)
    }
}
