//! Stream compaction: the indices of marked rows.

use septum_sdk::{Context, Grid, Result, Setup, Span};

use crate::Scan;
use crate::kernels::{
    ListMarked, ListMarkedArgs, ListPacked, ListPackedArgs, MarkKept, MarkKeptArgs, MarkRuns,
    MarkRunsArgs, PackKept, PackKeptArgs, ROWS_IN_A_WORD,
};

/// With fewer rows, an item for each word of flags would leave most of a GPU idle.
const MIN_PACKED_ROWS: usize = 1 << 20;

/// Rows that were kept. Their number is on the device.
pub struct Selection<'a> {
    /// Their indices in order, and then unused space. A kernel can take `indices.counted(&count)`.
    pub indices: Span<'a, u32>,
    /// One element: their number.
    pub count: Span<'a, u32>,
    cx: Context<'a>,
}

impl<'a> Selection<'a> {
    /// Just the indices. It waits to learn their number, unless the stage is replayable.
    pub fn exact(&self) -> Result<Span<'a, u32>> {
        let length = self.cx.bounded_length(&self.count, self.indices.len())?;
        self.indices.slice_at(0, length)
    }
}

/// Finds the rows to keep. [`Gather`](crate::Gather) then compacts any number of columns.
#[derive(Debug, Clone, Copy)]
pub struct Compact {
    mark_kept: MarkKept,
    mark_runs: MarkRuns,
    list_marked: ListMarked,
    pack_kept: PackKept,
    list_packed: ListPacked,
    scan: Scan<u32>,
}

impl Compact {
    /// Asks for its kernels.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            mark_kept: MarkKept::new(setup)?,
            mark_runs: MarkRuns::new(setup)?,
            list_marked: ListMarked::new(setup)?,
            pack_kept: PackKept::new(setup)?,
            list_packed: ListPacked::new(setup)?,
            scan: Scan::new(setup)?,
        })
    }

    /// The rows where `keep` is not 0.
    pub fn select<'a>(&self, cx: Context<'a>, keep: &Span<'_, u8>) -> Result<Selection<'a>> {
        if keep.len() >= MIN_PACKED_ROWS {
            return self.select_packed(cx, keep);
        }
        let marks = cx.scratch("marks", keep.len() + 1)?;
        let args = MarkKeptArgs {
            keep,
            marks: &marks,
        };
        self.mark_kept.launch(cx, Grid::items(marks.len()), args)?;
        self.select_marked(cx, marks)
    }

    /// Where each run of equal keys starts, and where the last ends. It waits to learn their
    /// number, unless the stage is replayable.
    pub fn run_offsets<'a>(&self, cx: Context<'a>, keys: &Span<'_, u32>) -> Result<Span<'a, u32>> {
        // The row after the last is marked too, as the end of the last run.
        let marks = cx.scratch("marks", keys.len() + 2)?;
        let args = MarkRunsArgs {
            keys,
            marks: &marks,
        };
        self.mark_runs.launch(cx, Grid::items(marks.len()), args)?;
        self.select_marked(cx, marks)?.exact()
    }

    fn select_packed<'a>(&self, cx: Context<'a>, keep: &Span<'_, u8>) -> Result<Selection<'a>> {
        let word_count = keep.len().div_ceil(ROWS_IN_A_WORD as usize);
        let grid = Grid::items(word_count + 1);
        let words = cx.scratch("words of flags", word_count + 1)?;
        let offsets = cx.scratch("offsets of words", word_count + 1)?;
        let args = PackKeptArgs {
            keep,
            words: &words,
            counts: &offsets,
        };
        self.pack_kept.launch(cx, grid, args)?;
        self.scan.exclusive(cx, &offsets)?;

        let indices = cx.scratch("kept rows", keep.len())?;
        let args = ListPackedArgs {
            words: &words,
            offsets: &offsets,
            indices: &indices,
        };
        self.list_packed.launch(cx, grid, args)?;

        Ok(Selection {
            indices,
            count: offsets.slice(word_count..word_count + 1)?,
            cx,
        })
    }

    /// `marks` has a 0 or a 1 for each row, and then a 0 that the scan turns into their sum.
    fn select_marked<'a>(&self, cx: Context<'a>, marks: Span<'a, u32>) -> Result<Selection<'a>> {
        let rows = marks.len() - 1;
        self.scan.exclusive(cx, &marks)?;

        let indices = cx.scratch("kept rows", rows)?;
        let args = ListMarkedArgs {
            offsets: &marks,
            indices: &indices,
        };
        self.list_marked.launch(cx, Grid::items(rows), args)?;

        Ok(Selection {
            indices,
            count: marks.slice(rows..rows + 1)?,
            cx,
        })
    }
}
