//! The generator `tracker.hits`: its parameters, and the table that it makes of a simulation.

use std::ops::RangeInclusive;

use septum_sdk::{Parameters, Result, Table};

use crate::detector::scattering_angle;
use crate::error::ParameterError;
use crate::simulation::{Cylinder, Detector, Hit, HitErrors, Occupancy, Simulation};

pub(crate) const PARAMETERS: &[&str] = &[
    "geometry",
    "field",
    "frames",
    "collisions",
    "particles",
    "noise",
    "scattering",
    "resolution",
    "material",
    "inefficiency",
    "beam_x",
    "beam_y",
    "table",
];

/// A value of the parameter `geometry`.
struct Geometry {
    layers: &'static [Cylinder],
    default_field_tesla: f64,
}

const PIXEL: Geometry = Geometry {
    layers: &[
        Cylinder::new(32.0, 490.0),
        Cylinder::new(72.0, 490.0),
        Cylinder::new(116.0, 490.0),
        Cylinder::new(172.0, 490.0),
    ],
    default_field_tesla: 2.0,
};

const ITS: Geometry = Geometry {
    layers: &[
        Cylinder::new(23.0, 135.0),
        Cylinder::new(31.0, 135.0),
        Cylinder::new(39.0, 135.0),
        Cylinder::new(194.0, 420.0),
        Cylinder::new(244.0, 420.0),
        Cylinder::new(342.0, 740.0),
        Cylinder::new(392.0, 740.0),
    ],
    default_field_tesla: 0.5,
};

const SHORT_STRIPS: HitErrors = HitErrors {
    rphi: 0.023,
    z: 0.35,
};
const LONG_STRIPS: HitErrors = HitErrors {
    rphi: 0.035,
    z: 3.1,
};

const BARREL: Geometry = Geometry {
    layers: &[
        Cylinder::new(32.0, 490.0),
        Cylinder::new(72.0, 490.0),
        Cylinder::new(116.0, 490.0),
        Cylinder::new(172.0, 490.0),
        Cylinder::new(260.0, 1080.0).with_errors(SHORT_STRIPS),
        Cylinder::new(360.0, 1080.0).with_errors(SHORT_STRIPS),
        Cylinder::new(500.0, 1080.0).with_errors(SHORT_STRIPS),
        Cylinder::new(660.0, 1080.0).with_errors(SHORT_STRIPS),
        Cylinder::new(820.0, 1080.0).with_errors(LONG_STRIPS),
        Cylinder::new(1020.0, 1080.0).with_errors(LONG_STRIPS),
    ],
    default_field_tesla: 2.0,
};

// These two defaults are the workflow's too.
const DEFAULT_SCATTERING_RAD: f64 = 1.15e-3;
const DEFAULT_RESOLUTION_MM: f64 = 0.006;

const DEFAULT_FRAMES: u32 = 4;
const DEFAULT_COLLISIONS: u32 = 5;
const DEFAULT_PARTICLES: u32 = 30;
const DEFAULT_NOISE: f64 = 0.1;

const MAX_HITS: f64 = 1e8;
/// The beam stays well inside the first layer of each geometry.
const BEAM_RANGE_MM: RangeInclusive<f64> = -10.0..=10.0;

pub(crate) fn hits(parameters: &Parameters, seed: u64) -> Result<Table> {
    let detector = read_detector(parameters)?;
    match parameters.text("table") {
        None => {}
        Some("detector") => return detector_table(&detector),
        Some(name) => {
            let name = name.to_owned();
            return Err(ParameterError::UnknownTable { name }.into());
        }
    }

    let frames = parameters.get("frames")?.unwrap_or(DEFAULT_FRAMES);
    let occupancy = Occupancy {
        collisions: parameters.get("collisions")?.unwrap_or(DEFAULT_COLLISIONS),
        particles_per_collision: parameters.get("particles")?.unwrap_or(DEFAULT_PARTICLES),
        noise_ratio: read_number(parameters, "noise", DEFAULT_NOISE, 0.0..=100.0)?,
    };
    check_size(&detector, frames, &occupancy)?;

    let mut simulation = Simulation::new(detector, seed);
    for frame in 0..frames {
        simulation.add_frame(frame, &occupancy);
    }
    to_table(&simulation.hits)
}

/// The workflow's parameters for the hits that these parameters give.
pub(crate) fn suggested_parameters(parameters: &Parameters) -> Result<Parameters> {
    let detector = read_detector(parameters)?;
    let mut suggested = Parameters::new()
        .with("field", detector.field_tesla)
        .with("layers", detector.layers.len());
    if detector.inefficiency > 0.0 {
        suggested.set("max_holes", 1);
    }

    // The workflow's defaults also suit a better detector, and it refuses errors of 0.
    if detector.material.is_none() && detector.scattering_rad > DEFAULT_SCATTERING_RAD {
        suggested.set("scattering", detector.scattering_rad);
    }
    if detector.resolution_mm > DEFAULT_RESOLUTION_MM {
        suggested.set("resolution", detector.resolution_mm);
    }
    if detector.needs_table() {
        suggested.set("detector", "detector.csv");
    }
    Ok(suggested)
}

