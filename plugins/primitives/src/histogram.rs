//! Counts of keys, and offset tables.

use septum_sdk::{Context, Grid, Length, Result, Setup, Span};

use crate::Scan;
use crate::kernels::{self, HistogramArgs};

/// Counts keys from 0 up to a number of bins. A key past them fails the stream.
#[derive(Debug, Clone, Copy)]
pub struct Histogram {
    kernel: kernels::Histogram,
    scan: Scan<u32>,
}

impl Histogram {
    /// Asks for its kernels.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            kernel: kernels::Histogram::new(setup)?,
            scan: Scan::new(setup)?,
        })
    }

    /// How often each key occurs.
    pub fn counts<'a, 'l>(
        &self,
        cx: Context<'a>,
        keys: &Span<'_, u32>,
        bins: impl Into<Length<'l>>,
    ) -> Result<Span<'a, u32>> {
        let counts = cx.filled("counts", bins, 0)?;
        self.count_into(cx, keys, &counts)?;
        Ok(counts)
    }

    /// The offset table: where each key starts once the keys are sorted, and where the last ends.
    pub fn offsets<'a, 'l>(
        &self,
        cx: Context<'a>,
        keys: &Span<'_, u32>,
        bins: impl Into<Length<'l>>,
    ) -> Result<Span<'a, u32>> {
        let bins = bins.into();
        let offsets = cx.filled("offsets", bins.plus(1)?, 0)?;
        self.count_into(cx, keys, &offsets.slice_at(0, bins)?)?;
        self.scan.exclusive(cx, &offsets)?;
        Ok(offsets)
    }

    fn count_into(
        &self,
        cx: Context<'_>,
        keys: &Span<'_, u32>,
        counts: &Span<'_, u32>,
    ) -> Result<()> {
        let args = HistogramArgs { keys, counts };
        self.kernel.launch(cx, Grid::items(keys.len()), args)
    }
}
