//! The table `layers`: the host's side of `kernels/layers.h`.

use septum_sdk::{Context, Grid, Output, Result, Setup, Span};

use crate::kernels::{
    DescribeLayers, DescribeLayersArgs, FindRanges, FindRangesArgs, LAYER_COLUMNS,
};
use crate::radii;
use crate::settings::Settings;

/// In the order in which `describe_layers` writes them.
const COLUMNS: [&str; LAYER_COLUMNS as usize] =
    ["k_max", "dip_error", "k_error", "lever", "q_error"];

pub(crate) struct Layers {
    range_outputs: [Output<f32>; 2],
    outputs: [Output<f32>; COLUMNS.len()],
    find_ranges: FindRanges,
    describe_layers: DescribeLayers,
}

/// What `key_hits` has found, with the hits that it is about, by row.
pub(crate) struct Extents<'a> {
    pub words: &'a Span<'a, u32>,
    pub hit_layers: &'a Span<'a, i32>,
    pub hit_radii: &'a Span<'a, f32>,
}

impl Layers {
    pub fn new(setup: &mut Setup<'_>, settings: &Settings) -> Result<Self> {
        Ok(Self {
            range_outputs: setup.outputs("layers", ["r_min", "r_max"])?,
            outputs: setup.outputs("layers", COLUMNS)?,
            find_ranges: FindRanges::with_constants(setup, &settings.constants)?,
            describe_layers: DescribeLayers::with_constants(setup, &settings.constants)?,
        })
    }

    /// Checks that the hits are those of a barrel, and writes the table.
    pub fn write(&self, cx: Context<'_>, settings: &Settings, extents: &Extents<'_>) -> Result<()> {
        let layers = settings.layers;
        let ranges = self.ranges(cx, layers, extents)?;

        let columns = cx.scratch("layers", COLUMNS.len() * layers)?;
        let args = DescribeLayersArgs {
            ranges: &ranges,
            resolution: settings.resolution,
            pt_min: settings.pt_min,
            columns: &columns,
        };
        self.describe_layers.launch(cx, Grid::items(layers), args)?;

        cx.output_columns(&self.range_outputs, &ranges)?;
        cx.output_columns(&self.outputs, &columns)
    }

    /// Each layer's least radius, and then each one's largest. With no hits they are zeros.
    fn ranges<'a>(
        &self,
        cx: Context<'a>,
        layers: usize,
        extents: &Extents<'_>,
    ) -> Result<Span<'a, f32>> {
        let ranges = cx.scratch("layers", 2 * layers)?;
        let is_unusual = cx.scratch("is unusual", 1)?;
        let args = FindRangesArgs {
            extents: extents.words,
            ranges: &ranges,
            is_unusual: &is_unusual,
        };
        self.find_ranges.launch(cx, Grid::items(1), args)?;
        if cx.expect_zeros(&is_unusual)?[0] == 0 {
            return Ok(ranges);
        }

        let words = extents.words.read()?;
        let checked = radii::layer_ranges(&words, extents.hit_layers, extents.hit_radii)?;
        let least = checked.iter().map(|range| range.min);
        let largest = checked.iter().map(|range| range.max);
        cx.upload("layers", &least.chain(largest).collect::<Vec<_>>())
    }
}
