//! A parallel loop on the host whose bodies launch kernels.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use septum_lang::abi::STACK_BYTES;

use super::wait::IN_CALLBACK;
use crate::{Device, Error, Result, current_input, working_on};

thread_local! {
    static IN_LOOP: Cell<bool> = const { Cell::new(false) };
}

/// Marks this thread as inside a loop, until it is dropped.
struct LoopScope {
    was_in_loop: bool,
}

impl LoopScope {
    fn enter() -> Self {
        Self {
            was_in_loop: IN_LOOP.replace(true),
        }
    }
}

impl Drop for LoopScope {
    fn drop(&mut self) {
        IN_LOOP.set(self.was_in_loop);
    }
}

/// What the threads of one loop share.
struct Progress {
    count: usize,
    next_index: AtomicUsize,
    /// The failure with the lowest index so far.
    failure: Mutex<Option<FailedIndex>>,
}

struct FailedIndex {
    index: usize,
    error: Error,
}

impl Progress {
    /// An index that no thread has started, if one is left.
    fn claim_index(&self) -> Option<usize> {
        let advance = |index| (index < self.count).then(|| index + 1);
        self.next_index.fetch_update(Relaxed, Relaxed, advance).ok()
    }

    /// Stops the loop from starting more indices, and keeps the error if its index is the lowest.
    fn fail(&self, index: usize, error: Error) {
        self.next_index.store(self.count, Relaxed);
        let mut failure = self.failure.lock();
        if failure.as_ref().is_none_or(|other| index < other.index) {
            *failure = Some(FailedIndex { index, error });
        }
    }
}

impl Device {
    /// Gives up the thread that a body of [`Device::for_each`] holds, for the rest of that body.
    /// Elsewhere it does nothing.
    ///
    /// A body must call this before it blocks on something that needs the device, but that is not
    /// one of septum's own waits or futures.
    pub fn release_loop_thread(&self) {
        if IN_LOOP.get() && self.shared.check_usable().is_ok() {
            self.shared.backend.release_host_thread();
        }
    }

    /// Runs `body` for each index below `count`, on up to `threads` threads, and returns the error
    /// of the lowest index.
    ///
    /// This is the outer loop, over sectors say. On the CPU device the bodies and the kernels that
    /// they launch share one budget of threads: a body that waits for the device does the work
    /// itself or lends its thread. After an error no more indices are started. A loop inside a
    /// body, or inside a host callback, runs on that thread.
    pub fn for_each(&self, count: usize, body: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
        self.shared.check_usable()?;
        // A callback has a thread of the budget already, which may be the only one.
        if IN_LOOP.get() || IN_CALLBACK.get() {
            for index in 0..count {
                body(index)?;
            }
            return Ok(());
        }

        let progress = Progress {
            count,
            next_index: AtomicUsize::new(0),
            failure: Mutex::new(None),
        };
        let input = current_input();
        let run_bodies = || {
            let _input = input.map(working_on);
            let _in_loop = LoopScope::enter();
            while let Some(index) = progress.claim_index() {
                self.shared.backend.run_on_host(&mut || {
                    if let Err(error) = body(index) {
                        progress.fail(index, error);
                    }
                });
            }
        };

        // These are not the pool's threads, which must stay free for a body that awaits a future.
        std::thread::scope(|scope| {
            for _ in 1..self.threads().min(count) {
                // If a thread cannot be started, the loop only takes longer.
                let _ = std::thread::Builder::new()
                    .name("septum-loop".into())
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, run_bodies);
            }
            run_bodies();
        });

        match progress.failure.into_inner() {
            Some(failure) => Err(failure.error),
            None => Ok(()),
        }
    }
}
