//! A stable radix sort.

use std::marker::PhantomData;

use septum_sdk::{Context, Grid, KernelRef, Number, Result, ScalarType, Setup, Span, arguments};

use crate::{Scan, Summable, TILE};

const DIGITS: usize = 256;
/// Up to this many tiles, each block adds up the counts itself, which saves a launch in each pass.
const FEW_TILES: usize = 16;

/// Keys in order.
#[non_exhaustive]
pub struct Sorted<'a, K> {
    /// The keys.
    pub keys: Span<'a, K>,
    /// The row that each came from. [`Gather`](crate::Gather) puts other columns in the same order.
    pub rows: Span<'a, u32>,
}

/// Sorts keys, least first. Equal keys keep their order. Floats are in the order of [`f32::total_cmp`].
#[derive(Debug, Clone, Copy)]
pub struct Sort<K> {
    count: KernelRef,
    place: KernelRef,
    scan: Scan<u32>,
    marker: PhantomData<K>,
}

impl<K: Summable> Sort<K> {
    const BITS: u32 = 8 * size_of::<K>() as u32;

    /// Asks for its kernels.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            count: setup.kernel(&format!("primitives.count_digits_u{}", Self::BITS))?,
            place: setup.kernel(&format!("primitives.place_digits_u{}", Self::BITS))?,
            scan: Scan::new(setup)?,
            marker: PhantomData,
        })
    }

    /// Sorts a copy of `keys`.
    pub fn run<'a>(&self, cx: Context<'a>, keys: &Span<'_, K>) -> Result<Sorted<'a, K>> {
        self.by_low_bits(cx, keys, Self::BITS)
    }

    /// Like [`Sort::run`] and faster, for keys that differ in their lowest `bits` bits only.
    pub fn by_low_bits<'a>(
        &self,
        cx: Context<'a>,
        keys: &Span<'_, K>,
        bits: u32,
    ) -> Result<Sorted<'a, K>> {
        let sign = 1_u64 << (Self::BITS - 1);
        let flips = match K::TYPE {
            ScalarType::U32 | ScalarType::U64 => [0, 0],
            ScalarType::I32 | ScalarType::I64 => [sign, sign],
            _ => [u64::MAX, sign],
        };
        let passes = bits.clamp(1, Self::BITS).div_ceil(8);
        if Self::BITS == 32 {
            self.passes(cx, keys, passes, flips.map(|flip| flip as u32))
        } else {
            self.passes(cx, keys, passes, flips)
        }
    }

    fn passes<'a, U: Number>(
        &self,
        cx: Context<'a>,
        keys: &Span<'_, K>,
        passes: u32,
        flips: [U; 2],
    ) -> Result<Sorted<'a, K>> {
        let (input, len, [negative, other]) = (keys.cast::<U>()?, keys.len(), flips);
        let tiles = len.div_ceil(TILE);
        let (grid, counts) = (
            Grid::blocks(tiles),
            cx.scratch::<u32>("digit counts", tiles * DIGITS)?,
        );
        let pair = || {
            Ok::<_, septum_sdk::Error>((
                cx.scratch::<U>("sorted keys", len)?,
                cx.scratch::<u32>("sorted rows", len)?,
            ))
        };
        let (mut from, mut to, no_rows) = (pair()?, pair()?, cx.scratch::<u32>("rows", 0)?);
        for pass in 0..passes {
            let ((keys, rows), shift) = (
                if pass == 0 {
                    (&input, &no_rows)
                } else {
                    (&from.0, &from.1)
                },
                8 * pass,
            );
            // SAFETY: `counts` has a count for each digit of each tile.
            unsafe {
                cx.launch(
                    self.count,
                    grid,
                    arguments![keys, &counts, shift, negative, other],
                )
            }?;
            if tiles > FEW_TILES {
                self.scan.exclusive(cx, &counts)?;
            }
            let list = arguments![
                keys,
                rows,
                &counts,
                u32::from(tiles > FEW_TILES),
                &to.0,
                &to.1,
                shift,
                negative,
                other
            ];
            // SAFETY: the scan of these keys' counts gives each key a place of its own, and it has a row if any has.
            unsafe { cx.launch(self.place, grid, list) }?;
            std::mem::swap(&mut from, &mut to);
        }
        Ok(Sorted {
            keys: from.0.cast()?,
            rows: from.1,
        })
    }
}
