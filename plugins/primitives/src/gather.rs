//! Values by their indices.

use std::marker::PhantomData;

use septum_sdk::{Context, Grid, KernelRef, Number, Result, Setup, Span, arguments, bail};

/// Picks values by their indices. An index past the end fails the stream.
#[derive(Debug, Clone, Copy)]
pub struct Gather<T>(KernelRef, PhantomData<T>);

impl<T: Number> Gather<T> {
    /// Asks for its kernel.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self(
            setup.kernel(&format!("primitives.gather_u{}", 8 * size_of::<T>()))?,
            PhantomData,
        ))
    }

    /// `values[indices[i]]` for each `i`.
    pub fn run<'a>(
        &self,
        cx: Context<'a>,
        values: &Span<'_, T>,
        indices: &Span<'_, u32>,
    ) -> Result<Span<'a, T>> {
        let picked = cx.scratch("gathered", indices.len())?;
        self.run_into(cx, values, indices, &picked).map(|()| picked)
    }

    /// The same, into a span that is as long as `indices`.
    pub fn run_into(
        &self,
        cx: Context<'_>,
        values: &Span<'_, T>,
        indices: &Span<'_, u32>,
        to: &Span<'_, T>,
    ) -> Result<()> {
        macro_rules! launch_as {
            ($bits:ty) => {{
                let (values, to) = (values.cast::<$bits>()?, to.cast::<$bits>()?);
                // SAFETY: the kernel checks each index, and the launch checks the lengths.
                unsafe {
                    cx.launch(
                        self.0,
                        Grid::items(indices.len()),
                        arguments![&values, indices, &to],
                    )
                }
            }};
        }
        match size_of::<T>() {
            1 => launch_as!(u8),
            2 => launch_as!(u16),
            4 => launch_as!(u32),
            8 => launch_as!(u64),
            _ => bail!(Unsupported, "there is no gather for `{}`", T::NAME),
        }
    }
}
