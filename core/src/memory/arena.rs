//! An arena: large slabs from the backend, handed out in pieces.
//!
//! A freed piece is a hole that remembers the commands that may still use it. It serves only those who come after them.

use std::thread::ThreadId;

use crate::backend::{Allocation, Region};
use crate::order::{Clock, Point, Points};

/// Holes up to this size are merged even while in use, so that many small writes do not leave as many holes.
const SMALL_HOLE_BYTES: usize = 64 << 10;

#[derive(Debug)]
struct Hole {
    offset_bytes: usize,
    size_bytes: usize,
    /// The last use on each stream, unless it is known to have finished.
    pending: Points,
}

impl Hole {
    fn end_bytes(&self) -> usize {
        self.offset_bytes + self.size_bytes
    }

    fn streams(&self) -> impl Iterator<Item = usize> {
        self.pending.iter().map(|point| point.stream)
    }

    fn absorb(&mut self, next: &Self) {
        self.size_bytes += next.size_bytes;
        next.pending
            .iter()
            .for_each(|point| Point::keep_latest(&mut self.pending, point));
    }
}

#[derive(Debug)]
struct Slab {
    allocation: Allocation,
    size_bytes: usize,
    /// In the order of their offsets.
    holes: Vec<Hole>,
    /// The thread that took from it last.
    regular: Option<ThreadId>,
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
        self.reserved_bytes += size_bytes;
        self.slabs.push(Slab {
            allocation,
            size_bytes,
            holes: vec![Hole {
                offset_bytes: 0,
                size_bytes,
                pending: Points::new(),
            }],
            regular: None,
        });
    }

    /// Takes the start of the smallest run of holes that is large enough and whose pending uses are all `behind` us.
    /// Gives those uses too.
    pub fn take(
        &mut self,
        size_bytes: usize,
        finished: &Clock,
        behind: impl Fn(&Point) -> bool,
    ) -> Option<(Region, Points)> {
        // A thread's own slabs come first: their holes are in its cache, and the others' stay in theirs.
        let thread = Some(std::thread::current().id());
        let mut search = |is_own: bool| {
            let slabs = self.slabs.iter_mut().enumerate();
            (slabs.filter(|(_, slab)| {
                slab.size_bytes >= size_bytes && (slab.regular == thread) == is_own
            }))
            .filter_map(|(index, slab)| {
                Some((slab.best_run(size_bytes, finished, &behind)?, index))
            })
            .min_by_key(|&((run_bytes, _), _)| run_bytes)
        };
        let ((_, first), slab_index) = search(true).or_else(|| search(false))?;
        let Slab {
            allocation,
            holes,
            regular,
            ..
        } = &mut self.slabs[slab_index];
        *regular = thread;
        let region = Region {
            allocation: *allocation,
            offset_bytes: holes[first].offset_bytes,
        };
        let (mut pending, mut left_bytes) = (Points::new(), size_bytes);
        while left_bytes > 0 {
            let hole = &mut holes[first];
            hole.pending
                .iter()
                .for_each(|point| Point::keep_latest(&mut pending, point));
            let taken_bytes = hole.size_bytes.min(left_bytes);
            left_bytes -= taken_bytes;
            hole.offset_bytes += taken_bytes;
            hole.size_bytes -= taken_bytes;
            if hole.size_bytes == 0 {
                holes.remove(first);
            }
        }
        self.used_bytes += size_bytes;
        self.peak_bytes = self.peak_bytes.max(self.used_bytes);
        Some((region, pending))
    }

    pub fn give_back(&mut self, region: Region, size_bytes: usize, pending: Points) {
        let Some(slab) = self
            .slabs
            .iter_mut()
            .find(|slab| slab.allocation == region.allocation)
        else {
            return;
        };
        self.used_bytes -= size_bytes;
        let hole = Hole {
            offset_bytes: region.offset_bytes,
            size_bytes,
            pending,
        };
        let index = slab
            .holes
            .partition_point(|other| other.offset_bytes < hole.offset_bytes);
        match slab.holes[..index].last_mut() {
            Some(before)
                if before.end_bytes() == hole.offset_bytes
                    && before.size_bytes + size_bytes <= SMALL_HOLE_BYTES
                    && before.streams().eq(hole.streams()) =>
            {
                before.absorb(&hole);
            }
            _ => slab.holes.insert(index, hole),
        }
    }

    /// The uses that keep holes from being free for all.
    pub fn pending(&self) -> impl Iterator<Item = &Point> {
        self.slabs
            .iter()
            .flat_map(|slab| &slab.holes)
            .flat_map(|hole| &hole.pending)
    }

    /// Takes out the slabs that nothing uses any more.
    pub fn remove_idle_slabs(&mut self, finished: &Clock) -> Vec<(Allocation, usize)> {
        self.remove_slabs(|slab| {
            slab.tidy(finished);
            matches!(slab.holes.as_slice(), [hole] if hole.size_bytes == slab.size_bytes && hole.pending.is_empty())
        })
    }

    pub fn remove_all_slabs(&mut self) -> Vec<(Allocation, usize)> {
        self.remove_slabs(|_| true)
    }

    fn remove_slabs(&mut self, which: impl FnMut(&mut Slab) -> bool) -> Vec<(Allocation, usize)> {
        let removed: Vec<_> = self
            .slabs
            .extract_if(.., which)
            .map(|slab| (slab.allocation, slab.size_bytes))
            .collect();
        self.reserved_bytes -= removed
            .iter()
            .map(|(_, size_bytes)| size_bytes)
            .sum::<usize>();
        removed
    }
}

impl Slab {
    /// The size and the first hole of the smallest run that will do.
    fn best_run(
        &mut self,
        size_bytes: usize,
        finished: &Clock,
        behind: impl Fn(&Point) -> bool,
    ) -> Option<(usize, usize)> {
        self.tidy(finished);
        let is_usable = |hole: &Hole| hole.pending.iter().all(&behind);
        let (mut best, mut first) = (None, 0);
        for run in self
            .holes
            .chunk_by(|a, b| a.end_bytes() == b.offset_bytes && is_usable(a) && is_usable(b))
        {
            let run_bytes = run.iter().map(|hole| hole.size_bytes).sum();
            if is_usable(&run[0])
                && run_bytes >= size_bytes
                && best.is_none_or(|(bytes, _)| run_bytes < bytes)
            {
                best = Some((run_bytes, first));
            }
            first += run.len();
        }
        best
    }

    /// Forgets the uses that have finished, and merges the neighbours that this frees.
    fn tidy(&mut self, finished: &Clock) {
        // Looking first keeps the holes that do not change in every thread's cache.
        for hole in self
            .holes
            .iter_mut()
            .filter(|hole| hole.pending.iter().any(|point| finished.covers(point)))
        {
            hole.pending.retain(|point| !finished.covers(point));
        }
        let merges = |hole: &Hole, next: &Hole| {
            hole.end_bytes() == next.offset_bytes
                && hole.pending.is_empty()
                && next.pending.is_empty()
        };
        if self.holes.windows(2).any(|pair| merges(&pair[0], &pair[1])) {
            self.holes
                .dedup_by(|next, hole| merges(hole, next).then(|| hole.absorb(next)).is_some());
        }
    }
}
