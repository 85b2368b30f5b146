//! Lengths that may be known only on the device.

use std::fmt;

use septum_core::{Number, Result};

use crate::host::{Bound, RawLength, RunHost};
use crate::span::check_same_host;
use crate::{Context, Span};

/// The number of elements in a span, or of rows in a table.
///
/// In a [replayable](crate::Setup::replayable) stage it may be a *capacity*, which the host knows,
/// and a *count* on the device, which is at most that. A span of such a length has memory for the
/// capacity, and a kernel sees the count as its `LEN`. In any other stage it is a plain number.
#[derive(Clone, Copy)]
pub struct Length<'a> {
    pub(crate) raw: RawLength,
    /// The host that the count belongs to, if there is one.
    host: Option<&'a dyn RunHost>,
}

impl<'a> Length<'a> {
    pub(crate) fn new(host: &'a dyn RunHost, raw: RawLength) -> Self {
        Self {
            raw,
            host: raw.count.map(|_| host),
        }
    }

    /// The length as `host` takes it. One with a count of another host's is an error.
    pub(crate) fn raw_in(self, host: &dyn RunHost) -> Result<RawLength> {
        if let Some(own) = self.host {
            check_same_host(own, host)?;
        }
        Ok(self.raw)
    }

    /// The most that it can be, by which to size memory and grids.
    pub fn capacity(self) -> usize {
        self.raw.capacity
    }

    /// Whether the host knows it, so that it equals its capacity.
    pub fn is_known(self) -> bool {
        self.raw.count.is_none()
    }

    /// This length and `addend` more, but no less than 0. A table of offsets is `plus(1)`.
    pub fn plus(self, addend: i32) -> Result<Self> {
        match self.host {
            Some(host) => Ok(Self::new(host, host.add_to_length(self.raw, addend)?)),
            None => Ok(self
                .capacity()
                .saturating_add_signed(addend as isize)
                .into()),
        }
    }
}

impl From<usize> for Length<'_> {
    fn from(len: usize) -> Self {
        Self {
            raw: len.into(),
            host: None,
        }
    }
}

/// Two lengths are equal if they are sure to be, whatever the counts hold.
impl PartialEq for Length<'_> {
    fn eq(&self, other: &Self) -> bool {
        let has_same_host = match (self.host, other.host) {
            (Some(own), Some(other)) => std::ptr::addr_eq(own, other),
            _ => true,
        };
        self.raw == other.raw && has_same_host
    }
}

impl fmt::Debug for Length<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(f)
    }
}

/// A type that kernels count in: `u32` or `u64`.
pub trait Counter: Number {}

impl Counter for u32 {}
impl Counter for u64 {}

/// Each of these reads a number back, and waits for it, unless the stage is
/// [replayable](crate::Setup::replayable). There the number stays on the device, which checks what
/// was assumed of it. If that is wrong, the engine does the run again with every wait.
impl<'a> Context<'a> {
    /// The length in `count`, which has one element, or `max` if that is less.
    pub fn bounded_length(self, count: &Span<'_, impl Counter>, max: usize) -> Result<Length<'a>> {
        self.length_within(count, Bound::AtMost(max))
    }

    /// The length in `count`, for memory that is allocated after the counting. `guess` is its first
    /// capacity, and the engine remembers under `name` what inputs of this size have needed.
    pub fn guessed_length(
        self,
        name: &str,
        count: &Span<'_, impl Counter>,
        guess: usize,
    ) -> Result<Length<'a>> {
        self.length_within(count, Bound::Guess { name, guess })
    }

    /// The length in `count`, for memory that was allocated with the [`Context::capacity`] of this
    /// name. It takes the place of [`Context::check_fit`].
    pub fn fitted_length(self, name: &str, count: &Span<'_, impl Counter>) -> Result<Length<'a>> {
        self.length_within(count, Bound::Capacity { name })
    }

    fn length_within<T>(self, count: &Span<'_, T>, bound: Bound<'_>) -> Result<Length<'a>> {
        let host = self.host();
        Ok(Length::new(host, host.length(count.id_in(host)?, bound)?))
    }

    /// The values of flags that are nearly always all 0, such as those of a bad input.
    ///
    /// If one is not 0, the stage may go on to read anything else back.
    pub fn expect_zeros(self, flags: &Span<'_, u32>) -> Result<Vec<u32>> {
        let host = self.host();
        let mut values = vec![0; flags.len()];
        host.expect_zeros(flags.id_in(host)?, &mut values)?;
        Ok(values)
    }
}
