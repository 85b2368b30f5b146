//! The queues, and how one moves on. All of it is plain data behind the scheduler's lock.

use std::collections::VecDeque;
use std::task::Waker;

use super::job::Job;
use super::{Place, Task};
use crate::sync::Arc;

/// The most small tasks that run in one turn, before the queue yields.
const BATCH: usize = 128;

pub(super) enum Item<T: Task> {
    Task(T),
    Mark(T::Mark),
    Wait(Place),
    /// The queue stops here until its position is in `opened`.
    Hold,
}

enum Status<T> {
    /// It has no items.
    Idle,
    /// A task is next, and the queue is in `ready`.
    Ready,
    /// One thread runs a batch of its tasks.
    Running,
    /// This many threads run a job. The last to leave moves the queue on.
    Shared(Arc<Job<T>>, usize),
    /// It is among the waiters of another queue.
    Parked(Place),
    Held,
}

pub(super) enum Waiter {
    Queue(usize),
    Thread,
    Future(u64, Waker),
}

struct Queue<T: Task> {
    items: VecDeque<Item<T>>,
    status: Status<T>,
    /// Items so far, and those that have finished. They never go down, also when the slot serves another stream.
    submitted: u64,
    done: u64,
    waiters: Vec<(u64, Waiter)>,
    opened: Vec<u64>,
    is_closed: bool,
    /// Room for a batch, kept to spare an allocation each turn.
    spare: Vec<T>,
}

/// What a thread with a permit does next.
pub(super) enum Turn<T> {
    Batch(usize, Vec<T>),
    Share(usize, Arc<Job<T>>),
}

/// Who must be told of a change.
#[derive(Default)]
pub(super) struct News {
    pub wakers: Vec<Waker>,
    pub for_threads: bool,
    /// Whether there is new work that should not lie.
    pub is_urgent: bool,
}

impl News {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.wakers.is_empty() && !self.for_threads && !self.is_urgent
    }
}

pub(super) struct Queues<T: Task> {
    queues: Vec<Queue<T>>,
    ready: VecDeque<usize>,
    /// Queues whose job may have ranges left.
    sharing: Vec<usize>,
    threads: usize,
    pub news: News,
}

impl<T: Task> Queues<T> {
    pub fn new(threads: usize) -> Self {
        Self {
            queues: Vec::new(),
            ready: VecDeque::new(),
            sharing: Vec::new(),
            threads,
            news: News::default(),
        }
    }

    pub fn open(&mut self) -> usize {
        if let Some(id) = self
            .queues
            .iter()
            .position(|queue| queue.is_closed && queue.done == queue.submitted)
        {
            self.queues[id].is_closed = false;
            return id;
        }
        let (items, waiters, opened, spare) = Default::default();
        self.queues.push(Queue {
            items,
            status: Status::Idle,
            submitted: 0,
            done: 0,
            waiters,
            opened,
            is_closed: false,
            spare,
        });
        self.queues.len() - 1
    }

    pub fn close(&mut self, id: usize) {
        self.queues[id].is_closed = true;
    }

    pub fn end(&self, id: usize) -> Place {
        Place {
            queue: id,
            position: self.queues[id].submitted,
        }
    }

    pub fn has_reached(&self, place: Place) -> bool {
        self.queues[place.queue].done >= place.position
    }

    #[inline]
    pub fn push(&mut self, id: usize, make: impl FnOnce() -> Item<T>) -> Place {
        let queue = &mut self.queues[id];
        queue.items.reserve(1);
        queue.items.push_back(make());
        self.news.is_urgent |=
            matches!(queue.items.back(), Some(Item::Task(task)) if task.is_large());
        queue.submitted += 1;
        if matches!(queue.status, Status::Idle) {
            self.advance(id);
        }
        self.end(id)
    }

    pub fn release(&mut self, hold: Place) {
        let queue = &mut self.queues[hold.queue];
        queue.opened.push(hold.position);
        if matches!(queue.status, Status::Held) {
            self.news.is_urgent = true;
            self.advance(hold.queue);
        }
    }

    pub fn add_waiter(&mut self, place: Place, waiter: Waiter) {
        self.queues[place.queue]
            .waiters
            .push((place.position, waiter));
    }

    /// Gives the waker back, to be dropped outside the lock.
    pub fn remove_future(&mut self, place: Place, token: u64) -> Option<Waiter> {
        let waiters = &mut self.queues[place.queue].waiters;
        let index = waiters.iter().position(
            |(_, waiter)| matches!(waiter, Waiter::Future(other, _) if *other == token),
        )?;
        Some(waiters.swap_remove(index).1)
    }

    /// Moves a queue that nobody runs up to its next task, and likewise the queues that this unparks.
    #[inline]
    fn advance(&mut self, id: usize) {
        let (mut next, mut unparked) = (Some(id), Vec::new());
        while let Some(id) = next {
            self.queues[id].status = self.pass_waits(id);
            let Queue { waiters, done, .. } = &mut self.queues[id];
            for (_, waiter) in waiters.extract_if(.., |(position, _)| position <= done) {
                match waiter {
                    Waiter::Queue(other) => unparked.push(other),
                    Waiter::Thread => self.news.for_threads = true,
                    Waiter::Future(_, waker) => self.news.wakers.push(waker),
                }
            }
            next = unparked.pop();
            self.news.is_urgent |= next.is_some();
        }
    }

