//! Streams: queues of commands that run in order.

mod callback;
mod enqueue;
mod graph;
mod transfer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Release};
use std::time::Duration;

pub(crate) use enqueue::{Access, Work};
pub use graph::Graph;
pub(crate) use graph::Taped;

use crate::backend::{HostCall, Timing};
use crate::device::Dropped;
use crate::order::{Holder, Outlet, Owner};
use crate::state::State;
use crate::status::Taint;
use crate::wait::Patience;
use crate::{Completion, Device, Error, ErrorKind, Event, Result, bail};

/// A queue of commands that run in order, while the host goes on. Clones name the same queue.
///
/// Any handle may be dropped at any time: queued work runs to its end, and keeps its memory until then.
///
/// When a kernel or a callback fails, the commands behind it are skipped, and every wait for them reports that
/// failure. [`Stream::take_error`] makes the stream usable again.
///
/// ```
/// # use septum_cpu as _;
/// # let device = septum_core::Device::open(&Default::default())?;
/// let (a, b) = (device.stream("a")?, device.stream("b")?);
/// let x = a.upload("x", &[1_u32, 2, 3])?;
/// b.wait(&a.record()?)?;
/// b.fill(&x.slice(1..)?, 7)?;
/// assert_eq!(b.read(&x)?, [1, 7, 7]);
/// # Ok::<(), septum_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub index: usize,
    pub name: Arc<str>,
    outlet: Arc<Outlet>,
    owner: Owner,
    pub device: Device,
}

impl Drop for Inner {
    fn drop(&mut self) {
        let shared = &self.device.0;
        if self.owner == Owner::Foreign {
            // The native stream may be destroyed next, so nothing may be left that needs an event on it.
            let tail = shared.lock().map(|state| state.tail(self.index).0);
            let _ = tail.and_then(|tail| shared.wait_for_points(&[tail], Patience::Unlimited));
        }
        shared.note_dropped(Dropped::Stream(self.index));
    }
}

impl Stream {
    pub(crate) fn open(
        device: &Device,
        state: &mut State,
        spare: Option<usize>,
        name: &str,
        outlet: Arc<Outlet>,
        owner: Owner,
    ) -> Self {
        let index = state.open_timeline(spare, name, outlet.clone(), owner);
        Self(Arc::new(Inner {
            index,
            name: state.timelines[index].name.clone(),
            outlet,
            owner,
            device: device.clone(),
        }))
    }

    /// The name that it was created with.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its device.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Runs `change` under the device's lock.
    #[inline]
    fn with_state<T>(&self, change: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let shared = &self.device().0;
        change(&mut *shared.lock()?).map_err(|error| shared.note_fault(error))
    }

    /// An event that completes once everything queued so far has finished.
    pub fn record(&self) -> Result<Event> {
        self.with_state(|state| {
            let checkpoint = state.record(self.0.index, Timing::On)?;
            Ok(Event {
                checkpoint,
                taint: state.timelines[self.0.index].taint.clone(),
                device: self.device().clone(),
            })
        })
    }

    /// Holds back later commands until `event` has completed. If the work before it fails, they are skipped.
    pub fn wait(&self, event: &Event) -> Result<()> {
        if event.device.0.id != self.device().0.id {
            bail!(
                InvalidArgument,
                "stream `{}` cannot wait for an event of another device",
                self.name()
            );
        }
        let (index, point) = (self.0.index, &event.checkpoint.point);
        self.with_state(|state| {
            if !state.timelines[index]
                .tail
                .follows(point.stream, point.sequence)
                && !state.finished.covers(point)
            {
                state.queue_wait(index, &event.checkpoint)?;
            }
            state.timelines[index].follow(point);
            state.timelines[index].taint.merge(&event.taint);
            Ok(())
        })
    }

    /// [`Stream::wait`] for each of `events`.
    pub fn wait_all<E: std::borrow::Borrow<Event>>(
        &self,
        events: impl IntoIterator<Item = E>,
    ) -> Result<()> {
        events
            .into_iter()
            .try_for_each(|event| self.wait(event.borrow()))
    }

