//! The tables `layers` and `seeds`: the host's side of `radii.h`, `layers.h` and `seeds.h`.

use septum_sdk::{Context, Grid, Result, Setup, Span};

use crate::detector::DetectorTable;
use crate::kernels::{
    DescribeLayers, DescribeLayersArgs, DescribeSeeds, DescribeSeedsArgs, FindRanges,
    FindRangesArgs, LAYER_COLUMNS, MeasureLayers, MeasureLayersArgs, SEED_COLUMNS, SEED_KINDS,
};
use crate::layer_numbers::LayerNumbers;
use crate::ordering::Positions;
use crate::radii::{self, EXTENT_WORDS};
use crate::settings::Settings;

/// In the order of the fields of the kernels' `Layer`.
pub(crate) const LAYER_NAMES: [&str; LAYER_COLUMNS as usize] = [
    "r_min",
    "r_max",
    "r_middle",
    "z_max",
    "rphi_variance",
    "z_variance",
    "scattering_variance",
    "energy_loss",
];

/// In the order of the fields of the kernels' `Seed`.
pub(crate) const SEED_NAMES: [&str; SEED_COLUMNS as usize] = [
    "max_curvature",
    "inverse_pt_variance",
    "offset_from_hits",
    "offset_from_scattering",
    "z_from_hits",
    "z_from_scattering",
    "d0_error",
];

/// The grid of a kernel in which all hits update the same few words.
///
/// A thread's first hit costs atomics, since it is news as far as the thread knows. So there are
/// fewer threads than hits.
pub(crate) fn grid_for_atomics(hits: usize) -> Grid {
    const HITS_PER_THREAD: usize = 4;
    Grid::items(hits.div_ceil(HITS_PER_THREAD))
}

pub(crate) struct Layers {
    detector: Option<DetectorTable>,
    numbers: LayerNumbers,
    measure_layers: MeasureLayers,
    find_ranges: FindRanges,
    describe_layers: DescribeLayers,
    describe_seeds: DescribeSeeds,
}

/// What the hits show of the layers.
pub(crate) struct Barrel<'a> {
    /// By row: the layer, counted from 0.
    pub hit_layers: Span<'a, u32>,
    /// By row.
    pub hit_radii: Span<'a, f32>,
    /// The x and y from which the radii were measured.
    pub centre: Span<'a, f32>,
    /// The words that `measure_layers` wrote.
    extents: Span<'a, u32>,
    /// Each layer's least radius, then each one's largest, and then each one's middle.
    ranges: Span<'a, f32>,
}

/// The two tables. Each has one whole column after another.
pub(crate) struct Geometry<'a> {
    pub layers: Span<'a, f32>,
    pub seeds: Span<'a, f32>,
}

impl Layers {
    pub fn new(setup: &mut Setup<'_>, settings: &Settings) -> Result<Self> {
        let constants = &settings.constants;
        Ok(Self {
            numbers: LayerNumbers::new(setup, settings)?,
            detector: DetectorTable::new(setup, settings)?,
            measure_layers: MeasureLayers::with_constants(setup, constants)?,
            find_ranges: FindRanges::with_constants(setup, constants)?,
            describe_layers: DescribeLayers::with_constants(setup, constants)?,
            describe_seeds: DescribeSeeds::with_constants(setup, constants)?,
        })
    }

    /// Finds each layer's extent, and checks that the hits are those of a barrel around `centre`.
    pub fn measure<'a>(
        &self,
        cx: Context<'a>,
        settings: &Settings,
        positions: &Positions<'_>,
        centre: Span<'a, f32>,
    ) -> Result<Barrel<'a>> {
        let labels = self.numbers.labels(cx, self.detector.as_ref())?;
        let mut barrel = Barrel {
            hit_layers: cx.scratch("hit layers", cx.length())?,
            hit_radii: cx.scratch("r", cx.length())?,
            centre,
            extents: cx.filled("extents", EXTENT_WORDS * settings.layers + 1, u32::MAX)?,
            ranges: cx.scratch("ranges", 3 * settings.layers)?,
        };
        let args = MeasureLayersArgs {
            x: &positions.x,
            y: &positions.y,
            z: &positions.z,
            labels: &labels.by_row,
            layer_labels: &labels.by_layer,
            centre: &barrel.centre,
            hit_layers: &barrel.hit_layers,
            radii: &barrel.hit_radii,
            extents: &barrel.extents,
        };
        self.measure_layers
            .launch(cx, grid_for_atomics(cx.rows()), args)?;

        let is_unusual = cx.scratch("is unusual", 1)?;
        let args = FindRangesArgs {
            extents: &barrel.extents,
            layer_labels: &labels.by_layer,
            ranges: &barrel.ranges,
            is_unusual: &is_unusual,
        };
        self.find_ranges.launch(cx, Grid::items(1), args)?;

        if cx.expect_zeros(&is_unusual)?[0] != 0 && cx.rows() != 0 {
            let words = barrel.extents.read()?;
            let checked = radii::layer_ranges(&words, &labels, &barrel, settings.max_holes)?;
            let mut ranges: Vec<f32> = checked.iter().map(|radii| radii.reach.min).collect();
            ranges.extend(checked.iter().map(|radii| radii.reach.max));
            ranges.extend(checked.iter().map(|radii| radii.bulk.middle()));
            barrel.ranges = cx.upload("ranges", &ranges)?;
        }
        Ok(barrel)
    }

    /// The table `layers`, for radii that are measured from `centre`.
    pub fn describe_layers<'a>(
        &self,
        cx: Context<'a>,
        settings: &Settings,
        barrel: &Barrel<'_>,
        centre: &Span<'_, f32>,
    ) -> Result<Span<'a, f32>> {
        let sensors = match &self.detector {
            Some(table) => table.sensors(cx)?,
            None => cx.scratch("sensors", 0)?,
        };
        let layers = cx.scratch("layers", LAYER_NAMES.len() * settings.layers)?;
        let args = DescribeLayersArgs {
            ranges: &barrel.ranges,
            extents: &barrel.extents,
            sensors: &sensors,
            old_centre: &barrel.centre,
            centre,
            resolution: settings.resolution,
            table: &layers,
        };
        self.describe_layers
            .launch(cx, Grid::items(settings.layers), args)?;
        Ok(layers)
    }

    /// The table `seeds`, which is the same for every centre.
    pub fn describe_seeds<'a>(
        &self,
        cx: Context<'a>,
        settings: &Settings,
        layers: &Span<'_, f32>,
    ) -> Result<Span<'a, f32>> {
        let seed_kinds = SEED_KINDS as usize;
        let seeds = cx.scratch("seeds", SEED_NAMES.len() * seed_kinds)?;
        let args = DescribeSeedsArgs {
            layer_table: layers,
            pt_min: settings.pt_min,
            table: &seeds,
        };
        self.describe_seeds
            .launch(cx, Grid::items(seed_kinds), args)?;
        Ok(seeds)
    }
}
