//! The arguments of a launch.

use std::fmt;

use septum_core::{Number, Result};

use crate::host::{RawArgument, RunHost};
use crate::span::{Span, check_same_host};

/// A span or a number, as a kernel's argument.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    raw: RawArgument,
    /// The host that the span belongs to.
    span_host: Option<&'a dyn RunHost>,
    /// The host that the span's count belongs to.
    count_host: Option<&'a dyn RunHost>,
}

/// The arguments of [`Context::launch`](crate::Context::launch), in the order of the signature and
/// without its constants.
#[macro_export]
macro_rules! arguments {
    ($($argument:expr),* $(,)?) => { &[$($crate::Argument::from($argument)),*] };
}

impl Argument<'_> {
    /// The argument as `host` takes it. A span of another host is an error.
    pub(crate) fn raw_in(&self, host: &dyn RunHost) -> Result<RawArgument> {
        for owner in [self.span_host, self.count_host].into_iter().flatten() {
            check_same_host(owner, host)?;
        }
        Ok(self.raw)
    }
}

impl fmt::Debug for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(f)
    }
}

impl<T: Number> From<T> for Argument<'_> {
    fn from(number: T) -> Self {
        Self {
            raw: RawArgument::Number(number.into()),
            span_host: None,
            count_host: None,
        }
    }
}

impl<'a, T> From<&'a Span<'_, T>> for Argument<'a> {
    fn from(span: &'a Span<'_, T>) -> Self {
        Self {
            raw: RawArgument::Span(span.id, span.length.count),
            span_host: Some(span.host),
            count_host: None,
        }
    }
}

/// A span whose length the kernel reads from device memory. [`Span::counted`] makes one.
pub struct CountedSpan<'a, T> {
    span: &'a Span<'a, T>,
    count: &'a Span<'a, u32>,
}

impl<T> Span<'_, T> {
    /// The span as an argument of `count[0]` elements, or of all if that is more. The kernel reads
    /// the count itself, so the host need not wait for it.
    pub fn counted<'a>(&'a self, count: &'a Span<'_, u32>) -> CountedSpan<'a, T> {
        CountedSpan { span: self, count }
    }
}

impl<'a, T> From<CountedSpan<'a, T>> for Argument<'a> {
    fn from(CountedSpan { span, count }: CountedSpan<'a, T>) -> Self {
        Self {
            raw: RawArgument::Span(span.id, Some(count.id)),
            span_host: Some(span.host),
            count_host: Some(count.host),
        }
    }
}

/// What a kernel's generated arguments take for a span of `T`: a [`Span`] or a [`CountedSpan`].
pub trait SpanArgument<T> {
    /// The same as a positional argument.
    fn to_argument(&self) -> Argument<'_>;
}

impl<T> SpanArgument<T> for Span<'_, T> {
    fn to_argument(&self) -> Argument<'_> {
        self.into()
    }
}

impl<T> SpanArgument<T> for CountedSpan<'_, T> {
    fn to_argument(&self) -> Argument<'_> {
        self.span.counted(self.count).into()
    }
}
