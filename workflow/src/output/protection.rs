//! The one place that decides what may be replaced.
//!
//! | what is there | is replaced |
//! |---|---|
//! | a file that the run reads, a write-protected file, a folder | never |
//! | a table that the workflow could read, with none of the columns that it makes | with `force` |
//! | the output of an input with another path and other contents | with `force` |
//! | another table than the sample gives, when no input was named | with `force` |
//! | another kind of file than the report, trace or plot that would replace it | with `force` |
//! | anything else | always |

use std::collections::{HashMap, HashSet};
use std::fs::{File, Metadata};
use std::io::{BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use rustix::io::Errno;
use septum_core::{Error, Result};
use septum_formats::{Listing, is_dataset};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::destination::{Destination, FileId, resolve};
use super::digest::digest_of_file;
use super::error::{Conflict, ProtectionError};
use crate::Schema;
use crate::files::{ReadOptions, Source};

/// How far into a text file its mark is looked for.
const MARK_SEARCH_BYTES: u64 = 1024;
/// The bits of a mode that let the owner, the group or others write.
const WRITE_BITS: u32 = 0o222;

/// What a command must not replace.
#[derive(Debug, Default)]
pub struct Protection {
    /// The files that the command reads, each with the path that it was named by.
    inputs: HashMap<FileId, PathBuf>,
    /// Resolved. A new file in one would be a part of its table.
    datasets: HashSet<PathBuf>,
    force: bool,
}

/// A kind of file that is no table, and how an old one is known.
#[derive(Debug, Clone, Copy)]
pub enum FileKind {
    /// A JSON object with these keys.
    Json {
        /// What a message calls it.
        name: &'static str,
        /// The keys.
        keys: &'static [&'static str],
    },
    /// A text file with this mark near its start.
    Text {
        /// What a message calls it.
        name: &'static str,
        /// The mark.
        mark: &'static str,
    },
}

impl FileKind {
    /// A plot.
    pub const SVG: Self = Self::Text {
        name: "SVG picture",
        mark: "<svg",
    };

    fn name(self) -> &'static str {
        let (Self::Json { name, .. } | Self::Text { name, .. }) = self;
        name
    }

    fn matches(self, file: File) -> bool {
        match self {
            Self::Json { keys, .. } => {
                let object =
                    serde_json::from_reader::<_, HashMap<String, IgnoredAny>>(BufReader::new(file));
                object.is_ok_and(|object| keys.iter().all(|key| object.contains_key(*key)))
            }
            Self::Text { mark, .. } => {
                let mut start = Vec::new();
                file.take(MARK_SEARCH_BYTES).read_to_end(&mut start).is_ok()
                    && String::from_utf8_lossy(&start).contains(mark)
            }
        }
    }
}

/// The input that some outputs were made of.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct InputIdentity {
    /// From the folder of the outputs, so that both may move together.
    pub path: String,
    pub sha256: Option<String>,
}

/// A table that is about to be written, as far as it tells an old output from a user's data.
pub(crate) struct NewTable<'a> {
    /// Whether a table with these columns is an output like this one.
    pub is_output: &'a dyn Fn(&Schema) -> bool,
    /// Whether the workflow could run on a table with these columns.
    pub could_read: &'a dyn Fn(&Schema) -> bool,
    pub read_options: &'a ReadOptions,
}

/// The file at `path`, if replacing it would lose anything.
fn file_to_lose(path: &Path) -> Result<Option<PathBuf>> {
    let has_contents = |file: &&Path| file.metadata().is_ok_and(|metadata| metadata.len() > 0);
    Ok(Destination::of(path)?
        .file()
        .filter(has_contents)
        .map(Path::to_owned))
}

impl Protection {
    /// `force` lifts the refusals that rest on what a file has in it.
    pub fn new(force: bool) -> Self {
        Self {
            force,
            ..Self::default()
        }
    }

    /// Adds a file or a dataset that the command reads, or what is behind standard input if the
    /// path is `-`.
    pub fn reads(&mut self, path: &Path) {
        if is_dataset(path) {
            self.datasets.extend(resolve(path));
            // Reading it will say what is wrong, if it cannot be listed.
            for part in Listing::parts(path).unwrap_or_default() {
                self.reads(&part);
            }
        }

        let id = if path == Path::new("-") {
            FileId::of_descriptor(std::io::stdin())
        } else {
            FileId::of_path(path)
        };
        if let Some(id) = id {
            self.inputs.insert(id, path.to_owned());
        }
    }

