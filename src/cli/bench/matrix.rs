//! Reads a matrix file: the workloads to time, and the configurations to time them under.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use septum_config::TextFile;
use septum_core::{Error, ErrorKind, Result, bail};
use serde::{Deserialize, Serialize};

use super::grid::{Combination, MAX_CELLS, combinations};
use crate::cli::global::Override;
use crate::cli::job;

/// The version of the matrix format.
const VERSION: u32 = 1;

/// The figure that cells are ranked by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Rank {
    #[default]
    Median,
    P99,
    Throughput,
}

/// A checked matrix with its axes expanded.
///
/// It has a cell for each workload, each configuration and each number of runs in flight.
pub(super) struct Matrix {
    pub workloads: Vec<Workload>,
    pub configs: Vec<Combination>,
    pub in_flight: Vec<u8>,
    /// How many rounds come before the timed ones.
    pub warmup: u16,
    /// How many rounds are timed.
    pub repeats: u16,
    pub rank: Rank,
    /// How far floats may differ from the first cell's, as a fraction of the larger.
    pub tolerance: f64,
}

/// One workflow on one input with one set of parameters. All its cells must give the same output.
pub(super) struct Workload {
    pub name: String,
    pub job: job::Args,
}

impl Workload {
    /// `error`, with this workload's name before its message.
    pub fn add_context(&self, error: &Error) -> Error {
        error.context(format_args!("case `{}`", self.name))
    }
}

impl Matrix {
    /// Reads the file at `path`. The keys that flags set win over its `config`.
    pub fn read(path: &Path, overrides: &[Override<'_>]) -> Result<Self> {
        let file = TextFile::read(path)?;
        let parsed = MatrixFile::parse(&file)?;
        parsed.validate(&file)?;

        let in_file = |error: Error| error.context(file.name());
        let configs = combinations(&parsed.config, overrides).map_err(in_file)?;
        let mut workloads = Vec::new();
        for case in &parsed.cases {
            workloads.extend(case.workloads(&file).map_err(in_file)?);
        }

        if workloads.len() * configs.len() * parsed.in_flight.len() > MAX_CELLS {
            let message = format!("a matrix has at most {MAX_CELLS} cells");
            return Err(invalid(&file, &message));
        }
        if let Some(name) = first_repeated_name(&workloads) {
            let message = format!("two cases are called `{name}`; give each a `name`");
            return Err(invalid(&file, &message));
        }

        Ok(Self {
            workloads,
            configs,
            in_flight: parsed.in_flight,
            warmup: parsed.warmup,
            repeats: parsed.repeats,
            rank: parsed.rank,
            tolerance: parsed.tolerance,
        })
    }
}

fn first_repeated_name(workloads: &[Workload]) -> Option<&str> {
    let mut seen = HashSet::new();
    for workload in workloads {
        if !seen.insert(&workload.name) {
            return Some(&workload.name);
        }
    }
    None
}

/// An error about the file as a whole.
fn invalid(file: &TextFile, message: &str) -> Error {
    file.error(ErrorKind::InvalidInput, None, message)
}

/// A matrix as it is written.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct MatrixFile {
    version: u32,
    repeats: u16,
    warmup: u16,
    rank: Rank,
    tolerance: f64,
    in_flight: Vec<u8>,
    config: toml::Table,
    cases: Vec<Case>,
}

impl Default for MatrixFile {
    fn default() -> Self {
        Self {
            version: VERSION,
            repeats: 21,
            warmup: 2,
            rank: Rank::Median,
            tolerance: 0.0,
            in_flight: vec![1],
            config: toml::Table::new(),
            cases: Vec::new(),
        }
    }
}

impl MatrixFile {
    fn parse(file: &TextFile) -> Result<Self> {
        let table = file.text().parse::<toml::Table>();
        let is_workflow = table.is_ok_and(|table| table.contains_key("steps"));
        if is_workflow {
            let message = format!(
                "this is a workflow; to time it, write a matrix with the line \
                 `cases = [{{ workflow = {:?}, inputs = [\"FILE\"] }}]`",
                file.name()
            );
            return Err(invalid(file, &message));
        }

        toml::from_str(file.text()).map_err(|error| {
            let offset = error.span().map(|span| span.start);
            file.error(ErrorKind::InvalidInput, offset, error.message())
        })
    }

    fn validate(&self, file: &TextFile) -> Result<()> {
        if self.version != VERSION {
            bail!(
                Unsupported,
                "{}: this septum reads matrices of version {VERSION}, not {}",
                file.name(),
                self.version
            );
        }

        let has_no_runs =
            self.repeats == 0 || self.in_flight.is_empty() || self.in_flight.contains(&0);
        if self.cases.is_empty() || has_no_runs {
            let message = "a matrix needs `[[cases]]`, \
                           and `repeats` and each of `in_flight` must be 1 or more";
            return Err(invalid(file, message));
        }
        if !(0.0..1.0).contains(&self.tolerance) {
            return Err(invalid(file, "`tolerance` must be from 0 up to 1"));
        }
        Ok(())
    }
}

/// An entry of `[[cases]]`. Its paths are relative to the matrix file.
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

impl Case {
    /// A workload for each input and each combination of parameters.
    fn workloads(&self, file: &TextFile) -> Result<Vec<Workload>> {
        let workflow = self.workflow_path(file);
        let tables: Vec<String> = self
            .tables
            .iter()
            .map(|(name, path)| format!("{name}={}", file.resolve(path).display()))
            .collect();
        let parameter_sets = combinations(&self.parameters, &[])?;

        // A case without inputs runs on the workflow's sample.
        let inputs = match self.inputs.as_slice() {
            [] => vec![None],
            paths => paths.iter().map(|path| Some(path.as_str())).collect(),
        };

        let mut workloads = Vec::new();
        for input in inputs {
            for parameters in &parameter_sets {
                let distinct = parameters.distinct_assignments(&parameter_sets);
                let name = self.workload_name(input, distinct);
                let job = job::Args {
                    workflow: workflow.clone(),
                    inputs: input.iter().map(|path| file.resolve(path)).collect(),
                    parameters: parameters.assignments(),
                    tables: tables.clone(),
                    ..job::Args::default()
                };
                workloads.push(Workload { name, job });
            }
        }
        Ok(workloads)
    }

    /// The workflow's file or folder, or the name of a built-in workflow.
    fn workflow_path(&self, file: &TextFile) -> PathBuf {
        let path = file.resolve(&self.workflow);
        if self.workflow.contains(['.', '/']) || path.is_dir() {
            path
        } else {
            PathBuf::from(&self.workflow)
        }
    }

    fn workload_name(&self, input: Option<&str>, parameters: Vec<String>) -> String {
        let mut words = vec![self.name.as_ref().unwrap_or(&self.workflow).clone()];
        let shows_input = self.name.is_none() || self.inputs.len() > 1;
        if shows_input && let Some(input) = input {
            words.push(input.to_owned());
        }
        words.extend(parameters);
        words.join(" ")
    }
}
