//! The queues, and how they advance. All of it is plain data behind the scheduler's lock.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::task::Waker;

use super::prefetch::prefetch_for_write;
use super::split::SplitTask;
use super::task::Task;
use crate::sync::Arc;

/// The most small tasks that run in one turn, before the queue yields.
const MAX_BATCH: usize = 1024;
/// A worker that finds fewer small tasks than this waits a moment for more.
const MIN_WORTHWHILE_BATCH: usize = 128;
/// How many slots of a queue ahead of the last one a submission prefetches.
const PREFETCH_DISTANCE: usize = 3;

/// A queue's index. It is reused once the queue is closed and empty.
pub(crate) type QueueId = usize;

/// A point in a queue. It is reached when the queue's first `count` items have finished.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Position {
    queue: QueueId,
    count: u64,
}

pub(super) enum Item<T: Task> {
    Task(T),
    Event(T::Timestamp),
    /// The queue stops here until that position is reached.
    Wait(Position),
    /// The queue stops here until the gate is listed in [`Queue::open_gates`].
    Gate,
}

impl<T: Task> Item<T> {
    #[inline]
    fn is_small_task(&self) -> bool {
        matches!(self, Self::Task(task) if task.is_small())
    }

    #[inline]
    fn is_large_task(&self) -> bool {
        matches!(self, Self::Task(task) if task.is_large())
    }
}

enum Status<T> {
    /// The queue has no items.
    Idle,
    /// A task is next, and the queue is in [`Queues::ready`].
    Ready,
    /// One thread runs a batch of its tasks.
    Running,
    /// Several threads run one task. The last of them to leave advances the queue.
    Split {
        task: Arc<SplitTask<T>>,
        threads: usize,
    },
    /// It is among the waiters of another queue.
    Waiting(Position),
    /// A closed gate is next.
    Gated,
}

/// Who waits for a position.
pub(super) enum Waiter {
    Queue(QueueId),
    /// A blocked caller.
    Thread,
    Future {
        id: u64,
        waker: Waker,
    },
}

struct WaitListEntry {
    /// The [`Position::count`] that is waited for.
    count: u64,
    waiter: Waiter,
}

struct Queue<T: Task> {
    items: VecDeque<Item<T>>,
    /// How many of them are not small tasks.
    other_items: usize,
    status: Status<T>,
    /// How many items were ever queued. It is not reset when the queue is reused, so that old
    /// positions stay reached.
    submitted: u64,
    /// How many of those have finished.
    finished: u64,
    wait_list: Vec<WaitListEntry>,
    /// The [`Position::count`] of each gate that is open and not yet passed.
    open_gates: Vec<u64>,
    is_closed: bool,
    /// An empty list for the next batch, kept to save an allocation each turn.
    batch_storage: VecDeque<Item<T>>,
}

impl<T: Task> Queue<T> {
    fn new() -> Self {
        Self {
            items: VecDeque::new(),
            other_items: 0,
            status: Status::Idle,
            submitted: 0,
            finished: 0,
            wait_list: Vec::new(),
            open_gates: Vec::new(),
            is_closed: false,
            batch_storage: VecDeque::new(),
        }
    }

    fn is_reusable(&self) -> bool {
        self.is_closed && self.finished == self.submitted
    }

    /// Whether the gate at the front is open. If so, it is taken off the list.
    fn pass_gate(&mut self) -> bool {
        let gate = self.finished + 1;
        let Some(index) = self.open_gates.iter().position(|&open| open == gate) else {
            return false;
        };
        self.open_gates.swap_remove(index);
        true
    }

    #[inline]
    fn pop(&mut self) -> Option<Item<T>> {
        let item = self.items.pop_front()?;
        self.other_items -= usize::from(!item.is_small_task());
        Some(item)
    }

    /// The task at the front and, if that is small, the small tasks right behind it.
    #[inline]
    fn take_batch(&mut self) -> VecDeque<Item<T>> {
        let mut batch = std::mem::take(&mut self.batch_storage);
        // A thread that keeps submitting must not wait for the lock while its tasks are moved.
        if self.other_items == 0 && self.items.len() <= MAX_BATCH {
            return std::mem::replace(&mut self.items, batch);
        }

        let small_tasks = self
            .items
            .iter()
            .take(MAX_BATCH)
            .take_while(|item| item.is_small_task());
        for _ in 0..small_tasks.count().max(1) {
            batch.extend(self.pop());
        }
        batch
    }
}

/// What a thread with a permit runs next, outside the lock.
pub(super) enum Turn<T: Task> {
    Batch {
        queue: QueueId,
        /// It is emptied as they are run.
        tasks: VecDeque<Item<T>>,
        task_count: usize,
    },
    Split {
        queue: QueueId,
        task: Arc<SplitTask<T>>,
    },
}

