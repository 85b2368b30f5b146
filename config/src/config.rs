//! The result of merging the layers: the options, and where each value came from.

use std::path::PathBuf;

use figment::Figment;
use septum_core::{Options, Result};
use serde::Serialize;
use toml::Value;

use crate::error::ConfigError;

/// Options, and where each value came from.
#[derive(Debug, Clone)]
pub struct Config {
    options: Options,
    /// The values that were set, each with its origin.
    settings: Figment,
    files: Vec<PathBuf>,
}

/// One key of a [`Config`].
#[derive(Debug, Clone, Serialize)]
pub struct Entry {
    /// The key, with dots.
    pub key: String,
    value: Value,
    /// A file and line, a variable, a flag, or `default`.
    pub source: String,
}

const DEFAULT_SOURCE: &str = "default";

impl Entry {
    /// Its value, as a TOML file would have it.
    pub fn value(&self) -> String {
        self.value.to_string()
    }

    /// Whether no file, variable or flag has set it.
    pub fn is_default(&self) -> bool {
        self.source == DEFAULT_SOURCE
    }
}

impl Config {
    pub(crate) fn new(settings: Figment, files: Vec<PathBuf>) -> Result<Self> {
        let options = settings
            .extract()
            .map_err(|source| ConfigError::Merge { source })?;
        Ok(Self {
            options,
            settings,
            files,
        })
    }

    /// What a device is opened with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The configuration files that were read, in order and as they were named.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Every key that has a value, with that value and its source.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        if let Ok(root) = Value::try_from(&self.options) {
            self.collect_entries(&[], &root, &mut entries);
        }
        entries
    }

    fn collect_entries(&self, path: &[&str], value: &Value, entries: &mut Vec<Entry>) {
        let Value::Table(table) = value else {
            entries.push(Entry {
                key: path.join("."),
                value: value.clone(),
                source: self.origin(path).unwrap_or(DEFAULT_SOURCE).to_owned(),
            });
            return;
        };
        for (name, inner) in table {
            let inner_path = [path, &[name.as_str()]].concat();
            self.collect_entries(&inner_path, inner, entries);
        }
    }

    /// Where the key at `path` was set, if it was.
    fn origin(&self, path: &[&str]) -> Option<&str> {
        // figment's own look-up splits a key at every dot, also at those in a kernel's name.
        let root = self.settings.find_value("").ok()?;
        let mut value = &root;
        for &name in path {
            value = value.as_dict()?.get(name)?;
        }
        Some(&self.settings.get_metadata(value.tag())?.name)
    }
}
