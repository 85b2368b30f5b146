//! The device and its factory.

use std::sync::Arc;

use septum_core::backend::{
    Allocation, DeviceBackend, DeviceInfo, Factory, KernelRegistry, Precompiler, Space, Stream,
    host_memory_bytes,
};
use septum_core::{Error, ErrorKind, Options, Result, bail};
use septum_rtc::Registry;

use crate::compile::{SystemCompiler, chosen_isa};
use crate::link::Loader;
use crate::memory;
use crate::scheduler::Scheduler;
use crate::stream::CpuStream;
use crate::task::Task;

const NAME: &str = "cpu";

/// `[backends.cpu]` has no keys.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {}

/// Opens the CPU device.
#[derive(Debug, Clone, Copy)]
pub struct CpuFactory;

septum_core::register_backend!(CpuFactory);

impl Factory for CpuFactory {
    fn name(&self) -> &'static str {
        NAME
    }

    fn devices(&self, options: &Options) -> Result<Vec<DeviceInfo>> {
        Ok(vec![describe(options)?])
    }

    fn open(&self, _index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>> {
        let Settings {} = options.backend_table(NAME)?;
        let (isa, threads) = (chosen_isa(&options.rtc.arch)?, options.threads.count());
        if !isa.is_available() {
            bail!(
                Unsupported,
                "`rtc.arch` is `{}`, which this processor does not have",
                isa.name()
            );
        }
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(septum_core::lang::abi::STACK_BYTES)
            .thread_name(|index| format!("septum-{index}"))
            .build()
            .map_err(|cause| {
                Error::new(
                    ErrorKind::Unavailable,
                    format!("cannot start {threads} threads: {cause}; lower `threads`"),
                )
            })?;
        Ok(Arc::new(CpuDevice {
            info: describe(options)?,
            kernels: Registry::new(SystemCompiler::new(&options.rtc)?, Loader { isa }, options)?,
            scheduler: Scheduler::new(threads, Box::new(move |work| pool.spawn(work))),
        }))
    }

    fn runs(&self, _: &septum_core::Module) -> bool {
        true
    }

    fn owns_arch(&self, arch: &str) -> bool {
        septum_core::lang::Isa::ALL
            .iter()
            .any(|isa| isa.name() == arch)
    }

    fn precompiler(&self, options: &Options) -> Result<Box<dyn Precompiler>> {
        septum_rtc::precompiler(SystemCompiler::new(&options.rtc)?, options)
    }
}

fn describe(options: &Options) -> Result<DeviceInfo> {
    let mut info = DeviceInfo::new(
        NAME,
        crate::compile::processor_fact("model name").unwrap_or("CPU".into()),
        host_memory_bytes(),
    );
    let isa = chosen_isa(&options.rtc.arch).or_else(|_| chosen_isa("native"))?;
    info.details = format!("{}, {} threads", isa.name(), options.threads.count());
    info.is_cpu_device = true;
    Ok(info)
}

struct CpuDevice {
    info: DeviceInfo,
    kernels: Registry,
    scheduler: Scheduler<Task>,
}

// SAFETY: 1. memory is whole pages from the system, named by address; 2. and 3. are the scheduler's protocol.
unsafe impl DeviceBackend for CpuDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, space: Space, size_bytes: usize) -> Result<Allocation> {
        Ok(Allocation::new(space, memory::allocate(size_bytes)?))
    }

    unsafe fn free(&self, allocation: Allocation, size_bytes: usize) {
        // SAFETY: the caller's duties are the same.
        unsafe { memory::free(allocation.handle, size_bytes) };
    }

    fn create_stream(&self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(CpuStream::new(&self.scheduler)))
    }

    fn kernels(&self) -> &dyn KernelRegistry {
        &self.kernels
    }

    fn run_on_host(&self, work: &mut dyn FnMut()) {
        self.scheduler.run_body(work);
    }
}
