//! The parameters. All stages read all of them, so that all kernels get the same constants and
//! compile as one unit.

use std::ops::RangeInclusive;

use septum_sdk::{Constants, Input, Number, Output, Result, Setup};

use crate::error::ParameterError;
use crate::kernels::MAX_LAYERS;

pub(crate) const PARAMETERS: &[&str] = &[
    "field",
    "layers",
    "layer",
    "coords",
    "hit_id",
    "frame",
    "event",
    "pt_min",
    "max_holes",
    "z0_max",
    "beam_x",
    "beam_y",
    "beam_width",
    "scattering",
    "resolution",
    "cell_chi2",
    "hit_chi2",
    "road_chi2",
    "z0_resolution",
    "vertex_gap",
    "vertex_tracks",
];

/// The curvature, in 1/mm, of a track of 1 GeV in 1 T.
pub(crate) const CURVATURE_PER_TESLA: f64 = 0.299_792_458e-3;

/// A track has at least one cell, which has three hits.
const MIN_HITS: u32 = 3;
const FIELD_RANGE_TESLA: RangeInclusive<f32> = 1e-3..=1e3;
const POSITIVE_RANGE: RangeInclusive<f32> = 1e-9..=1e9;
/// A wider beam would not settle the fit of a vertex of one track in `f32`.
const BEAM_WIDTH_RANGE_MM: RangeInclusive<f32> = 0.0..=1.0;
/// The error of the beam's position as it is found before the tracks.
const BEAM_SEARCH_ERROR_MM: f32 = 0.025;

// The defaults of the stages, which `tracker.toml` shows to the users of the whole workflow.
const DEFAULT_LAYERS: u32 = 4;
const DEFAULT_PT_MIN_GEV: f32 = 0.3;
const DEFAULT_BEAM_WIDTH_MM: f32 = 0.015;
const DEFAULT_SCATTERING_RAD: f32 = 1.15e-3;
const DEFAULT_RESOLUTION_MM: f32 = 0.006;
const DEFAULT_VERTEX_TRACKS: u32 = 3;

/// The positive parameters that only kernels use, as constants of the same names, with their
/// defaults.
const POSITIVE_CONSTANTS: &[(&str, f32)] = &[
    ("z0_max", 200.0),
    ("cell_chi2", 16.0),
    ("hit_chi2", 30.0),
    ("road_chi2", 10.0),
    ("z0_resolution", 0.02),
    ("vertex_gap", 0.3),
];

pub(crate) struct Settings {
    pub layers: usize,
    pub max_holes: usize,
    /// In GeV.
    pub pt_min: f32,
    /// In mm. One that is not given is found from the hits.
    pub beam_x: Option<f32>,
    pub beam_y: Option<f32>,
    /// The angle by which a layer scatters a track of 1 GeV, in rad.
    pub scattering: f32,
    /// The error of a hit's position, in mm.
    pub resolution: f32,
    /// The fewest tracks of a vertex. It is at least 1.
    pub vertex_tracks: usize,
    /// What every kernel is compiled with.
    pub constants: Constants,
}

impl Settings {
    pub fn new(setup: &Setup<'_>) -> Result<Self> {
        let layers = setup.optional("layers")?.unwrap_or(DEFAULT_LAYERS);
        let field = setup.required::<f32>("field")?;
        if !(MIN_HITS..=MAX_LAYERS).contains(&layers) {
            let error = ParameterError::LayerCount {
                min: MIN_HITS,
                max: MAX_LAYERS,
                layers,
            };
            return Err(error.into());
        }
        if !FIELD_RANGE_TESLA.contains(&field.abs()) {
            return Err(ParameterError::FieldOutOfRange { tesla: field }.into());
        }

        let max_holes = setup.optional::<u32>("max_holes")?.unwrap_or(0);
        if max_holes > layers - MIN_HITS {
            let error = ParameterError::TooManyHoles {
                max_holes,
                layers,
                min_hits: MIN_HITS,
            };
            return Err(error.into());
        }

        let scattering = positive(setup, "scattering", DEFAULT_SCATTERING_RAD)?;
        let beam_x = setup.optional("beam_x")?;
        let beam_y = setup.optional("beam_y")?;
        let beam_width = beam_width(setup)?;
        // How far from the centre a track may start, while tracks are sought.
        let start_error = match (beam_x, beam_y) {
            (Some(_), Some(_)) => beam_width,
            _ => libm::hypotf(beam_width, BEAM_SEARCH_ERROR_MM),
        };
        let vertex_tracks = setup
            .optional("vertex_tracks")?
            .unwrap_or(DEFAULT_VERTEX_TRACKS)
            .max(1);
        let mut constants = Constants::new()
            .with("layers", layers)
            .with("max_holes", max_holes)
            .with("k_per_gev", CURVATURE_PER_TESLA as f32 * field)
            .with("beam_width", beam_width)
            .with("start_error", start_error)
            .with("scattering", scattering)
            .with("vertex_tracks", vertex_tracks);
        for &(name, default) in POSITIVE_CONSTANTS {
            constants = constants.with(name, positive(setup, name, default)?);
        }

        Ok(Self {
            layers: layers as usize,
            max_holes: max_holes as usize,
            pt_min: positive(setup, "pt_min", DEFAULT_PT_MIN_GEV)?,
            beam_x,
            beam_y,
            scattering,
            resolution: positive(setup, "resolution", DEFAULT_RESOLUTION_MM)?,
            vertex_tracks: vertex_tracks as usize,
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

fn beam_width(setup: &Setup<'_>) -> Result<f32> {
    let parameter = "beam_width";
    let value = setup.optional(parameter)?.unwrap_or(DEFAULT_BEAM_WIDTH_MM);
    if !BEAM_WIDTH_RANGE_MM.contains(&value) {
        let error = ParameterError::OutOfRange {
            parameter,
            min: (*BEAM_WIDTH_RANGE_MM.start()).into(),
            max: (*BEAM_WIDTH_RANGE_MM.end()).into(),
            value: value.into(),
        };
        return Err(error.into());
    }
    Ok(value)
}

/// The columns that `parameter` names, which must all be there.
pub(crate) fn column_parameter(
    setup: &Setup<'_>,
    parameter: &str,
    default: &[&str],
) -> Result<Vec<String>> {
    let names: Vec<String> = setup
        .optional(parameter)?
        .unwrap_or_else(|| default.iter().map(|&name| name.to_owned()).collect());
    if let Some(name) = names.iter().find(|name| !setup.has_column(name)) {
        let message =
            format!("there is no column `{name}`, which the parameter `{parameter}` names");
        return Err(setup.missing_column(&message));
    }
    Ok(names)
}
