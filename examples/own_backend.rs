//! A backend that septum knows nothing of, chosen by name in a configuration file.
//!
//! This one counts the launches that it passes on to the CPU device. A backend for real hardware
//! implements the same three traits on its driver, and is tested with `septum-conformance`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use septum::backend::{
    self, Allocation, Command, DeviceBackend, DeviceInfo, Event, Factory, HostCall, KernelRegistry,
    Space, Stream, Timing,
};
use septum::config::Layers;
use septum::sdk::{Parameters, Registry, Table};
use septum::workflow::{Engine, Workflow};
use septum::{Device, Error, ErrorKind, Options, Result};

const MEMORY_BYTES: u64 = 1 << 30;

static LAUNCHES: AtomicUsize = AtomicUsize::new(0);

/// Lists the backend's devices, and opens them.
struct CountingFactory;

septum::register_backend!(CountingFactory);

impl Factory for CountingFactory {
    fn name(&self) -> &'static str {
        "counting"
    }

    fn devices(&self, _: &Options) -> Result<Vec<DeviceInfo>> {
        let device_name = "a counter in front of the CPU device";
        let mut info = DeviceInfo::new(self.name(), device_name, MEMORY_BYTES);
        info.is_cpu_device = true;
        Ok(vec![info])
    }

    fn open(&self, index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>> {
        let cpu = backend::factories()
            .into_iter()
            .find(|factory| factory.name() == "cpu")
            .ok_or_else(|| Error::new(ErrorKind::Unavailable, "the CPU device is not built in"))?;
        Ok(Arc::new(CountingDevice {
            cpu: cpu.open(0, options)?,
            info: self.devices(options)?.remove(index),
        }))
    }
}

/// An open device, which owns memory and kernels, and creates streams.
struct CountingDevice {
    cpu: Arc<dyn DeviceBackend>,
    info: DeviceInfo,
}

// SAFETY: the CPU device keeps the promises, and this changes nothing that it does.
unsafe impl DeviceBackend for CountingDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, space: Space, size_bytes: usize) -> Result<Allocation> {
        self.cpu.allocate(space, size_bytes)
    }

    unsafe fn free(&self, allocation: Allocation, size_bytes: usize) {
        // SAFETY: the caller's duties are the same.
        unsafe { self.cpu.free(allocation, size_bytes) }
    }

    fn create_stream(&self) -> Result<Arc<dyn Stream>> {
        let cpu = self.cpu.create_stream()?;
        Ok(Arc::new(CountingStream { cpu }))
    }

    fn kernels(&self) -> &dyn KernelRegistry {
        self.cpu.kernels()
    }
}

/// A queue that runs its commands in order.
struct CountingStream {
    cpu: Arc<dyn Stream>,
}

impl Stream for CountingStream {
    unsafe fn submit(&self, command: &Command) -> Result<()> {
        if let Command::Launch(_) = command {
            LAUNCHES.fetch_add(1, Relaxed);
        }
        // SAFETY: the caller's duties are the same.
        unsafe { self.cpu.submit(command) }
    }

    fn call(&self, call: HostCall) -> Result<()> {
        self.cpu.call(call)
    }

    fn hold(&self) -> Result<HostCall> {
        self.cpu.hold()
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        self.cpu.record(timing)
    }

    fn wait(&self, event: &Arc<dyn Event>) -> Result<()> {
        self.cpu.wait(event)
    }
}

fn main() -> Result<()> {
    // The file says `backend = "counting"`.
    let config = Layers::new()
        .text("own_backend.toml", include_str!("own_backend.toml"))?
        .build()?;
    let device = Device::open(config.options())?;

    // A built-in workflow runs on the new backend as on any other.
    let workflow = Workflow::find("clue", &Registry::linked()?)?;
    let engine = Engine::new(&workflow, &device)?;
    let points = Table::new().with("x", vec![0.0_f32, 0.5, 9.0])?;
    let parameters = Parameters::new().with("dc", 1).with("rhoc", 1.5);
    let outputs = engine.run(&points, &parameters)?;

    let launches = LAUNCHES.load(Relaxed);
    let backend = &device.info().backend;
    println!("CLUE took {launches} launches on `{backend}`");
    assert!(launches > 0);

    let cluster_ids = outputs.table("points")?.values::<i32>("cluster_id")?;
    assert_eq!(cluster_ids, [0, 0, -1]);
    Ok(())
}
