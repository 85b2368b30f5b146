//! Which commands last wrote and read each byte of a buffer.

use std::ops::Range;

use smallvec::SmallVec;

use super::access::AccessMode;
use super::clock::SyncPoint;
use crate::status::ErrorDeps;

/// A queued command: where it ends, and what messages call it.
#[derive(Debug, Clone)]
pub(crate) struct CommandRef {
    pub point: SyncPoint,
    pub label: &'static str,
}

/// An earlier command that a new one must come after.
pub(crate) struct Conflict<'a> {
    pub command: &'a CommandRef,
    /// Whether the earlier command wrote the bytes. Otherwise it read them.
    pub wrote: bool,
}

/// A run of bytes that all have the same history.
#[derive(Debug, Clone)]
pub(crate) struct Segment {
    pub range: Range<usize>,
    last_write: Option<CommandRef>,
    /// The commands whose failure would make these bytes invalid.
    pub error_deps: ErrorDeps,
    /// The latest read of each stream since the write.
    reads: SmallVec<[CommandRef; 1]>,
}

impl Segment {
    fn untouched(range: Range<usize>) -> Self {
        Self {
            range,
            last_write: None,
            error_deps: ErrorDeps::default(),
            reads: SmallVec::new(),
        }
    }

    /// The commands that must come before one that accesses the segment in `mode`.
    #[inline]
    pub fn conflicts(&self, mode: AccessMode) -> impl Iterator<Item = Conflict<'_>> {
        let write = self.last_write.iter().map(|command| Conflict {
            command,
            wrote: true,
        });
        let reads: &[CommandRef] = if mode.writes() { &self.reads } else { &[] };
        let reads = reads.iter().map(|command| Conflict {
            command,
            wrote: false,
        });
        write.chain(reads)
    }
}

#[derive(Debug)]
pub(crate) struct History {
    /// In order. Together they are the whole buffer.
    segments: Vec<Segment>,
}

impl History {
    pub fn new(size_bytes: usize) -> Self {
        Self {
            segments: vec![Segment::untouched(0..size_bytes)],
        }
    }

    /// Starts again for a buffer of this size, without allocating.
    pub fn reset(&mut self, size_bytes: usize) {
        self.segments.clear();
        self.segments.push(Segment::untouched(0..size_bytes));
    }

    /// The segments that share a byte with `range`, which is not empty.
    #[inline]
    pub fn overlapping(&self, range: &Range<usize>) -> &[Segment] {
        let segments = &self.segments;
        if segments.len() == 1 {
            return segments;
        }
        let first = segments.partition_point(|segment| segment.range.end <= range.start);
        let end = segments.partition_point(|segment| segment.range.start < range.end);
        &segments[first..end]
    }

    /// The last write and the reads since then, of every segment.
    pub fn last_uses(&self) -> impl Iterator<Item = &SyncPoint> {
        self.segments
            .iter()
            .flat_map(|segment| segment.conflicts(AccessMode::Write))
            .map(|conflict| &conflict.command.point)
    }

    #[inline]
    pub fn record_read(&mut self, range: &Range<usize>, reader: &CommandRef) {
        let stream = reader.point.stream;
        let indices = self.isolate(range);
        for segment in &mut self.segments[indices] {
            match segment
                .reads
                .iter_mut()
                .find(|read| read.point.stream == stream)
            {
                Some(earlier) => earlier.clone_from(reader),
                None => segment.reads.push(reader.clone()),
            }
        }
    }

    /// Records a write by a command, or with `None` by the host.
    #[inline]
    pub fn record_write(
        &mut self,
        range: &Range<usize>,
        writer: Option<&CommandRef>,
        error_deps: &ErrorDeps,
    ) {
        // The whole range now has one history, so its first segment absorbs the others.
        let indices = self.isolate(range);
        if indices.len() > 1 {
            self.segments.drain(indices.start + 1..indices.end);
        }

        let segment = &mut self.segments[indices.start];
        segment.range = range.clone();
        segment.last_write = writer.cloned();
        segment.error_deps.clone_from(error_deps);
        segment.reads.clear();
    }

