//! A stable radix sort.

use std::marker::PhantomData;

use septum_sdk::{Context, Grid, Length, Number, Result, ScalarType, Setup, Span};

use crate::kernels::sort::{
    CountDigits, CountDigitsArgs, DIGIT_BITS, PlaceDigits, PlaceDigitsArgs, RADIX, RankKeys,
    RankKeysArgs, TILE,
};
use crate::{Scan, Summable};

/// Up to this many tiles, each block adds up the counts itself, which saves a launch in each pass.
const MAX_UNSCANNED_TILES: usize = 16;

/// Up to this many keys, one launch compares each with every other.
const MAX_RANKED_KEYS: usize = 64;

/// Keys in order.
pub struct Sorted<'a, K> {
    /// The keys.
    pub keys: Span<'a, K>,
    /// The row that each came from. [`Gather`](crate::Gather) puts other columns in the same order.
    pub rows: Span<'a, u32>,
}

impl<'a, K: Number> Sorted<'a, K> {
    fn allocate(cx: Context<'a>, length: Length<'_>) -> Result<Self> {
        Ok(Self {
            keys: cx.scratch("sorted keys", length)?,
            rows: cx.scratch("sorted rows", length)?,
        })
    }
}

/// Sorts keys in ascending order. Equal keys keep their order. Floats are in the order of
/// [`f32::total_cmp`].
#[derive(Debug, Clone, Copy)]
pub struct Sort<K> {
    by_width: SortByWidth,
    marker: PhantomData<K>,
}

/// The kernels see a key as an unsigned integer of the same width.
#[derive(Debug, Clone, Copy)]
enum SortByWidth {
    U32(RadixSort<u32>),
    U64(RadixSort<u64>),
}

impl<K: Summable> Sort<K> {
    const KEY_BITS: u32 = u8::BITS * size_of::<K>() as u32;

    /// Asks for its kernels.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        let sign_bit = 1_u64 << (Self::KEY_BITS - 1);
        let flip_negative = match K::TYPE {
            ScalarType::U32 | ScalarType::U64 => 0,
            ScalarType::I32 | ScalarType::I64 => sign_bit,
            // Negative floats are in the reverse order of their bits.
            _ => u64::MAX,
        };
        let flip_positive = flip_negative & sign_bit;

        let by_width = if Self::KEY_BITS == u32::BITS {
            let flips = Flips {
                negative: flip_negative as u32,
                positive: flip_positive as u32,
            };
            SortByWidth::U32(RadixSort::new(setup, flips)?)
        } else {
            let flips = Flips {
                negative: flip_negative,
                positive: flip_positive,
            };
            SortByWidth::U64(RadixSort::new(setup, flips)?)
        };
        Ok(Self {
            by_width,
            marker: PhantomData,
        })
    }

    /// Sorts a copy of `keys`.
    pub fn run<'a>(&self, cx: Context<'a>, keys: &Span<'_, K>) -> Result<Sorted<'a, K>> {
        self.by_low_bits(cx, keys, Self::KEY_BITS)
    }

    /// Like [`Sort::run`] and faster, for keys that differ in their lowest `bits` bits only.
    pub fn by_low_bits<'a>(
        &self,
        cx: Context<'a>,
        keys: &Span<'_, K>,
        bits: u32,
    ) -> Result<Sorted<'a, K>> {
        let passes = bits.clamp(1, Self::KEY_BITS).div_ceil(DIGIT_BITS);
        match &self.by_width {
            SortByWidth::U32(sort) => sort.run(cx, keys, passes),
            SortByWidth::U64(sort) => sort.run(cx, keys, passes),
        }
    }
}

/// The XOR masks that map a key's bits to an unsigned integer in the same order.
#[derive(Debug, Clone, Copy)]
struct Flips<U> {
    /// For a key whose top bit is set.
    negative: U,
    positive: U,
}

/// Sorts keys that are as wide as the unsigned integer `U`.
#[derive(Debug, Clone, Copy)]
struct RadixSort<U> {
    rank_keys: RankKeys<U>,
    count_digits: CountDigits<U>,
    place_digits: PlaceDigits<U>,
    scan: Scan<u32>,
    flips: Flips<U>,
}

impl<U: Number> RadixSort<U> {
    fn new(setup: &mut Setup<'_>, flips: Flips<U>) -> Result<Self> {
        Ok(Self {
            rank_keys: RankKeys::new(setup)?,
            count_digits: CountDigits::new(setup)?,
            place_digits: PlaceDigits::new(setup)?,
            scan: Scan::new(setup)?,
            flips,
        })
    }

    /// Sorts by the lowest `passes` digits, of which there is at least one.
    fn run<'a, K: Number>(
        &self,
        cx: Context<'a>,
        keys: &Span<'_, K>,
        passes: u32,
    ) -> Result<Sorted<'a, K>> {
        let input = keys.cast::<U>()?;
        let sorted = if input.len() <= MAX_RANKED_KEYS {
            self.rank(cx, &input, passes)?
        } else {
            self.sort_by_digits(cx, &input, passes)?
        };
        Ok(Sorted {
            keys: sorted.keys.cast()?,
            rows: sorted.rows,
        })
    }

    fn rank<'a>(&self, cx: Context<'a>, keys: &Span<'_, U>, passes: u32) -> Result<Sorted<'a, U>> {
        let sorted = Sorted::allocate(cx, keys.length())?;
        let args = RankKeysArgs {
            keys,
            unused_bits: u8::BITS * size_of::<U>() as u32 - passes * DIGIT_BITS,
            flip_negative: self.flips.negative,
            flip_positive: self.flips.positive,
            sorted_keys: &sorted.keys,
            sorted_rows: &sorted.rows,
        };
        self.rank_keys.launch(cx, Grid::items(keys.len()), args)?;
        Ok(sorted)
    }

    fn sort_by_digits<'a>(
        &self,
        cx: Context<'a>,
        input: &Span<'_, U>,
        passes: u32,
    ) -> Result<Sorted<'a, U>> {
        let tiles = input.len().div_ceil(TILE as usize);
        let grid = Grid::blocks(tiles);
        let scans_counts = tiles > MAX_UNSCANNED_TILES;

        let counts = cx.scratch::<u32>("digit counts", tiles * RADIX as usize)?;
        let mut current = Sorted::<U>::allocate(cx, input.length())?;
        let mut next = Sorted::<U>::allocate(cx, input.length())?;
        let no_rows = cx.scratch::<u32>("rows", 0)?;

        for pass in 0..passes {
            // The first pass reads the input, where a key's row is its index.
            let keys = if pass == 0 { input } else { &current.keys };
            let rows = if pass == 0 { &no_rows } else { &current.rows };
            let shift = pass * DIGIT_BITS;

            let args = CountDigitsArgs {
                keys,
                counts: &counts,
                shift,
                flip_negative: self.flips.negative,
                flip_positive: self.flips.positive,
            };
            self.count_digits.launch(cx, grid, args)?;

            if scans_counts {
                self.scan.exclusive(cx, &counts)?;
            }

            let args = PlaceDigitsArgs {
                keys,
                rows,
                counts: &counts,
                counts_are_scanned: scans_counts.into(),
                sorted_keys: &next.keys,
                sorted_rows: &next.rows,
                shift,
                flip_negative: self.flips.negative,
                flip_positive: self.flips.positive,
            };
            self.place_digits.launch(cx, grid, args)?;
            std::mem::swap(&mut current, &mut next);
        }
        Ok(current)
    }
}
