//! Which commands last wrote and read each byte of a buffer.

use std::ops::Range;

use smallvec::SmallVec;

use super::Point;
use crate::status::Taint;

/// What a command does with a range.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    /// Writes it, whatever was there.
    Write,
    ReadWrite,
}

impl Mode {
    pub fn reads(self) -> bool {
        self != Self::Write
    }

    pub fn writes(self) -> bool {
        self != Self::Read
    }
}

/// A command that touched a range.
#[derive(Debug, Clone)]
pub(crate) struct Use {
    pub point: Point,
    pub label: &'static str,
}

#[derive(Debug, Clone)]
pub(crate) struct Segment {
    pub range: Range<usize>,
    pub write: Option<Use>,
    /// The failures that would make these bytes invalid.
    pub taint: Taint,
    /// The latest read of each stream since the write.
    pub reads: SmallVec<[Use; 1]>,
}

impl Segment {
    fn untouched(range: Range<usize>) -> Self {
        Self {
            range,
            write: None,
            taint: Taint::default(),
            reads: SmallVec::new(),
        }
    }

    /// The commands that must come before one in `mode`, each with whether it wrote.
    #[inline]
    pub fn conflicts(&self, mode: Mode) -> impl Iterator<Item = (&Use, bool)> {
        let reads = if mode.writes() {
            self.reads.as_slice()
        } else {
            &[]
        };
        self.write
            .iter()
            .map(|write| (write, true))
            .chain(reads.iter().map(|read| (read, false)))
    }
}

/// Segments in order, which together are the whole buffer.
#[derive(Debug)]
pub(crate) struct History(Vec<Segment>);

impl History {
    pub fn new(size_bytes: usize) -> Self {
        Self(vec![Segment::untouched(0..size_bytes)])
    }

    /// Starts again for a buffer of this size, in the same room.
    pub fn reset(&mut self, size_bytes: usize) {
        self.0.clear();
        self.0.push(Segment::untouched(0..size_bytes));
    }

    /// The segments that share a byte with `range`, which is not empty.
    #[inline]
    pub fn overlapping(&self, range: &Range<usize>) -> &[Segment] {
        if self.0.len() == 1 {
            return &self.0;
        }
        let first = self
            .0
            .partition_point(|segment| segment.range.end <= range.start);
        let end = self
            .0
            .partition_point(|segment| segment.range.start < range.end);
        &self.0[first..end]
    }

    pub fn uses(&self) -> impl Iterator<Item = &Use> {
        self.0
            .iter()
            .flat_map(|segment| segment.conflicts(Mode::Write))
            .map(|(used, _)| used)
    }

    #[inline]
    pub fn read(&mut self, range: &Range<usize>, read: &Use) {
        let indices = self.isolate(range);
        for segment in &mut self.0[indices] {
            match segment
                .reads
                .iter_mut()
                .find(|other| other.point.stream == read.point.stream)
            {
                Some(other) => other.clone_from(read),
                None => segment.reads.push(read.clone()),
            }
        }
    }

    /// Notes a write by a command, or with `None` by the host.
    #[inline]
    pub fn write(&mut self, range: &Range<usize>, write: Option<&Use>, taint: &Taint) {
        let indices = self.isolate(range);
        if indices.len() > 1 {
            self.0.drain(indices.start + 1..indices.end);
        }
        let segment = &mut self.0[indices.start];
        segment.range = range.clone();
        segment.write = write.cloned();
        segment.taint.clone_from(taint);
        segment.reads.clear();
    }

    /// Splits segments at the ends of `range`, and gives the indices of those inside it.
    #[inline]
    fn isolate(&mut self, range: &Range<usize>) -> Range<usize> {
        if self.0[0].range == *range {
            0..1
        } else {
            self.split_at(range.start)..self.split_at(range.end)
        }
    }

    /// Gives the index of the segment that starts at `offset` afterwards.
    fn split_at(&mut self, offset: usize) -> usize {
        let index = self
            .0
            .partition_point(|segment| segment.range.end <= offset);
        let Some(segment) = self
            .0
            .get_mut(index)
            .filter(|segment| segment.range.start < offset)
        else {
            return index;
        };
        let rest = Segment {
            range: offset..segment.range.end,
            ..segment.clone()
        };
        segment.range.end = offset;
        self.0.insert(index + 1, rest);
        index + 1
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn conflicts_equal_those_of_a_table_of_bytes(
            steps in prop::collection::vec((0..3_usize, 0..24_usize, 1..9_usize, any::<bool>()), 1..40)
        ) {
            let mut history = History::new(32);
            let mut bytes = [(None, [None; 3]); 32];
            for (sequence, (stream, start, len, writes)) in (1_u64..).zip(steps) {
                let (range, mode) = (start..start + len, if writes { Mode::Write } else { Mode::Read });
                let found: std::collections::BTreeSet<u64> =
                    history.overlapping(&range).iter().flat_map(|s| s.conflicts(mode)).map(|(u, _)| u.point.sequence).collect();
                let expected = (bytes[range.clone()].iter())
                    .flat_map(|(write, reads)| reads.iter().filter(|_| writes).chain([write]).flatten().copied());
                prop_assert_eq!(found, expected.collect());

                let used = Use { point: Point { stream, sequence, upstream: None }, label: "" };
                if writes {
                    history.write(&range, Some(&used), &Taint::default());
                    bytes[range].fill((Some(sequence), [None; 3]));
                } else {
                    history.read(&range, &used);
                    bytes[range].iter_mut().for_each(|(_, reads)| reads[stream] = Some(sequence));
                }
            }
        }
    }
}
