//! The sources of settings, in the order in which they override each other.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use figment::Figment;
use septum_core::Result;

use crate::config::Config;
use crate::error::ConfigError;
use crate::setting::Setting;
use crate::text_file::TextFile;
use crate::variable::FILES_VARIABLE;
use crate::{file, variable};

/// The built-in profiles, by name. [`Layers::file`] takes such a name where no file has it.
pub const PROFILES: &[(&str, &str)] = &[
    ("check", include_str!("../profiles/check.toml")),
    ("cpu", include_str!("../profiles/cpu.toml")),
    ("cuda", include_str!("../profiles/cuda.toml")),
    ("debug", include_str!("../profiles/debug.toml")),
    ("hip", include_str!("../profiles/hip.toml")),
    ("opencl", include_str!("../profiles/opencl.toml")),
];

/// The contents of the built-in profile that `path` names, unless a file has that name.
fn profile(path: &Path) -> Option<&'static str> {
    let (_, contents) = PROFILES.iter().find(|(name, _)| path == Path::new(name))?;
    (!path.is_file()).then_some(contents)
}

/// Sources of settings, of which each one wins over those before it. Each key is checked as it is
/// added.
#[derive(Debug, Clone, Default)]
pub struct Layers {
    settings: Figment,
    files: Vec<PathBuf>,
}

impl Layers {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The usual layers of a program: the files in `SEPTUM_CONFIG`, `files`, and the variables.
    ///
    /// A file among `files` replaces those in `SEPTUM_CONFIG`. A built-in profile goes on top of
    /// them, so that choosing a backend does not drop a site's limits.
    pub fn usual<P: AsRef<Path>>(files: &[P]) -> Result<Self> {
        let mut layers = Self::new();

        let only_profiles = files.iter().all(|path| profile(path.as_ref()).is_some());
        if only_profiles && let Some(paths) = std::env::var_os(FILES_VARIABLE) {
            for path in std::env::split_paths(&paths) {
                if !path.as_os_str().is_empty() {
                    layers = layers
                        .file(path)
                        .map_err(|error| error.context(FILES_VARIABLE))?;
                }
            }
        }

        for path in files {
            layers = layers.file(path)?;
        }
        layers.variables(std::env::vars_os())
    }

    /// Adds a TOML file, or a built-in profile. Relative paths in a file start at its folder.
    pub fn file(mut self, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if let Some(contents) = profile(path) {
            return self.text(&format!("profile {}", path.display()), contents);
        }
        self.files.push(path.to_owned());
        self.add_file(&TextFile::read(path)?)
    }

    /// Adds a string of TOML, which messages call `name`.
    pub fn text(self, name: &str, text: &str) -> Result<Self> {
        self.add_file(&TextFile::new(name, text))
    }

    fn add_file(mut self, file: &TextFile) -> Result<Self> {
        for setting in file::settings(file)? {
            self.settings = self.settings.merge(setting);
        }
        Ok(self)
    }

    /// Adds the variables whose names start with `SEPTUM_`. `__` nests, and an empty one counts as
    /// not set.
    ///
    /// Module systems set variables such as `SEPTUM_ROOT`, so one that names no key is ignored.
    /// It is an error only if it looks like a misspelt key.
    pub fn variables(
        mut self,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self> {
        // The environment's order must not decide which value wins, or which error is reported.
        let mut variables: Vec<_> = variables.into_iter().collect();
        variables.sort();

        for (name, value) in variables {
            if value.is_empty() {
                continue;
            }
            let name = name.to_string_lossy();
            let Some(key) = variable::key(&name)? else {
                continue;
            };
            let Some(value) = value.to_str() else {
                let variable = name.into_owned();
                return Err(ConfigError::VariableNotUtf8 { variable }.into());
            };
            self = self.set_key(&key, value, &name)?;
        }
        Ok(self)
    }

    /// Adds one `KEY=VALUE`, with dots in the key. The value needs no quotes.
    pub fn set(self, assignment: &str) -> Result<Self> {
        let Some((key, value)) = assignment.split_once('=') else {
            let assignment = assignment.to_owned();
            return Err(ConfigError::NotAnAssignment { assignment }.into());
        };
        self.set_key(key, value, "--set")
    }

    /// Adds one key. Messages and [`Config::entries`] say that it comes from `source`.
    pub fn set_key(mut self, key: &str, value: &str, source: &str) -> Result<Self> {
        self.settings = self.settings.merge(Setting::parse(key, value, source)?);
        Ok(self)
    }

    /// Like [`Layers::set_key`], unless a layer has the key already.
    pub fn set_default(mut self, key: &str, value: &str, source: &str) -> Result<Self> {
        self.settings = self.settings.join(Setting::parse(key, value, source)?);
        Ok(self)
    }

    /// Merges the layers.
    pub fn build(self) -> Result<Config> {
        Config::new(self.settings, self.files)
    }
}
