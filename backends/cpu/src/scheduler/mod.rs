//! Runs any number of queues on a budget of threads. `README.md` beside this file explains the protocol.

mod job;
mod queue;
mod threads;

use std::ops::Range;
use std::task::{Poll, Waker};

use self::queue::{Item, Queues, Waiter};
use self::threads::Threads;
use crate::sync::{Arc, AtomicU64, Condvar, Mutex, MutexGuard};

/// What the queues hold.
pub(crate) trait Task: Send + Sync + 'static {
    /// Something to note, without computing, when a queue gets to it.
    type Mark: Send;

    /// Into how many parts it divides. They may run side by side.
    fn parts(&self) -> u32;

    /// Whether it is worth waking a thread for.
    fn is_large(&self) -> bool;

    /// Whether it can be one of many in a turn.
    fn is_small(&self) -> bool {
        self.parts() == 1 && !self.is_large()
    }

    /// Runs some parts. It does not panic.
    fn run(&self, parts: Range<u32>);

    /// Called under the scheduler's lock.
    fn reach(mark: &Self::Mark);
}

/// The end of a queue's first `position` items.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    queue: usize,
    position: u64,
}

/// Starts a closure on a thread of the pool.
pub(crate) type Spawn = Box<dyn Fn(Box<dyn FnOnce() + Send>) + Send + Sync>;

struct State<T: Task> {
    queues: Queues<T>,
    threads: Threads,
    next_token: u64,
}

type Guard<'a, T> = MutexGuard<'a, State<T>>;

struct Shared<T: Task> {
    state: Mutex<State<T>>,
    /// For blocked callers: their place was reached, or a permit is free.
    callers: Condvar,
    /// For the worker that dozes.
    dozer: Condvar,
    /// Changes when threads that spin should look again.
    signal: Signal,
    spawn: Spawn,
}

/// It has a cache line to itself: beside the lock, a spinner's reads would slow every submission.
#[repr(align(128))]
struct Signal(AtomicU64);

pub(crate) struct Scheduler<T: Task>(Arc<Shared<T>>);

impl<T: Task> Clone for Scheduler<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Task> Scheduler<T> {
    /// `spawn` must have `threads` threads of its own.
    pub fn new(threads: usize, spawn: Spawn) -> Self {
        let state = Mutex::new(State {
            queues: Queues::new(threads),
            threads: Threads::new(threads),
            next_token: 0,
        });
        Self(Arc::new(Shared {
            state,
            callers: Condvar::new(),
            dozer: Condvar::new(),
            signal: Signal(AtomicU64::new(0)),
            spawn,
        }))
    }

    #[inline]
    fn lock(&self) -> Guard<'_, T> {
        self.0
            .state
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn open_queue(&self) -> usize {
        self.lock().queues.open()
    }

    /// Says that nothing more will be queued. What is there still runs.
    pub fn close_queue(&self, queue: usize) {
        self.lock().queues.close(queue);
    }

    #[inline]
    fn push(&self, fill: impl FnOnce(&mut Queues<T>) -> Place) -> Place {
        let mut state = self.lock();
        state.threads.note_submission();
        let end = fill(&mut state.queues);
        self.unlock(state);
        end
    }

    pub fn submit(&self, queue: usize, task: T) {
        self.submit_with(queue, || task);
    }

    /// A task is large to move, so this makes it where it will lie.
    #[inline]
    pub fn submit_with(&self, queue: usize, make: impl FnOnce() -> T) {
        self.push(|queues| queues.push(queue, || Item::Task(make())));
    }

    /// The end of the queue, as an event.
    pub fn record(&self, queue: usize, mark: T::Mark) -> Place {
        self.push(|queues| queues.push(queue, || Item::Mark(mark)))
    }

    /// Queues both at once, so that the mark is reached the moment that the task ends.
    pub fn submit_and_record(&self, queue: usize, task: T, mark: T::Mark) -> Place {
        self.push(|queues| {
            queues.push(queue, || Item::Task(task));
            queues.push(queue, || Item::Mark(mark))
        })
    }

    pub fn wait(&self, queue: usize, place: Place) {
        self.push(|queues| queues.push(queue, || Item::Wait(place)));
    }

    /// Stops the queue here until the result is given to [`Scheduler::release`].
    pub fn hold(&self, queue: usize) -> Place {
        self.push(|queues| queues.push(queue, || Item::Hold))
    }

    pub fn release(&self, hold: Place) {
        let mut state = self.lock();
        state.queues.release(hold);
        self.unlock(state);
    }

    pub fn has_reached(&self, place: Place) -> bool {
        let mut state = self.lock();
        let has_reached = state.queues.has_reached(place);
        state.queues.news.is_urgent |= !has_reached;
        self.unlock(state);
        has_reached
    }

    /// Blocks until the queue's present end is reached, and helps to get there.
    #[inline]
    pub fn drain(&self, queue: usize) {
        let state = self.lock();
        let end = state.queues.end(queue);
        self.help(state, end);
    }

    /// Blocks until `place` is reached, and helps to get there.
    pub fn block_on(&self, place: Place) {
        self.help(self.lock(), place);
    }

    /// Waits for `place` without running anything.
    pub async fn reached(&self, place: Place) {
        let mut watch = Watch {
            scheduler: self,
            place,
            token: None,
        };
        std::future::poll_fn(|context| watch.poll(context.waker())).await;
    }
}

/// A future's entry among a queue's waiters.
struct Watch<'a, T: Task> {
    scheduler: &'a Scheduler<T>,
    place: Place,
    token: Option<u64>,
}

impl<T: Task> Watch<'_, T> {
    fn poll(&mut self, waker: &Waker) -> Poll<()> {
        let waker = waker.clone();
        let mut state = self.scheduler.lock();
        let earlier = self
            .token
            .take()
            .and_then(|token| state.queues.remove_future(self.place, token));
        let mut answer = Poll::Ready(());
        if !state.queues.has_reached(self.place) {
            state.next_token += 1;
            let token = *self.token.insert(state.next_token);
            state
                .queues
                .add_waiter(self.place, Waiter::Future(token, waker));
            state.queues.news.is_urgent = true;
            // The executor may block this thread next.
            self.scheduler.lend_permit(&mut state);
            answer = Poll::Pending;
        }
        self.scheduler.unlock(state);
        drop(earlier);
        answer
    }
}

impl<T: Task> Drop for Watch<'_, T> {
    fn drop(&mut self) {
        let _waiter = self.token.and_then(|token| {
            self.scheduler
                .lock()
                .queues
                .remove_future(self.place, token)
        });
    }
}
