//! Finding memory for one buffer: in a hole, in a new slab, or in a hole that is about to be free.

use std::cmp::Reverse;

use super::allocator::Allocator;
use super::arena::{ArenaKind, Piece};
use super::error::OutOfMemory;
use crate::backend::ALIGN_BYTES;
use crate::device::{DeviceShared, State, StateGuard};
use crate::options::ByteSize;
use crate::order::SyncPoints;
use crate::{Error, ErrorKind, Result};

/// The largest allocation of constant memory, which is what OpenCL promises.
pub(super) const MAX_CONSTANT_BYTES: usize = 64 << 10;

/// A new slab has an eighth of what its arena holds already, within these bounds, unless the buffer
/// needs more.
const GROWTH_DIVISOR: usize = 8;
const MIN_GROWTH_BYTES: usize = 1 << 20;
const MAX_GROWTH_BYTES: usize = 64 << 20;
/// A slab that is larger than its buffer takes at most a sixteenth of what the limit still allows,
/// so that one arena's spare memory does not make another run out.
const HEADROOM_DIVISOR: usize = 16;

pub(super) struct Request<'a> {
    shared: &'a DeviceShared,
    arena: ArenaKind,
    /// The stream that allocates, if one does. It may reuse memory in stream order.
    stream: Option<usize>,
    /// A multiple of [`ALIGN_BYTES`].
    size_bytes: usize,
    /// Why the backend gave no more.
    backend_error: Option<Error>,
}

impl<'a> Request<'a> {
    pub fn new(
        shared: &'a DeviceShared,
        arena: ArenaKind,
        stream: Option<usize>,
        size_bytes: usize,
    ) -> Self {
        Self {
            shared,
            arena,
            stream,
            size_bytes: size_bytes.next_multiple_of(ALIGN_BYTES),
            backend_error: None,
        }
    }

    /// Tries everything that needs no waiting for commands, cheapest first. A piece comes with the
    /// device's lock, under which it was taken.
    pub fn try_allocate(&mut self) -> Result<Option<(Piece, StateGuard<'a>)>> {
        if let Some(found) = self.try_holes()? {
            return Ok(Some(found));
        }

        // Commands may have finished since we last asked the device.
        self.shared.poll()?;
        let _growing = self.shared.slabs.lock_growth();
        if let Some(found) = self.try_holes()? {
            return Ok(Some(found));
        }

        if self.is_oversized()? {
            free_idle_slabs(self.shared, &[self.arena])?;
        }
        if let Some(found) = self.try_grow()? {
            return Ok(Some(found));
        }

        let state = self.shared.lock()?;
        // On a GPU, freeing waits for the whole device, which never ends behind a closed gate.
        let may_deadlock = self.shared.backend.info().is_accelerator && state.has_gated_stream();
        let competitors = state.allocator.competing_arenas(self.arena);
        drop(state);
        if !may_deadlock {
            free_idle_slabs(self.shared, competitors)?;
        }
        match self.try_grow()? {
            Some(found) => Ok(Some(found)),
            None => self.try_holes(),
        }
    }

    fn try_holes(&self) -> Result<Option<(Piece, StateGuard<'a>)>> {
        let mut state = self.shared.lock()?;
        Ok(self.take_from_hole(&mut state).map(|piece| (piece, state)))
    }

    /// As batches grow, the slabs of the smaller ones pile up.
    fn is_oversized(&self) -> Result<bool> {
        let state = self.shared.lock()?;
        let arena = state.allocator.arena(self.arena);
        Ok(arena.reserved_bytes > 2 * arena.peak_bytes + MIN_GROWTH_BYTES && state.is_idle())
    }

    fn take_from_hole(&self, state: &mut State) -> Option<Piece> {
        let stream_tail = self.stream.map(|stream| &state.timelines[stream].tail);
        let arena = state.allocator.arena_mut(self.arena);
        arena.take(self.size_bytes, &state.finished, stream_tail)
    }

