//! A folder of compiled units: the disk cache, or a bundle.
//!
//! Nothing is ever locked. An entry appears by rename and is checked when read, so jobs that share the folder can at
//! worst compile the same unit twice.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use septum_core::options::{self, ByteSize};
use septum_core::{Error, Result, bail};

use crate::entry::Entry;
use crate::key::{Key, Request};

/// Quotas count files as well as bytes.
const MAX_ENTRIES: usize = 2000;
const MAX_ENTRY_BYTES: u64 = 1 << 30;
const PARTIAL_PREFIX: &str = ".septum-partial-";
/// An entry's time of last use is kept to within this, and a partial file this old has lost its writer.
const HOUR: Duration = Duration::from_secs(3600);
const WRITABLE_BY_ALL: u32 = 0o002;

/// A folder of compiled code.
#[derive(Debug, Clone)]
pub struct Cache {
    folder: PathBuf,
}

/// A file in a [`Cache`].
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Listed {
    /// The file's name.
    pub file: String,
    /// Its size.
    pub size_bytes: u64,
    /// How long ago it was last used, to within an hour.
    pub idle_seconds: u64,
    /// The kernels in it.
    pub unit: String,
    /// The constants that were folded in.
    pub constants: Vec<String>,
    /// The kind of device: `cpu`, `cuda` or `opencl`.
    pub target: String,
    /// The architecture.
    pub arch: String,
    /// What is wrong with it, if anything. The fields about its contents are then empty.
    pub damage: Option<String>,
}

struct Stored {
    name: String,
    size_bytes: u64,
    idle: Duration,
}

impl Cache {
    /// The cache that `[rtc.cache]` names. The folder need not exist.
    pub fn configured(options: &options::Cache) -> Result<Self> {
        let folder = septum_core::text::expand_home(&options.dir);
        if folder.starts_with("~") {
            bail!(
                Io,
                "there is no home folder for `{}`; set `rtc.cache.dir`",
                options.dir.display()
            );
        }
        Ok(Self::at(folder))
    }

    pub(crate) fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Its folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Refuses a folder in which a stranger could plant code.
    pub(crate) fn check_private(&self) -> Result<()> {
        if self
            .folder
            .metadata()
            .is_ok_and(|folder| folder.mode() & WRITABLE_BY_ALL != 0)
        {
            bail!(
                Io,
                "any user can write to `{}`, so no code is loaded from it; use `chmod o-w`",
                self.folder.display()
            );
        }
        Ok(())
    }

    /// The entry of this name, if there is one, or why it cannot be used.
    pub(crate) fn read(&self, name: &str) -> Result<Option<Entry>, String> {
        let path = self.folder.join(name);
        // An error here is a miss: the file may have just been evicted, or the server may have had a bad moment.
        let Ok(metadata) = path.metadata() else {
            return Ok(None);
        };
        if !metadata.is_file()
            || metadata.len() > MAX_ENTRY_BYTES
            || metadata.mode() & WRITABLE_BY_ALL != 0
        {
            return Err(
                "it is not a plain file of a likely size that only its owners can write".to_owned(),
            );
        }
        let mut bytes = Vec::new();
        match File::open(&path).and_then(|mut file| file.read_to_end(&mut bytes)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other.map_err(|cause| cause.to_string())?,
        };
        let entry = Entry::decode(&bytes)?;
        if entry.header.key.file_name() == name {
            Ok(Some(entry))
        } else {
            Err("it holds other code than its name says".to_owned())
        }
    }

    /// Notes that an entry was used, if the folder lets us.
    pub(crate) fn touch(&self, name: &str) {
        let Ok(file) = File::open(self.folder.join(name)) else {
            return;
        };
        if file
            .metadata()
            .is_ok_and(|metadata| idle_time(&metadata) > HOUR)
        {
            let _ = file.set_modified(SystemTime::now());
        }
    }

    pub(crate) fn write(&self, entry: &Entry) -> Result<()> {
        self.write_file(&entry.header.key.file_name(), &entry.encode())
    }

