//! A device's arenas with their limits, its table of live blocks, and who holds how much.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use super::arena::{Arena, ArenaKind, Piece};
use super::block::{Block, Source};
use super::error::MemoryLimit;
use super::import::Owner;
use super::report::{ArenaUse, BufferUse, MemoryReport};
use super::slabs::FreedSlab;
use crate::backend::{DeviceInfo, host_memory_bytes};
use crate::options::{self, Limit};
use crate::order::{SyncPoints, VectorClock};

/// Past this many names in one arena, the report forgets those that hold nothing.
const MAX_NAMES: usize = 4096;

/// The use of the buffers of one name in one arena.
#[derive(Debug, Default)]
struct NameStats {
    used_bytes: usize,
    peak_bytes: usize,
    allocations: u64,
}

/// Imported memory that has no handles any more.
struct RetiredImport {
    owner: Owner,
    /// The commands that may still use it.
    pending: SyncPoints,
}

pub(crate) struct Allocator {
    /// Indexed by [`ArenaKind`], as `stats` is.
    arenas: [Arena; ArenaKind::ALL.len()],
    stats: [HashMap<Arc<str>, NameStats>; ArenaKind::ALL.len()],
    /// A block is known by its index here.
    blocks: Vec<Block>,
    /// The indices in `blocks` that no buffer has.
    vacant: Vec<usize>,
    retired: Vec<RetiredImport>,
    device_limit_bytes: usize,
    host_limit_bytes: usize,
    /// The most that all arenas take together, on a device whose memory is the host's.
    process_limit_bytes: Option<usize>,
    peak_bytes: usize,
    pub(super) system_allocations: u64,
}

impl Allocator {
    pub fn new(options: &options::Memory, device: &DeviceInfo) -> Self {
        let device_limit_bytes = match options.device {
            Limit::Bytes(bytes) => bytes,
            Limit::Auto => device.memory_bytes,
        };
        let host_limit_bytes = match options.host {
            Limit::Bytes(bytes) => bytes,
            Limit::Auto => host_memory_bytes(),
        };
        let saturate = |bytes: u64| usize::try_from(bytes).unwrap_or(usize::MAX);
        Self {
            arenas: Default::default(),
            stats: Default::default(),
            blocks: Vec::new(),
            vacant: Vec::new(),
            retired: Vec::new(),
            device_limit_bytes: saturate(device_limit_bytes),
            host_limit_bytes: saturate(host_limit_bytes),
            process_limit_bytes: device.is_cpu_device.then(|| saturate(device.memory_bytes)),
            peak_bytes: 0,
            system_allocations: 0,
        }
    }

    #[inline]
    pub fn block(&self, id: usize) -> &Block {
        &self.blocks[id]
    }

    #[inline]
    pub fn block_mut(&mut self, id: usize) -> &mut Block {
        &mut self.blocks[id]
    }

    pub(super) fn arena(&self, kind: ArenaKind) -> &Arena {
        &self.arenas[kind as usize]
    }

    pub(super) fn arena_mut(&mut self, kind: ArenaKind) -> &mut Arena {
        &mut self.arenas[kind as usize]
    }

    pub(super) fn limit_bytes(&self, limit: MemoryLimit) -> usize {
        match limit {
            MemoryLimit::Device => self.device_limit_bytes,
            MemoryLimit::Host => self.host_limit_bytes,
            MemoryLimit::Process => self.process_limit_bytes.unwrap_or(usize::MAX),
        }
    }

    /// What the arenas under `limit` have handed out.
    pub(super) fn used_bytes(&self, limit: MemoryLimit) -> usize {
        let kinds = ArenaKind::under(limit).iter();
        kinds.map(|&kind| self.arena(kind).used_bytes).sum()
    }

    /// What the arenas under `limit` have taken from the backend.
    pub(super) fn reserved_bytes(&self, limit: MemoryLimit) -> usize {
        let kinds = ArenaKind::under(limit).iter();
        kinds.map(|&kind| self.arena(kind).reserved_bytes).sum()
    }

    /// How much more the arenas under `limit` may reserve.
    pub(super) fn headroom_bytes(&self, limit: MemoryLimit) -> usize {
        self.limit_bytes(limit)
            .saturating_sub(self.reserved_bytes(limit))
    }

    /// The limit that leaves an arena the least headroom.
    pub(super) fn tightest_limit(&self, kind: ArenaKind) -> MemoryLimit {
        let own = kind.limit();
        if self.process_limit_bytes.is_some()
            && self.headroom_bytes(MemoryLimit::Process) <= self.headroom_bytes(own)
        {
            MemoryLimit::Process
        } else {
            own
        }
    }

