//! Where each file of a run goes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use septum_core::Result;

use super::error::JobError;
use super::inputs::Input;
use super::job::Runner;
use super::options::RunOptions;
use super::pattern::{Pattern, has_placeholder};
use super::shard::Shard;
use crate::files::{FileType, Format};
use crate::output::Destination;

/// Whoever ends `-o` with one of these means a file, and would be surprised by a folder.
const FOREIGN_EXTENSIONS: [&str; 14] = [
    "json", "xlsx", "xls", "ods", "root", "h5", "hdf5", "npz", "zip", "zst", "gz", "bz2", "xz",
    "svg",
];
/// The folder beside the outputs that says what they were made of.
const STATE_FOLDER: &str = ".septum";

/// The names of a run's files.
pub(super) struct OutputNames {
    output: Option<Pattern>,
    plot: Option<Pattern>,
    report: Option<Pattern>,
    trace: Option<Pattern>,
    pub file_type: FileType,
    /// The tables that these parameters give.
    pub tables: Vec<String>,
    /// Those that any parameters may give.
    declared_tables: Vec<String>,
    pub shard: Shard,
    /// Whether the tables and the plot are those of [`Input::Merged`], and not of each input.
    pub is_merged: bool,
    /// Whether septum chooses the names, has to resume, or must tell its outputs from the inputs in
    /// a folder. Otherwise a name that the user typed needs no state.
    keeps_state: bool,
    /// The shared state folder, if it was not there when the run began.
    new_state_folder: Option<PathBuf>,
}

/// The files of one input.
#[derive(Default)]
pub(super) struct InputFiles {
    /// One for each table, or none if nothing is written.
    pub tables: Vec<PathBuf>,
    /// Where the tables go that only other parameters give.
    pub other_tables: Vec<PathBuf>,
    pub plot: Option<PathBuf>,
    pub state: Option<PathBuf>,
}

impl OutputNames {
    pub fn new(runner: &Runner, options: &RunOptions) -> Result<Self> {
        if let Some(plot) = &options.plot
            && !plot
                .extension()
                .is_some_and(|own| own.eq_ignore_ascii_case("svg"))
        {
            return Err(JobError::PlotNotSvg { path: plot.clone() }.into());
        }

        let parse = |path: &Option<PathBuf>| path.as_deref().map(Pattern::new).transpose();
        let mut output = parse(&options.output)?;
        let mut file_type = options.file_type.unwrap_or(Format::CSV.into());
        if let Some(Pattern { path }) = &mut output {
            if is_folder(path)? {
                path.push(format!("{{stem}}.{{table}}.{file_type}"));
            } else if let Some(by_extension) = FileType::of_path(path) {
                file_type = options.file_type.unwrap_or(by_extension);
                if !file_type.has_extension_of(by_extension) {
                    return Err(JobError::FormatMismatch { path: path.clone() }.into());
                }
            }
        }

        let keeps_state = options.resume
            || runner.inputs().iter().any(Input::is_in_folder)
            || output
                .as_ref()
                .is_some_and(|output| has_placeholder(&output.path));
        let workflow = runner.workflow();
        let mut names = Self {
            output,
            plot: parse(&options.plot)?,
            report: parse(&options.report)?,
            trace: parse(&options.trace)?,
            file_type,
            tables: workflow.output_names(runner.parameters())?,
            declared_tables: workflow.definition().outputs.keys().cloned().collect(),
            shard: options.shard.unwrap_or_default(),
            is_merged: options.merge,
            keeps_state: keeps_state && !options.merge,
            new_state_folder: None,
        };
        names.new_state_folder = names
            .shared_state_folder()
            .filter(|folder| !folder.exists());
        Ok(names)
    }

    pub fn writes_tables(&self) -> bool {
        self.output.is_some()
    }

    /// Its tables, its plot and its state.
    pub fn max_files_per_input(&self) -> usize {
        self.tables.len() + usize::from(self.plot.is_some()) + 1
    }

    /// The files that a pattern gives for the input at `index`: one, or with `{table}` one for each
    /// table.
    fn distinct_paths(
        &self,
        pattern: &Option<Pattern>,
        input: &Input,
        index: usize,
    ) -> Vec<PathBuf> {
        let mut paths = self.path_per_table(pattern, &self.tables, input, index);
        paths.dedup();
        paths
    }