    pub(crate) fn write_file(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let write = || -> io::Result<()> {
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o775)
                .create(&self.folder)?;
            let readable = fs::Permissions::from_mode(0o644);
            let create = |path: &Path| {
                File::options()
                    .write(true)
                    .create_new(true)
                    .mode(readable.mode())
                    .open(path)
            };
            let mut partial = tempfile::Builder::new()
                .prefix(PARTIAL_PREFIX)
                .rand_bytes(16)
                .make_in(&self.folder, create)?;
            partial.write_all(bytes)?;
            partial
                .persist(self.folder.join(name))
                .map(drop)
                .map_err(|error| error.error)
        };
        write().map_err(|cause| Error::io("write to", &self.folder, cause))
    }

    /// The names of the entries for `request`, whatever they were compiled with and for.
    pub(crate) fn names_for(&self, request: &Request) -> Vec<String> {
        let prefix = request.prefix();
        self.names(|name| name.starts_with(&prefix) && Key::is_file_name(name))
            .unwrap_or_default()
    }

    /// Every whole entry.
    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry> {
        self.names(Key::is_file_name)
            .unwrap_or_default()
            .into_iter()
            .filter_map(|name| self.read(&name).ok().flatten())
    }

    fn names(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        let files = match fs::read_dir(&self.folder) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files.map_err(|cause| Error::io("list", &self.folder, cause))?,
        };
        let mut names: Vec<String> = files
            .filter_map(|file| file.ok()?.file_name().into_string().ok())
            .filter(|name| is_wanted(name))
            .collect();
        names.sort();
        Ok(names)
    }

    /// The files with these names, the one used last first.
    fn stored(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Stored>> {
        let describe = |name: String| {
            let metadata = self.folder.join(&name).symlink_metadata().ok()?;
            Some(Stored {
                name,
                size_bytes: metadata.len(),
                idle: idle_time(&metadata),
            })
        };
        let mut stored: Vec<Stored> = self
            .names(is_wanted)?
            .into_iter()
            .filter_map(describe)
            .collect();
        stored.sort_by_key(|file| file.idle);
        Ok(stored)
    }

    /// Reads and checks every entry. The one used last comes first.
    pub fn list(&self) -> Result<Vec<Listed>> {
        let list = |file: Stored| {
            let (header, damage) = match self.read(&file.name) {
                Ok(entry) => (Some(entry?.header), None),
                Err(damage) => (None, Some(damage)),
            };
            let (unit, constants, target, arch) = header
                .map(|h| {
                    (
                        h.unit,
                        h.key.request.constants,
                        h.key.request.target,
                        h.key.arch,
                    )
                })
                .unwrap_or_default();
            Some(Listed {
                file: file.name,
                size_bytes: file.size_bytes,
                idle_seconds: file.idle.as_secs(),
                unit,
                constants,
                target,
                arch,
                damage,
            })
        };
        Ok(self
            .stored(Key::is_file_name)?
            .into_iter()
            .filter_map(list)
            .collect())
    }

    /// Removes the entries used longest ago until the rest fit `max_size`, and what killed writers left.
    /// It touches no other files. Gives the number of entries removed.
    pub fn prune(&self, max_size: ByteSize) -> Result<usize> {
        for partial in self
            .stored(|name| name.starts_with(PARTIAL_PREFIX))?
            .iter()
            .filter(|file| file.idle > HOUR)
        {
            self.remove(&partial.name)?;
        }
        let (mut total_bytes, mut removed) = (0, 0);
        for (index, file) in self.stored(Key::is_file_name)?.iter().enumerate() {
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
        let damaged: Vec<Listed> = self
            .list()?
            .into_iter()
            .filter(|listed| listed.damage.is_some())
            .collect();
        damaged
            .iter()
            .try_for_each(|listed| self.remove(&listed.file))
            .map(|()| damaged.len())
    }

    fn remove(&self, name: &str) -> Result<()> {
        let path = self.folder.join(name);
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                Err(Error::io("remove", &path, cause))
            }
            _ => Ok(()),
        }
    }
}

fn idle_time(metadata: &fs::Metadata) -> Duration {
    metadata
        .modified()
        .ok()
        .and_then(|time| time.elapsed().ok())
        .unwrap_or_default()
}
