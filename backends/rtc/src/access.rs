//! Who may read and write stored code, and whose code is loaded. Whoever can change an entry can
//! run code as the user who loads it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

const WRITABLE_BY_ALL: u32 = 0o002;
const WRITABLE_BY_GROUP: u32 = 0o020;
const READABLE_BY_GROUP_AND_ALL: u32 = 0o044;
const READ_WRITE_BY_OWNER: u32 = 0o600;
const ROOT_UID: u32 = 0;

/// The rules for a folder of stored code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// It is filled and read without the user asking, so by default nobody else may write to it.
    Cache,
    /// It is made to be passed on, and the user who names it trusts it as they would a plugin.
    Bundle,
}

impl Access {
    /// The mode of a new folder, before the umask.
    pub fn folder_mode(self) -> u32 {
        match self {
            Self::Cache => 0o700,
            Self::Bundle => 0o755,
        }
    }

    /// Checks that the code in `file` may be loaded.
    pub fn check_entry(self, file: &Metadata, folder: &Metadata) -> Result<(), AccessError> {
        if is_world_writable(file) {
            return Err(AccessError::WorldWritable);
        }
        if self == Self::Bundle {
            return Ok(());
        }

        if file.mode() & WRITABLE_BY_GROUP != 0 {
            return Err(AccessError::GroupWritable);
        }
        // The folder's owner is trusted so that a site can fill a cache for its users.
        let trusted_owners = [rustix::process::geteuid().as_raw(), folder.uid(), ROOT_UID];
        if !trusted_owners.contains(&file.uid()) {
            return Err(AccessError::OtherOwner);
        }
        Ok(())
    }
}

/// The mode of a new file: those who may read its folder may read it, and only its owner writes.
pub(crate) fn file_mode(folder: &Metadata) -> u32 {
    READ_WRITE_BY_OWNER | (folder.mode() & READABLE_BY_GROUP_AND_ALL)
}

pub(crate) fn is_world_writable(metadata: &Metadata) -> bool {
    metadata.mode() & WRITABLE_BY_ALL != 0
}

/// Why the code in a file is not trusted.
#[derive(Debug, thiserror::Error)]
pub(crate) enum AccessError {
    #[error("any user can write to it")]
    WorldWritable,
    #[error("its group can write to it")]
    GroupWritable,
    #[error("it belongs to another user")]
    OtherOwner,
}
