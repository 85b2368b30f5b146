//! Bodies of `Device::for_each`: host code that counts against the thread budget.
//!
//! A body holds a permit while it runs, and lends it to the device while it waits. There are never
//! more bodies than permits. So a lent permit goes to the device's work, and not to another body
//! that might need a lock which the first one holds.

use std::cell::Cell;

use super::shared::{Guard, Shared};
use super::state::{State, Threads};
use super::task::Task;
use crate::sync::{Arc, thread_local};

thread_local! {
    /// The scheduler whose permit this thread holds for a loop body. It is only compared.
    #[allow(
        clippy::missing_const_for_thread_local,
        reason = "loom's version of the macro has no such form"
    )]
    static PERMIT_OF: Cell<Option<*const ()>> = Cell::new(None);
}

fn identity<T: Task>(shared: &Shared<T>) -> *const () {
    std::ptr::from_ref(shared).cast()
}

/// Runs `body` under a permit, and blocks until there is one.
pub(super) fn run<T: Task>(shared: &Arc<Shared<T>>, body: &mut dyn FnMut()) {
    let has_room = |threads: &Threads| threads.loop_bodies < threads.budget;
    let mut state = acquire_permit(shared, shared.lock(), has_room);
    state.threads.loop_bodies += 1;
    shared.unlock(state);

    let _running = RunningBody { shared };
    body();
}

/// Ends a loop body when it is dropped, also if the body panics.
struct RunningBody<'a, T: Task> {
    shared: &'a Arc<Shared<T>>,
}

impl<T: Task> Drop for RunningBody<'_, T> {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        release_permit(self.shared, &mut state);
        state.threads.loop_bodies -= 1;
        self.shared.unlock(state);
    }
}

/// Frees the permit that this thread holds for a loop body. Returns whether it held one.
#[inline]
pub(super) fn release_permit<T: Task>(shared: &Shared<T>, state: &mut State<T>) -> bool {
    let holds_permit =
        state.threads.loop_bodies > 0 && PERMIT_OF.with(Cell::get) == Some(identity(shared));
    if holds_permit {
        PERMIT_OF.with(|permit| permit.set(None));
        state.threads.free_permits += 1;
    }
    holds_permit
}

/// Takes a permit again after [`release_permit`], and blocks until there is one.
pub(super) fn reacquire_permit<'a, T: Task>(
    shared: &'a Arc<Shared<T>>,
    state: Guard<'a, T>,
) -> Guard<'a, T> {
    // This body is already counted, so there is room for it.
    acquire_permit(shared, state, |_| true)
}

fn acquire_permit<'a, T: Task>(
    shared: &'a Arc<Shared<T>>,
    mut state: Guard<'a, T>,
    has_room: fn(&Threads) -> bool,
) -> Guard<'a, T> {
    let must_wait = |threads: &Threads| threads.free_permits == 0 || !has_room(threads);
    if must_wait(&state.threads) {
        state = shared.relock(state);
        state.threads.permit_waiters += 1;
        while must_wait(&state.threads) {
            state = shared.sleep_as_caller(state);
        }
        state.threads.permit_waiters -= 1;
    }

    state.threads.free_permits -= 1;
    PERMIT_OF.with(|permit| permit.set(Some(identity(shared))));
    state
}
