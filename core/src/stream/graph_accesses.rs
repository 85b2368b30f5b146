//! What the commands of a graph touch, as seen from outside it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::capture::CapturedCommand;
use crate::order::{Access, AccessMode};

/// The accesses of the commands as those of one command. Bytes that they write before they read them
/// do not count as read, so what an earlier replay left there does not matter.
pub(super) fn outer_accesses(commands: &[CapturedCommand]) -> Vec<Access> {
    let mut blocks: BTreeMap<usize, BlockAccesses<'_>> = BTreeMap::new();
    for command in commands {
        let reads = command.accesses.iter().filter(|access| access.mode.reads());
        for access in reads {
            let block = blocks.entry(access.block).or_default();
            block.any = Some(access);
            for range in block.written.gaps_in(&access.range) {
                block.read.insert(range);
            }
        }
        let writes = command
            .accesses
            .iter()
            .filter(|access| access.mode.writes());
        for access in writes {
            let block = blocks.entry(access.block).or_default();
            block.any = Some(access);
            block.written.insert(access.range.clone());
        }
    }

    let mut accesses = Vec::new();
    for BlockAccesses { any, read, written } in blocks.into_values() {
        let Some(any) = any else { continue };
        // The reads come first, since a write replaces the history of its bytes.
        for (ranges, mode) in [(read, AccessMode::Read), (written, AccessMode::Write)] {
            for range in ranges.0 {
                accesses.push(Access {
                    range,
                    mode,
                    ..any.clone()
                });
            }
        }
    }
    accesses
}

#[derive(Default)]
struct BlockAccesses<'a> {
    /// One of the block's accesses, which names it.
    any: Option<&'a Access>,
    read: RangeSet,
    written: RangeSet,
}

/// Ranges in ascending order, which do not touch.
#[derive(Default)]
struct RangeSet(Vec<Range<usize>>);

impl RangeSet {
    fn insert(&mut self, mut range: Range<usize>) {
        let first = self.0.partition_point(|other| other.end < range.start);
        let end = self.0.partition_point(|other| other.start <= range.end);
        if first < end {
            range.start = range.start.min(self.0[first].start);
            range.end = range.end.max(self.0[end - 1].end);
        }
        self.0.splice(first..end, [range]);
    }

    /// The parts of `range` that are not in the set.
    fn gaps_in(&self, range: &Range<usize>) -> Vec<Range<usize>> {
        let mut gaps = Vec::new();
        let mut start = range.start;
        for covered in &self.0 {
            gaps.push(start..covered.start.min(range.end));
            start = start.max(covered.end);
        }
        gaps.push(start..range.end);
        gaps.retain(|gap| !gap.is_empty());
        gaps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_of_ranges_merges_them_and_knows_its_gaps() {
        let mut set = RangeSet::default();
        for range in [10..12, 2..4, 20..30, 4..6, 11..15] {
            set.insert(range);
        }
        assert_eq!(set.0, [2..6, 10..15, 20..30]);
        assert_eq!(set.gaps_in(&(0..25)), [0..2, 6..10, 15..20]);
        assert_eq!(set.gaps_in(&(12..40)), [15..20, 30..40]);
        assert!(set.gaps_in(&(21..29)).is_empty());
    }
}
