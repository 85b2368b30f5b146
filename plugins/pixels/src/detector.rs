//! The barrel that the generator simulates, and its constants in each run.
//!
//! Each layer is a regular polygon of flat modules, which run its whole length.

use std::f64::consts::{PI, TAU};
use std::ops::RangeInclusive;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_sdk::{Result, Table};

pub(crate) const PITCH_MM: f64 = 0.05;
const HALF_LENGTH_MM: f64 = 500.0;
pub(crate) const COLUMNS: u32 = (2.0 * HALF_LENGTH_MM / PITCH_MM) as u32;

/// The ranges of runs in which the constants stay the same.
pub(crate) const PERIODS: [RangeInclusive<u32>; 3] = [1..=2, 3..=5, 6..=9999];

pub(crate) struct Layer {
    /// The distance of each module's middle from the beam.
    pub radius_mm: f64,
    pub modules: u32,
}

pub(crate) const LAYERS: [Layer; 4] = [
    Layer {
        radius_mm: 32.0,
        modules: 16,
    },
    Layer {
        radius_mm: 72.0,
        modules: 24,
    },
    Layer {
        radius_mm: 116.0,
        modules: 32,
    },
    Layer {
        radius_mm: 172.0,
        modules: 40,
    },
];

#[derive(Clone, Copy)]
pub(crate) struct Module {
    pub layer: usize,
    /// Its place around the layer.
    pub index: u32,
}

/// A module's constants in one period.
pub(crate) struct Calibration {
    /// In electrons for each count.
    pub gain: f32,
    pub pedestal: f32,
}

impl Module {
    pub fn all() -> impl Iterator<Item = Self> {
        let layers = LAYERS.iter().enumerate();
        layers.flat_map(|(layer, own)| (0..own.modules).map(move |index| Self { layer, index }))
    }

    /// The module of `layer` in the direction `phi`.
    pub fn facing(layer: usize, phi: f64) -> Self {
        let modules = f64::from(LAYERS[layer].modules);
        let index = (phi / TAU * modules).round().rem_euclid(modules) as u32;
        Self { layer, index }
    }

    /// Ids have gaps, as an experiment's do.
    pub fn id(self) -> u32 {
        1000 * (self.layer as u32 + 1) + self.index
    }

    /// The direction from the beam to its middle.
    pub fn phi(self) -> f64 {
        TAU * f64::from(self.index) / f64::from(LAYERS[self.layer].modules)
    }

    fn half_width_mm(self) -> f64 {
        let layer = &LAYERS[self.layer];
        layer.radius_mm * libm::tan(PI / f64::from(layer.modules))
    }

    pub fn rows(self) -> u32 {
        (2.0 * self.half_width_mm() / PITCH_MM) as u32
    }

    /// The row and the column, with their fractions, of a point in its plane.
    pub fn pixel_at(self, across_mm: f64, z_mm: f64) -> [f64; 2] {
        [
            (across_mm + self.half_width_mm()) / PITCH_MM,
            (z_mm + HALF_LENGTH_MM) / PITCH_MM,
        ]
    }

    pub fn calibration(self, period: usize) -> Calibration {
        let mut random = Pcg64::seed_from_u64(u64::from(self.id()) << 8 | period as u64);
        Calibration {
            // The sensors age from one period to the next.
            gain: (random.random_range(80..120) + 20 * period as u32) as f32,
            pedestal: random.random_range(20..60) as f32,
        }
    }
}

/// The table that `pixels.positions` takes its constants from.
pub(crate) fn geometry() -> Result<Table> {
    let column = |value: &dyn Fn(Module) -> f64| {
        Vec::from_iter(Module::all().map(|module| value(module) as f32))
    };
    let cos = |module: Module| libm::cos(module.phi());
    let sin = |module: Module| libm::sin(module.phi());
    let radius = |module: Module| LAYERS[module.layer].radius_mm;

    Table::new()
        .with("module", Vec::from_iter(Module::all().map(Module::id)))?
        .with(
            "layer",
            Vec::from_iter(Module::all().map(|module| module.layer as u32)),
        )?
        .with(
            "origin_x",
            column(&|own| radius(own) * cos(own) + own.half_width_mm() * sin(own)),
        )?
        .with(
            "origin_y",
            column(&|own| radius(own) * sin(own) - own.half_width_mm() * cos(own)),
        )?
        .with("origin_z", column(&|_| -HALF_LENGTH_MM))?
        .with("row_x", column(&|own| -PITCH_MM * sin(own)))?
        .with("row_y", column(&|own| PITCH_MM * cos(own)))?
        .with("row_z", column(&|_| 0.0))?
        .with("column_x", column(&|_| 0.0))?
        .with("column_y", column(&|_| 0.0))?
        .with("column_z", column(&|_| PITCH_MM))
}

/// The constants of each module in these `periods`.
pub(crate) fn gains(periods: &[usize]) -> Result<Table> {
    let rows = || {
        periods
            .iter()
            .flat_map(|&period| Module::all().map(move |module| (module, period)))
    };
    let constants = || rows().map(|(module, period)| module.calibration(period));
    Table::new()
        .with(
            "module",
            Vec::from_iter(rows().map(|(module, _)| module.id())),
        )?
        .with(
            "first_run",
            Vec::from_iter(rows().map(|(_, period)| *PERIODS[period].start())),
        )?
        .with(
            "last_run",
            Vec::from_iter(rows().map(|(_, period)| *PERIODS[period].end())),
        )?
        .with("gain", Vec::from_iter(constants().map(|own| own.gain)))?
        .with(
            "pedestal",
            Vec::from_iter(constants().map(|own| own.pedestal)),
        )
}
