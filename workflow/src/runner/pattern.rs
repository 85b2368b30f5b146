//! Paths with the placeholders `{dir}`, `{stem}`, `{table}` and `{shard}`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use septum_core::{Error, Result};

use super::error::JobError;
use super::inputs::Input;
use crate::side_tables::InputPlace;

const PLACEHOLDERS: [&str; 4] = ["{dir}", "{stem}", "{table}", "{shard}"];

/// A path that may have placeholders.
pub(super) struct Pattern {
    pub path: PathBuf,
}

impl Pattern {
    /// Rejects a misspelt placeholder.
    pub fn new(path: &Path) -> Result<Self> {
        let mut rest = path.to_string_lossy().into_owned();
        for placeholder in PLACEHOLDERS {
            rest = rest.replace(placeholder, "");
        }

        if let Some((_, after_brace)) = rest.split_once('{')
            && let Some((name, _)) = after_brace.split_once('}')
            && !is_in_folder_with_brace(path)
        {
            return Err(Error::from(JobError::UnknownPlaceholder {
                name: name.to_owned(),
                path: path.to_owned(),
                known: &PLACEHOLDERS,
            }));
        }
        Ok(Self {
            path: path.to_owned(),
        })
    }

    /// Replaces the placeholders in one pass, so that a name which looks like one stays as it is.
    pub fn expand(&self, input: &Input, table: &str, shard: usize) -> PathBuf {
        let InputPlace { folder, stem } = input_place(input);
        let shard = shard.to_string();
        // In the order of `PLACEHOLDERS`.
        let values: [&OsStr; 4] = [folder.as_ref(), &stem, table.as_ref(), shard.as_ref()];

        let mut rest = self.path.as_os_str().as_bytes();
        let mut expanded = OsString::new();
        while !rest.is_empty() {
            let found = PLACEHOLDERS
                .iter()
                .position(|placeholder| rest.starts_with(placeholder.as_bytes()));
            if let Some(index) = found {
                expanded.push(values[index]);
                rest = &rest[PLACEHOLDERS[index].len()..];
            } else {
                expanded.push(OsStr::from_bytes(&rest[..1]));
                rest = &rest[1..];
            }
        }
        expanded.into()
    }
}

/// Whether the braces in `path` may just be a part of an existing folder's name.
fn is_in_folder_with_brace(path: &Path) -> bool {
    path.parent()
        .is_some_and(|folder| folder.is_dir() && folder.to_string_lossy().contains('{'))
}

pub(super) fn has_placeholder(path: &Path) -> bool {
    let path = path.to_string_lossy();
    PLACEHOLDERS
        .iter()
        .any(|placeholder| path.contains(placeholder))
}

/// What `{dir}` and `{stem}` stand for.
pub(super) fn input_place(input: &Input) -> InputPlace<'_> {
    match input.path() {
        Some(path) => InputPlace::of_file(path),
        None => InputPlace {
            folder: Path::new("."),
            stem: input.name().into(),
        },
    }
}
