//! Orders the hits by frame, layer and phi: the host's side of `kernels/index.h`.

use septum_primitives::Sort;
use septum_sdk::{Context, Grid, Length, Result, Setup, Span};

use crate::frames::FrameNumbers;
use crate::kernels::{
    KeyHits, KeyHitsArgs, OrderHits, OrderHitsArgs, PHI_BITS, SizeBins, SizeBinsArgs,
};
use crate::settings::Settings;

/// The input's coordinates, by row.
pub(crate) struct Positions<'a> {
    pub x: Span<'a, f32>,
    pub y: Span<'a, f32>,
    pub z: Span<'a, f32>,
}

/// The hits by row, with all that their order depends on but the centre.
pub(crate) struct UnorderedHits<'a> {
    positions: &'a Positions<'a>,
    layers: &'a Span<'a, u32>,
    frames: &'a FrameNumbers<'a>,
    /// At least the number of layers in all frames.
    max_groups: usize,
    bin_count: Length<'a>,
}

/// The tables `hits` and `bins`.
pub(crate) struct OrderedHits<'a> {
    pub x: Span<'a, f32>,
    pub y: Span<'a, f32>,
    pub z: Span<'a, f32>,
    pub r: Span<'a, f32>,
    pub layer: Span<'a, u32>,
    pub frame: Span<'a, u32>,
    pub row: Span<'a, u32>,
    pub bins: Span<'a, u32>,
}

pub(crate) struct Ordering {
    layer_count: usize,
    size_bins: SizeBins,
    key_hits: KeyHits,
    order_hits: OrderHits,
    sort: Sort<u64>,
}

impl Ordering {
    pub fn new(setup: &mut Setup<'_>, settings: &Settings) -> Result<Self> {
        Ok(Self {
            layer_count: settings.layers,
            size_bins: SizeBins::with_constants(setup, &settings.constants)?,
            key_hits: KeyHits::with_constants(setup, &settings.constants)?,
            order_hits: OrderHits::with_constants(setup, &settings.constants)?,
            sort: Sort::new(setup)?,
        })
    }

    /// Chooses the number of bins.
    pub fn prepare<'a>(
        &self,
        cx: Context<'a>,
        positions: &'a Positions<'a>,
        layers: &'a Span<'a, u32>,
        frames: &'a FrameNumbers<'a>,
    ) -> Result<UnorderedHits<'a>> {
        let length = cx.scratch::<u32>("bin count", 1)?;
        let args = SizeBinsArgs {
            hit_layers: layers,
            frames: &frames.starts,
            length: &length,
        };
        self.size_bins.launch(cx, Grid::items(1), args)?;

        let max_groups = frames.starts.len().max(1) * self.layer_count;
        let max_bins = max_groups.max(cx.rows());
        Ok(UnorderedHits {
            positions,
            layers,
            frames,
            max_groups,
            bin_count: cx.bounded_length(&length, max_bins + 1)?,
        })
    }

    /// Orders the hits by their phi around `centre`.
    pub fn around<'a>(
        &self,
        cx: Context<'a>,
        hits: &UnorderedHits<'_>,
        centre: &Span<'_, f32>,
    ) -> Result<OrderedHits<'a>> {
        let grid = Grid::items(cx.rows());
        let keys = cx.scratch("hit keys", cx.length())?;
        let args = KeyHitsArgs {
            x: &hits.positions.x,
            y: &hits.positions.y,
            hit_layers: hits.layers,
            first_rows: &hits.frames.first_rows,
            frame_numbers: &hits.frames.numbers,
            centre,
            keys: &keys,
        };
        self.key_hits.launch(cx, grid, args)?;

        let key_bits = PHI_BITS + hits.max_groups.next_power_of_two().ilog2();
        let sorted = self.sort.by_low_bits(cx, &keys, key_bits)?;

        let ordered = OrderedHits {
            x: cx.scratch("hits", cx.length())?,
            y: cx.scratch("hits", cx.length())?,
            z: cx.scratch("hits", cx.length())?,
            r: cx.scratch("hits", cx.length())?,
            layer: cx.scratch("hits", cx.length())?,
            frame: cx.scratch("hits", cx.length())?,
            row: sorted.rows,
            bins: cx.scratch("bins", hits.bin_count)?,
        };
        let args = OrderHitsArgs {
            keys: &sorted.keys,
            rows: &ordered.row,
            input_x: &hits.positions.x,
            input_y: &hits.positions.y,
            input_z: &hits.positions.z,
            centre,
            frames: &hits.frames.starts,
            x: &ordered.x,
            y: &ordered.y,
            z: &ordered.z,
            r: &ordered.r,
            layer: &ordered.layer,
            frame: &ordered.frame,
            bins: &ordered.bins,
        };
        // Even with no hits, one item writes the bins.
        self.order_hits
            .launch(cx, Grid::items(cx.rows() + 1), args)?;
        Ok(ordered)
    }
}
