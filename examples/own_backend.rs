//! A backend that septum knows nothing of, chosen by name in a configuration file.
//!
//! This one counts the launches that it passes on to the CPU device. One for real hardware implements the same traits
//! on its driver, and proves itself with `septum-conformance`.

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

static LAUNCHES: AtomicUsize = AtomicUsize::new(0);

struct CountingFactory;
struct CountingDevice(Arc<dyn DeviceBackend>, DeviceInfo);
struct CountingStream(Arc<dyn Stream>);

septum::register_backend!(CountingFactory);

impl Factory for CountingFactory {
    fn name(&self) -> &'static str {
        "counting"
    }

    fn devices(&self, _: &Options) -> Result<Vec<DeviceInfo>> {
        let mut info =
            DeviceInfo::new(self.name(), "a counter in front of the CPU device", 1 << 30);
        info.is_cpu_device = true;
        Ok(vec![info])
    }

    fn open(&self, index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>> {
        let cpu = backend::factories()
            .into_iter()
            .find(|factory| factory.name() == "cpu");
        let cpu = cpu
            .ok_or_else(|| Error::new(ErrorKind::Unavailable, "the CPU device is not built in"))?;
        Ok(Arc::new(CountingDevice(
            cpu.open(0, options)?,
            self.devices(options)?.remove(index),
        )))
    }
}

// SAFETY: the CPU device keeps the promises, and this changes nothing that it does.
unsafe impl DeviceBackend for CountingDevice {
    fn info(&self) -> &DeviceInfo {
        &self.1
    }

    fn allocate(&self, space: Space, size_bytes: usize) -> Result<Allocation> {
        self.0.allocate(space, size_bytes)
    }

    unsafe fn free(&self, allocation: Allocation, size_bytes: usize) {
        // SAFETY: the caller's duties are the same.
        unsafe { self.0.free(allocation, size_bytes) }
    }

    fn create_stream(&self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(CountingStream(self.0.create_stream()?)))
    }

    fn kernels(&self) -> &dyn KernelRegistry {
        self.0.kernels()
    }
}

impl Stream for CountingStream {
    unsafe fn submit(&self, command: &Command) -> Result<()> {
        LAUNCHES.fetch_add(matches!(command, Command::Launch(_)).into(), Relaxed);
        // SAFETY: the caller's duties are the same.
        unsafe { self.0.submit(command) }
    }

    fn call(&self, call: HostCall) -> Result<()> {
        self.0.call(call)
    }

    fn hold(&self) -> Result<HostCall> {
        self.0.hold()
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        self.0.record(timing)
    }

    fn wait(&self, event: &Arc<dyn Event>) -> Result<()> {
        self.0.wait(event)
    }
}

fn main() -> Result<()> {
    let config = Layers::new()
        .text("own_backend.toml", include_str!("own_backend.toml"))?
        .build()?;
    let device = Device::open(config.options())?;
    let engine = Engine::new(&Workflow::find("clue", &Registry::linked()?)?, &device)?;
    let points = Table::new().with("x", vec![0.0_f32, 0.5, 9.0])?;
    let outputs = engine.run(&points, &Parameters::new().with("dc", 1).with("rhoc", 1.5))?;

    println!(
        "CLUE took {} launches on `{}`",
        LAUNCHES.load(Relaxed),
        device.info().backend
    );
    assert_eq!(
        outputs.table("points")?.values::<i32>("cluster_id")?,
        [0, 0, -1]
    );
    assert!(LAUNCHES.load(Relaxed) > 0);
    Ok(())
}