impl<T: Task> Turn<T> {
    #[inline]
    pub fn run(&mut self, is_abandoned: &AtomicBool) {
        match self {
            Self::Batch { tasks, .. } => {
                for item in tasks.iter() {
                    if let Item::Task(task) = item {
                        task.run_unless(is_abandoned, 0..task.parts());
                    }
                }
                tasks.clear();
            }
            Self::Split { task, .. } => task.run(is_abandoned),
        }
    }
}

/// Who must be told about the changes since the lock was taken.
#[derive(Default)]
pub(super) struct Notifications {
    /// Futures whose positions are reached.
    pub wakers: Vec<Waker>,
    /// Whether a blocked caller's position is reached.
    pub wake_callers: bool,
    /// Whether there is work that should start at once.
    pub is_urgent: bool,
}

impl Notifications {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.wakers.is_empty() && !self.wake_callers && !self.is_urgent
    }
}

pub(super) struct Queues<T: Task> {
    queues: Vec<Queue<T>>,
    /// The queues that are [`Status::Ready`], oldest first.
    ready: VecDeque<QueueId>,
    /// The queues whose split task may have chunks left.
    splitting: Vec<QueueId>,
    /// How many threads a task can be split between.
    threads: usize,
    pub notifications: Notifications,
}

impl<T: Task> Queues<T> {
    pub fn new(threads: usize) -> Self {
        Self {
            queues: Vec::new(),
            ready: VecDeque::new(),
            splitting: Vec::new(),
            threads,
            notifications: Notifications::default(),
        }
    }

    pub fn open(&mut self) -> QueueId {
        if let Some(id) = self.queues.iter().position(Queue::is_reusable) {
            self.queues[id].is_closed = false;
            return id;
        }
        self.queues.push(Queue::new());
        self.queues.len() - 1
    }

    pub fn close(&mut self, id: QueueId) {
        self.queues[id].is_closed = true;
    }

    /// The position after everything that is queued so far.
    pub fn end(&self, id: QueueId) -> Position {
        Position {
            queue: id,
            count: self.queues[id].submitted,
        }
    }

    pub fn has_reached(&self, position: Position) -> bool {
        self.queues[position.queue].finished >= position.count
    }

    /// Appends an item, and returns the position after it.
    #[inline]
    pub fn push(&mut self, id: QueueId, item: Item<T>) -> Position {
        self.push_in_place(id, || item, |_| {})
    }

    /// Like [`Queues::push`]. A task is large to move, so `complete` finishes it in its slot.
    #[inline]
    pub fn push_in_place(
        &mut self,
        id: QueueId,
        make: impl FnOnce() -> Item<T>,
        complete: impl FnOnce(&mut T),
    ) -> Position {
        let queue = &mut self.queues[id];
        // With the room reserved first, the compiler can build the item in place.
        queue.items.reserve(1);
        queue.items.push_back(make());
        queue.submitted += 1;

        if let Some(item) = queue.items.back_mut() {
            // A worker has read the slots ahead, so they are in its core's cache.
            prefetch_for_write(std::ptr::from_ref(item).wrapping_add(PREFETCH_DISTANCE));
            if let Item::Task(task) = item {
                complete(task);
            }
            self.notifications.is_urgent |= item.is_large_task();
            queue.other_items += usize::from(!item.is_small_task());
        }

        if matches!(queue.status, Status::Idle) {
            self.advance(id);
        }
        self.end(id)
    }

    pub fn open_gate(&mut self, gate: Position) {
        let queue = &mut self.queues[gate.queue];
        queue.open_gates.push(gate.count);
        if matches!(queue.status, Status::Gated) {
            self.notifications.is_urgent = true;
            self.advance(gate.queue);
        }
    }

    pub fn add_waiter(&mut self, position: Position, waiter: Waiter) {
        self.queues[position.queue].wait_list.push(WaitListEntry {
            count: position.count,
            waiter,
        });
    }

    /// Returns the future's entry, so that its waker can be dropped outside the lock.
    pub fn remove_future(&mut self, position: Position, future_id: u64) -> Option<Waiter> {
        let wait_list = &mut self.queues[position.queue].wait_list;
        let index = wait_list.iter().position(
            |entry| matches!(entry.waiter, Waiter::Future { id, .. } if id == future_id),
        )?;
        Some(wait_list.swap_remove(index).waiter)
    }

    /// Moves a queue that no thread runs up to its next task, and then each queue that waited
    /// for it.
    #[inline]
    fn advance(&mut self, first: QueueId) {
        let mut unblocked = Vec::new();
        let mut next = Some(first);
        while let Some(id) = next {
            self.queues[id].status = self.skip_to_task(id);

            let queue = &mut self.queues[id];
            let finished = queue.finished;
            let is_reached = |entry: &mut WaitListEntry| entry.count <= finished;
            for entry in queue.wait_list.extract_if(.., is_reached) {
                match entry.waiter {
                    Waiter::Queue(other) => unblocked.push(other),
                    Waiter::Thread => self.notifications.wake_callers = true,
                    Waiter::Future { waker, .. } => self.notifications.wakers.push(waker),
                }
            }

            next = unblocked.pop();
            self.notifications.is_urgent |= next.is_some();
        }
    }

