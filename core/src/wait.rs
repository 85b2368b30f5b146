//! Blocking waits: their deadlines, and the report of a stall.

use std::cell::Cell;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::Thread;
use std::time::{Duration, Instant};

use crate::device::Shared;
use crate::order::{Holder, Point};
use crate::state::State;
use crate::{Result, backend, bail};

thread_local! {
    /// Whether this thread is inside a host callback, where a wait could be a wait for the callback itself.
    pub(crate) static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// How long a blocking call may wait.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Patience {
    /// Until `debug.stall_timeout`, if there is one.
    Unlimited,
    /// Until the caller's own limit, counted from an instant.
    Limited(Instant, Duration),
}

impl Patience {
    pub fn of(timeout: Duration) -> Self {
        Self::Limited(Instant::now(), timeout)
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Whether the event completed in time. It goes through the future, so this thread takes on no work that could
/// outlast the limit.
fn completes_within(event: &dyn backend::Event, start: Instant, limit: Duration) -> Result<bool> {
    let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
    let mut completed = event.completed();
    loop {
        if let Poll::Ready(result) = completed.as_mut().poll(&mut Context::from_waker(&waker)) {
            return result.map(|()| true);
        }
        match limit.checked_sub(start.elapsed()) {
            Some(left) => std::thread::park_timeout(left),
            None => return event.is_complete(),
        }
    }
}

impl Shared {
    /// Runs a backend's blocking call.
    #[inline]
    pub(crate) fn block(&self, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        if IN_CALLBACK.get() {
            bail!(
                InvalidArgument,
                "a host callback must not wait for the device; `Stream::call_with` hands it a buffer"
            );
        }
        self.timers
            .not_counting_cpu(wait)
            .map_err(|error| self.note_fault(error))
    }

    pub(crate) fn wait_for_event(
        &self,
        event: &dyn backend::Event,
        patience: Patience,
    ) -> Result<()> {
        self.block(
            || match (patience, self.options.debug.stall_timeout.duration()) {
                (Patience::Unlimited, None) => event.synchronize(),
                (Patience::Unlimited, Some(limit))
                    if !completes_within(event, Instant::now(), limit)? =>
                {
                    bail!(
                        Stalled,
                        "a wait passed `debug.stall_timeout` ({limit:?}): {}",
                        self.lock()?.describe_streams()
                    )
                }
                (Patience::Limited(start, limit), _) if !completes_within(event, start, limit)? => {
                    bail!(
                        Timeout,
                        "the work did not finish within {limit:?}: {}",
                        self.lock()?.describe_streams()
                    )
                }
                _ => Ok(()),
            },
        )
    }

    /// Blocks until these commands have finished. Strict ordering does not count that as synchronising.
    pub(crate) fn wait_for_points(&self, points: &[Point], patience: Patience) -> Result<()> {
        for point in points {
            let Some(checkpoint) = self.lock()?.checkpoint(point)? else {
                continue;
            };
            self.wait_for_event(&*checkpoint.event, patience)?;
            self.lock()?.note_finished(&checkpoint.point);
        }
        Ok(())
    }
}

impl State {
    /// Says of each busy stream what it waits for.
    pub(crate) fn describe_streams(&mut self) -> String {
        let _ = self.poll();
        let mut lines = Vec::new();
        for timeline in self
            .timelines
            .iter()
            .filter(|timeline| !self.finished.covers(&timeline.tail))
        {
            let reached = self.finished.get(timeline.tail.stream);
            let hold = timeline.holds.iter().find(|hold| match &hold.by {
                Holder::Stream(checkpoint) => !self.finished.covers(&checkpoint.point),
                Holder::Gate { .. } => hold.is_closed_gate(),
            });
            let is_wait = |sequence| timeline.holds.iter().any(|hold| hold.sequence == sequence);
            let doing = match hold
                .filter(|hold| (reached + 1..hold.sequence).all(is_wait))
                .map(|hold| &hold.by)
            {
                Some(Holder::Gate { name, .. }) => format!("waits for gate `{name}`"),
                Some(Holder::Stream(checkpoint)) => {
                    let other = &self.timelines[checkpoint.point.stream].name;
                    format!(
                        "waits for stream `{other}` to get past `{}`",
                        checkpoint.label
                    )
                }
                None => {
                    let label = timeline
                        .checkpoints
                        .front()
                        .map_or(timeline.label, |checkpoint| checkpoint.label);
                    format!("has not finished `{label}`")
                }
            };
            lines.push(format!("stream `{}` {doing}", timeline.name));
        }
        if lines.is_empty() {
            "every stream has finished since".to_owned()
        } else {
            lines.join("; ")
        }
    }
}
