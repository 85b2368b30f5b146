//! Shadow memory: the recent accesses to each element, against which a new access is checked.

use std::fmt;
use std::ops::Range;

use crate::finding::FindingKind;

/// How many histories are allocated at a time.
const PAGE_LEN: usize = 64;

/// A set of GPU threads that a barrier can order. Nothing orders two different groups.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Group {
    /// The code before any loop, which the whole grid runs.
    Grid,
    /// One iteration of `FOR_EACH_BLOCK`.
    Block(u64),
    /// One iteration of `FOR_EACH`, which any thread of the grid may run.
    Item(u64),
}

/// The GPU thread that would make an access, and when.
#[derive(Clone, Copy)]
pub(crate) struct GpuThread {
    pub group: Group,
    /// Its index in the group, or `None` in code that every thread of the group runs: between
    /// phases, or before any loop.
    pub index: Option<u16>,
    /// How many barriers the launch has passed. It only ever grows.
    pub phase: u32,
}

impl GpuThread {
    /// Whether a GPU could have the two at work on one `region` at the same time.
    fn is_concurrent_with(self, other: Self, region: RegionKind) -> bool {
        let is_same_phase = self.phase == other.phase;
        if self.group == other.group {
            is_same_phase && self.index != other.index
        } else {
            // Items that see one shared array are in one block, so its barriers order them.
            is_same_phase || region != RegionKind::SharedArray
        }
    }
}

impl fmt::Display for GpuThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.group, self.index) {
            (Group::Grid, _) => write!(f, "every thread"),
            (Group::Block(block), None) => write!(f, "every thread of block {block}"),
            (Group::Block(block), Some(index)) => write!(f, "thread {index} of block {block}"),
            (Group::Item(item), _) => write!(f, "item {item}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AccessKind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

impl AccessKind {
    const ALL: [Self; 4] = [Self::Read, Self::Write, Self::AtomicRead, Self::AtomicWrite];

    fn is_write(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }

    /// Whether the two race if nothing orders them.
    fn conflicts_with(self, other: Self) -> bool {
        let one_writes = self.is_write() || other.is_write();
        let both_are_atomic = self.is_atomic() && other.is_atomic();
        one_writes && !both_are_atomic
    }

    fn verb(self) -> &'static str {
        match self {
            Self::Read => "reads it",
            Self::Write => "writes it",
            Self::AtomicRead => "reads it atomically",
            Self::AtomicWrite => "changes it atomically",
        }
    }
}

/// Who does what to an element.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub thread: GpuThread,
    pub kind: AccessKind,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.thread, self.kind.verb())
    }
}

/// The earlier accesses to one element that a new one could race with.
#[derive(Clone, Copy, Default)]
struct History {
    /// Up to two concurrent threads for each [`AccessKind`]. Two are enough, since a new access is
    /// by another thread than at least one of them.
    threads: [[Option<GpuThread>; 2]; AccessKind::ALL.len()],
}

impl History {
    fn threads(&self, kind: AccessKind) -> impl Iterator<Item = GpuThread> {
        self.threads[kind as usize].iter().flatten().copied()
    }

    /// An earlier access that races with `access`.
    fn find_race(&self, access: Access, region: RegionKind) -> Option<Access> {
        for kind in AccessKind::ALL {
            if !kind.conflicts_with(access.kind) {
                continue;
            }
            for thread in self.threads(kind) {
                if thread.is_concurrent_with(access.thread, region) {
                    return Some(Access { thread, kind });
                }
            }
        }
        None
    }

    fn has_write(&self) -> bool {
        let has = |kind| self.threads(kind).next().is_some();
        has(AccessKind::Write) || has(AccessKind::AtomicWrite)
    }

