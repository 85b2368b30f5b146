//! One key with its value and source. Each is checked alone, so that an error can name exactly where it was typed.

use figment::value::{Dict, Map};
use figment::{Metadata, Profile, Provider};
use septum_core::lang::did_you_mean;
use septum_core::{Error, ErrorKind, Options, Result};
use toml::Value;

/// Block sizes by kernel. The names of kernels have dots of their own.
const LAUNCH: [&str; 2] = ["rtc", "launch"];
/// A table for each backend, whose keys only that backend knows.
const BACKENDS: &str = "backends";

#[derive(Debug)]
pub(crate) struct Setting {
    path: Vec<String>,
    value: Value,
    source: String,
}

impl Setting {
    pub fn new(mut path: Vec<String>, value: Value, source: &str) -> Result<Self> {
        if path.len() > LAUNCH.len() && path[..LAUNCH.len()] == LAUNCH {
            let kernel = path.split_off(LAUNCH.len()).join(".");
            path.push(kernel);
        }
        let setting = Self {
            path,
            value,
            source: source.to_owned(),
        };
        match setting.unknown_key().or_else(|| setting.wrong_value()) {
            Some(fault) => Err(Error::new(ErrorKind::Config, format!("{source}: {fault}"))),
            None => Ok(setting),
        }
    }

    /// A value from a flag or a variable has no type of its own, so it takes the first reading that its key accepts.
    pub fn from_text(key: &str, text: &str, source: &str) -> Result<Self> {
        let path: Vec<String> = key
            .split('.')
            .map(|part| part.trim().trim_matches('"').to_owned())
            .collect();
        let text = text.trim();
        let literal = text
            .parse::<Value>()
            .ok()
            .filter(|value| !value.is_datetime());
        let is_typed = text.starts_with(['[', '"', '\'', '{']) || path[0] == BACKENDS;
        let switch = match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        };
        let read = |value| Self::new(path.clone(), value, source);
        let first = read(
            literal
                .clone()
                .filter(|_| is_typed)
                .unwrap_or_else(|| text.into()),
        );
        let others = [
            literal,
            Some(text.to_lowercase().into()),
            switch.map(Value::from),
            shlex::split(text).map(Value::from),
        ];
        first.or_else(|error| {
            others
                .into_iter()
                .flatten()
                .find_map(|value| read(value).ok())
                .ok_or(error)
        })
    }

    fn unknown_key(&self) -> Option<String> {
        let key = self.path.join(".");
        let is_open = self
            .path
            .iter()
            .zip(LAUNCH)
            .all(|(part, open)| part == open)
            || self.path[0] == BACKENDS;
        let known: Vec<Vec<String>> = leaves(&Options::default())
            .into_iter()
            .map(|(path, _)| path)
            .collect();
        if (is_open && !self.path.contains(&String::new()))
            || known.iter().any(|path| path.starts_with(&self.path))
        {
            return None;
        }
        // The right key in the wrong table, or with `_` for a dot, is likelier than a slip of the finger.
        let flat = |path: &[String]| path.join("_").replace('-', "_").to_lowercase();
        let same_letters = known.iter().find(|path| flat(path) == flat(&self.path));
        let hint = match same_letters
            .or_else(|| known.iter().find(|path| path.last() == self.path.last()))
        {
            Some(path) => format!("; did you mean `{}`?", path.join(".")),
            None => did_you_mean(&key, known.iter().map(|path| path.join("."))),
        };
        let nesting = if self.source.starts_with(crate::PREFIX) {
            " (in a variable, `__` stands for a dot)"
        } else {
            ""
        };
        Some(format!("there is no key `{key}`{nesting}{hint}"))
    }

    fn wrong_value(&self) -> Option<String> {
        let fault = self.nested().try_into::<Options>().err()?;
        let is_table = leaves(&Options::default())
            .iter()
            .any(|(path, _)| path.len() > self.path.len() && path.starts_with(&self.path));
        let why = if is_table && !self.value.is_table() {
            "this is a table; set one of its keys"
        } else {
            fault.message().trim()
        };
        Some(format!("`{}`: {why}", self.path.join(".")))
    }

    fn nested(&self) -> Value {
        let wrap = |inner, key: &String| Value::Table([(key.clone(), inner)].into_iter().collect());
        self.path.iter().rev().fold(self.value.clone(), wrap)
    }
}

impl Provider for Setting {
    fn metadata(&self) -> Metadata {
        Metadata::named(self.source.clone())
    }

    fn data(&self) -> figment::Result<Map<Profile, Dict>> {
        figment::providers::Serialized::defaults(self.nested()).data()
    }
}

/// Each value that is not a table, with the keys that lead to it.
pub(crate) fn leaves(options: &Options) -> Vec<(Vec<String>, Value)> {
    fn walk(path: &[String], value: Value) -> Vec<(Vec<String>, Value)> {
        match value {
            Value::Table(table) => table
                .into_iter()
                .flat_map(|(key, value)| walk(&[path, &[key]].concat(), value))
                .collect(),
            value => vec![(path.to_vec(), value)],
        }
    }
    Value::try_from(options)
        .map(|root| walk(&[], root))
        .unwrap_or_default()
}
