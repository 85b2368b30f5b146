//! Streams: queues of commands that run in order.

mod callback;
mod capture;
mod commit;
mod enqueue;
mod error;
mod gate;
mod graph;
mod graph_accesses;
mod graph_part;
mod transfer;
mod work;

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

pub(crate) use capture::Capture;
pub use error::{ConflictingAccess, MissingOrder};
pub use gate::Gate;
pub use graph::Graph;
pub(crate) use work::Work;

use self::error::StreamError;
use crate::backend::Timing;
use crate::device::{DeviceShared, DroppedHandle, State, StateGuard, Submitter, WaitLimit};
use crate::order::{Ownership, RawStream};
use crate::status::ErrorDeps;
use crate::{Completion, Device, Error, ErrorKind, Event, Result};

/// A queue of commands that run in order, while the host goes on. Clones name the same queue.
///
/// Any handle may be dropped at any time: queued work runs to its end, and keeps its memory until
/// then.
///
/// When a kernel or a callback fails, the commands behind it are skipped, and every wait for them
/// reports that failure. [`Stream::take_error`] makes the stream usable again.
///
/// ```
/// # use septum_cpu as _;
/// # let device = septum_core::Device::open(&Default::default())?;
/// let a = device.stream("a")?;
/// let b = device.stream("b")?;
/// let x = a.upload("x", &[1_u32, 2, 3])?;
/// b.wait(&a.record()?)?;
/// b.fill(&x.slice(1..)?, 7)?;
/// assert_eq!(b.read(&x)?, [1, 7, 7]);
/// # Ok::<(), septum_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream {
    inner: Arc<StreamInner>,
}

struct StreamInner {
    /// The index of its timeline in the device's state.
    index: usize,
    name: Arc<str>,
    raw: Arc<RawStream>,
    ownership: Ownership,
    is_exempt_from_timers: AtomicBool,
    /// See [`Stream::count_towards`].
    timed_step: Mutex<Option<Arc<str>>>,
    device: Device,
}

impl StreamInner {
    fn wait_until_idle(&self) -> Result<()> {
        let shared = &self.device.shared;
        let tail = shared.lock()?.tail(self.index);
        shared.wait_for_point(&tail.point, WaitLimit::StallTimeout)
    }
}

impl Drop for StreamInner {
    fn drop(&mut self) {
        if self.ownership == Ownership::Adopted {
            // Its owner may destroy the native stream next, so nothing may be left that needs an
            // event on it.
            let _ = self.wait_until_idle();
        }
        let shared = &self.device.shared;
        shared.defer_drop(DroppedHandle::Stream(self.index));
    }
}

impl Device {
    /// A new stream. Errors and traces call it `name`.
    pub fn stream(&self, name: &str) -> Result<Stream> {
        let mut state = self.lock_for_new_stream(Ownership::OwnedAndDropped)?;
        if let Some(index) = state.reusable_timeline(Ownership::OwnedAndDropped) {
            let raw = state.timelines[index].raw.clone();
            state.open_timeline(Some(index), name, raw, Ownership::Owned);
            let stream = Stream::new(self, &state, index);
            drop(state);
            stream.prefer_one_thread(false);
            return Ok(stream);
        }
        drop(state);

        let raw = RawStream::new(self.shared.backend.create_stream()?);
        let mut state = self.shared.lock()?;
        let index = state.open_timeline(None, name, raw, Ownership::Owned);
        Ok(Stream::new(self, &state, index))
    }

    /// The device's lock, after a poll if that may find a timeline to reuse.
    fn lock_for_new_stream(&self, dropped: Ownership) -> Result<StateGuard<'_>> {
        if self.shared.lock()?.has_many_dropped(dropped) {
            self.shared.poll()?;
        }
        self.shared.lock()
    }

    /// Queues septum's commands on a stream that another library owns: a `CUstream` or a
    /// `cl_command_queue`.
    ///
    /// Dropping the result waits for the commands that were queued through it.
    ///
    /// # Safety
    ///
    /// `handle` is a live in-order stream of this device's context (on CUDA, the primary context),
    /// and outlives the result.
    pub unsafe fn adopt_stream(&self, name: &str, handle: u64) -> Result<Stream> {
        self.shared.check_usable()?;
        // SAFETY: the caller's duty is the same.
        let raw = RawStream::new(unsafe { self.shared.backend.adopt_stream(handle) }?);

        let mut state = self.lock_for_new_stream(Ownership::AdoptedAndDropped)?;
        let reused = state.reusable_timeline(Ownership::AdoptedAndDropped);
        // Dropping the timeline's last stream calls the backend, so that comes after the lock.
        let replaced = reused.map(|index| state.timelines[index].raw.clone());
        let index = state.open_timeline(reused, name, raw, Ownership::Adopted);
        let stream = Stream::new(self, &state, index);
        drop(state);
        drop(replaced);
        Ok(stream)
    }
}

