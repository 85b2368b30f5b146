//! The two ways to wait for a position: blocking, which helps with the work, and a future.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::loop_body;
use super::queue::{Position, Waiter};
use super::shared::{Guard, Shared};
use super::task::Task;
use crate::sync::Arc;

/// Blocks until `position` is reached.
///
/// The thread runs what the position depends on while there is such work and a free permit, and
/// sleeps for the rest.
#[inline]
pub(super) fn block_on<'a, T: Task>(
    shared: &'a Arc<Shared<T>>,
    mut state: Guard<'a, T>,
    position: Position,
) {
    if state.queues.has_reached(position) {
        return;
    }
    let has_lent_permit = loop_body::release_permit(shared, &mut state);

    let mut should_spin = true;
    let mut is_on_wait_list = false;
    while !state.queues.has_reached(position) {
        if let Some(turn) = state.take_towards(position) {
            state = shared.run_turn(state, turn);
            should_spin = true;
            continue;
        }

        if !is_on_wait_list {
            state.queues.add_waiter(position, Waiter::Thread);
            is_on_wait_list = true;
        }
        if should_spin && state.threads.may_spin() {
            let spin = shared.spin(state);
            state = spin.state;
            should_spin = spin.was_signalled;
            continue;
        }

        // Leave the rest to the workers.
        state.mark_urgent();
        state = shared.relock(state);
        while !state.queues.has_reached(position) {
            state = shared.sleep_as_caller(state);
        }
    }

    if has_lent_permit {
        state = loop_body::reacquire_permit(shared, state);
    }
    shared.unlock(state);
}

/// A future that is ready when a position is reached. It runs no tasks.
///
/// A waker's code is the executor's, so wakers are cloned and dropped outside the lock.
pub(super) struct Reached<'a, T: Task> {
    shared: &'a Arc<Shared<T>>,
    position: Position,
    /// The id under which it last joined the queue's wait list.
    id: Option<u64>,
}

impl<'a, T: Task> Reached<'a, T> {
    pub fn new(shared: &'a Arc<Shared<T>>, position: Position) -> Self {
        Self {
            shared,
            position,
            id: None,
        }
    }
}

impl<T: Task> Future for Reached<'_, T> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let shared = self.shared;
        let position = self.position;
        let waker = context.waker().clone();

        let mut state = shared.lock();
        let old_entry = match self.id.take() {
            Some(id) => state.queues.remove_future(position, id),
            None => None,
        };
        let poll = if state.queues.has_reached(position) {
            Poll::Ready(())
        } else {
            let id = state.new_future_id();
            self.id = Some(id);
            state
                .queues
                .add_waiter(position, Waiter::Future { id, waker });
            state.mark_urgent();
            // The executor may block this thread next.
            loop_body::release_permit(shared, &mut state);
            Poll::Pending
        };
        shared.unlock(state);

        drop(old_entry);
        poll
    }
}

impl<T: Task> Drop for Reached<'_, T> {
    fn drop(&mut self) {
        let Some(id) = self.id else { return };
        let mut state = self.shared.lock();
        let entry = state.queues.remove_future(self.position, id);
        drop(state);
        drop(entry);
    }
}
