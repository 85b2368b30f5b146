//! An arena: large slabs from the backend, handed out in pieces.
//!
//! A freed piece is a *hole*, which remembers the commands that may still use it. It is reused only
//! once those have finished, or on a stream that is already ordered after them.

use std::thread::ThreadId;

use super::error::MemoryLimit;
use super::slabs::FreedSlab;
use crate::backend::{Allocation, Region, Space};
use crate::order::{SyncPoint, SyncPoints, VectorClock};

/// Holes up to this size are merged even while in use, so that many small writes do not leave as
/// many holes.
const SMALL_HOLE_BYTES: usize = 64 << 10;

/// Which of a device's arenas a buffer comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ArenaKind {
    /// Kept apart, so that a long-lived buffer never fragments the memory of the batches.
    LongLived,
    PerBatch,
    Constant,
    Host,
}

impl ArenaKind {
    pub const ALL: [Self; 4] = [Self::LongLived, Self::PerBatch, Self::Constant, Self::Host];

    /// The arenas that count against `limit`.
    pub fn under(limit: MemoryLimit) -> &'static [Self] {
        match limit {
            MemoryLimit::Device => &[Self::LongLived, Self::PerBatch, Self::Constant],
            MemoryLimit::Host => &[Self::Host],
            MemoryLimit::Process => &Self::ALL,
        }
    }

    /// The configured limit that it counts against.
    pub fn limit(self) -> MemoryLimit {
        match self {
            Self::LongLived | Self::PerBatch | Self::Constant => MemoryLimit::Device,
            Self::Host => MemoryLimit::Host,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::LongLived => "long-lived",
            Self::PerBatch => "per-batch",
            Self::Constant => "constant",
            Self::Host => "host",
        }
    }

    pub fn space(self) -> Space {
        match self {
            Self::LongLived | Self::PerBatch => Space::Device,
            Self::Constant => Space::Constant,
            Self::Host => Space::Host,
        }
    }
}

/// Memory on its way out of an arena, or back into it.
pub(super) struct Piece {
    pub region: Region,
    pub size_bytes: usize,
    /// The commands that may still use it.
    pub pending: SyncPoints,
}

#[derive(Debug, Default)]
pub(super) struct Arena {
    slabs: Vec<Slab>,
    pub used_bytes: usize,
    pub peak_bytes: usize,
    pub reserved_bytes: usize,
}

impl Arena {
    pub fn add_slab(&mut self, allocation: Allocation, size_bytes: usize) {
        let whole = Hole {
            offset_bytes: 0,
            size_bytes,
            pending: SyncPoints::default(),
        };
        self.slabs.push(Slab {
            allocation,
            size_bytes,
            holes: vec![whole],
            last_thread: None,
        });
        self.reserved_bytes += size_bytes;
    }

    /// Takes a piece from the best-fitting run of holes.
    ///
    /// A hole qualifies if each of its uses has `finished` or comes before `stream_tail`, the end
    /// of the stream that allocates.
    pub fn take(
        &mut self,
        size_bytes: usize,
        finished: &VectorClock,
        stream_tail: Option<&SyncPoint>,
    ) -> Option<Piece> {
        let thread = Some(std::thread::current().id());
        let search = Search {
            size_bytes,
            finished,
            stream_tail,
        };

        // A thread's own slabs come first: their holes are in its cache, and those of the other
        // slabs stay in the caches of their threads.
        let (slab_index, run) = self
            .best_fit(&search, |slab| slab.last_thread == thread)
            .or_else(|| self.best_fit(&search, |slab| slab.last_thread != thread))?;

        let slab = &mut self.slabs[slab_index];
        slab.last_thread = thread;
        let piece = slab.take(run.first_hole, size_bytes);
        self.used_bytes += size_bytes;
        self.peak_bytes = self.peak_bytes.max(self.used_bytes);
        Some(piece)
    }

    /// The smallest run that will do in the slabs that are candidates, with its slab's index.
    fn best_fit(
        &mut self,
        search: &Search<'_>,
        is_candidate: impl Fn(&Slab) -> bool,
    ) -> Option<(usize, Run)> {
        self.slabs
            .iter_mut()
            .enumerate()
            .filter(|(_, slab)| slab.size_bytes >= search.size_bytes && is_candidate(slab))
            .filter_map(|(index, slab)| Some((index, slab.best_fit(search)?)))
            .min_by_key(|(_, run)| run.size_bytes)
    }

    pub fn give_back(&mut self, piece: Piece) {
        let allocation = piece.region.allocation;
        let Some(slab) = self
            .slabs
            .iter_mut()
            .find(|slab| slab.allocation == allocation)
        else {
            return;
        };
        self.used_bytes -= piece.size_bytes;
        slab.insert_hole(Hole {
            offset_bytes: piece.region.offset_bytes,
            size_bytes: piece.size_bytes,
            pending: piece.pending,
        });
    }

    /// The uses that keep holes from being free for every stream.
    pub fn pending_uses(&self) -> impl Iterator<Item = &SyncPoint> {
        self.slabs
            .iter()
            .flat_map(|slab| &slab.holes)
            .flat_map(|hole| hole.pending.iter())
    }

    /// Gives up the slabs that no buffer and no unfinished command uses.
    pub fn take_idle_slabs(&mut self, finished: &VectorClock) -> Vec<FreedSlab> {
        for slab in &mut self.slabs {
            slab.coalesce(finished);
        }
        self.take_slabs(Slab::is_idle)
    }

    pub fn take_all_slabs(&mut self) -> Vec<FreedSlab> {
        self.take_slabs(|_| true)
    }

