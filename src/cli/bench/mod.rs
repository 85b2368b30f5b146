//! `septum bench`

mod matrix;
mod results;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use septum_core::{Device, Error, ErrorKind, Options, Result, bail};
use septum_sdk::Table;
use septum_workflow::files::WholeFile;
use septum_workflow::{Outputs, Prepared};

use self::matrix::{Group, Matrix, assignment, label};
use self::results::{Cell, CellStatus, Results};
use super::compare::first_difference;
use super::job::Job;
use super::{Global, Status, print};

/// With several in flight, each thread makes at least this many runs in a round, and goes on for at least this long.
/// Starting the threads, and waiting for the last, then count for little.
const ROUND_IN_FLIGHT: (usize, Duration) = (8, Duration::from_millis(100));

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  septum bench matrix.toml -o today.json -o today.svg --best fastest.toml
  septum bench matrix.toml --baseline today.json")]
pub(super) struct Args {
    /// A TOML file of cases, and of configurations to try
    matrix: PathBuf,
    /// Also write the results as .json, .csv, .md or .svg; may be repeated
    #[arg(short, long, value_name = "FILE")]
    output: Vec<PathBuf>,
    /// Compare with results that were saved as JSON
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write the configuration that ranks best over all cases
    #[arg(long, value_name = "FILE")]
    best: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A cell that is ready to be timed.
struct Ready {
    cell: usize,
    device: Device,
    prepared: Prepared,
    table: Table,
    times_ms: Vec<f64>,
    busy_s: f64,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<Status> {
    let (matrix, groups, configs) = Matrix::read(&args.matrix, &global.keys())?;
    let options = configs.iter().map(|config| {
        let set = |layers: septum_config::Layers, pair: &(String, toml::Value)| {
            layers.set_key(
                &pair.0,
                &pair.1.to_string(),
                &args.matrix.display().to_string(),
            )
        };
        Ok(config
            .iter()
            .try_fold(global.layers()?, set)?
            .build()?
            .options()
            .clone())
    });
    let options: Vec<Options> = options.collect::<Result<_>>()?;
    let jobs = groups.iter().map(|group| {
        Job::new(&group.job, &options[0])
            .map_err(|error| error.context(format_args!("case `{}`", group.name)))
    });
    let jobs: Vec<Job> = jobs.collect::<Result<_>>()?;
    check_targets(args, &groups)?;
    let baseline = args.baseline.as_deref().map(Results::read).transpose()?;

    let mut results = Results::new(matrix.rank);
    for (group, job) in groups.iter().zip(&jobs) {
        global.say(format_args!("timing {}", group.name));
        let mut cells = Vec::new();
        for (config, choice) in configs.iter().enumerate() {
            let settings: Vec<String> = choice.iter().map(assignment).collect();
            cells.extend(matrix.in_flight.iter().map(|&count| {
                Cell::new(
                    &group.name,
                    (config, &settings),
                    &label(choice, &configs),
                    count,
                )
            }));
        }
        measure(&matrix, job, &options, &mut cells)
            .map_err(|error| error.context(format_args!("case `{}`", group.name)))?;
        results.add(cells, baseline.as_ref());
    }
    if args.json {
        print::json(&results)
    } else {
        print::data(results.table())
    }?;
    args.output
        .iter()
        .try_for_each(|path| WholeFile::save(path, &results.render(path)?))?;
    if let Some(path) = &args.best {
        let Some(best) = results.best() else {
            bail!(
                Failed,
                "no configuration ran every case rightly, so none is the best"
            )
        };
        let lines: String = configs[best]
            .iter()
            .map(|(key, value)| format!("{key} = {value}\n"))
            .collect();
        WholeFile::save(
            path,
            format!("# The configuration that ranked best in `septum bench`.\n{lines}").as_bytes(),
        )?;
    }
    Ok(if results.is_right() {
        Status::Success
    } else {
        Status::Finding
    })
}

fn check_targets(args: &Args, groups: &[Group]) -> Result<()> {
    args.output
        .iter()
        .try_for_each(|path| Results::check_name(path))?;
    let read = groups
        .iter()
        .flat_map(|group| group.job.inputs.iter().chain([&group.job.workflow]))
        .chain([&args.matrix]);
    let read: Vec<PathBuf> = read.filter_map(|path| path.canonicalize().ok()).collect();
    match args
        .output
        .iter()
        .chain(&args.best)
        .find(|path| path.canonicalize().is_ok_and(|path| read.contains(&path)))
    {
        Some(path) => {
            bail!(
                InvalidArgument,
                "that would overwrite the input `{}`; choose another name",
                path.display()
            )
        }
        None => Ok(()),
    }
}

/// The cells take turns, so that a change in the machine's speed falls on all alike.
fn measure(matrix: &Matrix, job: &Job, options: &[Options], cells: &mut [Cell]) -> Result<()> {
    let (input, mut ready) = (job.open(&job.inputs[0], false)?.0, Vec::new());
    for (at, cell) in cells.iter_mut().enumerate() {
        let prepare = || {
            let device = Device::open(&options[cell.config])?;
            let prepared = job
                .engine(&device)?
                .0
                .build(&device)?
                .prepare(&input.schema(), &job.parameters)?;
            Ok::<_, Error>(Ready {
                cell: at,
                table: input.read(&prepared, &device)?,
                device,
                prepared,
                times_ms: Vec::new(),
                busy_s: 0.0,
            })
        };
        match prepare() {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Unavailable | ErrorKind::Unsupported
                ) =>
            {
                cell.mark(CellStatus::Unavailable, error)
            }
            outcome => ready.push(outcome?),
        }
    }
    let mut first = None;
    for round in 0..u32::from(matrix.warmup) + u32::from(matrix.repeats) {
        for one in &mut ready {
            let (cell, start) = (&mut cells[one.cell], Instant::now());
            let runs = one.round(cell.in_flight)?;
            if round >= matrix.warmup.into() {
                one.busy_s += start.elapsed().as_secs_f64();
                one.times_ms.extend(runs.iter().flat_map(|run| &run.0));
            }
            for (_, outputs) in runs {
                match &first {
                    // A copy of its own, which does not count towards the device's memory.
                    None => first = Some(copied(&outputs)?),
                    Some(first) => difference(first, &outputs, matrix.tolerance)?
                        .into_iter()
                        .for_each(|what| cell.mark(CellStatus::Wrong, what)),
                }
            }
        }
    }
    ready
        .into_iter()
        .try_for_each(|one| cells[one.cell].note(&one.device, one.times_ms, one.busy_s))
}

impl Ready {
    /// For each thread, the times of its runs and its last outputs.
    fn round(&self, in_flight: u8) -> Result<Vec<(Vec<f64>, Outputs)>> {
        let began = Instant::now();
        let work = |(runs, least): (usize, Duration)| {
            let mut times = Vec::new();
            loop {
                let start = Instant::now();
                let outputs = self.prepared.run(&self.table)?;
                times.push(start.elapsed().as_secs_f64() * 1e3);
                if times.len() >= runs && began.elapsed() >= least {
                    return Ok((times, outputs));
                }
            }
        };
        if in_flight == 1 {
            return Ok(vec![work((1, Duration::ZERO))?]);
        }
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..in_flight)
                .map(|_| std::thread::Builder::new().spawn_scoped(scope, || work(ROUND_IN_FLIGHT)))
                .collect();
            let failed = || Error::new(ErrorKind::Unavailable, "a thread could not run");
            threads
                .into_iter()
                .map(|thread| thread.map_err(|_| failed())?.join().map_err(|_| failed())?)
                .collect()
        })
    }
}

fn copied(outputs: &Outputs) -> Result<Vec<Table>> {
    let copy = |table: &Table| {
        table
            .columns()
            .try_fold(Table::new(), |all, (name, column)| match column.ty() {
                Some(ty) => all.with(
                    name,
                    column.with_bytes(|bytes| septum_sdk::Column::from_bytes(ty, bytes))?,
                ),
                None => all.with(name, column.clone()),
            })
    };
    outputs.tables().map(|(_, table)| copy(table)).collect()
}

fn difference(first: &[Table], outputs: &Outputs, tolerance: f64) -> Result<Option<String>> {
    for (first, (table, own)) in first.iter().zip(outputs.tables()) {
        for ((name, first), (_, own)) in first.columns().zip(own.columns()) {
            if let Some((row, [expected, found])) = first_difference([first, own], tolerance)? {
                return Ok(Some(format!(
                    "`{table}.{name}[{row}]` is {found}, and {expected} in the first cell"
                )));
            }
        }
    }
    Ok(None)
}
