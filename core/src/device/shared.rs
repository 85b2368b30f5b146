//! What all the handles of one device share, and the lock around its mutable state.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::error::DeviceError;
use super::fork::Process;
use super::state::State;
use super::unfinished::UnfinishedLaunches;
use crate::backend::DeviceBackend;
use crate::kernel::KernelCache;
use crate::memory::{Allocator, CopyThreads, Owner, SlabSource};
use crate::order::{Ownership, RawStream};
use crate::status::StatusTable;
use crate::timers::Timers;
use crate::{Error, ErrorKind, ExternalAllocator, Options, Result};

/// How long the drop of an imported buffer tries for the device's lock. Its own thread may hold it.
const IMPORT_LOCK_TIMEOUT: Duration = Duration::from_millis(10);

/// The part of a [`Device`](crate::Device) behind its `Arc`. Its `Drop` is in `close.rs`.
pub(crate) struct DeviceShared {
    /// Unique in the process.
    pub id: u64,
    pub backend: Arc<dyn DeviceBackend>,
    pub slabs: Arc<SlabSource>,
    pub copy_threads: CopyThreads,
    pub options: Options,
    pub threads: usize,
    pub status_table: Arc<StatusTable>,
    pub kernels: KernelCache,
    pub timers: Timers,
    /// The CPU device knows what it runs, and keeps this list only under `debug.stall_timeout`.
    pub unfinished: Option<UnfinishedLaunches>,
    /// `None` only while the device closes.
    pub(super) state: Mutex<Option<State>>,
    dropped: DroppedHandles,
    /// The error that ruined the device. Every later call returns it.
    lost: OnceLock<Error>,
    pub(super) process: Process,
}

pub(crate) type StateGuard<'a> = MappedMutexGuard<'a, State>;

/// A buffer or a stream whose last handle is gone, by its index in the [`State`].
pub(crate) enum DroppedHandle {
    Block(usize),
    /// The block of imported memory, and what keeps that memory alive.
    Import {
        block: usize,
        owner: Owner,
    },
    Stream(usize),
}

/// Dropped handles, which the next holder of the state's lock cleans up after.
///
/// A drop does not take that lock itself. Many handles are dropped in a row, and one may be dropped
/// under the lock, with the error of a callback that held it.
///
/// It has its own cache line, since any thread may write it at any time.
#[derive(Default)]
#[repr(align(128))]
struct DroppedHandles {
    list: Mutex<Vec<DroppedHandle>>,
    /// Whether the list has entries, for reading without its lock.
    has_entries: AtomicBool,
}

impl DeviceShared {
    pub(super) fn new(
        backend: Arc<dyn DeviceBackend>,
        external: Option<Box<dyn ExternalAllocator>>,
        options: &Options,
    ) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);

        let info = backend.info();
        let kernels = KernelCache::new()?;
        let service_stream = backend.create_stream()?;
        let status_table = Arc::new(StatusTable::allocate(&*backend, &*service_stream)?);

        let allocator = Allocator::new(&options.memory, info);
        let mut state = State::new(allocator, status_table.clone());
        // The first timeline gets the index `SERVICE_STREAM`.
        let service_stream = RawStream::new(service_stream);
        state.open_timeline(None, "septum", service_stream, Ownership::Owned);

        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let has_stall_timeout = options.debug.stall_timeout.duration().is_some();
        let lists_launches = !info.is_cpu_device || has_stall_timeout;
        let threads = options.threads.count();
        let copy_threads = CopyThreads::new(threads, backend.info());
        Ok(Self {
            id,
            slabs: Arc::new(SlabSource::new(backend.clone(), external)),
            copy_threads,
            backend,
            options: options.clone(),
            threads,
            status_table,
            kernels,
            timers: Timers::default(),
            unfinished: lists_launches.then(|| UnfinishedLaunches::new(id)),
            state: Mutex::new(Some(state)),
            dropped: DroppedHandles::default(),
            lost: OnceLock::new(),
            process: Process::current(),
        })
    }

    /// Fails if the device is lost, or if this process is a fork of the one that opened it.
    #[inline]
    pub fn check_usable(&self) -> Result<()> {
        if !self.process.is_current() {
            return Err(DeviceError::Forked.into());
        }
        match self.lost.get() {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Takes the device's lock.
    #[inline]
    pub fn lock(&self) -> Result<StateGuard<'_>> {
        self.check_usable()?;
        let mut state = MutexGuard::map(lock_spinning(&self.state), |state| {
            state
                .as_mut()
                .expect("a device that has handles has its state")
        });
        if self.dropped.has_entries.load(Ordering::Acquire) {
            self.clean_up_dropped(&mut state);
        }
        Ok(state)
    }

    /// Queues the clean-up after a handle. See [`DroppedHandles`].
    pub fn defer_drop(&self, handle: DroppedHandle) {
        if self.process.is_current() {
            let mut list = self.dropped.list.lock();
            list.push(handle);
            self.dropped.has_entries.store(true, Ordering::Release);
        }
    }

    /// Drops the owners of imported memory that has no handles, and that no command uses any more.
    pub fn release_imports(&self) {
        if !self.process.is_current() {
            return;
        }
        let Some(mut guard) = self.state.try_lock_for(IMPORT_LOCK_TIMEOUT) else {
            return;
        };
        let Some(state) = guard.as_mut() else {
            return;
        };
        self.clean_up_dropped(state);
        let owners = state.allocator.take_unused_owners(&state.finished);
        drop(guard);
        drop(owners);
    }

    pub(super) fn clean_up_dropped(&self, state: &mut State) {
        let mut list = self.dropped.list.lock();
        self.dropped.has_entries.store(false, Ordering::Relaxed);
        for handle in list.drain(..) {
            match handle {
                DroppedHandle::Block(id) => state.allocator.remove(id, &state.finished),
                DroppedHandle::Import { block, owner } => {
                    state.allocator.retire(block, owner, &state.finished);
                }
                DroppedHandle::Stream(index) => state.timelines[index].mark_dropped(),
            }
        }
    }

    /// Every error of the backend passes through here. The first [`ErrorKind::DeviceLost`] is kept,
    /// and is returned in place of later ones. Errors of other kinds are returned unchanged.
    pub fn handle_backend_error(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::DeviceLost {
            return error;
        }
        let lost = self.lost.get_or_init(|| match &self.unfinished {
            Some(unfinished) if !self.backend.info().is_cpu_device => {
                Error::from(DeviceError::Lost {
                    source: error,
                    suspects: unfinished.suspects(),
                })
            }
            _ => error,
        });
        lost.clone()
    }

    /// The device is lost first, so that no wait takes skipped work for finished.
    pub(super) fn abandon(&self) {
        self.lost.get_or_init(|| DeviceError::Abandoned.into());
        self.backend.abandon();
    }

    #[inline]
    pub fn forget_finished_launches(&self, state: &State) {
        if let Some(unfinished) = &self.unfinished {
            unfinished.remove_finished(&state.finished);
        }
    }
}

/// The device's lock is held for less time than it takes to wake a thread. If its waiters slept, each
/// would make the next wait for that, and so they spin for a while first.
#[inline]
fn lock_spinning<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    #[cold]
    fn contended<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        const SPINS: u32 = 1000;
        for _ in 0..SPINS {
            std::hint::spin_loop();
            if !mutex.is_locked()
                && let Some(guard) = mutex.try_lock()
            {
                return guard;
            }
        }
        mutex.lock()
    }
    mutex.try_lock().unwrap_or_else(|| contended(mutex))
}
