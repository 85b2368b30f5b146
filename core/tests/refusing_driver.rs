//! A command that the driver refuses is a failure like any other.

use std::sync::Arc;

use septum_core::backend::{
    self, Allocation, Command, DeviceBackend, DeviceInfo, Event, Factory, HostCall, KernelRegistry,
    Space, Stream, Timing,
};
use septum_core::{Device, Options, Result, bail};
use septum_cpu as _;

/// The driver refuses a fill with this value.
const REFUSED: u32 = 13;

/// The CPU device's factory, device or stream, with that one difference.
struct Refusing<T>(T);

septum_core::register_backend!(Refusing(()));

impl Factory for Refusing<()> {
    fn name(&self) -> &'static str {
        "refusing"
    }

    fn devices(&self, _: &Options) -> Result<Vec<DeviceInfo>> {
        Ok(vec![DeviceInfo::new(self.name(), "a driver", 1 << 30)])
    }

    fn open(&self, _: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>> {
        let mut factories = backend::factories().into_iter();
        let cpu = factories.find(|factory| factory.name() == "cpu").unwrap();
        Ok(Arc::new(Refusing(cpu.open(0, options)?)))
    }
}

// SAFETY: the CPU device keeps the promises.
unsafe impl DeviceBackend for Refusing<Arc<dyn DeviceBackend>> {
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

    fn create_stream(&self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(Refusing(self.0.create_stream()?)))
    }

    fn kernels(&self) -> &dyn KernelRegistry {
        self.0.kernels()
    }
}

impl Stream for Refusing<Arc<dyn Stream>> {
    unsafe fn submit(&self, command: &Command) -> Result<()> {
        if matches!(command, Command::Fill { bits, .. } if *bits == u64::from(REFUSED)) {
            bail!(Backend, "an unlucky number");
        }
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

#[test]
fn what_a_refused_command_was_to_write_cannot_be_read() -> Result<()> {
    let mut options = Options::default();
    options.backend = "refusing".into();
    let device = Device::open(&options)?;
    let writer = device.stream("writer")?;
    let reader = device.stream("reader")?;
    let x = writer.upload("x", &[1_u32])?;

    assert!(writer.fill(&x, REFUSED).is_err());
    let error = reader.read(&x).unwrap_err();
    assert!(error.to_string().contains("an unlucky number"), "{error}");

    assert!(writer.take_error()?.is_some());
    writer.fill(&x, 2)?;
    assert_eq!(writer.read(&x)?, [2]);
    Ok(())
}