    fn path_per_table(
        &self,
        pattern: &Option<Pattern>,
        tables: &[String],
        input: &Input,
        index: usize,
    ) -> Vec<PathBuf> {
        let Some(pattern) = pattern else {
            return Vec::new();
        };
        tables
            .iter()
            .map(|table| pattern.expand(input, table, self.shard.owner_of(index)))
            .collect()
    }

    pub fn reports(&self, input: &Input, index: usize) -> Vec<PathBuf> {
        self.distinct_paths(&self.report, input, index)
    }

    pub fn traces(&self, input: &Input, index: usize) -> Vec<PathBuf> {
        self.distinct_paths(&self.trace, input, index)
    }

    pub fn files(&self, input: &Input, index: usize) -> InputFiles {
        self.files_with(input, index, self.keeps_state)
    }

    /// Like [`OutputNames::files`], for outputs that nothing but a state can tell from an input.
    pub fn files_with_state(&self, input: &Input, index: usize) -> InputFiles {
        self.files_with(input, index, true)
    }

    fn files_with(&self, input: &Input, index: usize, keeps_state: bool) -> InputFiles {
        if self.is_merged && !matches!(input, Input::Merged) {
            return InputFiles::default();
        }
        let tables = self.path_per_table(&self.output, &self.tables, input, index);
        let mut other_tables =
            self.path_per_table(&self.output, &self.declared_tables, input, index);
        let state = other_tables
            .first()
            .and_then(|first| state_path(first))
            .filter(|state| !self.is_merged && (keeps_state || state.exists()));
        other_tables.retain(|path| !tables.contains(path));

        InputFiles {
            tables,
            other_tables,
            plot: self
                .distinct_paths(&self.plot, input, index)
                .into_iter()
                .next(),
            state,
        }
    }

    /// The state folder that all shards of a run share, if the run keeps state.
    pub fn shared_state_folder(&self) -> Option<PathBuf> {
        if !self.keeps_state {
            return None;
        }
        let pattern = &self.output.as_ref()?.path;
        let folder = pattern
            .ancestors()
            .skip(1)
            .find(|folder| !has_placeholder(folder))?;
        Some(folder.join(STATE_FOLDER))
    }

    /// Where the state at `state` would be, had its tables been written in another format.
    pub fn states_of_other_formats(&self, state: &Path) -> Vec<PathBuf> {
        let ending = format!("{}.json", self.file_type);
        let Some(start) = state.as_os_str().as_bytes().strip_suffix(ending.as_bytes()) else {
            return Vec::new();
        };
        // No earlier run has left any in a new folder, and looking costs a call for each format.
        if state.parent() == self.new_state_folder.as_deref() {
            return Vec::new();
        }

        let mut states = Vec::new();
        for format in Format::all() {
            for is_gzipped in [false, true] {
                let other = FileType { format, is_gzipped };
                if !other.has_extension_of(self.file_type) {
                    let mut path = OsStr::from_bytes(start).to_owned();
                    path.push(format!("{other}.json"));
                    states.push(path.into());
                }
            }
        }
        states
    }
}

/// The path of an input's state, unless its first declared table does not go to a regular file.
///
/// It is named after that table and lies beside it, so any shard and any parameters find it.
fn state_path(first_table: &Path) -> Option<PathBuf> {
    // One call settles the usual case, which is a new file.
    if first_table == Path::new("-") || first_table.symlink_metadata().is_ok() {
        Destination::of(first_table).ok()?.file()?;
    }

    let mut name = first_table.file_name()?.to_owned();
    name.push(".json");
    Some(first_table.with_file_name(STATE_FOLDER).join(name))
}

/// Whether `-o` names a folder, which need not exist yet.
fn is_folder(output: &Path) -> Result<bool> {
    if output.is_dir() || output.as_os_str().as_bytes().ends_with(b"/") {
        return Ok(true);
    }

    let is_file = FileType::of_path(output).is_some()
        || output.symlink_metadata().is_ok()
        || Destination::of(output)?.file().is_none_or(Path::is_file);
    if !is_file
        && let Some(extension) = output.extension().and_then(OsStr::to_str)
        && FOREIGN_EXTENSIONS.contains(&extension)
    {
        // This fails, with the list of the formats that are written.
        extension.parse::<FileType>()?;
    }
    Ok(!is_file)
}
