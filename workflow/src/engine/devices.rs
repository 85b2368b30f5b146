//! The devices that an engine's steps run on.

use std::sync::OnceLock;

use septum_core::lang::split_macro_flags;
use septum_core::{Device, Options, Result};

use crate::placement::{Placement, Placements};

pub(super) struct Devices {
    /// The one that the engine was built for.
    pub main: Device,
    others: Vec<OtherDevice>,
}

struct OtherDevice {
    backend: String,
    /// It is opened when a plan first places a step there.
    opened: OnceLock<Result<Device>>,
}

impl Devices {
    pub fn new(main: &Device, placements: &Placements) -> Self {
        let unopened = |backend: &String| OtherDevice {
            backend: backend.clone(),
            opened: OnceLock::new(),
        };
        Self {
            main: main.clone(),
            others: placements.other_backends.iter().map(unopened).collect(),
        }
    }

    pub fn open(&self, placement: Placement) -> Result<&Device> {
        let Some(index) = placement.index.checked_sub(1) else {
            return Ok(&self.main);
        };
        let OtherDevice { backend, opened } = &self.others[index];
        let open = || {
            let device = Device::open(&options_for(backend, self.main.options()))?;
            // Its clock has another origin, so its intervals have no place in the main device's trace.
            device.set_tracing(false);
            Ok(device)
        };
        opened.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    /// The device of a step whose plan is loaded.
    pub fn get(&self, placement: Placement) -> &Device {
        self.open(placement)
            .expect("loading the plan has opened it")
    }

    /// The main device, and then the others that are open.
    pub fn iter(&self) -> impl Iterator<Item = &Device> {
        let others = self.others.iter();
        let open = others.filter_map(|other| other.opened.get()?.as_ref().ok());
        std::iter::once(&self.main).chain(open)
    }
}

/// The main device's options, without those that only suit its backend and its compiler.
fn options_for(backend: &str, main: &Options) -> Options {
    let defaults = Options::default();
    let mut options = main.clone();
    options.backend = backend.into();
    options.device = defaults.device;
    options.rtc.flags = split_macro_flags(&main.rtc.flags).macros;
    options.rtc.arch = defaults.rtc.arch;
    options
}
