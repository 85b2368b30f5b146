//! One cell of a matrix, and the figures that were measured for it.

use std::fmt::Display;

use septum_core::{Device, Result};
use serde::{Deserialize, Serialize};

use super::grid::Combination;
use super::matrix::Rank;

pub(super) const MS_PER_SECOND: f64 = 1e3;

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
    pub in_flight: u8,
    pub status: CellStatus,
    /// Why the status is not `Ok`.
    pub reason: String,
    pub device: String,
    pub median_ms: Option<f64>,
    /// The interquartile range, as a fraction of the median.
    pub spread: Option<f64>,
    pub p99_ms: Option<f64>,
    pub runs_per_s: Option<f64>,
    pub compile_ms: Option<f64>,
    pub peak_bytes: Option<usize>,
    /// The baseline's cost over this one's: above 1 is faster.
    pub speed_up: Option<f64>,
    /// Which of the matrix's configurations it has.
    #[serde(skip)]
    pub config_index: usize,
}

/// The timed runs of one cell.
#[derive(Default)]
pub(super) struct Samples {
    /// The latency of each run.
    pub times_ms: Vec<f64>,
    /// The wall time of all rounds. Runs that are in flight together overlap in it.
    pub wall_seconds: f64,
}

impl Cell {
    pub fn new(case: &str, configs: &[Combination], config_index: usize, in_flight: u8) -> Self {
        let config = &configs[config_index];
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
            config_index,
            ..Self::default()
        }
    }

    pub fn set_status(&mut self, status: CellStatus, reason: impl Display) {
        self.status = status;
        self.reason = reason.to_string();
    }

    /// Fills in the figures, from at least one sample and the device that it ran on.
    pub fn record(&mut self, device: &Device, samples: Samples) -> Result<()> {
        let mut times_ms = samples.times_ms;
        times_ms.sort_by(f64::total_cmp);
        let median_ms = quantile(&times_ms, 0.5);
        let interquartile_ms = quantile(&times_ms, 0.75) - quantile(&times_ms, 0.25);

        self.median_ms = Some(median_ms);
        self.spread = Some(interquartile_ms / median_ms);
        self.p99_ms = Some(quantile(&times_ms, 0.99));
        self.runs_per_s = Some(times_ms.len() as f64 / samples.wall_seconds);

        self.device = device.info().name.clone();
        self.compile_ms = Some(device.compile_stats().compile_time.as_secs_f64() * MS_PER_SECOND);
        self.peak_bytes = Some(device.memory_report()?.peak_bytes);
        Ok(())
    }

    /// The figure that it is ranked by, in milliseconds. Only a cell that is `Ok` has one.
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

/// The quantile by the nearest-rank method.
fn quantile(sorted: &[f64], fraction: f64) -> f64 {
    let rank = (fraction * sorted.len() as f64).ceil() as usize;
    sorted[rank.max(1) - 1]
}