    /// Finishes the items at the front that need no thread, and returns the queue's new status.
    #[inline]
    fn skip_to_task(&mut self, id: QueueId) -> Status<T> {
        loop {
            match self.queues[id].items.front() {
                None => return Status::Idle,
                Some(Item::Task(_)) => {
                    self.ready.push_back(id);
                    return Status::Ready;
                }
                Some(Item::Event(timestamp)) => T::record(timestamp),
                Some(Item::Gate) => {
                    if !self.queues[id].pass_gate() {
                        return Status::Gated;
                    }
                }
                Some(&Item::Wait(position)) => {
                    if !self.has_reached(position) {
                        self.add_waiter(position, Waiter::Queue(id));
                        return Status::Waiting(position);
                    }
                }
            }
            let queue = &mut self.queues[id];
            queue.pop();
            queue.finished += 1;
        }
    }

    /// How many more threads could work now.
    #[inline]
    pub fn demand(&self) -> usize {
        let mut demand = self.ready.len();
        for &id in &self.splitting {
            if let Status::Split { task, .. } = &self.queues[id].status {
                demand += task.chunks_left();
            }
        }
        demand
    }

    /// Whether all the work is less than one batch of small tasks, for which nothing waits.
    pub fn has_only_a_partial_batch(&self) -> bool {
        if !self.splitting.is_empty() || self.ready.len() != 1 {
            return false;
        }
        let queue = &self.queues[self.ready[0]];
        queue.wait_list.is_empty()
            && queue.items.len() < MIN_WORTHWHILE_BATCH
            && queue.other_items == 0
    }

    /// A turn of the oldest ready queue, or else a share of a split task.
    pub fn take_any(&mut self) -> Option<Turn<T>> {
        if let Some(&id) = self.ready.front() {
            return self.take(id);
        }
        (0..self.splitting.len()).find_map(|index| self.take(self.splitting[index]))
    }

    /// A turn that `position` depends on: of its own queue, or of the queue that this waits for,
    /// and so on.
    #[inline]
    pub fn take_towards(&mut self, mut position: Position) -> Option<Turn<T>> {
        // A wait names an item that was queued before it, so there is no cycle.
        while let Status::Waiting(next) = self.queues[position.queue].status {
            position = next;
        }
        self.take(position.queue)
    }

    #[inline]
    fn take(&mut self, id: QueueId) -> Option<Turn<T>> {
        match &mut self.queues[id].status {
            Status::Split { task, threads } if task.chunks_left() > 0 => {
                *threads += 1;
                Some(Turn::Split {
                    queue: id,
                    task: task.clone(),
                })
            }
            Status::Ready => {
                let index = self.ready.iter().position(|&ready| ready == id)?;
                self.ready.remove(index);
                Some(self.start(id))
            }
            _ => None,
        }
    }

    /// Starts the task at the front of a queue that was ready.
    #[inline]
    fn start(&mut self, id: QueueId) -> Turn<T> {
        let queue = &mut self.queues[id];
        let is_divisible =
            matches!(queue.items.front(), Some(Item::Task(task)) if task.parts() > 1);
        if is_divisible
            && self.threads > 1
            && let Some(Item::Task(task)) = queue.pop()
        {
            self.notifications.is_urgent |= task.is_large();
            let task = Arc::new(SplitTask::new(task, self.threads));
            queue.status = Status::Split {
                task: task.clone(),
                threads: 1,
            };
            self.splitting.push(id);
            return Turn::Split { queue: id, task };
        }

        let tasks = queue.take_batch();
        queue.status = Status::Running;
        Turn::Batch {
            queue: id,
            task_count: tasks.len(),
            tasks,
        }
    }

    /// Ends a turn that has been run.
    #[inline]
    pub fn finish(&mut self, turn: Turn<T>) {
        match turn {
            Turn::Batch {
                queue: id,
                tasks,
                task_count,
            } => {
                let queue = &mut self.queues[id];
                queue.finished += task_count as u64;
                queue.batch_storage = tasks;
                self.advance(id);
            }
            Turn::Split { queue: id, .. } => {
                // A thread leaves only when every chunk is claimed, so no other need join.
                self.splitting.retain(|&other| other != id);
                let queue = &mut self.queues[id];
                let Status::Split { threads, .. } = &mut queue.status else {
                    unreachable!("a split task lasts until its last thread leaves")
                };
                *threads -= 1;
                if *threads == 0 {
                    queue.finished += 1;
                    self.advance(id);
                }
            }
        }
    }
}
