//! The traits, in front of the CPU device's. A launch becomes a host call on the stream, and a finding loses the device.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_core::backend::{
    Allocation, Command, CompileStats, DeviceBackend, DeviceInfo, Event, Factory, HostCall,
    KernelId,
};
use septum_core::backend::{KernelRegistry, LoadedKernel, Space, Stream, Timing, async_trait};
use septum_core::options::RtcMode;
use septum_core::{Device, Error, ErrorKind, Module, Options, Result, Scalar};
use septum_cpu::{CpuFactory, entry_point};

use crate::finding::FINDINGS;
use crate::trial::{Accused, Trial, Verdict};
use crate::{Settings, against, lock};

const NAME: &str = "check";
/// The sanitizer's own library is left out, since the kernel's header stands in for it.
const WATCHING_FLAGS: [&str; 5] = [
    "-O1",
    "-fsanitize=thread",
    "-nodefaultlibs",
    "-w",
    "-DSEPTUM_CHECK",
];

/// The backend `check`.
#[derive(Debug)]
struct CheckFactory;

septum_core::register_backend!(CheckFactory);

struct Checker {
    info: DeviceInfo,
    settings: Settings,
    poison: Option<u8>,
    plain: Arc<dyn DeviceBackend>,
    /// Only its kernels are used.
    watched: Arc<dyn DeviceBackend>,
    against: Option<Device>,
    /// By id.
    kernels: Mutex<Vec<Arc<Accused>>>,
    launches: AtomicU64,
    fault: Fault,
}

#[derive(Clone, Default)]
struct Fault(Arc<OnceLock<Error>>);

impl Fault {
    fn check(&self) -> Result<()> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }
}

struct CheckDevice(Arc<Checker>);
struct CheckStream(Arc<dyn Stream>, Arc<Checker>);
struct CheckEvent(Arc<dyn Event>, Fault);

impl Factory for CheckFactory {
    fn name(&self) -> &'static str {
        NAME
    }

    fn devices(&self, options: &Options) -> Result<Vec<DeviceInfo>> {
        let checked = |cpu: DeviceInfo| {
            let mut info = DeviceInfo::new(
                NAME,
                "the CPU device, with every launch checked",
                cpu.memory_bytes,
            );
            info.is_cpu_device = true;
            info
        };
        Ok(CpuFactory
            .devices(options)?
            .into_iter()
            .map(checked)
            .collect())
    }

    fn is_automatic(&self) -> bool {
        false
    }

    fn runs(&self, _: &Module) -> bool {
        true
    }

    fn open(&self, index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>> {
        let (settings, mut watching): (Settings, _) =
            (options.backend_table(NAME)?, options.clone());
        watching.rtc.mode = RtcMode::Always;
        watching.rtc.flags.extend(WATCHING_FLAGS.map(String::from));
        Ok(Arc::new(CheckDevice(Arc::new(Checker {
            info: self.devices(options)?.remove(index),
            poison: (settings.uninitialised && options.debug.poison)
                .then_some(options.debug.poison_byte),
            plain: CpuFactory.open(index, options)?,
            watched: CpuFactory.open(index, &watching)?,
            against: settings.against.as_ref().map(Device::open).transpose()?,
            settings,
            kernels: Mutex::default(),
            launches: AtomicU64::new(0),
            fault: Fault::default(),
        }))))
    }
}

// SAFETY: the CPU device keeps the promises, and a trial writes only the spans that its launch declares as written.
unsafe impl DeviceBackend for CheckDevice {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    fn allocate(&self, space: Space, size_bytes: usize) -> Result<Allocation> {
        self.0.plain.allocate(space, size_bytes)
    }

    unsafe fn free(&self, allocation: Allocation, size_bytes: usize) {
        // SAFETY: the caller's duties are the same.
        unsafe { self.0.plain.free(allocation, size_bytes) }
    }

