//! The host's access to host buffers.
//!
//! A guard is a borrow that the buffer's block knows of, so a command that would conflict with it
//! is refused. Leaking a guard is safe: it only keeps the buffer locked.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::block::Borrow;
use super::buffer::HostBuffer;
use super::view::BufferView;
use crate::order::AccessMode;
use crate::status::ErrorDeps;
use crate::{Element, RangeError, Result};

/// An entry among a block's borrows, until it is dropped.
struct HostBorrow<'a> {
    view: &'a BufferView,
    mode: AccessMode,
}

impl<'a> HostBorrow<'a> {
    /// Borrows the bytes, and waits for the commands that conflict with that.
    fn new(view: &'a BufferView, mode: AccessMode) -> Result<Self> {
        let Some(access) = view.access(mode) else {
            return Ok(Self { view, mode });
        };
        let shared = &view.device().shared;
        let mut state = shared.lock()?;
        let block = state.allocator.block_mut(access.block);
        block.check_access(&access, "the host")?;

        let mut awaited = block.earlier_uses.clone();
        let mut error_deps = ErrorDeps::default();
        for segment in block.history.overlapping(&access.range) {
            for conflict in segment.conflicts(mode) {
                awaited.insert(&conflict.command.point);
            }
            if mode.reads() {
                error_deps.merge(&segment.error_deps);
            }
        }

        // From here on no new command can conflict.
        block.borrows.push(Borrow {
            access: access.clone(),
            exempt_thread: None,
        });
        let borrow = Self { view, mode };

        // Dropping `borrow` takes the device's lock, so the guard is declared again, after it.
        let mut state = if awaited.iter().all(|point| state.finished.covers(point)) {
            state
        } else {
            drop(state);
            shared.wait_for_points(&awaited)?;
            shared.lock()?
        };
        for point in awaited.iter() {
            state.mark_synchronized(point);
        }
        if mode.writes() {
            // What the host writes is valid, whatever failed before.
            let history = &mut state.allocator.block_mut(access.block).history;
            history.record_write(&access.range, None, &ErrorDeps::default());
        }
        drop(state);

        shared.status_table.check(&error_deps)?;
        Ok(borrow)
    }
}

impl Drop for HostBorrow<'_> {
    fn drop(&mut self) {
        let Some(access) = self.view.access(self.mode) else {
            return;
        };
        let Ok(mut state) = self.view.device().shared.lock() else {
            return;
        };
        let block = state.allocator.block_mut(access.block);
        block.end_borrow(&Borrow {
            access,
            exempt_thread: None,
        });
    }
}

impl<T: Element> HostBuffer<T> {
    /// Waits for the commands that write the buffer, and lends its elements. If one of those
    /// failed, so does this.
    pub fn read(&self) -> Result<HostRead<'_, T>> {
        Ok(HostRead {
            _borrow: HostBorrow::new(&self.view, AccessMode::Read)?,
            buffer: self,
        })
    }

    /// Waits for the commands that use the buffer, and lends its elements to be overwritten.
    pub fn write(&self) -> Result<HostWrite<'_, T>> {
        let read = HostRead {
            _borrow: HostBorrow::new(&self.view, AccessMode::Write)?,
            buffer: self,
        };
        Ok(HostWrite {
            read,
            marker: PhantomData,
        })
    }

    /// A copy of the elements, once the commands that write them have finished.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let source = self.read()?;
        let source: &[T] = &source;

        // Zeroing the vector first would take longer than the copy, which several threads share.
        let mut values = Vec::with_capacity(source.len());
        let spare = &mut values.spare_capacity_mut()[..source.len()];
        self.device()
            .shared
            .copy_threads
            .for_each_chunk(spare, |start, chunk| {
                for (to, &from) in chunk.iter_mut().zip(&source[start..]) {
                    to.write(from);
                }
                Ok(())
            })?;
        // SAFETY: the chunks cover all these elements, and each has been written.
        unsafe { values.set_len(source.len()) };
        Ok(values)
    }

    /// Like [`HostBuffer::to_vec`], into a slice of the same length. Several threads copy a large
    /// one.
    pub fn copy_to(&self, values: &mut [T]) -> Result<()> {
        if values.len() != self.len() {
            let error = RangeError::WriteLength {
                values: values.len(),
                buffer: self.name().to_owned(),
                len: self.len(),
            };
            return Err(error.into());
        }
        let source = self.read()?;
        let source: &[T] = &source;
        let threads = &self.device().shared.copy_threads;
        threads.for_each_chunk(values, |start, chunk| {
            chunk.copy_from_slice(&source[start..][..chunk.len()]);
            Ok(())
        })
    }

    /// An address that a slice of the elements can start at. It is aligned and not null, also when
    /// there are none.
    pub(crate) fn host_address(&self) -> usize {
        if self.is_empty() {
            align_of::<T>()
        } else {
            self.view.region().address() as usize
        }
    }
}

/// The elements of a [`HostBuffer`]. While it lives, commands that would write them are refused.
pub struct HostRead<'a, T> {
    _borrow: HostBorrow<'a>,
    buffer: &'a HostBuffer<T>,
}

impl<T: Element> Deref for HostRead<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        let start = self.buffer.host_address() as *const T;
        // SAFETY: the bytes are aligned host memory that the buffer keeps, any bits are a `T`, and
        // the borrow keeps writers away.
        unsafe { std::slice::from_raw_parts(start, self.buffer.len()) }
    }
}

/// The elements of a [`HostBuffer`], to change. While it lives, commands that would use them are
/// refused.
pub struct HostWrite<'a, T> {
    read: HostRead<'a, T>,
    marker: PhantomData<&'a mut [T]>,
}

impl<T: Element> Deref for HostWrite<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.read
    }
}

impl<T: Element> DerefMut for HostWrite<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        let buffer = self.read.buffer;
        let start = buffer.host_address() as *mut T;
        // SAFETY: as for reading, and this borrow keeps readers away too.
        unsafe { std::slice::from_raw_parts_mut(start, buffer.len()) }
    }
}
