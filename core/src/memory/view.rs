//! A buffer without its element type: a range of bytes, and the handle that keeps their block.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::error::AccessError;
use super::import::Owner;
use crate::backend::{Region, Space};
use crate::device::DroppedHandle;
use crate::order::{Access, AccessMode};
use crate::{Device, Error, Result, Stream};

/// Keeps a block in the device's table.
pub(super) struct BlockHandle {
    /// An empty buffer has no block, and nor has untracked memory.
    pub block: Option<usize>,
    pub name: Arc<str>,
    pub region: Region,
    /// What keeps imported memory alive.
    pub owner: Option<Owner>,
    pub device: Device,
}

impl Drop for BlockHandle {
    fn drop(&mut self) {
        let Some(block) = self.block else {
            return;
        };
        let shared = &self.device.shared;
        match self.owner.take() {
            None => shared.defer_drop(DroppedHandle::Block(block)),
            Some(owner) => {
                shared.defer_drop(DroppedHandle::Import { block, owner });
                shared.release_imports();
            }
        }
    }
}

#[derive(Clone)]
pub(crate) struct BufferView {
    pub(super) handle: Arc<BlockHandle>,
    /// In bytes, from the start of the block.
    pub(super) range: Range<usize>,
    /// That of the block, unless the device shares the host's memory and the view has changed sides.
    pub(super) space: Space,
}

impl BufferView {
    pub(super) fn whole(handle: BlockHandle, size_bytes: usize) -> Self {
        Self {
            space: handle.region.allocation.space,
            handle: Arc::new(handle),
            range: 0..size_bytes,
        }
    }

    /// Device memory that no command of a stream will use, and that has no block to order them.
    pub fn untracked(device: &Device, name: Arc<str>, address: u64, size_bytes: usize) -> Self {
        let handle = BlockHandle {
            block: None,
            name,
            region: Region::from_address(address),
            owner: None,
            device: device.clone(),
        };
        Self::whole(handle, size_bytes)
    }

    /// Another range of the same block.
    pub(super) fn with_range(&self, range: Range<usize>) -> Self {
        Self {
            range,
            ..self.clone()
        }
    }

    /// A new reference that keeps the block of `access` alive.
    ///
    /// # Safety
    ///
    /// The view that `access` came from is still alive.
    pub unsafe fn retain(access: &Access) -> Arc<dyn Any + Send + Sync> {
        let handle = access.handle_address as *const BlockHandle;
        // SAFETY: the address is that of a live `Arc`'s value.
        unsafe {
            Arc::increment_strong_count(handle);
            Arc::from_raw(handle)
        }
    }

    pub fn name(&self) -> &str {
        &self.handle.name
    }

    #[inline]
    pub fn device(&self) -> &Device {
        &self.handle.device
    }

    #[inline]
    pub fn space(&self) -> Space {
        self.space
    }

    #[inline]
    pub fn is_on_host(&self) -> bool {
        self.space() == Space::Host
    }

    /// Where the view starts.
    #[inline]
    pub fn region(&self) -> Region {
        let mut region = self.handle.region.skip(self.range.start);
        region.allocation.space = self.space;
        region
    }

    #[inline]
    pub fn size_bytes(&self) -> usize {
        self.range.end - self.range.start
    }

    /// What a command in `mode` touches, or `None` if the view is empty or untracked.
    #[inline]
    pub fn access(&self, mode: AccessMode) -> Option<Access> {
        if self.range.is_empty() {
            return None;
        }
        Some(Access {
            block: self.handle.block?,
            range: self.range.clone(),
            mode,
            handle_address: Arc::as_ptr(&self.handle) as usize,
        })
    }

    #[inline]
    pub(super) fn is_same_block(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.handle, &other.handle)
    }

    /// Whether the two share a byte.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        self.is_same_block(other)
            && self.range.start.max(other.range.start) < self.range.end.min(other.range.end)
    }

    /// Refuses a buffer of another device than that of `stream`.
    #[inline]
    pub fn check_device(&self, stream: &Stream, command: &'static str) -> Result<()> {
        if self.device() != stream.device() {
            return Err(Error::from(AccessError::OtherDevice {
                command,
                stream: stream.name().to_owned(),
                buffer: self.handle.name.clone(),
            }));
        }
        Ok(())
    }
}
