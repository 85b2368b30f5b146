//! `septum bench`

mod cell;
mod grid;
mod matrix;
mod measure;
mod render;
mod results;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use septum_config::Config;
use septum_core::{Options, Result, bail};
use septum_workflow::output::{FileKind, Protection};
use septum_workflow::runner::Runner;

use self::cell::Cell;
use self::grid::Combination;
use self::matrix::{Matrix, Workload};
use self::measure::measure;
use self::render::ResultsFormat;
use self::results::Results;
use super::global::Global;
use super::status::Status;
use super::{job, print, signals};

/// The first line of the file that `--best` writes.
const BEST_HEADER: &str = "# The configuration that ranked best in `septum bench`.";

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
    /// Replace files that are not old results
    #[arg(long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<Status> {
    // Check all that can be checked before anything is timed.
    let matrix = Matrix::read(&args.matrix, &global.overrides())?;
    let mut configs = Vec::new();
    for combination in &matrix.configs {
        configs.push(build_config(combination, &args.matrix, global)?);
    }
    let mut runners = Vec::new();
    for workload in &matrix.workloads {
        let created = create_runners(workload, &configs);
        runners.push(created.map_err(|error| workload.add_context(&error))?);
    }
    check_output_paths(args, &runners)?;
    let baseline = args.baseline.as_deref().map(Results::read).transpose()?;

    let mut results = Results::new(matrix.rank);
    for (workload, runners) in matrix.workloads.iter().zip(&runners) {
        global.say(format_args!("timing {}", workload.name));
        let mut cells = create_cells(workload, &matrix);
        measure(&matrix, runners, &configs, &mut cells)
            .map_err(|error| workload.add_context(&error))?;
        results.add(cells, baseline.as_ref());
    }

    if args.json {
        print::json(&results)?;
    } else {
        print::data(render::table(&results))?;
    }
    save_results(args, &matrix, &results)?;

    if results.is_success() {
        Ok(Status::Success)
    } else {
        Ok(Status::Finding)
    }
}

/// The command's configuration, with one of the matrix's combinations on top.
fn build_config(combination: &Combination, matrix_path: &Path, global: &Global) -> Result<Config> {
    let source = matrix_path.display().to_string();
    let mut layers = global.layers()?;
    for setting in &combination.settings {
        layers = layers.set_key(&setting.key, &setting.value.to_string(), &source)?;
    }
    layers.build()
}

/// A runner for each configuration. Those that load the same plugins share one.
fn create_runners(workload: &Workload, configs: &[Config]) -> Result<Vec<Rc<Runner>>> {
    let mut runners: Vec<Rc<Runner>> = Vec::new();
    for (index, config) in configs.iter().enumerate() {
        let has_same_plugins =
            |other: &Config| load_same_plugins(other.options(), config.options());
        let runner = match configs[..index].iter().position(has_same_plugins) {
            Some(earlier) => runners[earlier].clone(),
            None => Rc::new(job::runner(&workload.job, config)?),
        };
        if runner.inputs().len() > 1 {
            bail!(
                InvalidInput,
                "a folder of tables is no single input; list its files in `inputs`"
            );
        }
        runners.push(runner);
    }
    Ok(runners)
}

/// A macro in `rtc.flags` may decide what kernels a source has.
fn load_same_plugins(a: &Options, b: &Options) -> bool {
    a.plugins == b.plugins && a.plugin_path == b.plugin_path && a.rtc.flags == b.rtc.flags
}

/// A cell for each configuration and each number of runs in flight.
fn create_cells(workload: &Workload, matrix: &Matrix) -> Vec<Cell> {
    let mut cells = Vec::new();
    for config_index in 0..matrix.configs.len() {
        for &in_flight in &matrix.in_flight {
            let cell = Cell::new(&workload.name, &matrix.configs, config_index, in_flight);
            cells.push(cell);
        }
    }
    cells
}

/// Refuses an output that would replace a file which is read, or which is not an old result.
fn check_output_paths(args: &Args, runners: &[Vec<Rc<Runner>>]) -> Result<()> {
    let mut protection = Protection::new(args.force);
    for runner in runners.iter().flatten() {
        runner.protect(&mut protection);
    }
    if let Some(baseline) = &args.baseline {
        protection.reads(baseline);
    }
    protection.reads(&args.matrix);

    for path in &args.output {
        let format = ResultsFormat::of_path(path)?;
        protection.check(path, "the results")?;
        protection.check_kind(path, format.file_kind())?;
    }
    if let Some(path) = &args.best {
        let kind = FileKind::Text {
            name: "configuration from `--best`",
            mark: BEST_HEADER,
        };
        protection.check(path, "the best configuration")?;
        protection.check_kind(path, kind)?;
    }
    Ok(())
}

fn save_results(args: &Args, matrix: &Matrix, results: &Results) -> Result<()> {
    let publisher = signals::publisher();
    for path in &args.output {
        let format = ResultsFormat::of_path(path)?;
        publisher.save(path, &format.render(results)?)?;
    }
    if let Some(path) = &args.best {
        publisher.save(path, best_config_file(matrix, results)?.as_bytes())?;
    }
    publisher.sync()
}

fn best_config_file(matrix: &Matrix, results: &Results) -> Result<String> {
    let Some(best) = results.best_config() else {
        bail!(
            Failed,
            "no configuration ran every case rightly, so none is the best"
        )
    };
    let mut text = format!("{BEST_HEADER}\n");
    for setting in &matrix.configs[best].settings {
        text += &format!("{} = {}\n", setting.key, setting.value);
    }
    Ok(text)
}
