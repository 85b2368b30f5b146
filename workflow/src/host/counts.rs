//! A stage's lengths and flags: read back, or kept and checked on the device.

use septum_core::{
    Arg, Buffer, ElementInfo, ErrorDetail, ErrorKind, Grid, Result, ScalarType, args,
};
use septum_sdk::host::{Bound, RawLength, RunHost, SpanId};

use super::ports::{Counting, TableLength};
use super::session::Session;
use super::spans::Memory;

/// Beyond this capacity, a wait for the true length costs less than the memory of a wrong guess.
const MAX_GUESSED_CAPACITY: usize = 1 << 22;

/// A count that a stage holds as a span.
pub(super) struct Count {
    pub span: SpanId,
    pub buffer: Buffer<u8>,
    /// If it was made by adding to another.
    sum: Option<Sum>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Sum {
    base: SpanId,
    addend: i32,
}

/// What `take_count` does with a number.
struct Take {
    capacity: usize,
    /// Whether a larger number is a failure. Otherwise it is cut.
    must_fit: bool,
    addend: i32,
}

impl Session<'_> {
    /// A length as the stage sees it. One count is always one span, so that a stage can compare.
    pub(super) fn lend_length(&self, length: &TableLength) -> RawLength {
        let count = length.count.as_ref().map(|buffer| {
            let counts = self.counts.borrow();
            let known = counts.iter().find(|count| count.buffer.is_same(buffer));
            let known = known.map(|count| count.span);
            drop(counts);
            known.unwrap_or_else(|| self.add_count(buffer.clone(), None))
        });
        RawLength {
            capacity: length.capacity,
            count,
        }
    }

    fn add_count(&self, buffer: Buffer<u8>, sum: Option<Sum>) -> SpanId {
        let span = self.add_span(Memory::Input(buffer.clone()), ElementInfo::of::<u32>());
        self.counts.borrow_mut().push(Count { span, buffer, sum });
        span
    }

    /// The buffer of a count that the stage has been given.
    pub(super) fn count_buffer(&self, span: SpanId) -> Result<Buffer<u8>> {
        let counts = self.counts.borrow();
        match counts.iter().find(|count| count.span == span) {
            Some(count) => Ok(count.buffer.clone()),
            None => Err(CountError::NotALength { span }.into()),
        }
    }

    /// See [`RunHost::length`].
    pub(super) fn length_within(&self, span: SpanId, bound: Bound<'_>) -> Result<RawLength> {
        let words = self.counter_words(span)?;
        let capacity = match bound {
            Bound::AtMost(max) => max,
            Bound::Guess { name, guess } => self.capacity(name, guess),
            Bound::Capacity { name } => self.capacities.borrow().given(name)?,
        };

        let is_large_guess =
            matches!(bound, Bound::Guess { .. }) && capacity > MAX_GUESSED_CAPACITY;
        if self.counts_on_device() && !is_large_guess {
            let take = Take {
                capacity,
                must_fit: !matches!(bound, Bound::AtMost(_)),
                addend: 0,
            };
            let count = self.take_count(&words, &take)?;
            let count = Some(self.add_count(count, None));
            return Ok(RawLength { capacity, count });
        }

        let mut bytes = [0; size_of::<u64>()];
        self.download(&words, &mut bytes[..words.len()])?;
        let len = usize::try_from(u64::from_le_bytes(bytes)).unwrap_or(usize::MAX);
        match bound {
            Bound::AtMost(max) => return Ok(len.min(max).into()),
            Bound::Guess { name, .. } => self.capacities.borrow_mut().note(name, len),
            Bound::Capacity { name } => self.check_fit(name, len)?,
        }
        Ok(len.into())
    }

    /// The bytes of a span that has one `u32` or one `u64`.
    fn counter_words(&self, span: SpanId) -> Result<Buffer<u8>> {
        let spans = self.spans.borrow();
        let span = spans.get(span)?;
        let buffer = span.readable()?;
        match span.element.layout().scalar() {
            Some(ty @ (ScalarType::U32 | ScalarType::U64)) if buffer.len() == ty.size_bytes() => {
                Ok(buffer.clone())
            }
            _ => Err(CountError::NotACounter {
                name: buffer.name().to_owned(),
            }
            .into()),
        }
    }

    /// See [`RunHost::add_to_length`]. Equal sums share one count.
    pub(super) fn add_to_count(&self, length: RawLength, addend: i32) -> Result<RawLength> {
        let capacity = length.capacity.saturating_add_signed(addend as isize);
        let Some(span) = length.count else {
            return Ok(capacity.into());
        };

        let mut sum = Sum { base: span, addend };
        let counts = self.counts.borrow();
        let own = counts.iter().find(|count| count.span == span);
        // A difference may have stopped at 0, so only a sum can be taken back.
        if let Some(earlier) = own.and_then(|count| count.sum)
            && earlier.addend > 0
        {
            sum.base = earlier.base;
            sum.addend = earlier.addend.saturating_add(addend);
        }
        let known = counts.iter().find(|count| count.sum == Some(sum));
        let known = known.map(|count| count.span);
        drop(counts);

        let count = match known {
            _ if sum.addend == 0 => sum.base,
            Some(known) => known,
            None => {
                let take = Take {
                    capacity: usize::MAX,
                    must_fit: false,
                    addend: sum.addend,
                };
                let count = self.take_count(&self.count_buffer(sum.base)?, &take)?;
                self.add_count(count, Some(sum))
            }
        };
        let count = Some(count);
        Ok(RawLength { capacity, count })
    }

    /// See [`RunHost::expect_zeros`].
    pub(super) fn read_flags(&self, span: SpanId, values: &mut [u32]) -> Result<()> {
        let flags = self.spans.borrow().get(span)?.readable()?.clone();
        if !self.counts_on_device() || flags.is_empty() {
            return self.download(&flags, bytemuck::cast_slice_mut(values));
        }

        let take = Take {
            capacity: 0,
            must_fit: true,
            addend: 0,
        };
        self.take_count(&flags, &take)?;
        values.fill(0);
        Ok(())
    }

    pub(super) fn counts_on_device(&self) -> bool {
        matches!(self.ports.counting, Counting::OnDevice { .. })
    }

    /// Queues the kernel that checks a number, and gives the count that it writes.
    fn take_count(&self, words: &Buffer<u8>, take: &Take) -> Result<Buffer<u8>> {
        self.findings.borrow_mut().has_assumed = true;
        let Counting::OnDevice {
            kernel: Some(kernel),
            ..
        } = self.ports.counting
        else {
            return Err(CountError::NeedsWait.into());
        };

        let count = self.stream.alloc::<u32>("count", 1)?;
        let capacity = u32::try_from(take.capacity).unwrap_or(u32::MAX);
        let arguments = args![
            Arg::untyped(words, ElementInfo::of::<u32>(), None),
            capacity,
            u32::from(take.must_fit),
            take.addend,
            &count
        ];
        self.stream
            .launch_safe(self.kernel(kernel)?, Grid::items(1), arguments)?;
        count.cast()
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum CountError {
    #[error("span `{name}` must have one `u32` or one `u64` to give a length")]
    NotACounter { name: String },
    #[error("span number {span} is not the count of a length")]
    NotALength { span: SpanId },
    /// The engine answers this by doing the run again, so a user does not see it.
    #[error("a replayable stage cannot wait for the device in this run")]
    NeedsWait,
}

impl ErrorDetail for CountError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}
