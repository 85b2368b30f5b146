//! Reads a matrix file: the workloads to time, and the configurations to time them under.

use std::collections::HashSet;
use std::path::Path;

use septum_config::TextFile;
use septum_core::{Error, ErrorKind, Result, bail};
use serde::Deserialize;
use toml::Value;

use super::case::{Case, Workload};
use super::cell::Setup;
use super::grid::{Combination, MAX_CELLS, combinations};
use crate::cli::global::Override;
use crate::cli::timing::{MIN_ROUNDS, Rank, RoundPlan, Setting};

/// Unless `max_repeats` is given, close leaders get this many times `repeats`.
const MAX_REPEATS_FACTOR: usize = 5;
/// The version of the matrix format.
const VERSION: u32 = 1;

/// A checked matrix with its axes expanded.
///
/// It has a cell for each workload, each configuration and each number of runs in flight.
pub(super) struct Matrix {
    pub workloads: Vec<Workload>,
    pub configs: Vec<Combination>,
    /// `None` stands for what suits the workload and the configuration.
    pub in_flight: Vec<Option<usize>>,
    pub rounds: RoundPlan,
    /// How far floats may differ from the first cell's, as a fraction of the larger.
    pub tolerance: f64,
    file: TextFile,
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

        let is_set_by_flag = overrides.iter().any(|flag| flag.key == "in_flight");
        let in_flight: Vec<Option<usize>> = match &parsed.in_flight {
            Some(counts) if !is_set_by_flag => {
                counts.iter().map(|&count| Some(count.into())).collect()
            }
            _ => vec![None],
        };
        if workloads.len() * configs.len() * in_flight.len() > MAX_CELLS {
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
            in_flight,
            rounds: parsed.round_plan(),
            tolerance: parsed.tolerance,
            file,
        })
    }

    /// Each configuration with each number of runs in flight.
    pub fn setups(&self) -> impl Iterator<Item = Setup> {
        (0..self.configs.len()).flat_map(|config_index| {
            let with_count = move |&in_flight| Setup {
                config_index,
                in_flight,
            };
            self.in_flight.iter().map(with_count)
        })
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        self.file.name()
    }

    /// The settings of a configuration, with each path that leads to something beside the matrix
    /// made absolute.
    pub fn settings(&self, config_index: usize) -> Vec<Setting> {
        let mut settings = self.configs[config_index].settings.clone();
        for setting in settings.iter_mut().filter(|own| own.takes_paths()) {
            self.resolve(&mut setting.value);
        }
        settings
    }

    fn resolve(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.resolve(item)),
            Value::String(path) => {
                if let Ok(found) = std::path::absolute(self.file.resolve(&*path))
                    && found.exists()
                {
                    *path = found.to_string_lossy().into_owned();
                }
            }
            _ => {}
        }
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
    max_repeats: Option<u16>,
    warmup: u16,
    rank: Option<Rank>,
    tolerance: f64,
    in_flight: Option<Vec<u8>>,
    config: toml::Table,
    cases: Vec<Case>,
}

impl Default for MatrixFile {
    fn default() -> Self {
        Self {
            version: VERSION,
            repeats: 21,
            max_repeats: None,
            warmup: 2,
            rank: None,
            tolerance: 0.0,
            in_flight: None,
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

    fn round_plan(&self) -> RoundPlan {
        let repeats = usize::from(self.repeats);
        let max_rounds = match self.max_repeats {
            Some(most) => most.into(),
            None => MIN_ROUNDS.max(MAX_REPEATS_FACTOR * repeats),
        };
        let has_stream = self.cases.iter().any(|case| case.together);
        let usual_rank = if has_stream {
            Rank::Throughput
        } else {
            Rank::Median
        };
        RoundPlan {
            rank: self.rank.unwrap_or(usual_rank),
            warmup: self.warmup.into(),
            min_rounds: repeats.max(MIN_ROUNDS).min(max_rounds),
            max_rounds,
            deadline: None,
        }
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

        let is_empty = |counts: &Vec<u8>| counts.is_empty() || counts.contains(&0);
        let has_no_runs = self.repeats == 0 || self.in_flight.as_ref().is_some_and(is_empty);
        if self.cases.is_empty() || has_no_runs {
            let message = "a matrix needs `[[cases]]`, \
                           and `repeats` and each of `in_flight` must be 1 or more";
            return Err(invalid(file, message));
        }
        if self.max_repeats.is_some_and(|most| most < self.repeats) {
            let message = format!(
                "`max_repeats` is less than `repeats`, which is {}",
                self.repeats
            );
            return Err(invalid(file, &message));
        }
        if self.in_flight.is_some() && self.config.contains_key("in_flight") {
            return Err(invalid(
                file,
                "`in_flight` stands both at the top and in `config`",
            ));
        }
        if !(0.0..1.0).contains(&self.tolerance) {
            return Err(invalid(file, "`tolerance` must be from 0 up to 1"));
        }
        Ok(())
    }
}
