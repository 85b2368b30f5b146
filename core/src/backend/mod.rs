//! What a backend implements: [`DeviceBackend`], [`Stream`], [`Event`] and [`KernelRegistry`].
//!
//! The traits are thin. A backend checks nothing, tracks no ordering and knows nothing of kernels'
//! errors. It is never handed an empty allocation, copy, fill or launch. Any method may be called
//! from any thread.
//!
//! A backend registers a [`Factory`] with [`register_backend!`](crate::register_backend), and
//! passes the suite in `septum-conformance`.

mod address_space;
mod call_aside;
mod command;
mod error;
mod factory;
mod float_mode;
mod host_memory;
mod process;
mod select;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

pub use address_space::{allocate_within_limits, fit_malloc_to_limits};
pub use async_trait::async_trait;
pub use call_aside::call_aside;
pub(crate) use command::ALIGN_BYTES;
pub use command::{Allocation, Binding, Command, KernelId, Launch, Region, Space, Words, fill};
pub use factory::{DeviceInfo, Factory, Precompiler, add_factory, factories};
pub use float_mode::StandardMode;
pub use host_memory::host_memory_bytes;
pub use process::{program_path, thread_cpu_time};
pub(crate) use select::open;

use self::error::BackendError;
pub use crate::kernel::{BlockStack, KernelLimits};
use crate::lang::CodeInfo;
use crate::{Module, Result, Scalar};

/// Code for the host to run, on whichever thread the backend likes. It does not panic.
pub type HostCall = Box<dyn FnOnce() + Send>;

/// An open device.
///
/// # Safety
///
/// The safe API rests on these promises, which bind the streams, events and registry that it hands
/// out too:
/// 1. Allocations have the size that was asked for, do not overlap, and are aligned to 256 bytes.
///    Host memory is readable and writable, and its handle is its address.
/// 2. A stream runs its commands and calls in order, each at most once. A command touches only the
///    memory that it names. A `wait` or a `hold` keeps back all that comes after it.
/// 3. An event or a `synchronize` reports success only once the commands and calls before it have
///    finished.
/// 4. A loaded kernel is the code of the kernel that was asked for, and comes with the
///    [`CodeInfo`] that the translation gave for that code.
pub unsafe trait DeviceBackend: Send + Sync {
    /// What the device is.
    fn info(&self) -> &DeviceInfo;

    /// Takes memory from the system or the driver. The arenas call this seldom, for large pieces.
    fn allocate(&self, space: Space, size_bytes: usize) -> Result<Allocation>;

    /// Gives memory back.
    ///
    /// # Safety
    ///
    /// It came from `allocate` with this size, and no command will use it again.
    unsafe fn free(&self, allocation: Allocation, size_bytes: usize);

    /// Where memory is that another library has allocated, from its handle and an offset.
    fn locate(&self, _handle: u64, _offset_bytes: usize) -> Result<Region> {
        let backend = self.info().backend.clone();
        Err(BackendError::CannotImportMemory { backend }.into())
    }

    /// A new stream.
    fn create_stream(&self) -> Result<Arc<dyn Stream>>;

    /// Wraps a stream that another library made, and still owns.
    ///
    /// # Safety
    ///
    /// `handle` is a live in-order stream of this device's context, and outlives the result.
    unsafe fn adopt_stream(&self, _handle: u64) -> Result<Arc<dyn Stream>> {
        let backend = self.info().backend.clone();
        Err(BackendError::CannotAdoptStreams { backend }.into())
    }

    /// Queues a launch on a stream that another library owns, and keeps no track of it.
    ///
    /// # Safety
    ///
    /// `stream` is a live stream of this device's context, and the duties of [`Stream::submit`]
    /// hold.
    unsafe fn launch_on(&self, _stream: u64, _launch: &Launch) -> Result<()> {
        let backend = self.info().backend.clone();
        Err(BackendError::CannotAdoptStreams { backend }.into())
    }

    /// Blocks until the work that other libraries have queued on the device has finished.
    fn synchronize_context(&self) -> Result<()> {
        Ok(())
    }

    /// Skips as much of the queued work as it can, and then every later launch too. Nobody will
    /// read a result again, so streams and events may report success for what was skipped.
    fn abandon(&self) {}

    /// Turns a graph into a form that [`Stream::replay`] launches at once, if the backend has one.
    ///
    /// # Safety
    ///
    /// The commands are valid as for [`Stream::submit`], as long as the result lives.
    unsafe fn instantiate(&self, _nodes: &[Node]) -> Result<Option<Box<dyn Replayable>>> {
        Ok(None)
    }

    /// The device's kernels.
    fn kernels(&self) -> &dyn KernelRegistry;

    /// Runs a piece of the user's host work. A backend that computes on the host counts it against
    /// its threads.
    fn run_on_host(&self, work: &mut dyn FnMut()) {
        work();
    }

    /// Says that this thread, inside [`DeviceBackend::run_on_host`], is about to block, and no
    /// longer counts against the backend's threads.
    fn release_host_thread(&self) {}
}

/// A queue of commands that run in order.
pub trait Stream: Send + Sync {
    /// Queues a command. It starts without anyone waiting for it.
    ///
    /// # Safety
    ///
    /// 1. The memory that it names is this device's, and stays allocated until it has finished.
    /// 2. Nothing else writes that memory meanwhile, or reads what the command writes.
    /// 3. A launch fits its kernel's signature, and the kernel stays inside its spans.
    unsafe fn submit(&self, command: &Command) -> Result<()>;

