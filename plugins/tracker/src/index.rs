//! Orders the hits by frame, layer and phi, with an index table over them. Radii come from the
//! data.
//!
//! A hit's key is its group, which is its frame and layer, and then its phi as a fraction of a
//! turn. The index table cuts each group into bins of phi.

use septum_primitives::Sort;
use septum_sdk::{Context, Grid, Input, Output, Result, Setup, Span, Stage};

use crate::error::InputError;
use crate::frames::{FrameNumbers, Frames};
use crate::kernels::{
    HITS_PER_BIN, KeyHits, KeyHitsArgs, NUMBER_COLUMNS, OrderHits, OrderHitsArgs, PLACE_COLUMNS,
    SizeBins, SizeBinsArgs, TURN_BITS,
};
use crate::layers::{Extents, Layers};
use crate::radii;
use crate::settings::Settings;

/// Some spans have four values for each hit.
const MAX_HITS: usize = 200_000_000;
/// A thread's first hit costs atomics on the same few words of the extents, since it is an extreme
/// as far as the thread knows. So `key_hits` gets fewer threads than there are hits.
const HITS_PER_THREAD: usize = 4;

pub(crate) struct Index {
    settings: Settings,
    x: Input<f32>,
    y: Input<f32>,
    z: Input<f32>,
    layer: Input<i32>,
    frames: Frames,
    outputs: Outputs,
    layers: Layers,
    key_hits: KeyHits,
    size_bins: SizeBins,
    order_hits: OrderHits,
    sort: Sort<u64>,
}

/// Each array has the columns that one span holds, one after another.
struct Outputs {
    /// The radius of each row of the input.
    r: Output<f32>,
    hit_places: [Output<f32>; PLACE_COLUMNS as usize],
    hit_numbers: [Output<u32>; NUMBER_COLUMNS as usize],
    hit_row: Output<u32>,
    bin_offset: Output<u32>,
}

/// What `key_hits` writes.
struct KeyedHits<'a> {
    /// By row.
    keys: Span<'a, u64>,
    /// By row.
    r: Span<'a, f32>,
    /// The radii of each layer's hits.
    extents: Span<'a, u32>,
}

impl Stage for Index {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        let x = setup.finite_input("x")?;
        let y = setup.finite_input("y")?;
        let z = setup.finite_input("z")?;
        let layer = setup.input("layer")?;
        let frames = Frames::new(setup, &settings)?;

        setup.replayable();

        let ids = if setup.has_column("hit_id") {
            "hit_id"
        } else {
            "the row numbers"
        };
        setup.note(&format!("frames {}; hit ids {ids}", frames.describe()));

        Ok(Self {
            x,
            y,
            z,
            layer,
            frames,
            outputs: Outputs {
                r: setup.output("r")?,
                hit_places: setup.outputs("hits", ["x", "y", "z", "r"])?,
                hit_numbers: setup.outputs("hits", ["layer", "frame", "turn"])?,
                hit_row: setup.output_in("hits", "row")?,
                bin_offset: setup.output_in("bins", "offset")?,
            },
            layers: Layers::new(setup, &settings)?,
            size_bins: SizeBins::with_constants(setup, &settings.constants)?,
            key_hits: KeyHits::with_constants(setup, &settings.constants)?,
            order_hits: OrderHits::with_constants(setup, &settings.constants)?,
            sort: Sort::new(setup)?,
            settings,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let count = cx.rows();
        if count > MAX_HITS {
            let error = InputError::TooManyHits {
                max_hits: MAX_HITS,
                hits: count,
            };
            return Err(error.into());
        }

        let x = cx.input(self.x)?;
        let y = cx.input(self.y)?;
        let z = cx.input(self.z)?;
        let layer = cx.input(self.layer)?;
        let frames = self.frames.number(cx)?;

        let keyed = self.key_hits(cx, &x, &y, &layer, &frames)?;
        let extents = Extents {
            words: &keyed.extents,
            hit_layers: &layer,
            hit_radii: &keyed.r,
        };
        self.layers.write(cx, &self.settings, &extents)?;

        let groups = frames.starts.len().max(1) * self.settings.layers;
        let key_bits = TURN_BITS as u32 + groups.next_power_of_two().ilog2();
        let sorted = self.sort.by_low_bits(cx, &keyed.keys, key_bits)?;

        let bins = self.allocate_bins(cx, &sorted.keys, &frames, groups)?;
        let places = cx.scratch("hits", PLACE_COLUMNS as usize * count)?;
        let numbers = cx.scratch("hits", NUMBER_COLUMNS as usize * count)?;
        let grid = Grid::items(count.max(bins.len()));
        let args = OrderHitsArgs {
            keys: &sorted.keys,
            rows: &sorted.rows,
            x: &x,
            y: &y,
            z: &z,
            radii: &keyed.r,
            frames: &frames.starts,
            places: &places,
            numbers: &numbers,
            bins: &bins,
        };
        self.order_hits.launch(cx, grid, args)?;

        cx.output_columns_of(&self.outputs.hit_places, &places, cx.length())?;
        cx.output_columns_of(&self.outputs.hit_numbers, &numbers, cx.length())?;
        cx.output(self.outputs.hit_row, &sorted.rows)?;
        cx.output(self.outputs.bin_offset, &bins)?;
        cx.output(self.outputs.r, &keyed.r)
    }
}

impl Index {
    /// The index table. There are at most `max_groups` layers in all frames.
    fn allocate_bins<'a>(
        &self,
        cx: Context<'a>,
        keys: &Span<'_, u64>,
        frames: &FrameNumbers<'_>,
        max_groups: usize,
    ) -> Result<Span<'a, u32>> {
        let length = cx.scratch::<u32>("bin count", 1)?;
        let args = SizeBinsArgs {
            keys,
            frames: &frames.starts,
            length: &length,
        };
        self.size_bins.launch(cx, Grid::items(1), args)?;

        let max_bins = max_groups.max(keys.len() / HITS_PER_BIN as usize);
        cx.scratch("bins", cx.bounded_length(&length, max_bins + 1)?)
    }

    fn key_hits<'a>(
        &self,
        cx: Context<'a>,
        x: &Span<'_, f32>,
        y: &Span<'_, f32>,
        layer: &Span<'_, i32>,
        frames: &FrameNumbers<'_>,
    ) -> Result<KeyedHits<'a>> {
        let count = cx.rows();
        let extent_words = radii::EXTENT_WORDS * self.settings.layers + 1;
        let keyed = KeyedHits {
            keys: cx.scratch("hit keys", cx.length())?,
            r: cx.scratch("r", cx.length())?,
            extents: cx.filled("extents", extent_words, u32::MAX)?,
        };

        let grid = Grid::items(count.div_ceil(HITS_PER_THREAD));
        let args = KeyHitsArgs {
            x,
            y,
            layer,
            first_rows: &frames.first_rows,
            frame_numbers: &frames.numbers,
            keys: &keyed.keys,
            radii: &keyed.r,
            extents: &keyed.extents,
        };
        self.key_hits.launch(cx, grid, args)?;
        Ok(keyed)
    }
}
