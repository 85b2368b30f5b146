//! The indices of marked rows.

use septum_sdk::{Context, Grid, KernelRef, Result, Setup, Span, arguments};

use crate::Scan;

/// Rows that were kept. Their number is on the device.
#[non_exhaustive]
pub struct Selection<'a> {
    /// Their indices in order, and then spare room. A kernel can take `indices.counted(&count)`.
    pub indices: Span<'a, u32>,
    /// One element: how many they are.
    pub count: Span<'a, u32>,
}

impl<'a> Selection<'a> {
    /// Just the indices. It waits, to learn their number.
    pub fn exact(&self) -> Result<Span<'a, u32>> {
        self.indices.slice(0..self.count.read()?[0] as usize)
    }
}

/// Finds the rows to keep. [`Gather`](crate::Gather) then compacts any number of columns.
#[derive(Debug, Clone, Copy)]
pub struct Compact {
    mark_kept: KernelRef,
    mark_runs: KernelRef,
    list: KernelRef,
    scan: Scan<u32>,
}

impl Compact {
    /// Asks for its kernels.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            mark_kept: setup.kernel("primitives.mark_kept")?,
            mark_runs: setup.kernel("primitives.mark_runs")?,
            list: setup.kernel("primitives.list_marked")?,
            scan: Scan::new(setup)?,
        })
    }

    /// The rows where `keep` is not 0.
    pub fn select<'a>(&self, cx: Context<'a>, keep: &Span<'_, u8>) -> Result<Selection<'a>> {
        let marks = cx.scratch("marks", keep.len() + 1)?;
        // SAFETY: the kernel tests its reads against the length.
        unsafe {
            cx.launch(
                self.mark_kept,
                Grid::items(marks.len()),
                arguments![keep, &marks],
            )
        }?;
        self.list(cx, marks)
    }

    /// Where each run of equal keys starts, and where the last ends. It waits, to learn their number.
    pub fn run_offsets<'a>(&self, cx: Context<'a>, keys: &Span<'_, u32>) -> Result<Span<'a, u32>> {
        let marks = cx.scratch("marks", keys.len() + 1)?;
        // SAFETY: the kernel tests its reads against the length.
        unsafe {
            cx.launch(
                self.mark_runs,
                Grid::items(marks.len()),
                arguments![keys, &marks],
            )
        }?;
        let starts = self.list(cx, marks)?;
        starts
            .indices
            .slice(0..starts.count.read()?[0] as usize + 1)
    }

    fn list<'a>(&self, cx: Context<'a>, marks: Span<'a, u32>) -> Result<Selection<'a>> {
        self.scan.exclusive(cx, &marks)?;
        let indices = cx.scratch("kept rows", marks.len())?;
        // SAFETY: the scan of zeros and ones is at most its index, and each value is written by the last that has it.
        unsafe {
            cx.launch(
                self.list,
                Grid::items(marks.len()),
                arguments![&marks, &indices],
            )
        }?;
        Ok(Selection {
            indices,
            count: marks.slice(marks.len() - 1..marks.len())?,
        })
    }
}