    /// Queues a command, and returns the events of its start and its end.
    ///
    /// # Safety
    ///
    /// As for [`Stream::submit`].
    unsafe fn submit_timed(&self, command: &Command) -> Result<[Arc<dyn Event>; 2]> {
        let start = self.record(Timing::On)?;
        // SAFETY: the caller's duties are the same.
        unsafe { self.submit(command) }?;
        Ok([start, self.record(Timing::On)?])
    }

    /// Queues a graph's commands. `native` is what [`DeviceBackend::instantiate`] made of them.
    ///
    /// # Safety
    ///
    /// As for [`Stream::submit`], for each command.
    unsafe fn replay(&self, nodes: &[Node], _native: Option<&dyn Replayable>) -> Result<()> {
        for node in nodes {
            // SAFETY: the caller's duties are the same.
            unsafe { self.submit(&node.command) }?;
        }
        Ok(())
    }

    /// Queues a call of host code. Later commands start after it has returned.
    fn call(&self, call: HostCall) -> Result<()>;

    /// Holds back later commands until the result is called, which happens exactly once.
    fn hold(&self) -> Result<HostCall>;

    /// An event that completes once everything queued so far has finished.
    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>>;

    /// Holds back later commands until `event`, which is of this device, has completed.
    fn wait(&self, event: &Arc<dyn Event>) -> Result<()>;

    /// Blocks until everything queued so far has finished.
    fn synchronize(&self) -> Result<()> {
        self.record(Timing::Off)?.synchronize()
    }

    /// A hint to a backend that computes on the host: run each later command on a single thread.
    fn prefer_one_thread(&self, _is_preferred: bool) {}

    /// The driver's handle, if there is one.
    fn native(&self) -> Option<u64> {
        None
    }

    /// Calls `queue`, which puts another library's work on the native stream.
    fn lend(&self, queue: &mut dyn FnMut()) -> Result<()> {
        queue();
        Ok(())
    }
}

/// A command of a graph.
#[derive(Debug)]
pub struct Node {
    /// The command.
    pub command: Command,
    /// The earlier nodes that it must wait for.
    pub after: Vec<usize>,
}

/// A backend's own form of a graph.
pub trait Replayable: Any + Send + Sync {}

/// Whether an event keeps the time of its completion.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Timing {
    /// The event only orders.
    Off,
    /// [`Event::elapsed_since`] will be asked.
    On,
}

/// A point in a stream. It is recorded once and never changes.
///
/// An error from any method means that the device is lost. Every waiter must then wake.
#[async_trait]
pub trait Event: Any + Send + Sync {
    /// Whether it has completed.
    fn is_complete(&self) -> Result<bool>;

    /// Blocks until it has completed. The thread may run the work that it waits for.
    fn synchronize(&self) -> Result<()>;

    /// Waits on any executor, without polling in a loop and without running work.
    async fn completed(&self) -> Result<()>;

    /// The time from `earlier` to this event, or zero if this came first. Both are timed and
    /// complete.
    fn elapsed_since(&self, earlier: &dyn Event) -> Result<Duration>;

    /// The host's processor time that the stream's timed commands took between the two events.
    fn cpu_time_since(&self, _earlier: &dyn Event) -> Duration {
        Duration::ZERO
    }

    /// The driver's handle, if there is one.
    fn native(&self) -> Option<u64> {
        None
    }
}

impl dyn Event {
    /// The backend's own type behind an event.
    pub fn downcast<E: Event>(&self) -> Result<&E> {
        match (self as &dyn Any).downcast_ref() {
            Some(event) => Ok(event),
            None => Err(BackendError::ForeignEvent.into()),
        }
    }
}

/// Turns modules into code that the device can run: prebuilt, from the cache, or compiled now.
pub trait KernelRegistry: Any + Send + Sync {
    /// Loads kernel number `index` of `module`, with `constants` folded in if it is compiled.
    ///
    /// It stays loaded as long as the device. `core` asks once for each kernel and set of
    /// constants.
    fn load(
        &self,
        module: &Module,
        index: usize,
        constants: &[(String, Scalar)],
    ) -> Result<LoadedKernel>;

    /// What a kernel may use on the device. `core` holds each kernel to it.
    fn limits(&self) -> KernelLimits {
        KernelLimits::default()
    }

    /// Says why hardly any kernel would load, such as for want of a compiler. Where several backends
    /// are configured, the next one is then tried.
    fn check_usable(&self) -> Result<()> {
        Ok(())
    }

    /// The compiler and its version in one line, if there is one.
    fn compiler(&self) -> Option<String> {
        None
    }

    /// What loading has cost so far.
    fn stats(&self) -> CompileStats;
}

/// A kernel that is ready to launch.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LoadedKernel {
    /// The identifier that launches carry.
    pub id: KernelId,
    /// The most threads that its blocks can have on this device.
    pub max_block_size: u32,
    /// What the translation says of its code.
    pub info: Arc<CodeInfo>,
}

impl LoadedKernel {
    /// A kernel of whose code nothing is known.
    pub fn new(id: KernelId, max_block_size: u32) -> Self {
        Self {
            id,
            max_block_size,
            info: Arc::default(),
        }
    }

    /// The same kernel, with what the translation says of its code.
    #[must_use]
    pub fn with_info(self, info: Arc<CodeInfo>) -> Self {
        Self { info, ..self }
    }
}

/// What run-time compilation has done on a device.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct CompileStats {
    /// How often a compiler ran.
    pub compiled: u64,
    /// How often compiled code was found on disk.
    pub cache_hits: u64,
    /// The time that the compilers took.
    pub compile_time: Duration,
}