    fn create_stream(&self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(CheckStream(
            self.0.plain.create_stream()?,
            self.0.clone(),
        )))
    }

    fn kernels(&self) -> &dyn KernelRegistry {
        &*self.0
    }

    fn run_on_host(&self, work: &mut dyn FnMut()) {
        self.0.plain.run_on_host(work);
    }
}

impl KernelRegistry for Checker {
    fn load(
        &self,
        module: &Module,
        index: usize,
        constants: &[(String, Scalar)],
    ) -> Result<LoadedKernel> {
        let (plain, watched) = (
            self.plain.kernels().load(module, index, constants)?,
            self.watched.kernels().load(module, index, constants)?,
        );
        let other = self
            .against
            .as_ref()
            .filter(|_| !module.is_native())
            .map(|device| against::load(device, module, index, constants));
        let accused = Accused {
            name: module.kernel_name(index),
            descriptor: module.kernels()[index].clone(),
            // SAFETY: both devices live as long as this one.
            entries: [watched.id, plain.id].map(|id| unsafe { entry_point(id) }),
            other: other.transpose()?,
        };
        let mut kernels = lock(&self.kernels);
        kernels.push(Arc::new(accused));
        Ok(LoadedKernel::new(
            KernelId(kernels.len() as u64 - 1),
            plain.max_block_size,
        ))
    }

    fn stats(&self) -> CompileStats {
        self.watched.kernels().stats()
    }
}

impl Stream for CheckStream {
    unsafe fn submit(&self, command: &Command) -> Result<()> {
        let checker = &self.1;
        checker.fault.check()?;
        let Command::Launch(launch) = command else {
            // SAFETY: the caller's duties are the same.
            return unsafe { self.0.submit(command) };
        };
        let mut random = Pcg64::seed_from_u64(
            checker.settings.seed ^ checker.launches.fetch_add(1, Relaxed) << 32,
        );
        let delay = Duration::from_micros(random.random_range(0..300));
        let accused = lock(&checker.kernels)[launch.kernel.0 as usize].clone();
        let trial = Trial {
            accused,
            launch: launch.clone(),
            random,
            poison: checker.poison,
            timeout: checker.settings.timeout.duration(),
        };
        let fault = checker.fault.clone();
        self.0.call(Box::new(move || {
            std::thread::sleep(delay);
            // SAFETY: this runs where the launch would have, so the caller's duties hold now.
            let Some(Err(verdict)) = fault.check().is_ok().then(|| unsafe { trial.hold() }) else {
                return;
            };
            fault.0.get_or_init(|| match verdict {
                Verdict::Guilty(finding) => {
                    lock(&FINDINGS).push(finding.clone());
                    Error::new(ErrorKind::DeviceLost, finding.to_string())
                }
                Verdict::Mistrial(error) => Error::new(
                    ErrorKind::DeviceLost,
                    format!("a launch could not be checked: {error}"),
                ),
            });
        }))
    }

    fn call(&self, call: HostCall) -> Result<()> {
        self.0.call(call)
    }

    fn hold(&self) -> Result<HostCall> {
        self.0.hold()
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        Ok(Arc::new(CheckEvent(
            self.0.record(timing)?,
            self.1.fault.clone(),
        )))
    }

    fn wait(&self, event: &Arc<dyn Event>) -> Result<()> {
        self.0.wait(&event.downcast::<CheckEvent>()?.0)
    }
}

#[async_trait]
impl Event for CheckEvent {
    fn is_complete(&self) -> Result<bool> {
        let is_complete = self.0.is_complete()?;
        self.1.check().map(|()| is_complete)
    }

    fn synchronize(&self) -> Result<()> {
        self.0.synchronize().and_then(|()| self.1.check())
    }

    async fn completed(&self) -> Result<()> {
        self.0.completed().await.and_then(|()| self.1.check())
    }

    fn elapsed_since(&self, earlier: &dyn Event) -> Result<Duration> {
        self.0.elapsed_since(&*earlier.downcast::<Self>()?.0)
    }
}
