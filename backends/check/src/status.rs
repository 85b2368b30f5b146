//! The device's status table, in which launches report failures. `septum_lang::abi` describes it.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use septum_core::lang::abi::{self, FAULT_WORD, RECORD_WORDS, RECORDS, STATUS_WORD};
use septum_core::lang::{CodeInfo, Fault};

const RECORD_BYTES: usize = RECORD_WORDS * size_of::<u32>();

/// The table as one launch sees it. Only the records of its tickets are sure to exist, since a
/// graph's table is no longer than it needs to be.
pub(crate) struct StatusTable<'a> {
    launch_words: &'a [u64],
}

impl<'a> StatusTable<'a> {
    /// # Safety
    ///
    /// `launch_words` are those of a launch, with addresses, which has not finished.
    pub unsafe fn of_launch(launch_words: &'a [u64]) -> Self {
        Self { launch_words }
    }

    /// The record at `index`, which one of the launch's tickets names.
    fn record(&self, index: usize) -> &[AtomicU32; RECORD_WORDS] {
        let address = self.launch_words[STATUS_WORD] as usize + index * RECORD_BYTES;
        // SAFETY: the record lives as long as the launch, and other launches write it with atomics.
        unsafe { &*(address as *const _) }
    }

    /// A whole table with a copy of the launch's records.
    pub fn snapshot(&self) -> Vec<u8> {
        let mut table = vec![u8::MAX; RECORDS * RECORD_BYTES];
        for ticket in abi::tickets(self.launch_words).filter(|&ticket| ticket != 0) {
            let index = abi::record_of(ticket);
            let (words, _) = table[index * RECORD_BYTES..].as_chunks_mut();
            for (bytes, word) in words.iter_mut().zip(self.record(index)) {
                *bytes = word.load(Relaxed).to_ne_bytes();
            }
        }
        table
    }

    /// Whether the launch does nothing, because one that it depends on has failed.
    pub fn is_skipped(&self) -> bool {
        let first_word = |index: usize| self.record(index)[0].load(Relaxed);
        abi::is_skipped(self.launch_words, first_word)
    }

    /// Whether the launch has reported a failure in `copy`, a snapshot that it ran on.
    pub fn has_failed_in(&self, copy: &[u8]) -> bool {
        let ticket = abi::own_ticket(self.launch_words);
        self.own_record()
            .is_some_and(|record| copy[record].starts_with(&ticket.to_ne_bytes()))
    }

    /// The fault that code with this `info` has left in `copy`, a snapshot that it ran on.
    ///
    /// One beside a declared error does not count: the kernel went on with data it had refused.
    pub fn fault_in(&self, copy: &[u8], info: &CodeInfo) -> Option<Fault> {
        let (bytes, _) = copy[self.own_record()?].as_chunks();
        let record = std::array::from_fn(|word| u32::from_ne_bytes(bytes[word]));
        let has_raised_error = record[1..FAULT_WORD].iter().any(|&index| index != u32::MAX);
        info.fault(&record).filter(|_| !has_raised_error)
    }

    /// Copies the launch's own record from `copy`, a snapshot that it ran on, to the table.
    pub fn write_back(&self, copy: &[u8]) {
        let Some(record) = self.own_record() else {
            return;
        };
        let words = self.record(record.start / RECORD_BYTES);
        let (values, _) = copy[record].as_chunks();
        for (word, &value) in words.iter().zip(values) {
            word.store(u32::from_ne_bytes(value), Relaxed);
        }
    }

    /// The bytes of the table that the launch owns. A launch that cannot fail has none.
    fn own_record(&self) -> Option<Range<usize>> {
        let ticket = abi::own_ticket(self.launch_words);
        if ticket == 0 {
            return None;
        }
        let start = abi::record_of(ticket) * RECORD_BYTES;
        Some(start..start + RECORD_BYTES)
    }
}
