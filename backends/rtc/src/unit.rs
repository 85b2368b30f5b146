//! How a module is split into the units that are compiled.

use septum_core::lang::{Exactness, LaunchBounds, Target, Translation, entry_symbol};
use septum_core::options::Rtc;
use septum_core::{Module, Scalar};

use crate::toolchain::Maths;

/// What the symbols of entry points are prefixed with. Cache keys depend on it.
const SYMBOL_PREFIX: &str = "rtc";

/// Some kernels of a module, which go through the compiler together.
#[derive(Debug, Clone)]
pub(crate) struct Unit<'a> {
    pub module: &'a Module,
    /// Indices into the module's kernels.
    pub kernels: Vec<usize>,
    pub maths: Maths,
    /// The parameters whose values are compiled in.
    pub constants: Vec<(String, Scalar)>,
    /// Those that the configuration sets, which only a GPU's code has.
    launch_bounds: Vec<(String, LaunchBounds)>,
}

impl<'a> Unit<'a> {
    /// One unit for each kind of arithmetic, or with `rtc.per_kernel` one for each kernel.
    pub fn split(module: &'a Module, constants: &[(String, Scalar)], options: &Rtc) -> Vec<Self> {
        let mut units: Vec<Self> = Vec::new();
        for (index, kernel) in module.kernels().iter().enumerate() {
            let maths = choose_maths(kernel.exactness, options);
            if !options.per_kernel
                && let Some(unit) = units.iter_mut().find(|unit| unit.maths == maths)
            {
                unit.kernels.push(index);
            } else {
                units.push(Self {
                    module,
                    kernels: vec![index],
                    maths,
                    constants: Vec::new(),
                    launch_bounds: Vec::new(),
                });
            }
        }

        for unit in &mut units {
            unit.launch_bounds = options.configured_bounds(module, &unit.kernels);
            if options.specialize {
                // A constant that the unit does not use must not change its cache key.
                let used = constants.iter().filter(|(name, _)| unit.can_fold(name));
                unit.constants = used.cloned().collect();
            }
        }
        units
    }

    /// Whether one of the kernels has the parameter `name`, and lets it be compiled in.
    fn can_fold(&self, name: &str) -> bool {
        self.kernels
            .iter()
            .map(|&index| &self.module.kernels()[index])
            .filter(|kernel| !kernel.declines_rtc)
            .flat_map(|kernel| &kernel.params)
            .any(|param| param.takes_constant(name))
    }

    /// The same kernels for any constants and any block size, if this unit has some compiled in.
    pub fn unspecialized(&self) -> Option<Self> {
        if self.constants.is_empty() && self.launch_bounds.is_empty() {
            return None;
        }
        Some(Self {
            constants: Vec::new(),
            launch_bounds: Vec::new(),
            ..self.clone()
        })
    }

    /// What listings and messages call it.
    pub fn name(&self) -> String {
        match self.kernels.as_slice() {
            [index] if self.module.kernels().len() > 1 => self.module.kernel_name(*index),
            _ => format!("{}/{}", self.module.plugin(), self.module.source().name()),
        }
    }

    /// What to ask of the front end, but for the instruction set and the flags.
    pub fn translation(&self, target: Target) -> Translation<'_> {
        let mut translation = Translation::new(target, SYMBOL_PREFIX);
        translation.constants = &self.constants;
        translation.kernels = Some(&self.kernels);
        if matches!(target, Target::Cuda | Target::Hip) {
            translation.launch_bounds = &self.launch_bounds;
        }
        translation
    }

    /// The symbol of each kernel's entry point.
    pub fn symbols(&self) -> Vec<String> {
        self.kernels
            .iter()
            .map(|&index| entry_symbol(SYMBOL_PREFIX, &self.module.kernels()[index].name))
            .collect()
    }
}

fn choose_maths(exactness: Exactness, options: &Rtc) -> Maths {
    match exactness {
        // What a kernel demands overrides `rtc.fast_math`.
        Exactness::Exact => Maths::Exact,
        _ if options.fast_math => Maths::Fast,
        Exactness::Inexact => Maths::Inexact,
        _ => Maths::Exact,
    }
}
