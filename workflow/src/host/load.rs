//! The files that an entry of `plugins` stands for. Nothing else is ever searched.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use septum_core::{Error, ErrorDetail, ErrorKind, Module, Result};

use crate::output::digest;

/// A file that can be loaded as a plugin.
pub(super) enum PluginFile {
    /// A kernel source.
    Source(PathBuf),
    /// A shared library.
    Library(PathBuf),
}

impl PluginFile {
    fn by_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "c" | "cpp" => Some(Self::Source(path.to_owned())),
            "so" => Some(Self::Library(path.to_owned())),
            _ => None,
        }
    }
}

/// The plugin at `path`, or those directly in that folder, in the order of their names.
pub(super) fn plugin_files(path: &Path) -> Result<Vec<PluginFile>> {
    let unreadable = |source: io::Error| Error::io("read the plugin", path, source);
    if !path.metadata().map_err(unreadable)?.is_dir() {
        return match PluginFile::by_extension(path) {
            Some(file) => Ok(vec![file]),
            None => Err(NoPlugin::UnknownExtension {
                path: path.to_owned(),
            }
            .into()),
        };
    }

    let paths = visible_files(path).map_err(unreadable)?;
    let files: Vec<PluginFile> = paths
        .iter()
        .filter_map(|path| PluginFile::by_extension(path))
        .collect();
    if files.is_empty() {
        return Err(NoPlugin::EmptyFolder {
            path: path.to_owned(),
        }
        .into());
    }
    Ok(files)
}

/// The module of a source that a stage has written. Its name follows from its text, so a device
/// compiles equal ones once.
pub(crate) fn generated_module(text: &str) -> Result<Arc<Module>> {
    const NAME_DIGITS: usize = 12;
    let plugin = format!("step_{:.NAME_DIGITS$}", digest(text));
    Ok(Arc::new(Module::from_text(&plugin, text)?))
}

fn visible_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && entry.path().is_file() {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

#[derive(Debug, thiserror::Error)]
enum NoPlugin {
    #[error("there is no plugin in the folder `{}`", path.display())]
    EmptyFolder { path: PathBuf },
    #[error("`{}` is no plugin: its name must end in `.c`, `.cpp` or `.so`", path.display())]
    UnknownExtension { path: PathBuf },
}

impl ErrorDetail for NoPlugin {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Plugin
    }
}
