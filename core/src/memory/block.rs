//! What the device knows of the memory of one buffer.

use std::sync::Arc;
use std::thread::{self, ThreadId};

use super::arena::{ArenaKind, Piece};
use super::error::AccessError;
use crate::Result;
use crate::backend::Region;
use crate::order::{Access, History, SyncPoints, VectorClock};

/// Where a block's memory is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Arena(ArenaKind),
    Imported,
    /// Imported, and shared with the program, so no command may write it.
    ImportedReadOnly,
}

/// Bytes that commands must keep away from for now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Borrow {
    pub access: Access,
    /// The thread whose commands may use them all the same.
    pub exempt_thread: Option<ThreadId>,
}

/// The memory of one buffer and its slices.
#[derive(Debug)]
pub(crate) struct Block {
    pub name: Arc<str>,
    pub(super) source: Source,
    /// `None` once the memory is back in its arena, as it is when a scratch frame has ended.
    region: Option<Region>,
    size_bytes: usize,
    pub history: History,
    /// Commands on the buffers that had this memory before. They come before any on this one.
    pub earlier_uses: SyncPoints,
    /// The ranges that the host holds as slices, or that a thread has reserved.
    pub(super) borrows: Vec<Borrow>,
}

impl Block {
    pub(super) fn new(name: Arc<str>, source: Source, piece: Piece) -> Self {
        Self {
            name,
            source,
            region: Some(piece.region),
            size_bytes: piece.size_bytes,
            history: History::new(piece.size_bytes),
            earlier_uses: piece.pending,
            borrows: Vec::new(),
        }
    }

    /// Like [`Block::new`], but in place, so that the lists keep their capacity.
    pub(super) fn reuse(&mut self, name: Arc<str>, source: Source, piece: Piece) {
        self.name = name;
        self.source = source;
        self.region = Some(piece.region);
        self.size_bytes = piece.size_bytes;
        self.history.reset(piece.size_bytes);
        self.earlier_uses = piece.pending;
        self.borrows.clear();
    }

    /// Gives up the memory, with the uses of it that may be unfinished, unless it is gone already.
    pub(super) fn take_memory(&mut self, finished: &VectorClock) -> Option<Piece> {
        let region = self.region.take()?;
        let mut pending = SyncPoints::default();
        for point in self.history.last_uses().chain(self.earlier_uses.iter()) {
            if !finished.covers(point) {
                pending.insert(point);
            }
        }
        self.history.reset(0);
        Some(Piece {
            region,
            size_bytes: self.size_bytes,
            pending,
        })
    }

    /// Refuses an access to memory that is gone, or that conflicts with a borrow of the host's.
    #[inline]
    pub fn check_access(&self, access: &Access, command: &'static str) -> Result<()> {
        if self.region.is_none() {
            let buffer = self.name.clone();
            return Err(AccessError::FrameEnded { command, buffer }.into());
        }
        if self.source == Source::ImportedReadOnly && access.mode.writes() {
            let buffer = self.name.clone();
            return Err(AccessError::ReadOnly { command, buffer }.into());
        }
        if !self.borrows.is_empty() {
            self.check_borrows(access, command)?;
        }
        Ok(())
    }

    fn check_borrows(&self, access: &Access, command: &'static str) -> Result<()> {
        for borrow in &self.borrows {
            if !borrow.access.conflicts_with(access) {
                continue;
            }
            let buffer = self.name.clone();
            match borrow.exempt_thread {
                None => return Err(AccessError::Borrowed { command, buffer }.into()),
                Some(holder) if holder != thread::current().id() => {
                    return Err(AccessError::Reserved { command, buffer }.into());
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    pub(super) fn end_borrow(&mut self, borrow: &Borrow) {
        if let Some(index) = self.borrows.iter().position(|other| other == borrow) {
            self.borrows.swap_remove(index);
        }
    }
}
