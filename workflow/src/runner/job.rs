//! What is computed, and from which files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use septum_core::{Error, Result};
use septum_formats::TableFile;
use septum_sdk::{Parameters, Table};

use super::error::{InputFailure, JobError};
use super::inputs::{Input, InputList};
use super::sample::SAMPLE_SEED;
use crate::engine::PrepareError;
use crate::files::{ReadOptions, Source, TypedTable};
use crate::output::Protection;
use crate::plan::PlanFailure;
use crate::{Engine, EngineBuilder, Prepared, Sample, Schema, Workflow};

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
    /// Files for the workflow's side tables, by name. They take the place of its own.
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
    /// The file of each side table, by its name.
    side_table_paths: BTreeMap<String, PathBuf>,
    /// They are read once, when the first engine is made.
    side_tables: OnceLock<Result<Vec<SideTableFile>>>,
    pub(super) read_options: ReadOptions,
    /// Files that are read, and that are neither tables nor the workflow's own.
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

        let mut other_files = job.other_files;
        other_files.extend(job.input_list);
        Ok(Self {
            side_table_paths: bind_side_tables(&workflow, job.side_tables)?,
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
        let side_tables = self.side_table_paths.values();
        for path in side_tables.chain(&workflow_files).chain(&self.other_files) {
            protection.reads(path);
        }
    }

    /// A builder for an engine, with the side tables bound.
    pub fn engine(&self) -> Result<EngineBuilder> {
        let mut builder = Engine::builder(&self.workflow);
        for table in self.side_tables()? {
            builder = builder.table(&table.name, table.source.clone());
        }
        Ok(builder)
    }

    /// The side tables, in the order of their names.
    pub(super) fn side_tables(&self) -> Result<&[SideTableFile]> {
        let tables = self.side_tables.get_or_init(|| self.open_side_tables());
        tables.as_deref().map_err(Error::clone)
    }

    fn open_side_tables(&self) -> Result<Vec<SideTableFile>> {
        // The names of the columns and the lines to skip are meant for the main inputs.
        let mut options = self.read_options.clone();
        options.columns = None;
        options.skip_lines = None;

        let mut tables = Vec::new();
        for (name, path) in &self.side_table_paths {
            tables.push(SideTableFile {
                name: name.clone(),
                path: path.clone(),
                source: TableFile::open_with_digest(path, &options)?.into(),
            });
        }
        Ok(tables)
    }

    /// Finds an input's columns.
    pub fn open(&self, input: &Input) -> Result<Source> {
        input.open(&self.read_options)
    }

    /// Makes `engine` ready for an input, and reads what it wants of it. That is all that a caller
    /// needs to run one input again and again.
    pub fn load(
        &self,
        engine: &Engine,
        input: &Input,
        source: &Source,
    ) -> Result<(Prepared, Table)> {
        let prepared = self
            .prepare(engine, input, source)
            .map_err(|failure| failure.error)?;
        self.read(engine, prepared, source)
    }

    /// Prepares `engine` for an input's columns. An error names the input only if it is to blame.
    pub(super) fn prepare(
        &self,
        engine: &Engine,
        input: &Input,
        source: &Source,
    ) -> Result<Prepared, InputFailure> {
        match engine.try_prepare(source.schema(), &self.parameters) {
            Ok(prepared) => Ok(prepared),
            Err(PrepareError::Load(error)) => Err(InputFailure::fatal(error)),
            Err(PrepareError::Plan(failure)) if self.fails_for_any_input(engine, &failure) => {
                Err(InputFailure::fatal(failure.error))
            }
            Err(PrepareError::Plan(failure)) => Err(failure.error.context(input.name()).into()),
        }
    }

    /// A failure that an input with no columns shares is not about any input's columns.
    fn fails_for_any_input(&self, engine: &Engine, failure: &PlanFailure) -> bool {
        engine
            .plan(&Schema::default(), &self.parameters)
            .is_err_and(|other| failure.is_shared_with(&other))
    }

    /// The columns that `prepared` wants, and the engine prepared for what reading them has shown.
    pub(super) fn read(
        &self,
        engine: &Engine,
        prepared: Prepared,
        source: &Source,
    ) -> Result<(Prepared, Table)> {
        let TypedTable { table, schema } =
            source.read_with_types(prepared.wanted(), engine.device())?;

        // Integers convert exactly, and a stage may reject numbers that could have been rounded.
        // So it is told which columns are integers, unless it would then want others.
        if schema != *source.schema()
            && let Ok(refined) = engine.prepare(&schema, &self.parameters)
            && refined.wanted() == prepared.wanted()
        {
            return Ok((refined, table));
        }
        Ok((prepared, table))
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

/// Each side table of the workflow, with the file that is `given` for it or else its default one.
fn bind_side_tables(
    workflow: &Workflow,
    given: Vec<(String, PathBuf)>,
) -> Result<BTreeMap<String, PathBuf>> {
    let mut declared: BTreeMap<_, _> = workflow.side_tables().into_iter().collect();
    for (name, path) in given {
        let Some(entry) = declared.get_mut(&name) else {
            return Err(workflow.document().unknown_side_table(&name));
        };
        *entry = Some(path);
    }

    let mut paths = BTreeMap::new();
    for (table, path) in declared {
        let Some(path) = path else {
            let workflow = workflow.name().to_owned();
            return Err(JobError::UnboundSideTable { workflow, table }.into());
        };
        paths.insert(table, path);
    }
    Ok(paths)
}
