//! Prefix sums.

use septum_sdk::{Context, Grid, KernelRef, Result, Setup, Span, arguments};

use crate::{Operation, Reduce, Summable, TILE};

/// Prefix sums, in place.
#[derive(Debug, Clone, Copy)]
pub struct Scan<T> {
    reduce: Reduce<T>,
    tiles: KernelRef,
}

impl<T: Summable> Scan<T> {
    /// Asks for its kernels.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self { reduce: Reduce::new(setup)?, tiles: setup.kernel(&format!("primitives.scan_tiles_{}", T::NAME))? })
    }

    /// Replaces each value with the sum of those before it. With one spare element at the end, that gets the total.
    pub fn exclusive(&self, cx: Context<'_>, values: &Span<'_, T>) -> Result<()> {
        let tiles = values.len().div_ceil(TILE);
        let bases =
            if tiles > 1 { self.reduce.tiles(cx, values, Operation::Sum)? } else { cx.scratch("tile totals", 0)? };
        if tiles > 1 {
            self.exclusive(cx, &bases)?;
        }
        // SAFETY: the kernel tests both lengths, and a thread writes its own run.
        unsafe { cx.launch(self.tiles, Grid::blocks(tiles), arguments![values, &bases]) }
    }
}
