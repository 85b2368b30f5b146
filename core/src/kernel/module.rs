//! A module: the kernels of one source file, with whatever code was built for them ahead of time.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use septum_lang::abi::CpuEntry;
use septum_lang::{Descriptor, Isa, Source};

use crate::{Result, bail};

/// The kernels of one source file.
#[derive(Debug)]
pub struct Module {
    id: u64,
    plugin: String,
    origin: String,
    source: Source,
    prebuilt: Vec<(Isa, Vec<CpuEntry>)>,
    is_native: bool,
}

impl Module {
    /// The kernels of `source`, as `plugin.NAME`. Listings and errors say that they come from `origin`.
    pub fn new(plugin: &str, origin: impl Into<String>, source: Source) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let origin = origin.into();
        if plugin.is_empty()
            || !plugin
                .chars()
                .all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
        {
            bail!(
                Plugin,
                "{origin}: `{plugin}` cannot be a plugin's name; use letters, digits, `_` and `-`"
            );
        }
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            plugin: plugin.to_owned(),
            origin,
            source,
            prebuilt: Vec::new(),
            is_native: false,
        })
    }

    /// The kernels of a source file. The plugin's name is the file's, without its extension.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let plugin: String = stem
            .chars()
            .map(|c| {
                if c.is_alphanumeric() || c == '-' {
                    c
                } else {
                    '_'
                }
            })
            .collect();
        Self::new(
            &plugin,
            path.display().to_string(),
            Source::from_file(path)?,
        )
    }

    /// The kernels of a text, as `plugin.NAME`.
    pub fn from_text(plugin: &str, text: &str) -> Result<Self> {
        Self::new(
            plugin,
            "a text in the program",
            Source::from_text(&format!("{plugin}.c"), text)?,
        )
    }

    /// Says that the source holds only signatures. The kernels are the prebuilt code, and run on the CPU device alone.
    ///
    /// # Safety
    ///
    /// That code is sound for any arguments that fit its signature, as safe Rust is.
    #[must_use]
    pub unsafe fn into_native(self) -> Self {
        Self {
            is_native: true,
            ..self
        }
    }

    /// Whether its kernels are Rust functions, and not source.
    pub fn is_native(&self) -> bool {
        self.is_native
    }

    /// Adds code for the CPU device.
    ///
    /// # Safety
    ///
    /// `entries` are the module's kernels in order, built for `isa`, and are never unloaded.
    pub unsafe fn with_prebuilt(mut self, isa: Isa, entries: Vec<CpuEntry>) -> Result<Self> {
        if entries.len() != self.kernels().len() {
            bail!(
                Plugin,
                "{}: it has {} entry points for {} kernels",
                self.origin,
                entries.len(),
                self.kernels().len()
            );
        }
        self.prebuilt.push((isa, entries));
        Ok(self)
    }

    /// A number that no other module in the process has.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The first part of its kernels' names.
    pub fn plugin(&self) -> &str {
        &self.plugin
    }

    /// Where it comes from, for people to read.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// Its source.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Its kernels.
    pub fn kernels(&self) -> &[Descriptor] {
        self.source.kernels()
    }

    /// The qualified name of the kernel at `index`.
    pub fn kernel_name(&self, index: usize) -> String {
        format!("{}.{}", self.plugin, self.kernels()[index].name)
    }

    /// The code for the CPU device: for each instruction set, an entry point for each kernel.
    pub fn prebuilt(&self) -> &[(Isa, Vec<CpuEntry>)] {
        &self.prebuilt
    }
}

/// A module that is linked into the program. A plugin's build script writes these.
#[derive(Debug)]
pub struct LinkedModule(pub(super) fn() -> Result<Module>);

impl LinkedModule {
    /// A module that `make` gives when it is first needed. Submit it to `inventory`.
    pub const fn new(make: fn() -> Result<Module>) -> Self {
        Self(make)
    }
}

inventory::collect!(LinkedModule);
