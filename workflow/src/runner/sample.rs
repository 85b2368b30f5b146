//! The table that a workflow's generator makes.

use std::path::Path;

use septum_core::{Device, Result};
use septum_sdk::Table;

use crate::files::{self, FileType};
use crate::output::{Conflict, Protection, Publisher};

/// The seed of the sample that a workflow runs on when it has no input.
pub const SAMPLE_SEED: u64 = 1;

/// Writes a generated table to `path`. Unless `protection` forces it, a file that differs stays.
pub fn save_sample(
    table: &Table,
    path: &Path,
    file_type: FileType,
    device: &Device,
    protection: &Protection,
    publisher: &Publisher,
) -> Result<()> {
    protection.check(path, "the sample")?;

    let mut set = publisher.begin(&[path])?;
    let sha256 = set.write(0, |out| files::write(table, file_type, out, device))?;
    protection.check_sample(path, &sha256, Conflict::DiffersFromSample)?;
    publisher.publish_one(set)?;
    publisher.sync()
}
