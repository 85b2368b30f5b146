//! A workflow with its parameters, inputs and side tables, as the command line names them.

use std::path::{Path, PathBuf};

use septum_core::options::ByteSize;
use septum_core::{Device, Error, ErrorKind, Options, Result, bail};
use septum_sdk::{Parameters, Table};
use septum_workflow::files::{Decimal, Raw, ReadOptions, Source};
use septum_workflow::{Engine, EngineBuilder, Prepared, Sample, Schema, Workflow};
use serde::{Deserialize, Serialize};

/// The seed of the sample that a workflow runs on when it has no input.
pub(super) const SAMPLE_SEED: u64 = 1;

#[derive(clap::Args, Clone, Default)]
#[group(id = "job")]
pub(super) struct Args {
    /// A built-in workflow's name, or a TOML file
    pub workflow: PathBuf,
    /// Table files, or - for standard input. With none, the workflow's sample is used
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// Set a parameter of the workflow
    #[arg(short = 'p', long = "param", value_name = "NAME=VALUE")]
    pub parameters: Vec<String>,
    /// Bind a side table, such as a calibration
    #[arg(long = "table", value_name = "NAME=PATH")]
    pub tables: Vec<String>,
    /// Name the columns of inputs that have no header
    #[arg(
        long,
        value_name = "A,B,…",
        value_delimiter = ',',
        help_heading = "Reading"
    )]
    pub columns: Option<Vec<String>>,
    /// The decimal mark, where a text file leaves it open
    #[arg(long, value_name = "MARK", value_parser = ["point", "comma"], help_heading = "Reading")]
    pub decimal: Option<String>,
    /// Pass over the first lines of each text input
    #[arg(long, value_name = "N", help_heading = "Reading")]
    pub skip_lines: Option<usize>,
    /// The most that one input may unpack to [default: 4 GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Reading")]
    pub max_input_size: Option<ByteSize>,
}

fn parse_size(text: &str) -> Result<ByteSize, serde::de::value::Error> {
    ByteSize::deserialize(serde::de::value::StrDeserializer::new(text))
}

pub(super) fn split_assignment<'a>(text: &'a str, flag: &str) -> Result<(&'a str, &'a str)> {
    match text.split_once('=') {
        Some((name, value)) => Ok((name.trim(), value.trim())),
        None => bail!(
            InvalidArgument,
            "`{flag} {text}` has no value; write `{flag} {text}=…`"
        ),
    }
}

pub(super) fn parse_parameters(start: Parameters, assignments: &[String]) -> Result<Parameters> {
    assignments.iter().try_fold(start, |all, text| {
        split_assignment(text, "-p").map(|(name, value)| all.with(name, value))
    })
}

#[derive(Clone)]
pub(super) enum Input {
    File(PathBuf),
    Sample(Table),
}

/// A file that was read or written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct FileDigest {
    pub path: String,
    pub sha256: String,
}

pub(super) struct Job {
    pub workflow: Workflow,
    /// With the defaults.
    pub parameters: Parameters,
    pub inputs: Vec<Input>,
    pub side_tables: Vec<(String, PathBuf)>,
    pub read: ReadOptions,
    pub is_sample: bool,
}

/// An input whose columns are known.
pub(super) enum Opened {
    File(Source),
    Sample(Table),
}

impl Job {
    pub fn new(args: &Args, options: &Options) -> Result<Self> {
        let workflow = Workflow::find(&args.workflow, &septum_sdk::Registry::configured(options)?)?;
        let kernels = workflow.registry().kernels();
        for key in options.rtc.launch.keys().filter(|key| {
            !kernels
                .iter()
                .any(|kernel| kernel.0.eq_ignore_ascii_case(key))
        }) {
            let names = kernels.iter().map(|kernel| kernel.0);
            tracing::warn!(
                "`rtc.launch` names no kernel with `{key}`{}",
                septum_core::lang::did_you_mean(key, names)
            );
        }
        let mut inputs: Vec<Input> = args.inputs.iter().cloned().map(Input::File).collect();
        let mut parameters = Parameters::new();
        if inputs.is_empty()
            && let Some((sample, suited)) = workflow.sample()?
        {
            parameters = suited;
            inputs.push(match sample {
                Sample::Generated(generator, with) => {
                    Input::Sample(generator.generate(&with, SAMPLE_SEED)?)
                }
                Sample::File(path) => Input::File(path),
                _ => bail!(Unsupported, "this kind of sample cannot be run"),
            });
        }
        let parameters = workflow
            .complete(&parse_parameters(parameters, &args.parameters)?)
            .map_err(|error| {
                let hint = if error.to_string().contains(" needs the ") {
                    "; set each with `-p NAME=VALUE`"
                } else {
                    ""
                };
                Error::new(error.kind(), format!("{error}{hint}"))
            })?;
        if inputs.is_empty() {
            bail!(
                InvalidArgument,
                "workflow `{}` has no `[sample]`, so it needs an input file",
                workflow.name()
            );
        }
        let mut read = ReadOptions::default();
        read.columns = args
            .columns
            .as_ref()
            .map(|names| names.iter().map(|name| name.trim().to_owned()).collect());
        read.decimal = args.decimal.as_ref().map(|mark| {
            if mark == "comma" {
                Decimal::Comma
            } else {
                Decimal::Point
            }
        });
        read.skip_lines = args.skip_lines;
        read.max_size_bytes = args
            .max_input_size
            .map_or(read.max_size_bytes, |size| size.0);
        Ok(Self {
            side_tables: side_tables(&workflow, &args.tables)?,
            workflow,
            parameters,
            inputs,
            read,
            is_sample: args.inputs.is_empty(),
        })
    }

