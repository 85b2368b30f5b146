//! Which bytes a command touches, and how.

use std::ops::Range;

/// What a command does with a range.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum AccessMode {
    Read,
    /// Writes it, whatever was there.
    Write,
    ReadWrite,
}

impl AccessMode {
    pub fn reads(self) -> bool {
        self != Self::Write
    }

    pub fn writes(self) -> bool {
        self != Self::Read
    }
}

/// Some bytes of a block that a command, or the host, touches.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Access {
    /// The block's index in the allocator.
    pub block: usize,
    /// In bytes, and never empty.
    pub range: Range<usize>,
    pub mode: AccessMode,
    /// The address of the block's handle in its `Arc`, from which a graph takes a reference of its
    /// own. Holding the `Arc` here would cost every launch two atomic operations for each buffer.
    pub handle_address: usize,
}

impl Access {
    /// Whether the two share a byte that at least one of them writes.
    #[inline]
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let overlaps = self.block == other.block
            && self.range.start < other.range.end
            && other.range.start < self.range.end;
        overlaps && (self.mode.writes() || other.mode.writes())
    }
}
