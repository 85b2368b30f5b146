//! The parameters. All stages read all of them, so that all kernels get the same constants and
//! compile as one unit.

use std::ops::RangeInclusive;

use septum_sdk::{Constants, Input, Number, Output, Result, Setup};

use crate::error::ParameterError;
use crate::kernels::MAX_LAYERS;

pub(crate) const PARAMETERS: &[&str] = &[
    "layers",
    "frame",
    "event",
    "field",
    "pt_min",
    "z0_max",
    "scattering",
    "resolution",
    "cell_chi2",
    "road_chi2",
    "z0_resolution",
    "vertex_gap",
    "vertex_tracks",
];

/// The curvature, in 1/mm, of a track of 1 GeV in 1 T.
pub(crate) const CURVATURE_PER_TESLA: f64 = 0.299_792_458e-3;

/// A road has at least one cell, which has three hits.
const MIN_LAYERS: u32 = 3;
const FIELD_RANGE_TESLA: RangeInclusive<f32> = 1e-3..=1e3;
const POSITIVE_RANGE: RangeInclusive<f32> = 1e-9..=1e9;

/// The positive parameters that kernels take as constants of the same names.
const POSITIVE_CONSTANTS: &[&str] = &[
    "z0_max",
    "scattering",
    "cell_chi2",
    "road_chi2",
    "z0_resolution",
    "vertex_gap",
];

pub(crate) struct Settings {
    pub layers: usize,
    /// The error of a hit's position, in mm.
    pub resolution: f32,
    /// In GeV.
    pub pt_min: f32,
    /// What every kernel is compiled with.
    pub constants: Constants,
}

impl Settings {
    pub fn new(setup: &Setup<'_>) -> Result<Self> {
        let layers = setup.required::<u32>("layers")?;
        let field = setup.required::<f32>("field")?;
        if !(MIN_LAYERS..=MAX_LAYERS).contains(&layers) {
            let error = ParameterError::LayerCount {
                min: MIN_LAYERS,
                max: MAX_LAYERS,
                layers,
            };
            return Err(error.into());
        }
        if !FIELD_RANGE_TESLA.contains(&field.abs()) {
            return Err(ParameterError::FieldOutOfRange { tesla: field }.into());
        }

        let k_per_gev = CURVATURE_PER_TESLA as f32 * field;
        let vertex_tracks = setup.required::<u32>("vertex_tracks")?.max(1);
        let mut constants = Constants::new()
            .with("layers", layers)
            .with("k_per_gev", k_per_gev)
            .with("vertex_tracks", vertex_tracks);
        for &name in POSITIVE_CONSTANTS {
            constants = constants.with(name, positive(setup, name)?);
        }

        Ok(Self {
            layers: layers as usize,
            resolution: positive(setup, "resolution")?,
            pt_min: positive(setup, "pt_min")?,
            constants,
        })
    }

    /// The names of the columns that have a hit for each layer: `h0`, `h1`, …
    pub fn hit_columns(&self) -> impl Iterator<Item = String> + use<> {
        (0..self.layers).map(|layer| format!("h{layer}"))
    }

    /// Asks for the hit columns of the table `roads`.
    pub fn road_hits(&self, setup: &mut Setup<'_>) -> Result<Vec<Input<u32>>> {
        self.hit_columns()
            .map(|name| setup.input(&format!("roads.{name}")))
            .collect()
    }

    /// Promises the hit columns of `table`.
    pub fn hit_outputs<T: Number>(
        &self,
        setup: &mut Setup<'_>,
        table: &str,
    ) -> Result<Vec<Output<T>>> {
        self.hit_columns()
            .map(|name| setup.output_in(table, &name))
            .collect()
    }
}

fn positive(setup: &Setup<'_>, parameter: &'static str) -> Result<f32> {
    let value = setup.required::<f32>(parameter)?;
    if !POSITIVE_RANGE.contains(&value) {
        return Err(ParameterError::NotPositive { parameter, value }.into());
    }
    Ok(value)
}
