//! A task whose parts are split between several threads, with work stealing.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::task::Task;
use crate::sync::{AtomicU64, thread_local};

/// How many chunks a partition is claimed in, so that slow and fast chunks even out.
const CHUNKS_PER_PARTITION: u64 = 16;

thread_local! {
    /// The partition that this thread started its last task with. The same partition of the next
    /// task is mostly in the thread's cache.
    #[allow(
        clippy::missing_const_for_thread_local,
        reason = "loom's version of the macro has no such form"
    )]
    static LAST_PARTITION: Cell<usize> = Cell::new(0);
}

/// One thread's share of the parts. It is aligned so that its cursor has a cache line to itself.
#[repr(align(128))]
struct Partition {
    /// The first part that no thread has claimed. It may run past `end`.
    cursor: AtomicU64,
    start: u64,
    end: u64,
}

impl Partition {
    fn is_untouched(&self) -> bool {
        self.cursor.load(Relaxed) == self.start
    }

    fn parts_left(&self) -> u64 {
        self.end.saturating_sub(self.cursor.load(Relaxed))
    }

    /// Claims up to `count` parts for the calling thread.
    fn claim(&self, count: u64) -> Option<Range<u32>> {
        let start = self.cursor.fetch_add(count, Relaxed);
        if start >= self.end {
            return None;
        }
        let end = (start + count).min(self.end);
        Some(start as u32..end as u32)
    }
}

pub(super) struct SplitTask<T> {
    task: T,
    partitions: Box<[Partition]>,
    /// How many parts a thread claims at a time.
    chunk_parts: u64,
}

impl<T: Task> SplitTask<T> {
    pub fn new(task: T, threads: usize) -> Self {
        let parts = u64::from(task.parts());
        let count = parts.min(threads as u64);
        let partition = |index: u64| {
            let start = parts * index / count;
            Partition {
                cursor: AtomicU64::new(start),
                start,
                end: parts * (index + 1) / count,
            }
        };
        Self {
            task,
            partitions: (0..count).map(partition).collect(),
            chunk_parts: parts.div_ceil(count * CHUNKS_PER_PARTITION),
        }
    }

    /// Runs a partition that no thread has started, and then steals from the others.
    ///
    /// It returns only when every part is claimed.
    pub fn run(&self, is_abandoned: &AtomicBool) {
        let mut first = LAST_PARTITION.with(Cell::get);
        let untouched = self
            .indices_from(first)
            .find(|&index| self.partitions[index].is_untouched());
        if let Some(index) = untouched {
            first = index;
            LAST_PARTITION.with(|last| last.set(index));
        }

        for index in self.indices_from(first) {
            let partition = &self.partitions[index];
            while let Some(parts) = partition.claim(self.chunk_parts) {
                self.task.run_unless(is_abandoned, parts);
            }
        }
    }

    /// How many chunks are unclaimed, which is how many more threads could help.
    pub fn chunks_left(&self) -> usize {
        let chunks = |partition: &Partition| partition.parts_left().div_ceil(self.chunk_parts);
        self.partitions.iter().map(chunks).sum::<u64>() as usize
    }

    /// The index of every partition, starting at `first` and wrapping around.
    fn indices_from(&self, first: usize) -> impl Iterator<Item = usize> {
        let count = self.partitions.len();
        (first..first + count).map(move |index| index % count)
    }
}
