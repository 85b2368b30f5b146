//! The table files in a folder.

use std::path::{Path, PathBuf};

use septum_core::{Error, Result, bail};
use walkdir::{DirEntry, WalkDir};

use crate::FileType;

/// Files that Spark, Hadoop and Dask leave beside the parts of a table.
const DATASET_MARKERS: [&str; 3] = ["_SUCCESS", "_metadata", "_common_metadata"];
/// A folder with such a log has parts that are no longer in the table.
const TRANSACTION_LOGS: [&str; 2] = ["_delta_log", ".hoodie"];
/// The value in a folder's name that stands for a missing one.
const MISSING_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// Whether `path` is a folder that holds one table in parts, as Spark, Dask and pyarrow write it.
///
/// Such a folder has the name of a table file, one of their marker files, or folders called
/// `KEY=VALUE`.
pub fn is_dataset(path: &Path) -> bool {
    if !path.is_dir() {
        return false;
    }
    let is_partition = |entry: std::fs::DirEntry| {
        let folder = entry.path();
        // One of septum's outputs may be named after its parameters.
        let is_output = folder.join(".septum").exists();
        partition(&entry.file_name()).is_some() && folder.is_dir() && !is_output
    };
    FileType::of_path(path).is_some()
        || DATASET_MARKERS
            .iter()
            .chain(&TRANSACTION_LOGS)
            .any(|marker| path.join(marker).exists())
        || path
            .read_dir()
            .is_ok_and(|entries| entries.flatten().any(is_partition))
}

/// A column that a folder's name gives to all rows below it.
#[derive(Debug, Clone)]
pub(crate) struct Partition {
    pub column: String,
    pub value: Option<Vec<u8>>,
}

fn partition(name: &std::ffi::OsStr) -> Option<Partition> {
    let (column, value) = name.to_str()?.split_once('=')?;

    Some(Partition {
        column: column.to_owned(),
        value: (value != MISSING_VALUE)
            .then(|| percent_encoding::percent_decode_str(value).collect()),
    })
}

/// The columns that the folders between `dataset` and its part `file` name.
pub(crate) fn partitions(dataset: &Path, file: &Path) -> Vec<Partition> {
    let folders = file
        .parent()
        .and_then(|parent| parent.strip_prefix(dataset).ok());
    folders
        .into_iter()
        .flatten()
        .filter_map(partition)
        .collect()
}

/// What is in a folder and below it, in the order of the names. Hidden files are left out.
#[derive(Debug, Default)]
pub struct Listing {
    /// The tables.
    pub tables: Vec<PathBuf>,
    /// The files whose extension is that of no format.
    pub others: Vec<PathBuf>,
}

fn starts_with(entry: &DirEntry, first: u8) -> bool {
    entry.depth() > 0 && entry.file_name().as_encoded_bytes().first() == Some(&first)
}

fn walk(folder: &Path) -> walkdir::IntoIter {
    WalkDir::new(folder)
        .follow_links(true)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter()
}

impl Listing {
    /// Lists a folder of tables. A [dataset](is_dataset) in it is one of them.
    pub fn of(folder: &Path) -> Result<Self> {
        let mut listing = Self::default();
        let mut entries = walk(folder).filter_entry(|entry| !starts_with(entry, b'.'));
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                // A link that leads nowhere fails like any other input, if it is named like one.
                Err(cause) => match cause
                    .path()
                    .filter(|path| path.is_symlink() && !path.exists())
                {
                    Some(link) => {
                        listing.add(link.to_owned());
                        continue;
                    }
                    None => return Err(Error::io("read", folder, cause)),
                },
            };
            if is_dataset(entry.path()) {
                entries.skip_current_dir();
                listing.tables.push(entry.into_path());
            } else if !entry.file_type().is_dir() {
                listing.add(entry.into_path());
            }
        }
        Ok(listing)
    }

    fn add(&mut self, file: PathBuf) {
        match FileType::of_path(&file) {
            Some(_) => self.tables.push(file),
            None => self.others.push(file),
        }
    }

    /// The parts of a [dataset](is_dataset). Its writers mark all other files with `.` or `_`.
    pub fn parts(dataset: &Path) -> Result<Vec<PathBuf>> {
        if let Some(log) = TRANSACTION_LOGS
            .iter()
            .find(|log| dataset.join(log).exists())
        {
            bail!(
                Unsupported,
                "`{}` has a `{log}`, which says which of its files count, and septum does not \
                 read that; export the table",
                dataset.display()
            );
        }
        let is_part = |entry: &DirEntry| !starts_with(entry, b'.') && !starts_with(entry, b'_');
        let mut parts = Vec::new();
        for entry in walk(dataset).filter_entry(is_part) {
            let entry = entry.map_err(|cause| Error::io("read", dataset, cause))?;
            // Spark writes an empty file for a part with no rows.
            let is_empty = entry.metadata().is_ok_and(|metadata| metadata.len() == 0);
            if !entry.file_type().is_dir() && !is_empty {
                parts.push(entry.into_path());
            }
        }
        if parts.is_empty() {
            bail!(
                InvalidInput,
                "the folder `{}` has no table in it",
                dataset.display()
            );
        }
        // Dask writes `part.2` and `part.10`, which follow each other by their numbers.
        parts.sort_by(|one, other| {
            natord::compare(&one.to_string_lossy(), &other.to_string_lossy())
        });
        Ok(parts)
    }
}