    /// Where `path` leads, unless nothing may ever be written there. A message calls the new file
    /// `what`.
    pub fn check(&self, path: &Path, what: &str) -> Result<Destination> {
        let destination = Destination::of(path)?;
        if let Some(input) = destination.id().and_then(|id| self.inputs.get(&id)) {
            let input = if input == Path::new("-") { path } else { input };
            return Err(Error::from(ProtectionError::IsInput {
                what: what.to_owned(),
                input: input.to_owned(),
            }));
        }
        if let Some(file) = destination.file() {
            self.check_file(file, path, what)?;
        }
        Ok(destination)
    }

    /// The part of [`Protection::check`] for a `path` that leads to the regular `file`.
    fn check_file(&self, file: &Path, path: &Path, what: &str) -> Result<(), ProtectionError> {
        let mut folders = file.ancestors().skip(1);
        if let Some(dataset) = folders.find(|folder| self.datasets.contains(*folder)) {
            return Err(ProtectionError::InsideDataset {
                what: what.to_owned(),
                dataset: dataset.to_owned(),
            });
        }

        let Ok(metadata) = file.metadata() else {
            return Ok(());
        };
        let what = what.to_owned();
        let path = path.to_owned();
        if metadata.is_dir() {
            return Err(ProtectionError::IsFolder { what, path });
        }
        if is_write_protected(file, &metadata) {
            return Err(ProtectionError::WriteProtected { what, path });
        }
        Ok(())
    }

    /// Refuses to put a file of this kind in the place of one of another.
    pub fn check_kind(&self, path: &Path, kind: FileKind) -> Result<()> {
        if let Some(file) = self.guarded_file(path)?
            && !File::open(&file).is_ok_and(|file| kind.matches(file))
        {
            let expected = kind.name();
            return Err(needs_force(path, Conflict::OtherKind { expected }));
        }
        Ok(())
    }

    /// Refuses, with `conflict`, to put a generated table in the place of a file that has another
    /// digest than `sha256`.
    pub(crate) fn check_sample(&self, path: &Path, sha256: &str, conflict: Conflict) -> Result<()> {
        if let Some(file) = self.guarded_file(path)?
            && !digest_of_file(&file).is_ok_and(|digest| digest == sha256)
        {
            return Err(needs_force(path, conflict));
        }
        Ok(())
    }

    /// Refuses to replace the output of the input `old` with that of another input.
    pub(crate) fn check_same_input(
        &self,
        path: &Path,
        old: &InputIdentity,
        new: &InputIdentity,
    ) -> Result<()> {
        let is_same = old.path == new.path || (old.sha256.is_some() && old.sha256 == new.sha256);
        if self.force || is_same || file_to_lose(path)?.is_none() {
            return Ok(());
        }
        let input = old.path.clone();
        Err(needs_force(path, Conflict::OtherInput { input }))
    }

    /// Refuses to replace what looks like an input of the workflow, and not like its output.
    pub(crate) fn check_table(&self, path: &Path, new: &NewTable<'_>) -> Result<()> {
        let Some(file) = self.guarded_file(path)? else {
            return Ok(());
        };
        let read_schema = |options: &ReadOptions| {
            let source = Source::open(&file, options).ok()?;
            Some(source.schema().clone())
        };

        // An output needs no options to be read, except for its size.
        let mut plain = ReadOptions::default();
        plain.max_size_bytes = plain.max_size_bytes.max(new.read_options.max_size_bytes);
        let as_output = read_schema(&plain);
        if as_output.as_ref().is_some_and(new.is_output) {
            return Ok(());
        }

        // An input may have its names only from the options.
        let as_input = if *new.read_options == plain {
            None
        } else {
            read_schema(new.read_options)
        };
        if as_output.iter().chain(&as_input).any(new.could_read) {
            return Err(needs_force(path, Conflict::LooksLikeInput));
        }
        Ok(())
    }

    /// The file at `path`, if its contents decide whether it may be replaced.
    fn guarded_file(&self, path: &Path) -> Result<Option<PathBuf>> {
        let file = file_to_lose(path)?;
        Ok(if self.force { None } else { file })
    }
}

fn is_write_protected(file: &Path, metadata: &Metadata) -> bool {
    let is_denied = rustix::fs::access(file, Access::WRITE_OK) == Err(Errno::ACCESS);
    // Root may write anything, so the mode counts too.
    is_denied || metadata.permissions().mode() & WRITE_BITS == 0
}

fn needs_force(path: &Path, conflict: Conflict) -> Error {
    let path = path.to_owned();
    ProtectionError::NeedsForce { path, conflict }.into()
}
