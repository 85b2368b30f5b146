//! The files of one input: whether they are finished already, what they may replace, and their
//! writing.

use std::path::{Path, PathBuf};

use septum_core::{Error, ErrorKind, Result};
use septum_formats::Stamp;

use super::context::RunContext;
use super::merge::SOURCE_COLUMN;
use super::names::InputFiles;
use super::plot;
use super::report::{FileDigest, Finished};
use super::state::OutputState;
use crate::files::DeviceThreads;
use crate::output::{Conflict, Destination, FileSet, NewTable, StagedFile};
use crate::plan::{Plan, PlannedOutput};
use crate::{Outputs, Prepared, Schema};

pub(super) struct Publication<'a> {
    cx: &'a RunContext<'a>,
    prepared: &'a Prepared,
    files: &'a InputFiles,
    /// What will be stored beside the outputs.
    state: Option<OutputState>,
    /// What was stored there, when the files had these `stamps`.
    earlier: Option<OutputState>,
    stamps: Vec<Option<Stamp>>,
}

impl<'a> Publication<'a> {
    pub fn new(
        cx: &'a RunContext<'a>,
        prepared: &'a Prepared,
        files: &'a InputFiles,
        state: Option<OutputState>,
    ) -> Self {
        let mut publication = Self {
            cx,
            prepared,
            files,
            state,
            earlier: None,
            stamps: Vec::new(),
        };
        publication.refresh();
        publication
    }

    /// Reads the earlier state again if the files have changed since the last call, and returns
    /// whether they have.
    fn refresh(&mut self) -> bool {
        let stamp = |path: &PathBuf| Some(Stamp::from(&path.metadata().ok()?));
        let paths = self.files.state.iter().chain(&self.files.tables);
        let stamps: Vec<_> = paths.map(stamp).collect();
        if stamps == self.stamps {
            return false;
        }

        self.earlier = self.files.state.as_deref().and_then(OutputState::read);
        self.stamps = stamps;
        true
    }

    /// Each table's path, with its entry of `digests`.
    fn with_paths(&self, digests: &[String]) -> Vec<FileDigest> {
        let digest = |(path, sha256): (&PathBuf, &String)| FileDigest {
            path: path.display().to_string(),
            sha256: sha256.clone(),
        };
        self.files.tables.iter().zip(digests).map(digest).collect()
    }

    /// What an earlier run found, if its outputs are whole and nothing that they depend on has
    /// changed. `so_far` is what this run knows of the input.
    pub fn finished_earlier(&self, so_far: &Finished) -> Option<Finished> {
        let earlier = self.earlier.as_ref()?;
        if let Some(what) = earlier.first_change(self.state.as_ref()?, self.files) {
            tracing::info!(
                "`{}` is made again: the {what} changed",
                self.files.tables.first()?.display()
            );
            return None;
        }

        Some(Finished {
            was_skipped: true,
            rows: earlier.rows,
            counts: earlier.counts.clone(),
            outputs: self.with_paths(&earlier.outputs),
            ..so_far.clone()
        })
    }

    /// Refuses to replace anything but an old output of this input.
    pub fn check_replacing(&self) -> Result<()> {
        let protection = &self.cx.protection;
        let old_input = self.earlier.as_ref().and_then(|state| state.input.as_ref());
        let new_input = self.state.as_ref().and_then(|state| state.input.as_ref());
        if let Some(old_input) = old_input
            && let Some(new_input) = new_input
        {
            for path in self.files.tables.iter().chain(&self.stale_tables()) {
                protection.check_same_input(path, old_input, new_input)?;
            }
        }

        // A file that the earlier state does not know is judged by its columns.
        for (index, path) in self.files.tables.iter().enumerate() {
            if self.is_earlier_output(path) {
                continue;
            }
            let new = NewTable {
                is_output: &|schema| self.is_like_output(index, schema),
                could_read: &|schema| self.is_like_input(schema),
                read_options: &self.cx.runner.read_options,
            };
            protection.check_table(path, &new)?;
        }
        Ok(())
    }

    fn is_earlier_output(&self, path: &Path) -> bool {
        self.earlier
            .as_ref()
            .is_some_and(|earlier| earlier.has_output(path))
    }

    /// Whether a table with `schema` has a column that the output at `index` has and the input
    /// lacks. If the output has no such column, the table must have none that the output lacks.
    fn is_like_output(&self, index: usize, schema: &Schema) -> bool {
        let plan = self.prepared.plan();
        let planned = &plan.outputs[index];
        let mut new_names = new_names(plan, planned);
        if self.cx.options.merge && planned.totals.is_none() {
            new_names.push(SOURCE_COLUMN);
        }
        if !new_names.is_empty() {
            return new_names.iter().any(|name| schema.contains(name));
        }

        let output: Schema = column_names(plan, planned)
            .map(|name| (name, None))
            .collect();
        !is_mere_selection(plan, planned) && schema.names().all(|name| output.contains(name))
    }

    /// Whether a table with `schema` has the columns that the workflow's steps need.
    fn is_like_input(&self, schema: &Schema) -> bool {
        let wanted = self.prepared.wanted().iter();
        let mut needed = wanted.filter(|wanted| wanted.need.is_some()).peekable();
        if needed.peek().is_none() {
            return false;
        }
        if needed.all(|wanted| schema.contains(&wanted.name)) {
            return true;
        }

        // A stage may be content with other columns. The workflow fits this run's input, so
        // whatever it does not find now is missing because of `schema`. A table that is rejected
        // for another reason, such as a doubtful column, is an input all the same.
        match self.cx.engine.plan(
            schema,
            self.cx.runner.parameters(),
            self.prepared.side_tables(),
        ) {
            Ok(_) => true,
            Err(failure) => failure.error.kind() != ErrorKind::NotFound,
        }
    }

