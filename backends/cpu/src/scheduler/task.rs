//! What the scheduler needs to know about the work that it runs.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Acquire};

/// One command in a queue.
pub(crate) trait Task: Send + Sync + 'static {
    /// What an event records when its queue reaches it.
    type Timestamp: Send;

    /// How many parts the task has. They may run in parallel.
    fn parts(&self) -> u32;

    /// Whether it is worth waking a thread for.
    fn is_large(&self) -> bool;

    /// Whether it can run in a batch with others.
    fn is_small(&self) -> bool {
        self.parts() == 1 && !self.is_large()
    }

    /// Runs some parts. It must not panic.
    fn run(&self, parts: Range<u32>);

    /// Whether it may be left out once the scheduler's work has been abandoned.
    fn is_skippable(&self) -> bool {
        true
    }

    /// Runs some parts, unless `is_abandoned` is set.
    #[inline]
    fn run_unless(&self, is_abandoned: &AtomicBool, parts: Range<u32>) {
        // Tasks are ordered by the scheduler's lock, so those after a skipped one see the flag too.
        if !(is_abandoned.load(Acquire) && self.is_skippable()) {
            self.run(parts);
        }
    }

    /// Called under the scheduler's lock when a queue reaches an event, so it must be quick.
    fn record(timestamp: &Self::Timestamp);
}
