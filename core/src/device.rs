//! An open device, and what all its handles share.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::backend::{self, Command, CompileStats, DeviceBackend, DeviceInfo, Region, Space};
use crate::fork::Process;
use crate::kernel::Loader;
use crate::locks::{BusyGuard, BusyMutex};
use crate::memory::Memory;
use crate::order::{Outlet, Owner, Point};
use crate::state::State;
use crate::status::{StatusTable, TABLE_BYTES, Taint};
use crate::timers::Timers;
use crate::wait::{IN_CALLBACK, Patience};
use crate::{Completion, Error, ErrorKind, Options, Result, Stream, bail};

/// The stream that `core` keeps for its own commands.
pub(crate) const SERVICE_STREAM: usize = 0;

/// An open device: the CPU device, a GPU, or a third party's.
///
/// Clones share the device, with its threads, arenas and compiled kernels, and may be used from any thread.
/// It closes, after its queued work, when its last handle, stream, event and buffer are gone.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub id: u64,
    pub backend: Arc<dyn DeviceBackend>,
    pub options: Options,
    pub threads: usize,
    pub status: Arc<StatusTable>,
    pub loader: Loader,
    pub timers: Timers,
    /// `None` only while the device closes.
    state: BusyMutex<Option<State>>,
    /// Handles that were dropped. They never take the state's lock: a host callback may drop one while the lock's
    /// holder is stuck in a driver whose queue is full behind that callback.
    dropped: BusyMutex<Vec<Dropped>>,
    has_dropped: AtomicBool,
    lost: OnceLock<Error>,
    process: Process,
}

pub(crate) enum Dropped {
    Block(usize),
    Stream(usize),
}

pub(crate) struct StateGuard<'a>(BusyGuard<'a, Option<State>>);

impl std::ops::Deref for StateGuard<'_> {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        self.0
            .as_ref()
            .expect("a device that has handles has its state")
    }
}

impl std::ops::DerefMut for StateGuard<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut State {
        self.0
            .as_mut()
            .expect("a device that has handles has its state")
    }
}

impl Shared {
    #[inline]
    pub fn check_usable(&self) -> Result<()> {
        if !self.process.is_current() {
            bail!(
                Forked,
                "this device was opened before the process forked; open devices after the fork. Only the CPU device can be opened again"
            );
        }
        self.lost.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    #[inline]
    pub fn lock(&self) -> Result<StateGuard<'_>> {
        self.check_usable()?;
        let mut state = StateGuard(self.state.lock());
        if self.has_dropped.load(Ordering::Acquire) {
            self.collect_dropped(&mut state);
        }
        Ok(state)
    }

    fn collect_dropped(&self, state: &mut State) {
        let mut dropped = self.dropped.lock();
        self.has_dropped.store(false, Ordering::Relaxed);
        for handle in dropped.drain(..) {
            match handle {
                Dropped::Block(id) => state.memory.remove(id, &state.finished),
                Dropped::Stream(index) => {
                    let owner = &mut state.timelines[index].owner;
                    *owner = if *owner == Owner::User {
                        Owner::Nobody
                    } else {
                        Owner::Gone
                    };
                }
            }
        }
    }

    pub fn note_dropped(&self, handle: Dropped) {
        if self.process.is_current() {
            let mut dropped = self.dropped.lock();
            dropped.push(handle);
            self.has_dropped.store(true, Ordering::Release);
        }
    }

    /// Keeps the first fault that ruins the device, and gives that one from then on.
    pub fn note_fault(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::DeviceLost {
            self.lost.get_or_init(|| error).clone()
        } else {
            error
        }
    }

    /// What a wait gives once `point` has been reached.
    #[inline]
    pub fn conclude(&self, point: &Point, taint: &Taint) -> Result<()> {
        let mut state = self.lock()?;
        state.note_synchronized(point);
        let timeline = &mut state.timelines[point.stream];
        if matches!(timeline.owner, Owner::Nobody | Owner::Gone)
            && timeline.tail.sequence == point.sequence
        {
            // Nobody can take the error of a dropped stream, so this report is its last.
            timeline.taint = Taint::default();
        }
        if point.stream == SERVICE_STREAM && !taint.is_clean() {
            state.orphaned = Taint::default();
        }
        drop(state);
        self.status.check(taint)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let Some(mut state) = self.state.get_mut().take() else {
            return;
        };
        let backend = self.backend.clone();
        if !self.process.is_current() {
            std::mem::forget((state, backend, std::mem::take(&mut self.timers)));
            return;
        }
        let mut close = move || {
            let busy = state
                .timelines
                .iter()
                .filter(|timeline| !state.finished.covers(&timeline.tail));
            // If a stream cannot be waited for, its memory may be in use still.
            if busy
                .filter(|timeline| timeline.outlet.get().synchronize().is_err())
                .count()
                == 0
            {
                state
                    .tails()
                    .iter()
                    .for_each(|tail| state.finished.join(tail));
                state.collect_tickets();
                // SAFETY: every stream has finished, and no handle is left to queue more.
                unsafe {
                    state.memory.free_all(&*backend);
                    backend.free(state.status.device, TABLE_BYTES);
                    backend.free(state.status.mirror, TABLE_BYTES);
                }
            } else {
                std::mem::forget(std::mem::take(&mut state.tickets));
            }
        };
        if IN_CALLBACK.get() {
            // The callback's own stream cannot finish before it has returned.
            let _ = std::thread::Builder::new()
                .name("septum-close".into())
                .spawn(close);
        } else {
            close();
        }
    }
}

