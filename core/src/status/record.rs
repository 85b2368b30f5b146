//! One record of a status table, and the commands that change it.

use septum_lang::abi::{RECORD_WORDS, ticket_of};

use crate::backend::{Command, Region};

pub(crate) const RECORD_BYTES: usize = RECORD_WORDS * size_of::<u32>();
/// An index at which no error was raised.
pub(super) const NO_INDEX: u32 = u32::MAX;
/// The top byte of a first word is 0 after a failure, and all ones otherwise.
const NOT_FAILED_BITS: u32 = 0xff00_0000;
/// Where that byte is. All supported devices are little-endian.
const FAILURE_BYTE: usize = 3;

/// The first word of the record at `index` while it shows no failure.
pub(super) fn not_failed_word(index: usize) -> u32 {
    NOT_FAILED_BITS | ticket_of(index)
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Record {
    /// The start of its table.
    pub table: Region,
    pub index: usize,
}

impl Record {
    pub fn region(self) -> Region {
        self.table.skip(self.index * RECORD_BYTES)
    }

    /// Copies `count` records from this one on.
    pub fn copy_to(self, to: Self, count: usize) -> Command {
        Command::Copy {
            from: self.region(),
            to: to.region(),
            size_bytes: count * RECORD_BYTES,
        }
    }

    /// Sets every bit of `count` records from this one on, after which they show no failure.
    pub fn clear(self, count: usize) -> Command {
        self.fill(count * RECORD_BYTES, u32::MAX)
    }

    /// Gives the record the first word that [`Record::pass_failure_to`] needs in its destination.
    pub fn reset_first_word(self) -> Command {
        self.fill(size_of::<u32>(), not_failed_word(self.index))
    }

    /// Makes `to` show a failure exactly if this record does.
    pub fn pass_failure_to(self, to: Self) -> Command {
        Command::Copy {
            from: self.region().skip(FAILURE_BYTE),
            to: to.region().skip(FAILURE_BYTE),
            size_bytes: 1,
        }
    }

    fn fill(self, size_bytes: usize, word: u32) -> Command {
        Command::Fill {
            to: self.region(),
            size_bytes,
            bits: word.into(),
            width_bytes: size_of::<u32>(),
        }
    }
}
