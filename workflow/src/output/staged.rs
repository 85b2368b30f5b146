//! A file that is written beside its place, and moved there when it is whole.
//!
//! The name beside it is always `.NAME.partial`, so the next run clears what a killed one left.
//! Whoever has the lock on the file *that has this name* may write it, and others wait. A lock dies
//! with its holder, so a file that can be locked and still has the name is a leftover.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use sha2::{Digest, Sha256};

use super::destination::{Destination, FileId, duplicate};

const BUFFER_BYTES: usize = 1 << 16;
const OWNER_ONLY: u32 = 0o600;
const EVERYONE: u32 = 0o666;
const GROUP_BITS: u32 = 0o070;
const PERMISSION_BITS: u32 = 0o777;

/// Dropping it removes what was written. A device or a descriptor is written in place.
pub(crate) struct StagedFile {
    /// Where the bytes are until they are published.
    partial: Option<PathBuf>,
    target: Option<PathBuf>,
    /// The file that was at the target, whose owner and mode this one takes.
    replaced: Option<Metadata>,
    out: BufWriter<RawFile>,
    hasher: Sha256,
}

/// The open file below the buffer.
struct RawFile {
    file: File,
    is_descriptor: bool,
}

impl Write for RawFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.file.write(bytes) {
            // A reader such as `head` may leave early.
            Err(cause) if cause.kind() == ErrorKind::BrokenPipe && self.is_descriptor => {
                Ok(bytes.len())
            }
            outcome => outcome,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl StagedFile {
    /// Starts a file in a folder that exists. It waits while another process writes the same one.
    /// `removed` describes a file that was there, and has been removed already.
    pub fn create(destination: &Destination, removed: Option<Metadata>) -> io::Result<Self> {
        let replaced = destination
            .file()
            .and_then(|target| target.metadata().ok())
            .or(removed);

        let mut partial = None;
        let file = match destination {
            Destination::Descriptor(descriptor) => duplicate(*descriptor)?,
            Destination::Device(path) => File::options().append(true).open(path)?,
            Destination::File(target) => {
                // Nobody may open it who could not open the file that it replaces.
                let mode = if replaced.is_some() {
                    OWNER_ONLY
                } else {
                    EVERYONE
                };
                let created = create_partial(target, mode)?;
                partial = Some(created.path);
                created.file
            }
        };

        let raw = RawFile {
            file,
            is_descriptor: matches!(destination, Destination::Descriptor(_)),
        };
        Ok(Self {
            partial,
            replaced,
            target: destination.file().map(Path::to_owned),
            out: BufWriter::with_capacity(BUFFER_BYTES, raw),
            hasher: Sha256::new(),
        })
    }

    /// Whether a process is writing `target`, or was killed while it did.
    pub fn is_unfinished(target: &Path) -> bool {
        partial_name(target).symlink_metadata().is_ok()
    }

    /// Removes what a killed process left beside `target`. It never waits, since the caller holds
    /// locks.
    pub fn remove_leftover(target: &Path) -> io::Result<()> {
        let partial = partial_name(target);
        match open_to_lock(&partial) {
            Ok(file) if file.try_lock().is_ok() && has_name(&file, &partial)? => {
                remove_if_there(&partial)
            }
            _ => Ok(()),
        }
    }

    /// Waits until the process that last published this file has dropped it.
    pub fn wait_for_last_writer(&self) {
        if let Some(target) = &self.target
            && let Ok(published) = open_to_lock(target)
        {
            // Without locks there is nothing to wait for.
            let _ = published.lock();
        }
    }

    /// The file that this one will replace.
    pub fn target(&self) -> Option<&Path> {
        self.target.as_deref()
    }

    /// The open file, unless it is a device or a descriptor.
    pub fn regular_file(&self) -> Option<&File> {
        self.target.as_ref().map(|_| &self.out.get_ref().file)
    }

    /// Writes the last bytes, and gives the SHA-256 of all. They are not durable yet.
    pub fn finish(&mut self) -> io::Result<String> {
        self.out.flush()?;
        if let Some(old) = &self.replaced {
            copy_access(old, &self.out.get_ref().file)?;
        }
        Ok(hex::encode(self.hasher.clone().finalize()))
    }

    /// Moves the finished file to its place. It stays locked until it is dropped.
    pub fn publish(&mut self) -> io::Result<()> {
        if let (Some(partial), Some(target)) = (&self.partial, &self.target) {
            fs::rename(partial, target)?;
            self.partial = None;
        }
        Ok(())
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        if let Some(partial) = &self.partial {
            // The error that led here matters more than this one.
            let _ = fs::remove_file(partial);
        }
    }
}

fn partial_name(target: &Path) -> PathBuf {
    let name = target.file_name().unwrap_or_default();
    target.with_file_name(OsString::from_iter([
        ".".as_ref(),
        name,
        ".partial".as_ref(),
    ]))
}

/// Opens a file without following a link or waiting for a pipe. NFS locks only what is open for
/// writing.
fn open_to_lock(path: &Path) -> io::Result<File> {
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    let mut options = File::options();
    options.read(true).custom_flags(flags);
    match options.write(true).open(path) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => options.write(false).open(path),
        outcome => outcome,
    }
}

