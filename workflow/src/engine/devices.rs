//! The devices that an engine's steps run on.

use septum_core::lang::split_macro_flags;
use septum_core::{Device, Options, Result};

use crate::Workflow;
use crate::definition::Placement;

const CPU_BACKEND: &str = "cpu";

pub(super) struct Devices {
    /// The one that the engine was built for.
    pub main: Device,
    /// For steps with `backend = "cpu"`. It is opened only if the workflow has such a step, and if
    /// `main` is another device.
    cpu: Option<Device>,
}

impl Devices {
    pub fn open(main: &Device, workflow: &Workflow) -> Result<Self> {
        let steps = &workflow.definition().steps;
        let has_cpu_step = steps.iter().any(|step| step.backend == Placement::Cpu);

        let cpu = if has_cpu_step && !main.info().is_cpu_device {
            Some(Device::open(&cpu_options(main.options()))?)
        } else {
            None
        };
        Ok(Self {
            main: main.clone(),
            cpu,
        })
    }

    pub fn get(&self, placement: Placement) -> &Device {
        match (placement, &self.cpu) {
            (Placement::Cpu, Some(cpu)) => cpu,
            _ => &self.main,
        }
    }

    /// The main device, and then the CPU device if it is open.
    pub fn iter(&self) -> impl Iterator<Item = &Device> {
        std::iter::once(&self.main).chain(&self.cpu)
    }
}

/// The main device's options, without those that only suit its backend and its compiler.
fn cpu_options(main: &Options) -> Options {
    let defaults = Options::default();
    let mut options = main.clone();
    options.backend = CPU_BACKEND.into();
    options.device = defaults.device;
    options.rtc.flags = split_macro_flags(&main.rtc.flags).macros;
    options.rtc.arch = defaults.rtc.arch;
    options
}
