//! Sums, minima and maxima, of a whole span or of its segments.

use septum_sdk::{Context, Grid, Number, Result, Setup, Span};

use crate::kernels::sums::{
    self, ReduceSegments, ReduceSegmentsArgs, ReduceTiles, ReduceTilesArgs,
};

/// How values are combined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// The sum. Integers wrap around, and the sum of no values is 0.
    Sum,
    /// The smallest value. NaN is ignored, and no values give the type's largest.
    Min,
    /// The largest value. NaN is ignored, and no values give the type's smallest.
    Max,
}

impl Operation {
    /// The kernels' `operation` argument.
    fn code(self) -> u32 {
        match self {
            Self::Sum => sums::OPERATION_SUM,
            Self::Min => sums::OPERATION_MIN,
            Self::Max => sums::OPERATION_MAX,
        }
    }
}

/// A 32- or 64-bit number.
pub trait Summable: Number {
    /// What `operation` gives for no values.
    fn neutral(operation: Operation) -> Self;
}

macro_rules! impl_summable {
    ($ty:ty, $smallest:expr, $largest:expr) => {
        impl Summable for $ty {
            fn neutral(operation: Operation) -> Self {
                match operation {
                    Operation::Sum => Self::default(),
                    Operation::Min => $largest,
                    Operation::Max => $smallest,
                }
            }
        }
    };
}

impl_summable!(i32, i32::MIN, i32::MAX);
impl_summable!(u32, u32::MIN, u32::MAX);
impl_summable!(i64, i64::MIN, i64::MAX);
impl_summable!(u64, u64::MIN, u64::MAX);
impl_summable!(f32, f32::NEG_INFINITY, f32::INFINITY);
impl_summable!(f64, f64::NEG_INFINITY, f64::INFINITY);

/// Combines many values into one.
#[derive(Debug, Clone, Copy)]
pub struct Reduce<T> {
    reduce_tiles: ReduceTiles<T>,
    reduce_segments: ReduceSegments<T>,
}

impl<T: Summable> Reduce<T> {
    /// Asks for its kernels.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            reduce_tiles: ReduceTiles::new(setup)?,
            reduce_segments: ReduceSegments::new(setup)?,
        })
    }

    /// A span whose one element is the result for all `values`.
    pub fn all<'a>(
        &self,
        cx: Context<'a>,
        values: &Span<'_, T>,
        operation: Operation,
    ) -> Result<Span<'a, T>> {
        let totals = self.tile_totals(cx, values, operation)?;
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
        let tile_totals = self.tile_totals(cx, values, operation)?;
        let totals = cx.scratch("segment totals", offsets.length().plus(-1)?)?;
        let segments = totals.len();
        let args = ReduceSegmentsArgs {
            values,
            tile_totals: &tile_totals,
            offsets,
            totals: &totals,
            operation: operation.code(),
            neutral: T::neutral(operation),
        };
        self.reduce_segments
            .launch(cx, Grid::items(segments), args)?;
        Ok(totals)
    }

    /// The result for each tile, of which there is at least one.
    fn tile_totals<'a>(
        &self,
        cx: Context<'a>,
        values: &Span<'_, T>,
        operation: Operation,
    ) -> Result<Span<'a, T>> {
        let tiles = values.len().div_ceil(sums::TILE as usize).max(1);
        let totals = cx.scratch("tile totals", tiles)?;
        let args = ReduceTilesArgs {
            values,
            totals: &totals,
            operation: operation.code(),
            neutral: T::neutral(operation),
        };
        self.reduce_tiles.launch(cx, Grid::blocks(tiles), args)?;
        Ok(totals)
    }
}