fn read_detector(parameters: &Parameters) -> Result<Detector> {
    let geometry = match parameters.text("geometry") {
        None | Some("pixel") => PIXEL,
        Some("its") => ITS,
        Some("barrel") => BARREL,
        Some(name) => {
            let name = name.to_owned();
            return Err(ParameterError::UnknownGeometry { name }.into());
        }
    };
    let default_field = geometry.default_field_tesla;
    let mut detector = Detector {
        layers: geometry.layers,
        field_tesla: read_number(parameters, "field", default_field, 0.001..=1000.0)?,
        scattering_rad: read_number(parameters, "scattering", DEFAULT_SCATTERING_RAD, 0.0..=0.1)?,
        resolution_mm: read_number(parameters, "resolution", DEFAULT_RESOLUTION_MM, 0.0..=10.0)?,
        material: None,
        inefficiency: read_number(parameters, "inefficiency", 0.0, 0.0..=1.0)?,
        beam_x: read_number(parameters, "beam_x", 0.0, BEAM_RANGE_MM)?,
        beam_y: read_number(parameters, "beam_y", 0.0, BEAM_RANGE_MM)?,
    };
    if parameters.text("material").is_some() {
        let material = read_number(parameters, "material", 0.0, 0.0..=0.5)?;
        detector.material = Some(material);
        detector.scattering_rad = scattering_angle(material);
    }
    Ok(detector)
}

/// The workflow's side table `detector`.
fn detector_table(detector: &Detector) -> Result<Table> {
    let count = detector.layers.len();
    let errors = || detector.layers.iter().map(|layer| detector.errors(layer));
    let rphi_errors: Vec<f32> = errors().map(|errors| errors.rphi as f32).collect();
    let z_errors: Vec<f32> = errors().map(|errors| errors.z as f32).collect();

    let mut table = Table::new()
        .with("layer", (0..count as u32).collect::<Vec<_>>())?
        .with("rphi_error", rphi_errors)?
        .with("z_error", z_errors)?;
    if let Some(material) = detector.material {
        table.push("material", vec![material as f32; count])?;
    }
    Ok(table)
}

fn read_number(
    parameters: &Parameters,
    parameter: &'static str,
    default: f64,
    range: RangeInclusive<f64>,
) -> Result<f64> {
    let value = parameters.get::<f64>(parameter)?.unwrap_or(default);
    if !range.contains(&value) {
        let error = ParameterError::OutOfRange {
            parameter,
            min: *range.start(),
            max: *range.end(),
            value,
        };
        return Err(error.into());
    }
    Ok(value)
}

fn check_size(
    detector: &Detector,
    frames: u32,
    occupancy: &Occupancy,
) -> Result<(), ParameterError> {
    // A count of 0 makes no hits, but the loops over the others would still run.
    let at_least_one = |count: u32| f64::from(count.max(1));
    let particles = at_least_one(frames)
        * at_least_one(occupancy.collisions)
        * at_least_one(occupancy.particles_per_collision);
    let hits = particles * detector.layers.len() as f64 * (1.0 + occupancy.noise_ratio);
    if hits > MAX_HITS {
        return Err(ParameterError::SampleTooLarge { max_hits: MAX_HITS });
    }
    Ok(())
}

fn to_table(hits: &[Hit]) -> Result<Table> {
    let integers = |field: fn(&Hit) -> u32| -> Vec<u32> { hits.iter().map(field).collect() };
    let floats =
        |field: fn(&Hit) -> f64| -> Vec<f32> { hits.iter().map(|hit| field(hit) as f32).collect() };
    Table::new()
        .with("hit_id", (0..hits.len() as u32).collect::<Vec<_>>())?
        .with("frame", integers(|hit| hit.frame))?
        .with("layer", integers(|hit| hit.layer as u32))?
        .with("x", floats(|hit| hit.x))?
        .with("y", floats(|hit| hit.y))?
        .with("z", floats(|hit| hit.z))?
        .with("true_particle", integers(|hit| hit.truth.particle))?
        .with("true_signed_pt", floats(|hit| hit.truth.signed_pt))?
        .with("true_vertex_z", floats(|hit| hit.truth.vertex_z))?
        .with("true_phi", floats(|hit| hit.truth.phi))?
        .with("true_eta", floats(|hit| hit.truth.eta))
}
