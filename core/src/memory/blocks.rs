//! The table of live buffers, with the arenas and the accounts of who holds how much.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::arena::Arena;
use super::{ArenaUse, BufferUse, MemoryReport};
use crate::backend::{DeviceBackend, DeviceInfo, Region, Space, host_memory_bytes};
use crate::options::{self, Limit};
use crate::order::{Clock, History, Mode, Point, Points};
use crate::stream::Access;
use crate::{Result, bail};

/// Past this many names, the report forgets those that hold nothing.
const MAX_NAMES: usize = 4096;

/// Which arena a buffer comes from. Long-lived buffers have their own, so that they never split a batch's room.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pool {
    Lasting,
    Batch,
    Constant,
    Host,
}

impl Pool {
    pub(super) const ALL: [Self; 4] = [Self::Lasting, Self::Batch, Self::Constant, Self::Host];

    pub(super) fn name(self) -> &'static str {
        ["long-lived", "per-batch", "constant", "host"][self as usize]
    }

    pub(super) fn space(self) -> Space {
        [Space::Device, Space::Device, Space::Constant, Space::Host][self as usize]
    }

    /// The pools that share a limit with this one.
    pub(super) fn family(self) -> &'static [Self] {
        if self == Self::Host {
            &Self::ALL[3..]
        } else {
            &Self::ALL[..3]
        }
    }
}

/// The memory of one buffer and its slices.
#[derive(Debug)]
pub(crate) struct Block {
    pub name: Arc<str>,
    pool: Pool,
    /// `None` once the buffer's scratch frame has ended.
    region: Option<Region>,
    size_bytes: usize,
    pub history: History,
    /// Commands on the memory's earlier tenants, which come before any on this one.
    pub inherited: Points,
    /// The ranges that the host holds as slices.
    pub borrows: Vec<(Range<usize>, Mode)>,
}

impl Block {
    #[inline]
    pub fn check_access(&self, access: &Access, label: &str) -> Result<()> {
        if self.region.is_none() {
            bail!(
                InvalidArgument,
                "`{label}` uses buffer `{}` after the end of its scratch frame",
                self.name
            );
        }
        let conflicts = |(range, mode): &(Range<usize>, Mode)| {
            (mode.writes() || access.mode.writes())
                && range.start < access.range.end
                && access.range.start < range.end
        };
        if self.borrows.iter().any(conflicts) {
            bail!(
                InvalidArgument,
                "`{label}` uses buffer `{}`, which the host has borrowed; drop that guard first",
                self.name
            );
        }
        Ok(())
    }
}

#[derive(Debug, Default)]
struct Account {
    used_bytes: usize,
    peak_bytes: usize,
    allocations: u64,
}

#[derive(Debug)]
pub(crate) struct Memory {
    pub(super) arenas: [Arena; 4],
    accounts: [HashMap<Arc<str>, Account>; 4],
    blocks: Vec<Block>,
    vacant: Vec<usize>,
    device_limit_bytes: usize,
    host_limit_bytes: usize,
    peak_bytes: usize,
    pub(super) system_allocations: u64,
}

