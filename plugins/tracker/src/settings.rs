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

// The defaults of the stages, which `tracker.toml` shows to the users of the whole workflow.
const DEFAULT_LAYERS: u32 = 4;
const DEFAULT_PT_MIN_GEV: f32 = 0.3;
const DEFAULT_RESOLUTION_MM: f32 = 0.006;
const DEFAULT_VERTEX_TRACKS: u32 = 3;

/// The positive parameters that kernels take as constants of the same names, with their defaults.
const POSITIVE_CONSTANTS: &[(&str, f32)] = &[
    ("z0_max", 200.0),
    ("scattering", 1.15e-3),
    ("cell_chi2", 16.0),
    ("road_chi2", 10.0),
    ("z0_resolution", 0.028),
    ("vertex_gap", 0.3),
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
        let layers = setup.optional("layers")?.unwrap_or(DEFAULT_LAYERS);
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
        let vertex_tracks = setup
            .optional("vertex_tracks")?
            .unwrap_or(DEFAULT_VERTEX_TRACKS)
            .max(1);
        let mut constants = Constants::new()
            .with("layers", layers)
            .with("k_per_gev", k_per_gev)
            .with("vertex_tracks", vertex_tracks);
        for &(name, default) in POSITIVE_CONSTANTS {
            constants = constants.with(name, positive(setup, name, default)?);
        }

        Ok(Self {
            layers: layers as usize,
            resolution: positive(setup, "resolution", DEFAULT_RESOLUTION_MM)?,
            pt_min: positive(setup, "pt_min", DEFAULT_PT_MIN_GEV)?,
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

fn positive(setup: &Setup<'_>, parameter: &'static str, default: f32) -> Result<f32> {
    let value = setup.optional(parameter)?.unwrap_or(default);
    if !POSITIVE_RANGE.contains(&value) {
        return Err(ParameterError::NotPositive { parameter, value }.into());
    }
    Ok(value)
}