    /// The arenas whose memory, once freed, may let this one grow. It is among them itself.
    pub(super) fn competing_arenas(&self, kind: ArenaKind) -> &'static [ArenaKind] {
        match self.process_limit_bytes {
            Some(_) => ArenaKind::under(MemoryLimit::Process),
            None => ArenaKind::under(kind.limit()),
        }
    }

    /// Makes a block of a piece that was just taken from an arena, and returns its index.
    pub(super) fn insert(&mut self, name: &str, arena: ArenaKind, piece: Piece) -> usize {
        let name = self.count_allocation(name, arena, piece.size_bytes);
        self.insert_block(name, Source::Arena(arena), piece)
    }

    pub(super) fn insert_block(&mut self, name: Arc<str>, source: Source, piece: Piece) -> usize {
        match self.vacant.pop() {
            Some(id) => {
                self.blocks[id].reuse(name, source, piece);
                id
            }
            None => {
                self.blocks.push(Block::new(name, source, piece));
                self.blocks.len() - 1
            }
        }
    }

    /// Updates the statistics, and returns their copy of `name`, which all its buffers share.
    fn count_allocation(&mut self, name: &str, arena: ArenaKind, size_bytes: usize) -> Arc<str> {
        let by_name = &mut self.stats[arena as usize];
        let name = match by_name.get_key_value(name) {
            Some((name, _)) => name.clone(),
            None => {
                if by_name.len() >= MAX_NAMES {
                    by_name.retain(|_, stats| stats.used_bytes > 0);
                }
                Arc::from(name)
            }
        };

        let stats = by_name.entry(name.clone()).or_default();
        stats.used_bytes += size_bytes;
        stats.peak_bytes = stats.peak_bytes.max(stats.used_bytes);
        stats.allocations += 1;

        let total_bytes = self.arenas.iter().map(|arena| arena.used_bytes).sum();
        self.peak_bytes = self.peak_bytes.max(total_bytes);
        name
    }

    /// Gives a block's memory back to its arena, which reuses it only after the block's last uses.
    pub(super) fn release(&mut self, id: usize, finished: &VectorClock) {
        let block = &mut self.blocks[id];
        let Source::Arena(arena) = block.source else {
            return;
        };
        let Some(piece) = block.take_memory(finished) else {
            return;
        };
        if let Some(stats) = self.stats[arena as usize].get_mut(&block.name) {
            stats.used_bytes -= piece.size_bytes;
        }
        self.arenas[arena as usize].give_back(piece);
    }

    /// Forgets a block whose last handle is gone.
    pub fn remove(&mut self, id: usize, finished: &VectorClock) {
        self.release(id, finished);
        self.vacant.push(id);
    }

    /// Forgets an imported block whose last handle is gone, and keeps its owner until the block's
    /// last uses have finished.
    pub fn retire(&mut self, id: usize, owner: Owner, finished: &VectorClock) {
        let piece = self.blocks[id].take_memory(finished);
        let pending = piece.map(|piece| piece.pending).unwrap_or_default();
        self.retired.push(RetiredImport { owner, pending });
        self.vacant.push(id);
    }

    #[inline]
    pub fn has_retired_imports(&self) -> bool {
        !self.retired.is_empty()
    }

    /// The owners of the retired imports that no command uses any more. Dropping one runs user code.
    pub fn take_unused_owners(&mut self, finished: &VectorClock) -> Vec<Owner> {
        let is_unused =
            |import: &mut RetiredImport| import.pending.iter().all(|point| finished.covers(point));
        let unused = self.retired.extract_if(.., is_unused);
        unused.map(|import| import.owner).collect()
    }

    pub fn take_all_slabs(&mut self) -> Vec<FreedSlab> {
        self.arenas
            .iter_mut()
            .flat_map(Arena::take_all_slabs)
            .collect()
    }

    pub(super) fn report(&self) -> MemoryReport {
        let mut arenas = Vec::new();
        let mut buffers = Vec::new();
        for kind in ArenaKind::ALL {
            let arena = self.arena(kind);
            arenas.push(ArenaUse {
                name: kind.name(),
                used_bytes: arena.used_bytes,
                peak_bytes: arena.peak_bytes,
                reserved_bytes: arena.reserved_bytes,
                limit_bytes: self.limit_bytes(kind.limit()),
            });
            for (name, stats) in &self.stats[kind as usize] {
                buffers.push(BufferUse {
                    name: name.to_string(),
                    arena: kind.name(),
                    used_bytes: stats.used_bytes,
                    peak_bytes: stats.peak_bytes,
                    allocations: stats.allocations,
                });
            }
        }
        buffers.sort_by_cached_key(|buffer| {
            (
                Reverse(buffer.peak_bytes),
                buffer.name.clone(),
                buffer.arena,
            )
        });

        MemoryReport {
            peak_bytes: self.peak_bytes,
            reserved_bytes: arenas.iter().map(|arena| arena.reserved_bytes).sum(),
            system_allocations: self.system_allocations,
            arenas,
            buffers,
        }
    }
}
