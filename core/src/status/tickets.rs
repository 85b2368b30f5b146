//! Hands out the status table's records, and takes them back when no command can read them.

use std::sync::Arc;

use septum_lang::abi::RECORDS;

use super::command::{CommandStatus, ErrorDeps, FallibleCommand, FallibleWork};
use super::table::StatusTable;
use super::taken::TakenRecords;
use crate::order::{SyncPoint, SyncPoints, VectorClock};

#[derive(Debug)]
pub(crate) struct Tickets {
    records: Vec<RecordState>,
    taken: TakenRecords,
    free_count: usize,
    /// The commands that have records, in the order of their submission.
    holders: Vec<Arc<CommandStatus>>,
}

#[derive(Debug, Clone, Default)]
struct RecordState {
    /// Whether it still shows the failure of an earlier command.
    needs_clear: bool,
    /// The last command of each stream that tests it.
    readers: SyncPoints,
}

pub(crate) struct IssuedTicket {
    pub status: Arc<CommandStatus>,
    /// Whether its guard record must be cleared before the command runs.
    pub needs_clear: bool,
}

impl Default for Tickets {
    fn default() -> Self {
        Self {
            records: vec![RecordState::default(); RECORDS],
            taken: TakenRecords::default(),
            free_count: RECORDS,
            holders: Vec::new(),
        }
    }
}

impl Tickets {
    /// Whether a command can have `count` records in a row, after a callback that combines its
    /// guards has taken one.
    #[inline]
    pub fn has_room(&self, count: usize) -> bool {
        self.free_count > count && (count <= 1 || self.taken.first_fit(count + 1).is_some())
    }

    /// The record for a launch: `next` if its stream has a row to continue, and else a new row.
    fn place_launch(&self, next: Option<usize>) -> Option<usize> {
        next.filter(|&index| self.taken.is_free(index))
            .or_else(|| self.taken.free_row())
            .or_else(|| self.taken.first_fit(1))
    }

    /// Gives a command its records, for which [`Tickets::has_room`] must have held. `next` is the
    /// record that follows those of the stream's latest launches.
    pub fn issue(
        &mut self,
        command: FallibleCommand,
        parents: ErrorDeps,
        next: Option<usize>,
    ) -> IssuedTicket {
        let count = match &command.work {
            FallibleWork::Graph(kernels) => kernels.len(),
            FallibleWork::Host | FallibleWork::Kernel(_) => 1,
        };
        let start = match &command.work {
            FallibleWork::Kernel(_) => self.place_launch(next),
            FallibleWork::Host | FallibleWork::Graph(_) => self.taken.first_fit(count),
        };
        let start = start.expect("the caller has checked for room");

        let records = start..start + count;
        self.taken.take(records.clone());
        self.free_count -= count;

        let status = Arc::new(CommandStatus::new(records, command, parents));
        self.holders.push(status.clone());
        let needs_clear = &mut self.records[status.guard_record()].needs_clear;
        IssuedTicket {
            needs_clear: std::mem::take(needs_clear),
            status,
        }
    }

    /// Keeps the records of `guards` until `reader`, which tests them, has finished.
    #[inline]
    pub fn add_reader(&mut self, guards: &ErrorDeps, reader: &SyncPoint) {
        for status in guards.statuses() {
            self.records[status.guard_record()].readers.insert(reader);
        }
    }

    /// Resolves the commands that have finished, and frees the records that nothing reads any more.
    #[inline]
    pub fn reclaim(&mut self, table: &StatusTable, finished: &VectorClock) {
        self.holders.retain(|status| {
            if !finished.covers(&status.command.end) {
                return true;
            }
            let has_failed = table.resolve(status).is_err();
            let guard = &mut self.records[status.guard_record()];
            if !guard.readers.iter().all(|reader| finished.covers(reader)) {
                return true;
            }

            guard.readers = SyncPoints::default();
            guard.needs_clear = has_failed;
            self.taken.release(status.records.clone());
            self.free_count += status.records.len();
            false
        });
    }

    /// The commands to wait for when the table is full. They free up to half of it.
    pub fn points_to_await(&self, is_worth_awaiting: impl Fn(&SyncPoint) -> bool) -> SyncPoints {
        let mut points = SyncPoints::default();
        let mut record_count = 0;
        for status in &self.holders {
            let readers = self.records[status.guard_record()].readers.iter();
            for point in readers.chain([&status.command.end]) {
                if is_worth_awaiting(point) {
                    points.insert(point);
                }
            }
            record_count += status.records.len();
            if record_count >= RECORDS / 2 && !points.is_empty() {
                break;
            }
        }
        points
    }
}
