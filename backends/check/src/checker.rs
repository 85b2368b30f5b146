//! What a checking device shares with its streams: the devices under it, and its kernels.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use rand::SeedableRng;
use rand_pcg::Pcg64;
use septum_core::backend::{
    CompileStats, DeviceBackend, Factory, KernelId, KernelLimits, KernelRegistry, Launch,
    LoadedKernel,
};
use septum_core::lang::CodeInfo;
use septum_core::options::RtcMode;
use septum_core::{Device, Module, Options, Result, Scalar};
use septum_cpu::CpuFactory;

use crate::error::StickyError;
use crate::launch::{CheckedKernel, CheckedLaunch, Code};
use crate::reference::ReferenceKernel;
use crate::settings::Settings;

/// The sanitizer's own library is left out, since `instrumented.h` stands in for it.
const INSTRUMENTATION_FLAGS: [&str; 5] = [
    "-O1",
    "-fsanitize=thread",
    "-nodefaultlibs",
    "-w",
    "-DSEPTUM_CHECK",
];

// The least that a GPU has, so that a kernel which passes fits on any.
const MAX_SHARED_BYTES: usize = 32 << 10;
const MAX_PRIVATE_BYTES: usize = 127 << 10;
const MAX_CONSTANT_ARGS: usize = 8;

pub(crate) struct Checker {
    settings: Settings,
    poison_byte: Option<u8>,
    /// The CPU device that has the memory, the streams and the plain kernels.
    pub cpu: Arc<dyn DeviceBackend>,
    /// A second CPU device, which only compiles the instrumented kernels.
    instrumenting_cpu: Arc<dyn DeviceBackend>,
    reference: Option<Device>,
    /// A [`KernelId`] of this backend is an index into these.
    kernels: Mutex<Vec<Arc<CheckedKernel>>>,
    launch_count: AtomicU64,
    pub error: StickyError,
}

impl Checker {
    pub fn open(index: usize, options: &Options, settings: Settings) -> Result<Self> {
        let poison_byte = if settings.uninitialised && options.debug.poison {
            Some(options.debug.poison_byte)
        } else {
            None
        };
        Ok(Self {
            poison_byte,
            cpu: CpuFactory.open(index, options)?,
            instrumenting_cpu: CpuFactory.open(index, &instrumenting_options(options))?,
            reference: settings.against.as_ref().map(open_reference).transpose()?,
            settings,
            kernels: Mutex::default(),
            launch_count: AtomicU64::new(0),
            error: StickyError::default(),
        })
    }

    /// Gives a launch its kernel, and random numbers that depend on the seed and on how many
    /// launches came before it.
    pub fn prepare(&self, launch: &Launch) -> CheckedLaunch {
        let launch_number = self.launch_count.fetch_add(1, Relaxed);
        let kernel = self.kernels.lock()[launch.kernel.0 as usize].clone();
        CheckedLaunch {
            kernel,
            launch: launch.clone(),
            random: Pcg64::seed_from_u64(self.settings.seed ^ (launch_number << 32)),
            poison_byte: self.poison_byte,
            timeout: self.settings.timeout.duration(),
        }
    }
}

fn open_reference(options: &Options) -> Result<Device> {
    let mut options = options.clone();
    // The instrumented run has printed the same lines.
    options.debug.printf = false;
    Device::open(&options)
}

/// What `core` is told of a kernel. A launch must get a record and a log if either form needs one.
fn combined_info(plain: &CodeInfo, instrumented: &CodeInfo) -> CodeInfo {
    // The sizes are the plain code's, since instrumenting adds to them.
    let mut info = plain.clone();
    // It is the instrumented run whose record and log reach `core`.
    if instrumented.can_fault() {
        info.sites.clone_from(&instrumented.sites);
    }
    if !instrumented.prints.is_empty() {
        info.prints.clone_from(&instrumented.prints);
    }
    info
}

fn instrumenting_options(options: &Options) -> Options {
    let mut options = options.clone();
    // It only compiles, and idle threads would take address space that `ulimit -v` may not allow.
    options.threads = 1.into();
    options.rtc.mode = RtcMode::Always;
    options
        .rtc
        .flags
        .extend(INSTRUMENTATION_FLAGS.map(String::from));
    options
}

impl KernelRegistry for Checker {
    fn load(
        &self,
        module: &Module,
        index: usize,
        constants: &[(String, Scalar)],
    ) -> Result<LoadedKernel> {
        let load_on = |cpu: &dyn DeviceBackend| cpu.kernels().load(module, index, constants);
        let plain = load_on(&*self.cpu)?;
        let instrumented = load_on(&*self.instrumenting_cpu)?;
        // A Rust module has no source that another device could compile.
        let reference = match &self.reference {
            Some(device) if !module.is_rust() => {
                Some(ReferenceKernel::load(device, module, index, constants)?)
            }
            _ => None,
        };

        let info = combined_info(&plain.info, &instrumented.info);
        let params = &module.kernels()[index].params;
        let kernel = CheckedKernel {
            name: module.kernel_name(index),
            counter: params
                .iter()
                .position(|param| info.counter.as_ref() == Some(&param.name)),
            descriptor: module.kernels()[index].clone(),
            has_log: !info.prints.is_empty(),
            // SAFETY: a CPU device loaded it, which lives as long as this device.
            instrumented: unsafe { Code::of(&instrumented) },
            // SAFETY: likewise.
            plain: unsafe { Code::of(&plain) },
            reference,
        };
        let mut kernels = self.kernels.lock();
        let id = KernelId(kernels.len() as u64);
        kernels.push(Arc::new(kernel));
        Ok(LoadedKernel::new(id, plain.max_block_size).with_info(Arc::new(info)))
    }

    fn limits(&self) -> KernelLimits {
        let mut limits = self.cpu.kernels().limits();
        limits.owner = "a small GPU";
        limits.shared_bytes = MAX_SHARED_BYTES;
        limits.private_bytes = MAX_PRIVATE_BYTES;
        limits.constant_args = MAX_CONSTANT_ARGS;
        limits
    }

    fn stats(&self) -> CompileStats {
        self.instrumenting_cpu.kernels().stats()
    }
}
