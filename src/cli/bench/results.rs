//! The ranked cells of a whole benchmark.

use std::path::Path;

use septum_config::TextFile;
use septum_core::{ErrorKind, Result, bail};
use serde::{Deserialize, Serialize};

use super::cell::{Cell, CellStatus};
use super::matrix::Rank;

/// The version of the JSON format.
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Results {
    version: u32,
    /// The version of septum that measured them.
    septum: String,
    pub rank: Rank,
    /// Grouped by case, and in each case the best first.
    pub cells: Vec<Cell>,
}

impl Results {
    pub fn new(rank: Rank) -> Self {
        Self {
            version: VERSION,
            septum: env!("CARGO_PKG_VERSION").to_owned(),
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

    /// Adds one case's cells, ranked and compared with `baseline`.
    pub fn add(&mut self, mut cells: Vec<Cell>, baseline: Option<&Self>) {
        if let Some(baseline) = baseline {
            for cell in &mut cells {
                cell.speed_up = self.speed_up(cell, baseline);
            }
        }

        // Cells without a cost go last.
        let cost = |cell: &Cell| cell.cost(self.rank).unwrap_or(f64::MAX);
        cells.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
        self.cells.extend(cells);
    }

    fn speed_up(&self, cell: &Cell, baseline: &Self) -> Option<f64> {
        let before = baseline.cells.iter().find(|old| old.corresponds_to(cell))?;
        Some(before.cost(self.rank)? / cell.cost(self.rank)?)
    }

    /// The cells of each case.
    pub fn cases(&self) -> impl Iterator<Item = &[Cell]> {
        self.cells.chunk_by(|a, b| a.case == b.case)
    }

    /// Whether something ran, and nothing was wrong.
    pub fn is_success(&self) -> bool {
        let has = |status| self.cells.iter().any(|cell| cell.status == status);
        has(CellStatus::Ok) && !has(CellStatus::Wrong)
    }

    /// The index of the configuration whose costs have the lowest geometric mean, among those that
    /// are `Ok` in every case.
    pub fn best_config(&self) -> Option<usize> {
        // Every case has the same configurations, so the first lists all the candidates.
        let candidates = self.cases().next()?;
        candidates
            .iter()
            .filter_map(|cell| Some((cell.config_index, self.total_log_cost(cell)?)))
            .min_by(|(_, a), (_, b)| a.total_cmp(b))
            .map(|(config_index, _)| config_index)
    }

    /// The sum over all cases of the log of the cost, for the cells that are set up as `candidate`.
    fn total_log_cost(&self, candidate: &Cell) -> Option<f64> {
        let mut total = 0.0;
        for cell in &self.cells {
            if cell.config_index == candidate.config_index && cell.in_flight == candidate.in_flight
            {
                total += cell.cost(self.rank)?.ln();
            }
        }
        Some(total)
    }
}