    /// Reads the side tables into the start of an engine. `device` lends its threads.
    pub fn engine(&self, device: &Device) -> Result<(EngineBuilder, Vec<(String, FileDigest)>)> {
        let mut options = ReadOptions::default();
        (options.decimal, options.max_size_bytes) = (self.read.decimal, self.read.max_size_bytes);
        let (mut builder, mut digests) = (Engine::builder(&self.workflow), Vec::new());
        for (name, path) in &self.side_tables {
            let raw = Raw::read(path, &options)?;
            digests.push((
                name.clone(),
                FileDigest {
                    path: path.display().to_string(),
                    sha256: raw.digest(),
                },
            ));
            builder = builder.table(name, Source::new(raw, &options)?.read_all(device)?);
        }
        Ok((builder, digests))
    }

    /// Finds an input's columns, and if asked its digest.
    pub fn open(&self, input: &Input, wants_digest: bool) -> Result<(Opened, Option<String>)> {
        match input {
            Input::Sample(table) => Ok((Opened::Sample(table.clone()), None)),
            Input::File(path) => {
                let raw = Raw::read(path, &self.read)?;
                let digest = wants_digest.then(|| raw.digest());
                Ok((Opened::File(Source::new(raw, &self.read)?), digest))
            }
        }
    }
}

fn side_tables(workflow: &Workflow, given: &[String]) -> Result<Vec<(String, PathBuf)>> {
    let mut tables = workflow.side_tables();
    for text in given {
        let (name, path) = split_assignment(text, "--table")?;
        tables.retain(|(other, _)| other != name);
        tables.push((name.to_owned(), Some(path.into())));
    }
    tables.sort();
    let bound = |(name, path): (String, Option<PathBuf>)| match path {
        Some(path) => Ok((name, path)),
        None => bail!(
            InvalidArgument,
            "workflow `{}` needs a side table; bind it with `--table {name}=PATH`",
            workflow.name()
        ),
    };
    // A misspelt name is the likelier slip, and the engine names it best.
    let declared = workflow.side_tables();
    if tables
        .iter()
        .any(|(name, _)| !declared.iter().any(|(other, _)| other == name))
    {
        tables.retain(|(_, path)| path.is_some());
    }
    tables.into_iter().map(bound).collect()
}

impl Input {
    pub fn path(&self) -> Option<&Path> {
        if let Self::File(path) = self {
            Some(path.as_path()).filter(|path| *path != Path::new("-"))
        } else {
            None
        }
    }

    pub fn name(&self) -> String {
        match (self, self.path()) {
            (_, Some(path)) => path.display().to_string(),
            (Self::Sample(_), _) => "sample".to_owned(),
            _ => "stdin".to_owned(),
        }
    }

    /// Names the input in an error, unless the fault lies elsewhere.
    pub fn blame(&self, error: Error) -> Error {
        let is_about_data = matches!(
            error.kind(),
            ErrorKind::InvalidInput
                | ErrorKind::NotFound
                | ErrorKind::Failed
                | ErrorKind::OutOfMemory
        );
        if is_about_data {
            error.context(self.name())
        } else {
            error
        }
    }
}

impl Opened {
    pub fn schema(&self) -> Schema {
        match self {
            Self::File(source) => source.schema().clone(),
            Self::Sample(table) => Schema::of(table),
        }
    }

    /// The columns that a run needs, in the device's host arena.
    pub fn read(&self, prepared: &Prepared, device: &Device) -> Result<Table> {
        match self {
            Self::File(source) => source.read(&prepared.wanted(), device),
            Self::Sample(table) => prepared.stage(table),
        }
    }
}
