//! Who computes: the permits, the workers, the callers that help, and the bodies of outer loops.

use std::cell::Cell;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use super::queue::{Turn, Waiter};
use super::{Guard, Place, Scheduler, State, Task};
use crate::sync::{doze, spin_until, thread_local};

thread_local! {
    /// The scheduler whose permit this thread holds for the body of an outer loop, or 0.
    #[allow(clippy::missing_const_for_thread_local, reason = "loom's version of the macro has no such form")]
    static BODY_PERMIT: Cell<usize> = Cell::new(0);
}

/// The one worker that sleeps with a time limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Dozer {
    Absent,
    Asleep,
    /// It has been notified, and counts as alert.
    Woken,
}

pub(super) struct Threads {
    count: usize,
    /// Permits that nobody holds.
    permits: usize,
    /// Closures given to the pool that have not returned.
    workers: usize,
    /// Threads that will look for work soon without being told again: those starting, spinning or just woken.
    alert: usize,
    spinning: usize,
    dozer: Dozer,
    /// Whether the work that is waiting should get every thread that it can use.
    is_hurried: bool,
    /// Whether anything was queued since a worker last began to doze.
    has_submissions: bool,
    /// Bodies of outer loops that have begun, with or without their permits.
    bodies: usize,
    /// Bodies that are blocked until they get a permit.
    permit_seekers: usize,
}

impl Threads {
    pub fn new(count: usize) -> Self {
        Self {
            count,
            permits: count,
            workers: 0,
            alert: 0,
            spinning: 0,
            dozer: Dozer::Absent,
            is_hurried: false,
            has_submissions: false,
            bodies: 0,
            permit_seekers: 0,
        }
    }

    pub fn note_submission(&mut self) {
        self.has_submissions = true;
    }

    /// Spinning takes a core, so it stays inside the budget. With one thread it would only starve the submitter.
    fn may_spin(&self) -> bool {
        self.count > 1 && self.spinning < self.permits
    }
}

/// What to do once the lock is released, since it takes system calls or runs foreign code.
#[derive(Default)]
struct Calls {
    wakers: Vec<std::task::Waker>,
    callers: bool,
    dozer: bool,
    new_workers: usize,
}

impl<T: Task> Scheduler<T> {
    /// Restores the invariant: if there is work and a free permit, some thread will look at it without further notice.
    #[inline]
    fn settle(&self, state: &mut State<T>) -> Calls {
        let (news, demand) = (
            std::mem::take(&mut state.queues.news),
            state.queues.demand(),
        );
        let threads = &mut state.threads;
        let callers = news.for_threads || (threads.permit_seekers > 0 && threads.permits > 0);
        let mut calls = Calls {
            wakers: news.wakers,
            callers,
            ..Calls::default()
        };
        threads.is_hurried = demand > 0 && (threads.is_hurried || news.is_urgent);
        let usable = demand.min(threads.permits);
        if threads.spinning > 0 && (news.for_threads || (threads.is_hurried && usable > 0)) {
            self.0.signal.0.fetch_add(1, Relaxed);
        }
        let wanted = if threads.is_hurried {
            usable
        } else {
            usize::from(usable > 0 && threads.dozer != Dozer::Asleep)
        };
        let mut missing = wanted.saturating_sub(threads.alert);
        if missing > 0 && threads.dozer == Dozer::Asleep {
            (threads.dozer, calls.dozer) = (Dozer::Woken, true);
            threads.alert += 1;
            missing -= 1;
        }
        calls.new_workers = missing.min(threads.count - threads.workers);
        threads.workers += calls.new_workers;
        threads.alert += calls.new_workers;
        calls
    }

    /// Every change of the state ends here.
    #[inline]
    pub(super) fn unlock(&self, state: Guard<'_, T>) {
        let State {
            queues, threads, ..
        } = &*state;
        let is_watched = threads.alert > 0 || threads.dozer == Dozer::Asleep;
        // With no news, and a thread that will look anyway, there is nothing to settle.
        if !(is_watched
            && queues.news.is_empty()
            && !threads.is_hurried
            && threads.permit_seekers == 0)
        {
            self.settle_and_unlock(state);
        }
    }

    fn settle_and_unlock(&self, mut state: Guard<'_, T>) {
        let calls = self.settle(&mut state);
        drop(state);
        self.make(calls);
    }

    #[inline]
    fn make(&self, calls: Calls) {
        if calls.callers {
            self.0.callers.notify_all();
        }
        if calls.dozer {
            self.0.dozer.notify_all();
        }
        for _ in 0..calls.new_workers {
            let scheduler = self.clone();
            (self.0.spawn)(Box::new(move || scheduler.work()));
        }
        calls.wakers.into_iter().for_each(std::task::Waker::wake);
    }

    #[inline]
    fn run<'a>(&'a self, mut state: Guard<'a, T>, turn: Turn<T>) -> Guard<'a, T> {
        state.threads.permits -= 1;
        self.unlock(state);
        match &turn {
            Turn::Batch(_, tasks) => tasks.iter().for_each(|task| task.run(0..task.parts())),
            Turn::Share(_, job) => job.run(),
        }
        let mut state = self.lock();
        state.threads.permits += 1;
        state.queues.finish(turn);
        state
    }

