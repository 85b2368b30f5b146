//! The kernel registry that every backend uses. It takes prebuilt code where it may, and otherwise
//! builds and links each unit once.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use septum_core::backend::{CompileStats, KernelLimits, KernelRegistry, LoadedKernel};
use septum_core::lang::split_macro_flags;
use septum_core::options::RtcMode;
use septum_core::{Module, Options, Result, Scalar};

use crate::builder::Builder;
use crate::entry::Entry;
use crate::error::BuildError;
use crate::parallel::parallel_map;
use crate::toolchain::{Maths, Toolchain};
use crate::unit::Unit;

/// Loads compiled code onto a device.
pub trait Linker: Send + Sync {
    /// Loads the `code` that the backend's [`Toolchain`] made with `flags`, and gives the kernel of
    /// each entry point in `symbols`. The [`Registry`] adds what the translation says of them.
    fn link(&self, code: &[u8], flags: &[String], symbols: &[String]) -> Result<Vec<LoadedKernel>>;

    /// The kernel's code that was built ahead of time, if the device can run some.
    fn prebuilt(&self, _module: &Module, _index: usize) -> Option<LoadedKernel> {
        None
    }
}

/// A backend's [`KernelRegistry`], made of its toolchain and its linker.
pub struct Registry {
    builder: Builder,
    linker: Box<dyn Linker>,
    /// How many units may be compiled at once.
    threads: usize,
    units: Mutex<HashMap<UnitId, UnitSlot>>,
}

/// What tells units apart within a process.
#[derive(PartialEq, Eq, Hash)]
struct UnitId {
    module_id: u64,
    kernels: Vec<usize>,
    constants: Vec<(String, Scalar)>,
}

/// The kernels of a unit, once it is loaded. The lock is held while the unit is built.
///
/// A failure leaves it empty, so that the next try gives the same error.
type UnitSlot = Arc<Mutex<Option<Vec<LoadedKernel>>>>;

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

    /// The backend's compiler.
    pub fn toolchain(&self) -> &dyn Toolchain {
        &*self.builder.toolchain
    }

    /// What loads its code.
    pub fn linker(&self) -> &dyn Linker {
        &*self.linker
    }

    /// The kernel's prebuilt code, unless `rtc.mode` asks to compile it and it can be compiled.
    fn prebuilt(&self, module: &Module, index: usize) -> Option<LoadedKernel> {
        let must_compile = self.builder.options.mode == RtcMode::Always
            && !module.is_rust()
            && !module.kernels()[index].declines_rtc;
        if must_compile {
            return None;
        }
        self.linker.prebuilt(module, index)
    }

    fn load_unit(&self, unit: &Unit<'_>) -> Result<Vec<LoadedKernel>> {
        let id = UnitId {
            module_id: unit.module.id(),
            kernels: unit.kernels.clone(),
            constants: unit.constants.clone(),
        };
        // The map is unlocked again before the build, so that other units can be built meanwhile.
        let slot = self.units.lock().entry(id).or_default().clone();
        let mut slot = slot.lock();
        if let Some(kernels) = &*slot {
            return Ok(kernels.clone());
        }

        let kernels = self.builder.build(unit, |entry| self.link(unit, entry))?;
        *slot = Some(kernels.clone());
        Ok(kernels)
    }

    fn link(&self, unit: &Unit<'_>, entry: &Entry) -> Result<Vec<LoadedKernel>> {
        let flags = split_macro_flags(&entry.header.key.request.flags).others;
        let mut kernels = self.linker.link(&entry.code, &flags, &unit.symbols())?;
        for (kernel, info) in kernels.iter_mut().zip(&entry.header.kernels) {
            kernel.info = Arc::new(info.clone());
        }
        Ok(kernels)
    }
}

impl KernelRegistry for Registry {
    fn load(
        &self,
        module: &Module,
        index: usize,
        constants: &[(String, Scalar)],
    ) -> Result<LoadedKernel> {
        if let Some(kernel) = self.prebuilt(module, index) {
            return Ok(kernel);
        }
        if module.is_rust() {
            let kernel = module.kernel_name(index);
            return Err(BuildError::RustKernel { kernel }.into());
        }

        let options = &self.builder.options;
        let units = Unit::split(module, constants, options);
        if options.per_kernel {
            // The module's other kernels are likely to be asked for next, so build them all now.
            // An error is reported only when its own kernel is asked for.
            parallel_map(&units, self.threads, |unit| self.load_unit(unit));
        }

        for unit in &units {
            if let Some(position) = unit.kernels.iter().position(|&kernel| kernel == index) {
                return Ok(self.load_unit(unit)?.swap_remove(position));
            }
        }
        let origin = module.origin().clone();
        Err(BuildError::NoSuchKernel { origin, index }.into())
    }

    fn limits(&self) -> KernelLimits {
        self.builder.toolchain.limits()
    }

    fn check_usable(&self) -> Result<()> {
        let options = &self.builder.options;
        if !options.fast_math {
            self.toolchain().flags(Maths::Exact)?;
        }
        // Whoever forbids compiling, or names a bundle, counts on stored code.
        if options.mode != RtcMode::Never && options.bundles.is_empty() {
            self.toolchain().identity()?;
        }
        Ok(())
    }

    fn compiler(&self) -> Option<String> {
        let identity = self.builder.compiler_identity().ok()?;
        identity.lines().next().map(str::to_owned)
    }

    fn stats(&self) -> CompileStats {
        self.builder.stats()
    }
}