impl Memory {
    pub fn new(options: &options::Memory, device: &DeviceInfo) -> Self {
        let bytes = |limit, all: &dyn Fn() -> u64| {
            usize::try_from(if let Limit::Bytes(bytes) = limit {
                bytes
            } else {
                all()
            })
            .unwrap_or(usize::MAX)
        };
        Self {
            arenas: Default::default(),
            accounts: Default::default(),
            blocks: Vec::new(),
            vacant: Vec::new(),
            device_limit_bytes: bytes(options.device, &|| device.memory_bytes),
            host_limit_bytes: bytes(options.host, &host_memory_bytes),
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

    pub(super) fn limit_bytes(&self, pool: Pool) -> usize {
        if pool == Pool::Host {
            self.host_limit_bytes
        } else {
            self.device_limit_bytes
        }
    }

    /// A sum over the arenas that share `pool`'s limit.
    pub(super) fn sum(&self, pool: Pool, of: impl Fn(&Arena) -> usize) -> usize {
        pool.family()
            .iter()
            .map(|&pool| of(&self.arenas[pool as usize]))
            .sum()
    }

    /// Enters a piece that was just taken from `pool`'s arena.
    pub(super) fn insert(
        &mut self,
        name: &str,
        pool: Pool,
        region: Region,
        size_bytes: usize,
        inherited: Points,
    ) -> (usize, Arc<str>) {
        let accounts = &mut self.accounts[pool as usize];
        let name = match accounts.get_key_value(name) {
            Some((name, _)) => name.clone(),
            None => {
                if accounts.len() >= MAX_NAMES {
                    accounts.retain(|_, account| account.used_bytes > 0);
                }
                Arc::from(name)
            }
        };
        let account = accounts.entry(name.clone()).or_default();
        account.used_bytes += size_bytes;
        account.peak_bytes = account.peak_bytes.max(account.used_bytes);
        account.allocations += 1;
        self.peak_bytes = self
            .peak_bytes
            .max(self.arenas.iter().map(|arena| arena.used_bytes).sum());

        let (id, region) = (self.vacant.pop().unwrap_or(self.blocks.len()), Some(region));
        match self.blocks.get_mut(id) {
            Some(block) => {
                (block.name, block.pool, block.region, block.size_bytes) =
                    (name.clone(), pool, region, size_bytes);
                block.inherited = inherited;
                block.history.reset(size_bytes);
                block.borrows.clear();
            }
            None => {
                let (name, history, borrows) = (name.clone(), History::new(size_bytes), Vec::new());
                self.blocks.push(Block {
                    name,
                    pool,
                    region,
                    size_bytes,
                    history,
                    inherited,
                    borrows,
                });
            }
        }
        (id, name)
    }

    /// Gives a block's memory back to its arena, for whoever comes after its uses.
    pub fn release(&mut self, id: usize, finished: &Clock) {
        let block = &mut self.blocks[id];
        let Some(region) = block.region.take() else {
            return;
        };
        let mut pending = Points::new();
        let uses = block
            .history
            .uses()
            .map(|used| &used.point)
            .chain(&block.inherited);
        uses.filter(|point| !finished.covers(point))
            .for_each(|point| Point::keep_latest(&mut pending, point));
        block.history.reset(0);
        self.arenas[block.pool as usize].give_back(region, block.size_bytes, pending);
        if let Some(account) = self.accounts[block.pool as usize].get_mut(&block.name) {
            account.used_bytes -= block.size_bytes;
        }
    }

    /// Forgets a block whose last handle is gone.
    pub fn remove(&mut self, id: usize, finished: &Clock) {
        self.release(id, finished);
        self.vacant.push(id);
    }

    /// # Safety
    ///
    /// No command will use any of the memory again.
    pub unsafe fn free_all(&mut self, backend: &dyn DeviceBackend) {
        for (allocation, size_bytes) in self.arenas.iter_mut().flat_map(Arena::remove_all_slabs) {
            // SAFETY: the slab came from this backend with this size, and the caller vouches for the rest.
            unsafe { backend.free(allocation, size_bytes) };
        }
    }

    pub fn report(&self) -> MemoryReport {
        let arenas = Pool::ALL.map(|pool| {
            let Arena {
                used_bytes,
                peak_bytes,
                reserved_bytes,
                ..
            } = self.arenas[pool as usize];
            ArenaUse {
                name: pool.name(),
                used_bytes,
                peak_bytes,
                reserved_bytes,
                limit_bytes: self.limit_bytes(pool),
            }
        });
        let mut buffers: Vec<BufferUse> = (Pool::ALL.iter().zip(&self.accounts))
            .flat_map(|(pool, accounts)| {
                accounts.iter().map(
                    |(
                        name,
                        &Account {
                            used_bytes,
                            peak_bytes,
                            allocations,
                        },
                    )| BufferUse {
                        name: name.to_string(),
                        arena: pool.name(),
                        used_bytes,
                        peak_bytes,
                        allocations,
                    },
                )
            })
            .collect();
        buffers.sort_by(|a, b| {
            (b.peak_bytes, &a.name, a.arena).cmp(&(a.peak_bytes, &b.name, b.arena))
        });
        MemoryReport {
            peak_bytes: self.peak_bytes,
            reserved_bytes: arenas.iter().map(|arena| arena.reserved_bytes).sum(),
            system_allocations: self.system_allocations,
            arenas: arenas.into(),
            buffers,
        }
    }
}