    /// Adds a slab and takes the piece from it, if the limits and the backend allow that.
    fn try_grow(&mut self) -> Result<Option<(Piece, StateGuard<'a>)>> {
        let state = self.shared.lock()?;
        let allocator = &state.allocator;
        let headroom_bytes = allocator.headroom_bytes(allocator.tightest_limit(self.arena));
        if self.size_bytes > headroom_bytes {
            return Ok(None);
        }
        let preferred_bytes = self.preferred_slab_bytes(allocator, headroom_bytes);
        drop(state);

        for slab_bytes in [preferred_bytes, self.size_bytes] {
            let allocation = match self.shared.slabs.allocate(self.arena.space(), slab_bytes) {
                Ok(allocation) => allocation,
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                    self.backend_error = Some(error);
                    continue;
                }
                Err(error) => return Err(error),
            };
            let size = ByteSize(slab_bytes as u64);
            tracing::debug!("the {} arena grows by {size}", self.arena.name());

            let mut state = self.shared.lock()?;
            state.allocator.system_allocations += 1;
            let arena = state.allocator.arena_mut(self.arena);
            arena.add_slab(allocation, slab_bytes);
            return Ok(self.take_from_hole(&mut state).map(|piece| (piece, state)));
        }
        Ok(None)
    }

    /// The size of a slab that has room for later buffers too.
    fn preferred_slab_bytes(&self, allocator: &Allocator, headroom_bytes: usize) -> usize {
        let growth_bytes = if self.arena == ArenaKind::Constant {
            MAX_CONSTANT_BYTES
        } else {
            let reserved_bytes = allocator.arena(self.arena).reserved_bytes;
            (reserved_bytes / GROWTH_DIVISOR).clamp(MIN_GROWTH_BYTES, MAX_GROWTH_BYTES)
        };
        let allowed_bytes = growth_bytes.min(headroom_bytes / HEADROOM_DIVISOR);
        let aligned_bytes = allowed_bytes / ALIGN_BYTES * ALIGN_BYTES;
        aligned_bytes.max(self.size_bytes)
    }

    /// The commands whose end may free enough memory.
    pub fn points_to_await(&self, state: &State) -> SyncPoints {
        let mut points = SyncPoints::default();
        for &kind in state.allocator.competing_arenas(self.arena) {
            for point in state.allocator.arena(kind).pending_uses() {
                if state.is_worth_awaiting(point) {
                    points.insert(point);
                }
            }
        }
        points
    }

    #[cold]
    pub fn out_of_memory(self, buffer: &str, allocator: &Allocator) -> OutOfMemory {
        let limit = allocator.tightest_limit(self.arena);
        let arenas = ArenaKind::under(limit);

        let mut holders = allocator.report().buffers;
        holders.retain(|holder| {
            holder.used_bytes > 0 && arenas.iter().any(|kind| kind.name() == holder.arena)
        });
        holders.sort_by_key(|holder| Reverse(holder.used_bytes));

        OutOfMemory {
            buffer: buffer.to_owned(),
            is_host_buffer: self.arena == ArenaKind::Host,
            needed_bytes: self.size_bytes,
            used_bytes: allocator.used_bytes(limit),
            reserved_bytes: allocator.reserved_bytes(limit),
            limit,
            limit_bytes: allocator.limit_bytes(limit),
            holders,
            source: self.backend_error,
        }
    }
}

/// Gives back the slabs of these arenas that no buffer or command uses.
pub(super) fn free_idle_slabs(shared: &DeviceShared, kinds: &[ArenaKind]) -> Result<()> {
    let mut idle = Vec::new();
    {
        let state = &mut *shared.lock()?;
        for &kind in kinds {
            let arena = state.allocator.arena_mut(kind);
            idle.extend(arena.take_idle_slabs(&state.finished));
        }
    }
    // SAFETY: the slabs are this device's, hold no buffer, and their uses have finished.
    unsafe { shared.slabs.free(idle) };
    Ok(())
}
