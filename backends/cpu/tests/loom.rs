//! The real scheduler under loom, which tries the interleavings and reports a deadlock or a race in any of them.

#[path = "../src/scheduler/mod.rs"]
#[allow(dead_code, reason = "the device uses the rest")]
mod scheduler;

mod sync {
    pub use std::sync::Arc;

    pub use loom::sync::atomic::AtomicU64;
    pub use loom::sync::{Condvar, Mutex, MutexGuard};
    pub use loom::thread_local;

    /// A spin may end at any moment, with or without news.
    pub fn spin_until(has_news: impl Fn() -> bool) -> bool {
        has_news()
    }

    /// So may a doze.
    pub fn doze<'a, T>(
        mutex: &'a Mutex<T>,
        guard: MutexGuard<'a, T>,
        _wake: &Condvar,
    ) -> MutexGuard<'a, T> {
        drop(guard);
        mutex.lock().unwrap()
    }
}

use std::ops::Range;
use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::sync::Notify;
use loom::thread;
use scheduler::{Scheduler, Task};

/// Plain memory: loom fails the test if two accesses to it are not ordered.
#[derive(Clone, Default)]
struct Memory(Arc<Cell>);

#[derive(Default)]
struct Cell(UnsafeCell<u32>);

// SAFETY: loom checks each access.
unsafe impl Sync for Cell {}

impl Memory {
    fn append(&self, digit: u32) {
        // SAFETY: as above.
        self.0
            .0
            .with_mut(|value| unsafe { *value = *value * 10 + digit });
    }

    fn get(&self) -> u32 {
        // SAFETY: as above.
        self.0.0.with(|value| unsafe { *value })
    }

    fn task(&self, digit: u32) -> Work {
        let memory = self.clone();
        Work(1, Box::new(move |_| memory.append(digit)))
    }
}

struct Work(u32, Box<dyn Fn(u32) + Send + Sync>);

impl Task for Work {
    type Mark = ();

    fn parts(&self) -> u32 {
        self.0
    }

    fn is_large(&self) -> bool {
        self.0 > 1
    }

    fn run(&self, parts: Range<u32>) {
        parts.for_each(&self.1);
    }

    fn reach((): &()) {}
}

/// A pool that, like rayon's, has a fixed number of threads and queues what they cannot start yet.
#[derive(Default)]
struct Pool {
    jobs: Vec<Box<dyn FnOnce() + Send>>,
    is_closed: bool,
}

fn model(threads: usize, preemptions: usize, test: fn(&Scheduler<Work>)) {
    let mut builder = loom::model::Builder::new();
    (builder.preemption_bound, builder.max_branches) = (Some(preemptions), 10_000);
    builder.check(move || {
        let pool = Arc::new((sync::Mutex::new(Pool::default()), sync::Condvar::new()));
        let serve = |pool: Arc<(sync::Mutex<Pool>, sync::Condvar)>| loop {
            let mut state = pool.0.lock().unwrap();
            while state.jobs.is_empty() && !state.is_closed {
                state = pool.1.wait(state).unwrap();
            }
            let Some(job) = state.jobs.pop() else { return };
            drop(state);
            job();
        };
        let workers: Vec<_> = (0..threads)
            .map(|_| pool.clone())
            .map(|pool| thread::spawn(move || serve(pool)))
            .collect();
        let inbox = pool.clone();
        test(&Scheduler::new(
            threads,
            Box::new(move |job| {
                inbox.0.lock().unwrap().jobs.push(job);
                inbox.1.notify_one();
            }),
        ));
        pool.0.lock().unwrap().is_closed = true;
        pool.1.notify_all();
        workers
            .into_iter()
            .for_each(|worker| worker.join().unwrap());
    });
}

fn block_on(future: impl Future<Output = ()>) {
    struct Wake(Notify);
    impl std::task::Wake for Wake {
        fn wake(self: Arc<Self>) {
            self.0.notify();
        }
    }
    let (wake, mut future) = (Arc::new(Wake(Notify::new())), std::pin::pin!(future));
    while future
        .as_mut()
        .poll(&mut std::task::Context::from_waker(&wake.clone().into()))
        .is_pending()
    {
        wake.0.wait();
    }
}

#[test]
fn work_starts_though_nobody_waits() {
    model(1, 3, |scheduler| {
        let (queue, (sender, receiver)) = (scheduler.open_queue(), loom::sync::mpsc::channel());
        for round in 0..2 {
            let sender = std::sync::Mutex::new(Some(sender.clone()));
            scheduler.submit(
                queue,
                Work(
                    1,
                    Box::new(move |_| {
                        let sender = sender.lock().unwrap().take();
                        sender.unwrap().send(round).unwrap();
                    }),
                ),
            );
            assert_eq!(receiver.recv().unwrap(), round);
        }
    });
}

#[test]
fn an_event_orders_two_queues_on_one_permit() {
    model(1, 3, |scheduler| {
        let (a, b, memory) = (
            scheduler.open_queue(),
            scheduler.open_queue(),
            Memory::default(),
        );
        scheduler.submit(a, memory.task(1));
        scheduler.wait(b, scheduler.record(a, ()));
        scheduler.submit(b, memory.task(2));
        scheduler.drain(b);
        assert_eq!(memory.get(), 12);
    });
}

#[test]
fn a_place_is_reached_only_when_its_task_has_ended() {
    model(1, 3, |scheduler| {
        let (queue, memory) = (scheduler.open_queue(), Memory::default());
        let place = scheduler.submit_and_record(queue, memory.task(1), ());
        if !scheduler.has_reached(place) {
            block_on(scheduler.reached(place));
        }
        assert_eq!(memory.get(), 1);
    });
}

#[test]
fn a_gate_that_another_thread_opens_wakes_a_blocked_caller() {
    model(1, 3, |scheduler| {
        let (a, b, memory) = (
            scheduler.open_queue(),
            scheduler.open_queue(),
            Memory::default(),
        );
        let gate = scheduler.hold(a);
        scheduler.wait(b, scheduler.record(a, ()));
        scheduler.submit(b, memory.task(2));
        let (other, before) = (scheduler.clone(), memory.clone());
        let opener = thread::spawn(move || {
            before.append(1);
            other.release(gate);
        });
        scheduler.drain(b);
        assert_eq!(memory.get(), 12);
        opener.join().unwrap();
    });
}

#[test]
fn the_last_thread_of_a_shared_task_carries_the_queue_on() {
    model(2, 2, |scheduler| {
        let (queue, halves) = (
            scheduler.open_queue(),
            [Memory::default(), Memory::default()],
        );
        let parts = halves.clone();
        scheduler.submit(
            queue,
            Work(2, Box::new(move |part| parts[part as usize].append(1))),
        );
        scheduler.submit(queue, halves[0].task(2));
        scheduler.drain(queue);
        assert_eq!(halves.each_ref().map(Memory::get), [12, 1]);
    });
}

#[test]
fn bodies_lend_the_only_permit_to_their_work() {
    model(1, 2, |scheduler| {
        let memory = Memory::default();
        let body = |scheduler: Scheduler<Work>, memory: Memory| {
            scheduler.run_body(&mut || {
                let queue = scheduler.open_queue();
                scheduler.submit(queue, memory.task(1));
                scheduler.drain(queue);
                scheduler.close_queue(queue);
            });
        };
        let (other, shared) = (scheduler.clone(), memory.clone());
        let second = thread::spawn(move || body(other, shared));
        body(scheduler.clone(), memory.clone());
        second.join().unwrap();
        assert_eq!(memory.get(), 11);
    });
}
