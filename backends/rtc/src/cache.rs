//! A folder of compiled units: the disk cache, or a bundle.
//!
//! Nothing is ever locked. An entry appears by rename and is checked when read, so jobs that share
//! the folder can at worst compile the same unit twice.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use septum_core::options::{self, ByteSize};
use septum_core::{Error, ErrorDetail, ErrorKind, Result};

use crate::access::{self, Access, AccessError};
use crate::entry::{DecodeError, Entry};
use crate::key::{Key, Request};

/// Quotas count files as well as bytes.
const MAX_ENTRIES: usize = 2000;
const MAX_ENTRY_BYTES: u64 = 1 << 30;

/// An entry's time of last use is its modification time, which is updated at most this often.
const TOUCH_INTERVAL: Duration = Duration::from_secs(3600);

/// How the name of a file starts while it is being written.
const PARTIAL_PREFIX: &str = ".septum-partial-";
const PARTIAL_RANDOM_CHARS: usize = 16;
/// A partial file that is older than this has lost its writer.
const PARTIAL_MAX_AGE: Duration = Duration::from_secs(3600);

/// A folder of compiled code, as `septum cache` lists and prunes it.
///
/// A [`Registry`](crate::Registry) fills it. Any number of processes may use one at the same time.
///
/// ```no_run
/// let options = septum_core::Options::default().rtc.cache;
/// let cache = septum_rtc::Cache::configured(&options)?;
/// for entry in cache.list()? {
///     println!("{} for {}: {} bytes", entry.unit, entry.arch, entry.size_bytes);
/// }
/// cache.prune(options.max_size)?;
/// # Ok::<(), septum_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Cache {
    folder: PathBuf,
    access: Access,
}

/// An entry of a [`Cache`], as [`Cache::list`] describes it.
#[derive(Debug, Clone, Default, serde::Serialize)]
pub struct Listed {
    /// The file's name.
    pub file: String,
    /// Its size.
    pub size_bytes: u64,
    /// How long ago it was last used, to within an hour.
    pub idle_seconds: u64,
    /// The name of the source or the kernel that was compiled.
    pub unit: String,
    /// The constants that were compiled in, each as `name=value`.
    pub constants: Vec<String>,
    /// The kind of device: `cpu`, `cuda` or `opencl`.
    pub target: String,
    /// The architecture.
    pub arch: String,
    /// What is wrong with it, if anything. The fields about its contents are then empty.
    pub damage: Option<String>,
}

/// What is known of a file without opening it.
struct FileInfo {
    name: String,
    size_bytes: u64,
    idle_time: Duration,
}

impl Cache {
    /// The cache that `[rtc.cache]` names. The folder need not exist.
    pub fn configured(options: &options::Cache) -> Result<Self> {
        let folder = options::expand_home(&options.dir);
        if folder.starts_with("~") {
            let folder = options.dir.clone();
            return Err(FolderError::NoHome { folder }.into());
        }
        Ok(Self {
            folder,
            access: Access::Cache,
        })
    }

