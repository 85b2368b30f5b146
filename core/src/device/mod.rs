//! An open device: opening and closing it, what its handles share, and waiting for it.

mod close;
mod error;
mod for_each;
mod fork;
mod shared;
mod stall;
mod state;
mod submit;
mod unfinished;
mod wait;

use std::fmt;
use std::sync::Arc;

pub(crate) use shared::{DeviceShared, DroppedHandle, StateGuard};
pub(crate) use state::{SERVICE_STREAM, State, StreamTail};
pub(crate) use submit::{Action, Submitter};
pub(crate) use wait::{IN_CALLBACK, WaitLimit};

use self::error::DeviceError;
use crate::backend::{self, CompileStats, DeviceInfo};
use crate::{ExternalAllocator, Options, Result};

/// An open device: the CPU device, a GPU, or a third party's.
///
/// Clones share the device, with its threads, arenas and compiled kernels, and may be used from any
/// thread. It closes, after its queued work, when its last handle, stream, event and buffer are
/// gone. Dropping that handle waits for the work, but no longer than `debug.stall_timeout`.
#[derive(Clone)]
pub struct Device {
    pub(crate) shared: Arc<DeviceShared>,
}

impl Device {
    /// Opens the device that `options` name, among the backends that the program has.
    ///
    /// It loads none of `options.plugins`: `Registry::configured` does, and so makes their
    /// backends known.
    pub fn open(options: &Options) -> Result<Self> {
        Self::open_with(options, None)
    }

    /// Like [`Device::open`], for a program that manages the device's memory itself. The arenas of
    /// device buffers then take their slabs from `allocator`.
    pub fn open_with_allocator(
        options: &Options,
        allocator: impl ExternalAllocator,
    ) -> Result<Self> {
        Self::open_with(options, Some(Box::new(allocator)))
    }

    fn open_with(options: &Options, allocator: Option<Box<dyn ExternalAllocator>>) -> Result<Self> {
        if options.streams == 0 {
            return Err(DeviceError::NoStreams.into());
        }

        let backend = backend::open(options)?;
        let device = Self {
            shared: Arc::new(DeviceShared::new(backend, allocator, options)?),
        };
        let info = device.info();
        tracing::debug!("opened {} device `{}`", info.backend, info.name);

        device.set_timers(options.debug.timers)?;
        Ok(device)
    }

    /// What the device is.
    pub fn info(&self) -> &DeviceInfo {
        self.shared.backend.info()
    }

    /// The options that it was opened with.
    pub fn options(&self) -> &Options {
        &self.shared.options
    }

    /// How many threads may compute at once on the host.
    pub fn threads(&self) -> usize {
        self.shared.threads
    }

    /// How many runs of a workflow should be at work on it at once: `in_flight`, or what suits the
    /// device.
    pub fn in_flight(&self) -> usize {
        self.options().in_flight.count(self.info(), self.threads())
    }

    /// Gives up the device's work, as a program does on Ctrl-C. Every later call fails.
    ///
    /// The CPU device ends the pieces of work that its threads have begun, and skips the rest. A
    /// GPU finishes what is queued.
    pub fn abandon(&self) {
        self.shared.abandon();
    }

    /// The compiler that it would use and its version, if there is one. Asking may start it.
    pub fn compiler(&self) -> Option<String> {
        self.shared.backend.kernels().compiler()
    }

    /// What run-time compilation has done so far.
    pub fn compile_stats(&self) -> CompileStats {
        self.shared.backend.kernels().stats()
    }
}

/// Two handles are equal when they come from the same call of [`Device::open`].
impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({}: {})", self.info().backend, self.info().name)
    }
}
