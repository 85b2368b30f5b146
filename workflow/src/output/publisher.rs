//! Makes sets of files appear together, and makes that durable.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use septum_core::{Error, Result};

use super::destination::Destination;
use super::durable::{sync_file_systems, sync_folder};
use super::error::PublishError;
use super::staged::StagedFile;

/// Writes files whole. Clones share it, so that another thread can [stop](Publisher::stop) it.
#[derive(Debug, Clone, Default)]
pub struct Publisher {
    inner: Arc<PublisherInner>,
}

#[derive(Debug, Default)]
struct PublisherInner {
    writers: Mutex<Writers>,
    writers_changed: Condvar,
    /// The folders whose entries have changed since they were last synced.
    changed_folders: Mutex<BTreeSet<PathBuf>>,
    /// Files that were removed ahead of their replacement, which takes their mode.
    withdrawn: Mutex<HashMap<PathBuf, Metadata>>,
}

#[derive(Debug, Default)]
struct Writers {
    /// The sets with regular files that are begun, and neither published nor dropped.
    open_sets: usize,
    phase: Phase,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
enum Phase {
    #[default]
    Open,
    /// A new set waits, since the process is about to end and its error would only mislead.
    Stopping,
    Stopped,
}

/// Makes [`Publisher::stop`] wait until it is dropped.
struct OpenSet(Publisher);

impl Drop for OpenSet {
    fn drop(&mut self) {
        let inner = &self.0.inner;
        inner.writers.lock().open_sets -= 1;
        inner.writers_changed.notify_all();
    }
}

/// Files that belong together, while they are written.
pub(crate) struct FileSet {
    files: Vec<PendingFile>,
    /// The files of an earlier set, which are removed before these appear.
    pub replaces: Vec<PathBuf>,
    _open: Option<OpenSet>,
}

struct PendingFile {
    /// As the user wrote it.
    path: PathBuf,
    staged: StagedFile,
}

impl Publisher {
    /// A publisher that has written nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes one file. [`Publisher::sync`] then makes it durable.
    pub fn save(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let mut set = self.begin(&[path])?;
        set.write_bytes(0, bytes)?;
        self.publish_one(set)
    }

    /// Starts a file for each path, and makes their folders. It waits while another process writes
    /// any of them.
    pub(crate) fn begin(&self, paths: &[&Path]) -> Result<FileSet> {
        let destinations = paths
            .iter()
            .map(|path| Destination::of(path))
            .collect::<Result<Vec<_>>>()?;

        // A stop does not wait for a pipe, which nobody may ever read.
        let has_regular_file = destinations.iter().any(|own| own.file().is_some());
        let open = has_regular_file.then(|| self.open_set()).transpose()?;

        // All processes lock in one order, so that none waits for another that waits for it.
        let mut lock_order: Vec<usize> = (0..paths.len()).collect();
        lock_order.sort_by_key(|&index| &destinations[index]);
        let mut files = BTreeMap::new();
        for index in lock_order {
            let path = paths[index].to_owned();
            let staged = self
                .create(&destinations[index])
                .map_err(|cause| Error::io("write", &path, cause))?;
            files.insert(index, PendingFile { path, staged });
        }

        Ok(FileSet {
            files: files.into_values().collect(),
            replaces: Vec::new(),
            _open: open,
        })
    }

    fn open_set(&self) -> Result<OpenSet> {
        let mut writers = self.inner.writers.lock();
        let is_stopping = |writers: &mut Writers| writers.phase == Phase::Stopping;
        self.inner
            .writers_changed
            .wait_while(&mut writers, is_stopping);
        if writers.phase == Phase::Stopped {
            return Err(PublishError::Stopped.into());
        }
        writers.open_sets += 1;
        Ok(OpenSet(self.clone()))
    }

    fn create(&self, destination: &Destination) -> io::Result<StagedFile> {
        let Some(file) = destination.file() else {
            return StagedFile::create(destination, None);
        };
        if let Some(folder) = file.parent().filter(|folder| !folder.is_dir()) {
            for new_folder in folder.ancestors().take_while(|folder| !folder.exists()) {
                self.note_change(new_folder);
            }
            fs::create_dir_all(folder)?;
        }

        let withdrawn = self.inner.withdrawn.lock().remove(file);
        StagedFile::create(destination, withdrawn)
    }

