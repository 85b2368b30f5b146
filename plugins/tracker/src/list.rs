//! Lists of unknown length: the host's side of `kernels/lists.h`.
//!
//! Nothing is ever dropped to make a list fit. If it has too little room, the engine runs the stage
//! again with more.

use septum_primitives::Scan;
use septum_sdk::{Context, Error, Grid, Length, Result, Setup, Span};

use crate::error::{LONG_LIST_HINT, ListTooLong};
use crate::kernels::{ENTRY_HEADER, PlaceEntries, PlaceEntriesArgs};
use crate::settings::Settings;

/// The words that the 64-bit total takes up in front of the counts.
const TOTAL_WORDS: usize = size_of::<u64>() / size_of::<u32>();
/// The most elements that a launch can index.
const MAX_SPAN_LEN: usize = i32::MAX as usize;

/// Makes one kind of list.
pub(crate) struct ListMaker {
    /// What the entries are called in errors.
    name: &'static str,
    /// How many values an entry has.
    columns: usize,
    scan: Scan<u32>,
    place_entries: PlaceEntries,
}

/// What the kernel that appends the entries writes.
pub(crate) struct Appended<'a> {
    /// By item: the number of its entries.
    pub counts: Span<'a, u32>,
    /// One element: the number of all entries, or an estimate if they do not fit.
    pub total: Span<'a, u64>,
    pub entries: Span<'a, u32>,
    /// How many entries that has room for.
    pub capacity: usize,
}

/// The entries in the order of their items.
pub(crate) struct List<'a> {
    /// One whole column after another. Each takes up the capacity of `length`.
    values: Span<'a, u32>,
    length: Length<'a>,
    /// Where each item's entries start, and where those of the last end.
    pub offsets: Span<'a, u32>,
}

impl<'a> List<'a> {
    pub fn column(&self, index: usize) -> Result<Span<'a, u32>> {
        let start = index * self.length.capacity();
        self.values.slice_at(start, self.length)
    }

    /// The first `count` columns, as one span.
    pub fn first_columns(&self, count: usize) -> Result<Span<'a, u32>> {
        self.values.slice(0..count * self.length.capacity())
    }
}

impl ListMaker {
    pub fn new(
        setup: &mut Setup<'_>,
        settings: &Settings,
        name: &'static str,
        columns: usize,
    ) -> Result<Self> {
        Ok(Self {
            name,
            columns,
            scan: Scan::new(setup)?,
            place_entries: PlaceEntries::with_constants(setup, &settings.constants)?,
        })
    }

    /// Makes a list of about `guess` entries. `append` launches the kernel, which has `items`.
    pub fn make<'a>(
        &self,
        cx: Context<'a>,
        items: usize,
        guess: usize,
        append: impl FnOnce(&Appended<'_>) -> Result<()>,
    ) -> Result<List<'a>> {
        let name = self.name;
        let entry_words = ENTRY_HEADER as usize + self.columns;
        let max_len = MAX_SPAN_LEN / entry_words;
        let capacity = cx.capacity(name, guess.min(max_len));
        if capacity > max_len {
            return Err(ListTooLong { name, max_len }.into());
        }
        let with_hint = |error: Error| {
            error.context(format_args!(
                "room for {capacity} {name} ({LONG_LIST_HINT})"
            ))
        };

        // The total and the counts share one fill.
        let zeros = cx.filled("counts", TOTAL_WORDS + items + 1, 0_u32)?;
        let appended = Appended {
            total: zeros.slice(0..TOTAL_WORDS)?.cast()?,
            counts: zeros.slice_at(TOTAL_WORDS, items + 1)?,
            entries: cx
                .scratch(name, capacity * entry_words)
                .map_err(with_hint)?,
            capacity,
        };
        append(&appended)?;

        let length = cx.fitted_length(name, &appended.total)?;
        let values = cx.scratch(name, self.columns * length.capacity());
        let list = List {
            values: values.map_err(with_hint)?,
            length,
            offsets: appended.counts,
        };
        self.scan.exclusive(cx, &list.offsets)?;
        let args = PlaceEntriesArgs {
            entries: &appended.entries,
            offsets: &list.offsets,
            counted: &appended.entries.slice_at(0, length)?,
            columns: self.columns as u32,
            table: &list.values,
        };
        self.place_entries
            .launch(cx, Grid::items(length.capacity()), args)?;
        Ok(list)
    }
}
