//! A column of exact sums in a table of totals. `sources/sums.h` is its side on the device.

use septum_sdk::{
    Argument, Context, Grid, KernelRef, Length, Output, Result, Setup, Span, device_struct,
};

pub(crate) const SOURCE: &str = include_str!("../sources/sums.h");

const LIMBS: usize = 79;
/// Most sums are exactly that of so many doubles.
const USUAL_TERMS: u32 = 2;

device_struct! {
    /// The kernel language's `ExactSum64`.
    pub(crate) struct Accumulator {
        limbs: [i64; LIMBS],
    }
}

/// Empty accumulators.
pub(crate) fn accumulators<'a>(
    cx: Context<'a>,
    name: &str,
    count: usize,
) -> Result<Span<'a, Accumulator>> {
    cx.filled(name, count * LIMBS, 0_i64)?.cast()
}

pub(crate) struct SumColumn {
    rounded: Output<f64>,
    /// There are some only if outputs are merged.
    terms: Option<Output<f64>>,
}

impl SumColumn {
    /// Promises the column `name` of `table`, which holds totals.
    pub fn new(setup: &mut Setup<'_>, table: &str, name: &str) -> Result<Self> {
        Ok(Self {
            rounded: setup.output_in(table, name)?,
            terms: setup.sum_terms(table, name)?,
        })
    }

    /// Whether it waits to learn how many terms its sums have.
    pub fn reads_back(&self) -> bool {
        self.terms.is_some()
    }

    /// Hands over `length` sums. The signature of `kernel` has `inputs`, and then `SUM_OUTPUTS`.
    pub fn output(
        &self,
        cx: Context<'_>,
        length: Length<'_>,
        kernel: KernelRef,
        inputs: &[Argument<'_>],
    ) -> Result<()> {
        let rounded = cx.scratch::<f64>("sums", length)?;
        let most_terms = cx.filled("most terms", 1, 0_u32)?;
        let launch = |terms_per_sum: u32| {
            let terms = cx.scratch::<f64>("terms", length.capacity() * terms_per_sum as usize)?;
            let outputs = [
                (&rounded).into(),
                (&terms).into(),
                terms_per_sum.into(),
                (&most_terms).into(),
            ];
            cx.launch_safe(
                kernel,
                Grid::items(rounded.len()),
                &[inputs, &outputs].concat(),
            )?;
            Result::<_>::Ok(terms)
        };

        match self.terms {
            None => drop(launch(0)?),
            Some(output) => {
                let mut terms = launch(USUAL_TERMS)?;
                let needed = most_terms.read()?[0];
                if needed > USUAL_TERMS {
                    terms = launch(needed)?;
                }
                cx.output(output, &terms)?;
            }
        }
        cx.output(self.rounded, &rounded)
    }
}
