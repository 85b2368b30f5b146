//! The thread that wakes the futures of a stream's events.
//!
//! A host function cannot do the waking, since the driver skips it after a fault. So a stream that
//! has waiting futures has a thread, which blocks on that stream's events from the oldest on.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::channel::oneshot;
use parking_lot::{Condvar, Mutex};
use septum_core::Result;

use crate::error::DeviceError;
use crate::raw_event::RawEvent;

/// The thread ends when no future has waited for this long.
const IDLE_TIMEOUT: Duration = Duration::from_millis(200);

/// The events of one stream, and the futures that wait for them.
#[derive(Default)]
pub(crate) struct Watcher {
    state: Mutex<State>,
    waiter_added: Condvar,
}

#[derive(Default)]
struct State {
    /// The sequence number of the latest event. The first is 1.
    last_sequence: u64,
    /// The events that someone may yet wait for, oldest first.
    events: VecDeque<WatchedEvent>,
    waiters: Vec<Waiter>,
    has_thread: bool,
}

#[derive(Clone)]
struct WatchedEvent {
    sequence: u64,
    /// It is weak so that an event which nobody holds goes back to the pool at once.
    event: Weak<RawEvent>,
}

/// A future that waits for the event with this sequence number.
struct Waiter {
    sequence: u64,
    sender: oneshot::Sender<Result<()>>,
}

impl Watcher {
    /// Adds an event that was just recorded on the stream, and gives its sequence number.
    pub fn add_event(&self, event: &Arc<RawEvent>) -> u64 {
        let mut state = self.state.lock();

        // Most events are never awaited. Forget the dropped ones before the list would grow.
        if state.events.len() == state.events.capacity() {
            state
                .events
                .retain(|watched| watched.event.strong_count() > 0);
        }

        state.last_sequence += 1;
        let sequence = state.last_sequence;
        state.events.push_back(WatchedEvent {
            sequence,
            event: Arc::downgrade(event),
        });
        sequence
    }

    /// Waits until the event with this sequence number has completed, or the device is lost.
    pub async fn completed(self: &Arc<Self>, sequence: u64) -> Result<()> {
        let (sender, receiver) = oneshot::channel();
        self.add_waiter(Waiter { sequence, sender })?;
        receiver.await.map_err(|_| DeviceError::WatcherEnded)?
    }

    fn add_waiter(self: &Arc<Self>, waiter: Waiter) -> Result<()> {
        let mut state = self.state.lock();
        if !state.has_thread {
            let watcher = self.clone();
            std::thread::Builder::new()
                .name("septum-gpu".into())
                .spawn(move || watcher.run())
                .map_err(|source| DeviceError::SpawnWatcher { source })?;
            state.has_thread = true;
        }
        state.waiters.push(waiter);
        self.waiter_added.notify_one();
        Ok(())
    }

    /// The thread's body. Each round wakes the waiters that are done, and then sleeps on one event.
    fn run(&self) {
        // Once a wait has failed, every waiter gets that error.
        let mut outcome = Ok(());
        loop {
            let mut state = self.state.lock();
            let is_idle = |state: &mut State| state.waiters.is_empty();
            self.waiter_added
                .wait_while_for(&mut state, is_idle, IDLE_TIMEOUT);
            if state.waiters.is_empty() {
                state.has_thread = false;
                return;
            }

            let oldest_pending = match outcome {
                Ok(()) => state.events.front().cloned(),
                Err(_) => None,
            };
            let done = state.take_done_waiters(oldest_pending.as_ref());
            let has_waiters = !state.waiters.is_empty();
            drop(state);

            // Sending runs the executor's waker, so it is done without the lock.
            for waiter in done {
                let _ = waiter.sender.send(outcome.clone());
            }

            if has_waiters && let Some(oldest) = oldest_pending {
                outcome = oldest.sleep_until_complete();

                let mut state = self.state.lock();
                // `add_event` may have removed it meanwhile.
                let front = state.events.front().map(|watched| watched.sequence);
                if outcome.is_ok() && front == Some(oldest.sequence) {
                    state.events.pop_front();
                }
            }
        }
    }
}

impl State {
    /// Removes the waiters whose events are not pending, and those whose futures were dropped.
    fn take_done_waiters(&mut self, oldest_pending: Option<&WatchedEvent>) -> Vec<Waiter> {
        let is_done = |waiter: &mut Waiter| match oldest_pending {
            // An event that has left the list has completed, or its futures are gone.
            Some(oldest) => waiter.sequence < oldest.sequence || waiter.sender.is_canceled(),
            None => true,
        };
        self.waiters.extract_if(.., is_done).collect()
    }
}

impl WatchedEvent {
    /// Returns at once if the event was dropped, since nobody waits for it then.
    fn sleep_until_complete(&self) -> Result<()> {
        match self.event.upgrade() {
            Some(event) => event.sleep_until_complete(),
            None => Ok(()),
        }
    }
}
