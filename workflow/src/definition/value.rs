//! A value in a workflow file, and the string that a stage gets for it.
//!
//! Stages parse their parameters from strings, so that a value means the same in a file and on the
//! command line. In a file, `"$NAME"` stands for a parameter of the workflow, and `"$$"` at the
//! start of a string is a plain `$`.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use septum_sdk::Parameters;
use serde::Deserialize;

/// A string that starts with `$` and has one of these is an expression, and not one name.
const OPERATOR_CHARACTERS: &[char] = &[
    ' ', '(', '+', '*', '/', '%', '<', '>', '=', '!', '&', '|', '?',
];

/// A number, a string, a boolean or a list; or a table of them, for the fields of a struct.
#[derive(Debug, Clone, Deserialize)]
#[serde(transparent)]
pub(crate) struct Value(toml::Value);

impl Value {
    /// The string with each `"$NAME"` replaced, or `None` if one of them has no value.
    pub fn resolve(&self, parameters: &Parameters) -> Option<String> {
        let mut look_up = |name: &str| parameters.text(name).map(str::to_owned);
        render(&self.0, &mut look_up)
    }

    /// The string with each `"$NAME"` left as it is.
    pub fn literal(&self) -> String {
        let mut keep = |name: &str| Some(format!("${name}"));
        render(&self.0, &mut keep).unwrap_or_default()
    }

    /// The `NAME` of each `"$NAME"` in it.
    pub fn references(&self) -> Vec<String> {
        let mut names = Vec::new();
        render(&self.0, &mut |name| {
            names.push(name.to_owned());
            Some(String::new())
        });
        names
    }

    /// This value under `key`, or if it is a table, each of its values under `key.FIELD`.
    pub fn flattened(&self, key: &str) -> Vec<(String, Self)> {
        match &self.0 {
            toml::Value::Table(fields) => fields
                .iter()
                .map(|(field, value)| (format!("{key}.{field}"), Self(value.clone())))
                .collect(),
            _ => vec![(key.to_owned(), self.clone())],
        }
    }
}

/// `value` as it would be written on the command line. `substitute` replaces each `"$NAME"`.
fn render(
    value: &toml::Value,
    substitute: &mut dyn FnMut(&str) -> Option<String>,
) -> Option<String> {
    match value {
        toml::Value::String(string) => match string.strip_prefix('$') {
            Some(escaped) if escaped.starts_with('$') => Some(escaped.to_owned()),
            Some(name) if !name.contains(OPERATOR_CHARACTERS) => substitute(name),
            _ => Some(string.clone()),
        },
        toml::Value::Array(items) => {
            let mut strings = Vec::new();
            for item in items {
                strings.push(render(item, substitute)?);
            }
            Some(strings.join(","))
        }
        // `Debug` gives the shortest digits that read back as the same number.
        toml::Value::Float(number) => Some(format!("{number:?}")),
        other => Some(other.to_string()),
    }
}

impl From<toml::Value> for Value {
    fn from(value: toml::Value) -> Self {
        Self(value)
    }
}

impl JsonSchema for Value {
    fn schema_name() -> Cow<'static, str> {
        "Value".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number", "boolean", "array", "object"] })
    }
}
