//! An event: a place in a queue, and perhaps the time at which the queue got there.

use std::sync::Arc;
use std::time::{Duration, Instant};

use septum_core::backend::{Event, async_trait};
use septum_core::{Result, bail};

use crate::scheduler::{Place, Scheduler};
use crate::task::{Stamp, Task};

pub(crate) struct CpuEvent {
    pub scheduler: Scheduler<Task>,
    pub place: Place,
    pub stamp: Option<Arc<Stamp>>,
}

fn stamp_of(event: &dyn Event) -> Result<(Instant, Duration)> {
    match event
        .downcast::<CpuEvent>()?
        .stamp
        .as_ref()
        .and_then(|stamp| stamp.taken.get())
    {
        Some(&taken) => Ok(taken),
        None => bail!(
            InvalidArgument,
            "the event is not timed, or has not completed"
        ),
    }
}

#[async_trait]
impl Event for CpuEvent {
    fn is_complete(&self) -> Result<bool> {
        Ok(self.scheduler.has_reached(self.place))
    }

    fn synchronize(&self) -> Result<()> {
        self.scheduler.block_on(self.place);
        Ok(())
    }

    async fn completed(&self) -> Result<()> {
        self.scheduler.reached(self.place).await;
        Ok(())
    }

    fn elapsed_since(&self, earlier: &dyn Event) -> Result<Duration> {
        Ok(stamp_of(self)?
            .0
            .saturating_duration_since(stamp_of(earlier)?.0))
    }

    fn cpu_time_since(&self, earlier: &dyn Event) -> Duration {
        let busy = |event| stamp_of(event).map_or(Duration::ZERO, |(_, busy)| busy);
        busy(self).saturating_sub(busy(earlier))
    }
}