    /// Gets the bytes of all `sets` to the disk, and then moves each set's files to their places.
    /// It returns an outcome for each set.
    pub(crate) fn publish(&self, sets: Vec<FileSet>) -> Vec<Result<()>> {
        let files = sets.iter().flat_map(|set| &set.files);
        let regular_files: Vec<_> = files
            .filter_map(|file| file.staged.regular_file())
            .collect();
        let is_synced = sync_file_systems(&regular_files);

        let publish_set = |set: FileSet| {
            if is_synced {
                self.move_to_places(set)
            } else {
                self.publish_one(set)
            }
        };
        sets.into_iter().map(publish_set).collect()
    }

    /// Like [`Publisher::publish`], for a set that has no company.
    pub(crate) fn publish_one(&self, set: FileSet) -> Result<()> {
        set.sync_each_file()?;
        self.move_to_places(set)
    }

    /// Removes what the set replaces, and then renames its files in order.
    fn move_to_places(&self, mut set: FileSet) -> Result<()> {
        for file in &set.replaces {
            self.remove(file)?;
        }
        for PendingFile { path, staged } in &mut set.files {
            staged
                .publish()
                .map_err(|cause| Error::io("write", path, cause))?;
            if let Some(target) = staged.target() {
                self.note_change(target);
            }
        }
        Ok(())
    }

    /// Removes the regular file that `path` leads to now, though its replacement comes later.
    pub(crate) fn withdraw(&self, path: &Path) -> Result<()> {
        let Destination::File(file) = Destination::of(path)? else {
            return Ok(());
        };
        if let Ok(metadata) = file.metadata() {
            self.remove(&file)?;
            self.inner.withdrawn.lock().insert(file, metadata);
        }
        Ok(())
    }

    /// Removes a file, if it is there.
    fn remove(&self, file: &Path) -> Result<()> {
        match fs::remove_file(file) {
            Ok(()) => self.note_change(file),
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(Error::io("remove", file, cause)),
        }
        Ok(())
    }

    /// Notes that a file or a folder has been added to its folder, or removed from it.
    fn note_change(&self, entry: &Path) {
        if let Some(folder) = entry.parent() {
            self.inner.changed_folders.lock().insert(folder.to_owned());
        }
    }

    /// Gets the names of all published files to the disk, with one call for each folder.
    pub fn sync(&self) -> Result<()> {
        let mut folders = self.inner.changed_folders.lock();
        while let Some(folder) = folders.pop_first() {
            sync_folder(&folder).map_err(|cause| Error::io("write", &folder, cause))?;
        }
        Ok(())
    }

    /// Waits for the files that are being written, syncs, and calls `last`, which may end the
    /// process. No more files are started.
    pub fn stop(&self, last: impl FnOnce(Result<()>)) {
        let inner = &self.inner;
        let mut writers = inner.writers.lock();
        writers.phase = Phase::Stopping;
        inner
            .writers_changed
            .wait_while(&mut writers, |writers| writers.open_sets > 0);

        last(self.sync());
        writers.phase = Phase::Stopped;
        inner.writers_changed.notify_all();
    }
}

impl FileSet {
    /// Waits until no other process is still publishing a set whose first file is the same.
    pub fn wait_for_last_writer(&self) {
        if let Some(first) = self.files.first() {
            first.staged.wait_for_last_writer();
        }
    }

    /// Writes the file at `index`, and returns its SHA-256.
    pub fn write(
        &mut self,
        index: usize,
        fill: impl FnOnce(&mut StagedFile) -> Result<()>,
    ) -> Result<String> {
        let PendingFile { path, staged } = &mut self.files[index];
        let name_file = |error: Error| {
            if path == Path::new("-") {
                error.context("cannot write to standard output")
            } else {
                error.context(format_args!("cannot write `{}`", path.display()))
            }
        };

        fill(staged).map_err(name_file)?;
        staged.finish().map_err(write_error).map_err(name_file)
    }

    /// Like [`FileSet::write`], for contents that are in memory.
    pub fn write_bytes(&mut self, index: usize, bytes: &[u8]) -> Result<String> {
        self.write(index, |out| out.write_all(bytes).map_err(write_error))
    }

    fn sync_each_file(&self) -> Result<()> {
        for PendingFile { path, staged } in &self.files {
            if let Some(file) = staged.regular_file() {
                file.sync_data()
                    .map_err(|cause| Error::io("write", path, cause))?;
            }
        }
        Ok(())
    }
}

fn write_error(source: io::Error) -> Error {
    PublishError::Write { source }.into()
}
