//! `septum kernels --emit`

use septum_core::lang::{Exactness, Target, Translation};
use septum_core::options::Rtc;
use septum_core::{Catalog, Module, Result, bail};
use serde::Serialize;

use super::print;

/// What the entry points are named with, as at run time.
const SYMBOL_PREFIX: &str = "rtc";

/// A [`Target`], as the command spells it.
#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum TargetName {
    Cpu,
    Cuda,
    Hip,
    Opencl,
}

impl TargetName {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::Opencl => "opencl",
        }
    }

    pub fn target(self) -> Target {
        match self {
            Self::Cpu => Target::Cpu,
            Self::Cuda => Target::Cuda,
            Self::Hip => Target::Hip,
            Self::Opencl => Target::OpenCl,
        }
    }

    /// Whether the module has a source that this target's compiler can take.
    pub fn takes(self, module: &Module) -> bool {
        let is_cpp_on_opencl = module.source().is_cpp() && self.target() == Target::OpenCl;
        !module.is_rust() && !is_cpp_on_opencl
    }
}

/// Kernels of one module that are translated together.
struct Unit<'a> {
    module: &'a Module,
    has_fast_maths: bool,
    kernels: Vec<usize>,
}

/// Prints what the target's compiler is given for the wanted kernels. Constants stay arguments.
pub(super) fn print_sources(
    catalog: &Catalog,
    is_wanted: impl Fn(&str) -> bool,
    target: TargetName,
    options: &Rtc,
) -> Result<()> {
    let mut units: Vec<Unit<'_>> = Vec::new();
    for (name, module, index) in catalog.iter() {
        if !is_wanted(name) || !target.takes(module) {
            continue;
        }
        let is_exact = module.kernels()[index].exactness == Exactness::Exact;
        let has_fast_maths = options.fast_math && !is_exact;
        let is_its_unit = |unit: &&mut Unit<'_>| {
            unit.module.id() == module.id() && unit.has_fast_maths == has_fast_maths
        };
        match units.iter_mut().find(is_its_unit) {
            Some(unit) => unit.kernels.push(index),
            None => units.push(Unit {
                module,
                has_fast_maths,
                kernels: vec![index],
            }),
        }
    }

    if units.is_empty() {
        bail!(
            NotFound,
            "no kernel of such a name has a source for {}; `--set plugins=FILE` adds one of yours",
            target.as_str()
        );
    }
    for mut unit in units {
        // The catalog is in the order of names, and a source reads best in its own.
        unit.kernels.sort_unstable();
        print::data(translate(&unit, target.target(), options)?)?;
    }
    Ok(())
}

fn translate(unit: &Unit<'_>, target: Target, options: &Rtc) -> Result<String> {
    let mut flags = options.flags.clone();
    if unit.has_fast_maths {
        flags.insert(0, "-DSEPTUM_FAST_MATH".to_owned());
    }

    let mut translation = Translation::new(target, SYMBOL_PREFIX);
    translation.kernels = Some(&unit.kernels);
    translation.flags = &flags;
    let launch_bounds = options.configured_bounds(unit.module, &unit.kernels);
    translation.launch_bounds = &launch_bounds;
    if target == Target::Cpu {
        translation.isa = septum_cpu::parse_arch(&options.arch)?;
    }

    let translated = unit.module.source().translate(&translation)?;
    for warning in &translated.warnings {
        tracing::warn!("{warning}");
    }
    Ok(translated.text)
}
