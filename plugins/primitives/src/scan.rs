//! Prefix sums.

use std::marker::PhantomData;

use septum_sdk::{Context, Grid, KernelRef, Result, Setup, Span, arguments};

use crate::Summable;

/// What one block of `scan.c` works on.
const TILE_BYTES: usize = 16 << 10;
/// Up to this many tiles, each block adds up the totals before it, which saves a launch.
const FEW_TILES: usize = 1024;

/// Prefix sums, in place.
#[derive(Debug, Clone, Copy)]
pub struct Scan<T> {
    sum: KernelRef,
    scan: KernelRef,
    marker: PhantomData<T>,
}

impl<T: Summable> Scan<T> {
    /// Asks for its kernels.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        let mut kernel = |name| setup.kernel(&format!("primitives.{name}_tiles_{}", T::NAME));
        Ok(Self {
            sum: kernel("sum")?,
            scan: kernel("scan")?,
            marker: PhantomData,
        })
    }

    /// Replaces each value with the sum of those before it. With one spare element at the end, that gets the total.
    pub fn exclusive(&self, cx: Context<'_>, values: &Span<'_, T>) -> Result<()> {
        let tiles = values.len().div_ceil(TILE_BYTES / size_of::<T>());
        let totals = cx.scratch::<T>("tile totals", if tiles > 1 { tiles } else { 0 })?;
        // SAFETY: each total has a tile, and the kernel tests its reads in the last against the length.
        unsafe {
            cx.launch(
                self.sum,
                Grid::blocks(totals.len()),
                arguments![values, &totals],
            )
        }?;
        if tiles > FEW_TILES {
            self.exclusive(cx, &totals)?;
        }
        // SAFETY: each tile but a single one has a total, and a block writes its own tile.
        unsafe {
            cx.launch(
                self.scan,
                Grid::blocks(tiles),
                arguments![values, &totals, u32::from(tiles > FEW_TILES)],
            )
        }
    }
}
