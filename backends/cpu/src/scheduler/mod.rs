//! Runs any number of queues on a budget of threads.
//!
//! `README.md` beside this file explains the protocol.

mod loop_body;
mod prefetch;
mod queue;
mod shared;
mod split;
mod state;
mod task;
mod wait;

use self::queue::{Item, Queues};
pub(crate) use self::queue::{Position, QueueId};
use self::shared::{Shared, Spawn};
pub(crate) use self::task::Task;
use crate::sync::Arc;

/// A handle to a scheduler. Clones share it.
pub(crate) struct Scheduler<T: Task> {
    shared: Arc<Shared<T>>,
}

impl<T: Task> Clone for Scheduler<T> {
    fn clone(&self) -> Self {
        Self {
            shared: self.shared.clone(),
        }
    }
}

impl<T: Task> Scheduler<T> {
    /// `spawn` must have `threads` threads of its own.
    pub fn new(threads: usize, spawn: Spawn) -> Self {
        Self {
            shared: Arc::new(Shared::new(threads, spawn)),
        }
    }

    pub fn open_queue(&self) -> QueueId {
        self.shared.lock().queues.open()
    }

    /// Says that nothing more will be queued. What is there still runs.
    pub fn close_queue(&self, queue: QueueId) {
        self.shared.lock().queues.close(queue);
    }

    pub fn submit(&self, queue: QueueId, task: T) {
        self.enqueue(|queues| queues.push(queue, Item::Task(task)));
    }

    /// Like [`Scheduler::submit`]. A task is large to move, so `complete` finishes it in its slot.
    #[inline]
    pub fn submit_in_place(
        &self,
        queue: QueueId,
        make: impl FnOnce() -> T,
        complete: impl FnOnce(&mut T),
    ) {
        self.enqueue(|queues| queues.push_in_place(queue, || Item::Task(make()), complete));
    }

    /// Queues several tasks with one visit to the lock.
    pub fn submit_all(&self, queue: QueueId, tasks: impl Iterator<Item = T>) {
        self.enqueue(|queues| {
            for task in tasks {
                queues.push(queue, Item::Task(task));
            }
            queues.end(queue)
        });
    }

    /// Queues an event, and returns its position.
    pub fn record(&self, queue: QueueId, timestamp: T::Timestamp) -> Position {
        self.enqueue(|queues| queues.push(queue, Item::Event(timestamp)))
    }

    /// Queues both at once, so that the event is recorded the moment that the task ends.
    pub fn submit_and_record(&self, queue: QueueId, task: T, timestamp: T::Timestamp) -> Position {
        self.enqueue(|queues| {
            queues.push(queue, Item::Task(task));
            queues.push(queue, Item::Event(timestamp))
        })
    }

    /// Makes the queue's later items wait until `position` is reached.
    pub fn wait(&self, queue: QueueId, position: Position) {
        self.enqueue(|queues| queues.push(queue, Item::Wait(position)));
    }

    /// Stops the queue here until the result is given to [`Scheduler::open_gate`].
    pub fn add_gate(&self, queue: QueueId) -> Position {
        self.enqueue(|queues| queues.push(queue, Item::Gate))
    }

    pub fn open_gate(&self, gate: Position) {
        let mut state = self.shared.lock();
        state.queues.open_gate(gate);
        self.shared.unlock(state);
    }

    /// Whether `position` is reached. If not, the caller is taken to be waiting for it.
    pub fn has_reached(&self, position: Position) -> bool {
        let mut state = self.shared.lock();
        let has_reached = state.queues.has_reached(position);
        if !has_reached {
            state.mark_urgent();
        }
        self.shared.unlock(state);
        has_reached
    }

    /// Blocks until all that is in the queue now has finished, and helps to run it.
    #[inline]
    pub fn drain(&self, queue: QueueId) {
        let state = self.shared.lock();
        let end = state.queues.end(queue);
        wait::block_on(&self.shared, state, end);
    }

    /// Blocks until `position` is reached, and helps to get there.
    pub fn block_on(&self, position: Position) {
        wait::block_on(&self.shared, self.shared.lock(), position);
    }

    /// Waits for `position` without running anything.
    pub async fn reached(&self, position: Position) {
        wait::Reached::new(&self.shared, position).await;
    }

    /// Skips the parts that no thread has begun, and all later tasks. Their positions are reached.
    pub fn abandon(&self) {
        self.shared.abandon();
    }

    /// Runs the body of a host loop on this thread, within the thread budget.
    pub fn run_loop_body(&self, body: &mut dyn FnMut()) {
        loop_body::run(&self.shared, body);
    }

    /// Frees the permit that this thread holds for a loop body, for the rest of that body.
    pub fn release_loop_permit(&self) {
        let mut state = self.shared.lock();
        loop_body::release_permit(&self.shared, &mut state);
        self.shared.unlock(state);
    }

    #[inline]
    fn enqueue(&self, push: impl FnOnce(&mut Queues<T>) -> Position) -> Position {
        let mut state = self.shared.lock();
        state.threads.has_submissions = true;
        let end = push(&mut state.queues);
        self.shared.unlock(state);
        end
    }
}
