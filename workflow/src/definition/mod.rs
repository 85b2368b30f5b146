//! A workflow file as it is written.
//!
//! Users see the names of these types, in the JSON Schema and in the parser's errors, and their doc
//! comments are the schema's descriptions. A long one is a `#[doc]` string, which has no line
//! break.

mod located;
mod value;

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

pub(crate) use self::located::Located;
pub(crate) use self::value::Value;

/// The newest version of the format.
pub(crate) const VERSION: u32 = 1;

/// The name of the table that an input fills.
pub(crate) const INPUT_TABLE: &str = "input";

/// The name of the output of a workflow that declares none.
pub(crate) const DEFAULT_OUTPUT: &str = "rows";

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
    pub plugins: Vec<Located<String>>,
    /// What a run may set: each a default value, or a table with `default`, `required` and `help`.
    #[serde(default)]
    pub parameters: IndexMap<String, Located<DeclaredParameter>>,
    /// Side tables: conditions, and further tables of an event.
    #[serde(default)]
    pub tables: IndexMap<String, Located<SideTable>>,
    /// The steps, in order.
    pub steps: Vec<Located<Step>>,
    #[doc = "The tables to write. Without any there is one, `rows`: what the steps added to \
             the last step's table."]
    #[serde(default)]
    pub outputs: IndexMap<String, Located<Output>>,
    /// The panels of the picture.
    #[serde(default)]
    pub plots: Vec<Located<Plot>>,
    /// What to run on when there is no input.
    pub sample: Option<Located<Sample>>,
}

// An entry of `[parameters]`, in its long form.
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

// An entry of `[tables]`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SideTable {
    #[doc = "The file to read when a run names none, from this file's folder. `{dir}`, `{stem}` \
             and `{COLUMN}` stand for the input's folder, its name, and a column's one value."]
    pub path: Option<String>,
    /// What the table holds.
    #[serde(default)]
    pub help: String,
    /// Whether a run may leave it out. It then has no columns.
    #[serde(default)]
    pub optional: bool,
    /// The columns that it must have, if it is there.
    #[serde(default)]
    pub columns: Vec<String>,
    /// The columns that it may have. Another with nearly such a name is an error.
    #[serde(default)]
    pub optional_columns: Vec<String>,
    /// A parameter that is the table's number of rows, unless it has another value.
    pub rows: Option<String>,
}

// An entry of `[[steps]]`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Step {
    /// What messages and timers call the step.
    pub name: Option<String>,
    /// The stage to run, or `"$NAME"` for the one that a parameter names.
    pub stage: Option<Located<String>>,
    /// The kernel to launch over the table's rows.
    pub kernel: Option<Located<String>>,
    /// The workflow to run: a built-in one, or a file from this file's folder.
    pub workflow: Option<Located<String>>,
    /// The table that the step reads and adds columns to: `input` if not given.
    pub table: Option<Located<String>>,
    /// The step is left out unless this is true.
    pub when: Option<Located<Value>>,
    /// `cpu` places the step on the CPU device, wherever the rest runs.
    #[serde(default)]
    pub backend: StepBackend,
    /// Values and columns by parameter. `"$NAME"` stands for a parameter of the workflow.
    #[serde(default)]
    pub with: IndexMap<String, Located<Value>>,
    /// A new table for a kernel's outputs, or the name for a workflow's.
    pub into: Option<Located<String>>,
    /// The length of that table, or with `count` the first guess of it.
    pub rows: Option<Located<Value>>,
    /// The kernel's `INOUT(u32, …)` parameter that counts the rows of that table.
    pub count: Option<Located<String>>,
}

// The device that a step runs on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum StepBackend {
    /// The configured device.
    #[default]
    Default,
    /// The CPU device.
    Cpu,
}

// An entry of `[outputs]`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Output {
    /// Where the columns are from: the table of the output's name if there is one, or else `input`.
    pub table: Option<String>,
    /// The columns, in order. Without this, those that the steps added.
    pub columns: Option<Vec<String>>,
    /// The output is left out unless this is true.
    pub when: Option<Located<Value>>,
    /// Figures for the summary: each counts the rows whose columns have these values.
    #[serde(default)]
    pub counts: IndexMap<String, IndexMap<String, i64>>,
    #[serde(skip)]
    pub origin: OutputOrigin,
}

/// Why a workflow has an output.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) enum OutputOrigin {
    #[default]
    Declared,
    /// It declares none, so this one has the table of its last step.
    LastStep,
    /// It declares none, and its last step is a workflow with an output of this name.
    LastWorkflow(String),
}

// An entry of `[[plots]]`.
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
    #[doc = "Whether the rows of a group are joined by a line, from the origin outwards; or \
             upwards, if no `y` is negative."]
    #[serde(default)]
    pub lines: bool,
    /// Whether the rows are marked on top of the panel before.
    #[serde(default)]
    pub over: bool,
}

// The section `[sample]`.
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

/// An entry of `[parameters]`: either a table of [`Details`], or just the default value.
#[derive(Debug)]
pub(crate) struct DeclaredParameter {
    pub details: Details,
}

impl<'de> Deserialize<'de> for DeclaredParameter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        let details = if value.is_table() {
            value
                .try_into()
                .map_err(|error: toml::de::Error| D::Error::custom(error.message()))?
        } else {
            Details {
                default: Some(value.into()),
                ..Details::default()
            }
        };
        Ok(Self { details })
    }
}

impl JsonSchema for DeclaredParameter {
    fn schema_name() -> Cow<'static, str> {
        "Parameter".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "anyOf": [
                { "type": ["string", "number", "boolean", "array"] },
                generator.subschema_for::<Details>(),
            ]
        })
    }
}
