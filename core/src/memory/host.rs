//! The host's access to host buffers. A guard is a borrow that the device's table knows of, so a command that would
//! conflict with it is refused, and forgetting the guard only keeps the buffer locked.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::View;
use crate::order::{Mode, Point};
use crate::status::Taint;
use crate::wait::Patience;
use crate::{Element, HostBuffer, Result};

struct Borrow<'a> {
    view: &'a View,
    mode: Mode,
}

impl<'a> Borrow<'a> {
    fn new(view: &'a View, mode: Mode) -> Result<Self> {
        let Some(access) = view.access(mode) else {
            return Ok(Self { view, mode });
        };
        let shared = &view.handle.device.0;
        let (mut awaited, mut taint) = (crate::order::Points::new(), Taint::default());
        let mut state = shared.lock()?;
        let block = state.memory.block_mut(access.block);
        block.check_access(&access, "the host")?;
        for segment in block.history.overlapping(&access.range) {
            segment
                .conflicts(mode)
                .for_each(|(earlier, _)| Point::keep_latest(&mut awaited, &earlier.point));
            if mode.reads() {
                taint.merge(&segment.taint);
            }
        }
        // From here on no new command can conflict.
        block.borrows.push((access.range.clone(), mode));
        let borrow = Self { view, mode };
        let mut state = if awaited.iter().all(|point| state.finished.covers(point)) {
            state
        } else {
            drop(state);
            shared.wait_for_points(&awaited, Patience::Unlimited)?;
            shared.lock()?
        };
        awaited
            .iter()
            .for_each(|point| state.note_synchronized(point));
        if mode.writes() {
            state.memory.block_mut(access.block).history.write(
                &access.range,
                None,
                &Taint::default(),
            );
        }
        drop(state);
        shared.status.check(&taint).map(|()| borrow)
    }
}

impl Drop for Borrow<'_> {
    fn drop(&mut self) {
        let (Some(access), Ok(mut state)) = (
            self.view.access(self.mode),
            self.view.handle.device.0.lock(),
        ) else {
            return;
        };
        let borrows = &mut state.memory.block_mut(access.block).borrows;
        if let Some(index) = borrows
            .iter()
            .position(|(range, mode)| *range == access.range && *mode == self.mode)
        {
            borrows.swap_remove(index);
        }
    }
}

impl<T: Element> HostBuffer<T> {
    /// Waits for the commands that write the buffer, and lends its elements. If one of those failed, so does this.
    pub fn read(&self) -> Result<HostRead<'_, T>> {
        Ok(HostRead {
            _borrow: Borrow::new(&self.view, Mode::Read)?,
            buffer: self,
        })
    }

    /// Waits for the commands that use the buffer, and lends its elements to be overwritten.
    pub fn write(&self) -> Result<HostWrite<'_, T>> {
        Ok(HostWrite {
            read: HostRead {
                _borrow: Borrow::new(&self.view, Mode::Write)?,
                buffer: self,
            },
            marker: PhantomData,
        })
    }

    /// A copy of the elements, once they are there.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        Ok(self.read()?.to_vec())
    }

    /// An address that a slice of the elements can start at, also when there are none.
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
    _borrow: Borrow<'a>,
    buffer: &'a HostBuffer<T>,
}

impl<T: Element> Deref for HostRead<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the bytes are aligned host memory that the buffer keeps, any bits are a `T`, and the borrow keeps
        // writers away.
        unsafe {
            std::slice::from_raw_parts(self.buffer.host_address() as *const T, self.buffer.len())
        }
    }
}

/// The elements of a [`HostBuffer`], to change. While it lives, commands that would use them are refused.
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
        // SAFETY: as for reading, and this borrow keeps readers away too.
        unsafe {
            std::slice::from_raw_parts_mut(
                self.read.buffer.host_address() as *mut T,
                self.read.buffer.len(),
            )
        }
    }
}
