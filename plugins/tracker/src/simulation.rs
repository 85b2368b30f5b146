//! A simulation with truth: helices from the beam line, material in each layer, hit errors,
//! lost hits, noise, pile-up and frames.
//!
//! Its maths is `libm`'s, so a seed gives the same hits on every machine. Lengths are in mm.

use std::f64::consts::{PI, TAU};

use libm::{atan, atan2, cos, hypot, log, sin, sinh, tan};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use crate::detector::ENERGY_LOSS_GEV;
use crate::settings::CURVATURE_PER_TESLA;

const BEAM_SPOT_SIGMA_MM: f64 = 50.0;
const PION_MASS_GEV: f64 = 0.14;
/// A particle's pT is this minimum, plus the scale times the sum of two exponential numbers.
const MIN_PT_GEV: f64 = 0.1;
const PT_SCALE_GEV: f64 = 0.2;
const MAX_ETA: f64 = 1.5;
const MAX_DIP_RAD: f64 = 1.5;
/// A helix from the beam line turns back where curvature times radius is 2. One that would only
/// graze a layer ends before it.
const MAX_CURVATURE_TIMES_RADIUS: f64 = 1.8;
/// The fixed-point iterations that find where a helix meets a layer.
const CROSSING_ITERATIONS: usize = 60;

/// One layer of a barrel.
#[derive(Clone, Copy)]
pub(crate) struct Cylinder {
    radius: f64,
    half_length: f64,
    /// Those of strips. Pixels have the detector's resolution.
    errors: Option<HitErrors>,
}

#[derive(Clone, Copy)]
pub(crate) struct HitErrors {
    pub rphi: f64,
    pub z: f64,
}

impl Cylinder {
    pub const fn new(radius: f64, half_length: f64) -> Self {
        Self {
            radius,
            half_length,
            errors: None,
        }
    }

    pub const fn with_errors(self, errors: HitErrors) -> Self {
        Self {
            errors: Some(errors),
            ..self
        }
    }
}

pub(crate) struct Detector {
    pub layers: &'static [Cylinder],
    pub field_tesla: f64,
    /// The angle by which one layer scatters a track of 1 GeV.
    pub scattering_rad: f64,
    pub resolution_mm: f64,
    /// That of each layer, in radiation lengths. It causes the scattering, and a loss of energy.
    pub material: Option<f64>,
    /// The share of the particles that a layer misses.
    pub inefficiency: f64,
    pub beam_x: f64,
    pub beam_y: f64,
}

impl Detector {
    pub fn errors(&self, layer: &Cylinder) -> HitErrors {
        layer.errors.unwrap_or(HitErrors {
            rphi: self.resolution_mm,
            z: self.resolution_mm,
        })
    }

    /// Whether the tracker needs a table `detector` to know it.
    pub fn needs_table(&self) -> bool {
        self.material.is_some() || self.layers.iter().any(|layer| layer.errors.is_some())
    }

    /// The curvature of a positive particle of 1 GeV.
    fn curvature_per_gev(&self) -> f64 {
        -CURVATURE_PER_TESLA * self.field_tesla
    }
}

/// What each frame contains.
pub(crate) struct Occupancy {
    pub collisions: u32,
    pub particles_per_collision: u32,
    /// Noise hits for each hit of a particle.
    pub noise_ratio: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Hit {
    pub frame: u32,
    pub layer: usize,
    pub x: f64,
    pub y: f64,
    pub z: f64,
    pub truth: Truth,
}

/// The particle that made a hit. All fields are 0 for noise.
#[derive(Clone, Copy, Default)]
pub(crate) struct Truth {
    /// It counts from 1.
    pub particle: u32,
    /// With the sign of the charge.
    pub signed_pt: f64,
    pub vertex_z: f64,
    pub phi: f64,
    pub eta: f64,
}

/// A particle's position and direction.
#[derive(Clone, Copy)]
struct Helix {
    x: f64,
    y: f64,
    z: f64,
    /// The direction in the xy plane.
    heading: f64,
    /// The angle out of that plane.
    dip: f64,
    curvature: f64,
}

impl Helix {
    /// The particle after a path of length `arc` in the xy plane.
    fn advanced(&self, arc: f64) -> Self {
        let heading = self.heading + self.curvature * arc;
        Self {
            x: self.x + (sin(heading) - sin(self.heading)) / self.curvature,
            y: self.y - (cos(heading) - cos(self.heading)) / self.curvature,
            z: self.z + arc * tan(self.dip),
            heading,
            ..*self
        }
    }

    /// The particle where it next reaches `radius`.
    fn advanced_to(&self, radius: f64) -> Self {
        let mut arc = 0.0;
        for _ in 0..CROSSING_ITERATIONS {
            let reached = self.advanced(arc);
            arc = arc + radius - hypot(reached.x, reached.y);
        }
        self.advanced(arc)
    }
}

pub(crate) struct Simulation {
    detector: Detector,
    rng: Pcg64,
    particle_count: u32,
    pub hits: Vec<Hit>,
}

impl Simulation {
    pub fn new(detector: Detector, seed: u64) -> Self {
        Self {
            detector,
            rng: Pcg64::seed_from_u64(seed),
            particle_count: 0,
            hits: Vec::new(),
        }
    }

