//! The conformance suite's tests of order, on the CPU device with its streams deferred as HIP's are.

use std::sync::Arc;

use septum_conformance::{Feature, Target};
use septum_core::backend::{
    Allocation, DeviceBackend, DeviceInfo, Factory, KernelRegistry, Region, Space, Stream,
    factories,
};
use septum_core::{Options, Result};
use septum_cpu as _;
use septum_gpu::DeferredStream;

const GROUPS: [&str; 6] = [
    "streams", "ordering", "errors", "threads", "graphs", "model",
];

struct DeferredFactory;

septum_core::register_backend!(DeferredFactory);

fn cpu() -> &'static dyn Factory {
    let is_cpu = |factory: &&dyn Factory| factory.name() == "cpu";
    factories().into_iter().find(is_cpu).unwrap()
}

impl Factory for DeferredFactory {
    fn name(&self) -> &'static str {
        "deferred"
    }

    fn devices(&self, options: &Options) -> Result<Vec<DeviceInfo>> {
        cpu().devices(options)
    }

    fn open(&self, index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>> {
        Ok(Arc::new(DeferredDevice(cpu().open(index, options)?)))
    }
}

struct DeferredDevice(Arc<dyn DeviceBackend>);

// SAFETY: the CPU device keeps the promises, and that its streams still do is what is tested.
unsafe impl DeviceBackend for DeferredDevice {
    fn info(&self) -> &DeviceInfo {
        self.0.info()
    }

    fn allocate(&self, space: Space, size_bytes: usize) -> Result<Allocation> {
        self.0.allocate(space, size_bytes)
    }

    unsafe fn free(&self, allocation: Allocation, size_bytes: usize) {
        // SAFETY: the caller's duties are the same.
        unsafe { self.0.free(allocation, size_bytes) }
    }

    fn locate(&self, handle: u64, offset_bytes: usize) -> Result<Region> {
        self.0.locate(handle, offset_bytes)
    }

    fn create_stream(&self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(DeferredStream::new(self.0.create_stream()?)))
    }

    fn kernels(&self) -> &dyn KernelRegistry {
        self.0.kernels()
    }
}

fn main() {
    let mut options = Options::default();
    options.backend = "deferred".into();
    options.rtc.cache.dir = concat!(env!("CARGO_TARGET_TMPDIR"), "/kernel-cache").into();
    let target = Target::new("deferred", options)
        .required(true)
        .lacking(Feature::NativeStreams);

    let mut trials = septum_conformance::trials(&target);
    trials.retain(|trial| GROUPS.contains(&trial.name().split("::").nth(1).unwrap()));
    septum_conformance::run(trials)
}
