//! Device memory, as a stage holds it.

use std::marker::PhantomData;
use std::ops::Range;

use septum_core::{Element, ElementInfo, ErrorDetail, ErrorKind, Number, Result};

use crate::Length;
use crate::host::{RawLength, RunHost, SpanId};

/// Elements on the device. Dropping it gives scratch memory back, once the commands that use it
/// have run.
pub struct Span<'a, T> {
    pub(crate) host: &'a dyn RunHost,
    pub(crate) id: SpanId,
    pub(crate) length: RawLength,
    marker: PhantomData<T>,
}

impl<'a, T> Span<'a, T> {
    /// For a span that `host` has just made with this type and length.
    pub(crate) fn new(host: &'a dyn RunHost, id: SpanId, length: impl Into<RawLength>) -> Self {
        Self {
            host,
            id,
            length: length.into(),
            marker: PhantomData,
        }
    }

    /// Takes over a span of the host's, and releases it when dropped.
    ///
    /// # Safety
    ///
    /// In `host`, the span `id` has elements of type `T`, as many as the capacity of `length`.
    pub unsafe fn from_raw(
        host: &'a dyn RunHost,
        id: SpanId,
        length: impl Into<RawLength>,
    ) -> Self {
        Self::new(host, id, length)
    }

    /// Its number and its length. It is not released.
    pub fn into_raw(self) -> (SpanId, RawLength) {
        let span = std::mem::ManuallyDrop::new(self);
        (span.id, span.length)
    }

    /// The number by which `host` knows it. A span of another host is an error.
    pub fn id_in(&self, host: &dyn RunHost) -> Result<SpanId> {
        check_same_host(self.host, host)?;
        Ok(self.id)
    }
}

impl<'a, T: Element> Span<'a, T> {
    /// The number of elements that it has memory for. A kernel may see fewer: [`Span::length`].
    pub fn len(&self) -> usize {
        self.length.capacity
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of elements that a kernel sees.
    pub fn length(&self) -> Length<'a> {
        Length::new(self.host, self.length)
    }

    /// The elements in `range`, whatever the count is.
    pub fn slice(&self, range: Range<usize>) -> Result<Self> {
        let len = range.len();
        self.part(range, len.into())
    }

    /// The `length` elements from `start` on.
    pub fn slice_at<'l>(&self, start: usize, length: impl Into<Length<'l>>) -> Result<Self> {
        let length = length.into().raw_in(self.host)?;
        self.part(start..start.saturating_add(length.capacity), length)
    }

    fn part(&self, range: Range<usize>, length: RawLength) -> Result<Self> {
        let len = self.len();
        if range.start > range.end || range.end > len {
            return Err(SpanError::OutOfRange { range, len }.into());
        }
        self.view(range.start * size_of::<T>(), length)
    }

    /// The same bytes as elements of another type. With a count, the two must have one size.
    pub fn cast<U: Element>(&self) -> Result<Span<'a, U>> {
        if size_of::<T>() == size_of::<U>() {
            return self.view(0, self.length);
        }
        if self.length.count.is_some() {
            return Err(SpanError::CountedCast { element: U::NAME }.into());
        }

        let size_bytes = self.len() * size_of::<T>();
        if !size_bytes.is_multiple_of(size_of::<U>()) {
            return Err(SpanError::PartialElement {
                size_bytes,
                element: U::NAME,
            }
            .into());
        }
        self.view(0, (size_bytes / size_of::<U>()).into())
    }

    fn view<U: Element>(&self, start_bytes: usize, length: RawLength) -> Result<Span<'a, U>> {
        let element = ElementInfo::of::<U>();
        let id = self
            .host
            .view(self.id, element, start_bytes, length.capacity)?;
        Ok(Span::new(self.host, id, length))
    }

    /// Queues a copy from a span of the same length.
    pub fn copy_from(&self, from: &Span<'_, T>) -> Result<()> {
        self.host.copy(from.id_in(self.host)?, self.id)
    }

    /// Waits for the commands so far, and gives the elements. It reports a failure of any of those
    /// commands.
    ///
    /// In a [replayable](crate::Setup::replayable) stage, this may end the run, which the engine
    /// then does again with every wait. Pass the error on.
    pub fn read(&self) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); self.len()];
        self.host
            .read(self.id, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }
}

impl<T: Number> Span<'_, T> {
    /// Queues the setting of every element to `value`.
    pub fn fill(&self, value: T) -> Result<()> {
        self.host.fill(self.id, value.into())
    }
}

impl<T> Drop for Span<'_, T> {
    fn drop(&mut self) {
        self.host.release(self.id);
    }
}

/// In another host, a span's number would stand for some other span.
pub(crate) fn check_same_host(one: &dyn RunHost, other: &dyn RunHost) -> Result<()> {
    if !std::ptr::addr_eq(one, other) {
        return Err(SpanError::OtherSession.into());
    }
    Ok(())
}

#[derive(Debug, thiserror::Error)]
enum SpanError {
    #[error("{range:?} is not a range in a span of {len} elements")]
    OutOfRange { range: Range<usize>, len: usize },
    #[error("{size_bytes} bytes are not whole elements of `{element}`")]
    PartialElement {
        size_bytes: usize,
        element: &'static str,
    },
    #[error("a span whose count is on the device cannot be cast to `{element}`, of another size")]
    CountedCast { element: &'static str },
    #[error("a span of one session cannot be used in another; pass it on as a buffer")]
    OtherSession,
}

impl ErrorDetail for SpanError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}
