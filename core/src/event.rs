//! Events, and the future that waits for queued work.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;

use crate::device::{DeviceShared, StreamTail, WaitLimit};
use crate::order::Checkpoint;
use crate::status::ErrorDeps;
use crate::{Device, ErrorDetail, ErrorKind, Result};

/// A point in a stream, from [`Stream::record`](crate::Stream::record). It never changes, so no
/// later record can release or hold a waiter.
///
/// Waiting for it reports the failure of any command before it. It can be `.await`ed.
#[derive(Clone)]
pub struct Event {
    // This comes first, so that it is dropped before the device that made it.
    pub(crate) checkpoint: Checkpoint,
    pub(crate) error_deps: ErrorDeps,
    pub(crate) device: Device,
}

impl Event {
    /// Whether the work before the event has finished. It does not block.
    pub fn is_complete(&self) -> Result<bool> {
        let shared = &self.device.shared;
        shared.check_usable()?;
        let is_complete = self.checkpoint.event.is_complete();
        let is_complete = is_complete.map_err(|error| shared.handle_backend_error(error))?;
        if is_complete {
            self.finish_wait()?;
        }
        Ok(is_complete)
    }

    /// Blocks until the work before the event has finished.
    pub fn synchronize(&self) -> Result<()> {
        self.wait(WaitLimit::StallTimeout)
    }

    /// Like [`Event::synchronize`], but returns [`ErrorKind::Timeout`] after `timeout`.
    pub fn synchronize_timeout(&self, timeout: Duration) -> Result<()> {
        self.wait(WaitLimit::from_now(timeout))
    }

    fn wait(&self, limit: WaitLimit) -> Result<()> {
        let shared = &self.device.shared;
        shared.check_usable()?;
        shared.wait_for_event(&*self.checkpoint.event, limit)?;
        self.finish_wait()
    }

    fn finish_wait(&self) -> Result<()> {
        let shared = &self.device.shared;
        shared.finish_wait(&self.checkpoint.point, &self.error_deps)
    }

    /// Like [`Event::synchronize`], as a future.
    pub fn completed(&self) -> Completion {
        let event = self.clone();
        Completion::new(async move {
            let shared = &event.device.shared;
            shared.check_usable()?;
            reach(shared, &event.checkpoint).await?;
            event.finish_wait()
        })
    }

    /// The device's time from `earlier` to this event, or zero if this came first. It waits for
    /// both.
    pub fn elapsed_since(&self, earlier: &Self) -> Result<Duration> {
        if self.device != earlier.device {
            return Err(EventsOfDifferentDevices.into());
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

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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

#[derive(Debug, thiserror::Error)]
#[error("the two events are of different devices")]
struct EventsOfDifferentDevices;

impl ErrorDetail for EventsOfDifferentDevices {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}

impl Device {
    /// Like [`Device::synchronize`], as a future.
    pub fn completed(&self) -> Completion {
        Completion::of_streams(self, self.shared.tails())
    }
}

/// Waits for the work that was queued before it was made. It runs on any executor, does no work
/// when polled, and may be dropped at any time.
#[must_use = "a future waits only when it is awaited"]
pub struct Completion {
    future: BoxFuture<'static, Result<()>>,
}

struct AwaitedStream {
    /// `None` if the stream is known to have finished.
    checkpoint: Option<Checkpoint>,
    tail: StreamTail,
}

impl Completion {
    fn new(future: impl Future<Output = Result<()>> + Send + 'static) -> Self {
        Self {
            future: Box::pin(future),
        }
    }

    /// Waits for all of `tails`, and reports the first one's failure. If `tails` is an error, that
    /// is the future's output.
    pub(crate) fn of_streams(device: &Device, tails: Result<Vec<StreamTail>>) -> Self {
        // Recording the events now keeps them from covering what is queued before the first poll.
        let streams = tails.and_then(|tails| record_checkpoints(&device.shared, tails));
        let device = device.clone();
        Self::new(async move {
            let shared = &device.shared;
            let mut first_result = Ok(());
            for AwaitedStream { checkpoint, tail } in streams? {
                shared.check_usable()?;
                if let Some(checkpoint) = checkpoint {
                    reach(shared, &checkpoint).await?;
                }
                let result = shared.finish_wait(&tail.point, &tail.error_deps);
                first_result = first_result.and(result);
            }
            first_result
        })
    }
}

fn record_checkpoints(shared: &DeviceShared, tails: Vec<StreamTail>) -> Result<Vec<AwaitedStream>> {
    let mut streams = Vec::with_capacity(tails.len());
    for tail in tails {
        let checkpoint = shared.checkpoint(&tail.point)?;
        streams.push(AwaitedStream { checkpoint, tail });
    }
    Ok(streams)
}

/// Waits until the device has reached a checkpoint.
async fn reach(shared: &DeviceShared, checkpoint: &Checkpoint) -> Result<()> {
    let result = checkpoint.event.completed().await;
    result.map_err(|error| shared.handle_backend_error(error))
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.future.as_mut().poll(context)
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Completion")
    }
}