/// Whether `path` still names the open `file`.
fn has_name(file: &File, path: &Path) -> io::Result<bool> {
    let named = path.symlink_metadata().ok();
    Ok(named.as_ref().and_then(FileId::of) == FileId::of(&file.metadata()?))
}

fn remove_if_there(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// The file that holds the bytes until they are published.
struct PartialFile {
    file: File,
    path: PathBuf,
}

/// The file that has a partial file's name.
struct Opened {
    file: File,
    /// Otherwise it is that of another process, which is still writing or was killed.
    is_new: bool,
}

/// A new, locked file beside `target`.
fn create_partial(target: &Path, mode: u32) -> io::Result<PartialFile> {
    let path = partial_name(target);
    loop {
        let Opened { file, is_new } = create_or_open(&path, mode)?;
        match file.lock() {
            Ok(()) => {}
            Err(cause) if cause.kind() == ErrorKind::Interrupted && !is_new => continue,
            // Some network file systems have no locks. A unique name keeps the file whole there.
            Err(_) => {
                remove_if_there(&path)?;
                return create_unique(&path, mode);
            }
        }

        // While this process waited for the lock, another may have published or removed the file.
        if !has_name(&file, &path)? {
            continue;
        }
        if is_new {
            return Ok(PartialFile { file, path });
        }
        // It is a leftover.
        remove_if_there(&path)?;
    }
}

fn create_or_open(path: &Path, mode: u32) -> io::Result<Opened> {
    loop {
        let mut options = File::options();
        match options.write(true).create_new(true).mode(mode).open(path) {
            Ok(file) => return Ok(Opened { file, is_new: true }),
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
            Err(cause) => return Err(cause),
        }

        // In a folder that others can write, a link here could lead anywhere.
        if path.symlink_metadata().is_ok_and(|other| !other.is_file()) {
            remove_if_there(path)?;
            continue;
        }
        match open_to_lock(path) {
            Ok(file) => {
                return Ok(Opened {
                    file,
                    is_new: false,
                });
            }
            // Its writer has just published it.
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(cause),
        }
    }
}

fn create_unique(partial: &Path, mode: u32) -> io::Result<PartialFile> {
    let file = tempfile::Builder::new()
        .prefix(".")
        .suffix(partial.file_name().unwrap_or_default())
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(partial.parent().unwrap_or(partial))?;
    let (file, path) = file.keep()?;
    Ok(PartialFile { file, path })
}

/// Gives `file` the owner, group and mode of the `old` one, as far as this process may.
fn copy_access(old: &Metadata, file: &File) -> io::Result<()> {
    let new = file.metadata()?;
    let mut mode = old.mode() & PERMISSION_BITS;
    if new.uid() != old.uid() {
        // Only root can. For anyone else the file is now theirs, as a new one would be.
        let _ = fchown(file, Some(old.uid()), None);
    }
    if new.gid() != old.gid() && fchown(file, None, Some(old.gid())).is_err() {
        mode &= !GROUP_BITS;
    }
    if new.mode() & PERMISSION_BITS == mode {
        return Ok(());
    }
    file.set_permissions(Permissions::from_mode(mode))
}
