//! The plugins that are in `plugin_path` but not loaded. Only the names of their files are read.

use std::path::PathBuf;

use septum_core::{Error, ErrorDetail, ErrorKind};

use super::Registry;
use super::load::installed_files;

/// A file in `plugin_path` that a [`Registry`] has not loaded.
#[derive(Debug)]
pub struct UnloadedPlugin {
    /// Its bare name, for `plugins`.
    pub name: String,
    /// Its file.
    pub path: PathBuf,
    /// Another copy of the plugin, which is loaded or comes earlier in `plugin_path`.
    pub hidden_by: Option<PathBuf>,
}

impl Registry {
    /// The files in `plugin_path` that are not loaded.
    pub fn unloaded_plugins(&self) -> Vec<UnloadedPlugin> {
        let loaded_files = self.plugins().filter_map(|plugin| plugin.path());
        let mut seen: Vec<PathBuf> = loaded_files.flat_map(|path| path.canonicalize()).collect();

        let installed = installed_files(self.search_path());
        let mut unloaded = Vec::new();
        for (name, path) in &installed {
            let canonical = path.canonicalize().unwrap_or_else(|_| path.clone());
            if seen.contains(&canonical) {
                continue;
            }
            seen.push(canonical);

            let loaded = self.plugins().find(|plugin| plugin.name == *name);
            let first = installed.iter().find(|(other, _)| other == name);
            let earlier = first.map(|(_, first)| first).filter(|&first| first != path);
            unloaded.push(UnloadedPlugin {
                name: name.clone(),
                path: path.clone(),
                hidden_by: loaded.and_then(|plugin| plugin.path()).or(earlier).cloned(),
            });
        }
        unloaded
    }

    /// Adds the plugins that might have `name` to the error of not finding it.
    pub(crate) fn suggest_plugins(&self, name: &str, source: Error) -> Error {
        let unloaded = self.unloaded_plugins().into_iter();
        let loadable = unloaded.filter(|plugin| plugin.hidden_by.is_none());
        let mut names: Vec<String> = loadable.map(|plugin| plugin.name).collect();

        // A workflow or a short name does not say which plugin has it.
        let prefix = name.split_once('.').map_or(name, |(plugin, _)| plugin);
        if name.contains('.') || names.iter().any(|own| own == prefix) {
            // Cargo writes `_` for `-` in the name of a library.
            names.retain(|own| own.replace('-', "_") == prefix.replace('-', "_"));
        }
        if names.is_empty() {
            return source;
        }
        NotLoaded { source, names }.into()
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{source} (`plugin_path` has `{}`, which `plugins` does not name; try `--set plugins={}`)",
    names.join("` and `"),
    if let [only] = &names[..] { only } else { "NAME" }
)]
struct NotLoaded {
    source: Error,
    names: Vec<String>,
}

impl ErrorDetail for NotLoaded {
    fn kind(&self) -> ErrorKind {
        self.source.kind()
    }
}
