//! The files that an entry of `plugins` stands for. Only `plugin_path` is ever searched.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use septum_config::{has_plugins, plugins_in};
use septum_core::options::{expand_home, is_bare_plugin_name};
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

/// The plugins that an entry stands for. A bare name is looked for in `search_path`, and failing that
/// is a folder.
pub(super) fn plugin_files(entry: &Path, search_path: &[PathBuf]) -> Result<Vec<PluginFile>> {
    if !is_bare_plugin_name(entry) {
        return files_at(entry);
    }

    let name = entry.display().to_string();
    for folder in search_path {
        for file_name in file_names(&name) {
            let path = expand_home(folder).join(file_name);
            if path.is_file() {
                return files_at(&path);
            }
        }
    }
    if entry.is_file() || has_plugins(entry) {
        return files_at(entry);
    }
    let folders = search_path.to_vec();
    Err(NoPlugin::NotInPath { name, folders }.into())
}

/// The files that a bare name may stand for, in the order in which they are tried.
fn file_names(name: &str) -> [String; 3] {
    [
        format!("lib{name}.so"),
        format!("{name}.c"),
        format!("{name}.cpp"),
    ]
}

/// The bare name and the path of each plugin in `search_path`. Of those with one name, the first is
/// the one that the name stands for. No file is opened.
pub(super) fn installed_files(search_path: &[PathBuf]) -> Vec<(String, PathBuf)> {
    let mut installed = Vec::new();
    for folder in search_path {
        let folder = expand_home(folder);
        let paths = plugins_in(&folder).unwrap_or_default();
        let names: BTreeSet<&str> = paths.iter().filter_map(|path| bare_name(path)).collect();
        for name in names {
            let files = file_names(name).map(|file_name| folder.join(file_name));
            let present = files.into_iter().filter(|path| paths.contains(path));
            installed.extend(present.map(|path| (name.to_owned(), path)));
        }
    }
    installed
}

fn bare_name(path: &Path) -> Option<&str> {
    let stem = path.file_stem()?.to_str()?;
    match PluginFile::by_extension(path)? {
        PluginFile::Source(_) => Some(stem),
        PluginFile::Library(_) => stem.strip_prefix("lib"),
    }
}

/// The plugin at `path`, or those directly in that folder, in the order of their names.
fn files_at(path: &Path) -> Result<Vec<PluginFile>> {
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

    let paths = plugins_in(path).map_err(unreadable)?;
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

#[derive(Debug, thiserror::Error)]
enum NoPlugin {
    #[error("there is no plugin in the folder `{}`", path.display())]
    EmptyFolder { path: PathBuf },
    #[error("`{}` is no plugin: its name must end in `.c`, `.cpp` or `.so`", path.display())]
    UnknownExtension { path: PathBuf },
    #[error(
        "there is no plugin `{name}`: no `lib{name}.so`, `{name}.c` or `{name}.cpp` is in \
         `plugin_path`, {}{}",
        describe_folders(folders),
        if name.contains([',', ':', ' ']) { "; write a list as `[\"a\", \"b\"]`" } else { "" }
    )]
    NotInPath { name: String, folders: Vec<PathBuf> },
}

fn describe_folders(folders: &[PathBuf]) -> String {
    if folders.is_empty() {
        return "which is empty".to_owned();
    }
    let quoted: Vec<String> = folders
        .iter()
        .map(|folder| format!("`{}`", folder.display()))
        .collect();
    format!("which has {}", quoted.join(", "))
}

impl ErrorDetail for NoPlugin {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Plugin
    }
}
