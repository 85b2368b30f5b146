//! The extents of coordinates: the host's side of that part of `kernels/bounds.h`.

use septum_sdk::{Constants, Context, Grid, Result, Setup, Span};

use crate::kernels::{
    CheckPeriod, CheckPeriodArgs, EXTENT_MAX, EXTENT_NEGATED_MIN, EXTENT_WORDS, FindExtents,
    FindExtentsArgs, SIGN_BIT,
};
use crate::limits::max_width;

/// The smallest and the largest value of a coordinate.
pub(crate) struct Extent {
    min: f32,
    max: f32,
}

impl Extent {
    pub fn width(&self) -> f32 {
        self.max - self.min
    }

    pub fn max_magnitude(&self) -> f32 {
        self.max.max(-self.min)
    }
}

/// Measures coordinates on the device.
pub(crate) struct Extents {
    find_extents: FindExtents,
    check_period: CheckPeriod,
}

impl Extents {
    pub fn new(setup: &mut Setup<'_>, constants: &Constants) -> Result<Self> {
        Ok(Self {
            find_extents: FindExtents::with_constants(setup, constants)?,
            check_period: CheckPeriod::with_constants(setup, constants)?,
        })
    }

    /// Each coordinate's extent over all batches. It waits for the device.
    pub fn overall(&self, cx: Context<'_>, coords: &[Span<'_, f32>]) -> Result<Vec<Extent>> {
        // Queue all launches before the first wait.
        let one_batch = cx.scratch("batches", 0)?;
        let mut pending = Vec::new();
        for x in coords {
            pending.push(self.by_batch(cx, x, &one_batch)?);
        }

        let mut extents = Vec::new();
        for words in pending {
            let words = words.read()?;
            extents.push(Extent {
                min: -from_ordered(words[EXTENT_NEGATED_MIN as usize]),
                max: from_ordered(words[EXTENT_MAX as usize]),
            });
        }
        Ok(extents)
    }

    /// Sets the one word of `is_too_wide` if a batch is wider than `period` allows along `x`.
    /// `batches` is empty, or has a row's number for each row.
    pub fn check_period(
        &self,
        cx: Context<'_>,
        x: &Span<'_, f32>,
        batches: &Span<'_, u32>,
        period: f32,
        is_too_wide: &Span<'_, u32>,
    ) -> Result<()> {
        let extents = self.by_batch(cx, x, batches)?;
        let args = CheckPeriodArgs {
            x,
            batches,
            extents: &extents,
            max_width: max_width(period),
            is_too_wide,
        };
        self.check_period.launch(cx, Grid::items(x.len()), args)
    }

    /// [`EXTENT_WORDS`] words for each batch.
    fn by_batch<'a>(
        &self,
        cx: Context<'a>,
        x: &Span<'_, f32>,
        batches: &Span<'_, u32>,
    ) -> Result<Span<'a, u32>> {
        let words = EXTENT_WORDS as usize * batches.len().max(1);
        let extents = cx.filled("extents", words, 0)?;
        let args = FindExtentsArgs {
            x,
            batches,
            extents: &extents,
        };
        self.find_extents.launch(cx, Grid::items(x.len()), args)?;
        Ok(extents)
    }
}

/// The inverse of the kernels' `to_ordered`.
fn from_ordered(bits: u32) -> f32 {
    let is_positive = bits & SIGN_BIT != 0;
    f32::from_bits(if is_positive { bits ^ SIGN_BIT } else { !bits })
}
