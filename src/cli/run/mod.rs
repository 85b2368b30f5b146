//! `septum run`

mod progress;
mod summary;

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::builder::StringValueParser;
use septum_config::Config;
use septum_core::{Options, Result, bail};
use septum_workflow::Keep;
use septum_workflow::files::Format;
use septum_workflow::runner::{RunOptions, Runner, Shard};

use self::progress::Progress;
use super::global::Global;
use super::suggest::Suggest;
use super::{job, print, signals};

#[derive(clap::Args)]
#[command(after_help = "\
-o, --report, --trace and --plot take {dir}, {stem}, {table} and {shard}.

Examples:
  septum run clue hits.csv -p dc=3 -p rhoc=8 -o clusters.csv --plot clusters.svg
  septum run clue data/*.parquet -p dc=3 -p rhoc=8 -o out --format parquet --resume
  septum run chain.toml data/*.csv --table gains=gains.csv -o out --shard auto -c cuda")]
pub(super) struct Args {
    #[command(flatten)]
    job: job::Args,
    /// A file for one table, - for standard output, or a folder that gets <stem>.<table>.csv
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The format, where no extension names it, such as csv, csv.gz, npy, parquet or arrow
    #[arg(long, hide_possible_values = true)]
    #[arg(value_parser = Suggest::new(StringValueParser::new(), &format_names()))]
    format: Option<String>,
    /// Copy these input columns to the outputs, or all of them with --keep all
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    keep: Vec<String>,
    /// Replace files that do not seem to be old outputs of this run
    #[arg(long)]
    force: bool,
    /// Draw the result as an SVG picture
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Compute each input N times, and report the median time
    #[arg(
        long,
        value_name = "N",
        default_value_t = 1,
        help_heading = "Measuring"
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    repeat: u32,
    /// Write times, memory, configuration and digests as JSON
    #[arg(long, value_name = "FILE", help_heading = "Measuring")]
    report: Option<PathBuf>,
    /// Write a timeline for Perfetto, with a lane for each stream
    #[arg(long, value_name = "FILE", help_heading = "Measuring")]
    trace: Option<PathBuf>,
    /// Write one output for all inputs: rows are joined, and histograms and groups are added
    #[arg(long, help_heading = "Many inputs")]
    merge: bool,
    /// Skip inputs whose outputs are finished and still up to date
    #[arg(long, requires = "output", help_heading = "Many inputs")]
    resume: bool,
    /// Pass over an input that fails, and fail at the end
    #[arg(long, help_heading = "Many inputs")]
    keep_going: bool,
    /// Take every Nth input from the Ith on, counting from 0; auto asks Slurm or MPI
    #[arg(long, value_name = "I/N|auto", help_heading = "Many inputs")]
    shard: Option<String>,
    /// How many inputs are worked on at once [default: the config's in_flight, or 1 with --repeat]
    #[arg(long, value_name = "N", help_heading = "Many inputs")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=256))]
    in_flight: Option<u32>,
}

fn format_names() -> Vec<&'static str> {
    let names = Format::all().into_iter().map(|format| format.name());
    names.chain(["csv.gz", "tsv.gz"]).collect()
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    let shard = match args.shard.as_deref() {
        Some("auto") => Some(Shard::from_environment()?),
        Some(text) => Some(text.parse()?),
        None => None,
    };
    let config = global.config()?;
    let device_options = device_options(&config, shard);
    let runner = job::runner(&args.job, &config)?;
    let mut options = run_options(args, &runner)?;
    options.shard = shard;
    options.timers = !global.quiet;

    let mut progress = Progress::new();
    progress.shows_bar = !global.quiet;
    progress.previews_rows =
        !global.quiet && options.output.is_none() && (runner.inputs().len() == 1 || options.merge);

    // The bar must be cleared whether or not the run failed.
    let result = runner.run(&options, &device_options, &progress);
    let preview = progress.finish()?;
    let report = result?;

    let summary = summary::summary(&runner, &options, &report, preview.as_deref());
    global.say(summary);
    if report.failures() > 0 {
        bail!(
            Failed,
            "{} of {} failed",
            report.failures(),
            print::counted(report.inputs.len(), "input")
        );
    }
    Ok(())
}

/// The configured options. Unless they name a device, each shard picks a GPU of its own.
fn device_options(config: &Config, shard: Option<Shard>) -> Options {
    let mut options = config.options().clone();
    let is_default_device = config
        .entries()
        .iter()
        .any(|entry| entry.key == "device" && entry.is_default());
    if is_default_device && let Some(shard) = shard {
        shard.pick_gpu(&mut options);
    }
    options
}

fn run_options(args: &Args, runner: &Runner) -> Result<RunOptions> {
    // Without `-o`, a single table goes to standard output, unless that is a terminal.
    let tables = runner.workflow().output_names(runner.parameters())?;
    let is_one_result = runner.inputs().len() == 1 || args.merge;
    let is_one_table = is_one_result && tables.len() == 1 && !runner.is_sample();
    let is_piped = is_one_table && !std::io::stdout().is_terminal();

    let mut options = RunOptions::default();
    options.output = match &args.output {
        Some(path) => Some(path.clone()),
        None if is_piped => Some("-".into()),
        None => None,
    };
    options.plot = args.plot.clone();
    options.report = args.report.clone();
    options.trace = args.trace.clone();
    // Only now are the formats of the workflow's plugins known.
    options.file_type = args.format.as_deref().map(str::parse).transpose()?;
    options.keep = match args.keep.as_slice() {
        [] => Keep::Nothing,
        [all] if all == "all" => Keep::All,
        names => Keep::Columns(names.iter().map(|name| name.trim().to_owned()).collect()),
    };
    options.merge = args.merge;
    options.force = args.force;
    options.resume = args.resume;
    options.keep_going = args.keep_going;
    options.in_flight = args.in_flight.map(|count| count as usize);
    options.repeat = Some(args.repeat as usize);
    options.publisher = signals::publisher();
    Ok(options)
}