    #[inline]
    fn pass_waits(&mut self, id: usize) -> Status<T> {
        loop {
            let queue = &self.queues[id];
            match queue.items.front() {
                None => return Status::Idle,
                Some(Item::Task(_)) => {
                    self.ready.push_back(id);
                    return Status::Ready;
                }
                Some(Item::Mark(mark)) => T::reach(mark),
                Some(Item::Hold) => match queue
                    .opened
                    .iter()
                    .position(|&position| position == queue.done + 1)
                {
                    Some(index) => drop(self.queues[id].opened.swap_remove(index)),
                    None => return Status::Held,
                },
                Some(&Item::Wait(place)) if !self.has_reached(place) => {
                    self.add_waiter(place, Waiter::Queue(id));
                    return Status::Parked(place);
                }
                Some(Item::Wait(_)) => {}
            }
            let queue = &mut self.queues[id];
            queue.items.pop_front();
            queue.done += 1;
        }
    }

    /// How many more threads could work now.
    #[inline]
    pub fn demand(&self) -> usize {
        let ranges = |&id: &usize| {
            if let Status::Shared(job, _) = &self.queues[id].status {
                job.ranges_left()
            } else {
                0
            }
        };
        self.ready.len() + self.sharing.iter().map(ranges).sum::<usize>()
    }

    /// Whether all the work there is are a few small tasks of one queue, for which nothing waits.
    pub fn is_trickle(&self) -> bool {
        let is_small = |item: &Item<T>| matches!(item, Item::Task(task) if task.is_small());
        let is_thin = |queue: &Queue<T>| {
            queue.waiters.is_empty()
                && queue.items.len() < BATCH
                && queue.items.iter().all(is_small)
        };
        self.sharing.is_empty() && self.ready.len() == 1 && is_thin(&self.queues[self.ready[0]])
    }

    /// The oldest ready queue, or else a share of a job.
    pub fn take_any(&mut self) -> Option<Turn<T>> {
        match self.ready.front() {
            Some(&id) => self.take(id),
            None => (0..self.sharing.len()).find_map(|index| self.take(self.sharing[index])),
        }
    }

    /// Work that `place` waits for: of its own queue, or of the queue that that one is parked on, and so on.
    #[inline]
    pub fn take_towards(&mut self, mut place: Place) -> Option<Turn<T>> {
        // A wait names an item that was queued before it, so this cannot go round in a circle.
        while let Status::Parked(next) = self.queues[place.queue].status {
            place = next;
        }
        self.take(place.queue)
    }

    #[inline]
    fn take(&mut self, id: usize) -> Option<Turn<T>> {
        let queue = &mut self.queues[id];
        match &mut queue.status {
            Status::Shared(job, threads) if job.ranges_left() > 0 => {
                *threads += 1;
                return Some(Turn::Share(id, job.clone()));
            }
            Status::Ready => self
                .ready
                .remove(self.ready.iter().position(|&other| other == id)?),
            _ => return None,
        };
        let Some(Item::Task(task)) = queue.items.pop_front() else {
            unreachable!("a ready queue starts with a task")
        };
        if task.parts() > 1 && self.threads > 1 {
            self.news.is_urgent |= task.is_large();
            let job = Arc::new(Job::new(task, self.threads));
            queue.status = Status::Shared(job.clone(), 1);
            self.sharing.push(id);
            return Some(Turn::Share(id, job));
        }
        let mut batch = std::mem::take(&mut queue.spare);
        let limit = if task.is_small() { BATCH } else { 1 };
        batch.push(task);
        while batch.len() < limit
            && matches!(queue.items.front(), Some(Item::Task(next)) if next.is_small())
        {
            if let Some(Item::Task(next)) = queue.items.pop_front() {
                batch.push(next);
            }
        }
        queue.status = Status::Running;
        Some(Turn::Batch(id, batch))
    }

    /// Ends a turn that has been run.
    #[inline]
    pub fn finish(&mut self, turn: Turn<T>) {
        match turn {
            Turn::Batch(id, mut batch) => {
                let queue = &mut self.queues[id];
                queue.done += batch.len() as u64;
                batch.clear();
                queue.spare = batch;
                self.advance(id);
            }
            Turn::Share(id, _) => {
                // A thread leaves only when it finds no range left.
                self.sharing.retain(|&other| other != id);
                let queue = &mut self.queues[id];
                let Status::Shared(_, threads) = &mut queue.status else {
                    unreachable!("a job lasts until its last thread leaves")
                };
                *threads -= 1;
                if *threads == 0 {
                    queue.done += 1;
                    self.advance(id);
                }
            }
        }
    }
}
