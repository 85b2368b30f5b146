//! Times the cells of one workload, and checks that they all give the same outputs.

use std::rc::Rc;
use std::time::{Duration, Instant};

use septum_config::Config;
use septum_core::{Device, Error, ErrorKind, Result};
use septum_sdk::Table;
use septum_workflow::files::Source;
use septum_workflow::runner::{Input, Runner};
use septum_workflow::{Outputs, Prepared};

use super::cell::{Cell, CellStatus, MS_PER_SECOND, Samples};
use super::matrix::Matrix;
use crate::cli::compare::{Difference, first_difference};

/// How long a thread keeps running the workflow in one round.
#[derive(Clone, Copy)]
struct RoundLength {
    min_runs: usize,
    min_duration: Duration,
}

const SINGLE_RUN: RoundLength = RoundLength {
    min_runs: 1,
    min_duration: Duration::ZERO,
};

/// Long enough that starting the threads, and waiting for the last, count for little.
const CONCURRENT_ROUND: RoundLength = RoundLength {
    min_runs: 8,
    min_duration: Duration::from_millis(100),
};

/// A cell whose device is open and whose input is loaded.
struct LoadedCell {
    cell_index: usize,
    device: Device,
    prepared: Prepared,
    table: Table,
    samples: Samples,
}

/// What one thread did in one round.
struct ThreadRuns {
    times_ms: Vec<f64>,
    last_outputs: Outputs,
}

/// Fills in `cells`. There is one of `runners` for each of `configs`.
pub(super) fn measure(
    matrix: &Matrix,
    runners: &[Rc<Runner>],
    configs: &[Config],
    cells: &mut [Cell],
) -> Result<()> {
    let input = &runners[0].inputs()[0];
    let _scope = septum_core::working_on(&input.name());
    let source = runners[0].open(input)?;

    let mut loaded_cells = Vec::new();
    for (index, cell) in cells.iter_mut().enumerate() {
        let runner = &runners[cell.config_index];
        let config = &configs[cell.config_index];
        match LoadedCell::new(index, runner, config, input, &source) {
            Ok(loaded) => loaded_cells.push(loaded),
            Err(error) if is_unavailable(&error) => cell.set_status(CellStatus::Unavailable, error),
            Err(error) => return Err(error),
        }
    }

    run_rounds(matrix, &mut loaded_cells, cells)?;
    for loaded in loaded_cells {
        cells[loaded.cell_index].record(&loaded.device, loaded.samples)?;
    }
    Ok(())
}

fn is_unavailable(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Unavailable | ErrorKind::Unsupported
    )
}

/// The cells take turns, so that a change in the machine's speed affects all alike.
fn run_rounds(matrix: &Matrix, loaded_cells: &mut [LoadedCell], cells: &mut [Cell]) -> Result<()> {
    let warmup = u32::from(matrix.warmup);
    let mut reference: Option<Vec<Table>> = None;

    for round in 0..warmup + u32::from(matrix.repeats) {
        for loaded in loaded_cells.iter_mut() {
            let cell = &mut cells[loaded.cell_index];
            let start = Instant::now();
            let threads = loaded.run_round(cell.in_flight)?;

            if round >= warmup {
                loaded.samples.wall_seconds += start.elapsed().as_secs_f64();
                for thread in &threads {
                    loaded.samples.times_ms.extend(&thread.times_ms);
                }
            }

            for thread in threads {
                let outputs = thread.last_outputs;
                let Some(expected) = &reference else {
                    reference = Some(copy_to_heap(&outputs)?);
                    continue;
                };
                if let Some(reason) = describe_difference(expected, &outputs, matrix.tolerance)? {
                    cell.set_status(CellStatus::Wrong, reason);
                }
            }
        }
    }
    Ok(())
}

impl LoadedCell {
    fn new(
        cell_index: usize,
        runner: &Runner,
        config: &Config,
        input: &Input,
        source: &Source,
    ) -> Result<Self> {
        let device = Device::open(config.options())?;
        let engine = runner.engine()?.build(&device)?;
        let (prepared, table) = runner.load(&engine, input, source)?;
        Ok(Self {
            cell_index,
            device,
            prepared,
            table,
            samples: Samples::default(),
        })
    }

    /// Runs the workflow on `in_flight` threads at once.
    fn run_round(&self, in_flight: u8) -> Result<Vec<ThreadRuns>> {
        let round_start = Instant::now();
        let input = septum_core::current_input();
        let work = |length: RoundLength| {
            let _scope = input.map(septum_core::working_on);
            self.run_repeatedly(round_start, length)
        };
        if in_flight == 1 {
            return Ok(vec![work(SINGLE_RUN)?]);
        }

        let thread_error = || Error::new(ErrorKind::Unavailable, "a thread could not run");
        std::thread::scope(|scope| {
            let mut spawned = Vec::new();
            for _ in 0..in_flight {
                let builder = std::thread::Builder::new();
                spawned.push(builder.spawn_scoped(scope, || work(CONCURRENT_ROUND)));
            }

            let mut threads = Vec::new();
            for handle in spawned {
                let handle = handle.map_err(|_| thread_error())?;
                let result = handle.join().map_err(|_| thread_error())?;
                threads.push(result?);
            }
            Ok(threads)
        })
    }

    fn run_repeatedly(&self, round_start: Instant, length: RoundLength) -> Result<ThreadRuns> {
        let mut times_ms = Vec::new();
        loop {
            let start = Instant::now();
            let outputs = self.prepared.run(&self.table)?;
            times_ms.push(start.elapsed().as_secs_f64() * MS_PER_SECOND);

            if times_ms.len() >= length.min_runs && round_start.elapsed() >= length.min_duration {
                return Ok(ThreadRuns {
                    times_ms,
                    last_outputs: outputs,
                });
            }
        }
    }
}

/// A copy of the outputs that does not count towards the device's peak memory.
fn copy_to_heap(outputs: &Outputs) -> Result<Vec<Table>> {
    outputs
        .tables()
        .map(|(_, table)| table.copy_to_heap())
        .collect()
}

/// Describes the first value in which `outputs` differ from the `reference` tables.
fn describe_difference(
    reference: &[Table],
    outputs: &Outputs,
    tolerance: f64,
) -> Result<Option<String>> {
    for (expected, (table, actual)) in reference.iter().zip(outputs.tables()) {
        for ((column, expected), (_, actual)) in expected.columns().zip(actual.columns()) {
            if let Some(difference) = first_difference(expected, actual, tolerance)? {
                let Difference {
                    row,
                    expected,
                    actual,
                } = difference;
                return Ok(Some(format!(
                    "`{table}.{column}[{row}]` is {actual}, and {expected} in the first cell"
                )));
            }
        }
    }
    Ok(None)
}
