//! A stream: one queue of the scheduler. It owns no thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use septum_core::Result;
use septum_core::backend::{Command, Event, HostCall, Node, Replayable, Stream, Timing};

use crate::event::CpuEvent;
use crate::scheduler::{Position, QueueId, Scheduler};
use crate::task::{CpuTask, Spread};
use crate::timestamp::{CpuClock, Timestamp};

pub(crate) struct CpuStream {
    scheduler: Scheduler<CpuTask>,
    queue: QueueId,
    cpu_clock: Arc<CpuClock>,
    prefers_one_thread: AtomicBool,
}

impl CpuStream {
    pub fn new(scheduler: &Scheduler<CpuTask>) -> Self {
        Self {
            scheduler: scheduler.clone(),
            queue: scheduler.open_queue(),
            cpu_clock: Arc::default(),
            prefers_one_thread: AtomicBool::new(false),
        }
    }

    #[inline]
    fn spread(&self) -> Spread {
        if self.prefers_one_thread.load(Relaxed) {
            Spread::OneThread
        } else {
            Spread::AllThreads
        }
    }

    fn new_timestamp(&self) -> Arc<Timestamp> {
        Arc::new(Timestamp::new(self.cpu_clock.clone()))
    }

    fn new_event(&self, position: Position, timestamp: Option<Arc<Timestamp>>) -> Arc<dyn Event> {
        Arc::new(CpuEvent {
            scheduler: self.scheduler.clone(),
            position,
            timestamp,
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
        CpuTask::check_supported(command)?;
        // SAFETY: the caller's duties are the same, and the task gets its words in the queue.
        let make_task = || unsafe { CpuTask::without_words(command, self.spread(), None) };
        self.scheduler
            .submit_in_place(self.queue, make_task, |task| task.set_words(command));
        Ok(())
    }

    /// The task records its own start, which leaves out the time that it waits for a thread.
    unsafe fn submit_timed(&self, command: &Command) -> Result<[Arc<dyn Event>; 2]> {
        CpuTask::check_supported(command)?;
        let start = self.new_timestamp();
        let end = self.new_timestamp();

        // SAFETY: the caller's duties are the same.
        let task = unsafe { CpuTask::from_command(command, self.spread(), Some(start.clone())) };
        let position = self
            .scheduler
            .submit_and_record(self.queue, task, Some(end.clone()));
        Ok([
            self.new_event(position, Some(start)),
            self.new_event(position, Some(end)),
        ])
    }

    unsafe fn replay(&self, nodes: &[Node], _native: Option<&dyn Replayable>) -> Result<()> {
        for node in nodes {
            CpuTask::check_supported(&node.command)?;
        }
        let spread = self.spread();
        // SAFETY: the caller's duties are the same.
        let make_task = |node: &Node| unsafe { CpuTask::from_command(&node.command, spread, None) };
        self.scheduler
            .submit_all(self.queue, nodes.iter().map(make_task));
        Ok(())
    }

    fn prefer_one_thread(&self, is_preferred: bool) {
        self.prefers_one_thread.store(is_preferred, Relaxed);
    }

    fn call(&self, call: HostCall) -> Result<()> {
        self.scheduler.submit(self.queue, CpuTask::from_call(call));
        Ok(())
    }

    fn hold(&self) -> Result<HostCall> {
        let scheduler = self.scheduler.clone();
        let gate = scheduler.add_gate(self.queue);
        Ok(Box::new(move || scheduler.open_gate(gate)))
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        let timestamp = if timing == Timing::On {
            Some(self.new_timestamp())
        } else {
            None
        };
        let position = self.scheduler.record(self.queue, timestamp.clone());
        Ok(self.new_event(position, timestamp))
    }

    fn wait(&self, event: &Arc<dyn Event>) -> Result<()> {
        let event = event.downcast::<CpuEvent>()?;
        self.scheduler.wait(self.queue, event.position);
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        self.scheduler.drain(self.queue);
        Ok(())
    }
}
