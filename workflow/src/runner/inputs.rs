//! The list of a run's inputs.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use septum_core::{Error, Result};
use septum_formats::{Listing, TableFile, is_dataset};
use septum_sdk::Table;

use super::error::JobError;
use crate::files::{ReadOptions, Source};

/// The largest file that lists inputs.
const MAX_LIST_BYTES: u64 = 256 << 20;

/// One table that a workflow runs on.
#[derive(Debug, Clone)]
pub enum Input {
    /// A file, or a folder with the parts of one table.
    File(PathBuf),
    /// A table in a folder that was named.
    InFolder(PathBuf),
    /// Standard input.
    Stdin,
    /// What the workflow's generator made.
    Sample(Table),
    /// All inputs together, whose merged outputs are named after it. It is in no list of inputs.
    Merged,
}

impl Input {
    /// Where it is stored.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) | Self::InFolder(path) => Some(path),
            Self::Stdin | Self::Sample(_) | Self::Merged => None,
        }
    }

    /// What messages and reports call it.
    pub fn name(&self) -> String {
        match self {
            Self::File(path) | Self::InFolder(path) => path.display().to_string(),
            Self::Stdin => "stdin".to_owned(),
            Self::Sample(_) => "sample".to_owned(),
            Self::Merged => "merged".to_owned(),
        }
    }

    /// Whether it was found in a folder, and not named itself.
    pub(super) fn is_in_folder(&self) -> bool {
        matches!(self, Self::InFolder(_))
    }

    /// Whether it is still there after it has been read, which a pipe is not.
    pub(super) fn can_be_read_again(&self) -> bool {
        self.path()
            .is_some_and(|path| path.is_file() || path.is_dir())
    }

    /// What reading it opens, with `-` for standard input.
    pub(super) fn file(&self) -> Option<&Path> {
        match self {
            Self::Stdin => Some(Path::new("-")),
            _ => self.path(),
        }
    }

    /// The size of its files.
    pub(super) fn size_bytes(&self) -> u64 {
        let files = match self.path() {
            Some(path) if is_dataset(path) => Listing::parts(path).unwrap_or_default(),
            Some(path) => vec![path.to_owned()],
            None => Vec::new(),
        };
        files
            .iter()
            .filter_map(|file| file.metadata().ok())
            .map(|file| file.len())
            .sum()
    }

    pub(super) fn open(&self, options: &ReadOptions) -> Result<Source> {
        self.open_with(|path| TableFile::open(path, options))
    }

    /// Like [`Input::open`], and finds the SHA-256 of a file.
    pub(super) fn open_with_digest(&self, options: &ReadOptions) -> Result<Source> {
        self.open_with(|path| TableFile::open_with_digest(path, options))
    }

    fn open_with(&self, open_file: impl Fn(&Path) -> Result<TableFile>) -> Result<Source> {
        Ok(match self {
            Self::File(path) | Self::InFolder(path) => open_file(path)?.into(),
            Self::Stdin => open_file(Path::new("-"))?.into(),
            Self::Sample(table) => table.clone().into(),
            Self::Merged => Table::new().into(),
        })
    }
}

/// Inputs, and the files in their folders that are not tables.
#[derive(Default)]
pub(super) struct InputList {
    pub inputs: Vec<Input>,
    pub passed_over: Vec<PathBuf>,
}

impl InputList {
    /// Adds a file, `-`, or the tables in a folder.
    pub fn add(&mut self, path: &Path) -> Result<()> {
        if path == Path::new("-") {
            self.inputs.push(Input::Stdin);
        } else if path.is_dir() && !is_dataset(path) {
            let listing = Listing::of(path)?;
            if listing.tables.is_empty() {
                let folder = path.to_owned();
                return Err(JobError::NoTableInFolder { folder }.into());
            }
            self.inputs
                .extend(listing.tables.into_iter().map(Input::InFolder));
            self.passed_over.extend(listing.others);
        } else {
            self.inputs.push(Input::File(path.to_owned()));
        }
        Ok(())
    }

    /// Adds what the lines of the file `list` name. It may have blank lines and `#` comments.
    pub fn add_listed(&mut self, list: &Path) -> Result<()> {
        let text = read_list(list).map_err(|cause| Error::io("read the list", list, cause))?;

        let mut is_empty = true;
        // `find -print0` ends each name with a NUL.
        for line in text.split(|byte| matches!(byte, b'\n' | b'\r' | 0)) {
            let line = line.trim_ascii();
            let path = Path::new(OsStr::from_bytes(line));
            let is_comment = line.starts_with(b"#") && !path.exists();
            if !line.is_empty() && !is_comment {
                self.add(path)?;
                is_empty = false;
            }
        }

        if is_empty {
            let list = list.to_owned();
            return Err(JobError::EmptyList { list }.into());
        }
        Ok(())
    }
}

fn read_list(list: &Path) -> io::Result<Vec<u8>> {
    let file: Box<dyn Read> = if list == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(list)?)
    };
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(file);

    let mut text = Vec::new();
    decoded.take(MAX_LIST_BYTES + 1).read_to_end(&mut text)?;
    if text.len() as u64 > MAX_LIST_BYTES {
        return Err(io::Error::other("it is larger than the limit of 256 MiB"));
    }
    Ok(text)
}
