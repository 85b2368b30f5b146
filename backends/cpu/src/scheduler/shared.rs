//! The scheduler's lock, the wake-ups that follow each unlock, and the workers that they start.

use std::sync::PoisonError;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::Release};

use super::queue::Turn;
use super::state::{Poller, State, Wakeups};
use super::task::Task;
use crate::sync::{Arc, AtomicU64, Condvar, Mutex, MutexGuard, sleep_briefly, spin_until};

/// Starts a closure on a thread of the pool.
pub(crate) type Spawn = Box<dyn Fn(Box<dyn FnOnce() + Send>) + Send + Sync>;

pub(super) type Guard<'a, T> = MutexGuard<'a, State<T>>;

/// What the scheduler's handles and its workers share.
pub(super) struct Shared<T: Task> {
    state: Mutex<State<T>>,
    /// Wakes blocked callers: a position is reached, or a permit is free.
    callers: Condvar,
    poller: Condvar,
    spin_signal: SpinSignal,
    is_abandoned: Abandoned,
    spawn: Spawn,
}

/// Set when tasks are to be skipped. Each task reads it, so it has a cache line to itself.
#[derive(Default)]
#[repr(align(128))]
struct Abandoned(AtomicBool);

/// A counter that changes when spinning threads should look at the state again.
///
/// It has a cache line to itself: beside the lock, spinners' reads would slow every submission.
#[repr(align(128))]
struct SpinSignal(AtomicU64);

impl SpinSignal {
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    fn raise(&self) {
        self.0.fetch_add(1, Relaxed);
    }
}

pub(super) struct SpinResult<'a, T: Task> {
    pub state: Guard<'a, T>,
    /// If not, the spin timed out, and the thread should sleep instead of spinning again.
    pub was_signalled: bool,
}

impl<T: Task> Shared<T> {
    pub fn new(threads: usize, spawn: Spawn) -> Self {
        Self {
            state: Mutex::new(State::new(threads)),
            callers: Condvar::new(),
            poller: Condvar::new(),
            spin_signal: SpinSignal(AtomicU64::new(0)),
            is_abandoned: Abandoned::default(),
            spawn,
        }
    }

    pub fn abandon(&self) {
        self.is_abandoned.0.store(true, Release);
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Releases the lock, and wakes the threads that the new state needs.
    ///
    /// Every change that can add work, finish it or free a permit must end here.
    #[inline]
    pub fn unlock(self: &Arc<Self>, state: Guard<'_, T>) {
        if !state.needs_no_wakeups() {
            self.unlock_and_wake(state);
        }
    }

    fn unlock_and_wake(self: &Arc<Self>, mut state: Guard<'_, T>) {
        let wakeups = self.prepare_wakeups(&mut state);
        drop(state);
        self.wake(wakeups);
    }

    /// Announces the changes so far, and locks again. Anything may have happened in between.
    pub fn relock<'a>(self: &'a Arc<Self>, state: Guard<'a, T>) -> Guard<'a, T> {
        self.unlock(state);
        self.lock()
    }

    /// The half of waking that is done under the lock.
    #[inline]
    fn prepare_wakeups(&self, state: &mut State<T>) -> Wakeups {
        let wakeups = state.plan_wakeups();
        if wakeups.spinners {
            self.spin_signal.raise();
        }
        wakeups
    }

    /// The half of waking that is done after the lock is released.
    #[inline]
    fn wake(self: &Arc<Self>, wakeups: Wakeups) {
        if wakeups.callers {
            self.callers.notify_all();
        }
        if wakeups.poller {
            self.poller.notify_all();
        }
        for _ in 0..wakeups.new_workers {
            let shared = self.clone();
            (self.spawn)(Box::new(move || shared.run_worker()));
        }
        for future in wakeups.futures {
            future.wake();
        }
    }

    /// Sleeps until blocked callers are woken. The caller checks its condition again.
    pub fn sleep_as_caller<'a>(&self, state: Guard<'a, T>) -> Guard<'a, T> {
        self.callers
            .wait(state)
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs a turn under a permit, with the lock released.
    #[inline]
    pub fn run_turn<'a>(
        self: &'a Arc<Self>,
        mut state: Guard<'a, T>,
        mut turn: Turn<T>,
    ) -> Guard<'a, T> {
        state.threads.free_permits -= 1;
        self.unlock(state);

        turn.run(&self.is_abandoned.0);

        let mut state = self.lock();
        state.threads.free_permits += 1;
        state.queues.finish(turn);
        state
    }

    /// Watches the spin signal for a moment, with the lock released.
    pub fn spin<'a>(self: &'a Arc<Self>, mut state: Guard<'a, T>) -> SpinResult<'a, T> {
        // The plan counts this thread as searching, but not yet as a spinner to be signalled.
        state.threads.searching += 1;
        let wakeups = self.prepare_wakeups(&mut state);
        state.threads.spinning += 1;
        let last_signal = self.spin_signal.get();
        drop(state);
        self.wake(wakeups);

        let was_signalled = spin_until(|| self.spin_signal.get() != last_signal);

        let mut state = self.lock();
        state.threads.spinning -= 1;
        state.threads.searching -= 1;
        SpinResult {
            state,
            was_signalled,
        }
    }

    /// A worker takes any work, then spins, then polls, and then returns its thread to the pool.
    fn run_worker(self: &Arc<Self>) {
        let mut state = self.lock();
        // It has counted as searching since it was spawned.
        state.threads.searching -= 1;

        let mut should_spin = true;
        loop {
            if let Some(turn) = state.take_any() {
                state = self.run_turn(state, turn);
                should_spin = true;
                // Taking each small task as it arrives would contend with the submitting thread
                // for the lock, so let a batch build up.
                if state.threads.may_spin() && state.queues.has_only_a_partial_batch() {
                    state = self.spin(state).state;
                }
            } else if should_spin && state.threads.may_spin() {
                let spin = self.spin(state);
                state = spin.state;
                should_spin = spin.was_signalled;
            } else if state.threads.has_submissions && state.threads.poller == Poller::Absent {
                // While small tasks keep coming, one worker polls for them, so that no submission
                // has to wake a thread.
                state = self.sleep_as_poller(state);
                let was_woken = state.threads.poller == Poller::Woken;
                state.threads.poller = Poller::Absent;
                if was_woken {
                    state.threads.searching -= 1;
                }
                should_spin = was_woken;
            } else {
                break;
            }
        }

        state.threads.workers -= 1;
        self.unlock(state);
    }

    fn sleep_as_poller<'a>(self: &'a Arc<Self>, mut state: Guard<'a, T>) -> Guard<'a, T> {
        state.threads.poller = Poller::Asleep;
        state.threads.has_submissions = false;
        state = self.relock(state);

        // It may have been woken while the lock was released.
        if state.threads.poller == Poller::Asleep {
            state = sleep_briefly(&self.state, state, &self.poller);
        }
        state
    }
}
