//! Events, re-recordable markers, and the future that waits for work.

use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;

use crate::order::{Checkpoint, Point};
use crate::status::Taint;
use crate::wait::Patience;
use crate::{Device, Result, Stream, bail, lock};

/// A point in a stream, from [`Stream::record`]. It never changes, so no later record can release or hold a waiter.
///
/// Waiting for it reports the failure of any command before it. It can be `.await`ed.
#[derive(Clone)]
pub struct Event {
    // Dropped before the device that made it.
    pub(crate) checkpoint: Checkpoint,
    pub(crate) taint: Taint,
    pub(crate) device: Device,
}

impl Event {
    /// Whether the work before the event has finished. It does not block.
    pub fn is_complete(&self) -> Result<bool> {
        let shared = &self.device.0;
        shared.check_usable()?;
        if !self
            .checkpoint
            .event
            .is_complete()
            .map_err(|error| shared.note_fault(error))?
        {
            return Ok(false);
        }
        shared
            .conclude(&self.checkpoint.point, &self.taint)
            .map(|()| true)
    }

    /// Blocks until the work before the event has finished.
    pub fn synchronize(&self) -> Result<()> {
        self.wait(Patience::Unlimited)
    }

    /// Like [`Event::synchronize`], but gives [`ErrorKind::Timeout`](crate::ErrorKind::Timeout) after `timeout`.
    pub fn synchronize_timeout(&self, timeout: Duration) -> Result<()> {
        self.wait(Patience::of(timeout))
    }

    fn wait(&self, patience: Patience) -> Result<()> {
        self.device.0.check_usable()?;
        self.device
            .0
            .wait_for_event(&*self.checkpoint.event, patience)?;
        self.device.0.conclude(&self.checkpoint.point, &self.taint)
    }

    /// Like [`Event::synchronize`], as a future.
    pub fn completed(&self) -> Completion {
        let Self {
            checkpoint,
            taint,
            device,
        } = self.clone();
        Completion(Box::pin(async move {
            device.0.check_usable()?;
            checkpoint
                .event
                .completed()
                .await
                .map_err(|error| device.0.note_fault(error))?;
            device.0.conclude(&checkpoint.point, &taint)
        }))
    }

    /// The device's time from `earlier` to this event, or zero if this came first. It waits for both.
    pub fn elapsed_since(&self, earlier: &Self) -> Result<Duration> {
        if self.device.0.id != earlier.device.0.id {
            bail!(InvalidArgument, "the two events are of different devices");
        }
        earlier.synchronize()?;
        self.synchronize()?;
        self.checkpoint
            .event
            .elapsed_since(&*earlier.checkpoint.event)
    }

    /// The `CUevent` or `cl_event`, if the backend has one.
    ///
    /// # Safety
    ///
    /// The handle is used only while the event lives, and is not recorded again or destroyed.
    pub unsafe fn native(&self) -> Option<u64> {
        self.checkpoint.event.native()
    }
}

impl std::fmt::Debug for Event {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Event(after `{}`)", self.checkpoint.label)
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        self.completed()
    }
}

/// A slot with the latest event that was recorded into it, like a CUDA event. An empty one is complete.
///
/// A wait takes the event that is in the slot when the wait is queued.
#[derive(Debug, Default)]
pub struct Marker(Mutex<Option<Event>>);

impl Marker {
    /// An empty marker.
    pub fn new() -> Self {
        Self::default()
    }

    /// Records the end of `stream`, in place of the event before.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        let event = stream.record()?;
        let _earlier = lock(&self.0).replace(event);
        Ok(())
    }

    /// The latest event, for [`Stream::wait_all`] or to wait on the host.
    pub fn event(&self) -> Option<Event> {
        lock(&self.0).clone()
    }

    /// Whether the latest event has completed.
    pub fn is_complete(&self) -> Result<bool> {
        self.event().map_or(Ok(true), |event| event.is_complete())
    }

    /// Blocks until the latest event has completed.
    pub fn synchronize(&self) -> Result<()> {
        self.event().map_or(Ok(()), |event| event.synchronize())
    }
}

/// Waits for the work that was queued before it was made. It runs on any executor, does no work when polled,
/// and may be dropped at any time.
#[must_use = "a future waits only when it is awaited"]
pub struct Completion(BoxFuture<'static, Result<()>>);

impl Completion {
    pub(crate) fn of(device: &Device, tails: Result<Vec<(Point, Taint)>>) -> Self {
        // The events are recorded now, so that they do not cover what is queued before the first poll.
        let events = tails.and_then(|tails| {
            let mut state = device.0.lock()?;
            tails
                .into_iter()
                .map(|(point, taint)| Ok((state.checkpoint(&point)?, point, taint)))
                .collect::<Result<Vec<_>>>()
        });
        let device = device.clone();
        Self(Box::pin(async move {
            let mut outcome = Ok(());
            for (checkpoint, point, taint) in events? {
                device.0.check_usable()?;
                if let Some(checkpoint) = checkpoint {
                    checkpoint
                        .event
                        .completed()
                        .await
                        .map_err(|error| device.0.note_fault(error))?;
                }
                outcome = outcome.and(device.0.conclude(&point, &taint));
            }
            outcome
        }))
    }
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.0.as_mut().poll(context)
    }
}

impl std::fmt::Debug for Completion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Completion")
    }
}
