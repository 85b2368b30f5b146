//! `septum bench`

mod best;
mod case;
mod cell;
mod chart;
mod copy_speed;
mod grid;
mod machine;
mod matrix;
mod measure;
mod page;
mod render;
mod results;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use septum_config::Config;
use septum_core::lang::did_you_mean;
use septum_core::{Options, Result, bail};
use septum_workflow::output::{FileKind, Protection};
use septum_workflow::runner::Runner;

use self::case::Workload;
use self::cell::Cell;
use self::copy_speed::CopySpeeds;
use self::matrix::Matrix;
use self::measure::measure;
use self::render::ResultsFormat;
use self::results::Results;
use super::global::Global;
use super::status::Status;
use super::timing::Setting;
use super::{job, print, signals};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  septum bench matrix.toml -o today.json -o today.html --best fastest.toml
  septum bench matrix.toml --baseline today.json")]
pub(super) struct Args {
    /// A TOML file of cases, and of configurations to try
    matrix: PathBuf,
    /// Also write the results as .json, .csv, .md, .svg or .html; may be repeated
    #[arg(short, long, value_name = "FILE")]
    output: Vec<PathBuf>,
    /// Compare with results that were saved as JSON, and fail if a cell has really become slower
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// By how much a cell may be slower than in the baseline
    #[arg(
        long,
        value_name = "PERCENT",
        default_value = "10",
        requires = "baseline"
    )]
    #[arg(value_parser = parse_percent)]
    threshold: f64,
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

/// Gives a fraction.
fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent: Option<f64> = text.trim_end_matches('%').parse().ok();
    let percent = percent.filter(|&percent| percent >= 0.0);
    Ok(percent.ok_or("it must be a number of 0 or more")? / 100.0)
}

pub(super) fn main(args: &Args, global: &Global) -> Result<Status> {
    // Check all that can be checked before anything is timed.
    let matrix = Matrix::read(&args.matrix, &global.overrides())?;
    let mut configs = Vec::new();
    for index in 0..matrix.configs.len() {
        configs.push(
            Setting::apply(&matrix.settings(index), global.layers()?, matrix.name())?.build()?,
        );
    }
    let mut runners = Vec::new();
    for workload in &matrix.workloads {
        let created = create_runners(workload, &configs);
        runners.push(created.map_err(|error| workload.add_context(&error))?);
    }
    check_kernel_names(&matrix, &runners)?;
    check_output_paths(args, &runners)?;
    let baseline = args.baseline.as_deref().map(Results::read).transpose()?;

    let mut results = Results::new(matrix.rounds.rank);
    results.plugins = plugins(&runners)?;
    let mut copy_speeds = CopySpeeds::default();
    for (workload, runners) in matrix.workloads.iter().zip(&runners) {
        global.say(format_args!("timing {}", workload.name));
        let new_cell = |setup| Cell::new(&workload.name, &matrix.configs, setup);
        let mut cells: Vec<Cell> = matrix.setups().map(new_cell).collect();
        measure(
            &matrix,
            workload,
            runners,
            &configs,
            &mut cells,
            &mut copy_speeds,
        )
        .map_err(|error| workload.add_context(&error))?;
        results.add(cells);
    }
    if let Some(baseline) = &baseline {
        results.compare(baseline, args.threshold);
    }

    if args.json {
        print::json(&results)?;
    } else {
        print::data(render::table(&results))?;
    }
    for line in render::findings(&results, baseline.as_ref()) {
        global.say(line);
    }
    save_results(args, global, &matrix, &results)?;

    // A comparison with nothing must not pass for one that found nothing.
    if results.is_success() && (baseline.is_none() || results.is_compared()) {
        Ok(Status::Success)
    } else {
        Ok(Status::Finding)
    }
}

/// Each one that is not septum's own, once.
fn plugins(runners: &[Vec<Rc<Runner>>]) -> Result<Vec<serde_json::Value>> {
    let mut plugins = Vec::new();
    for runner in runners.iter().flatten() {
        let all = runner.workflow().registry().plugins();
        for plugin in all.filter(|plugin| !plugin.origin.is_built_in()) {
            let described = plugin.to_json()?;
            if !plugins.contains(&described) {
                plugins.push(described);
            }
        }
    }
    Ok(plugins)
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
        if runner.inputs().len() > 1 && !workload.is_together {
            bail!(
                InvalidInput,
                "a folder of tables is no single input; add `together = true`, or use a pattern"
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

/// Refuses a matrix that tunes a kernel which no case has, since its cells would only seem to differ.
///
/// septum's own kernels change between releases, so a stale name of one gets just a warning.
fn check_kernel_names(matrix: &Matrix, runners: &[Vec<Rc<Runner>>]) -> Result<()> {
    let mut known = BTreeSet::new();
    let mut built_in_plugins = BTreeSet::new();
    for runner in runners.iter().flatten() {
        for (name, module, _) in runner.workflow().registry().kernels().iter() {
            known.insert(name);
            if module.origin().is_built_in() {
                built_in_plugins.insert(module.plugin());
            }
        }
    }

    // All configurations have the same keys.
    for setting in &matrix.configs[0].settings {
        let Some(kernel) = setting.kernel() else {
            continue;
        };
        let is_known = known.iter().any(|name| name.eq_ignore_ascii_case(kernel));
        let may_be_stale = kernel
            .split_once('.')
            .is_some_and(|(plugin, _)| built_in_plugins.contains(plugin));
        if !is_known && !may_be_stale {
            bail!(
                Config,
                "{}: `{}` names no kernel of any case{}",
                matrix.name(),
                setting.key,
                did_you_mean(kernel, &known)
            );
        }
    }
    Ok(())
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

    let mut destinations = Vec::new();
    for path in &args.output {
        let format = ResultsFormat::of_path(path)?;
        destinations.push(protection.check(path, "the results")?);
        protection.check_kind(path, format.file_kind())?;
    }
    if let Some(path) = &args.best {
        let kind = FileKind::Text {
            name: "configuration from `--best`",
            mark: best::HEADER,
        };
        if destinations.contains(&protection.check(path, "the best configuration")?) {
            bail!(
                InvalidArgument,
                "the best configuration would overwrite the results in `{}`",
                path.display()
            );
        }
        protection.check_kind(path, kind)?;
    }
    Ok(())
}

fn save_results(args: &Args, global: &Global, matrix: &Matrix, results: &Results) -> Result<()> {
    let publisher = signals::publisher();
    for path in &args.output {
        let format = ResultsFormat::of_path(path)?;
        publisher.save(path, &format.render(results)?)?;
    }
    if let Some(path) = &args.best {
        let text = best::config_file(matrix, results, &global.layers()?)?;
        publisher.save(path, text.as_bytes())?;
    }
    publisher.sync()
}
