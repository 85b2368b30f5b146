//! Finds infinities and NaNs on the device.

use septum_sdk::{Context, Grid, Number, Result, ScalarType, Setup, Span};

use crate::kernels::{FindNotFinite, FindNotFiniteArgs};

// The exponent's bits in the most significant word of a float. All are set in an infinity or a NaN.
const F32_EXPONENT_MASK: u32 = 0x7f80_0000;
const F64_EXPONENT_MASK: u32 = 0x7ff0_0000;

/// Finds the first value of a span that is not finite.
pub struct Finite {
    find_not_finite: FindNotFinite,
}

impl Finite {
    /// Asks for the kernel.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            find_not_finite: FindNotFinite::new(setup)?,
        })
    }

    /// The index of the first infinity or NaN. It waits for the device, unless the stage is
    /// replayable.
    pub fn first_other<T: Number>(
        &self,
        cx: Context<'_>,
        values: &Span<'_, T>,
    ) -> Result<Option<usize>> {
        let exponent_mask = match T::TYPE {
            ScalarType::F32 => F32_EXPONENT_MASK,
            ScalarType::F64 => F64_EXPONENT_MASK,
            _ => return Ok(None),
        };

        let words = values.slice(0..values.len())?.cast::<u32>()?;
        let first_inverted = cx.filled("first value that is not finite", 1, 0)?;
        let grid = Grid::items(values.len());
        let args = FindNotFiniteArgs {
            words: &words,
            rows: &words.slice_at(0, values.length())?,
            words_per_value: (size_of::<T>() / size_of::<u32>()) as u32,
            exponent_mask,
            first_inverted: &first_inverted,
        };
        self.find_not_finite.launch(cx, grid, args)?;

        Ok(match cx.expect_zeros(&first_inverted)?[0] {
            0 => None,
            inverted => Some(!inverted as usize),
        })
    }
}
