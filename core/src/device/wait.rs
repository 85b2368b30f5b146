//! Waits on the host: their time limits, and what they report.

use std::cell::Cell;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::Thread;
use std::time::{Duration, Instant};

use super::error::WaitError;
use super::shared::DeviceShared;
use super::stall::{BusyStreams, StallReport};
use super::state::{SERVICE_STREAM, StreamTail};
use crate::order::SyncPoint;
use crate::status::ErrorDeps;
use crate::timers::exclude_cpu_time;
use crate::{Activity, Device, Result, backend};

thread_local! {
    /// Whether this thread is inside a host callback, where a wait could be a wait for the callback
    /// itself.
    pub(crate) static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// How long a blocking call may wait.
#[derive(Debug, Clone, Copy)]
pub(crate) enum WaitLimit {
    /// Until `debug.stall_timeout`, or without end if that is off.
    StallTimeout,
    /// Until the caller's own timeout. All the waits of one call count from the same start.
    Timeout { start: Instant, limit: Duration },
}

impl WaitLimit {
    pub fn from_now(limit: Duration) -> Self {
        Self::Timeout {
            start: Instant::now(),
            limit,
        }
    }
}

impl Device {
    /// Blocks until every stream has finished what was queued so far, and reports the first
    /// stream's failure.
    ///
    /// A failure on a stream that was dropped is reported once.
    pub fn synchronize(&self) -> Result<()> {
        self.wait(WaitLimit::StallTimeout)
    }

    /// Like [`Device::synchronize`], but returns [`ErrorKind::Timeout`](crate::ErrorKind::Timeout)
    /// after `timeout`.
    pub fn synchronize_timeout(&self, timeout: Duration) -> Result<()> {
        self.wait(WaitLimit::from_now(timeout))
    }

    /// Blocks until all that other libraries have queued on the same GPU has finished. Memory that
    /// was lent to them can then be used again.
    pub fn synchronize_context(&self) -> Result<()> {
        let shared = &self.shared;
        shared.check_usable()?;
        shared.block_on(|| shared.backend.synchronize_context())
    }

    fn wait(&self, limit: WaitLimit) -> Result<()> {
        let tails = self.shared.tails()?;
        for tail in &tails {
            self.shared.wait_for_point(&tail.point, limit)?;
        }

        // Every stream counts as synchronised, also those after the first that has failed.
        let mut first_result = Ok(());
        for tail in &tails {
            let result = self.shared.finish_wait(&tail.point, &tail.error_deps);
            first_result = first_result.and(result);
        }
        first_result
    }
}

impl DeviceShared {
    /// What a wait for the whole device waits for.
    pub fn tails(&self) -> Result<Vec<StreamTail>> {
        let state = self.lock()?;
        let mut tails: Vec<StreamTail> = (0..state.timelines.len())
            .map(|stream| state.tail(stream))
            .collect();
        tails[SERVICE_STREAM]
            .error_deps
            .merge(&state.unreported_failure);
        Ok(tails)
    }

    #[inline]
    pub fn check_may_wait(&self) -> Result<()> {
        if IN_CALLBACK.get() {
            return Err(WaitError::InCallback.into());
        }
        Ok(())
    }

    /// Runs a backend's blocking call.
    #[inline]
    pub fn block_on(&self, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        self.check_may_wait()?;
        exclude_cpu_time(wait).map_err(|error| self.handle_backend_error(error))
    }

    pub fn wait_for_event(&self, event: &dyn backend::Event, limit: WaitLimit) -> Result<()> {
        self.block_on(|| match limit {
            WaitLimit::StallTimeout => {
                let Some(limit) = self.options.debug.stall_timeout.duration() else {
                    return event.synchronize();
                };
                if completes_within(event, Instant::now(), limit)? {
                    return Ok(());
                }
                let report = self.stall_report()?;
                Err(WaitError::Stalled { limit, report }.into())
            }
            WaitLimit::Timeout { start, limit } => {
                if completes_within(event, start, limit)? {
                    return Ok(());
                }
                let report = self.stall_report()?;
                Err(WaitError::Timeout { limit, report }.into())
            }
        })
    }

    /// Blocks until a command has finished. Strict ordering does not count that as synchronising.
    pub fn wait_for_point(&self, point: &SyncPoint, limit: WaitLimit) -> Result<()> {
        let Some(checkpoint) = self.checkpoint(point)? else {
            return Ok(());
        };
        self.wait_for_event(&*checkpoint.event, limit)?;

        let mut state = self.lock()?;
        state.mark_finished(&checkpoint.point);
        self.forget_finished_launches(&state);
        Ok(())
    }

    /// [`Self::wait_for_point`] for each of `points`, with no timeout but `debug.stall_timeout`.
    pub fn wait_for_points(&self, points: &[SyncPoint]) -> Result<()> {
        for point in points {
            self.wait_for_point(point, WaitLimit::StallTimeout)?;
        }
        Ok(())
    }

    /// Waits until the status table has `count` free records in a row.
    #[cold]
    pub fn wait_for_records(&self, count: usize) -> Result<()> {
        loop {
            self.poll()?;
            let mut state = self.lock()?;
            state.reclaim_tickets();
            if state.tickets.has_room(count) {
                return Ok(());
            }

            let awaited = state
                .tickets
                .points_to_await(|point| state.is_worth_awaiting(point));
            if awaited.is_empty() {
                let streams = BusyStreams::of(&state);
                return Err(WaitError::AllRecordsGated { streams }.into());
            }
            drop(state);
            self.wait_for_points(&awaited)?;
        }
    }

    /// Ends one of the user's waits, once `point` has been reached. Marks the point as
    /// synchronised, and returns the first failure among `error_deps`.
    #[inline]
    pub fn finish_wait(&self, point: &SyncPoint, error_deps: &ErrorDeps) -> Result<()> {
        let mut state = self.lock()?;
        state.mark_synchronized(point);
        self.forget_finished_launches(&state);

        // Nobody can call `take_error` on a dropped stream, so this report is its last.
        let timeline = &mut state.timelines[point.stream];
        if timeline.is_dropped() && timeline.tail.sequence == point.sequence {
            timeline.error_deps = ErrorDeps::default();
        }
        if point.stream == SERVICE_STREAM && !error_deps.is_empty() {
            state.unreported_failure = ErrorDeps::default();
        }
        state.reclaim_tickets();
        let has_retired_imports = state.allocator.has_retired_imports();
        drop(state);

        if has_retired_imports {
            self.release_imports();
        }
        self.status_table.check(error_deps)
    }

    fn stall_report(&self) -> Result<StallReport> {
        // If the device does not answer, what is known already must do.
        let _ = self.poll();
        let state = self.lock()?;
        let mut report = StallReport::new(BusyStreams::of(&state));

        if self.backend.info().is_cpu_device {
            report.running = Activity::on_all_threads();
        }
        // The suspects are only a guess, for when it is not known what runs.
        if report.running.is_empty()
            && let Some(unfinished) = &self.unfinished
        {
            unfinished.remove_finished(&state.finished);
            report.suspects = unfinished.suspects();
        }
        Ok(report)
    }
}

/// Whether the event completed in time.
///
/// It goes through the event's future, so this thread takes on no work that could outlast the
/// limit.
pub(super) fn completes_within(
    event: &dyn backend::Event,
    start: Instant,
    limit: Duration,
) -> Result<bool> {
    let waker = Waker::from(Arc::new(ThreadWaker(std::thread::current())));
    let mut context = Context::from_waker(&waker);
    let mut completed = event.completed();
    loop {
        if let Poll::Ready(result) = completed.as_mut().poll(&mut context) {
            result?;
            return Ok(true);
        }
        match limit.checked_sub(start.elapsed()) {
            Some(remaining) => std::thread::park_timeout(remaining),
            None => return event.is_complete(),
        }
    }
}

struct ThreadWaker(Thread);

impl Wake for ThreadWaker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
