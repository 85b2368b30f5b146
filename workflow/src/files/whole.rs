//! Files that appear whole or not at all.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use septum_core::{Error, Result};
use sha2::{Digest, Sha256};

/// A file that is written beside its place, and moved there when it is whole. Dropping it removes what was written.
///
/// The name beside it is always `.NAME.partial`, so what a killed process left is cleared by the next try. A device or
/// a pipe is written directly.
pub struct WholeFile {
    path: PathBuf,
    /// Where the bytes are now, and where they will go once links are followed.
    staged: Option<(PathBuf, PathBuf)>,
    out: BufWriter<File>,
    hasher: Sha256,
}

/// A file that is whole and on the disk, and not yet in its place.
#[must_use]
pub struct Finished(WholeFile);

impl WholeFile {
    /// Starts a file, and makes its folder if need be.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (file, staged) = Self::open(path).map_err(|cause| Error::io("write", path, cause))?;
        Ok(Self {
            path: path.to_owned(),
            staged,
            out: BufWriter::with_capacity(1 << 16, file),
            hasher: Sha256::new(),
        })
    }

    fn open(path: &Path) -> io::Result<(File, Option<(PathBuf, PathBuf)>)> {
        let existing = path.metadata().ok();
        if existing
            .as_ref()
            .is_some_and(|existing| !existing.is_file())
        {
            return Ok((File::options().write(true).open(path)?, None));
        }
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let name = target
            .file_name()
            .ok_or_else(|| io::Error::other("the path names no file"))?;
        let partial = target.with_file_name(OsString::from_iter([
            ".".as_ref(),
            name,
            ".partial".as_ref(),
        ]));
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        // In a folder that others can write, a link here could lead anywhere.
        if partial.is_symlink() {
            fs::remove_file(&partial)?;
        }
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&partial)?;
        // Some network file systems have no locks; that is no reason to fail.
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) || !partial.exists() {
            return Err(io::Error::other("another process is writing it"));
        }
        file.set_len(0)?;
        existing.map_or(Ok(()), |existing| {
            file.set_permissions(existing.permissions())
        })?;
        Ok((file, Some((partial, target))))
    }

    /// Writes a whole file at once.
    pub fn save(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        let mut file = Self::create(&path)?;
        file.write_all(bytes)
            .map_err(|cause| Error::io("write", path.as_ref(), cause))?;
        file.finish()?.publish()
    }

    /// Gets all bytes to the disk. This is where a full disk shows, so finish all files before publishing one.
    pub fn finish(mut self) -> Result<Finished> {
        let synced = self.out.flush().and_then(|()| {
            if self.staged.is_some() {
                self.out.get_ref().sync_data()
            } else {
                Ok(())
            }
        });
        synced.map_err(|cause| Error::io("write", &self.path, cause))?;
        Ok(Finished(self))
    }
}

impl Finished {
    /// The SHA-256 of the bytes, in hexadecimal.
    pub fn digest(&self) -> String {
        super::raw::hex(self.0.hasher.clone())
    }

    /// Moves the file to its place.
    pub fn publish(mut self) -> Result<()> {
        if let Some((partial, target)) = &self.0.staged {
            fs::rename(partial, target).map_err(|cause| Error::io("write", &self.0.path, cause))?;
        }
        self.0.staged = None;
        Ok(())
    }
}

impl Write for WholeFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out
            .write(bytes)
            .inspect(|&written| self.hasher.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl Drop for WholeFile {
    fn drop(&mut self) {
        if let Some((partial, _)) = &self.staged {
            // The error that led here matters more than this one.
            let _ = fs::remove_file(partial);
        }
    }
}