    /// Marks the bytes in `range` as invalid, as far as `writer` is still their last.
    pub fn invalidate(&mut self, range: &Range<usize>, writer: &CommandRef, failure: &ErrorDeps) {
        let is_writer = |last: &CommandRef| {
            last.point.stream == writer.point.stream && last.point.sequence == writer.point.sequence
        };
        let indices = self.isolate(range);
        for segment in &mut self.segments[indices] {
            if segment.last_write.as_ref().is_some_and(is_writer) {
                segment.error_deps = failure.clone();
            }
        }
    }

    /// Splits segments at the ends of `range`, and returns the indices of those inside it.
    #[inline]
    fn isolate(&mut self, range: &Range<usize>) -> Range<usize> {
        if self.segments[0].range == *range {
            return 0..1;
        }
        let first = self.split_at(range.start);
        let end = self.split_at(range.end);
        first..end
    }

    /// Makes a segment start at `offset`, and returns its index.
    fn split_at(&mut self, offset: usize) -> usize {
        let segments = &mut self.segments;
        let index = segments.partition_point(|segment| segment.range.end <= offset);
        if index == segments.len() || segments[index].range.start >= offset {
            return index;
        }

        let mut rest = segments[index].clone();
        rest.range.start = offset;
        segments[index].range.end = offset;
        segments.insert(index + 1, rest);
        index + 1
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const STREAMS: usize = 3;
    const SIZE_BYTES: usize = 32;

    #[derive(Debug)]
    struct Step {
        stream: usize,
        range: Range<usize>,
        mode: AccessMode,
    }

    fn step() -> impl Strategy<Value = Step> {
        let mode = prop_oneof![Just(AccessMode::Read), Just(AccessMode::Write)];
        (0..STREAMS, 0..24_usize, 1..9_usize, mode).prop_map(|(stream, start, len, mode)| Step {
            stream,
            range: start..start + len,
            mode,
        })
    }

    /// The model: the sequence numbers of the commands that last touched one byte.
    #[derive(Clone, Copy, Default)]
    struct Byte {
        write: Option<u64>,
        reads: [Option<u64>; STREAMS],
    }

    fn conflicts_in_history(history: &History, step: &Step) -> BTreeSet<u64> {
        history
            .overlapping(&step.range)
            .iter()
            .flat_map(|segment| segment.conflicts(step.mode))
            .map(|conflict| conflict.command.point.sequence)
            .collect()
    }

    fn conflicts_in_model(bytes: &[Byte], step: &Step) -> BTreeSet<u64> {
        let mut conflicts = BTreeSet::new();
        for byte in &bytes[step.range.clone()] {
            conflicts.extend(byte.write);
            if step.mode.writes() {
                conflicts.extend(byte.reads.iter().flatten());
            }
        }
        conflicts
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn conflicts_equal_those_of_a_table_of_bytes(steps in vec(step(), 1..40)) {
            let mut history = History::new(SIZE_BYTES);
            let mut bytes = [Byte::default(); SIZE_BYTES];
            for (sequence, step) in (1_u64..).zip(steps) {
                let expected = conflicts_in_model(&bytes, &step);
                prop_assert_eq!(conflicts_in_history(&history, &step), expected);

                let point = SyncPoint { stream: step.stream, sequence, upstream: None };
                let command = CommandRef { point, label: "" };
                if step.mode.writes() {
                    history.record_write(&step.range, Some(&command), &ErrorDeps::default());
                    bytes[step.range].fill(Byte { write: Some(sequence), ..Byte::default() });
                } else {
                    history.record_read(&step.range, &command);
                    for byte in &mut bytes[step.range] {
                        byte.reads[step.stream] = Some(sequence);
                    }
                }
            }
        }
    }
}
