//! A matrix file, and the cells that it spans.

use std::path::Path;

use indexmap::IndexMap;
use septum_core::text::TextFile;
use septum_core::{ErrorKind, Result, bail};
use serde::{Deserialize, Serialize};
use toml::Value;

use crate::cli::job;

const VERSION: u32 = 1;
const MAX_CELLS: usize = 10_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Rank {
    #[default]
    Median,
    P99,
    Throughput,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Matrix {
    version: u32,
    pub repeats: u16,
    pub warmup: u16,
    pub rank: Rank,
    /// How far floats may differ from the first cell's, as a share of the larger.
    pub tolerance: f64,
    pub in_flight: Vec<u8>,
    config: toml::Table,
    cases: Vec<Case>,
}

impl Default for Matrix {
    fn default() -> Self {
        let (config, cases) = (toml::Table::new(), Vec::new());
        Self {
            version: VERSION,
            repeats: 21,
            warmup: 2,
            rank: Rank::Median,
            tolerance: 0.0,
            in_flight: vec![1],
            config,
            cases,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: Option<String>,
    workflow: String,
    #[serde(default)]
    inputs: Vec<String>,
    #[serde(default)]
    parameters: toml::Table,
    #[serde(default)]
    tables: IndexMap<String, String>,
}

/// One value for each of some keys.
pub(super) type Choice = Vec<(String, Value)>;

/// One workflow on one input with one set of parameters. All its cells must give the same output.
pub(super) struct Group {
    pub name: String,
    pub job: job::Args,
}

/// Each key with dots, and its values. A list is an axis.
fn axes(above: &str, table: &toml::Table) -> Vec<(String, Vec<Value>)> {
    let axis = |(key, value): (&String, &Value)| match value {
        Value::Table(inner) => axes(&format!("{above}{key}."), inner),
        Value::Array(values) => vec![(format!("{above}{key}"), values.clone())],
        value => vec![(format!("{above}{key}"), vec![value.clone()])],
    };
    table.iter().flat_map(axis).collect()
}

/// A key that is among `fixed` has only the value that it has there.
fn choices(table: &toml::Table, fixed: &[(&str, &str)]) -> Result<Vec<Choice>> {
    axes("", table)
        .into_iter()
        .try_fold(vec![Vec::new()], |all, (key, mut values)| {
            if let Some(&(_, text)) = fixed.iter().rfind(|pair| pair.0 == key) {
                values = vec![text.parse().unwrap_or_else(|_| text.into())];
            }
            if values.is_empty() || all.len() * values.len() > MAX_CELLS {
                bail!(
                    InvalidInput,
                    "with the {} values of `{key}` a matrix does not have 1 to {MAX_CELLS} cells",
                    values.len()
                );
            }
            let with = |choice: &Choice, value: &Value| {
                [choice.as_slice(), &[(key.clone(), value.clone())]].concat()
            };
            Ok(all
                .iter()
                .flat_map(|choice| values.iter().map(move |value| with(choice, value)))
                .collect())
        })
}

/// `KEY=VALUE`, as a flag would have it.
pub(super) fn assignment((key, value): &(String, Value)) -> String {
    value
        .as_str()
        .map_or_else(|| format!("{key}={value}"), |text| format!("{key}={text}"))
}

/// The assignments in which a choice differs from some other.
pub(super) fn label(choice: &Choice, all: &[Choice]) -> Vec<String> {
    choice
        .iter()
        .filter(|pair| all.iter().any(|other| !other.contains(pair)))
        .map(assignment)
        .collect()
}

impl Matrix {
    /// The matrix, its groups, and the configurations that each of them runs under. The keys that `flags` set win.
    pub fn read(path: &Path, flags: &[(&str, &str)]) -> Result<(Self, Vec<Group>, Vec<Choice>)> {
        let file = TextFile::read(path)?;
        let refuse = |offset, message: &str| file.error(ErrorKind::InvalidInput, offset, message);
        if file
            .text()
            .parse::<toml::Table>()
            .is_ok_and(|table| table.contains_key("steps"))
        {
            let case = format!(
                "cases = [{{ workflow = {:?}, inputs = [\"FILE\"] }}]",
                file.name()
            );
            return Err(refuse(
                None,
                &format!("this is a workflow; to time it, write a matrix with the line `{case}`"),
            ));
        }
        let matrix: Self = toml::from_str(file.text())
            .map_err(|fault| refuse(fault.span().map(|span| span.start), fault.message()))?;
        if matrix.version != VERSION {
            bail!(
                Unsupported,
                "{}: this septum reads matrices of version {VERSION}, not {}",
                file.name(),
                matrix.version
            );
        }
        if matrix.cases.is_empty()
            || matrix.repeats == 0
            || matrix
                .in_flight
                .iter()
                .min()
                .is_none_or(|&least| least == 0)
        {
            return Err(refuse(
                None,
                "a matrix needs `[[cases]]`, and `repeats` and each of `in_flight` must be 1 or more",
            ));
        }
        if !(0.0..1.0).contains(&matrix.tolerance) {
            return Err(refuse(None, "`tolerance` must be from 0 up to 1"));
        }
        let in_file = |error: septum_core::Error| error.context(file.name());
        let (configs, mut groups) = (choices(&matrix.config, flags).map_err(in_file)?, Vec::new());
        for case in &matrix.cases {
            let is_file =
                case.workflow.contains(['.', '/']) || file.resolve(&case.workflow).is_dir();
            let workflow = if is_file {
                file.resolve(&case.workflow)
            } else {
                case.workflow.clone().into()
            };
            let tables: Vec<String> = case
                .tables
                .iter()
                .map(|(name, path)| format!("{name}={}", file.resolve(path).display()))
                .collect();
            let (all, inputs) = (
                choices(&case.parameters, &[]).map_err(in_file)?,
                case.inputs.iter().map(Some),
            );
            for input in inputs.chain(case.inputs.is_empty().then_some(None)) {
                for choice in &all {
                    let shown = input
                        .filter(|_| case.name.is_none() || case.inputs.len() > 1)
                        .cloned();
                    let name: Vec<String> =
                        [case.name.clone().unwrap_or_else(|| case.workflow.clone())]
                            .into_iter()
                            .chain(shown)
                            .chain(label(choice, &all))
                            .collect();
                    let (inputs, parameters) = (
                        input.iter().map(|path| file.resolve(path)).collect(),
                        choice.iter().map(assignment).collect(),
                    );
                    let job = job::Args {
                        workflow: workflow.clone(),
                        inputs,
                        parameters,
                        tables: tables.clone(),
                        ..job::Args::default()
                    };
                    groups.push(Group {
                        name: name.join(" "),
                        job,
                    });
                }
            }
        }
        if groups.len() * configs.len() * matrix.in_flight.len() > MAX_CELLS {
            return Err(refuse(
                None,
                &format!("a matrix has at most {MAX_CELLS} cells"),
            ));
        }
        if let Some((_, twice)) = groups
            .iter()
            .enumerate()
            .find(|(at, group)| groups[..*at].iter().any(|other| other.name == group.name))
        {
            return Err(refuse(
                None,
                &format!("two cases are called `{}`; give each a `name`", twice.name),
            ));
        }
        Ok((matrix, groups, configs))
    }
}
