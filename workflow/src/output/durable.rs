//! Gets files and their names to the disk, with as few waits for it as possible.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// For fewer files, a sync of each costs less than one that takes other programs' files along.
const MIN_GROUP_FILES: usize = 8;

/// The magic numbers of the file systems on which `syncfs` makes every file durable. On a network's
/// or one in user space, it may return before the server has the bytes.
const LOCAL_FILE_SYSTEMS: [u32; 5] = [
    0x0000_ef53, // ext4
    0x5846_5342, // XFS
    0x9123_683e, // Btrfs
    0x794c_7630, // overlayfs
    0x0102_1994, // tmpfs
];

/// Tries to make many files durable with one call for each file system, and returns whether that
/// has worked. If not, the caller syncs each file, which also finds the one that an error is about.
pub(super) fn sync_file_systems(files: &[&File]) -> bool {
    if files.len() < MIN_GROUP_FILES {
        return false;
    }

    // `syncfs` reports the errors since its file was opened, so the earliest one is kept.
    let mut first_on_device = HashMap::new();
    for &file in files {
        let Ok(metadata) = file.metadata() else {
            return false;
        };
        first_on_device.entry(metadata.dev()).or_insert(file);
    }
    first_on_device.values().all(|file| {
        let is_local = rustix::fs::fstatfs(file)
            .is_ok_and(|system| LOCAL_FILE_SYSTEMS.contains(&(system.f_type as u32)));
        is_local && rustix::fs::syncfs(file).is_ok()
    })
}

pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    // A folder may be writable and not readable.
    let Ok(handle) = File::open(folder) else {
        return Ok(());
    };
    match handle.sync_all().map_err(|cause| (cause.kind(), cause)) {
        // Some file systems do not sync folders.
        Ok(()) | Err((ErrorKind::InvalidInput | ErrorKind::Unsupported, _)) => Ok(()),
        Err((_, cause)) => Err(cause),
    }
}
