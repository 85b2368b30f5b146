//! The files that a run's side tables are, or may turn out to be.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use septum_core::Result;

use super::error::JobError;
use super::inputs::Input;
use super::pattern::input_place;
use crate::Workflow;
use crate::side_tables::{FilePattern, TablePath};

/// A side table, with the path that the job or the workflow gives it.
pub(super) struct NamedPath {
    pub name: String,
    pub path: TablePath,
}

/// Each side table of the workflow in the order of their names, with the path that is `given` for it
/// or else its default one. An optional table that has neither is left out.
pub(super) fn table_paths(
    workflow: &Workflow,
    given: Vec<(String, PathBuf)>,
) -> Result<Vec<NamedPath>> {
    let mut declared = workflow.declared_tables().to_vec();
    for (name, path) in given {
        let index = workflow.side_table_index(&name)?;
        declared[index].path = Some(TablePath::new(Path::new(""), &path));
    }

    let mut paths = Vec::new();
    for table in declared {
        let Some(path) = table.path else {
            if table.is_optional {
                continue;
            }
            let error = JobError::UnboundSideTable {
                workflow: workflow.name().to_owned(),
                table: table.name,
            };
            return Err(error.into());
        };
        paths.push(NamedPath {
            name: table.name,
            path,
        });
    }
    paths.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(paths)
}

/// The files that could be side tables of some input, whatever its columns hold.
#[derive(Default)]
pub(super) struct PossibleFiles {
    pub all: Vec<PathBuf>,
    /// The canonical paths of those that their names tell from an input.
    not_inputs: HashSet<PathBuf>,
}

impl PossibleFiles {
    pub fn find(tables: &[NamedPath], inputs: &[Input]) -> Self {
        let mut files = Self::default();
        for table in tables.iter().filter(|table| !table.path.is_fixed()) {
            let mut inputs_by_pattern: HashMap<FilePattern, Vec<&Input>> = HashMap::new();
            for input in inputs {
                let pattern = table.path.pattern(Some(&input_place(input)));
                inputs_by_pattern.entry(pattern).or_default().push(input);
            }
            for (pattern, inputs) in inputs_by_pattern {
                files.add(pattern.files().collect(), &inputs);
            }
        }
        files
    }

    /// Adds the files that fit the pattern of `inputs`.
    fn add(&mut self, fitting: Vec<PathBuf>, inputs: &[&Input]) {
        let canonical: HashSet<PathBuf> = fitting
            .iter()
            .flat_map(|path| path.canonicalize())
            .collect();
        let fits =
            |input: &&Input| canonical_path(input).is_some_and(|own| canonical.contains(&own));
        // A pattern that fits every input says nothing about what a file is.
        if !inputs.iter().all(fits) {
            self.not_inputs.extend(canonical);
        }
        self.all.extend(fitting);
    }

    /// Whether a table that was found in a folder of inputs is the side table of another.
    pub fn has(&self, input: &Input) -> bool {
        input.is_in_folder()
            && !self.not_inputs.is_empty()
            && canonical_path(input).is_some_and(|own| self.not_inputs.contains(&own))
    }
}

fn canonical_path(input: &Input) -> Option<PathBuf> {
    input.path()?.canonicalize().ok()
}
