//! Sums, minima and maxima: of a whole span, of segments, and of runs of equal keys.

use std::marker::PhantomData;

use septum_sdk::{Context, Grid, KernelRef, Number, Result, Setup, Span, arguments, bail};

use crate::{Compact, Gather, TILE};

/// How values are combined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// The sum. That of integers wraps round, and that of no values is 0.
    Sum,
    /// The least value. NaN is passed over, and no values give the type's largest.
    Min,
    /// The largest value. NaN is passed over, and no values give the type's least.
    Max,
}

/// A 32- or 64-bit number.
pub trait Summable: Number {
    /// What `operation` gives for no values.
    fn neutral(operation: Operation) -> Self;
}

macro_rules! summable {
    ($($ty:ident $least:ident $largest:ident),*) => {$(
        impl Summable for $ty {
            fn neutral(operation: Operation) -> Self {
                [Self::default(), $ty::$largest, $ty::$least][operation as usize]
            }
        }
    )*};
}

summable!(i32 MIN MAX, u32 MIN MAX, i64 MIN MAX, u64 MIN MAX, f32 NEG_INFINITY INFINITY, f64 NEG_INFINITY INFINITY);

/// Combines many values into one.
#[derive(Debug, Clone, Copy)]
pub struct Reduce<T> {
    tiles: KernelRef,
    segments: KernelRef,
    marker: PhantomData<T>,
}

impl<T: Summable> Reduce<T> {
    /// Asks for its kernels.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        let mut kernel = |name| setup.kernel(&format!("primitives.reduce_{name}_{}", T::NAME));
        Ok(Self {
            tiles: kernel("tiles")?,
            segments: kernel("segments")?,
            marker: PhantomData,
        })
    }

    /// The total of each tile, of which there is at least one.
    fn tiles<'a>(
        &self,
        cx: Context<'a>,
        values: &Span<'_, T>,
        operation: Operation,
    ) -> Result<Span<'a, T>> {
        let totals = cx.scratch("tile totals", values.len().div_ceil(TILE).max(1))?;
        let (grid, neutral) = (Grid::blocks(totals.len()), T::neutral(operation));
        // SAFETY: the kernel tests its reads against the length, and a block writes its own total.
        unsafe {
            cx.launch(
                self.tiles,
                grid,
                arguments![values, &totals, operation as u32, neutral],
            )
        }?;
        Ok(totals)
    }

    /// A span whose one element is the result for all `values`.
    pub fn all<'a>(
        &self,
        cx: Context<'a>,
        values: &Span<'_, T>,
        operation: Operation,
    ) -> Result<Span<'a, T>> {
        let totals = self.tiles(cx, values, operation)?;
        if totals.len() == 1 {
            Ok(totals)
        } else {
            self.all(cx, &totals, operation)
        }
    }

    /// The result for each segment: from one of `offsets` up to the next.
    pub fn segments<'a>(
        &self,
        cx: Context<'a>,
        values: &Span<'_, T>,
        offsets: &Span<'_, u32>,
        operation: Operation,
    ) -> Result<Span<'a, T>> {
        let tiles = self.tiles(cx, values, operation)?;
        let totals = cx.scratch("segment totals", offsets.len().saturating_sub(1))?;
        let (grid, neutral) = (Grid::items(totals.len()), T::neutral(operation));
        // SAFETY: there is an offset after each total, the kernel checks the offsets, and `tiles` covers `values`.
        unsafe {
            cx.launch(
                self.segments,
                grid,
                arguments![values, &tiles, offsets, &totals, operation as u32, neutral],
            )
        }?;
        Ok(totals)
    }
}

/// One result for each run of equal keys.
#[non_exhaustive]
pub struct Runs<'a, T> {
    /// The key of each run.
    pub keys: Span<'a, u32>,
    /// Its result.
    pub totals: Span<'a, T>,
    /// Where each starts, and where the last ends.
    pub offsets: Span<'a, u32>,
}

/// Combines the values of each run of equal keys. [`Sort`](crate::Sort) first to make one run of each key.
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

    /// The runs, in order. It waits once, to learn their number.
    pub fn run<'a>(
        &self,
        cx: Context<'a>,
        keys: &Span<'_, u32>,
        values: &Span<'_, T>,
        operation: Operation,
    ) -> Result<Runs<'a, T>> {
        if keys.len() != values.len() {
            bail!(
                InvalidArgument,
                "cannot reduce {} values by {} keys",
                values.len(),
                keys.len()
            );
        }
        let offsets = self.compact.run_offsets(cx, keys)?;
        let keys = self
            .gather
            .run(cx, keys, &offsets.slice(0..offsets.len() - 1)?)?;
        Ok(Runs {
            keys,
            totals: self.reduce.segments(cx, values, &offsets, operation)?,
            offsets,
        })
    }
}
