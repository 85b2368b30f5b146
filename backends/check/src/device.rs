//! The device and its factory. Memory and host work are the CPU device's.

use std::sync::Arc;

use septum_core::backend::{
    Allocation, DeviceBackend, DeviceInfo, Factory, KernelRegistry, Region, Space, Stream,
};
use septum_core::{Module, Options, Result};
use septum_cpu::CpuFactory;

use crate::checker::Checker;
use crate::stream::CheckStream;

const NAME: &str = "check";
const DEVICE_NAME: &str = "the CPU device, with every launch checked";

/// The backend `check`.
#[derive(Debug)]
struct CheckFactory;

septum_core::register_backend!(CheckFactory);

impl Factory for CheckFactory {
    fn name(&self) -> &'static str {
        NAME
    }

    fn devices(&self, options: &Options) -> Result<Vec<DeviceInfo>> {
        let mut devices = Vec::new();
        for cpu in CpuFactory.devices(options)? {
            let mut info = DeviceInfo::new(NAME, DEVICE_NAME, cpu.memory_bytes);
            info.is_cpu_device = true;
            info.shares_host_memory = true;
            devices.push(info);
        }
        Ok(devices)
    }

    fn is_automatic(&self) -> bool {
        false
    }

    fn runs(&self, _module: &Module) -> bool {
        true
    }

    fn open(&self, index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>> {
        let settings = options.backend_table(NAME)?;
        Ok(Arc::new(CheckDevice {
            info: self.devices(options)?.remove(index),
            checker: Arc::new(Checker::open(index, options, settings)?),
        }))
    }
}

struct CheckDevice {
    info: DeviceInfo,
    checker: Arc<Checker>,
}

// SAFETY: the CPU device keeps the promises, and a checked launch writes only the spans that it
// declares as written.
unsafe impl DeviceBackend for CheckDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, space: Space, size_bytes: usize) -> Result<Allocation> {
        self.checker.cpu.allocate(space, size_bytes)
    }

    unsafe fn free(&self, allocation: Allocation, size_bytes: usize) {
        // SAFETY: the caller's duties are the same.
        unsafe { self.checker.cpu.free(allocation, size_bytes) }
    }

    fn locate(&self, address: u64, offset_bytes: usize) -> Result<Region> {
        self.checker.cpu.locate(address, offset_bytes)
    }

    fn create_stream(&self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(CheckStream::new(&self.checker)?))
    }

    fn kernels(&self) -> &dyn KernelRegistry {
        &*self.checker
    }

    fn run_on_host(&self, work: &mut dyn FnMut()) {
        self.checker.cpu.run_on_host(work);
    }

    fn release_host_thread(&self) {
        self.checker.cpu.release_host_thread();
    }
}
