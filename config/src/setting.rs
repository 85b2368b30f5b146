//! One key with its value and its origin. Each is checked alone, so that an error can name exactly
//! where it was typed.

use std::path::Path;

use figment::providers::Serialized;
use figment::value::{Dict, Map};
use figment::{Metadata, Profile, Provider};
use septum_core::{Options, Result};
use toml::{Table, Value};

use crate::error::ConfigError;
use crate::keys::{self, BACKENDS, NESTING_HINT, VARIABLE_PREFIX};

/// The keys whose values are lists of paths.
const PATH_LISTS: [&str; 3] = ["plugins", "plugin_path", "rtc.bundles"];

/// A valid value of a known key.
#[derive(Debug)]
pub(crate) struct Setting {
    /// The tables that lead to the key, and then its own name.
    path: Vec<String>,
    value: Value,
    /// A file and a line, a variable, or a flag.
    origin: String,
}

impl Setting {
    pub fn new(mut path: Vec<String>, value: Value, origin: &str) -> Result<Self> {
        keys::join_map_entry(&mut path);
        let setting = Self {
            path,
            value,
            origin: origin.to_owned(),
        };
        setting.check_key()?;
        setting.check_value()?;
        Ok(setting)
    }

    /// A setting from a flag or a variable. Such a value has no type of its own, so it takes the
    /// first reading that its key accepts. If there is none, the error is that of the first.
    pub fn parse(key: &str, string: &str, origin: &str) -> Result<Self> {
        let path: Vec<String> = key
            .split('.')
            .map(|name| name.trim().trim_matches('"').to_owned())
            .collect();
        let string = string.trim();
        let literal = string
            .parse::<Value>()
            .ok()
            .filter(|value| !value.is_datetime());

        // A backend's table accepts any value, so there a string must not come first.
        let prefers_literal = string.starts_with(['[', '"', '\'', '{']) || path[0] == BACKENDS;
        let first_reading = match &literal {
            Some(literal) if prefers_literal => literal.clone(),
            _ if PATH_LISTS.contains(&path.join(".").as_str()) => Value::from(split_paths(string)),
            _ => Value::from(string),
        };
        let first_error = match Self::new(path.clone(), first_reading, origin) {
            Ok(setting) => return Ok(setting),
            Err(error) => error,
        };

        let other_readings = [
            literal,
            Some(Value::from(string.to_lowercase())),
            parse_bool(string).map(Value::from),
            shlex::split(string).map(Value::from),
        ];
        for reading in other_readings.into_iter().flatten() {
            if let Ok(setting) = Self::new(path.clone(), reading, origin) {
                return Ok(setting);
            }
        }
        Err(first_error)
    }

    fn check_key(&self) -> Result<()> {
        if keys::exists(&self.path) {
            return Ok(());
        }
        let mut hint = keys::suggestion(&self.path);
        if self.origin.starts_with(VARIABLE_PREFIX) {
            hint.insert_str(0, NESTING_HINT);
        }
        let error = ConfigError::UnknownKey {
            origin: self.origin.clone(),
            key: self.path.join("."),
            hint,
        };
        Err(error.into())
    }

    /// Reads the options that have only this setting.
    fn check_value(&self) -> Result<()> {
        let Err(source) = self.to_document().try_into::<Options>() else {
            return Ok(());
        };
        let origin = self.origin.clone();
        let key = self.path.join(".");
        let error = if keys::is_table(&self.path) && !self.value.is_table() {
            ConfigError::KeyIsTable {
                origin,
                key,
                source,
            }
        } else {
            ConfigError::InvalidValue {
                origin,
                key,
                source,
            }
        };
        Err(error.into())
    }

    /// The value inside the tables that lead to it.
    fn to_document(&self) -> Value {
        let mut document = self.value.clone();
        for name in self.path.iter().rev() {
            document = Value::Table(Table::from_iter([(name.clone(), document)]));
        }
        document
    }
}

/// Splits a list at its colons and commas, and drops empty entries. A path that exists stays whole.
fn split_paths(list: &str) -> Vec<&str> {
    let separator = [':', ','].into_iter().find(|&mark| list.contains(mark));
    match separator {
        Some(mark) if !Path::new(list).exists() => {
            let entries = list.split(mark).map(str::trim);
            entries.flat_map(split_paths).collect()
        }
        _ if list.is_empty() => Vec::new(),
        _ => vec![list],
    }
}

fn parse_bool(string: &str) -> Option<bool> {
    match string.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// Each setting is a layer of its own, so that figment remembers the origin of every value.
impl Provider for Setting {
    fn metadata(&self) -> Metadata {
        Metadata::named(self.origin.clone())
    }

    fn data(&self) -> figment::Result<Map<Profile, Dict>> {
        Serialized::defaults(self.to_document()).data()
    }
}
