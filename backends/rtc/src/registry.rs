//! The kernel registry that every backend uses: prebuilt code if it may, else each unit built and linked once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use septum_core::backend::{CompileStats, KernelRegistry, LoadedKernel};
use septum_core::options::RtcMode;
use septum_core::{Module, Options, Result, Scalar, bail};

use crate::Toolchain;
use crate::builder::Builder;
use crate::unit::{Unit, in_parallel};

/// Loads compiled code onto a device.
pub trait Linker: Send + Sync {
    /// Loads what the backend's [`Toolchain`] made with `flags`, and finds these entry points in it.
    fn link(&self, code: &[u8], flags: &[String], symbols: &[String]) -> Result<Vec<LoadedKernel>>;

    /// The kernel's code that was built ahead of time, if the device can run some.
    fn prebuilt(&self, _module: &Module, _index: usize) -> Option<LoadedKernel> {
        None
    }
}

type UnitKey = (u64, Vec<usize>, Vec<(String, Scalar)>);
/// Locked while its unit is built. A failure leaves it empty, so that the next try gives the same error.
type Slot = Arc<Mutex<Option<Vec<LoadedKernel>>>>;

/// A backend's [`KernelRegistry`], made of its toolchain and its linker.
pub struct Registry {
    builder: Builder,
    linker: Box<dyn Linker>,
    threads: usize,
    units: Mutex<HashMap<UnitKey, Slot>>,
}

impl Registry {
    /// A registry that follows `options.rtc`. It starts no compiler until it has to.
    pub fn new(
        toolchain: impl Toolchain + 'static,
        linker: impl Linker + 'static,
        options: &Options,
    ) -> Result<Self> {
        let builder = Builder::new(Box::new(toolchain), &options.rtc)?;
        Ok(Self {
            builder,
            linker: Box::new(linker),
            threads: options.threads.count(),
            units: Mutex::default(),
        })
    }

    fn load_unit(&self, unit: &Unit<'_>) -> Result<Vec<LoadedKernel>> {
        let key = (
            unit.module.id(),
            unit.kernels.clone(),
            unit.constants.clone(),
        );
        let slot = self
            .units
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default()
            .clone();
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kernels) = &*slot {
            return Ok(kernels.clone());
        }
        let link = |entry: &crate::entry::Entry| {
            self.linker.link(
                &entry.code,
                &entry.header.key.request.flags,
                &unit.symbols(),
            )
        };
        Ok(slot.insert(self.builder.build(unit, link)?).clone())
    }
}

impl KernelRegistry for Registry {
    fn load(
        &self,
        module: &Module,
        index: usize,
        constants: &[(String, Scalar)],
    ) -> Result<LoadedKernel> {
        let options = &self.builder.options;
        if (options.mode != RtcMode::Always
            || module.is_native()
            || module.kernels()[index].declines_rtc)
            && let Some(kernel) = self.linker.prebuilt(module, index)
        {
            return Ok(kernel);
        }
        if module.is_native() {
            let name = module.kernel_name(index);
            bail!(
                Unsupported,
                "kernel `{name}` is Rust, which runs on the CPU device only; give its step `backend = \"cpu\"`"
            );
        }
        let units = Unit::all(module, constants, options);
        if options.per_kernel {
            // The module's other kernels are likely to be asked for next. Their errors can wait until then.
            in_parallel(&units, self.threads, |unit| self.load_unit(unit));
        }
        for unit in &units {
            if let Some(at) = unit.kernels.iter().position(|&kernel| kernel == index) {
                return self.load_unit(unit).map(|kernels| kernels[at]);
            }
        }
        bail!(NotFound, "{} has no kernel number {index}", module.origin())
    }

    fn stats(&self) -> CompileStats {
        self.builder.stats()
    }
}