    /// Watches for a signal without the lock, and says whether one came.
    fn spin<'a>(&'a self, mut state: Guard<'a, T>) -> (Guard<'a, T>, bool) {
        state.threads.alert += 1;
        let calls = self.settle(&mut state);
        state.threads.spinning += 1;
        let seen = self.0.signal.0.load(Relaxed);
        drop(state);
        self.make(calls);
        let has_news = spin_until(|| self.0.signal.0.load(Relaxed) != seen);
        let mut state = self.lock();
        state.threads.spinning -= 1;
        state.threads.alert -= 1;
        (state, has_news)
    }

    /// Lets others know of what has changed, and takes the lock again. Anything may have happened meanwhile.
    fn relock<'a>(&'a self, state: Guard<'a, T>) -> Guard<'a, T> {
        self.unlock(state);
        self.lock()
    }

    /// A worker's life: it takes any work, then spins, then dozes, and then gives its thread back to the pool.
    fn work(&self) {
        let mut state = self.lock();
        state.threads.alert -= 1;
        let mut may_spin = true;
        loop {
            if let Some(turn) = (state.threads.permits > 0)
                .then(|| state.queues.take_any())
                .flatten()
            {
                state = self.run(state, turn);
                may_spin = true;
                // Taking each task as it comes would fight the submitter for the lock, so more are left to gather.
                if state.threads.may_spin() && state.queues.is_trickle() {
                    state = self.spin(state).0;
                }
            } else if may_spin && state.threads.may_spin() {
                (state, may_spin) = self.spin(state);
            } else if !state.threads.has_submissions || state.threads.dozer != Dozer::Absent {
                state.threads.workers -= 1;
                return self.unlock(state);
            } else {
                // While small work keeps coming, one worker looks in now and then, so that no submission has to wake one.
                (state.threads.dozer, state.threads.has_submissions) = (Dozer::Asleep, false);
                state = self.relock(state);
                if state.threads.dozer == Dozer::Asleep {
                    state = doze(&self.0.state, state, &self.0.dozer);
                }
                may_spin =
                    std::mem::replace(&mut state.threads.dozer, Dozer::Absent) == Dozer::Woken;
                state.threads.alert -= usize::from(may_spin);
            }
        }
    }

    /// Runs what `place` waits for, as long as there is some of that and a permit, and sleeps for the rest.
    #[inline]
    pub(super) fn help<'a>(&'a self, mut state: Guard<'a, T>, place: Place) {
        if state.queues.has_reached(place) {
            return;
        }
        let is_body = self.lend_permit(&mut state);
        let (mut may_spin, mut is_waiter) = (true, false);
        while !state.queues.has_reached(place) {
            if let Some(turn) = (state.threads.permits > 0)
                .then(|| state.queues.take_towards(place))
                .flatten()
            {
                state = self.run(state, turn);
                may_spin = true;
                continue;
            }
            if !std::mem::replace(&mut is_waiter, true) {
                state.queues.add_waiter(place, Waiter::Thread);
            }
            if may_spin && state.threads.may_spin() {
                (state, may_spin) = self.spin(state);
                continue;
            }
            state.queues.news.is_urgent = true;
            state = self.relock(state);
            while !state.queues.has_reached(place) {
                state = self
                    .0
                    .callers
                    .wait(state)
                    .unwrap_or_else(PoisonError::into_inner);
            }
        }
        if is_body {
            state = self.take_permit(state, |_| true);
        }
        self.unlock(state);
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(&*self.0).addr()
    }

    /// Frees the permit that this thread holds as a body, if it holds one.
    #[inline]
    pub(super) fn lend_permit(&self, state: &mut State<T>) -> bool {
        let holds =
            state.threads.bodies > 0 && BODY_PERMIT.with(|permit| permit.get() == self.address());
        if holds {
            BODY_PERMIT.with(|permit| permit.set(0));
            state.threads.permits += 1;
        }
        holds
    }

    fn take_permit<'a>(
        &'a self,
        mut state: Guard<'a, T>,
        has_room: fn(&Threads) -> bool,
    ) -> Guard<'a, T> {
        let must_wait = |threads: &Threads| threads.permits == 0 || !has_room(threads);
        if must_wait(&state.threads) {
            state = self.relock(state);
            state.threads.permit_seekers += 1;
            while must_wait(&state.threads) {
                state = self
                    .0
                    .callers
                    .wait(state)
                    .unwrap_or_else(PoisonError::into_inner);
            }
            state.threads.permit_seekers -= 1;
        }
        state.threads.permits -= 1;
        BODY_PERMIT.with(|permit| permit.set(self.address()));
        state
    }

    /// Runs the body of an outer loop under a permit.
    ///
    /// There are never more bodies than permits, so the permit of a body that waits goes to the device's work, and
    /// not to another body that might need a lock which the first one holds.
    pub fn run_body(&self, body: &mut dyn FnMut()) {
        struct Running<'a, T: Task>(&'a Scheduler<T>);

        impl<T: Task> Drop for Running<'_, T> {
            fn drop(&mut self) {
                let mut state = self.0.lock();
                self.0.lend_permit(&mut state);
                state.threads.bodies -= 1;
                self.0.unlock(state);
            }
        }

        let mut state = self.take_permit(self.lock(), |threads| threads.bodies < threads.count);
        state.threads.bodies += 1;
        self.unlock(state);
        let _running = Running(self);
        body();
    }
}
