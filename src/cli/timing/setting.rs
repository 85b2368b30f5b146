//! One key of a configuration with its value.

use septum_config::Layers;
use septum_core::options::KeyKind;
use septum_core::{Options, Result};
use toml::Value;

/// The map whose entries are tables, and so have no dots in their own names.
const BACKENDS: &str = "backends";

/// A dotted key with one value.
#[derive(Clone, PartialEq)]
pub(in crate::cli) struct Setting {
    pub key: String,
    pub value: Value,
}

impl Setting {
    pub fn new(key: impl Into<String>, value: impl Into<Value>) -> Self {
        Self {
            key: key.into(),
            value: value.into(),
        }
    }

    /// `layers`, with each of `settings` on top. Messages say that they come from `source`.
    pub fn apply(settings: &[Self], mut layers: Layers, source: &str) -> Result<Layers> {
        for Self { key, value } in settings {
            layers = layers.set_key(key, &value.to_string(), source)?;
        }
        Ok(layers)
    }

    /// `KEY=VALUE`, as a flag would have it.
    pub fn assignment(&self) -> String {
        match &self.value {
            Value::String(unquoted) => format!("{}={unquoted}", self.key),
            value => format!("{}={value}", self.key),
        }
    }

    /// Its line in a configuration file. The name of a kernel or a step needs quotes.
    pub fn to_toml(&self) -> String {
        let keys = Options::keys();
        let mut maps = keys
            .iter()
            .filter(|key| key.kind == KeyKind::Map && key.path != [BACKENDS]);
        let quoted = maps.find_map(|map| {
            let table = map.path.join(".");
            let name = self.key.strip_prefix(&table)?.strip_prefix('.')?;
            Some(format!("{table}.{}", Value::from(name)))
        });
        format!(
            "{} = {}\n",
            quoted.as_ref().unwrap_or(&self.key),
            self.value
        )
    }

    /// The one kernel that its key is about, if it is about one.
    pub fn kernel(&self) -> Option<&str> {
        let tables = ["rtc.launch.", "rtc.min_blocks.", "rtc.form."];
        let name = tables
            .into_iter()
            .find_map(|table| self.key.strip_prefix(table))?;
        (name != "*").then_some(name)
    }

    /// Whether its value is a path, or a list of them.
    pub fn takes_paths(&self) -> bool {
        let keys = Options::keys();
        keys.iter()
            .any(|key| key.kind == KeyKind::Path && key.path.join(".") == self.key)
    }
}
