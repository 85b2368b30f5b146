//! What a file's extension says.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use septum_core::{Error, Result, bail};

use crate::Format;

/// A format, perhaps gzipped. It is read from a name such as `csv.gz`, and prints as its extension.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileType {
    /// The format.
    pub format: Format,
    /// Whether it is gzipped.
    pub is_gzipped: bool,
}

impl From<Format> for FileType {
    fn from(format: Format) -> Self {
        Self {
            format,
            is_gzipped: false,
        }
    }
}

/// A path's name without `.gz`, if it ends so.
fn without_gz(path: &Path) -> Option<&Path> {
    let is_gzipped = path.extension()?.eq_ignore_ascii_case("gz");
    path.file_stem().filter(|_| is_gzipped).map(Path::new)
}

impl FileType {
    /// What a path's extension names, if anything.
    pub fn of_path(path: &Path) -> Option<Self> {
        let unpacked = without_gz(path);
        let extension = unpacked.unwrap_or(path).extension()?.to_str()?;
        Some(Self {
            format: Format::find(extension)?,
            is_gzipped: unpacked.is_some(),
        })
    }

    /// What `--format` calls it.
    pub fn name(self) -> String {
        format!("{}{}", self.format.name(), self.gzip_ending())
    }

    /// Whether files of the two are named alike.
    pub fn has_extension_of(self, other: Self) -> bool {
        self.format.extension() == other.format.extension() && self.is_gzipped == other.is_gzipped
    }

    fn gzip_ending(self) -> &'static str {
        if self.is_gzipped { ".gz" } else { "" }
    }

    /// A file's name less the extensions of its format and of gzip.
    pub fn stem(path: &Path) -> &OsStr {
        let unpacked = without_gz(path).unwrap_or(path);
        let stem = match Self::of_path(path) {
            Some(_) => unpacked.file_stem(),
            None => unpacked.file_name(),
        };
        stem.unwrap_or_default()
    }
}

impl FromStr for FileType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        let unpacked = lower.strip_suffix(".gz");
        match Format::find(unpacked.unwrap_or(&lower)) {
            Some(format) => Ok(Self {
                format,
                is_gzipped: unpacked.is_some(),
            }),
            None if lower == "root" => bail!(
                InvalidArgument,
                "the format `root` needs the `septum` command of the Python package"
            ),
            None => bail!(
                InvalidArgument,
                "there is no format `{text}`; choose from {}, each also with .gz",
                Format::names()
            ),
        }
    }
}

impl fmt::Display for FileType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.format.extension(), self.gzip_ending())
    }
}