    /// The entries of the bundle in `folder`.
    pub(crate) fn bundle(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            access: Access::Bundle,
        }
    }

    /// Its folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Reads and checks every entry. The most recently used comes first.
    pub fn list(&self) -> Result<Vec<Listed>> {
        let mut list = Vec::new();
        for file in self.files_by_last_use(Key::is_file_name)? {
            let mut listed = Listed {
                file: file.name,
                size_bytes: file.size_bytes,
                idle_seconds: file.idle_time.as_secs(),
                ..Listed::default()
            };
            match self.read(&listed.file) {
                Ok(Some(Entry { header, .. })) => {
                    listed.unit = header.unit;
                    listed.constants = header.key.request.constants;
                    listed.target = header.key.request.target;
                    listed.arch = header.key.arch;
                }
                // Another process has just removed it.
                Ok(None) => continue,
                Err(error) => listed.damage = Some(error.to_string()),
            }
            list.push(listed);
        }
        Ok(list)
    }

    /// Removes the least recently used entries until the rest fit `max_size`, and gives the number
    /// removed. It also removes the partial files of killed writers, but no other files.
    pub fn prune(&self, max_size: ByteSize) -> Result<usize> {
        for partial in self.files_by_last_use(|name| name.starts_with(PARTIAL_PREFIX))? {
            if partial.idle_time > PARTIAL_MAX_AGE {
                self.remove(&partial.name)?;
            }
        }

        let files = self.files_by_last_use(Key::is_file_name)?;
        let mut total_bytes = 0;
        let mut removed = 0;
        for (index, file) in files.iter().enumerate() {
            // An empty file counts as one byte, so that a limit of zero removes it too.
            total_bytes += file.size_bytes.max(1);
            if index >= MAX_ENTRIES || total_bytes > max_size.0 {
                self.remove(&file.name)?;
                removed += 1;
            }
        }
        Ok(removed)
    }

    /// Removes the entries that are damaged, and gives their number.
    pub fn remove_damaged(&self) -> Result<usize> {
        let mut removed = 0;
        for listed in self.list()? {
            if listed.damage.is_some() {
                self.remove(&listed.file)?;
                removed += 1;
            }
        }
        Ok(removed)
    }

    /// Refuses a folder in which any user could plant code.
    pub(crate) fn check_private(&self) -> Result<()> {
        if let Ok(metadata) = self.folder.metadata()
            && access::is_world_writable(&metadata)
        {
            let folder = self.folder.clone();
            return Err(FolderError::WorldWritable { folder }.into());
        }
        Ok(())
    }

    /// The entry with the file name `name`, if there is one.
    pub(crate) fn read(&self, name: &str) -> Result<Option<Entry>, EntryError> {
        let path = self.folder.join(name);
        // An error here is a miss: the file may have just been evicted, or a network file system
        // may have failed for a moment.
        let Ok(metadata) = path.metadata() else {
            return Ok(None);
        };
        // Opening a named pipe would block.
        if !metadata.is_file() || metadata.len() > MAX_ENTRY_BYTES {
            return Err(EntryError::NotPlainFile);
        }

        let bytes = match self.read_trusted(&path) {
            Ok(bytes) => bytes,
            Err(EntryError::Io(error)) if error.kind() == io::ErrorKind::NotFound => {
                return Ok(None);
            }
            Err(error) => return Err(error),
        };

        let entry = Entry::decode(&bytes)?;
        if entry.header.key.file_name() != name {
            return Err(EntryError::WrongName);
        }
        Ok(Some(entry))
    }

    fn read_trusted(&self, path: &Path) -> Result<Vec<u8>, EntryError> {
        let mut file = File::open(path)?;
        // Check the open file and not the path, which may lead to another file by now.
        self.access
            .check_entry(&file.metadata()?, &self.folder.metadata()?)?;

        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Every entry that can be read.
    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry> {
        self.file_names(Key::is_file_name)
            .unwrap_or_default()
            .into_iter()
            .filter_map(|name| self.read(&name).ok().flatten())
    }

    /// The file names of the entries for `request`, of any architecture and compiler.
    pub(crate) fn file_names_for(&self, request: &Request) -> Vec<String> {
        let prefix = request.file_prefix();
        self.file_names(|name| name.starts_with(&prefix) && Key::is_file_name(name))
            .unwrap_or_default()
    }

    /// Notes that an entry was used. In a read-only folder this does nothing.
    pub(crate) fn touch(&self, name: &str) {
        if let Ok(file) = File::open(self.folder.join(name))
            && let Ok(metadata) = file.metadata()
            && idle_time(&metadata) > TOUCH_INTERVAL
        {
            let _ = file.set_modified(SystemTime::now());
        }
    }

    pub(crate) fn write(&self, entry: &Entry) -> Result<()> {
        self.write_file(&entry.header.key.file_name(), &entry.encode())
    }

    /// Creates or replaces a file in one step, and creates the folder if it is missing.
    pub(crate) fn write_file(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.write_and_rename(name, bytes)
            .map_err(|source| Error::io("write to", &self.folder, source))
    }

    fn write_and_rename(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(self.access.folder_mode())
            .create(&self.folder)?;

        let mode = access::file_mode(&self.folder.metadata()?);
        let mut open_options = File::options();
        open_options.write(true).create_new(true).mode(mode);
        let mut partial = tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .rand_bytes(PARTIAL_RANDOM_CHARS)
            .make_in(&self.folder, |path| open_options.open(path))?;

        partial.write_all(bytes)?;
        partial.persist(self.folder.join(name))?;
        Ok(())
    }

    fn remove(&self, name: &str) -> Result<()> {
        let path = self.folder.join(name);
        match fs::remove_file(&path) {
            Ok(()) => Ok(()),
            // Another process was first.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => Err(Error::io("remove", &path, error)),
        }
    }

    /// The wanted names in the folder, sorted. A missing folder has none.
    fn file_names(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        let files = match fs::read_dir(&self.folder) {
            Ok(files) => files,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            Err(error) => return Err(Error::io("list", &self.folder, error)),
        };
        let mut names: Vec<String> = files
            .filter_map(|file| file.ok()?.file_name().into_string().ok())
            .filter(|name| is_wanted(name))
            .collect();
        names.sort();
        Ok(names)
    }

    /// The files with wanted names. The most recently used comes first.
    fn files_by_last_use(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<FileInfo>> {
        let mut files = Vec::new();
        for name in self.file_names(is_wanted)? {
            if let Ok(metadata) = self.folder.join(&name).symlink_metadata() {
                files.push(FileInfo {
                    name,
                    size_bytes: metadata.len(),
                    idle_time: idle_time(&metadata),
                });
            }
        }
        files.sort_by_key(|file| file.idle_time);
        Ok(files)
    }
}

/// The time since a file was modified, or zero if that is unknown or in the future.
fn idle_time(metadata: &fs::Metadata) -> Duration {
    match metadata.modified() {
        Ok(modified) => modified.elapsed().unwrap_or_default(),
        Err(_) => Duration::ZERO,
    }
}

/// A folder that cannot hold stored code.
#[derive(Debug, thiserror::Error)]
enum FolderError {
    #[error("there is no home folder for `{folder}`; set `rtc.cache.dir`")]
    NoHome { folder: PathBuf },
    #[error("any user can write to `{folder}`, so no code is loaded from it; use `chmod o-w`")]
    WorldWritable { folder: PathBuf },
}

impl ErrorDetail for FolderError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Io
    }
}

/// Why a file with an entry's name cannot be used. It is reported, but never fails a run.
#[derive(Debug, thiserror::Error)]
pub(crate) enum EntryError {
    #[error("it is not a plain file of a likely size")]
    NotPlainFile,
    #[error("it holds other code than its name says")]
    WrongName,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Access(#[from] AccessError),
    #[error(transparent)]
    Decode(#[from] DecodeError),
}