    fn take_slabs(&mut self, is_wanted: impl Fn(&Slab) -> bool) -> Vec<FreedSlab> {
        let mut freed = Vec::new();
        for slab in self.slabs.extract_if(.., |slab| is_wanted(slab)) {
            self.reserved_bytes -= slab.size_bytes;
            freed.push(FreedSlab {
                allocation: slab.allocation,
                size_bytes: slab.size_bytes,
            });
        }
        freed
    }
}

/// What [`Arena::take`] looks for.
struct Search<'a> {
    size_bytes: usize,
    finished: &'a VectorClock,
    stream_tail: Option<&'a SyncPoint>,
}

impl Search<'_> {
    /// Whether the allocating stream comes after every use that the hole still remembers.
    fn can_use(&self, hole: &Hole) -> bool {
        let is_ordered = |point| self.stream_tail.is_some_and(|tail| tail.covers(point));
        hole.pending.iter().all(is_ordered)
    }
}

/// Holes that touch each other, and can all be used.
#[derive(Clone, Copy)]
struct Run {
    /// An index in the slab's holes.
    first_hole: usize,
    size_bytes: usize,
}

/// One allocation from the backend.
#[derive(Debug)]
struct Slab {
    allocation: Allocation,
    size_bytes: usize,
    /// In the order of their offsets.
    holes: Vec<Hole>,
    /// The thread that took from it last.
    last_thread: Option<ThreadId>,
}

impl Slab {
    /// The smallest run that will do.
    fn best_fit(&mut self, search: &Search<'_>) -> Option<Run> {
        self.coalesce(search.finished);

        let is_same_run = |hole: &Hole, next: &Hole| {
            hole.touches(next) && search.can_use(hole) && search.can_use(next)
        };
        let mut best: Option<Run> = None;
        let mut first_hole = 0;
        for holes in self.holes.chunk_by(is_same_run) {
            let size_bytes = holes.iter().map(|hole| hole.size_bytes).sum();
            // A hole that cannot be used is a chunk by itself.
            let fits = size_bytes >= search.size_bytes && search.can_use(&holes[0]);
            if fits && best.is_none_or(|best| size_bytes < best.size_bytes) {
                best = Some(Run {
                    first_hole,
                    size_bytes,
                });
            }
            first_hole += holes.len();
        }
        best
    }

    /// Cuts a piece from the start of a run that is large enough.
    fn take(&mut self, first_hole: usize, size_bytes: usize) -> Piece {
        let offset_bytes = self.holes[first_hole].offset_bytes;
        let mut pending = SyncPoints::default();
        let mut missing_bytes = size_bytes;
        while missing_bytes > 0 {
            let hole = &mut self.holes[first_hole];
            pending.insert_all(&hole.pending);

            let taken_bytes = hole.size_bytes.min(missing_bytes);
            missing_bytes -= taken_bytes;
            hole.offset_bytes += taken_bytes;
            hole.size_bytes -= taken_bytes;
            if hole.size_bytes == 0 {
                self.holes.remove(first_hole);
            }
        }
        Piece {
            region: Region::start_of(self.allocation).skip(offset_bytes),
            size_bytes,
            pending,
        }
    }

    fn insert_hole(&mut self, hole: Hole) {
        let index = self
            .holes
            .partition_point(|other| other.offset_bytes < hole.offset_bytes);
        if let Some(before) = self.holes[..index].last_mut()
            && before.touches(&hole)
            && before.size_bytes + hole.size_bytes <= SMALL_HOLE_BYTES
            && before.streams().eq(hole.streams())
        {
            before.absorb(&hole);
        } else {
            self.holes.insert(index, hole);
        }
    }

    /// Forgets the uses that have finished, and merges the neighbours that are then both free.
    ///
    /// Each step reads before it writes, so that holes which do not change stay in every thread's
    /// cache.
    fn coalesce(&mut self, finished: &VectorClock) {
        for hole in &mut self.holes {
            if hole.pending.iter().any(|point| finished.covers(point)) {
                hole.pending.retain(|point| !finished.covers(point));
            }
        }

        let can_merge =
            |hole: &Hole, next: &Hole| hole.touches(next) && hole.is_free() && next.is_free();
        if self
            .holes
            .windows(2)
            .any(|pair| can_merge(&pair[0], &pair[1]))
        {
            self.holes.dedup_by(|next, hole| {
                let merges = can_merge(hole, next);
                if merges {
                    hole.absorb(next);
                }
                merges
            });
        }
    }

    /// Whether the whole slab is one free hole.
    fn is_idle(&self) -> bool {
        matches!(&self.holes[..], [hole] if hole.size_bytes == self.size_bytes && hole.is_free())
    }
}

/// A range of a slab that no buffer has.
#[derive(Debug)]
struct Hole {
    offset_bytes: usize,
    size_bytes: usize,
    /// The last use on each stream, unless it is known to have finished.
    pending: SyncPoints,
}

impl Hole {
    /// Whether `next` starts where this one ends.
    fn touches(&self, next: &Self) -> bool {
        self.offset_bytes + self.size_bytes == next.offset_bytes
    }

    /// Whether no command may still use it.
    fn is_free(&self) -> bool {
        self.pending.is_empty()
    }

    fn streams(&self) -> impl Iterator<Item = usize> {
        self.pending.iter().map(|point| point.stream)
    }

    fn absorb(&mut self, next: &Self) {
        self.size_bytes += next.size_bytes;
        self.pending.insert_all(&next.pending);
    }
}
