//! The devices that the process has open. Engines and modules with one configuration share one, with
//! its threads, its memory and its compiled kernels.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use septum::{Device, Options, Result};

use crate::dlpack::Quarantine;
use crate::error::CallError;

/// How many devices stay open when nothing uses them, for the next `septum.run`.
const MAX_IDLE_DEVICES: usize = 4;

static POOL: Mutex<Pool> = Mutex::new(Pool {
    open: Vec::new(),
    recent: VecDeque::new(),
});

struct Pool {
    open: Vec<Weak<SharedDevice>>,
    /// The latest first.
    recent: VecDeque<Arc<SharedDevice>>,
}

/// A GPU that another library's arrays are on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Gpu {
    pub backend: &'static str,
    pub ordinal: usize,
}

impl Gpu {
    pub const CUDA: &str = "cuda";
    pub const HIP: &str = "hip";

    /// Adds one more array's GPU to that of the arrays before it.
    pub fn join(common: &mut Option<Self>, second: Self) -> Result<(), CallError> {
        match *common.get_or_insert(second) {
            first if first == second => Ok(()),
            first => Err(CallError::TwoDevices { first, second }),
        }
    }

    fn is(self, device: &Device) -> bool {
        let info = device.info();
        info.backend == self.backend && info.ordinal == Some(self.ordinal)
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} device {}", self.backend, self.ordinal)
    }
}

pub struct SharedDevice {
    pub device: Device,
    pub quarantine: Arc<Quarantine>,
    /// The texts of the user's kernels. A device knows a kernel by its name, so a source that has
    /// been edited needs another device.
    sources: Vec<String>,
    active_calls: AtomicUsize,
    is_abandoned: AtomicBool,
}

impl SharedDevice {
    /// The device for `options` and `sources`. If arrays are on `gpu`, it must be that one.
    pub fn open(options: &Options, sources: Vec<String>, gpu: Option<Gpu>) -> Result<Arc<Self>> {
        let fits = |shared: &Arc<Self>| {
            shared.is_usable() && shared.device.options() == options && shared.sources == sources
        };
        let open: Vec<Arc<Self>> = POOL.lock().open.iter().filter_map(Weak::upgrade).collect();
        let shared = match open.into_iter().find(fits) {
            Some(shared) => shared,
            None => Self::add_to_pool(Device::open(options)?, sources),
        };

        match gpu {
            Some(gpu) if !gpu.is(&shared.device) => {
                let info = shared.device.info();
                let error = CallError::OtherDevice {
                    gpu,
                    backend: info.backend.clone(),
                    device: info.name.clone(),
                };
                Err(error.into())
            }
            _ => Ok(shared),
        }
    }

    fn add_to_pool(device: Device, sources: Vec<String>) -> Arc<Self> {
        let shared = Arc::new(Self {
            quarantine: Arc::new(Quarantine::new(&device)),
            device,
            sources,
            active_calls: AtomicUsize::new(0),
            is_abandoned: AtomicBool::new(false),
        });

        let mut pool = POOL.lock();
        pool.open.retain(|other| other.strong_count() > 0);
        pool.open.push(Arc::downgrade(&shared));
        pool.recent.push_front(shared.clone());
        let is_full = pool.recent.len() > MAX_IDLE_DEVICES;
        let oldest = is_full.then(|| pool.recent.pop_back());
        // Closing a device waits for it, so that comes after the lock.
        drop(pool);
        drop(oldest);
        shared
    }

    pub fn is_usable(&self) -> bool {
        !self.is_abandoned.load(Relaxed)
    }

    /// Counts a call among those that use the device, until the result is dropped.
    pub fn begin_call(&self) -> ActiveCall<'_> {
        self.active_calls.fetch_add(1, Relaxed);
        ActiveCall(self)
    }
}

pub struct ActiveCall<'a>(&'a SharedDevice);

impl ActiveCall<'_> {
    /// Stops the call's work on the CPU, unless that would stop another thread's too. A GPU cannot
    /// be stopped.
    pub fn abandon(self) {
        let shared = self.0;
        if shared.device.info().is_cpu_device && shared.active_calls.load(Relaxed) == 1 {
            shared.is_abandoned.store(true, Relaxed);
            shared.device.abandon();
        }
    }
}

impl Drop for ActiveCall<'_> {
    fn drop(&mut self) {
        self.0.active_calls.fetch_sub(1, Relaxed);
    }
}

/// Something that was made for a device.
pub struct Placed<T> {
    pub shared: Arc<SharedDevice>,
    pub value: T,
}

/// What an engine or a module has made for each place that arrays have come from.
pub struct PerDevice<T> {
    entries: Mutex<Vec<Entry<T>>>,
}

struct Entry<T> {
    /// `None` for the host, whose arrays go to the configured device.
    gpu: Option<Gpu>,
    placed: Arc<Placed<T>>,
}

impl<T> PerDevice<T> {
    pub fn new() -> Self {
        Self {
            entries: Mutex::default(),
        }
    }

    /// What has been made for arrays on `gpu`, unless its device has been abandoned since.
    pub fn get(&self, gpu: Option<Gpu>) -> Option<Arc<Placed<T>>> {
        let serves = |entry: &&Entry<T>| {
            let shared = &entry.placed.shared;
            let is_there = entry.gpu == gpu || gpu.is_some_and(|gpu| gpu.is(&shared.device));
            is_there && shared.is_usable()
        };
        let entries = self.entries.lock();
        entries.iter().find(serves).map(|own| own.placed.clone())
    }

    pub fn insert(&self, gpu: Option<Gpu>, placed: Placed<T>) -> Arc<Placed<T>> {
        let placed = Arc::new(placed);
        let mut entries = self.entries.lock();
        let old: Vec<_> = entries.extract_if(.., |entry| entry.gpu == gpu).collect();
        entries.push(Entry {
            gpu,
            placed: placed.clone(),
        });
        drop(entries);
        drop(old);
        placed
    }
}
