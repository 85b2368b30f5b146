//! Layered configuration for septum: the defaults, then files, then `SEPTUM_*` variables, then single keys.
//!
//! ```
//! use septum_config::Layers;
//!
//! let config = Layers::new().file("cuda")?.set("rtc.mode=always")?.build()?;
//! assert_eq!(config.options().backend.names(), ["cuda"]);
//! # Ok::<(), septum_core::Error>(())
//! ```

#![forbid(unsafe_code)]

mod file;
mod setting;

use std::ffi::OsString;
use std::path::Path;

use figment::Figment;
use septum_core::text::TextFile;
use septum_core::{Error, ErrorKind, Options, Result, bail};
use serde::Serialize;

use crate::setting::Setting;

const PREFIX: &str = "SEPTUM_";
/// Names the files to read when none is given.
const FILES_VARIABLE: &str = "SEPTUM_CONFIG";

/// The built-in profiles, by name. [`Layers::file`] takes such a name where no file has it.
pub const PROFILES: &[(&str, &str)] = &[
    ("check", include_str!("../profiles/check.toml")),
    ("cpu", include_str!("../profiles/cpu.toml")),
    ("cuda", include_str!("../profiles/cuda.toml")),
    ("debug", include_str!("../profiles/debug.toml")),
    ("opencl", include_str!("../profiles/opencl.toml")),
];

/// Sources of settings, of which each one wins over those before it. Each key is checked as it is added.
#[derive(Debug, Clone, Default)]
pub struct Layers(Figment);

impl Layers {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The usual layers of a program: `files`, or if there are none those in `SEPTUM_CONFIG`, and then the variables.
    pub fn usual<P: AsRef<Path>>(files: &[P]) -> Result<Self> {
        let mut layers = files.iter().try_fold(Self::new(), Self::file)?;
        if let Some(paths) = std::env::var_os(FILES_VARIABLE).filter(|_| files.is_empty()) {
            let mut paths =
                std::env::split_paths(&paths).filter(|path| !path.as_os_str().is_empty());
            layers = paths
                .try_fold(layers, Self::file)
                .map_err(|error| error.context(FILES_VARIABLE))?;
        }
        layers.variables(std::env::vars_os())
    }

    /// Adds a TOML file, or a built-in profile. Relative paths in a file start at its folder.
    pub fn file(self, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        match PROFILES
            .iter()
            .find(|(name, _)| path == Path::new(name) && !path.is_file())
        {
            Some((name, text)) => self.text(&format!("profile {name}"), text),
            None => Ok(self.merge(file::settings(&TextFile::read(path)?)?)),
        }
    }

    /// Adds a TOML text, which messages call `name`.
    pub fn text(self, name: &str, text: &str) -> Result<Self> {
        Ok(self.merge(file::settings(&TextFile::new(name, text))?))
    }

    /// Adds the variables whose names start with `SEPTUM_`. `__` nests, and an empty one counts as not set.
    pub fn variables(
        self,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self> {
        let mut variables: Vec<_> = variables.into_iter().collect();
        variables.sort();
        variables.iter().try_fold(self, |layers, (name, value)| {
            let name = name.to_string_lossy();
            let Some(key) = name
                .strip_prefix(PREFIX)
                .filter(|_| name != FILES_VARIABLE && !value.is_empty())
            else {
                return Ok(layers);
            };
            let Some(value) = value.to_str() else {
                bail!(Config, "{name}: the value is not UTF-8")
            };
            layers.set_key(&key.to_lowercase().replace("__", "."), value, &name)
        })
    }

    /// Adds one `KEY=VALUE`, with dots in the key. The value needs no quotes.
    pub fn set(self, assignment: &str) -> Result<Self> {
        let Some((key, value)) = assignment.split_once('=') else {
            bail!(
                Config,
                "`{assignment}` is not KEY=VALUE, such as `rtc.mode=always`"
            );
        };
        self.set_key(key, value, "--set")
    }

    /// Adds one key, and says where it is from.
    pub fn set_key(self, key: &str, value: &str, source: &str) -> Result<Self> {
        Ok(self.merge([Setting::from_text(key, value, source)?]))
    }

    fn merge(self, settings: impl IntoIterator<Item = Setting>) -> Self {
        Self(settings.into_iter().fold(self.0, Figment::merge))
    }

    /// The settings that result.
    pub fn build(self) -> Result<Config> {
        let options = self
            .0
            .extract()
            .map_err(|cause| Error::new(ErrorKind::Config, cause.to_string()))?;
        Ok(Config {
            options,
            layers: self.0,
        })
    }
}

/// Options, and where each value came from.
#[derive(Debug, Clone)]
pub struct Config {
    options: Options,
    layers: Figment,
}

/// One key of a [`Config`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// The key, with dots.
    pub key: String,
    value: toml::Value,
    /// A file and line, a variable, a flag, or `default`.
    pub source: String,
}

impl Entry {
    /// Its value, as a TOML file would have it.
    pub fn value(&self) -> String {
        self.value.to_string()
    }
}

impl Config {
    /// What a device is opened with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Every key, with its value and source.
    pub fn entries(&self) -> Vec<Entry> {
        let given = self.layers.find_value("").ok();
        let entry = |(path, value): (Vec<String>, toml::Value)| {
            let given = given.as_ref().and_then(|root| {
                path.iter()
                    .try_fold(root, |table, key| table.as_dict()?.get(key))
            });
            let source = given.and_then(|value| self.layers.get_metadata(value.tag()));
            Entry {
                key: path.join("."),
                value,
                source: source.map_or("default", |source| &source.name).to_owned(),
            }
        };
        setting::leaves(&self.options)
            .into_iter()
            .map(entry)
            .collect()
    }
}