    /// Holds back later commands until the host opens the gate. No thread is taken up meanwhile.
    ///
    /// Load kernels first, and queue at most a few hundred commands behind a closed gate: a GPU's driver may block
    /// the caller in either case until the stream moves. CUDA may hold other streams behind a closed gate too, so
    /// opening it must not wait for work that was queued after it.
    pub fn gate(&self, name: &str) -> Result<Gate> {
        self.with_state(|state| {
            state.seal(self.0.index)?;
            let release = Some(self.0.outlet.get().hold()?);
            let is_open = Arc::new(AtomicBool::new(false));
            state.note_hold(
                self.0.index,
                Holder::Gate {
                    name: name.to_owned(),
                    is_open: is_open.clone(),
                },
            );
            Ok(Gate {
                release,
                is_open,
                device: self.device().clone(),
            })
        })
    }

    /// Whether everything queued so far has finished. It does not block.
    pub fn is_idle(&self) -> Result<bool> {
        let tail = self.with_state(|state| {
            state.poll_stream(self.0.index)?;
            Ok(Some(state.tail(self.0.index)).filter(|(point, _)| state.finished.covers(point)))
        })?;
        tail.map_or(Ok(false), |(point, taint)| {
            self.device().0.conclude(&point, &taint).map(|()| true)
        })
    }

    /// Blocks until everything queued so far has finished. On the CPU device this thread helps with the work.
    pub fn synchronize(&self) -> Result<()> {
        let shared = &self.device().0;
        if shared.options.debug.stall_timeout.duration().is_some() {
            return self.wait_for_tail(Patience::Unlimited);
        }
        let (point, taint) = shared.lock()?.tail(self.0.index);
        shared.block(|| self.0.outlet.get().synchronize())?;
        shared.conclude(&point, &taint)
    }

    /// Like [`Stream::synchronize`], but gives [`ErrorKind::Timeout`] after `timeout`, and does no work itself.
    pub fn synchronize_timeout(&self, timeout: Duration) -> Result<()> {
        self.wait_for_tail(Patience::of(timeout))
    }

    fn wait_for_tail(&self, patience: Patience) -> Result<()> {
        let shared = &self.device().0;
        let (point, taint) = shared.lock()?.tail(self.0.index);
        shared.wait_for_points(std::slice::from_ref(&point), patience)?;
        shared.conclude(&point, &taint)
    }

    /// Like [`Stream::synchronize`], as a future.
    pub fn completed(&self) -> Completion {
        Completion::of(
            self.device(),
            self.with_state(|state| Ok(vec![state.tail(self.0.index)])),
        )
    }

    /// Waits for the stream, and takes its failure, if it has one. Commands queued from now on run again.
    ///
    /// Events that were recorded behind the failure go on reporting it. So do the buffers that the failed and the
    /// skipped commands were to write, until they are overwritten.
    pub fn take_error(&self) -> Result<Option<Error>> {
        loop {
            let sequence =
                self.with_state(|state| Ok(state.timelines[self.0.index].tail.sequence))?;
            match self.synchronize() {
                Err(error) if error.kind() == ErrorKind::Failed => {
                    let mut state = self.device().0.lock()?;
                    // Another thread may have queued more meanwhile, which must be seen to its end first.
                    if state.timelines[self.0.index].tail.sequence == sequence {
                        state.collect_tickets();
                        state.timelines[self.0.index].taint = Taint::default();
                        return Ok(Some(error));
                    }
                }
                other => return other.map(|()| None),
            }
        }
    }

    /// The `CUstream` or `cl_command_queue`, if the backend has one.
    ///
    /// # Safety
    ///
    /// The handle is used only while the stream lives, and is not destroyed. Work that is queued on it and touches
    /// septum's buffers goes through [`Stream::external`].
    pub unsafe fn native(&self) -> Option<u64> {
        self.0.outlet.get().native()
    }
}

impl std::fmt::Debug for Stream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Stream({})", self.name())
    }
}

/// Holds a stream back until it is opened or dropped. See [`Stream::gate`].
#[must_use = "a gate opens when it is dropped"]
pub struct Gate {
    release: Option<HostCall>,
    is_open: Arc<AtomicBool>,
    device: Device,
}

impl Gate {
    /// Lets the stream go on.
    pub fn open(self) {}
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.is_open.store(true, Release);
        match (self.release.take(), self.device.0.check_usable()) {
            (release, Err(error)) if error.kind() == ErrorKind::Forked => std::mem::forget(release),
            (release, _) => release.into_iter().for_each(|release| release()),
        }
    }
}

impl std::fmt::Debug for Gate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Gate")
    }
}
