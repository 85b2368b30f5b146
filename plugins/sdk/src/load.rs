//! Plugins that a user names by path. Nothing else is ever searched.

use std::path::{Path, PathBuf};

use septum_core::{Error, Module, Result, bail};

use crate::Registry;
use crate::dynamic::Library;

enum Kind {
    Source,
    Library,
}

fn kind(path: &Path) -> Option<Kind> {
    match path.extension()?.to_str()? {
        "c" | "cpp" => Some(Kind::Source),
        "so" => Some(Kind::Library),
        _ => None,
    }
}

impl Registry {
    /// What is linked in, and the plugins that `options` name.
    pub fn configured(options: &septum_core::Options) -> Result<Self> {
        let mut registry = Self::linked()?;
        options
            .plugins
            .iter()
            .try_for_each(|plugin| registry.load(plugin))
            .map(|()| registry)
    }

    /// The shared libraries that were loaded.
    #[doc(hidden)]
    pub fn libraries(&self) -> &[PathBuf] {
        &self.libraries
    }

    /// Adds a kernel source or a shared library, or those directly in a folder. It is trusted code, which runs with the user's rights.
    pub fn load(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let unreadable = |cause| Error::io("read the plugin", path, cause);
        if path.metadata().map_err(unreadable)?.is_dir() {
            let entries = path
                .read_dir()
                .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            let mut files: Vec<PathBuf> = entries.map_err(unreadable)?;
            let is_hidden = |file: &Path| {
                file.file_name()
                    .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
            };
            files.retain(|file| kind(file).is_some() && file.is_file() && !is_hidden(file));
            if files.is_empty() {
                bail!(
                    Plugin,
                    "there is no plugin in the folder `{}`",
                    path.display()
                );
            }
            files.sort();
            return files.iter().try_for_each(|file| self.load(file));
        }
        match kind(path) {
            Some(Kind::Source) => self.add_module(Module::from_file(path)?),
            Some(Kind::Library) => {
                let Library { modules, stages } = Library::open(path)?;
                modules
                    .into_iter()
                    .try_for_each(|module| self.add_module(module))?;
                stages
                    .into_iter()
                    .try_for_each(|stage| self.stages.add(stage))?;
                self.libraries.push(path.to_owned());
                Ok(())
            }
            None => bail!(
                Plugin,
                "`{}` is no plugin: its name must end in `.c`, `.cpp` or `.so`",
                path.display()
            ),
        }
    }
}
