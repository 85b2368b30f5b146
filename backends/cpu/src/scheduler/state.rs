//! Everything behind the scheduler's lock, and the decision of which threads to wake.
//!
//! Nothing here blocks or makes a system call.

use std::task::Waker;

use super::queue::{Position, Queues, Turn};
use super::task::Task;

/// The one worker that sleeps with a timeout, so that small tasks start without a wake-up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Poller {
    Absent,
    Asleep,
    /// It has been notified, and counts in [`Threads::searching`].
    Woken,
}

/// The thread budget, and what each kind of thread is doing.
pub(super) struct Threads {
    /// The number of permits, and of threads in the pool.
    pub budget: usize,
    /// Permits that no thread holds.
    pub free_permits: usize,
    /// Closures given to the pool that have not returned.
    pub workers: usize,
    /// Threads that will soon look for work unprompted: those starting, spinning or just woken.
    pub searching: usize,
    pub spinning: usize,
    pub poller: Poller,
    /// Whether the pending work should get every thread that it can use.
    is_urgent: bool,
    /// Whether anything was queued since the poller last went to sleep.
    pub has_submissions: bool,
    /// Loop bodies that have started, with or without their permits.
    pub loop_bodies: usize,
    /// Loop bodies that are blocked until they get a permit.
    pub permit_waiters: usize,
}

impl Threads {
    fn new(budget: usize) -> Self {
        Self {
            budget,
            free_permits: budget,
            workers: 0,
            searching: 0,
            spinning: 0,
            poller: Poller::Absent,
            is_urgent: false,
            has_submissions: false,
            loop_bodies: 0,
            permit_waiters: 0,
        }
    }

    /// Spinning takes a core, so it stays inside the budget. With a budget of one it would only
    /// starve the submitting thread.
    pub fn may_spin(&self) -> bool {
        self.budget > 1 && self.spinning < self.free_permits
    }
}

/// Whom to wake. System calls and wakers' code wait until the lock is released.
pub(super) struct Wakeups {
    pub spinners: bool,
    pub callers: bool,
    pub poller: bool,
    pub new_workers: usize,
    pub futures: Vec<Waker>,
}

pub(super) struct State<T: Task> {
    pub queues: Queues<T>,
    pub threads: Threads,
    last_future_id: u64,
}

impl<T: Task> State<T> {
    pub fn new(threads: usize) -> Self {
        Self {
            queues: Queues::new(threads),
            threads: Threads::new(threads),
            last_future_id: 0,
        }
    }

    pub fn new_future_id(&mut self) -> u64 {
        self.last_future_id += 1;
        self.last_future_id
    }

    /// Says that something waits for the pending work, which should therefore start at once.
    pub fn mark_urgent(&mut self) {
        self.queues.notifications.is_urgent = true;
    }

    /// Any turn, if a permit is free.
    pub fn take_any(&mut self) -> Option<Turn<T>> {
        if self.threads.free_permits == 0 {
            return None;
        }
        self.queues.take_any()
    }

    /// A turn that `position` depends on, if a permit is free.
    #[inline]
    pub fn take_towards(&mut self, position: Position) -> Option<Turn<T>> {
        if self.threads.free_permits == 0 {
            return None;
        }
        self.queues.take_towards(position)
    }

    /// Whether [`State::plan_wakeups`] can be skipped: there is nothing to announce, and some
    /// thread will look for work anyway.
    #[inline]
    pub fn needs_no_wakeups(&self) -> bool {
        let threads = &self.threads;
        let is_watched = threads.searching > 0 || threads.poller == Poller::Asleep;
        is_watched
            && self.queues.notifications.is_empty()
            && !threads.is_urgent
            && threads.permit_waiters == 0
    }

    /// Restores the invariant: if there is work and a free permit, some thread will look at it
    /// without further notice.
    ///
    /// The threads in the result already count as searching, so the caller must wake them.
    #[inline]
    pub fn plan_wakeups(&mut self) -> Wakeups {
        let notifications = std::mem::take(&mut self.queues.notifications);
        let demand = self.queues.demand();
        let threads = &mut self.threads;

        // Urgency lasts until all the work is taken.
        threads.is_urgent = demand > 0 && (threads.is_urgent || notifications.is_urgent);
        let usable = demand.min(threads.free_permits);

        // Urgent work gets every thread that it can use. For other work one is enough, and the
        // poller will find it when its timeout ends.
        let wanted = if threads.is_urgent {
            usable
        } else if usable > 0 && threads.poller != Poller::Asleep {
            1
        } else {
            0
        };
        let mut missing = wanted.saturating_sub(threads.searching);

        let wake_poller = missing > 0 && threads.poller == Poller::Asleep;
        if wake_poller {
            threads.poller = Poller::Woken;
            threads.searching += 1;
            missing -= 1;
        }

        let new_workers = missing.min(threads.budget - threads.workers);
        threads.workers += new_workers;
        threads.searching += new_workers;

        let has_urgent_work = threads.is_urgent && usable > 0;
        let has_wanted_permit = threads.permit_waiters > 0 && threads.free_permits > 0;
        Wakeups {
            spinners: threads.spinning > 0 && (notifications.wake_callers || has_urgent_work),
            callers: notifications.wake_callers || has_wanted_permit,
            poller: wake_poller,
            new_workers,
            futures: notifications.wakers,
        }
    }
}
