//! Values by their indices.

use std::marker::PhantomData;

use septum_sdk::{Context, ErrorDetail, ErrorKind, Grid, Number, Result, Setup, Span};

use crate::kernels::{self, GatherArgs};

/// Picks values by their indices. An index past the end fails the stream.
#[derive(Debug, Clone, Copy)]
pub struct Gather<T> {
    kernel: GatherByWidth,
    marker: PhantomData<T>,
}

/// The kernel only copies bits, so all types of one width share it.
#[derive(Debug, Clone, Copy)]
enum GatherByWidth {
    U8(kernels::Gather<u8>),
    U16(kernels::Gather<u16>),
    U32(kernels::Gather<u32>),
    U64(kernels::Gather<u64>),
}

impl<T: Number> Gather<T> {
    /// Asks for its kernel.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        let kernel = match size_of::<T>() {
            1 => GatherByWidth::U8(kernels::Gather::new(setup)?),
            2 => GatherByWidth::U16(kernels::Gather::new(setup)?),
            4 => GatherByWidth::U32(kernels::Gather::new(setup)?),
            8 => GatherByWidth::U64(kernels::Gather::new(setup)?),
            _ => return Err(UnsupportedWidth { element: T::NAME }.into()),
        };
        Ok(Self {
            kernel,
            marker: PhantomData,
        })
    }

    /// `values[indices[i]]` for each `i`.
    pub fn run<'a>(
        &self,
        cx: Context<'a>,
        values: &Span<'_, T>,
        indices: &Span<'_, u32>,
    ) -> Result<Span<'a, T>> {
        let picked = cx.scratch("gathered", indices.length())?;
        self.run_into(cx, values, indices, &picked)?;
        Ok(picked)
    }

    /// The same, into a span that is as long as `indices`.
    pub fn run_into(
        &self,
        cx: Context<'_>,
        values: &Span<'_, T>,
        indices: &Span<'_, u32>,
        to: &Span<'_, T>,
    ) -> Result<()> {
        match self.kernel {
            GatherByWidth::U8(kernel) => gather_bits(kernel, cx, values, indices, to),
            GatherByWidth::U16(kernel) => gather_bits(kernel, cx, values, indices, to),
            GatherByWidth::U32(kernel) => gather_bits(kernel, cx, values, indices, to),
            GatherByWidth::U64(kernel) => gather_bits(kernel, cx, values, indices, to),
        }
    }
}

/// Gathers values of `T` as the unsigned integer `U`, which has the same width.
fn gather_bits<T: Number, U: Number>(
    kernel: kernels::Gather<U>,
    cx: Context<'_>,
    values: &Span<'_, T>,
    indices: &Span<'_, u32>,
    to: &Span<'_, T>,
) -> Result<()> {
    let args = GatherArgs {
        values: &values.cast::<U>()?,
        indices,
        picked: &to.cast::<U>()?,
    };
    kernel.launch(cx, Grid::items(indices.len()), args)
}

#[derive(Debug, thiserror::Error)]
#[error("there is no gather for `{element}`")]
struct UnsupportedWidth {
    element: &'static str,
}

impl ErrorDetail for UnsupportedWidth {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Unsupported
    }
}
