//! Lists of unknown length, made in two passes: count the entries of each item, scan the counts,
//! and fill the entries in. Nothing is ever dropped to make a list fit.

use septum_primitives::Scan;
use septum_sdk::{Context, Length, Number, Result, Span};

use crate::error::{LONG_LIST_HINT, ListTooLong};

/// The words that the 64-bit total takes up in front of the offsets.
const TOTAL_WORDS: usize = size_of::<u64>() / size_of::<u32>();
/// The most elements that a launch can index.
const MAX_SPAN_LEN: usize = i32::MAX as usize;

/// A list that is still to be made.
pub(crate) struct ListBuilder<'a> {
    /// What the entries are called in errors.
    pub name: &'static str,
    /// The number of items, each of which has any number of entries.
    pub items: Length<'a>,
    /// How many entries to expect.
    pub guess: usize,
    /// How many values of its longest span each entry takes.
    pub values_per_entry: usize,
}

/// What one launch of a list's kernel works with.
pub(crate) struct Pass<'a> {
    /// The length of the columns to allocate. It is 0 in the counting pass.
    pub length: Length<'a>,
    /// By item: the counting pass writes its count, and the filling pass reads its offset.
    pub offsets: &'a Span<'a, u32>,
    /// The counting pass adds the counts to it.
    pub total: &'a Span<'a, u64>,
}

pub(crate) struct List<'a, T> {
    /// Where each item's entries start, and where those of the last end.
    pub offsets: Span<'a, u32>,
    pub columns: T,
}

impl ListBuilder<'_> {
    /// Makes the list. `run_pass` allocates the columns and launches the kernel.
    pub fn build<'a, T>(
        self,
        cx: Context<'a>,
        scan: &Scan<u32>,
        run_pass: impl Fn(Pass<'_>) -> Result<T>,
    ) -> Result<List<'a, T>> {
        // The total and the offsets share one fill.
        let zeros = cx.filled("offsets", TOTAL_WORDS + self.items.capacity() + 1, 0_u32)?;
        let total = zeros.slice(0..TOTAL_WORDS)?.cast::<u64>()?;
        let offsets = zeros.slice_at(TOTAL_WORDS, self.items.plus(1)?)?;
        // A launch takes at most four counts, and the kernels never ask for this length.
        let uncounted_offsets = offsets.slice(0..offsets.len())?;
        let pass = |length| Pass {
            length,
            offsets: &uncounted_offsets,
            total: &total,
        };

        let empty_columns = run_pass(pass(0.into()))?;
        scan.exclusive(cx, &offsets)?;

        let name = self.name;
        let length = cx.guessed_length(name, &total, self.guess)?;
        let len = length.capacity();
        let max_len = MAX_SPAN_LEN / self.values_per_entry - 1;
        if len > max_len {
            return Err(ListTooLong { name, max_len }.into());
        }

        let columns = if len == 0 {
            empty_columns
        } else {
            run_pass(pass(length)).map_err(|error| {
                error.context(format_args!("there are {len} {name} ({LONG_LIST_HINT})"))
            })?
        };
        Ok(List { offsets, columns })
    }
}

/// Two columns from one allocation, since each allocation takes the device's lock.
pub(crate) fn column_pair<'a, T: Number>(
    cx: Context<'a>,
    name: &str,
    length: Length<'_>,
) -> Result<[Span<'a, T>; 2]> {
    let both = cx.scratch(name, 2 * length.capacity())?;
    let second_start = length.capacity();
    Ok([
        both.slice_at(0, length)?,
        both.slice_at(second_start, length)?,
    ])
}