    /// Adds the hits of one frame, in random order.
    pub fn add_frame(&mut self, frame: u32, occupancy: &Occupancy) {
        let first_hit = self.hits.len();
        for _ in 0..occupancy.collisions {
            let vertex_z = BEAM_SPOT_SIGMA_MM * self.normal();
            for _ in 0..occupancy.particles_per_collision {
                self.add_particle(frame, vertex_z);
            }
        }

        let particle_hits = self.hits.len() - first_hit;
        let noise_hits = (particle_hits as f64 * occupancy.noise_ratio) as usize;
        for _ in 0..noise_hits {
            self.add_noise_hit(frame);
        }

        self.hits[first_hit..].shuffle(&mut self.rng);
    }

    /// Follows a new particle outwards, until it curls up or leaves through an end of the barrel.
    fn add_particle(&mut self, frame: u32, vertex_z: f64) {
        let pt = MIN_PT_GEV + PT_SCALE_GEV * (self.exponential() + self.exponential());
        let charge = if self.rng.random() { 1.0 } else { -1.0 };
        let heading = self.rng.random_range(-PI..PI);
        let eta = self.rng.random_range(-MAX_ETA..MAX_ETA);

        self.particle_count += 1;
        let truth = Truth {
            particle: self.particle_count,
            signed_pt: charge * pt,
            vertex_z,
            phi: heading,
            eta,
        };
        let mut helix = Helix {
            x: self.detector.beam_x,
            y: self.detector.beam_y,
            z: vertex_z,
            heading,
            dip: atan(sinh(eta)),
            curvature: charge * self.detector.curvature_per_gev() / pt,
        };

        for (layer, cylinder) in self.detector.layers.iter().enumerate() {
            let radius = cylinder.radius;
            if (helix.curvature * radius).abs() > MAX_CURVATURE_TIMES_RADIUS {
                return;
            }
            helix = helix.advanced_to(radius);
            if helix.z.abs() > cylinder.half_length {
                return;
            }

            let errors = self.detector.errors(cylinder);
            let phi = atan2(helix.y, helix.x) + errors.rphi * self.normal() / radius;
            let z = helix.z + errors.z * self.normal();
            let inefficiency = self.detector.inefficiency;
            let is_missed = inefficiency > 0.0 && self.rng.random_bool(inefficiency);
            if !is_missed {
                self.hits.push(Hit {
                    frame,
                    layer,
                    x: radius * cos(phi),
                    y: radius * sin(phi),
                    z,
                    truth,
                });
            }

            let Some(beyond) = self.cross_material(helix) else {
                return;
            };
            helix = beyond;
        }
    }

    /// A pion after one layer has scattered it and slowed it down, unless that stops it.
    fn cross_material(&mut self, helix: Helix) -> Option<Helix> {
        let cos_dip = cos(helix.dip);
        let incidence = cos(helix.heading - atan2(helix.y, helix.x)).abs();
        let path = 1.0 / (cos_dip * incidence);
        let momentum = (self.detector.curvature_per_gev() / helix.curvature).abs() / cos_dip;
        let energy = hypot(momentum, PION_MASS_GEV);
        let beta = momentum / energy;

        let sigma = self.detector.scattering_rad * path.sqrt() / (beta * momentum);
        let heading = helix.heading + sigma * self.normal() / cos_dip;
        let dip = (helix.dip + sigma * self.normal()).clamp(-MAX_DIP_RAD, MAX_DIP_RAD);

        let material = self.detector.material.unwrap_or(0.0);
        let new_energy = energy - ENERGY_LOSS_GEV * material * path / (beta * beta);
        if new_energy <= PION_MASS_GEV {
            return None;
        }
        let new_momentum = (new_energy * new_energy - PION_MASS_GEV * PION_MASS_GEV).sqrt();
        Some(Helix {
            heading,
            dip,
            curvature: helix.curvature * (momentum * cos_dip) / (new_momentum * cos(dip)),
            ..helix
        })
    }

    fn add_noise_hit(&mut self, frame: u32) {
        let layers = self.detector.layers;
        let layer = self.rng.random_range(0..layers.len() as u32) as usize;
        let Cylinder {
            radius,
            half_length,
            ..
        } = layers[layer];
        let phi = self.rng.random_range(-PI..PI);
        let z = self.rng.random_range(-half_length..half_length);
        self.hits.push(Hit {
            frame,
            layer,
            x: radius * cos(phi),
            y: radius * sin(phi),
            z,
            truth: Truth::default(),
        });
    }

    fn exponential(&mut self) -> f64 {
        -log(1.0 - self.rng.random::<f64>())
    }

    /// The Box-Muller transform.
    fn normal(&mut self) -> f64 {
        (2.0 * self.exponential()).sqrt() * cos(TAU * self.rng.random::<f64>())
    }
}
