//! Sums, minima and maxima of runs of equal keys.

use septum_sdk::{Context, ErrorDetail, ErrorKind, Result, Setup, Span};

use crate::{Compact, Gather, Operation, Reduce, Summable};

/// One result for each run of equal keys.
pub struct Runs<'a, T> {
    /// The key of each run.
    pub keys: Span<'a, u32>,
    /// Its result.
    pub totals: Span<'a, T>,
    /// Where each starts, and where the last ends.
    pub offsets: Span<'a, u32>,
}

/// Combines the values of each run of equal keys. [`Sort`](crate::Sort) first to make one run of
/// each key.
#[derive(Debug, Clone, Copy)]
pub struct ReduceByKey<T> {
    reduce: Reduce<T>,
    compact: Compact,
    gather: Gather<u32>,
}

impl<T: Summable> ReduceByKey<T> {
    /// Asks for its kernels.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            reduce: Reduce::new(setup)?,
            compact: Compact::new(setup)?,
            gather: Gather::new(setup)?,
        })
    }

    /// The runs, in order. It waits once to learn their number, unless the stage is replayable.
    pub fn run<'a>(
        &self,
        cx: Context<'a>,
        keys: &Span<'_, u32>,
        values: &Span<'_, T>,
        operation: Operation,
    ) -> Result<Runs<'a, T>> {
        if keys.length() != values.length() {
            let error = KeyCountError {
                values: values.len(),
                keys: keys.len(),
            };
            return Err(error.into());
        }

        let offsets = self.compact.run_offsets(cx, keys)?;
        let starts = offsets.slice_at(0, offsets.length().plus(-1)?)?;
        let run_keys = self.gather.run(cx, keys, &starts)?;
        let totals = self.reduce.segments(cx, values, &offsets, operation)?;
        Ok(Runs {
            keys: run_keys,
            totals,
            offsets,
        })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot reduce {values} values by {keys} keys")]
struct KeyCountError {
    values: usize,
    keys: usize,
}

impl ErrorDetail for KeyCountError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}
