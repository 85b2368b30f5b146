//! Prefix sums.

use septum_sdk::{Context, ErrorDetail, ErrorKind, Grid, Result, Setup, Span};

use crate::Summable;
use crate::kernels::scan::{ScanTiles, ScanTilesArgs, SumTiles, SumTilesArgs, TILE_BYTES};

/// Up to this many tiles, each block adds up the totals before it, which saves a launch.
const MAX_UNSCANNED_TILES: usize = 1024;

/// Prefix sums, in place.
#[derive(Debug, Clone, Copy)]
pub struct Scan<T> {
    sum_tiles: SumTiles<T>,
    scan_tiles: ScanTiles<T>,
}

impl<T: Summable> Scan<T> {
    /// Asks for its kernels.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            sum_tiles: SumTiles::new(setup)?,
            scan_tiles: ScanTiles::new(setup)?,
        })
    }

    /// Replaces each value with the sum of those before it. A spare element at the end therefore
    /// gets the total.
    pub fn exclusive(&self, cx: Context<'_>, values: &Span<'_, T>) -> Result<()> {
        let tile_len = TILE_BYTES as usize / size_of::<T>();
        let tiles = values.len().div_ceil(tile_len);

        // A single tile starts from 0, and needs no total.
        let total_count = if tiles > 1 { tiles } else { 0 };
        let totals = cx.scratch::<T>("tile totals", total_count)?;
        let args = SumTilesArgs {
            values,
            totals: &totals,
        };
        // SAFETY: each total has a tile, and the kernel bounds its reads in the last one.
        unsafe { self.sum_tiles.launch(cx, Grid::blocks(total_count), args) }?;

        let scans_totals = tiles > MAX_UNSCANNED_TILES;
        if scans_totals {
            // The order of these additions must not depend on a capacity.
            if T::TYPE.is_float() && !values.length().is_known() {
                return Err(LongCountedScan.into());
            }
            self.exclusive(cx, &totals)?;
        }

        let args = ScanTilesArgs {
            values,
            totals: &totals,
            totals_are_scanned: scans_totals.into(),
        };
        // SAFETY: each tile but a single one has a total, and a block writes its own tile.
        unsafe { self.scan_tiles.launch(cx, Grid::blocks(tiles), args) }
    }
}

/// The engine answers this by doing the run again, with lengths that the host knows.
#[derive(Debug, thiserror::Error)]
#[error("a scan of millions of floats needs their number on the host")]
struct LongCountedScan;

impl ErrorDetail for LongCountedScan {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Unsupported
    }
}
