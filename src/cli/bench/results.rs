//! The ranked cells of a whole benchmark.

use std::path::Path;

use septum_config::TextFile;
use septum_core::{ErrorKind, Result, bail};
use serde::{Deserialize, Serialize};

use super::cell::{Cell, CellStatus};
use super::machine::{self, Machine};
use crate::cli::timing::{Interval, Rank, is_really_slower};

/// The version of the JSON format.
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Results {
    version: u32,
    /// The version of septum that measured them.
    pub septum: String,
    /// When they were begun. The first release recorded neither this nor the next two.
    #[serde(default)]
    pub date: String,
    #[serde(default)]
    pub machine: Machine,
    /// As in the report of a run.
    #[serde(default)]
    pub plugins: Vec<serde_json::Value>,
    pub rank: Rank,
    /// Grouped by case, and in each case the best first.
    pub cells: Vec<Cell>,
}

impl Results {
    pub fn new(rank: Rank) -> Self {
        Self {
            version: VERSION,
            septum: env!("CARGO_PKG_VERSION").to_owned(),
            date: machine::now(),
            machine: Machine::this_one(),
            plugins: Vec::new(),
            rank,
            cells: Vec::new(),
        }
    }

    /// Reads results that were saved as JSON.
    pub fn read(path: &Path) -> Result<Self> {
        let file = TextFile::read(path)?;
        let results: Self = serde_json::from_str(file.text()).map_err(|error| {
            let message = format!("these are no results of `septum bench`: {error}");
            file.error(ErrorKind::InvalidInput, None, message)
        })?;
        if results.version != VERSION {
            bail!(
                Unsupported,
                "{}: this septum reads results of version {VERSION}, not {}",
                file.name(),
                results.version
            );
        }
        Ok(results)
    }

    /// Adds one case's cells in the order of their places. Those without a cost go last.
    pub fn add(&mut self, cells: Vec<Cell>) {
        let (mut unplaced, others): (Vec<Cell>, Vec<Cell>) = cells
            .into_iter()
            .partition(|cell| cell.cost(self.rank).is_some());
        let cost = |cell: &Cell| cell.cost(self.rank).unwrap_or_default();
        unplaced.sort_by(|a, b| cost(a).total_cmp(&cost(b)));

        let mut placed: Vec<Cell> = Vec::new();
        while !unplaced.is_empty() {
            let place = Some(placed.len() + 1);
            let group = take_leaders(&mut unplaced);
            let is_winner = placed.is_empty() && group.len() == 1 && !unplaced.is_empty();
            placed.extend(group.into_iter().map(|cell| Cell {
                place,
                is_winner,
                ..cell
            }));
        }
        let best = placed
            .first()
            .map(|cell| cell.costs.clone())
            .unwrap_or_default();
        for cell in &mut placed {
            cell.over_best = Interval::of_ratio(&cell.costs, &best);
        }
        self.cells.extend(placed.into_iter().chain(others));
    }

    /// Compares each cell with its own in `baseline`. `threshold` is a fraction.
    pub fn compare(&mut self, baseline: &Self, threshold: f64) {
        for cell in &mut self.cells {
            let Some(old) = baseline.cells.iter().find(|old| old.corresponds_to(cell)) else {
                continue;
            };
            let (Some(before), Some(now)) = (old.cost(self.rank), cell.cost(self.rank)) else {
                continue;
            };
            cell.speed_up = Some(before / now);

            // The two share no rounds. So the best that this one may be is set against the worst
            // that the old one may have been.
            if let (Some(old_interval), Some(interval)) = (old.interval_ms, cell.interval_ms) {
                let worst_before = before * old_interval.high / old_interval.median;
                let best_now = interval.low.min(now * interval.low / interval.median);
                cell.has_regressed = best_now > worst_before * (1.0 + threshold);
            }
        }
    }

    /// Whether any cell has been found in a baseline.
    pub fn is_compared(&self) -> bool {
        self.cells.iter().any(|cell| cell.speed_up.is_some())
    }

    /// The cells of each case.
    pub fn cases(&self) -> impl Iterator<Item = &[Cell]> {
        self.cells.chunk_by(|a, b| a.case == b.case)
    }

    /// Whether something ran, nothing was wrong, and nothing has regressed.
    pub fn is_success(&self) -> bool {
        let has = |status| self.cells.iter().any(|cell| cell.status == status);
        let has_regressed = self.cells.iter().any(|cell| cell.has_regressed);
        has(CellStatus::Ok) && !has(CellStatus::Wrong) && !has_regressed
    }
}

/// Takes the best of `cells`, which are sorted by cost, and all that are not really slower.
fn take_leaders(cells: &mut Vec<Cell>) -> Vec<Cell> {
    // A cell that left the race early may have had better times, while the machine was faster.
    let is_beaten =
        |cell: &Cell| (cells.iter()).any(|other| is_really_slower(&cell.costs, &other.costs));
    let leader = cells
        .iter()
        .find(|cell| !is_beaten(cell))
        .unwrap_or(&cells[0]);
    let best = leader.costs.clone();
    cells
        .extract_if(.., |cell| !is_really_slower(&cell.costs, &best))
        .collect()
}
