//! The threads that a caller lends to reading and writing.

use std::sync::OnceLock;

/// Threads to spread work over.
pub trait Threads: Sync {
    /// How many tasks can run at once.
    fn count(&self) -> usize;

    /// Calls `task` with each index below `tasks`, and returns when all have ended.
    fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync));
}

impl dyn Threads + '_ {
    /// The results of `task` for each index below `tasks`, in order.
    pub fn map<T: Send + Sync>(&self, tasks: usize, task: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let results: Vec<OnceLock<T>> = (0..tasks).map(|_| OnceLock::new()).collect();
        if tasks > 1 {
            self.run(tasks, &|index| {
                results[index].get_or_init(|| task(index));
            });
        }
        let results = results.into_iter().enumerate();
        results
            .map(|(index, result)| result.into_inner().unwrap_or_else(|| task(index)))
            .collect()
    }
}

/// Only the calling thread.
pub struct OneThread;

impl Threads for OneThread {
    fn count(&self) -> usize {
        1
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        (0..tasks).for_each(task);
    }
}
