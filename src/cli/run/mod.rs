//! `septum run`

mod input;
mod names;
mod plot;
mod report;
mod resume;
mod shard;
mod stop;

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};
pub(super) use input::write_tables;
use septum_core::{Device, Error, ErrorKind, Result};
use septum_workflow::files::{FileType, digest_of_file};
use septum_workflow::{Engine, Keep};

use self::input::Done;
use self::names::Names;
use self::shard::Shard;
use super::job::{self, FileDigest, Job};
use super::suggest::Suggest;
use super::{Global, Status, print};

const FORMATS: [&str; 7] = ["csv", "tsv", "csv.gz", "tsv.gz", "npy", "parquet", "arrow"];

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
    /// The format, where no extension names it: csv, tsv, csv.gz, tsv.gz, npy, parquet or arrow
    #[arg(long)]
    #[arg(value_parser = Suggest(str::parse::<FileType>, &FORMATS), hide_possible_values = true)]
    format: Option<FileType>,
    /// Copy these input columns to the output, or all of them with --keep all
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    keep: Vec<String>,
    /// Draw the result as an SVG picture
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Compute each input N times, and report the median time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1_000_000), help_heading = "Measuring")]
    repeat: u32,
    /// Write times, memory, configuration and digests as JSON
    #[arg(long, value_name = "FILE", help_heading = "Measuring")]
    report: Option<PathBuf>,
    /// Write a timeline for Perfetto, with a lane for each stream
    #[arg(long, value_name = "FILE", help_heading = "Measuring")]
    trace: Option<PathBuf>,
    /// Skip inputs whose outputs are finished and still up to date
    #[arg(long, requires = "output", help_heading = "Many inputs")]
    resume: bool,
    /// Pass over an input that fails, and fail at the end
    #[arg(long, help_heading = "Many inputs")]
    keep_going: bool,
    /// Take every Nth input from the Ith on, counting from 0; auto asks Slurm or MPI
    #[arg(long, value_name = "I/N|auto", help_heading = "Many inputs")]
    shard: Option<String>,
    /// How many inputs are worked on at once [default: 3, or 1 with --repeat]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=256), help_heading = "Many inputs")]
    in_flight: Option<u32>,
}

/// What all inputs of a run share.
struct Run<'a> {
    args: &'a Args,
    global: &'a Global,
    job: Job,
    shard: Shard,
    names: Names,
    engine: Engine,
    side_tables: Vec<(String, FileDigest)>,
    /// The digests of the shared libraries.
    libraries: Vec<String>,
    is_timed: bool,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<Status> {
    let started = Instant::now();
    let shard = Shard::new(args.shard.as_deref(), |name| std::env::var(name).ok())?;
    let options = shard.options(&global.config()?);
    let job = Job::new(&args.job, &options)?;
    let names = Names::new(args, &job, shard)?;
    stop::watch_signals()?;

    let device = Device::open(&options)?;
    let (builder, side_tables) = job.engine(&device)?;
    let builder = builder.keep(match args.keep.as_slice() {
        [] => Keep::Nothing,
        [all] if all == "all" => Keep::All,
        names => Keep::Columns(names.iter().map(|name| name.trim().to_owned()).collect()),
    });
    let engine = if args.plot.is_some() {
        builder.with_panels()
    } else {
        builder
    }
    .build(&device)?;
    let is_timed =
        !global.quiet || args.report.is_some() || args.trace.is_some() || options.debug.timers;
    device.set_tracing(args.trace.is_some());
    if job.is_sample {
        global.say(format_args!(
            "no input was given, so `{}` runs on its sample",
            job.workflow.name()
        ));
    }

    let libraries = job
        .workflow
        .registry()
        .libraries()
        .iter()
        .map(|path| digest_of_file(path))
        .collect::<Result<_>>()?;
    let run = Run {
        args,
        global,
        job,
        shard,
        names,
        engine,
        side_tables,
        libraries,
        is_timed,
    };
    let outcomes = run.all_inputs();
    if let Some(error) = outcomes.iter().find_map(|(_, outcome)| {
        outcome
            .as_ref()
            .err()
            .filter(|error| !run.passes_over(error))
    }) {
        return Err(error.clone());
    }
    report::finish(&run, &outcomes, started)?;
    match outcomes
        .iter()
        .filter(|(_, outcome)| outcome.is_err())
        .count()
    {
        0 => Ok(Status::Success),
        failed => Err(Error::new(
            ErrorKind::Failed,
            format!(
                "{failed} of {} failed",
                print::counted(outcomes.len(), "input")
            ),
        )),
    }
}

impl Run<'_> {
    /// Whether the run goes on after this error. One that every input would meet ends it.
    fn passes_over(&self, error: &Error) -> bool {
        use ErrorKind::{Compile, Config, DeviceLost, InvalidArgument, Unavailable};
        self.args.keep_going
            && !matches!(
                error.kind(),
                Compile | Config | DeviceLost | InvalidArgument | Unavailable
            )
    }

    /// Works through this shard's inputs. Each thread holds one, so the phases of several overlap in bounded memory.
    fn all_inputs(&self) -> Vec<(usize, Result<Done>)> {
        let mine: Vec<usize> = (0..self.job.inputs.len())
            .filter(|&index| self.shard.of(index) == self.shard.index)
            .collect();
        let bar = if self.global.quiet || mine.len() < 2 {
            ProgressBar::hidden()
        } else {
            ProgressBar::new(mine.len() as u64)
        };
        bar.set_style(
            ProgressStyle::with_template("{wide_bar} {pos}/{len} inputs, {eta} left")
                .unwrap_or_else(|_| bar.style()),
        );
        let (next, has_ended, outcomes) = (
            AtomicUsize::new(0),
            AtomicBool::new(false),
            Mutex::new(Vec::new()),
        );
        let work = || {
            while let Some(&index) = mine
                .get(next.fetch_add(1, Relaxed))
                .filter(|_| !has_ended.load(Relaxed))
            {
                let outcome = self.one_input(index);
                match &outcome {
                    Err(error) if self.passes_over(error) => bar.suspend(|| print::error(error)),
                    Err(_) => has_ended.store(true, Relaxed),
                    Ok(_) => {}
                }
                outcomes
                    .lock()
                    .unwrap_or_else(|poisoned| poisoned.into_inner())
                    .push((index, outcome));
                bar.inc(1);
            }
        };
        let in_flight = self
            .args
            .in_flight
            .unwrap_or(if self.args.repeat > 1 { 1 } else { 3 });
        std::thread::scope(|scope| {
            // If a thread cannot start, the others do its share.
            (1..mine.len().min(in_flight as usize))
                .for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, work)));
            work();
        });
        bar.finish_and_clear();
        let mut outcomes = outcomes
            .into_inner()
            .unwrap_or_else(|poisoned| poisoned.into_inner());
        outcomes.sort_by_key(|(index, _)| *index);
        outcomes
    }
}
