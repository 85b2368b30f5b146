//! Generates an event's digis, or the tables that go with them.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_sdk::{ErrorDetail, ErrorKind, Parameters, Result, Table};

use crate::detector::{self, COLUMNS, Calibration, LAYERS, Module, PERIODS};

pub(crate) const PARAMETERS: &[&str] = &["table", "run", "collisions", "particles", "noise"];

const DEFAULT_COLLISIONS: u16 = 10;
const DEFAULT_PARTICLES: u16 = 30;
const DEFAULT_NOISE: u16 = 300;
const MAX_PARTICLES: u32 = 1_000_000;

/// The curvature, in 1/mm, of a track of 1 GeV in the field of 2 T.
const CURVATURE_AT_ONE_GEV: f64 = 2.0 * 0.299_792_458e-3;
const PT_RANGE_GEV: std::ops::Range<f64> = 0.5..4.0;
const MAX_ETA: f64 = 1.4;
const MAX_VERTEX_Z_MM: f64 = 80.0;
const SIGNAL_ELECTRONS: std::ops::Range<f64> = 15_000.0..30_000.0;
const NOISE_ELECTRONS: std::ops::Range<f64> = 300.0..1_200.0;
/// The way to a module's plane is found well within a micrometre in so many steps.
const CROSSING_STEPS: usize = 6;

/// The readout lists pixels in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pixel {
    module_id: u32,
    row: u32,
    column: u32,
}

struct Deposit {
    module: Module,
    electrons: f64,
}

#[derive(Default)]
struct Deposits(BTreeMap<Pixel, Deposit>);

/// A helix from the beam line.
struct Particle {
    z0_mm: f64,
    phi: f64,
    /// With the sign of its turning, in 1/mm.
    curvature: f64,
    /// How far it goes along the beam for each step across it.
    slope: f64,
}

pub(crate) fn generate(parameters: &Parameters, seed: u64) -> Result<Table> {
    let run: Option<u32> = parameters.get("run")?;
    let period_of = |run| {
        let period = PERIODS.iter().position(|period| period.contains(&run));
        period.ok_or(GenerateError::UnknownRun { run })
    };

    match (parameters.text("table").unwrap_or("digis"), run) {
        ("geometry", _) => detector::geometry(),
        ("gains", Some(run)) => detector::gains(&[period_of(run)?]),
        ("gains", None) => detector::gains(&Vec::from_iter(0..PERIODS.len())),
        ("digis", _) => {
            let run = run.unwrap_or(1);
            simulate(parameters, seed)?.to_digis(run, period_of(run)?)
        }
        (name, _) => {
            let name = name.to_owned();
            Err(GenerateError::UnknownTable { name }.into())
        }
    }
}

fn simulate(parameters: &Parameters, seed: u64) -> Result<Deposits> {
    let collisions = parameters.get("collisions")?.unwrap_or(DEFAULT_COLLISIONS);
    let particles = parameters.get("particles")?.unwrap_or(DEFAULT_PARTICLES);
    let noise = parameters.get("noise")?.unwrap_or(DEFAULT_NOISE);
    if u32::from(collisions) * u32::from(particles) > MAX_PARTICLES {
        return Err(GenerateError::TooManyParticles.into());
    }

    let mut random = Pcg64::seed_from_u64(seed);
    let mut deposits = Deposits::default();
    for _ in 0..collisions {
        let z0_mm = random.random_range(-MAX_VERTEX_Z_MM..MAX_VERTEX_Z_MM);
        for _ in 0..particles {
            let sign = if random.random() { 1.0 } else { -1.0 };
            let particle = Particle {
                z0_mm,
                phi: random.random_range(-PI..PI),
                curvature: sign * CURVATURE_AT_ONE_GEV / random.random_range(PT_RANGE_GEV),
                slope: libm::sinh(random.random_range(-MAX_ETA..MAX_ETA)),
            };
            for layer in 0..LAYERS.len() {
                let (module, place) = particle.crossing(layer);
                deposits.share(module, place, random.random_range(SIGNAL_ELECTRONS));
            }
        }
    }

    let modules: Vec<Module> = Module::all().collect();
    for _ in 0..noise {
        let module = modules[random.random_range(0..modules.len())];
        let row = random.random_range(0..module.rows());
        let column = random.random_range(0..COLUMNS);
        deposits.share(
            module,
            [row.into(), column.into()],
            random.random_range(NOISE_ELECTRONS),
        );
    }
    Ok(deposits)
}

impl Particle {
    /// The module of `layer` that it passes through, and the row and the column there.
    fn crossing(&self, layer: usize) -> (Module, [f64; 2]) {
        let module_radius = LAYERS[layer].radius_mm;
        let mut radius = module_radius;
        let mut crossing = (Module::facing(layer, self.phi), [0.0; 2]);
        for _ in 0..CROSSING_STEPS {
            // Seen from the beam, it has turned by half of the angle on its circle.
            let turn = libm::asin(0.5 * radius * self.curvature);
            let module = Module::facing(layer, self.phi + turn);
            let angle = self.phi + turn - module.phi();
            let z_mm = self.z0_mm + self.slope * 2.0 * turn / self.curvature;
            crossing = (module, module.pixel_at(radius * libm::sin(angle), z_mm));
            radius = module_radius / libm::cos(angle);
        }
        crossing
    }
}

impl Deposits {
    /// Shares a charge among the four pixels around `place`, so that their centroid is there.
    fn share(&mut self, module: Module, place: [f64; 2], electrons: f64) {
        let neighbours = |at: f64| {
            [
                (at.floor(), 1.0 - at.fract()),
                (at.floor() + 1.0, at.fract()),
            ]
        };
        for (row, row_share) in neighbours(place[0]) {
            for (column, column_share) in neighbours(place[1]) {
                let share = row_share * column_share;
                let is_inside = (0.0..module.rows().into()).contains(&row)
                    && (0.0..COLUMNS.into()).contains(&column);
                if !is_inside || share <= 0.0 {
                    continue;
                }

                let pixel = Pixel {
                    module_id: module.id(),
                    row: row as u32,
                    column: column as u32,
                };
                let empty = Deposit {
                    module,
                    electrons: 0.0,
                };
                self.0.entry(pixel).or_insert(empty).electrons += share * electrons;
            }
        }
    }

    /// What the readout gives with the constants of `period`.
    fn to_digis(&self, run: u32, period: usize) -> Result<Table> {
        let adc = |deposit: &Deposit| {
            let Calibration { gain, pedestal } = deposit.module.calibration(period);
            (deposit.electrons / f64::from(gain) + f64::from(pedestal)).round() as u16
        };
        let pixels = || self.0.keys();
        Table::new()
            .with("run", vec![run; self.0.len()])?
            .with(
                "module",
                Vec::from_iter(pixels().map(|pixel| pixel.module_id)),
            )?
            .with("row", Vec::from_iter(pixels().map(|pixel| pixel.row)))?
            .with("column", Vec::from_iter(pixels().map(|pixel| pixel.column)))?
            .with("adc", Vec::from_iter(self.0.values().map(adc)))
    }
}

#[derive(Debug, thiserror::Error)]
enum GenerateError {
    #[error("parameter `table` must be `digis`, `gains` or `geometry`, but is `{name}`")]
    UnknownTable { name: String },
    #[error("parameter `run` must be from 1 to 9999, but is {run}")]
    UnknownRun { run: u32 },
    #[error("an event has at most {MAX_PARTICLES} particles")]
    TooManyParticles,
}

impl ErrorDetail for GenerateError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}
