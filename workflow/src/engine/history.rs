//! What a plan's earlier runs have shown, for each class of input sizes, and how that decides the
//! mode of the next run.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::host::{Findings, Sizes};

/// Inputs up to this size share one class.
const MIN_CAPACITY: usize = 256;
/// Each doubling of the size has this many classes, so a capacity is at most a quarter too large.
const CLASSES_PER_DOUBLING: usize = 4;
/// Beyond this many rows, the host's calls cost little beside the kernels.
pub(super) const MAX_RECORDED_ROWS: usize = 1 << 17;
/// A recording keeps all its temporaries, so a run that has more than this is not recorded.
const MAX_RECORDED_BYTES: usize = 256 << 20;
/// The most runs that wait for their counts after a wrong assumption, before the next try.
const MAX_BACKOFF_RUNS: u32 = 256;
/// A capacity that was too small grows to what was needed, a quarter more, and this much.
const SPARE_ELEMENTS: usize = 16;

/// The capacity of the class of sizes that `rows` is in.
pub(super) fn size_class(rows: usize) -> usize {
    // Stages may treat an empty table in their own way, so it is never padded.
    if rows == 0 {
        return 0;
    }
    let step = (1 << rows.ilog2()) / CLASSES_PER_DOUBLING;
    rows.next_multiple_of(step.max(1)).max(MIN_CAPACITY)
}

/// How a run treats its replayable steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// Like any other: the host waits for each count and flag. Nothing is assumed, so an error is
    /// final.
    Waiting,
    /// Their counts and flags stay on the device.
    Counted,
    /// As for `Counted`, and their commands are recorded once and then replayed.
    Recorded,
    /// They get spare capacity as for `Recorded`, but nothing is recorded. It is for checks.
    Padded,
}

/// The capacities that a class has been found to need.
#[derive(Debug, Clone, Default)]
pub(super) struct Learned {
    /// By step. It is empty until anything has been learned.
    pub by_step: Vec<Sizes>,
    /// It grows with each change, which makes the older recordings useless.
    pub generation: u64,
}

#[derive(Default)]
pub(super) struct History {
    classes: Mutex<HashMap<usize, Class>>,
}

#[derive(Default)]
struct Class {
    learned: Arc<Learned>,
    /// Whether a run with these capacities has shown that a recording is possible. So an input of a
    /// size that never comes again does not pay for one.
    is_recordable: bool,
    /// How many of the next runs wait for their counts.
    waiting_runs: u32,
    /// What that number was last set to. It is 0 after a run whose assumptions held.
    backoff_runs: u32,
}

impl History {
    /// The mode for a run of `rows`, and its capacities.
    pub fn next_run(&self, rows: usize, may_record: bool) -> (Mode, Arc<Learned>) {
        let mut classes = self.classes.lock();
        let class = classes.entry(size_class(rows)).or_default();
        let mode = if rows == 0 {
            Mode::Waiting
        } else if class.waiting_runs > 0 {
            class.waiting_runs -= 1;
            Mode::Waiting
        } else if may_record && class.is_recordable && rows <= MAX_RECORDED_ROWS {
            Mode::Recorded
        } else {
            Mode::Counted
        };
        (mode, class.learned.clone())
    }

    /// Whether the runs so far have shown that one of `rows` can be recorded.
    pub fn is_recordable(&self, rows: usize) -> bool {
        let classes = self.classes.lock();
        let class = classes.get(&size_class(rows));
        class.is_some_and(|class| class.is_recordable)
    }

    /// Notes a run that has succeeded in `mode`. `findings` is by step.
    pub fn note_success(&self, rows: usize, mode: Mode, findings: &[Findings]) {
        let mut classes = self.classes.lock();
        let class = classes.entry(size_class(rows)).or_default();
        if mode != Mode::Waiting {
            class.backoff_runs = 0;
        }
        if mode == Mode::Counted {
            let scratch_bytes: usize = findings.iter().map(|step| step.scratch_bytes).sum();
            let has_waited = findings.iter().any(|step| step.has_waited);
            class.is_recordable = !has_waited && scratch_bytes <= MAX_RECORDED_BYTES;
        }
        class.learn(findings);
    }

    /// Notes a run that has succeeded only when it was done again.
    pub fn note_redo(&self, rows: usize, findings: &[Findings]) {
        let mut classes = self.classes.lock();
        let class = classes.entry(size_class(rows)).or_default();
        class.learn(findings);

        // If no capacity was at fault, a flag was. More inputs like this one are likely to follow.
        if findings.iter().all(|step| step.shortfalls.is_empty()) {
            class.backoff_runs = (2 * class.backoff_runs).clamp(1, MAX_BACKOFF_RUNS);
            class.waiting_runs = class.backoff_runs;
        }
    }
}

impl Class {
    fn learn(&mut self, findings: &[Findings]) {
        for (step, found) in findings.iter().enumerate() {
            for (name, &needed) in &found.shortfalls {
                let known = self.learned.by_step.get(step);
                // Another run may have learned this meanwhile.
                if known.and_then(|sizes| sizes.get(name)) >= Some(&needed) {
                    continue;
                }

                let learned = Arc::make_mut(&mut self.learned);
                learned.by_step.resize_with(findings.len(), Sizes::new);
                let capacity = needed.saturating_add(needed / 4 + SPARE_ELEMENTS);
                learned.by_step[step].insert(name.clone(), capacity);
                learned.generation += 1;
                self.is_recordable = false;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_holds_its_sizes_with_at_most_a_quarter_to_spare() {
        for rows in (1..5000).chain([MAX_RECORDED_ROWS - 1, MAX_RECORDED_ROWS]) {
            let capacity = size_class(rows);
            assert!(capacity >= rows && capacity <= (rows + rows / 4).max(MIN_CAPACITY));
            assert_eq!(size_class(capacity), capacity);
        }
    }

    #[test]
    fn wrong_assumptions_are_tried_ever_more_seldom() {
        let history = History::default();
        let mut tries = 0;
        for _ in 0..1000 {
            if history.next_run(100, true).0 != Mode::Waiting {
                tries += 1;
                history.note_redo(100, &[]);
            }
        }
        assert_eq!(tries, 11);
    }
}
