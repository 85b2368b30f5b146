//! The real scheduler under loom, which tries the interleavings of its threads and reports a
//! deadlock or a data race in any of them.

#[path = "../src/scheduler/mod.rs"]
#[allow(dead_code, reason = "the device uses the rest")]
mod scheduler;

/// Stands in for `src/sync.rs`.
mod sync {
    pub use std::sync::Arc;

    pub use loom::sync::atomic::AtomicU64;
    pub use loom::sync::{Condvar, Mutex, MutexGuard};
    pub use loom::thread_local;

    /// A spin may end at any moment, whether or not the condition holds.
    pub fn spin_until(condition: impl Fn() -> bool) -> bool {
        condition()
    }

    /// So may a sleep with a timeout.
    pub fn sleep_briefly<'a, T>(
        mutex: &'a Mutex<T>,
        guard: MutexGuard<'a, T>,
        _condvar: &Condvar,
    ) -> MutexGuard<'a, T> {
        drop(guard);
        mutex.lock().unwrap()
    }
}

use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use loom::cell::UnsafeCell;
use loom::sync::{Condvar, Mutex, Notify};
use loom::thread;
use scheduler::{Scheduler, Task};

/// A number whose digits show the order of the writes to it.
///
/// It is plain memory: loom fails the test if two accesses to it are not ordered.
#[derive(Default)]
struct Digits {
    value: UnsafeCell<u32>,
}

// SAFETY: loom checks each access.
unsafe impl Sync for Digits {}

impl Digits {
    fn new() -> Arc<Self> {
        Arc::default()
    }

    fn append(&self, digit: u32) {
        self.value.with_mut(|value| {
            // SAFETY: loom checks the access.
            unsafe { *value = *value * 10 + digit }
        });
    }

    fn get(&self) -> u32 {
        // SAFETY: loom checks the access.
        self.value.with(|value| unsafe { *value })
    }

    fn append_task(self: &Arc<Self>, digit: u32) -> TestTask {
        let digits = self.clone();
        TestTask::new(1, move |_| digits.append(digit))
    }
}

struct TestTask {
    parts: u32,
    run_part: Box<dyn Fn(u32) + Send + Sync>,
}

impl TestTask {
    fn new(parts: u32, run_part: impl Fn(u32) + Send + Sync + 'static) -> Self {
        Self {
            parts,
            run_part: Box::new(run_part),
        }
    }
}

impl Task for TestTask {
    type Timestamp = ();

    fn parts(&self) -> u32 {
        self.parts
    }

    fn is_large(&self) -> bool {
        self.parts > 1
    }

    fn run(&self, parts: Range<u32>) {
        for part in parts {
            (self.run_part)(part);
        }
    }

    fn record(_timestamp: &()) {}
}

type Job = Box<dyn FnOnce() + Send>;

/// Like rayon's pool, it has a fixed number of threads and queues what they cannot start yet.
#[derive(Default)]
struct Pool {
    state: Mutex<PoolState>,
    changed: Condvar,
}

#[derive(Default)]
struct PoolState {
    jobs: Vec<Job>,
    is_closed: bool,
}

impl Pool {
    fn spawn(&self, job: Job) {
        self.state.lock().unwrap().jobs.push(job);
        self.changed.notify_one();
    }

    fn close(&self) {
        self.state.lock().unwrap().is_closed = true;
        self.changed.notify_all();
    }

    /// Runs jobs until the pool is closed and has none left.
    fn serve(&self) {
        loop {
            let mut state = self.state.lock().unwrap();
            while state.jobs.is_empty() && !state.is_closed {
                state = self.changed.wait(state).unwrap();
            }
            let Some(job) = state.jobs.pop() else { return };
            drop(state);
            job();
        }
    }
}

/// The size of a model.
#[derive(Clone, Copy)]
struct Model {
    threads: usize,
    max_preemptions: usize,
}

const ONE_THREAD: Model = Model {
    threads: 1,
    max_preemptions: 3,
};

impl Model {
    /// Runs `test` on a new scheduler in each interleaving.
    fn check(self, test: fn(&Scheduler<TestTask>)) {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(self.max_preemptions);
        builder.max_branches = 10_000;
        builder.check(move || {
            let pool = Arc::new(Pool::default());
            let mut threads = Vec::new();
            for _ in 0..self.threads {
                let pool = pool.clone();
                threads.push(thread::spawn(move || pool.serve()));
            }

            let spawner = pool.clone();
            let spawn = Box::new(move |job| spawner.spawn(job));
            test(&Scheduler::new(self.threads, spawn));

            pool.close();
            for thread in threads {
                thread.join().unwrap();
            }
        });
    }
}

