//! Finds files of a run that would overwrite each other or its inputs. This is done at the start,
//! over all shards.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use septum_core::{Error, Result};

use super::error::JobError;
use super::inputs::Input;
use super::names::OutputNames;
use super::pattern::input_place;
use super::state::OutputState;
use crate::output::{Destination, FileKind, Protection};

const REPORT: FileKind = FileKind::Json {
    name: "report of septum's",
    keys: &["septum", "inputs"],
};
const TRACE: FileKind = FileKind::Text {
    name: "trace",
    mark: "\"traceEvents\"",
};

/// `inputs`, without the tables in a named folder that an earlier such run wrote for the others.
pub(super) fn without_earlier_outputs(names: &OutputNames, inputs: &[Input]) -> Vec<Input> {
    let mut inputs = inputs.to_vec();
    if !inputs.iter().any(Input::is_in_folder) {
        return inputs;
    }
    let destination_of = |input: &Input| Destination::of(input.path()?).ok();

    let mut earlier_outputs = HashSet::new();
    for (index, input) in inputs.iter().enumerate() {
        let Some(state_path) = names.files(input, index).state else {
            continue;
        };
        let Some(state) = OutputState::read(&state_path) else {
            continue;
        };
        let own = destination_of(input);
        for table in state.tables(&state_path) {
            if let Ok(output) = Destination::of(&table)
                && Some(&output) != own.as_ref()
            {
                earlier_outputs.insert(output);
            }
        }
    }

    if earlier_outputs.is_empty() {
        return inputs;
    }
    let is_earlier_output = |input: &Input| {
        input.is_in_folder()
            && destination_of(input).is_some_and(|own| earlier_outputs.contains(&own))
    };
    inputs.retain(|input| !is_earlier_output(input));
    inputs
}

/// Rejects names that clash with each other, or with what `protection` keeps.
pub(super) fn check(names: &OutputNames, inputs: &[Input], protection: &Protection) -> Result<()> {
    let merged = names.is_merged.then_some(&Input::Merged);
    let mut claims = Claims {
        names,
        protection,
        inputs: inputs.iter().chain(merged).collect(),
        purposes: HashMap::new(),
        shared_files: HashSet::new(),
    };

    let mut input_names = HashSet::new();
    for (index, input) in inputs.iter().enumerate() {
        // A file may be named twice if no table is written for it. Standard input never may.
        let is_duplicate = !input_names.insert(input.name());
        if is_duplicate && (names.writes_tables() || names.is_merged || input.path().is_none()) {
            let input = input.name();
            return Err(JobError::DuplicateInput { input }.into());
        }
        claims.claim_outputs_of(index)?;
        claims.claim_summaries_of(index)?;
    }
    if names.is_merged {
        claims.claim_outputs_of(inputs.len())?;
    }
    Ok(())
}

/// What a file is written for. `input` is an input's index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose<'a> {
    Table { table: &'a str, input: usize },
    Plot { input: usize },
    Report { shard: usize },
    Trace { shard: usize },
}

struct Claims<'a> {
    names: &'a OutputNames,
    protection: &'a Protection,
    inputs: Vec<&'a Input>,
    purposes: HashMap<Destination, Purpose<'a>>,
    /// The reports and traces that are checked already. All inputs of a shard may share one.
    shared_files: HashSet<(PathBuf, Purpose<'a>)>,
}

impl<'a> Claims<'a> {
    fn claim_outputs_of(&mut self, index: usize) -> Result<()> {
        let names = self.names;
        let files = names.files(self.inputs[index], index);
        for (table, path) in names.tables.iter().zip(&files.tables) {
            let input = index;
            self.claim(path, Purpose::Table { table, input })?;
        }
        if let Some(path) = &files.plot {
            self.claim(path, Purpose::Plot { input: index })?;
        }
        Ok(())
    }

    fn claim_summaries_of(&mut self, index: usize) -> Result<()> {
        let names = self.names;
        let input = self.inputs[index];
        let shard = names.shard.owner_of(index);
        for path in names.reports(input, index) {
            self.claim_shared(path, Purpose::Report { shard })?;
        }
        for path in names.traces(input, index) {
            self.claim_shared(path, Purpose::Trace { shard })?;
        }
        Ok(())
    }

    fn claim_shared(&mut self, path: PathBuf, purpose: Purpose<'a>) -> Result<()> {
        if self.shared_files.insert((path.clone(), purpose)) {
            self.claim(&path, purpose)?;
        }
        Ok(())
    }

    fn claim(&mut self, path: &Path, purpose: Purpose<'a>) -> Result<()> {
        let destination = self.protection.check(path, &self.describe(purpose))?;
        if !destination.is_null_device()
            && let Some(earlier) = self.purposes.insert(destination, purpose)
            && earlier != purpose
        {
            return Err(Error::from(JobError::NameClash {
                first: self.describe(earlier),
                second: self.describe(purpose),
                path: path.to_owned(),
                remedy: self.remedy(earlier, purpose),
            }));
        }
        self.check_old_contents(path, purpose)
    }

    /// Refuses to replace a file of another kind. Tables are checked later, with their columns.
    fn check_old_contents(&self, path: &Path, purpose: Purpose<'_>) -> Result<()> {
        // Another shard may be replacing its own files just now, so those are not looked at.
        let own_shard = self.names.shard;
        let kind = match purpose {
            Purpose::Plot { input } if own_shard.owner_of(input) == own_shard.index() => {
                FileKind::SVG
            }
            Purpose::Report { shard } if shard == own_shard.index() => REPORT,
            Purpose::Trace { shard } if shard == own_shard.index() => TRACE,
            _ => return Ok(()),
        };
        self.protection.check_kind(path, kind)
    }

    /// What a message calls the file.
    fn describe(&self, purpose: Purpose<'_>) -> String {
        let is_sharded = self.names.shard.count() > 1;
        match purpose {
            Purpose::Table { table, input } => {
                format!("table `{table}` of `{}`", self.inputs[input].name())
            }
            Purpose::Plot { input } => format!("the picture of `{}`", self.inputs[input].name()),
            Purpose::Report { shard } if is_sharded => format!("the report of shard {shard}"),
            Purpose::Report { .. } => "the report".to_owned(),
            Purpose::Trace { shard } if is_sharded => format!("the trace of shard {shard}"),
            Purpose::Trace { .. } => "the trace".to_owned(),
        }
    }

    /// What would tell the two files apart.
    fn remedy(&self, one: Purpose<'_>, other: Purpose<'_>) -> &'static str {
        match (one, other) {
            (Purpose::Table { input: one, .. }, Purpose::Table { input: other, .. })
            | (Purpose::Plot { input: one }, Purpose::Plot { input: other }) => {
                self.remedy_for_inputs(one, other)
            }
            (Purpose::Report { .. }, Purpose::Report { .. })
            | (Purpose::Trace { .. }, Purpose::Trace { .. }) => "put {shard} in the name",
            _ => "give each its own name",
        }
    }

    fn remedy_for_inputs(&self, one: usize, other: usize) -> &'static str {
        if one == other {
            return "give `-o` a folder, or a name with {table}";
        }

        let one = self.inputs[one];
        let other = self.inputs[other];
        if input_place(one).stem != input_place(other).stem {
            "name a folder, or put {stem} in the name"
        } else if input_place(one).folder != input_place(other).folder {
            "put {dir} in the name, as in `-o 'out/{dir}'`"
        } else {
            "their names differ only in the extension, so rename one"
        }
    }
}
