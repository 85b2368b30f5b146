//! An entry of a matrix's `[[cases]]`, and the workloads that it stands for.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use septum_config::TextFile;
use septum_core::{Error, ErrorKind, Result, bail};
use serde::Deserialize;

use super::grid::combinations;
use crate::cli::job;

/// One workflow on its inputs with one set of parameters. All its cells must give the same outputs.
pub(super) struct Workload {
    pub name: String,
    pub job: job::Args,
    /// Whether its inputs are one stream of events. Otherwise it has one.
    pub is_together: bool,
}

impl Workload {
    /// `error`, with this workload's name before its message.
    pub fn add_context(&self, error: &Error) -> Error {
        error.context(format_args!("case `{}`", self.name))
    }
}

/// Its paths are relative to the matrix file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Case {
    name: Option<String>,
    workflow: String,
    #[serde(default)]
    inputs: Vec<String>,
    #[serde(default)]
    pub together: bool,
    #[serde(default)]
    parameters: toml::Table,
    #[serde(default)]
    tables: IndexMap<String, String>,
}

/// Some inputs, and what a workload's name calls them.
struct Inputs {
    label: Option<String>,
    paths: Vec<PathBuf>,
}

impl Case {
    /// A workload for each combination of parameters, and for each input unless they go together.
    pub fn workloads(&self, file: &TextFile) -> Result<Vec<Workload>> {
        let workflow = self.workflow_path(file);
        let tables: Vec<String> = self
            .tables
            .iter()
            .map(|(name, path)| format!("{name}={}", file.resolve(path).display()))
            .collect();
        let parameter_sets = combinations(&self.parameters, &[])?;

        let mut workloads = Vec::new();
        for inputs in self.input_groups(file)? {
            for parameters in &parameter_sets {
                let mut words = vec![self.name.as_ref().unwrap_or(&self.workflow).clone()];
                words.extend(inputs.label.clone());
                words.extend(parameters.distinct_assignments(&parameter_sets));
                workloads.push(Workload {
                    name: words.join(" "),
                    job: job::Args {
                        workflow: workflow.clone(),
                        inputs: inputs.paths.clone(),
                        parameters: parameters.assignments(),
                        tables: tables.clone(),
                        ..job::Args::default()
                    },
                    is_together: self.together,
                });
            }
        }
        Ok(workloads)
    }

    /// A group with no paths stands for the workflow's sample.
    fn input_groups(&self, file: &TextFile) -> Result<Vec<Inputs>> {
        let mut names = Vec::new();
        for pattern in &self.inputs {
            names.extend(expand(pattern, file)?);
        }

        if self.together || names.is_empty() {
            let shows_inputs = self.name.is_none() && !names.is_empty();
            return Ok(vec![Inputs {
                label: shows_inputs.then(|| self.inputs.join(" ")),
                paths: names.iter().map(|name| file.resolve(name)).collect(),
            }]);
        }
        let shows_input = self.name.is_none() || names.len() > 1;
        let alone = |name: &PathBuf| Inputs {
            label: shows_input.then(|| name.display().to_string()),
            paths: vec![file.resolve(name)],
        };
        Ok(names.iter().map(alone).collect())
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
}

/// The files that fit a pattern, in the order of their names, and spelt as the matrix would. A name
/// with no wildcard, or that a file has as it is, stands for itself.
fn expand(pattern: &str, file: &TextFile) -> Result<Vec<PathBuf>> {
    let whole = file.resolve(pattern);
    if !pattern.contains(['*', '?', '[']) || whole.exists() {
        return Ok(vec![pattern.into()]);
    }

    // Wildcards in the name of the matrix's own folder are none.
    let folder = file.resolve("");
    let escaped = match whole.strip_prefix(&folder) {
        Ok(rest) => Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(rest),
        Err(_) => whole,
    };
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let found = glob::glob_with(&escaped.to_string_lossy(), options).map_err(|error| {
        let message = format!("`{pattern}` in `inputs`: {}", error.msg);
        Error::new(ErrorKind::InvalidInput, message)
    })?;

    let mut names = Vec::new();
    for path in found {
        let path = path.map_err(|error| {
            let folder = error.path().to_owned();
            Error::io("read", &folder, std::io::Error::from(error))
        })?;
        names.push(path.strip_prefix(&folder).unwrap_or(&path).to_owned());
    }
    if names.is_empty() {
        bail!(InvalidInput, "no file fits `{pattern}` in `inputs`");
    }
    Ok(names)
}
