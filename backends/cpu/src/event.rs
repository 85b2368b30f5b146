//! An event: a position in a queue and, if it is timed, when the queue got there.

use std::sync::Arc;
use std::time::Duration;

use septum_core::Result;
use septum_core::backend::{Event, async_trait};

use crate::error::DeviceError;
use crate::scheduler::{Position, Scheduler};
use crate::task::CpuTask;
use crate::timestamp::{Reading, Timestamp};

pub(crate) struct CpuEvent {
    pub scheduler: Scheduler<CpuTask>,
    pub position: Position,
    pub timestamp: Option<Arc<Timestamp>>,
}

#[async_trait]
impl Event for CpuEvent {
    fn is_complete(&self) -> Result<bool> {
        Ok(self.scheduler.has_reached(self.position))
    }

    fn synchronize(&self) -> Result<()> {
        self.scheduler.block_on(self.position);
        Ok(())
    }

    async fn completed(&self) -> Result<()> {
        self.scheduler.reached(self.position).await;
        Ok(())
    }

    fn elapsed_since(&self, earlier: &dyn Event) -> Result<Duration> {
        let end = reading_of(self)?.wall_time;
        let start = reading_of(earlier)?.wall_time;
        Ok(end.saturating_duration_since(start))
    }

    fn cpu_time_since(&self, earlier: &dyn Event) -> Duration {
        let cpu_time = |event| reading_of(event).map_or(Duration::ZERO, |reading| reading.cpu_time);
        cpu_time(self).saturating_sub(cpu_time(earlier))
    }
}

fn reading_of(event: &dyn Event) -> Result<Reading> {
    let timestamp = event.downcast::<CpuEvent>()?.timestamp.as_deref();
    match timestamp.and_then(Timestamp::reading) {
        Some(reading) => Ok(reading),
        None => Err(DeviceError::NoTimestamp.into()),
    }
}
