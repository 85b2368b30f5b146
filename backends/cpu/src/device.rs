//! The device and its factory.

use std::sync::Arc;

use septum_core::backend::{
    Allocation, DeviceBackend, DeviceInfo, Factory, KernelRegistry, Precompiler, Region, Space,
    Stream, host_memory_bytes,
};
use septum_core::lang::Isa;
use septum_core::{Module, Options, Result};
use septum_rtc::Registry;

use crate::compile::SystemCompiler;
use crate::error::DeviceError;
use crate::link::CpuLinker;
use crate::memory;
use crate::processor::{self, NATIVE_ARCH};
use crate::scheduler::Scheduler;
use crate::stack;
use crate::stream::CpuStream;
use crate::task::CpuTask;

const NAME: &str = "cpu";

/// `[backends.cpu]` has no keys.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {}

/// The backend `cpu`.
///
/// Programs open it by name. A layer over the CPU device calls [`Factory::open`] on this directly.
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
        let isa = processor::parse_arch(&options.rtc.arch)?;
        if !isa.is_available() {
            return Err(DeviceError::UnsupportedArch { arch: isa.name() }.into());
        }

        let threads = options.threads.count();
        let pool = start_pool(threads)?;
        let info = describe(options)?;
        let compiler = SystemCompiler::new(&options.rtc)?;
        Ok(Arc::new(CpuDevice {
            info,
            kernels: Registry::new(compiler, CpuLinker { isa }, options)?,
            scheduler: Scheduler::new(threads, Box::new(move |worker| pool.spawn(worker))),
        }))
    }

    fn runs(&self, _module: &Module) -> bool {
        true
    }

    fn owns_arch(&self, arch: &str) -> bool {
        Isa::ALL.iter().any(|isa| isa.name() == arch)
    }

    fn precompiler(&self, options: &Options) -> Result<Box<dyn Precompiler>> {
        septum_rtc::precompiler(SystemCompiler::new(&options.rtc)?, options)
    }
}

fn start_pool(threads: usize) -> Result<rayon::ThreadPool, DeviceError> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(stack::WORKER_STACK_BYTES)
        .start_handler(|_| stack::mark_worker())
        .thread_name(|index| format!("septum-{index}"))
        .build()
        .map_err(|source| DeviceError::ThreadPool { threads, source })
}

fn describe(options: &Options) -> Result<DeviceInfo> {
    let name = processor::model_name().unwrap_or_else(|| "CPU".to_owned());
    // `rtc.arch` may be meant for another backend, and this device is still listed then.
    let isa =
        processor::parse_arch(&options.rtc.arch).or_else(|_| processor::parse_arch(NATIVE_ARCH))?;

    let mut info = DeviceInfo::new(NAME, name, host_memory_bytes());
    info.details = format!("{}, {} threads", isa.name(), options.threads.count());
    info.is_cpu_device = true;
    info.shares_host_memory = true;
    Ok(info)
}

struct CpuDevice {
    info: DeviceInfo,
    kernels: Registry,
    scheduler: Scheduler<CpuTask>,
}

// SAFETY: 1. Memory is whole pages from the system, named by address.
// 2. and 3. The scheduler's protocol keeps the order.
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

    fn locate(&self, address: u64, offset_bytes: usize) -> Result<Region> {
        Ok(Region::from_address(address + offset_bytes as u64))
    }

    fn create_stream(&self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(CpuStream::new(&self.scheduler)))
    }

    fn kernels(&self) -> &dyn KernelRegistry {
        &self.kernels
    }

    fn abandon(&self) {
        self.scheduler.abandon();
    }

    fn run_on_host(&self, work: &mut dyn FnMut()) {
        self.scheduler.run_loop_body(work);
    }

    fn release_host_thread(&self) {
        self.scheduler.release_loop_permit();
    }
}