impl Device {
    /// Opens the device that `options` name, among the backends that are linked into the program.
    ///
    /// It loads none of `options.plugins`: the SDK's `Registry::configured` does.
    pub fn open(options: &Options) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        if options.streams == 0 {
            bail!(Config, "`streams` must be at least 1");
        }
        let backend = backend::open(options)?;
        let loader = Loader::new()?;
        let service = backend.create_stream()?;
        let table = backend.allocate(Space::Device, TABLE_BYTES)?;
        let status = Arc::new(StatusTable::new(
            table,
            backend.allocate(Space::Host, TABLE_BYTES)?,
        ));
        let to = Region {
            allocation: table,
            offset_bytes: 0,
        };
        // SAFETY: the table is new and has this size, and the wait below ends the fill before any other use.
        unsafe {
            service.submit(&Command::Fill {
                to,
                size_bytes: TABLE_BYTES,
                bits: 0xff,
                width_bytes: 1,
            })
        }?;
        service.synchronize()?;

        let mut state = State::new(Memory::new(&options.memory, backend.info()), status.clone());
        state.open_timeline(
            None,
            "septum",
            Outlet::new(service, backend.info()),
            Owner::User,
        );
        tracing::debug!(
            "opened {} device `{}`",
            backend.info().backend,
            backend.info().name
        );
        let device = Self(Arc::new(Shared {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            backend,
            options: options.clone(),
            threads: options.threads.count(),
            status,
            loader,
            timers: Timers::default(),
            state: BusyMutex::new(Some(state)),
            dropped: BusyMutex::default(),
            has_dropped: AtomicBool::new(false),
            lost: OnceLock::new(),
            process: Process::current(),
        }));
        device.set_timers(options.debug.timers)?;
        Ok(device)
    }

    /// What the device is.
    pub fn info(&self) -> &DeviceInfo {
        self.0.backend.info()
    }

    /// The options that it was opened with.
    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// How many threads may compute at once on the host.
    pub fn threads(&self) -> usize {
        self.0.threads
    }

    /// What run-time compilation has done so far.
    pub fn compile_stats(&self) -> CompileStats {
        self.0.backend.kernels().stats()
    }

    /// A new stream. Errors and traces call it `name`.
    pub fn stream(&self, name: &str) -> Result<Stream> {
        let mut state = self.0.lock()?;
        let spare = state.spare_timeline(Owner::Nobody)?;
        let outlet = match spare {
            Some(index) => state.timelines[index].outlet.clone(),
            None => Outlet::new(self.0.backend.create_stream()?, self.info()),
        };
        Ok(Stream::open(
            self,
            &mut state,
            spare,
            name,
            outlet,
            Owner::User,
        ))
    }

    /// Queues septum's commands on a stream that another library owns: a `CUstream` or a `cl_command_queue`.
    ///
    /// Dropping the result waits for the commands that were queued through it.
    ///
    /// # Safety
    ///
    /// `handle` is a live in-order stream of this device's context (on CUDA, the primary context), and outlives the
    /// result.
    pub unsafe fn adopt_stream(&self, name: &str, handle: u64) -> Result<Stream> {
        let mut state = self.0.lock()?;
        // SAFETY: the caller's duty is the same.
        let native = unsafe { self.0.backend.adopt_stream(handle) }?;
        let spare = state.spare_timeline(Owner::Gone)?;
        Ok(Stream::open(
            self,
            &mut state,
            spare,
            name,
            Outlet::new(native, self.info()),
            Owner::Foreign,
        ))
    }

    /// Blocks until every stream has finished what was queued so far, and reports the first stream's failure.
    ///
    /// A failure on a stream that was dropped is reported once.
    pub fn synchronize(&self) -> Result<()> {
        self.wait(Patience::Unlimited)
    }

    /// Like [`Device::synchronize`], but gives [`ErrorKind::Timeout`] after `timeout`.
    pub fn synchronize_timeout(&self, timeout: Duration) -> Result<()> {
        self.wait(Patience::of(timeout))
    }

    /// Like [`Device::synchronize`], as a future.
    pub fn completed(&self) -> Completion {
        Completion::of(self, self.tails())
    }

    fn tails(&self) -> Result<Vec<(Point, Taint)>> {
        let state = self.0.lock()?;
        let mut tails: Vec<_> = (0..state.timelines.len())
            .map(|stream| state.tail(stream))
            .collect();
        tails[SERVICE_STREAM].1.merge(&state.orphaned);
        Ok(tails)
    }

    fn wait(&self, patience: Patience) -> Result<()> {
        let (points, taints): (Vec<_>, Vec<_>) = self.tails()?.into_iter().unzip();
        self.0.wait_for_points(&points, patience)?;
        let outcomes: Vec<_> = points
            .iter()
            .zip(&taints)
            .map(|(point, taint)| self.0.conclude(point, taint))
            .collect();
        outcomes.into_iter().collect()
    }
}

/// Two handles are equal when they are of the same opening of a device.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Device({}: {})", self.info().backend, self.info().name)
    }
}
