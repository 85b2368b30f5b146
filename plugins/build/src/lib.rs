//! Builds a plugin's kernels ahead of time. The whole build script is
//!
//! ```no_run
//! septum_build::kernels(&["src/kernels.c"]);
//! ```
//!
//! and the crate then calls `include_kernels!` once. Each source is compiled for every instruction
//! set of the CPU device, and its text is kept for run-time compilation and for GPUs. Rust bindings
//! are generated too: `include_kernels!` in `septum-sdk` describes them.
#![forbid(unsafe_code)]

mod bindings;
mod compile;
mod error;
mod link;
mod package;
mod unit;

use std::path::{Path, PathBuf};

use crate::error::BuildError;
use crate::package::Package;
use crate::unit::Unit;

/// Builds `sources` as the kernels of a plugin that is named after the crate, less any leading
/// `septum-`.
///
/// An error ends the build script with a message that names the file and line.
pub fn kernels<P: AsRef<Path>>(sources: &[P]) {
    sources.iter().fold(Builder::new(), Builder::source).build();
}

/// Like [`kernels`], for a plugin that has templates too.
///
/// ```no_run
/// septum_build::Builder::new()
///     .source("kernels/tables.c")
///     .template("kernels/scan.c", &["u32", "f32"])
///     .build();
/// ```
#[derive(Debug, Default)]
#[must_use = "nothing is built until `build` is called"]
pub struct Builder {
    files: Vec<File>,
    is_source_only: bool,
}

#[derive(Debug)]
enum File {
    Source { path: PathBuf },
    Template { path: PathBuf, types: Vec<String> },
}

impl Builder {
    /// A plugin with no sources yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a kernel source.
    pub fn source(mut self, path: impl AsRef<Path>) -> Self {
        self.files.push(File::Source {
            path: path.as_ref().to_owned(),
        });
        self
    }

    /// Adds a source once for each of `types`, which replaces `TYPE` in its text.
    ///
    /// The names of its kernels end in `_TYPE`, and it includes only `<septum.h>`. Its bindings are
    /// generic: `KERNEL(scan_TYPE, …)` becomes `Scan<T>`.
    pub fn template(mut self, path: impl AsRef<Path>, types: &[&str]) -> Self {
        self.files.push(File::Template {
            path: path.as_ref().to_owned(),
            types: types.iter().map(|&ty| ty.to_owned()).collect(),
        });
        self
    }

    /// Leaves out the prebuilt code, so that the CPU device too compiles the kernels at run time.
    pub fn source_only(mut self) -> Self {
        self.is_source_only = true;
        self
    }

    /// Compiles the kernels, and writes what `include_kernels!` includes.
    ///
    /// An error ends the build script with a message that names the file and line.
    pub fn build(self) {
        if let Err(error) = self.try_build() {
            eprintln!("error: {error}");
            std::process::exit(1);
        }
    }

    fn try_build(&self) -> Result<(), BuildError> {
        let package = Package::from_env()?;
        let mut units = Vec::new();
        for file in &self.files {
            units.push(match file {
                File::Source { path } => Unit::from_source(path)?,
                File::Template { path, types } => Unit::from_template(path, types)?,
            });
        }

        let sources = units.iter().flat_map(|unit| &unit.sources);
        let isas = if self.is_source_only {
            &[]
        } else {
            package.isas()
        };
        let registration = link::compile_all(&package, sources, isas)?;
        package.write("septum_kernels.rs", &registration)?;
        package.write(
            "septum_bindings.rs",
            &bindings::generate(package.plugin(), &units),
        )?;
        Ok(())
    }
}
