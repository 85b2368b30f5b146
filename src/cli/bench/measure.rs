//! Times the cells of one workload, and checks that they all give the same outputs.

use std::rc::Rc;

use septum_config::Config;
use septum_core::options::InFlight;
use septum_core::{Error, ErrorKind, Result};
use septum_workflow::files::Source;
use septum_workflow::runner::Runner;

use super::case::Workload;
use super::cell::{Cell, CellStatus};
use super::copy_speed::CopySpeeds;
use super::matrix::Matrix;
use crate::cli::timing::{Reference, Trial, run_rounds};

/// Fills in `cells`. There is one of `runners` for each of `configs`.
pub(super) fn measure(
    matrix: &Matrix,
    workload: &Workload,
    runners: &[Rc<Runner>],
    configs: &[Config],
    cells: &mut [Cell],
    copy_speeds: &mut CopySpeeds,
) -> Result<()> {
    let open = |input| runners[0].open(input);
    let sources: Vec<Source> = runners[0]
        .inputs()
        .iter()
        .map(open)
        .collect::<Result<_>>()?;
    let mut reference = Reference::new(matrix.tolerance);

    let mut trials = Vec::new();
    let mut timed_cells = Vec::new();
    for cell in cells {
        let index = cell.setup.config_index;
        let options = configs[index].options();
        let mut trial = match Trial::load(&runners[index], options, &sources) {
            Ok(trial) => trial,
            Err(error) if is_unavailable(&error) => {
                cell.set_status(CellStatus::Unavailable, error);
                continue;
            }
            Err(error) => return Err(error),
        };

        // One input alone is timed one run at a time, unless anything says otherwise.
        let follows_key = workload.is_together
            || options.in_flight != InFlight::Auto
            || matrix
                .settings(index)
                .iter()
                .any(|own| own.key == "in_flight");
        let usual = if follows_key {
            trial.device().in_flight()
        } else {
            1
        };
        trial.in_flight = cell.setup.in_flight.unwrap_or(usual);
        trial.check(&mut reference)?;
        trials.push(trial);
        timed_cells.push(cell);
    }

    run_rounds(&mut trials, &matrix.rounds, &mut reference)?;
    for (cell, trial) in timed_cells.into_iter().zip(trials) {
        cell.inputs = sources.len();
        cell.record(&trial, matrix.rounds.rank)?;
        // This comes last, so that its buffers do not count towards the peak of memory.
        cell.copy_gb_per_s = copy_speeds.of(trial.device());
    }
    Ok(())
}

fn is_unavailable(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Unavailable | ErrorKind::Unsupported
    )
}
