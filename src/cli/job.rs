//! A workflow with its parameters, inputs and side tables, as the command line names them.

use std::path::PathBuf;

use septum_config::Config;
use septum_core::lang::did_you_mean;
use septum_core::options::ByteSize;
use septum_core::{Options, Result, bail};
use septum_sdk::Parameters;
use septum_workflow::files::Decimal;
use septum_workflow::runner::{Job, Runner};
use septum_workflow::{Registry, Workflow};
use serde::Deserialize;

#[derive(clap::Args, Clone, Default)]
#[group(id = "job")]
pub(super) struct Args {
    /// A built-in workflow's name, or a TOML file
    pub workflow: PathBuf,
    /// Table files, folders of them, or - for standard input. With none, the workflow's sample is
    /// used
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// Read more inputs from a file that has one on each line, or from standard input with -
    #[arg(long, value_name = "FILE", help_heading = "Many inputs")]
    pub inputs_from: Option<PathBuf>,
    /// Set a parameter of the workflow
    #[arg(short = 'p', long = "param", value_name = "NAME=VALUE")]
    pub parameters: Vec<String>,
    /// Bind a side table, such as a calibration. PATH may have {dir}, {stem} and {COLUMN}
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
    /// The TTree or RNTuple to read, where a ROOT file has several
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    pub tree: Option<String>,
    /// The most that one input may unpack to [default: 4 GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Reading")]
    pub max_input_size: Option<ByteSize>,
}

fn parse_size(text: &str) -> Result<ByteSize, serde::de::value::Error> {
    ByteSize::deserialize(serde::de::value::StrDeserializer::new(text))
}

/// Splits the `NAME=VALUE` that was given to `flag`.
fn split_assignment<'a>(text: &'a str, flag: &str) -> Result<(&'a str, &'a str)> {
    match text.split_once('=') {
        Some((name, value)) => Ok((name.trim(), value.trim())),
        None => bail!(
            InvalidArgument,
            "`{flag} {text}` has no value; write `{flag} {text}=…`"
        ),
    }
}

/// `defaults`, with the values of the `-p` flags on top.
pub(super) fn parse_parameters(defaults: Parameters, assignments: &[String]) -> Result<Parameters> {
    let mut parameters = defaults;
    for assignment in assignments {
        let (name, value) = split_assignment(assignment, "-p")?;
        parameters.set(name, value);
    }
    Ok(parameters)
}

/// The runner for the job that `args` describe, with the plugins of `config`.
pub(super) fn runner(args: &Args, config: &Config) -> Result<Runner> {
    let workflow = Workflow::find(&args.workflow, &Registry::configured(config.options())?)?;
    warn_about_unknown_kernels(&workflow, config.options());

    let mut job = Job::new(workflow);
    job.parameters = parse_parameters(Parameters::new(), &args.parameters)?;
    job.inputs = args.inputs.clone();
    job.input_list = args.inputs_from.clone();
    job.other_files = config.files().to_vec();
    for assignment in &args.tables {
        let (name, path) = split_assignment(assignment, "--table")?;
        job.side_tables.push((name.to_owned(), path.into()));
    }

    if let Some(names) = &args.columns {
        job.read.columns = Some(names.iter().map(|name| name.trim().to_owned()).collect());
    }
    job.read.decimal = args.decimal.as_deref().map(|mark| match mark {
        "comma" => Decimal::Comma,
        _ => Decimal::Point,
    });
    job.read.skip_lines = args.skip_lines;
    job.read.tree = args.tree.clone();
    if let Some(ByteSize(size_bytes)) = args.max_input_size {
        job.read.max_size_bytes = size_bytes;
    }

    Runner::new(job)
}

/// This is only a warning, since a site's configuration may tune the kernels of other workflows.
fn warn_about_unknown_kernels(workflow: &Workflow, options: &Options) {
    let kernels = workflow.registry().kernels();
    let names = || kernels.iter().map(|(name, ..)| name);
    let rtc = &options.rtc;
    let tables: [(&str, Vec<&String>); 3] = [
        ("launch", rtc.launch.keys().collect()),
        ("min_blocks", rtc.min_blocks.keys().collect()),
        ("form", rtc.form.keys().filter(|key| *key != "*").collect()),
    ];
    for (table, keys) in tables {
        for key in keys {
            if !names().any(|name| name.eq_ignore_ascii_case(key)) {
                let suggestion = did_you_mean(key, names());
                tracing::warn!("`rtc.{table}` names no kernel with `{key}`{suggestion}");
            }
        }
    }
}
