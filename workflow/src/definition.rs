//! A workflow file as it is written. The comments on the fields are also the descriptions in its JSON Schema.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Spanned;

/// The newest version of the format.
pub(crate) const VERSION: u32 = 1;

/// A chain of steps over tables.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "septum workflow")]
pub(crate) struct Definition {
    /// The version of the format: 1.
    #[serde(default, rename = "version")]
    _version: Option<u32>,
    /// One line for listings.
    #[serde(default)]
    pub description: String,
    /// Kernel sources, shared libraries or folders of them, from this file's folder.
    #[serde(default)]
    pub plugins: Vec<At<String>>,
    /// What a run may set: each a default value, or a table with `default`, `required` and `help`.
    #[serde(default)]
    pub parameters: IndexMap<String, At<Declared>>,
    /// Side tables, which are the same for all inputs.
    #[serde(default)]
    pub tables: IndexMap<String, At<SideTable>>,
    /// The steps, in order.
    pub steps: Vec<At<Step>>,
    /// The tables to write. Without any there is one, `rows`: what the steps added to the last step's table.
    #[serde(default)]
    pub outputs: IndexMap<String, At<Output>>,
    /// The panels of the picture.
    #[serde(default)]
    pub plots: Vec<At<Plot>>,
    /// What to run on when there is no input.
    pub sample: Option<At<Sample>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Details {
    /// The value when a run sets none.
    pub default: Option<Value>,
    /// Whether a run must set it.
    #[serde(default)]
    pub required: bool,
    /// One line for listings.
    #[serde(default)]
    pub help: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SideTable {
    /// The file to read when a run names none, from this file's folder.
    pub path: Option<String>,
    /// What the table holds.
    #[serde(default)]
    pub help: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Step {
    /// What messages and timers call the step.
    pub name: Option<String>,
    /// The stage to run.
    pub stage: Option<At<String>>,
    /// The kernel to launch over the table's rows.
    pub kernel: Option<At<String>>,
    /// The table that the step reads and adds columns to: `input` if not given.
    pub table: Option<At<String>>,
    /// The step is left out unless this is true.
    pub when: Option<At<Value>>,
    /// `cpu` places the step on the CPU device, wherever the rest runs.
    #[serde(default)]
    pub backend: Placement,
    /// Values and columns by parameter. `"$NAME"` stands for a parameter of the workflow.
    #[serde(default)]
    pub with: IndexMap<String, At<Value>>,
    /// A new table for a kernel's outputs.
    pub into: Option<At<String>>,
    /// The length of that table, or with `count` the first guess of it.
    pub rows: Option<At<Value>>,
    /// The kernel's `INOUT(u32, …)` parameter that counts the rows of that table.
    pub count: Option<At<String>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Placement {
    /// The configured device.
    #[default]
    Default,
    /// The CPU device.
    Cpu,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Output {
    /// Where the columns are from: the table of the output's name if there is one, or else `input`.
    pub table: Option<String>,
    /// The columns, in order. Without this, those that the steps added.
    pub columns: Option<Vec<String>>,
    /// The output is left out unless this is true.
    pub when: Option<At<Value>>,
    /// Figures for the summary: each counts the rows whose columns have these values.
    #[serde(default)]
    pub counts: IndexMap<String, IndexMap<String, i64>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Plot {
    /// The panel's heading.
    pub title: Option<String>,
    /// The table whose rows are drawn: `input` if not given.
    pub table: Option<String>,
    /// The column along the page. Without it, the first float column that was read to make `group`.
    pub x: Option<String>,
    /// The column up the page. Without it, the second.
    pub y: Option<String>,
    /// An integer column that picks the colour. Negative values are grey.
    pub group: Option<String>,
    /// Whether the rows of a group are joined by a line, from the origin outwards; or upwards, if no `y` is negative.
    #[serde(default)]
    pub lines: bool,
    /// Whether the rows are marked on top of the panel before.
    #[serde(default)]
    pub over: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sample {
    /// The generator of the sample.
    pub generator: Option<String>,
    /// The generator's parameters.
    #[serde(default)]
    pub with: IndexMap<String, Value>,
    /// The file with the sample, from this file's folder.
    pub file: Option<String>,
    /// Parameters of the workflow that suit the sample.
    #[serde(default)]
    pub parameters: IndexMap<String, Value>,
}

/// A value with its place in the file.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub(crate) struct At<T>(Spanned<T>);

impl Definition {
    pub fn add_default_output(&mut self) {
        if let Some(last) = self.steps.last().filter(|_| self.outputs.is_empty()) {
            let table = Some(
                last.into
                    .as_deref()
                    .or(last.table.as_deref())
                    .map_or(crate::INPUT_TABLE, |name| name)
                    .to_owned(),
            );
            self.outputs.insert(
                "rows".to_owned(),
                At(Spanned::new(
                    last.0.span(),
                    Output {
                        table,
                        ..Output::default()
                    },
                )),
            );
        }
    }
}

impl<T> At<T> {
    pub fn offset(&self) -> usize {
        self.0.span().start
    }
}

impl<T> std::ops::Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.get_ref()
    }
}

impl<T: JsonSchema> JsonSchema for At<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// A parameter in either of its forms.
#[derive(Debug)]
pub(crate) struct Declared(pub Details);

impl<'de> Deserialize<'de> for Declared {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match toml::Value::deserialize(deserializer)? {
            table @ toml::Value::Table(_) => table
                .try_into()
                .map_err(|fault: toml::de::Error| D::Error::custom(fault.message()))?,
            value => Details {
                default: Some(Value(value)),
                ..Details::default()
            },
        }))
    }
}

impl JsonSchema for Declared {
    fn schema_name() -> Cow<'static, str> {
        "Parameter".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": ["string", "number", "boolean", "array"] }, generator.subschema_for::<Details>()] })
    }
}

/// A number, a text, a switch or a list; or a table of them, for the fields of a struct.
#[derive(Debug, Clone, Deserialize)]
#[serde(transparent)]
pub(crate) struct Value(toml::Value);

impl Value {
    /// The text that a flag would give. `parameter` stands in for each `"$NAME"`; if one has no value, this has none.
    pub fn text(&self, parameter: &mut dyn FnMut(&str) -> Option<String>) -> Option<String> {
        match &self.0 {
            toml::Value::String(text) => match text.strip_prefix('$') {
                Some(escaped) if escaped.starts_with('$') => Some(escaped.to_owned()),
                Some(name) => parameter(name),
                None => Some(text.clone()),
            },
            toml::Value::Array(items) => {
                let items: Vec<_> = items
                    .iter()
                    .map(|item| Self(item.clone()).text(parameter))
                    .collect();
                Some(items.into_iter().collect::<Option<Vec<_>>>()?.join(","))
            }
            toml::Value::Float(number) => Some(format!("{number:?}")),
            other => Some(other.to_string()),
        }
    }

    /// The text, where `$` is an ordinary sign.
    pub fn literal(&self) -> String {
        self.text(&mut |name| Some(format!("${name}")))
            .unwrap_or_default()
    }

    /// This value under `name`, or if it is a table each of its values under `name.KEY`.
    pub fn flattened(&self, name: &str) -> Vec<(String, Self)> {
        match &self.0 {
            toml::Value::Table(table) => table
                .iter()
                .map(|(key, value)| (format!("{name}.{key}"), Self(value.clone())))
                .collect(),
            _ => vec![(name.to_owned(), self.clone())],
        }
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
