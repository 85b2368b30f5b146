//! Typed buffers and their slices.

use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use crate::backend::{Region, Space};
use crate::device::Dropped;
use crate::order::Mode;
use crate::stream::Access;
use crate::{Device, Element, Result, Stream, bail};

/// Keeps a block in the device's table.
pub(super) struct Handle {
    /// An empty buffer has no block.
    pub block: Option<usize>,
    pub name: Arc<str>,
    pub region: Region,
    pub device: Device,
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Some(block) = self.block {
            self.device.0.note_dropped(Dropped::Block(block));
        }
    }
}

/// Some bytes of a block, without their type.
#[derive(Clone)]
pub(crate) struct View {
    pub(super) handle: Arc<Handle>,
    range: Range<usize>,
}

impl View {
    /// Another owner of the memory that an access names.
    ///
    /// # Safety
    ///
    /// `owner` is from an access of a view that is still alive.
    pub unsafe fn share(owner: usize) -> Arc<dyn std::any::Any + Send + Sync> {
        // SAFETY: the address is that of a live `Arc`'s value.
        unsafe {
            Arc::increment_strong_count(owner as *const Handle);
            Arc::from_raw(owner as *const Handle)
        }
    }

    pub(super) fn whole(handle: Handle, size_bytes: usize) -> Self {
        Self {
            handle: Arc::new(handle),
            range: 0..size_bytes,
        }
    }

    pub fn name(&self) -> &str {
        &self.handle.name
    }

    #[inline]
    pub fn space(&self) -> Space {
        self.handle.region.allocation.space
    }

    #[inline]
    pub fn region(&self) -> Region {
        self.handle.region.skip(self.range.start)
    }

    #[inline]
    pub fn size_bytes(&self) -> usize {
        self.range.end - self.range.start
    }

    /// What a command in `mode` touches, unless that is nothing.
    #[inline]
    pub fn access(&self, mode: Mode) -> Option<Access> {
        let block = self.handle.block.filter(|_| !self.range.is_empty())?;
        Some(Access {
            block,
            range: self.range.clone(),
            mode,
            owner: Arc::as_ptr(&self.handle) as usize,
        })
    }

    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.handle, &other.handle)
            && self.range.start.max(other.range.start) < self.range.end.min(other.range.end)
    }

    #[inline]
    pub fn check_device(&self, stream: &Stream, label: &str) -> Result<()> {
        if !Arc::ptr_eq(&self.handle.device.0, &stream.device().0) {
            bail!(
                InvalidArgument,
                "`{label}` on stream `{}` was given buffer `{}` of another device",
                stream.name(),
                self.name()
            );
        }
        Ok(())
    }
}

/// Where a [`Buffer`] is.
pub trait Place: sealed::Sealed + Send + Sync + 'static {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! places {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub enum $name {}

        impl sealed::Sealed for $name {}
        impl Place for $name {}
    )*};
}

places!(
    /// In the device's own memory.
    OnDevice,
    /// In the host arena.
    OnHost,
    /// In constant memory.
    InConstant
);

/// A buffer in the host arena: pinned on a GPU, so that copies run by themselves and at full speed.
pub type HostBuffer<T> = Buffer<T, OnHost>;

/// A small block of parameters or calibration, which kernels take as `UNIFORM`.
pub type Uniform<T> = Buffer<T, InConstant>;

/// Elements in a device's memory, or a slice of them. A clone names the same memory.
///
/// The memory goes back to its arena when the last handle is dropped and the last command on it has finished.
pub struct Buffer<T, P = OnDevice> {
    pub(crate) view: View,
    marker: PhantomData<(T, P)>,
}

impl<T: Element, P: Place> Buffer<T, P> {
    pub(super) fn new(view: View) -> Self {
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
        &self.view.handle.device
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
            bail!(
                InvalidArgument,
                "{start}..{end} is not a range in the {} elements of buffer `{}`",
                self.len(),
                self.name()
            );
        }
        let offset_bytes = |index: usize| self.view.range.start + index * size_of::<T>();
        Ok(Self::new(View {
            handle: self.view.handle.clone(),
            range: offset_bytes(start)..offset_bytes(end),
        }))
    }

    /// This slice and the next as one, if `next` starts where it ends.
    #[doc(hidden)]
    pub fn joined(&self, next: &Self) -> Option<Self> {
        let (View { handle, range }, next) = (&self.view, &next.view);
        (Arc::ptr_eq(handle, &next.handle) && range.end == next.range.start).then(|| {
            Self::new(View {
                handle: handle.clone(),
                range: range.start..next.range.end,
            })
        })
    }

    /// The same bytes as elements of another type, which they must fit in size and alignment.
    pub fn cast<U: Element>(&self) -> Result<Buffer<U, P>> {
        if !self.view.size_bytes().is_multiple_of(size_of::<U>())
            || !self.view.range.start.is_multiple_of(align_of::<U>())
        {
            bail!(
                InvalidArgument,
                "bytes {:?} of buffer `{}` are not whole elements of `{}`",
                self.view.range,
                self.name(),
                U::NAME
            );
        }
        Ok(Buffer::new(self.view.clone()))
    }

    /// The driver's handle and an offset: a `CUdeviceptr`, a `cl_mem`, or an address on the CPU device and the host.
    ///
    /// # Safety
    ///
    /// The memory is touched only inside [`Stream::external`], or while the buffer lives and no command uses it.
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

impl<T: Element, P: Place> std::fmt::Debug for Buffer<T, P> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Buffer({}: [{}; {}])", self.name(), T::NAME, self.len())
    }
}
