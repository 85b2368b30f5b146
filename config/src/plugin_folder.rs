//! Which of a folder's files are plugins.

use std::io;
use std::path::{Path, PathBuf};

const PLUGIN_EXTENSIONS: [&str; 3] = ["c", "cpp", "so"];

/// The kernel sources and shared libraries directly in `folder`, in the order of their names.
pub fn plugins_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let path = entry.path();
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let has_extension = |extension: &&str| path.extension() == Some(extension.as_ref());
        if !is_hidden && PLUGIN_EXTENSIONS.iter().any(has_extension) && path.is_file() {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// Whether `path` is a folder with a plugin in it.
pub fn has_plugins(path: &Path) -> bool {
    plugins_in(path).is_ok_and(|files| !files.is_empty())
}
