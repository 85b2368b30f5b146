//! Compiling ahead of time, into the cache and optionally into a bundle.

use std::path::Path;

use septum_core::backend::{CompileStats, Precompiler};
use septum_core::options::RtcMode;
use septum_core::{Module, Options, Result, Scalar};

use crate::builder::Builder;
use crate::bundle;
use crate::entry::Entry;
use crate::parallel::parallel_map;
use crate::toolchain::Toolchain;
use crate::unit::Unit;

/// A backend's [`Precompiler`], made of its toolchain.
pub fn precompiler(
    toolchain: impl Toolchain + 'static,
    options: &Options,
) -> Result<Box<dyn Precompiler>> {
    // The configuration is that of the later runs, which may forbid compiling, and may name the
    // bundle that is yet to be made.
    let mut rtc = options.rtc.clone();
    rtc.mode = RtcMode::Always;
    rtc.bundles.clear();

    Ok(Box::new(ToolchainPrecompiler {
        builder: Builder::new(Box::new(toolchain), &rtc)?,
        threads: options.threads.count(),
    }))
}

struct ToolchainPrecompiler {
    builder: Builder,
    threads: usize,
}

impl Precompiler for ToolchainPrecompiler {
    fn compile(
        &self,
        module: &Module,
        constants: &[(String, Scalar)],
        bundle_folder: Option<&Path>,
    ) -> Result<()> {
        // A missing compiler is an error here, even if there is stored code to fall back on.
        self.builder.toolchain.identity()?;

        let mut units = Unit::split(module, constants, &self.builder.options);
        if bundle_folder.is_some() {
            // These let a machine with no compiler run with other values of the constants.
            let unspecialized: Vec<Unit> = units.iter().filter_map(Unit::unspecialized).collect();
            units.extend(unspecialized);
        }

        let results = parallel_map(&units, self.threads, |unit| {
            self.builder.build(unit, |entry| Ok(entry.clone()))
        });
        let entries: Vec<Entry> = results.into_iter().collect::<Result<_>>()?;

        if let Some(folder) = bundle_folder {
            bundle::add(folder, &entries)?;
        }
        Ok(())
    }

    fn stats(&self) -> CompileStats {
        self.builder.stats()
    }
}
