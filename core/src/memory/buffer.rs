//! Typed buffers and their slices.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use super::error::RangeError;
use super::view::BufferView;
use crate::backend::{ALIGN_BYTES, Region};
use crate::{Device, Element, Error, Result};

/// The memory space of a [`Buffer`]: [`OnDevice`], [`OnHost`] or [`InConstant`].
pub trait Place: sealed::Sealed + Send + Sync + 'static {}

mod sealed {
    pub trait Sealed {}
}

/// In the device's own memory.
#[derive(Debug)]
pub enum OnDevice {}

/// In the host arena.
#[derive(Debug)]
pub enum OnHost {}

/// In constant memory.
#[derive(Debug)]
pub enum InConstant {}

impl sealed::Sealed for OnDevice {}
impl sealed::Sealed for OnHost {}
impl sealed::Sealed for InConstant {}

impl Place for OnDevice {}
impl Place for OnHost {}
impl Place for InConstant {}

/// A buffer in the host arena: pinned on a GPU, so that copies are asynchronous and at full speed.
pub type HostBuffer<T> = Buffer<T, OnHost>;

/// A small block of parameters or calibration, which kernels take as `UNIFORM`.
pub type Uniform<T> = Buffer<T, InConstant>;

/// Elements in a device's memory, or a slice of them. A clone names the same memory.
///
/// The memory goes back to its arena when the last handle is dropped and the last command on it has
/// finished.
pub struct Buffer<T, P = OnDevice> {
    pub(crate) view: BufferView,
    marker: PhantomData<(T, P)>,
}

impl<T: Element, P: Place> Buffer<T, P> {
    pub(super) fn new(view: BufferView) -> Self {
        Self {
            view,
            marker: PhantomData,
        }
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.view.size_bytes() / size_of::<T>()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The name that it was allocated with.
    pub fn name(&self) -> &str {
        self.view.name()
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        self.view.device()
    }

    /// The elements in `range`. Commands on slices that do not overlap run side by side.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len(),
        };
        if start > end || end > self.len() {
            return Err(Error::from(RangeError::OutOfBounds {
                buffer: self.name().to_owned(),
                range: start..end,
                len: self.len(),
            }));
        }

        let start_bytes = self.view.range.start + start * size_of::<T>();
        let end_bytes = self.view.range.start + end * size_of::<T>();
        Ok(Self::new(self.view.with_range(start_bytes..end_bytes)))
    }

    /// Whether the two are the same elements of the same buffer.
    pub fn is_same(&self, other: &Self) -> bool {
        self.view.is_same_block(&other.view) && self.view.range == other.view.range
    }

    /// This slice and the next as one, if `next` starts where it ends.
    pub fn joined(&self, next: &Self) -> Option<Self> {
        let first = &self.view;
        let second = &next.view;
        if !first.is_same_block(second) || first.range.end != second.range.start {
            return None;
        }
        Some(Self::new(
            first.with_range(first.range.start..second.range.end),
        ))
    }

    /// The same bytes as elements of another type, which they must fit in size and alignment.
    pub fn cast<U: Element>(&self) -> Result<Buffer<U, P>> {
        let is_whole = self.view.size_bytes().is_multiple_of(size_of::<U>());
        let offset_bytes = self.view.region().offset_bytes;
        let is_aligned =
            align_of::<U>() <= ALIGN_BYTES && offset_bytes.is_multiple_of(align_of::<U>());
        if !is_whole || !is_aligned {
            return Err(Error::from(RangeError::MisalignedCast {
                buffer: self.name().to_owned(),
                bytes: self.view.range.clone(),
                element: U::NAME,
            }));
        }
        Ok(Buffer::new(self.view.clone()))
    }

    /// The driver's handle and an offset: a `CUdeviceptr`, a `cl_mem`, or an address on the CPU
    /// device and the host.
    ///
    /// # Safety
    ///
    /// The memory is touched only inside [`Stream::external`](crate::Stream::external), or while
    /// the buffer lives and no command uses it.
    pub unsafe fn native(&self) -> Region {
        self.view.region()
    }
}

impl<T, P> Clone for Buffer<T, P> {
    fn clone(&self) -> Self {
        Self {
            view: self.view.clone(),
            marker: PhantomData,
        }
    }
}

impl<T: Element, P: Place> fmt::Debug for Buffer<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({}: [{}; {}])", self.name(), T::NAME, self.len())
    }
}
