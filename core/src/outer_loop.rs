//! A parallel loop on the host whose bodies launch kernels.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{Device, Error, Result, lock};

thread_local! {
    static IN_LOOP: Cell<bool> = const { Cell::new(false) };
}

/// Marks this thread as inside a loop, until it is dropped.
struct Nesting(bool);

impl Drop for Nesting {
    fn drop(&mut self) {
        IN_LOOP.set(self.0);
    }
}

impl Device {
    /// Runs `body` for each index below `count`, on up to `threads` threads, and gives the error of the lowest index.
    ///
    /// This is the outer loop, over sectors say. On the CPU device the bodies and the kernels that they launch share
    /// one budget of threads: a body that waits for the device does the work itself or lends its thread.
    /// After an error no more indices are started. A loop inside a body runs on that body's thread.
    pub fn for_each(&self, count: usize, body: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
        self.0.check_usable()?;
        if IN_LOOP.get() {
            return (0..count).try_for_each(body);
        }
        let next = AtomicUsize::new(0);
        let first_error = Mutex::new(None::<(usize, Error)>);
        let work = || {
            let _nesting = Nesting(IN_LOOP.replace(true));
            while let Ok(index) =
                next.fetch_update(Relaxed, Relaxed, |at| (at < count).then(|| at + 1))
            {
                self.0.backend.run_on_host(&mut || {
                    let Err(error) = body(index) else { return };
                    next.store(count, Relaxed);
                    let mut first = lock(&first_error);
                    if first.as_ref().is_none_or(|(other, _)| index < *other) {
                        *first = Some((index, error));
                    }
                });
            }
        };
        // These are not the pool's threads, which must stay free for a body that waits on a future.
        std::thread::scope(|scope| {
            for _ in 1..self.threads().min(count) {
                // With fewer threads the loop only takes longer.
                let _ = std::thread::Builder::new()
                    .name("septum-loop".into())
                    .stack_size(septum_lang::abi::STACK_BYTES)
                    .spawn_scoped(scope, work);
            }
            work();
        });
        lock(&first_error)
            .take()
            .map_or(Ok(()), |(_, error)| Err(error))
    }
}
