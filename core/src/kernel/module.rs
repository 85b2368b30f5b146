//! A module: the kernels of one source file, with any code that was built for them ahead of time.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use septum_lang::{Descriptor, Source, split_macro_flags};

use super::error::ModuleError;
use super::origin::Origin;
use super::prebuilt::Prebuilt;
use crate::{Error, Result};

/// The kernels of one source file.
#[derive(Debug)]
pub struct Module {
    id: u64,
    plugin: String,
    origin: Origin,
    source: Source,
    /// The `-D` and `-U` flags under which its signatures were read.
    macro_flags: Vec<String>,
    prebuilt: Vec<Prebuilt>,
    is_rust: bool,
}

impl Module {
    /// The kernels of `source`, as `plugin.NAME`. Listings and errors say that they come from
    /// `origin`.
    pub fn new(plugin: &str, origin: Origin, source: Source) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);

        if plugin.is_empty() || !plugin.chars().all(is_allowed_in_plugin_name) {
            let plugin = plugin.to_owned();
            return Err(ModuleError::InvalidPluginName { origin, plugin }.into());
        }
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            plugin: plugin.to_owned(),
            origin,
            source,
            macro_flags: Vec::new(),
            prebuilt: Vec::new(),
            is_rust: false,
        })
    }

    /// The kernels of a source file. The plugin's name is the file's, without its extension.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let plugin = stem.replace(|c| !is_allowed_in_plugin_name(c), "_");
        let source = Source::from_file(path)?;
        Self::new(&plugin, Origin::File(path.to_owned()), source)
    }

    /// The kernels of a source in a string, as `plugin.NAME`.
    pub fn from_text(plugin: &str, text: &str) -> Result<Self> {
        let source = Source::from_text(&format!("{plugin}.c"), text)?;
        Self::new(plugin, Origin::Text, source)
    }

    /// The module as it is under the `-D` and `-U` among `flags`, which may decide what kernels it
    /// has. One with prebuilt code keeps those that it was built with.
    pub fn with_flags(self: Arc<Self>, flags: &[String]) -> Result<Arc<Self>> {
        let macro_flags = split_macro_flags(flags).macros;
        if macro_flags.is_empty() || macro_flags == self.macro_flags || !self.prebuilt.is_empty() {
            return Ok(self);
        }
        let source = self.source.with_flags(&macro_flags)?;
        Ok(Arc::new(Self {
            macro_flags,
            ..Self::new(&self.plugin, self.origin.clone(), source)?
        }))
    }

    /// Says that the source holds only signatures. The kernels are the prebuilt code, and run on
    /// the CPU device alone.
    ///
    /// # Safety
    ///
    /// That code is sound for any arguments that fit its signature, as safe Rust is.
    #[must_use]
    pub unsafe fn into_rust(self) -> Self {
        Self {
            is_rust: true,
            ..self
        }
    }

    /// Whether its kernels are Rust functions, and not source.
    pub fn is_rust(&self) -> bool {
        self.is_rust
    }

    /// Adds code for the CPU device.
    ///
    /// # Safety
    ///
    /// Its entry points are the module's kernels in order, were built for its instruction set, are
    /// as its [`CodeInfo`](septum_lang::CodeInfo)s describe them, and are never unloaded.
    pub unsafe fn with_prebuilt(mut self, code: Prebuilt) -> Result<Self> {
        if code.entries().len() != self.kernels().len() {
            return Err(Error::from(ModuleError::EntryPointCount {
                entry_points: code.entries().len(),
                kernels: self.kernels().len(),
                origin: self.origin,
            }));
        }
        self.prebuilt.push(code);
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
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Its source.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The files that its source was read from, includes too, as canonical paths.
    /// A module that was made from a string has none.
    pub fn files(&self) -> &[PathBuf] {
        self.source.files()
    }

    /// Its kernels.
    pub fn kernels(&self) -> &[Descriptor] {
        self.source.kernels()
    }

    /// The qualified name of the kernel at `index`.
    pub fn kernel_name(&self, index: usize) -> String {
        format!("{}.{}", self.plugin, self.kernels()[index].name)
    }

    /// The code for the CPU device, for each instruction set.
    pub fn prebuilt(&self) -> &[Prebuilt] {
        &self.prebuilt
    }
}

fn is_allowed_in_plugin_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-')
}

/// A module that is linked into the program. A plugin's build script writes these.
#[derive(Debug)]
pub struct LinkedModule {
    pub(super) make: fn() -> Result<Module>,
}

impl LinkedModule {
    /// A module that `make` returns when it is first needed. Submit it to `inventory`.
    pub const fn new(make: fn() -> Result<Module>) -> Self {
        Self { make }
    }
}

inventory::collect!(LinkedModule);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_lists_its_source_and_what_that_includes() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let files = ["k.c", "outer.h", "inner.h"].map(|name| root.join(name));
        let sources = [
            "#include \"outer.h\"\nKERNEL(k) {}",
            "#include \"inner.h\"",
            "",
        ];
        for (file, source) in files.iter().zip(sources) {
            std::fs::write(file, source).unwrap();
        }
        assert_eq!(Module::from_file(&files[0]).unwrap().files(), files);
    }
}
