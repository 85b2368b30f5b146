//! What is computed, and from which files.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use septum_core::{Constants, Error, Module, Result};
use septum_formats::TableFile;
use septum_sdk::{Parameters, Table};

use super::error::{InputFailure, JobError};
use super::inputs::{Input, InputList};
use super::pattern::input_place;
use super::sample::SAMPLE_SEED;
use super::side_files::{NamedPath, PossibleFiles, table_paths};
use crate::engine::PrepareError;
use crate::files::{ReadOptions, Source};
use crate::output::Protection;
use crate::plan::PlanFailure;
use crate::side_tables::InputFacts;
use crate::{Engine, EngineBuilder, Prepared, Sample, Schema, SideTable, Workflow};

const MISSING_PARAMETERS_HINT: &str = "; set each with `-p NAME=VALUE`";

/// What is computed, and from which files.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Job {
    /// The workflow.
    pub workflow: Workflow,
    /// Its parameters.
    pub parameters: Parameters,
    /// Table files, folders of them, or `-` for standard input.
    pub inputs: Vec<PathBuf>,
    /// A file that names more inputs, one on each line.
    pub input_list: Option<PathBuf>,
    /// Files for the workflow's side tables, by name. They take the place of its own, and may have
    /// the same placeholders.
    pub side_tables: Vec<(String, PathBuf)>,
    /// How the tables are read.
    pub read: ReadOptions,
    /// Files that the caller has read for this job, such as its configuration. No output replaces
    /// them.
    pub other_files: Vec<PathBuf>,
}

impl Job {
    /// A job with no inputs yet.
    pub fn new(workflow: Workflow) -> Self {
        Self {
            workflow,
            parameters: Parameters::new(),
            inputs: Vec::new(),
            input_list: None,
            side_tables: Vec::new(),
            read: ReadOptions::default(),
            other_files: Vec::new(),
        }
    }
}

/// A workflow with its parameters, inputs and side tables.
pub struct Runner {
    pub(super) workflow: Workflow,
    /// With the defaults.
    pub(super) parameters: Parameters,
    pub(super) input_list: InputList,
    is_sample: bool,
    pub(super) side_table_paths: Vec<NamedPath>,
    /// Those that all inputs share. They are read once, when the first engine is made.
    side_tables: OnceLock<Result<Vec<SideTableFile>>>,
    pub(super) read_options: ReadOptions,
    /// Files that are read, and that are neither inputs nor the workflow's own.
    other_files: Vec<PathBuf>,
}

/// A side table whose file has been read.
pub(super) struct SideTableFile {
    pub name: String,
    pub path: PathBuf,
    pub source: Source,
}

impl Runner {
    /// Checks the parameters, and lists the inputs. With none, the workflow's sample is the input.
    pub fn new(job: Job) -> Result<Self> {
        let workflow = job.workflow;
        let mut input_list = InputList::default();
        for path in &job.inputs {
            input_list.add(path)?;
        }
        if let Some(list) = &job.input_list {
            input_list.add_listed(list)?;
        }

        let is_sample = input_list.inputs.is_empty();
        let mut parameters = Parameters::new();
        if is_sample && let Some((sample, sample_parameters)) = workflow.sample()? {
            input_list.inputs.push(sample_input(sample)?);
            parameters = sample_parameters;
        }
        for (name, value) in job.parameters.iter() {
            parameters.set(name, value);
        }
        let parameters = workflow.complete_with_hint(&parameters, MISSING_PARAMETERS_HINT)?;

        if input_list.inputs.is_empty() {
            let workflow = workflow.name().to_owned();
            return Err(JobError::NoInput { workflow }.into());
        }

        let side_table_paths = table_paths(&workflow, job.side_tables)?;
        let side_files = PossibleFiles::find(&side_table_paths, &input_list.inputs);
        input_list.inputs.retain(|input| !side_files.has(input));

        let mut other_files = job.other_files;
        other_files.extend(job.input_list);
        other_files.extend(side_files.all);
        let fixed_paths = side_table_paths
            .iter()
            .filter(|table| table.path.is_fixed());
        other_files.extend(fixed_paths.map(|table| table.path.as_written()));
        Ok(Self {
            side_table_paths,
            side_tables: OnceLock::new(),
            read_options: job.read,
            workflow,
            parameters,
            input_list,
            is_sample,
            other_files,
        })
    }

    /// The workflow.
    pub fn workflow(&self) -> &Workflow {
        &self.workflow
    }

    /// The parameters, with the defaults.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// The inputs, in order.
    pub fn inputs(&self) -> &[Input] {
        &self.input_list.inputs
    }

    /// Whether no input was named, so that the one input is the workflow's sample.
    pub fn is_sample(&self) -> bool {
        self.is_sample
    }

