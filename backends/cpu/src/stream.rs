//! A stream: one queue of the scheduler. It owns no thread.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use septum_core::Result;
use septum_core::backend::{Command, Event, HostCall, Stream, Timing};

use crate::event::CpuEvent;
use crate::scheduler::{Place, Scheduler};
use crate::task::{Stamp, Task};

pub(crate) struct CpuStream {
    scheduler: Scheduler<Task>,
    queue: usize,
    busy_ns: Arc<AtomicU64>,
}

impl CpuStream {
    pub fn new(scheduler: &Scheduler<Task>) -> Self {
        Self {
            scheduler: scheduler.clone(),
            queue: scheduler.open_queue(),
            busy_ns: Arc::default(),
        }
    }

    fn stamp(&self) -> Option<Arc<Stamp>> {
        Some(Arc::new(Stamp {
            busy_ns: self.busy_ns.clone(),
            taken: OnceLock::new(),
        }))
    }

    fn event(&self, place: Place, stamp: Option<Arc<Stamp>>) -> Arc<dyn Event> {
        Arc::new(CpuEvent {
            scheduler: self.scheduler.clone(),
            place,
            stamp,
        })
    }
}

impl Drop for CpuStream {
    fn drop(&mut self) {
        self.scheduler.close_queue(self.queue);
    }
}

impl Stream for CpuStream {
    unsafe fn submit(&self, command: &Command) -> Result<()> {
        Task::check(command)?;
        // SAFETY: the caller's duties are the same.
        self.scheduler
            .submit_with(self.queue, || unsafe { Task::of(command, None) });
        Ok(())
    }

    /// The task takes its own start, so the time that the queue waits for a thread is left out.
    unsafe fn submit_timed(&self, command: &Command) -> Result<[Arc<dyn Event>; 2]> {
        Task::check(command)?;
        let (start, end) = (self.stamp(), self.stamp());
        // SAFETY: the caller's duties are the same.
        let task = unsafe { Task::of(command, start.clone()) };
        let place = self
            .scheduler
            .submit_and_record(self.queue, task, end.clone());
        Ok([self.event(place, start), self.event(place, end)])
    }

    fn call(&self, call: HostCall) -> Result<()> {
        self.scheduler.submit(self.queue, Task::call(call));
        Ok(())
    }

    fn hold(&self) -> Result<HostCall> {
        let (scheduler, hold) = (self.scheduler.clone(), self.scheduler.hold(self.queue));
        Ok(Box::new(move || scheduler.release(hold)))
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        let stamp = if timing == Timing::On {
            self.stamp()
        } else {
            None
        };
        Ok(self.event(self.scheduler.record(self.queue, stamp.clone()), stamp))
    }

    fn wait(&self, event: &Arc<dyn Event>) -> Result<()> {
        self.scheduler
            .wait(self.queue, event.downcast::<CpuEvent>()?.place);
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        self.scheduler.drain(self.queue);
        Ok(())
    }
}
