//! One cell of a matrix, and the figures that were measured for it.

use std::fmt::Display;

use septum_core::Result;
use septum_core::timers::{Step, TimerReport};
use serde::{Deserialize, Serialize};

use super::grid::Combination;
use crate::cli::timing::{Interval, MS_PER_SECOND, Rank, Trial, quantile};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum CellStatus {
    #[default]
    Ok,
    /// The device is absent, or cannot run the workflow.
    Unavailable,
    /// Its outputs differ from the first cell's.
    Wrong,
}

/// One workload under one configuration, with some number of runs in flight.
///
/// The fields' names and order are those of the JSON format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Cell {
    /// The workload's name.
    pub case: String,
    /// What tells it from the workload's other cells.
    pub label: String,
    /// Its configuration, as `KEY=VALUE`.
    pub settings: Vec<String>,
    pub in_flight: usize,
    pub status: CellStatus,
    /// Why the status is not `Ok`.
    pub reason: String,
    pub device: String,
    /// Its instruction set or driver.
    pub device_details: String,
    pub compiler: Option<String>,
    /// How many inputs a pass has.
    pub inputs: usize,
    pub median_ms: Option<f64>,
    /// The interquartile range, as a fraction of the median.
    pub spread: Option<f64>,
    pub p99_ms: Option<f64>,
    pub runs_per_s: Option<f64>,
    pub compile_ms: Option<f64>,
    pub peak_bytes: Option<usize>,
    pub rounds: usize,
    /// That of its rounds' costs.
    pub interval_ms: Option<Interval>,
    /// From 1. Cells that do not really differ share one.
    pub place: Option<usize>,
    /// Whether it has the first place alone, among several.
    pub is_winner: bool,
    /// Its cost over that of the case's first cell, round by round.
    pub over_best: Option<Interval>,
    /// The baseline's cost over this one's: above 1 is faster.
    pub speed_up: Option<f64>,
    /// Whether it is really slower than in the baseline, by more than the threshold.
    pub has_regressed: bool,
    pub copy_gb_per_s: Option<f64>,
    /// Of one pass with the timers on, like `timers`.
    #[serde(skip_deserializing)]
    pub steps: Vec<Step>,
    #[serde(skip_deserializing)]
    pub timers: TimerReport,
    #[serde(skip)]
    pub setup: Setup,
    /// The figure that it is ranked by, in each round.
    #[serde(skip)]
    pub costs: Vec<f64>,
}

/// A cell's place in the matrix, but for its workload.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Setup {
    pub config_index: usize,
    /// If the matrix has an `in_flight` at its top.
    pub in_flight: Option<usize>,
}

impl Cell {
    pub fn new(case: &str, configs: &[Combination], setup: Setup) -> Self {
        let config = &configs[setup.config_index];
        let in_flight = setup.in_flight.unwrap_or(1);
        let mut words = config.distinct_assignments(configs);
        if in_flight > 1 {
            words.push(format!("{in_flight} in flight"));
        }
        let label = if words.is_empty() {
            "as configured".to_owned()
        } else {
            words.join(" ")
        };

        Self {
            case: case.to_owned(),
            label,
            settings: config.assignments(),
            in_flight,
            setup,
            ..Self::default()
        }
    }

    pub fn set_status(&mut self, status: CellStatus, reason: impl Display) {
        self.status = status;
        self.reason = reason.to_string();
    }

    /// Fills in the figures, from a trial that has had at least one turn.
    pub fn record(&mut self, trial: &Trial, rank: Rank) -> Result<()> {
        if let Some(difference) = &trial.difference {
            self.set_status(CellStatus::Wrong, difference);
        }
        self.in_flight = trial.in_flight;
        self.record_times(trial, rank);

        let device = trial.device();
        self.device = device.info().name.clone();
        self.device_details = device.info().details.clone();
        self.compiler = device.compiler();
        let mut compile_seconds = 0.0;
        let mut peak_bytes = 0;
        for device in trial.devices() {
            compile_seconds += device.compile_stats().compile_time.as_secs_f64();
            peak_bytes += device.memory_report()?.peak_bytes;
        }
        self.compile_ms = Some(compile_seconds * MS_PER_SECOND);
        self.peak_bytes = Some(peak_bytes);

        self.timers = trial.profile()?;
        self.steps = self.timers.steps();
        Ok(())
    }

    fn record_times(&mut self, trial: &Trial, rank: Rank) {
        let turns = &trial.turns;
        let mut times_ms: Vec<f64> = turns
            .iter()
            .flat_map(|turn| &turn.times_ms)
            .copied()
            .collect();
        times_ms.sort_by(f64::total_cmp);
        let median_ms = quantile(&times_ms, 0.5);
        let interquartile_ms = quantile(&times_ms, 0.75) - quantile(&times_ms, 0.25);
        let wall_seconds: f64 = turns.iter().map(|turn| turn.wall.as_secs_f64()).sum();

        self.median_ms = Some(median_ms);
        self.spread = Some(interquartile_ms / median_ms);
        self.p99_ms = Some(quantile(&times_ms, 0.99));
        self.runs_per_s = Some(times_ms.len() as f64 / wall_seconds);
        self.rounds = turns.len();
        self.costs = trial.costs(rank);
        self.interval_ms = Interval::of(&self.costs);
    }

    /// The figure that it is ranked by over all its runs, in milliseconds. Only a cell that is `Ok`
    /// has one.
    pub fn cost(&self, rank: Rank) -> Option<f64> {
        if self.status != CellStatus::Ok {
            return None;
        }
        match rank {
            Rank::Median => self.median_ms,
            Rank::P99 => self.p99_ms,
            Rank::Throughput => self.runs_per_s.map(|rate| MS_PER_SECOND / rate),
        }
    }

    /// Whether `other`, from another benchmark, measured the same thing.
    pub fn corresponds_to(&self, other: &Self) -> bool {
        self.case == other.case
            && self.settings == other.settings
            && self.in_flight == other.in_flight
    }
}