    /// Adds every file that a run reads to `protection`.
    pub fn protect(&self, protection: &mut Protection) {
        self.protect_with(self.inputs(), protection);
    }

    /// Like [`Runner::protect`], for a run that takes only some of the inputs.
    pub(super) fn protect_with(&self, inputs: &[Input], protection: &mut Protection) {
        for path in inputs.iter().filter_map(Input::file) {
            protection.reads(path);
        }

        let workflow_files = self.workflow.files();
        for path in workflow_files.iter().chain(&self.other_files) {
            protection.reads(path);
        }
    }

    /// A builder for an engine, with the side tables bound.
    pub fn engine(&self) -> Result<EngineBuilder> {
        let mut builder = Engine::builder(&self.workflow).read_options(self.side_table_options());
        for table in &self.side_table_paths {
            builder = builder.table_path(&table.name, table.path.clone());
        }
        for table in self.side_tables()? {
            builder = builder.table(&table.name, table.source.clone());
        }
        Ok(builder)
    }

    /// The side tables that all inputs share, in the order of their names.
    pub(super) fn side_tables(&self) -> Result<&[SideTableFile]> {
        let tables = self.side_tables.get_or_init(|| self.open_side_tables());
        tables.as_deref().map_err(Error::clone)
    }

    /// The names of the columns, the lines to skip and the tree are meant for the main inputs.
    fn side_table_options(&self) -> ReadOptions {
        let mut options = self.read_options.clone();
        options.columns = None;
        options.skip_lines = None;
        options.tree = None;
        options
    }

    fn open_side_tables(&self) -> Result<Vec<SideTableFile>> {
        let options = self.side_table_options();
        let mut tables = Vec::new();
        for table in self
            .side_table_paths
            .iter()
            .filter(|table| table.path.is_fixed())
        {
            let path = table.path.as_written();
            tables.push(SideTableFile {
                name: table.name.clone(),
                source: TableFile::open_with_digest(&path, &options)?.into(),
                path,
            });
        }
        Ok(tables)
    }

    /// Finds an input's columns.
    pub fn open(&self, input: &Input) -> Result<Source> {
        input.open(&self.read_options)
    }

    /// The module of each kernel that a run on `input` would launch, with the kernel's constants. No
    /// device is needed to find them.
    pub fn kernels(&self, input: &Input) -> Result<Vec<(Arc<Module>, Constants)>> {
        let facts = InputFacts {
            place: Some(&input_place(input)),
            source: &self.open(input)?,
        };
        let kernels = self.engine()?.kernels(facts, &self.parameters);
        let kernels = kernels.map_err(|error| error.context(input.name()))?;
        Ok(Vec::from_iter(
            kernels
                .into_iter()
                .map(|kernel| (kernel.module, kernel.constants)),
        ))
    }

    /// Makes `engine` ready for an input, and reads what it wants of it. That is all that a caller
    /// needs to run one input again and again.
    pub fn load(
        &self,
        engine: &Engine,
        input: &Input,
        source: &Source,
    ) -> Result<(Prepared, Table)> {
        let (prepared, source) = self
            .prepare(engine, input, source)
            .map_err(|failure| failure.error)?;
        prepared.read(&source)
    }

    /// Prepares `engine` for an input, and gives the source as it is then read. An error names the
    /// input only if it is to blame.
    pub(super) fn prepare(
        &self,
        engine: &Engine,
        input: &Input,
        source: &Source,
    ) -> Result<(Prepared, Source), InputFailure> {
        let of_input = |error: Error| InputFailure::from(error.context(input.name()));
        let facts = InputFacts {
            place: Some(&input_place(input)),
            source,
        };
        let side_tables = engine.side_tables_for(facts).map_err(of_input)?;

        let prepared = engine.prepare_source(source, &self.parameters, &side_tables);
        prepared.map_err(|error| match error {
            PrepareError::Load(error) => InputFailure::fatal(error),
            PrepareError::Plan(failure)
                if self.fails_for_any_input(engine, &failure, &side_tables) =>
            {
                InputFailure::fatal(failure.error)
            }
            other => of_input(other.into()),
        })
    }

    /// A failure that an input with no columns shares is not about any input's columns. It may still
    /// be about side tables of its own.
    fn fails_for_any_input(
        &self,
        engine: &Engine,
        failure: &PlanFailure,
        side_tables: &[SideTable],
    ) -> bool {
        side_tables.iter().all(SideTable::is_lasting)
            && engine
                .plan(&Schema::default(), &self.parameters, side_tables)
                .is_err_and(|other| failure.is_shared_with(&other))
    }
}

fn sample_input(sample: Sample) -> Result<Input> {
    Ok(match sample {
        Sample::Generated(generator, parameters) => {
            Input::Sample(generator.generate(&parameters, SAMPLE_SEED)?)
        }
        Sample::File(path) => Input::File(path),
    })
}
