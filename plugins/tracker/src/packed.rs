//! Output columns that lie end to end in one allocation.
//!
//! The engine downloads such columns with one copy. On a GPU, the calls for a dozen copies would
//! limit how many events a second it does.

use septum_sdk::{Context, Length, Number, Result, Span};

pub(crate) struct Packed<'a> {
    bytes: Span<'a, u8>,
    used_bytes: usize,
}

impl<'a> Packed<'a> {
    pub fn new(cx: Context<'a>, name: &str, size_bytes: usize) -> Result<Self> {
        Ok(Self {
            bytes: cx.scratch(name, size_bytes)?,
            used_bytes: 0,
        })
    }

    /// The next span. Take those of wider numbers first, so that each is aligned.
    pub fn take<'l, T: Number>(&mut self, length: impl Into<Length<'l>>) -> Result<Span<'a, T>> {
        let length = length.into();
        let start = self.used_bytes;
        self.used_bytes += length.capacity() * size_of::<T>();
        let values = self.bytes.slice(start..self.used_bytes)?.cast::<T>()?;
        values.slice_at(0, length)
    }
}
