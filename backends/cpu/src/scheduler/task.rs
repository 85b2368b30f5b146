//! What the scheduler needs to know about the work that it runs.

use std::ops::Range;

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

    /// Called under the scheduler's lock when a queue reaches an event, so it must be quick.
    fn record(timestamp: &Self::Timestamp);
}
