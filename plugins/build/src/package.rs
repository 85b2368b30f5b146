//! The package that is being built, as Cargo describes it to a build script.

use std::path::PathBuf;
use std::{env, fs};

use septum_lang::Isa;

use crate::error::BuildError;

/// If it is set, kernels are checked but not compiled, which is enough for `cargo check`.
const CHECK_ONLY_VARIABLE: &str = "SEPTUM_CHECK_ONLY";

pub(crate) struct Package {
    pub name: String,
    pub version: String,
    pub is_x86_64: bool,
    /// Whether the crate will not be linked.
    pub is_only_checked: bool,
    out_dir: PathBuf,
}

impl Package {
    pub fn from_env() -> Result<Self, BuildError> {
        let read =
            |variable| env::var_os(variable).ok_or(BuildError::NotInBuildScript { variable });
        println!("cargo::rerun-if-env-changed={CHECK_ONLY_VARIABLE}");
        Ok(Self {
            is_only_checked: env::var_os(CHECK_ONLY_VARIABLE).is_some(),
            out_dir: read("OUT_DIR")?.into(),
            name: read("CARGO_PKG_NAME")?.display().to_string(),
            version: read("CARGO_PKG_VERSION")?.display().to_string(),
            is_x86_64: read("CARGO_CFG_TARGET_ARCH")? == "x86_64",
        })
    }

    /// The instruction sets that its processors may have.
    pub fn isas(&self) -> &'static [Isa] {
        if self.is_x86_64 {
            Isa::ALL
        } else {
            &[Isa::Baseline]
        }
    }

    /// What the names of its kernels start with.
    pub fn plugin(&self) -> &str {
        self.name.strip_prefix("septum-").unwrap_or(&self.name)
    }

    /// Writes a file among the build's outputs, and gives its path.
    pub fn write(&self, file_name: &str, text: &str) -> Result<PathBuf, BuildError> {
        let path = self.out_dir.join(file_name);
        match fs::write(&path, text) {
            Ok(()) => Ok(path),
            Err(source) => Err(BuildError::Io {
                operation: "write",
                path,
                source,
            }),
        }
    }
}
