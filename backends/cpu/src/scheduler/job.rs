//! A task whose parts several threads claim.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::Task;
use crate::sync::{AtomicU64, thread_local};

/// Into how many ranges a stretch is cut, so that uneven ranges even out.
const RANGES_PER_STRETCH: u64 = 16;

thread_local! {
    /// The stretch that this thread began its last job with. The same one of the next job is mostly in its cache.
    #[allow(clippy::missing_const_for_thread_local, reason = "loom's version of the macro has no such form")]
    static HOME: Cell<usize> = Cell::new(0);
}

/// One thread's share of the parts. Its cursor has a cache line to itself.
#[repr(align(128))]
struct Stretch {
    cursor: AtomicU64,
    first: u64,
    end: u64,
}

pub(super) struct Job<T> {
    task: T,
    stretches: Box<[Stretch]>,
    step: u64,
}

impl<T: Task> Job<T> {
    pub fn new(task: T, threads: usize) -> Self {
        let parts = u64::from(task.parts());
        let count = parts.min(threads as u64);
        let stretch = |at: u64| {
            let [first, end] = [at, at + 1].map(|at| parts * at / count);
            Stretch {
                cursor: AtomicU64::new(first),
                first,
                end,
            }
        };
        Self {
            task,
            stretches: (0..count).map(stretch).collect(),
            step: parts.div_ceil(count * RANGES_PER_STRETCH),
        }
    }

    fn claim(&self, stretch: &Stretch) -> Option<Range<u32>> {
        let first = stretch.cursor.fetch_add(self.step, Relaxed);
        (first < stretch.end).then(|| first as u32..(first + self.step).min(stretch.end) as u32)
    }

    /// Runs a stretch that nobody has begun, and then what is left of the others.
    pub fn run(&self) {
        let from = |first: usize| {
            (first..first + self.stretches.len()).map(|at| at % self.stretches.len())
        };
        let mut home = HOME.with(Cell::get);
        let is_untouched =
            |&at: &usize| self.stretches[at].cursor.load(Relaxed) == self.stretches[at].first;
        if let Some(untouched) = from(home).find(is_untouched) {
            home = untouched;
            HOME.with(|last| last.set(home));
        }
        for stretch in from(home).map(|at| &self.stretches[at]) {
            std::iter::from_fn(|| self.claim(stretch)).for_each(|parts| self.task.run(parts));
        }
    }

    pub fn ranges_left(&self) -> usize {
        let left = |stretch: &Stretch| {
            stretch
                .end
                .saturating_sub(stretch.cursor.load(Relaxed))
                .div_ceil(self.step)
        };
        self.stretches.iter().map(left).sum::<u64>() as usize
    }
}
