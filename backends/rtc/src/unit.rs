//! How a module is split into the units that are compiled.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use septum_core::lang::{Exactness, Translation, entry_symbol};
use septum_core::options::Rtc;
use septum_core::{Module, Scalar};

use crate::{Maths, Toolchain};

const PREFIX: &str = "rtc";

/// Some kernels of a module, which go through the compiler together.
#[derive(Debug, Clone)]
pub(crate) struct Unit<'a> {
    pub module: &'a Module,
    pub kernels: Vec<usize>,
    pub maths: Maths,
    /// Those to fold in.
    pub constants: Vec<(String, Scalar)>,
}

impl<'a> Unit<'a> {
    /// One unit for each kernel, or for each kind of arithmetic.
    pub fn all(module: &'a Module, constants: &[(String, Scalar)], options: &Rtc) -> Vec<Self> {
        let mut units: Vec<Self> = Vec::new();
        for (index, kernel) in module.kernels().iter().enumerate() {
            let maths = match kernel.exactness {
                Exactness::Exact => Maths::Exact,
                _ if options.fast_math => Maths::Fast,
                Exactness::Inexact => Maths::Inexact,
                _ => Maths::Exact,
            };
            match units
                .iter_mut()
                .find(|unit| !options.per_kernel && unit.maths == maths)
            {
                Some(unit) => unit.kernels.push(index),
                None => units.push(Self {
                    module,
                    kernels: vec![index],
                    maths,
                    constants: Vec::new(),
                }),
            }
        }
        for unit in units.iter_mut().filter(|_| options.specialize) {
            let kernels = || {
                unit.kernels
                    .iter()
                    .map(|&index| &module.kernels()[index])
                    .filter(|kernel| !kernel.declines_rtc)
            };
            let is_used = |name: &str| {
                kernels()
                    .flat_map(|kernel| &kernel.params)
                    .any(|param| param.name == name)
            };
            unit.constants = constants
                .iter()
                .filter(|(name, _)| is_used(name))
                .cloned()
                .collect();
        }
        units
    }

    /// The same kernels with their constants as arguments.
    pub fn unspecialized(&self) -> Self {
        Self {
            constants: Vec::new(),
            ..self.clone()
        }
    }

    /// What listings call it.
    pub fn name(&self) -> String {
        match self.kernels.as_slice() {
            [index] if self.module.kernels().len() > 1 => self.module.kernel_name(*index),
            _ => format!("{}/{}", self.module.plugin(), self.module.source().name()),
        }
    }

    pub fn text(&self, toolchain: &dyn Toolchain) -> String {
        let mut translation = Translation::new(toolchain.target(), PREFIX);
        translation.constants = &self.constants;
        translation.kernels = Some(&self.kernels);
        self.module.source().translate(&translation)
    }

    pub fn symbols(&self) -> Vec<String> {
        self.kernels
            .iter()
            .map(|&index| entry_symbol(PREFIX, &self.module.kernels()[index].name))
            .collect()
    }
}

/// Runs `build` on each unit, on up to `threads` threads, and gives the results in order.
///
/// These are plain threads: a pool's thread that waited here could pick up work that needs a lock which it holds.
pub(crate) fn in_parallel<T: Send + Sync>(
    units: &[Unit<'_>],
    threads: usize,
    build: impl Fn(&Unit<'_>) -> T + Sync,
) -> Vec<T> {
    let results: Vec<OnceLock<T>> = units.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        let claim = || Some(next.fetch_add(1, Relaxed)).filter(|&index| index < units.len());
        std::iter::from_fn(claim).for_each(|index| _ = results[index].set(build(&units[index])));
    };
    std::thread::scope(|scope| {
        (1..threads.min(units.len()))
            .for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
    results
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect()
}
