//! Compiling ahead of time, and bundles: folders of entries with a manifest, which can be moved to other machines.

use std::path::Path;

use septum_core::backend::{CompileStats, Precompiler};
use septum_core::options::RtcMode;
use septum_core::{Module, Options, Result, Scalar, bail};
use serde::{Deserialize, Serialize};

use crate::builder::Builder;
use crate::entry::Entry;
use crate::unit::{Unit, in_parallel};
use crate::{Cache, Listed, Toolchain};

const MANIFEST: &str = "bundle.json";
const VERSION: u32 = 1;

/// Only the version is read back. The entries describe themselves, and the list is for people.
#[derive(Serialize)]
struct Manifest {
    version: u32,
    septum: &'static str,
    entries: Vec<serde_json::Value>,
}

pub(crate) fn open(folder: &Path) -> Result<Cache> {
    let path = folder.join(MANIFEST);
    let read = || -> Result<u32, Box<dyn std::error::Error>> {
        let manifest: serde_json::Value = serde_json::from_slice(&std::fs::read(&path)?)?;
        Ok(u32::deserialize(&manifest["version"])?)
    };
    match read() {
        Ok(VERSION) => {}
        Ok(version) => {
            bail!(
                Config,
                "`rtc.bundles`: `{}` has version {version}, which needs a later septum",
                path.display()
            )
        }
        Err(cause) => bail!(
            Config,
            "`rtc.bundles`: cannot read `{}`: {cause}; `septum compile -o` writes bundles",
            path.display()
        ),
    }
    let bundle = Cache::at(folder.to_owned());
    bundle.check_private().map(|()| bundle)
}

fn write_manifest(bundle: &Cache) -> Result<()> {
    let describe = |Listed {
                        file,
                        unit,
                        constants,
                        target,
                        arch,
                        ..
                    }| serde_json::json!({"file": file, "unit": unit, "constants": constants, "target": target, "arch": arch});
    let mut listed = bundle.list()?;
    listed.sort_by(|a, b| (&a.unit, &a.arch, &a.file).cmp(&(&b.unit, &b.arch, &b.file)));
    let manifest = Manifest {
        version: VERSION,
        septum: env!("CARGO_PKG_VERSION"),
        entries: listed.into_iter().map(describe).collect(),
    };
    bundle.write_file(
        MANIFEST,
        &serde_json::to_vec_pretty(&manifest).unwrap_or_default(),
    )
}

/// A backend's [`Precompiler`], made of its toolchain.
pub fn precompiler(
    toolchain: impl Toolchain + 'static,
    options: &Options,
) -> Result<Box<dyn Precompiler>> {
    // The configuration is that of the later runs, which may say `never` and name the bundle that is yet to be made.
    let mut rtc = options.rtc.clone();
    (rtc.mode, rtc.bundles) = (RtcMode::Always, Vec::new());
    Ok(Box::new(Ahead {
        builder: Builder::new(Box::new(toolchain), &rtc)?,
        threads: options.threads.count(),
    }))
}

struct Ahead {
    builder: Builder,
    threads: usize,
}

impl Precompiler for Ahead {
    fn compile(
        &self,
        module: &Module,
        constants: &[(String, Scalar)],
        bundle: Option<&Path>,
    ) -> Result<()> {
        self.builder.toolchain.identity()?;
        let mut units = Unit::all(module, constants, &self.builder.options);
        if bundle.is_some() {
            units.extend(
                units
                    .iter()
                    .filter(|unit| !unit.constants.is_empty())
                    .map(Unit::unspecialized)
                    .collect::<Vec<_>>(),
            );
        }
        let entries = in_parallel(&units, self.threads, |unit| {
            self.builder.build(unit, |entry| Ok(entry.clone()))
        });
        let entries: Vec<Entry> = entries.into_iter().collect::<Result<_>>()?;
        let Some(bundle) = bundle.map(|folder| Cache::at(folder.to_owned())) else {
            return Ok(());
        };
        entries.iter().try_for_each(|entry| bundle.write(entry))?;
        write_manifest(&bundle)
    }

    fn stats(&self) -> CompileStats {
        self.builder.stats()
    }
}