    /// The regular file that `path` leads to, unless it is protected.
    fn removable_file(&self, path: &Path) -> Option<PathBuf> {
        let destination = self.cx.protection.check(path, "").ok()?;
        destination.file().map(Path::to_owned)
    }

    /// Tables that an earlier run wrote for this input, and that this one does not.
    fn stale_tables(&self) -> Vec<PathBuf> {
        let (Some(earlier), Some(state_path)) = (&self.earlier, &self.files.state) else {
            return Vec::new();
        };
        let resolve = |path: &PathBuf| self.removable_file(path);

        let earlier_tables = earlier.tables(state_path);
        let candidates = earlier_tables.iter().chain(&self.files.other_tables);
        let mut stale: Vec<PathBuf> = candidates.filter_map(resolve).collect();
        stale.sort();
        stale.dedup();

        let current: Vec<PathBuf> = self.files.tables.iter().filter_map(resolve).collect();
        stale.retain(|path| !current.contains(path) && earlier.has_output(path));
        stale
    }

    /// The files that runs with other parameters or data wrote for this input, in other formats.
    fn stale_in_other_formats(&self) -> Vec<PathBuf> {
        let (Some(new), Some(state_path)) = (&self.state, &self.files.state) else {
            return Vec::new();
        };

        let mut stale = Vec::new();
        for old_path in self.cx.names.states_of_other_formats(state_path) {
            let Some(old) = OutputState::read(&old_path).filter(|old| new.supersedes(old)) else {
                continue;
            };
            for table in old.tables(&old_path) {
                if old.has_output(&table) && self.cx.protection.check(&table, "").is_ok() {
                    stale.push(table);
                }
            }
            stale.push(old_path);
        }
        stale
    }

    /// Writes the tables, the plot and the state beside their places, and gives `finished` the
    /// tables' digests.
    pub fn write(&mut self, outputs: &Outputs, finished: &mut Finished) -> Result<FileSet> {
        let svg = match self.files.plot {
            Some(_) => Some(plot::draw(outputs.panels())?),
            None => None,
        };

        // The state appears first. It counts only beside outputs that have its digests, and it must
        // know of every output that a kill may leave.
        let files = self.files;
        let mut paths: Vec<&Path> = Vec::new();
        paths.extend(files.state.as_deref());
        let first_table_index = paths.len();
        paths.extend(files.tables.iter().map(PathBuf::as_path));
        let plot_index = paths.len();
        paths.extend(files.plot.as_deref());

        // Another process may have published these files while this one was computing.
        let mut set = self.cx.options.publisher.begin(&paths)?;
        set.wait_for_last_writer();
        if self.refresh() {
            self.check_replacing()?;
        }
        for path in &files.other_tables {
            StagedFile::remove_leftover(path).map_err(|cause| Error::io("write", path, cause))?;
        }

        let digests = self.write_tables(&mut set, first_table_index, outputs)?;
        let plot_digest = match svg {
            Some(svg) => Some(set.write_bytes(plot_index, svg.as_bytes())?),
            None => None,
        };
        if let Some(state) = &mut self.state {
            state.outputs.clone_from(&digests);
            state.plot = plot_digest;
            state.rows = finished.rows;
            state.counts.clone_from(&finished.counts);
            let json = format!("{:#}\n", serde_json::json!(state));
            set.write_bytes(0, json.as_bytes())?;
        }

        // No call renames several files at once. So all old ones but the first go before any new
        // one comes, and a kill in between leaves files missing but never old ones beside new ones.
        let mut old = self.stale_tables();
        old.extend(self.stale_in_other_formats());
        for path in paths.iter().skip(first_table_index + 1) {
            old.extend(Destination::of(path)?.file().map(Path::to_owned));
        }
        set.replaces = old;
        finished.outputs = self.with_paths(&digests);
        Ok(set)
    }

    /// Writes the tables to the files of `set` from `first_index` on, and returns their digests.
    fn write_tables(
        &self,
        set: &mut FileSet,
        first_index: usize,
        outputs: &Outputs,
    ) -> Result<Vec<String>> {
        let cx = self.cx;
        let threads = DeviceThreads(cx.engine.device());
        let tables = outputs.tables().zip(&self.files.tables);

        let mut digests = Vec::new();
        for (index, ((name, table), path)) in tables.enumerate() {
            let sha256 = set.write(first_index + index, |out| {
                septum_formats::write_named(name, table, cx.names.file_type, out, &threads)
            })?;
            // Whoever forgot to name the input must not lose real results to those of the sample.
            if cx.runner.is_sample() && !self.is_earlier_output(path) {
                let conflict = Conflict::DiffersFromSampleOutput;
                cx.protection.check_sample(path, &sha256, conflict)?;
            }
            digests.push(sha256);
        }
        Ok(digests)
    }
}

/// Whether an output is only a selection of the input's rows, so that no column tells the two apart.
pub(super) fn has_output_like_input(prepared: &Prepared) -> bool {
    let plan = prepared.plan();
    plan.outputs
        .iter()
        .any(|output| is_mere_selection(plan, output))
}

fn is_mere_selection(plan: &Plan, output: &PlannedOutput) -> bool {
    plan.tables[output.table].selection.is_some() && new_names(plan, output).is_empty()
}

/// The names of an output's columns that the input lacks.
fn new_names<'p>(plan: &'p Plan, output: &'p PlannedOutput) -> Vec<&'p str> {
    let names = column_names(plan, output);
    names
        .filter(|name| !plan.input_schema().contains(name))
        .collect()
}

fn column_names<'p>(plan: &'p Plan, output: &'p PlannedOutput) -> impl Iterator<Item = &'p str> {
    output
        .columns
        .iter()
        .map(|&column| plan.output_name(column))
}
