//! The time of each step, with the copies that were made for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::report::{Interval, Kind, Row, millis};

/// A stage, from [`TimerReport::steps`](super::TimerReport::steps).
#[derive(Debug, Clone, Serialize)]
pub struct Step {
    /// The stage's name.
    pub name: String,
    /// How often it ran.
    pub calls: u64,
    /// How long it took, without the copies before and after it.
    pub time_ms: f64,
    /// One for each direction that it has any in.
    pub copies: Vec<Copies>,
}

/// The copies of one step in one direction.
#[derive(Debug, Clone, Serialize)]
pub struct Copies {
    /// `copy to device`, `copy to host`, `copy on device` or `fill`.
    pub direction: String,
    /// How many there were.
    pub count: u64,
    /// Their size.
    pub bytes: u64,
    /// How long they took.
    pub time_ms: f64,
}

/// The sums of copies, by step and then by direction.
#[derive(Debug, Clone, Default)]
pub(super) struct StepCopies(BTreeMap<Arc<str>, BTreeMap<Arc<str>, Row>>);

impl StepCopies {
    pub fn add(&mut self, interval: &Interval) {
        if let (Kind::Copy, Some(step)) = (interval.kind, &interval.step) {
            let rows = self.0.entry(step.clone()).or_default();
            let row = rows.entry(interval.name.clone());
            row.or_insert_with(|| Row::new(interval)).add(interval);
        }
    }

    pub fn append(&mut self, later: &Self) {
        for (step, later_rows) in &later.0 {
            let rows = self.0.entry(step.clone()).or_default();
            for (direction, row) in later_rows {
                rows.entry(direction.clone())
                    .and_modify(|own| own.merge(row))
                    .or_insert_with(|| row.clone());
            }
        }
    }

    pub fn step(&self, stage: &Row) -> Step {
        let rows = self
            .0
            .get(&stage.name)
            .into_iter()
            .flat_map(BTreeMap::values);
        let copies = rows.map(|row| Copies {
            direction: row.name.to_string(),
            count: row.calls,
            bytes: row.size_bytes,
            time_ms: millis(row.time),
        });
        Step {
            name: stage.name.to_string(),
            calls: stage.calls,
            time_ms: millis(stage.time),
            copies: copies.collect(),
        }
    }
}
