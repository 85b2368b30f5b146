//! Closing a device: waiting for its queued work, and then freeing its memory.

use std::mem;
use std::time::{Duration, Instant};

use super::shared::DeviceShared;
use super::state::State;
use super::wait::{IN_CALLBACK, completes_within};
use crate::memory::SlabSource;

impl Drop for DeviceShared {
    fn drop(&mut self) {
        // In a forked child, these destructors would wait for the parent's threads and driver.
        if !self.process.is_current() {
            mem::forget(self.state.get_mut().take());
            mem::forget(self.slabs.clone());
            mem::forget(mem::take(&mut self.copy_threads));
            mem::forget(mem::take(&mut self.timers));
            mem::forget(self.unfinished.take());
            return;
        }

        // A callback's own stream cannot finish before it has returned. And a kernel that never
        // ends must not keep the program from reporting the stall.
        let stall_timeout = self.options.debug.stall_timeout.duration();
        let must_not_block =
            IN_CALLBACK.get() || stall_timeout.is_some_and(|limit| self.is_stalled(limit));

        let Some(mut state) = self.state.get_mut().take() else {
            return;
        };
        // Imported memory must outlive the commands that use it.
        self.clean_up_dropped(&mut state);
        let slabs = self.slabs.clone();
        if must_not_block {
            let _ = std::thread::Builder::new()
                .name("septum-close".into())
                .spawn(move || close(state, &slabs));
        } else {
            close(state, &slabs);
        }
    }
}

impl DeviceShared {
    /// Waits for every stream, and says whether one is still busy after `limit`.
    fn is_stalled(&self, limit: Duration) -> bool {
        let start = Instant::now();
        // An error is no stall: a device that has failed keeps nobody waiting.
        for tail in self.tails().unwrap_or_default() {
            if let Ok(Some(end)) = self.checkpoint(&tail.point)
                && let Ok(false) = completes_within(&*end.event, start, limit)
            {
                return true;
            }
        }
        false
    }
}

fn close(mut state: State, slabs: &SlabSource) {
    let mut all_finished = true;
    for timeline in &state.timelines {
        if !state.finished.covers(&timeline.tail) {
            all_finished &= timeline.raw.unlocked().synchronize().is_ok();
        }
    }
    if !all_finished {
        // A stream that cannot be waited for may still use its memory, so that is leaked.
        mem::forget(mem::take(&mut state.tickets));
        mem::forget(state.allocator);
        return;
    }

    for timeline in &state.timelines {
        state.finished.join(&timeline.tail);
    }
    state.reclaim_tickets();
    // SAFETY: every stream has finished, and no handle is left to queue more.
    unsafe {
        slabs.free(state.allocator.take_all_slabs());
        state.status_table.free(slabs.backend());
    }
}
