//! Which records of the status table are taken. It has a bit for each, so that a search is short.

use std::ops::Range;

use septum_lang::abi::RECORDS;

/// A stream starts a new row of records where this many are free, so that streams which take turns
/// do not cut each other's rows short.
const ROW_RECORDS: usize = u64::BITS as usize;

#[derive(Debug, Default)]
pub(super) struct TakenRecords {
    /// The lowest bit of a row is its first record.
    rows: [u64; RECORDS / ROW_RECORDS],
}

impl TakenRecords {
    pub fn is_free(&self, index: usize) -> bool {
        index < RECORDS && self.rows[index / ROW_RECORDS] & bit_of(index) == 0
    }

    pub fn take(&mut self, records: Range<usize>) {
        for index in records {
            self.rows[index / ROW_RECORDS] |= bit_of(index);
        }
    }

    pub fn release(&mut self, records: Range<usize>) {
        for index in records {
            self.rows[index / ROW_RECORDS] &= !bit_of(index);
        }
    }

    /// The start of the first row that is wholly free.
    pub fn free_row(&self) -> Option<usize> {
        let row = self.rows.iter().position(|&row| row == 0)?;
        Some(row * ROW_RECORDS)
    }

    /// The start of the first `count` adjacent records that are free.
    pub fn first_fit(&self, count: usize) -> Option<usize> {
        let mut start = 0;
        let mut end = 0;
        while end < RECORDS {
            // Pass all the records of one kind that follow in this row.
            let offset = end % ROW_RECORDS;
            let rest = self.rows[end / ROW_RECORDS] >> offset;
            if rest & 1 == 1 {
                end += rest.trailing_ones() as usize;
                start = end;
            } else {
                end += (rest.trailing_zeros() as usize).min(ROW_RECORDS - offset);
            }
            if end - start >= count {
                return Some(start);
            }
        }
        None
    }
}

fn bit_of(index: usize) -> u64 {
    1 << (index % ROW_RECORDS)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_first_fit_is_that_of_a_plain_search(
            runs in prop::collection::vec((0..RECORDS, 1..200_usize), 0..40),
            count in 1..300_usize,
        ) {
            let mut taken = TakenRecords::default();
            for (start, len) in runs {
                taken.take(start..RECORDS.min(start + len));
            }
            let fits = |&start: &usize| (start..start + count).all(|index| taken.is_free(index));
            prop_assert_eq!(taken.first_fit(count), (0..RECORDS).find(fits));
        }
    }
}