    fn record(&mut self, access: Access, region: RegionKind) {
        let [first, second] = &mut self.threads[access.kind as usize];
        if first.is_some_and(|first| first.is_concurrent_with(access.thread, region)) {
            *second = Some(access.thread);
        } else {
            *first = Some(access.thread);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RegionKind {
    ReadOnlyArgument,
    WritableArgument,
    /// A `SHARED` array, which starts as zeros in each block.
    SharedArray,
}

/// An array that the kernel can reach.
pub(crate) struct Region {
    pub name: String,
    pub kind: RegionKind,
    /// The address of the first element.
    pub start: usize,
    /// The addresses at which an access is meant for this region, in bounds or not.
    pub with_margins: Range<usize>,
    pub len: usize,
    pub element_bytes: usize,
    /// Threads may each own a field of a struct, or see a shared array as smaller numbers.
    pub is_tracked_by_byte: bool,
}

/// What is wrong with an access.
pub(crate) enum Violation {
    OutOfBounds {
        len: usize,
    },
    ReadOnly,
    /// Every thread makes the same write.
    WriteOutsideLoop,
    Race {
        earlier: Access,
    },
    Uninitialised,
}

impl Violation {
    pub fn finding_kind(&self) -> FindingKind {
        match self {
            Self::OutOfBounds { .. } => FindingKind::OutOfBounds,
            Self::ReadOnly => FindingKind::ReadOnly,
            Self::WriteOutsideLoop | Self::Race { .. } => FindingKind::Race,
            Self::Uninitialised => FindingKind::Uninitialised,
        }
    }

    pub fn message(&self, access: Access) -> String {
        match self {
            Self::OutOfBounds { len } => format!("{access}, but there are {len} elements"),
            Self::ReadOnly => format!("{access}, but it is declared read-only"),
            Self::WriteOutsideLoop => format!("{access}, outside any loop or phase"),
            Self::Race { earlier } => {
                format!("{access} and {earlier}, with no barrier or atomic between them")
            }
            Self::Uninitialised => format!("{access}, but nothing has written it"),
        }
    }
}

/// A region, with a history for each of its elements.
pub(crate) struct ShadowRegion {
    pub region: Region,
    /// A page is allocated when it is first touched.
    pages: Vec<Option<Box<[History; PAGE_LEN]>>>,
}

impl ShadowRegion {
    pub fn new(region: Region) -> Self {
        Self {
            region,
            pages: Vec::new(),
        }
    }

    pub fn forget_accesses(&mut self) {
        self.pages.clear();
    }

    /// The index of the element at `address`. Out of bounds it may be negative.
    pub fn element_index(&self, address: usize) -> i64 {
        let offset = address as i64 - self.region.start as i64;
        offset.div_euclid(self.region.element_bytes as i64)
    }

    /// Checks an access that is about to happen, and records it.
    ///
    /// If there is a `poison_byte`, a value that consists of it counts as uninitialised.
    pub fn check(
        &mut self,
        access: Access,
        addresses: Range<usize>,
        poison_byte: Option<u8>,
    ) -> Result<(), Violation> {
        let Region {
            kind, start, len, ..
        } = self.region;

        if addresses.start < start || addresses.end > start + len * self.region.element_bytes {
            return Err(Violation::OutOfBounds { len });
        }
        if access.kind.is_write() && kind == RegionKind::ReadOnlyArgument {
            return Err(Violation::ReadOnly);
        }
        if access.kind == AccessKind::Write && access.thread.index.is_none() {
            return Err(Violation::WriteOutsideLoop);
        }

        // What nothing can write cannot race, and needs no history.
        let mut was_written = false;
        if kind != RegionKind::ReadOnlyArgument {
            for index in self.history_indices(&addresses) {
                let history = self.history(index);
                if let Some(earlier) = history.find_race(access, kind) {
                    return Err(Violation::Race { earlier });
                }
                was_written |= history.has_write();
                history.record(access, kind);
            }
        }
        if was_written || access.kind == AccessKind::Write || kind == RegionKind::SharedArray {
            return Ok(());
        }

        // The access reads what was there before the launch.
        // SAFETY: the addresses are inside the region, as was checked above.
        let value =
            unsafe { std::slice::from_raw_parts(addresses.start as *const u8, addresses.len()) };
        if poison_byte.is_some_and(|poison_byte| is_poisoned(value, poison_byte)) {
            return Err(Violation::Uninitialised);
        }
        Ok(())
    }

    /// The histories that cover some addresses inside the region.
    fn history_indices(&self, addresses: &Range<usize>) -> Range<usize> {
        let region = &self.region;
        let unit_bytes = if region.is_tracked_by_byte {
            1
        } else {
            region.element_bytes
        };
        let first = (addresses.start - region.start) / unit_bytes;
        let end = (addresses.end - region.start).div_ceil(unit_bytes);
        first..end
    }

    fn history(&mut self, index: usize) -> &mut History {
        let page_index = index / PAGE_LEN;
        if page_index >= self.pages.len() {
            self.pages.resize_with(page_index + 1, || None);
        }
        let page =
            self.pages[page_index].get_or_insert_with(|| Box::new([History::default(); PAGE_LEN]));
        &mut page[index % PAGE_LEN]
    }
}

fn is_poisoned(value: &[u8], poison_byte: u8) -> bool {
    // A single byte equals the poison too often by chance.
    value.len() > 1 && value.iter().all(|&byte| byte == poison_byte)
}
