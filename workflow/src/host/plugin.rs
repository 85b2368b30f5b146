//! What tells one plugin from another: its name, its version and its bytes.

use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use septum_core::{Error, Origin, Result};

use crate::output::{digest_of_file, digest_of_stream};

/// A crate, a kernel source or a shared library that a [`Registry`](crate::Registry) has.
#[derive(Debug)]
#[non_exhaustive]
pub struct Plugin {
    /// What the names of its kernels and stages start with.
    pub name: String,
    /// Its version. A source has none, and a library need not.
    pub version: Option<String>,
    /// The crate or the file.
    pub origin: Origin,
    /// The names of the backends that a library offers.
    pub backends: Vec<&'static str>,
    /// The same for formats.
    pub formats: Vec<&'static str>,
    /// A library's file, which stays the one that was loaded if a new build takes its name.
    library: Option<File>,
    sha256: OnceLock<Result<String>>,
}

impl Plugin {
    pub(super) fn new(name: &str, version: Option<&str>, origin: Origin) -> Self {
        Self {
            name: name.to_owned(),
            version: version.map(str::to_owned),
            origin,
            backends: Vec::new(),
            formats: Vec::new(),
            library: None,
            sha256: OnceLock::new(),
        }
    }

    pub(super) fn of_source(name: &str, path: &Path) -> Self {
        Self {
            sha256: digest_of_file(path)
                .map_err(|source| Error::io("read", path, source))
                .into(),
            ..Self::new(name, None, Origin::File(path.to_owned()))
        }
    }

    pub(super) fn of_library(name: &str, version: Option<&str>, path: &Path, file: File) -> Self {
        Self {
            library: Some(file),
            ..Self::new(name, version, Origin::File(path.to_owned()))
        }
    }

    pub(crate) fn is_library(&self) -> bool {
        self.library.is_some()
    }

    /// Its file, unless it is linked in.
    pub fn path(&self) -> Option<&PathBuf> {
        match &self.origin {
            Origin::File(path) => Some(path),
            Origin::Crate { .. } | Origin::Text => None,
        }
    }

    /// The SHA-256 of that file as it was loaded, in hexadecimal.
    pub fn sha256(&self) -> Result<Option<&str>> {
        if let Some(mut file) = self.library.as_ref()
            && let Some(path) = self.path()
        {
            // A library may be large, so only a run that wants this reads it.
            self.sha256.get_or_init(|| {
                let digest = file.rewind().and_then(|()| digest_of_stream(file));
                digest.map_err(|source| Error::io("read", path, source))
            });
        }
        let digest = self.sha256.get().map(Result::as_deref);
        digest.transpose().map_err(Clone::clone)
    }

    /// The stage of a shared library that this thread is in. A signal handler may call this.
    pub fn running_stage() -> Option<&'static str> {
        super::library_stage::running_stage()
    }

    /// The plugin as a report lists it.
    pub fn to_json(&self) -> Result<serde_json::Value> {
        Ok(serde_json::json!({
            "name": self.name,
            "version": self.version,
            "path": self.path().map(|path| path.display().to_string()),
            "sha256": self.sha256()?,
        }))
    }
}
