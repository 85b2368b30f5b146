//! Where a path leads, once links and dots are followed.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use septum_core::{Error, Result};

const STDOUT: RawFd = 1;
const STDERR: RawFd = 2;
/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// What writing to a path writes to.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Destination {
    /// A regular file, which may not exist yet, by a path with no links or dots. It is replaced
    /// whole.
    File(PathBuf),
    /// A device or a pipe, which is written in place.
    Device(PathBuf),
    /// One of the process's own descriptors. It is written in place, after what others wrote to it.
    Descriptor(RawFd),
}

/// What all names of one regular file have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub fn of(metadata: &Metadata) -> Option<Self> {
        if !metadata.is_file() {
            return None;
        }
        Some(Self {
            device: metadata.dev(),
            inode: metadata.ino(),
        })
    }

    pub fn of_path(path: &Path) -> Option<Self> {
        Self::of(&path.metadata().ok()?)
    }

    pub fn of_descriptor(descriptor: impl AsFd) -> Option<Self> {
        let file = File::from(descriptor.as_fd().try_clone_to_owned().ok()?);
        Self::of(&file.metadata().ok()?)
    }
}

impl Destination {
    /// Where `path` leads. `-` is standard output.
    pub fn of(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Descriptor(STDOUT));
        }
        let resolved = resolve(path).map_err(|cause| Error::io("write", path, cause))?;
        if let Some(descriptor) = own_descriptor(&resolved) {
            return Ok(Self::Descriptor(descriptor));
        }
        let Ok(metadata) = resolved.metadata() else {
            return Ok(Self::File(resolved));
        };

        // A file behind standard output or error is written in place. If a job's log were replaced,
        // it would lose all that was written to it, and all that still will be.
        Ok(match FileId::of(&metadata) {
            None if metadata.is_dir() => Self::File(resolved),
            None => Self::Device(resolved),
            id if id == FileId::of_descriptor(io::stdout()) => Self::Descriptor(STDOUT),
            id if id == FileId::of_descriptor(io::stderr()) => Self::Descriptor(STDERR),
            Some(_) => Self::File(resolved),
        })
    }

    /// The path, if this is a regular file.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            _ => None,
        }
    }

    /// Whether any number of outputs may go here.
    pub(crate) fn is_null_device(&self) -> bool {
        matches!(self, Self::Device(path) if path == Path::new("/dev/null"))
    }

    /// The regular file that is there now.
    pub(super) fn id(&self) -> Option<FileId> {
        match self {
            Self::File(path) => FileId::of_path(path),
            Self::Device(_) => None,
            Self::Descriptor(descriptor) => {
                FileId::of(&duplicate(*descriptor).ok()?.metadata().ok()?)
            }
        }
    }
}

/// The same open file, and so the same position in it.
#[expect(unsafe_code)]
pub(super) fn duplicate(descriptor: RawFd) -> io::Result<File> {
    // SAFETY: the number is not -1, and it is only duplicated. If it is not open, that fails.
    let borrowed = unsafe { BorrowedFd::borrow_raw(descriptor) };
    borrowed.try_clone_to_owned().map(File::from)
}

/// The number N of a resolved path `/proc/PID/fd/N` that is this process's.
fn own_descriptor(path: &Path) -> Option<RawFd> {
    let folder = path
        .parent()
        .filter(|folder| is_descriptor_folder(folder))?;
    let number: u16 = path.file_name()?.to_str()?.parse().ok()?;
    let own_folder = Path::new("/proc/self").canonicalize().ok()?;
    folder.starts_with(own_folder).then_some(number.into())
}

fn is_descriptor_folder(folder: &Path) -> bool {
    folder.starts_with("/proc") && folder.ends_with("fd")
}

/// The absolute path with links and dots followed. Its end need not exist, nor what a link points
/// to.
pub(crate) fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        match follow_first_link(&path) {
            Followed::NoLink(resolved) => return Ok(resolved),
            Followed::Link(next) => path = next,
        }
    }
    Err(io::Error::other("its links lead in a circle"))
}

enum Followed {
    /// The path has no link, and this is it without dots.
    NoLink(PathBuf),
    /// The path with its first link replaced by the link's target.
    Link(PathBuf),
}

fn follow_first_link(path: &Path) -> Followed {
    let mut resolved = PathBuf::new();
    let mut components = path.components();
    while let Some(component) = components.next() {
        if component == Component::ParentDir {
            resolved.pop();
            continue;
        }

        let next = resolved.join(component);
        let rest = components.as_path();
        // Such a link stands for an open file, which may have no path.
        let is_descriptor = is_descriptor_folder(&resolved) && rest.as_os_str().is_empty();
        match next.read_link() {
            Ok(target) if !is_descriptor => {
                let target = resolved.join(target);
                return Followed::Link(target.components().chain(components).collect());
            }
            _ => resolved = next,
        }
    }
    Followed::NoLink(resolved)
}
