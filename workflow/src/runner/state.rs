//! The file that lies beside an input's outputs. It says which input they were made of, what they
//! depend on, and what their own digests are.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::inputs::Input;
use super::names::InputFiles;
use crate::output::{InputIdentity, StagedFile, digest_of_file, resolve};

/// Version 1 lacks the fields that have defaults, and the fingerprint's part `program`.
const VERSION: u32 = 2;
/// No state file of septum's is larger.
const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct OutputState {
    version: u32,
    #[serde(default)]
    pub input: Option<InputIdentity>,
    #[serde(rename = "causes")]
    fingerprint: Fingerprint,
    /// The path of each table's file, from the folder of the first.
    #[serde(default)]
    files: Vec<String>,
    /// The digest of each table's file.
    pub outputs: Vec<String>,
    /// The digest of the picture.
    #[serde(default)]
    pub plot: Option<String>,
    pub rows: usize,
    pub counts: Vec<(String, usize)>,
}

impl OutputState {
    /// The state, to be stored at `path`, of outputs that are not written yet.
    pub fn new(
        path: &Path,
        input: &Input,
        sha256: Option<&str>,
        fingerprint: Fingerprint,
        tables: &[PathBuf],
    ) -> Self {
        let folder = output_folder(path);
        let input_path = match input.path() {
            Some(path) if input.can_be_read_again() => relative_path(path, &folder),
            _ => input.name(),
        };
        let files = tables.iter().map(|table| relative_path(table, &folder));

        Self {
            version: VERSION,
            input: Some(InputIdentity {
                path: input_path,
                sha256: sha256.map(str::to_owned),
            }),
            fingerprint,
            files: files.collect(),
            outputs: Vec::new(),
            plot: None,
            rows: 0,
            counts: Vec::new(),
        }
    }

    /// The state at `path`. One that cannot be read is as good as none.
    pub fn read(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        if !metadata.is_file() || metadata.len() > MAX_BYTES {
            return None;
        }
        serde_json::from_slice(&std::fs::read(path).ok()?).ok()
    }

    /// Whether `old` is about the same input file, but another job or other contents.
    pub fn supersedes(&self, old: &Self) -> bool {
        self.input_path() == old.input_path()
            && self.fingerprint.is_other_computation(&old.fingerprint)
    }

    fn input_path(&self) -> Option<&str> {
        self.input.as_ref().map(|input| input.path.as_str())
    }

    /// Whether the file at `path` is one of the outputs, as it was written.
    pub fn has_output(&self, path: &Path) -> bool {
        digest_of_file(path).is_ok_and(|digest| self.outputs.contains(&digest))
    }

    /// The tables of this state, which is stored at `path`, as far as it names them.
    pub fn tables(&self, path: &Path) -> Vec<PathBuf> {
        let folder = output_folder(path);
        self.files.iter().map(|file| folder.join(file)).collect()
    }

    /// What has changed since this state was stored, if a run would now store `new`.
    pub fn first_change<'a>(&self, new: &'a Self, files: &InputFiles) -> Option<&'a str> {
        if let Some(part) = new.fingerprint.first_change(&self.fingerprint) {
            return Some(part);
        }
        if self.version != VERSION || !self.has_whole_tables(files) {
            return Some("outputs");
        }
        match &files.plot {
            Some(path) if !self.has_plot(path) => Some("picture"),
            _ => None,
        }
    }

    fn has_whole_tables(&self, files: &InputFiles) -> bool {
        let tables = files.tables.iter().chain(&files.other_tables);
        let mut paths = files.state.iter().chain(tables);
        if paths.any(|path| StagedFile::is_unfinished(path)) {
            return false;
        }
        let digests = files.tables.iter().map(|path| digest_of_file(path).ok());
        digests.eq(self.outputs.iter().cloned().map(Some))
    }

    fn has_plot(&self, path: &Path) -> bool {
        digest_of_file(path).is_ok_and(|digest| self.plot == Some(digest))
    }
}

/// The folder of the outputs whose state is at `state`.
fn output_folder(state: &Path) -> PathBuf {
    let folder = state.parent().and_then(Path::parent).unwrap_or(state);
    resolve(&Path::new(".").join(folder)).unwrap_or_else(|_| folder.to_owned())
}

/// `path` as it is seen from `folder`. Its last part stays as it is, even if that is a link.
pub(super) fn relative_path(path: &Path, folder: &Path) -> String {
    let relative = || {
        let parent = resolve(&Path::new(".").join(path.parent()?)).ok()?;
        pathdiff::diff_paths(parent.join(path.file_name()?), folder)
    };
    let path = relative().unwrap_or_else(|| path.to_owned());
    path.to_string_lossy().into_owned()
}