fn block_on(future: impl Future<Output = ()>) {
    struct Notifier(Notify);

    impl Wake for Notifier {
        fn wake(self: Arc<Self>) {
            self.0.notify();
        }
    }

    let notifier = Arc::new(Notifier(Notify::new()));
    let waker = Waker::from(notifier.clone());
    let mut context = Context::from_waker(&waker);
    let mut future = std::pin::pin!(future);
    while future.as_mut().poll(&mut context).is_pending() {
        notifier.0.wait();
    }
}

#[test]
fn work_starts_though_nobody_waits() {
    ONE_THREAD.check(|scheduler| {
        let queue = scheduler.open_queue();
        let (sender, receiver) = loom::sync::mpsc::channel();
        for round in 0..2 {
            // This lock only moves the sender into the task, so loom need not see it.
            let sender = parking_lot::Mutex::new(Some(sender.clone()));
            let send = TestTask::new(1, move |_| {
                let sender = sender.lock().take();
                sender.unwrap().send(round).unwrap();
            });
            scheduler.submit(queue, send);
            assert_eq!(receiver.recv().unwrap(), round);
        }
    });
}

#[test]
fn an_event_orders_two_queues_on_one_permit() {
    ONE_THREAD.check(|scheduler| {
        let first = scheduler.open_queue();
        let second = scheduler.open_queue();
        let digits = Digits::new();

        scheduler.submit(first, digits.append_task(1));
        scheduler.wait(second, scheduler.record(first, ()));
        scheduler.submit(second, digits.append_task(2));

        scheduler.drain(second);
        assert_eq!(digits.get(), 12);
    });
}

#[test]
fn a_position_is_reached_only_when_its_task_has_ended() {
    ONE_THREAD.check(|scheduler| {
        let queue = scheduler.open_queue();
        let digits = Digits::new();

        let position = scheduler.submit_and_record(queue, digits.append_task(1), ());
        if !scheduler.has_reached(position) {
            block_on(scheduler.reached(position));
        }
        assert_eq!(digits.get(), 1);
    });
}

#[test]
fn a_gate_that_another_thread_opens_wakes_a_blocked_caller() {
    ONE_THREAD.check(|scheduler| {
        let gated = scheduler.open_queue();
        let waiting = scheduler.open_queue();
        let digits = Digits::new();

        let gate = scheduler.add_gate(gated);
        scheduler.wait(waiting, scheduler.record(gated, ()));
        scheduler.submit(waiting, digits.append_task(2));

        let opener = thread::spawn({
            let scheduler = scheduler.clone();
            let digits = digits.clone();
            move || {
                digits.append(1);
                scheduler.open_gate(gate);
            }
        });
        scheduler.drain(waiting);
        assert_eq!(digits.get(), 12);
        opener.join().unwrap();
    });
}

#[test]
fn the_last_thread_of_a_split_task_advances_the_queue() {
    let model = Model {
        threads: 2,
        max_preemptions: 2,
    };
    model.check(|scheduler| {
        let queue = scheduler.open_queue();
        let halves = [Digits::new(), Digits::new()];

        let parts = halves.clone();
        let split = TestTask::new(2, move |part| parts[part as usize].append(1));
        scheduler.submit(queue, split);
        scheduler.submit(queue, halves[0].append_task(2));

        scheduler.drain(queue);
        assert_eq!(halves.map(|half| half.get()), [12, 1]);
    });
}

#[test]
fn loop_bodies_lend_the_only_permit_to_their_work() {
    fn run_body(scheduler: &Scheduler<TestTask>, digits: &Arc<Digits>) {
        scheduler.run_loop_body(&mut || {
            let queue = scheduler.open_queue();
            scheduler.submit(queue, digits.append_task(1));
            scheduler.drain(queue);
            scheduler.close_queue(queue);
        });
    }

    let model = Model {
        threads: 1,
        max_preemptions: 2,
    };
    model.check(|scheduler| {
        let digits = Digits::new();
        let second = thread::spawn({
            let scheduler = scheduler.clone();
            let digits = digits.clone();
            move || run_body(&scheduler, &digits)
        });
        run_body(scheduler, &digits);
        second.join().unwrap();
        assert_eq!(digits.get(), 11);
    });
}