impl Stream {
    /// The handle of the timeline that was just opened at `index`.
    fn new(device: &Device, state: &State, index: usize) -> Self {
        let timeline = &state.timelines[index];
        let inner = Arc::new(StreamInner {
            index,
            name: timeline.name.clone(),
            raw: timeline.raw.clone(),
            ownership: timeline.ownership,
            is_exempt_from_timers: AtomicBool::new(false),
            timed_step: Mutex::default(),
            device: device.clone(),
        });
        Self { inner }
    }

    /// The name that it was created with.
    pub fn name(&self) -> &str {
        &self.inner.name
    }

    /// Its device.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.inner.device
    }

    #[inline]
    pub(crate) fn index(&self) -> usize {
        self.inner.index
    }

    #[inline]
    pub(crate) fn shared(&self) -> &DeviceShared {
        &self.inner.device.shared
    }

    /// Takes the sole right to submit to the stream.
    #[inline]
    pub(crate) fn lock(&self) -> Result<Submitter<'_>> {
        Submitter::lock(self.shared(), self.index(), &self.inner.raw)
    }

    /// A number that grows with each command. [`Cause::position`](crate::Cause::position) tells
    /// with it which part of a program queued a command that failed.
    pub fn position(&self) -> Result<u64> {
        Ok(self.shared().lock()?.timelines[self.index()].tail.sequence)
    }

    /// On the CPU device, runs each later command on a single thread. With a busy stream for each
    /// thread, that is faster than spreading every command over them all.
    pub fn prefer_one_thread(&self, is_preferred: bool) {
        self.inner.raw.unlocked().prefer_one_thread(is_preferred);
    }

    /// Leaves the stream's later commands out of the device's timers, or takes them in again. So a
    /// program can time a sample of its work.
    pub fn exempt_from_timers(&self, is_exempt: bool) {
        self.inner.is_exempt_from_timers.store(is_exempt, Relaxed);
    }

    /// If the timers are on, counts the stream's later copies towards the stage called `step`, in
    /// [`TimerReport::steps`](crate::timers::TimerReport::steps).
    pub fn count_towards(&self, step: &str) {
        if self.is_timed() {
            *self.inner.timed_step.lock() = Some(step.into());
        }
    }

    /// Whether the timers are on, and it is not exempt from them.
    #[inline]
    pub fn is_timed(&self) -> bool {
        self.shared().timers.is_on() && !self.inner.is_exempt_from_timers.load(Relaxed)
    }

    /// An event that completes once everything queued so far has finished.
    pub fn record(&self) -> Result<Event> {
        let submitter = self.lock()?;
        let event = Event {
            checkpoint: submitter.record(Timing::On)?,
            error_deps: self.shared().lock()?.tail(self.index()).error_deps,
            device: self.device().clone(),
        };
        drop(submitter);

        self.shared().trim(self.index())?;
        Ok(event)
    }

    /// Holds back later commands until `event` has completed. If the work before it fails, they are
    /// skipped.
    pub fn wait(&self, event: &Event) -> Result<()> {
        if event.device != *self.device() {
            let stream = self.name().to_owned();
            return Err(StreamError::EventOfOtherDevice { stream }.into());
        }

        let index = self.index();
        let point = &event.checkpoint.point;
        let submitter = self.lock()?;
        let mut actions = Vec::new();

        let mut state = self.shared().lock()?;
        let must_wait = !state.timelines[index].tail.covers(point) && !state.finished.covers(point);
        if must_wait {
            state.add_wait(index, point, &mut actions);
        }
        let timeline = &mut state.timelines[index];
        timeline.order_after(point);
        timeline.error_deps.merge(&event.error_deps);
        drop(state);
        if !must_wait {
            return Ok(());
        }

        submitter.perform(actions)?;
        let waited = submitter.guard.stream.wait(&event.checkpoint.event);
        waited.map_err(|error| submitter.lose_device(error))?;
        drop(submitter);
        self.shared().trim(index)
    }

    /// [`Stream::wait`] for each of `events`.
    pub fn wait_all<E: Borrow<Event>>(&self, events: impl IntoIterator<Item = E>) -> Result<()> {
        for event in events {
            self.wait(event.borrow())?;
        }
        Ok(())
    }

    /// Whether everything queued so far has finished. It does not block.
    pub fn is_idle(&self) -> Result<bool> {
        let tail = self.shared().lock()?.tail(self.index());
        self.shared().poll_stream(self.index())?;
        if !self.shared().lock()?.finished.covers(&tail.point) {
            return Ok(false);
        }
        self.shared().finish_wait(&tail.point, &tail.error_deps)?;
        Ok(true)
    }

    /// Blocks until everything queued so far has finished. On the CPU device this thread helps with
    /// the work.
    pub fn synchronize(&self) -> Result<()> {
        let shared = self.shared();
        // The backend's own wait needs no event, but cannot time out.
        if shared.options.debug.stall_timeout.duration().is_some() {
            return self.wait_for_tail(WaitLimit::StallTimeout);
        }

        // In a callback, even the stream's lock might never come free.
        shared.check_may_wait()?;
        let submitter = self.lock()?;
        let mut actions = Vec::new();
        let mut state = shared.lock()?;
        state.fetch_records(self.index(), &mut actions);
        let tail = state.tail(self.index());
        drop(state);
        submitter.perform(actions)?;
        drop(submitter);

        shared.block_on(|| self.inner.raw.unlocked().synchronize())?;
        shared.finish_wait(&tail.point, &tail.error_deps)
    }

    /// Like [`Stream::synchronize`], but returns [`ErrorKind::Timeout`] after `timeout`, and does
    /// no work itself.
    pub fn synchronize_timeout(&self, timeout: Duration) -> Result<()> {
        self.wait_for_tail(WaitLimit::from_now(timeout))
    }

    fn wait_for_tail(&self, limit: WaitLimit) -> Result<()> {
        let shared = self.shared();
        let tail = shared.lock()?.tail(self.index());
        shared.wait_for_point(&tail.point, limit)?;
        shared.finish_wait(&tail.point, &tail.error_deps)
    }

    /// Like [`Stream::synchronize`], as a future.
    pub fn completed(&self) -> Completion {
        let tails = self
            .shared()
            .lock()
            .map(|state| vec![state.tail(self.index())]);
        Completion::of_streams(self.device(), tails)
    }

    /// Waits for the stream, and takes its failure, if it has one. Commands queued from now on run
    /// again.
    ///
    /// Events that were recorded behind the failure go on reporting it. So do the buffers that the
    /// failed and the skipped commands were to write, until they are overwritten.
    pub fn take_error(&self) -> Result<Option<Error>> {
        let index = self.index();
        loop {
            let awaited_sequence = self.position()?;
            let failure = match self.synchronize() {
                Ok(()) => return Ok(None),
                Err(error) if error.kind() == ErrorKind::Failed => error,
                Err(error) => return Err(error),
            };

            // If another thread has queued more meanwhile, that must be waited for too.
            let mut state = self.shared().lock()?;
            if state.timelines[index].tail.sequence == awaited_sequence {
                state.timelines[index].error_deps = ErrorDeps::default();
                return Ok(Some(failure));
            }
        }
    }

    /// The `CUstream` or `cl_command_queue`, if the backend has one.
    ///
    /// # Safety
    ///
    /// The handle is used only while the stream lives, and is not destroyed. Work that is queued on
    /// it and touches septum's buffers goes through [`Stream::external`].
    pub unsafe fn native(&self) -> Option<u64> {
        self.inner.raw.unlocked().native()
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({})", self.name())
    }
}
