//! Bundles: folders of entries with a manifest, which can be moved to other machines.

use std::path::{Path, PathBuf};

use septum_core::{ErrorDetail, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::cache::{Cache, Listed};
use crate::entry::Entry;

const MANIFEST_FILE: &str = "bundle.json";
const FORMAT_VERSION: u32 = 1;

/// An error of the file system or of the JSON parser.
type ReadError = Box<dyn std::error::Error + Send + Sync>;

/// Only the version is read back. The entries describe themselves, and the list is for people.
#[derive(Serialize)]
struct Manifest {
    version: u32,
    /// The version of septum that wrote it.
    septum: &'static str,
    entries: Vec<serde_json::Value>,
}

/// Opens a bundle to load code from.
pub(crate) fn open(folder: &Path) -> Result<Cache> {
    let manifest = folder.join(MANIFEST_FILE);
    match read_version(&manifest) {
        Ok(FORMAT_VERSION) => {}
        Ok(version) => return Err(BundleError::UnknownVersion { manifest, version }.into()),
        Err(source) => return Err(BundleError::Unreadable { manifest, source }.into()),
    }

    let bundle = Cache::bundle(folder);
    bundle.check_private()?;
    Ok(bundle)
}

fn read_version(manifest: &Path) -> Result<u32, ReadError> {
    let bytes = std::fs::read(manifest)?;
    let json: serde_json::Value = serde_json::from_slice(&bytes)?;
    Ok(u32::deserialize(&json["version"])?)
}

/// Adds entries to the bundle in `folder`, which is created if it is missing.
pub(crate) fn add(folder: &Path, entries: &[Entry]) -> Result<()> {
    let bundle = Cache::bundle(folder);
    for entry in entries {
        bundle.write(entry)?;
    }
    write_manifest(&bundle)
}

fn write_manifest(bundle: &Cache) -> Result<()> {
    let mut listed = bundle.list()?;
    listed.sort_by(|a, b| (&a.unit, &a.arch, &a.file).cmp(&(&b.unit, &b.arch, &b.file)));

    let manifest = Manifest {
        version: FORMAT_VERSION,
        septum: env!("CARGO_PKG_VERSION"),
        entries: listed.iter().map(describe).collect(),
    };
    // Strings and integers always serialize.
    let json = serde_json::to_vec_pretty(&manifest).unwrap_or_default();
    bundle.write_file(MANIFEST_FILE, &json)
}

fn describe(entry: &Listed) -> serde_json::Value {
    serde_json::json!({
        "file": entry.file,
        "unit": entry.unit,
        "constants": entry.constants,
        "target": entry.target,
        "arch": entry.arch,
    })
}

/// A folder in `rtc.bundles` that is not a bundle of this version.
#[derive(Debug, thiserror::Error)]
enum BundleError {
    #[error("`rtc.bundles`: `{manifest}` has version {version}, which needs a later septum")]
    UnknownVersion { manifest: PathBuf, version: u32 },
    #[error(
        "`rtc.bundles`: cannot read `{manifest}`: {source}; `septum compile -o` writes bundles"
    )]
    Unreadable {
        manifest: PathBuf,
        source: ReadError,
    },
}

impl ErrorDetail for BundleError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Config
    }
}
