//! The formats, and how a file's name or first bytes tell them.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use septum_core::{Error, Result, bail};

/// A way to store a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Text with commas. On reading, any usual separator.
    Csv,
    /// Text with tabs.
    Tsv,
    /// A NumPy array.
    Npy,
    /// Apache Parquet.
    Parquet,
    /// Arrow IPC, which is also Feather 2.
    Arrow,
}

/// The first of each format is the one that is written.
const EXTENSIONS: &[(&str, Format)] = &[
    ("csv", Format::Csv),
    ("txt", Format::Csv),
    ("dat", Format::Csv),
    ("tsv", Format::Tsv),
    ("tab", Format::Tsv),
    ("npy", Format::Npy),
    ("parquet", Format::Parquet),
    ("pq", Format::Parquet),
    ("arrow", Format::Arrow),
    ("feather", Format::Arrow),
    ("ipc", Format::Arrow),
];

/// Files that people have, and that cannot be read.
const FOREIGN: &[(&[u8], &str)] = &[
    (
        b"PK\x03\x04",
        "a zip archive, such as a spreadsheet or an `.npz` file",
    ),
    (b"\xd0\xcf\x11\xe0", "an Excel file"),
    (b"root\0", "a ROOT file"),
    (b"\x89HDF", "an HDF5 file"),
    (b"\x28\xb5\x2f\xfd", "packed with zstd"),
    (b"\xfd7zXZ", "packed with xz"),
    (b"BZh91AY", "packed with bzip2"),
    (b"\x1f\x8b", "gzipped twice"),
];

impl Format {
    pub(super) fn of_content(name: &str, bytes: &[u8]) -> Result<Self> {
        if let Some((_, what)) = FOREIGN.iter().find(|(magic, _)| bytes.starts_with(magic)) {
            bail!(
                Unsupported,
                "{name}: this is {what}; septum reads CSV, TSV, `.npy`, Parquet and Arrow, plain or gzipped"
            );
        }
        Ok(match bytes {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Self::Npy,
            // A header may start with these letters too, but a control character does not follow them.
            [b'P', b'A', b'R', b'1', next, ..]
                if next.is_ascii_control() && !next.is_ascii_whitespace() =>
            {
                Self::Parquet
            }
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
                Self::Arrow
            }
            _ => Self::Csv,
        })
    }

    #[cfg(not(feature = "arrow"))]
    pub(super) fn not_built_in(self) -> Error {
        Error::new(
            septum_core::ErrorKind::Unsupported,
            format!("{self:?} files need the Cargo feature `arrow`"),
        )
    }
}

/// A format, perhaps gzipped. It reads and prints as an extension, such as `csv.gz`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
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

impl FileType {
    /// What a path's extension names, if anything.
    pub fn of_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy();
        name.match_indices('.')
            .find_map(|(dot, _)| name[dot + 1..].parse().ok())
    }

    /// A file's name less its format and compression extensions.
    pub fn stem(path: &Path) -> &std::ffi::OsStr {
        let mut name = Path::new(path.file_name().unwrap_or_default());
        let has = |name: &Path, known: &str| {
            name.extension()
                .is_some_and(|own| own.eq_ignore_ascii_case(known))
        };
        if has(name, "gz") {
            name = Path::new(name.file_stem().unwrap_or_default());
        }
        let is_known = EXTENSIONS.iter().any(|(known, _)| has(name, known));
        if is_known {
            name.file_stem().unwrap_or_default()
        } else {
            name.as_os_str()
        }
    }
}

impl FromStr for FileType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        let plain = lower.strip_suffix(".gz");
        match EXTENSIONS
            .iter()
            .find(|(known, _)| *known == plain.unwrap_or(&lower))
        {
            Some(&(_, format)) => Ok(Self {
                format,
                is_gzipped: plain.is_some(),
            }),
            None => bail!(
                InvalidArgument,
                "there is no format `{text}`; choose from csv, tsv, csv.gz, tsv.gz, npy, parquet, arrow"
            ),
        }
    }
}

impl fmt::Display for FileType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extension = EXTENSIONS
            .iter()
            .find(|(_, format)| *format == self.format)
            .map_or("", |known| known.0);
        write!(f, "{extension}{}", if self.is_gzipped { ".gz" } else { "" })
    }
}
