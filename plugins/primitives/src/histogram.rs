//! Counts of keys, and offset tables.

use septum_sdk::{Context, Grid, KernelRef, Result, Setup, Span, arguments};

use crate::Scan;

/// Counts keys from 0 up to a number of bins. A key past them fails the stream.
#[derive(Debug, Clone, Copy)]
pub struct Histogram {
    count: KernelRef,
    scan: Scan<u32>,
}

impl Histogram {
    /// Asks for its kernels.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            count: setup.kernel("primitives.histogram")?,
            scan: Scan::new(setup)?,
        })
    }

    /// How often each key occurs.
    pub fn counts<'a>(
        &self,
        cx: Context<'a>,
        keys: &Span<'_, u32>,
        bins: usize,
    ) -> Result<Span<'a, u32>> {
        let counts = cx.filled("counts", bins, 0)?;
        self.add(cx, keys, &counts).map(|()| counts)
    }

    /// The offset table: where each key starts once the keys are sorted, and where the last ends.
    pub fn offsets<'a>(
        &self,
        cx: Context<'a>,
        keys: &Span<'_, u32>,
        bins: usize,
    ) -> Result<Span<'a, u32>> {
        let offsets = cx.filled("offsets", bins.saturating_add(1), 0)?;
        self.add(cx, keys, &offsets.slice(0..bins)?)?;
        self.scan.exclusive(cx, &offsets).map(|()| offsets)
    }

    fn add(&self, cx: Context<'_>, keys: &Span<'_, u32>, counts: &Span<'_, u32>) -> Result<()> {
        // SAFETY: the kernel checks each key, and counts with atomics.
        unsafe {
            cx.launch(
                self.count,
                Grid::items(keys.len()),
                arguments![keys, counts],
            )
        }
    }
}
