//! A simulation with truth: helices from the beam line, scattering in each layer, hit errors, noise, pile-up and frames.
//!
//! Its maths is `libm`'s, so a seed gives the same hits on every machine.

use std::f64::consts::{PI, TAU};

use libm::{atan, atan2, cos, exp, hypot, log, sin, sinh, tan};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_sdk::{Parameters, Result, Table, bail};

use crate::settings::CURVATURE;

pub(crate) const PARAMETERS: &[&str] = &[
    "geometry",
    "field",
    "frames",
    "collisions",
    "particles",
    "noise",
    "scattering",
    "resolution",
];

/// Each layer's radius and half-length.
const PIXEL: &[[f64; 2]] = &[[32.0, 490.0], [72.0, 490.0], [116.0, 490.0], [172.0, 490.0]];
const ITS: &[[f64; 2]] = &[
    [23.0, 135.0],
    [31.0, 135.0],
    [39.0, 135.0],
    [194.0, 420.0],
    [244.0, 420.0],
    [342.0, 740.0],
    [392.0, 740.0],
];
const BEAM_SPOT_MM: f64 = 50.0;
const PION_GEV: f64 = 0.14;
const MAX_HITS: f64 = 1e8;

#[derive(Clone, Copy, Default)]
struct Hit {
    frame: u32,
    layer: usize,
    place: [f64; 3],
    particle: u32,
    /// With the sign of the charge.
    pt: f64,
    vertex_z: f64,
}

struct Simulation {
    random: Pcg64,
    layers: &'static [[f64; 2]],
    field: f64,
    scattering: f64,
    resolution: f64,
    hits: Vec<Hit>,
}

impl Simulation {
    fn exponential(&mut self) -> f64 {
        -log(1.0 - self.random.random::<f64>())
    }

    fn normal(&mut self) -> f64 {
        (2.0 * self.exponential()).sqrt() * cos(TAU * self.random.random::<f64>())
    }

    /// Follows a particle outwards until it curls up or leaves through an end.
    fn fly(&mut self, mut hit: Hit) {
        let (pt, charge) = (
            0.1 + 0.2 * (self.exponential() + self.exponential()),
            if self.random.random() { 1.0 } else { -1.0 },
        );
        let (mut heading, mut dip) = (
            self.random.random_range(-PI..PI),
            atan(sinh(self.random.random_range(-1.5..1.5))),
        );
        let (k, [mut x, mut y, mut z]) = (
            -charge * CURVATURE * self.field / pt,
            [0.0, 0.0, hit.vertex_z],
        );
        hit.pt = charge * pt;
        for (layer, &[radius, half_length]) in self.layers.iter().enumerate() {
            if (k * radius).abs() > 1.8 {
                return;
            }
            let after = |arc: f64| {
                (
                    x + (sin(heading + k * arc) - sin(heading)) / k,
                    y - (cos(heading + k * arc) - cos(heading)) / k,
                )
            };
            let arc = (0..60).fold(0.0, |arc, _| {
                arc + radius - hypot(after(arc).0, after(arc).1)
            });
            ((x, y), z, heading) = (after(arc), z + arc * tan(dip), heading + k * arc);
            if z.abs() > half_length {
                return;
            }
            let phi = atan2(y, x) + self.resolution * self.normal() / radius;
            let place = [
                radius * cos(phi),
                radius * sin(phi),
                z + self.resolution * self.normal(),
            ];
            self.hits.push(Hit {
                layer,
                place,
                ..hit
            });
            // The path through the layer grows as 1 / cos(dip), and so does the momentum.
            let kick = self.scattering * hypot(1.0, PION_GEV * cos(dip) / pt) / pt
                * exp(0.5 * log(cos(dip)));
            (heading, dip) = (
                heading + kick * self.normal() / cos(dip),
                (dip + kick * self.normal()).clamp(-1.5, 1.5),
            );
        }
    }

    fn add_noise(&mut self, frame: u32) {
        let layer = self.random.random_range(0..self.layers.len() as u32) as usize;
        let ([radius, half_length], phi) = (self.layers[layer], self.random.random_range(-PI..PI));
        let place = [
            radius * cos(phi),
            radius * sin(phi),
            self.random.random_range(-half_length..half_length),
        ];
        self.hits.push(Hit {
            frame,
            layer,
            place,
            ..Hit::default()
        });
    }
}

pub(crate) fn hits(parameters: &Parameters, seed: u64) -> Result<Table> {
    let number = |name: &str, default: f64, least: f64, most: f64| match parameters
        .get::<f64>(name)?
        .unwrap_or(default)
    {
        value if (least..=most).contains(&value) => Ok(value),
        value => bail!(
            InvalidArgument,
            "parameter `{name}` must be from {least} to {most}, but is {value}"
        ),
    };
    let (layers, field) = match parameters.text("geometry") {
        None | Some("pixel") => (PIXEL, 2.0),
        Some("its") => (ITS, 0.5),
        Some(other) => bail!(
            InvalidArgument,
            "parameter `geometry` must be `pixel` or `its`, but is `{other}`"
        ),
    };
    let count = |name: &str, default: u32| {
        Ok::<_, septum_sdk::Error>(parameters.get::<u32>(name)?.unwrap_or(default))
    };
    let (frames, collisions, particles, noise) = (
        count("frames", 4)?,
        count("collisions", 5)?,
        count("particles", 30)?,
        number("noise", 0.1, 0.0, 100.0)?,
    );
    if [frames, collisions, particles]
        .map(|count| f64::from(count.max(1)))
        .iter()
        .product::<f64>()
        * layers.len() as f64
        * (1.0 + noise)
        > MAX_HITS
    {
        bail!(
            InvalidArgument,
            "that would be more than {MAX_HITS} hits; ask for fewer frames, collisions or particles"
        );
    }
    let mut simulation = Simulation {
        random: Pcg64::seed_from_u64(seed),
        layers,
        field: number("field", field, 0.001, 1000.0)?,
        scattering: number("scattering", 1.15e-3, 0.0, 0.1)?,
        resolution: number("resolution", 0.006, 0.0, 10.0)?,
        hits: Vec::new(),
    };
    let mut particle = 0;
    for frame in 0..frames {
        let first = simulation.hits.len();
        for _ in 0..collisions {
            let vertex_z = BEAM_SPOT_MM * simulation.normal();
            for _ in 0..particles {
                particle += 1;
                simulation.fly(Hit {
                    frame,
                    particle,
                    vertex_z,
                    ..Hit::default()
                });
            }
        }
        (0..((simulation.hits.len() - first) as f64 * noise) as usize)
            .for_each(|_| simulation.add_noise(frame));
        simulation.hits[first..].shuffle(&mut simulation.random);
    }
    let hits = &simulation.hits;
    let whole = |value: fn(&Hit) -> u32| hits.iter().map(value).collect::<Vec<u32>>();
    let real = |value: fn(&Hit) -> f64| {
        hits.iter()
            .map(|hit| value(hit) as f32)
            .collect::<Vec<f32>>()
    };
    Table::new()
        .with("hit_id", (0..hits.len() as u32).collect::<Vec<_>>())?
        .with("frame", whole(|hit| hit.frame))?
        .with("layer", whole(|hit| hit.layer as u32))?
        .with("x", real(|hit| hit.place[0]))?
        .with("y", real(|hit| hit.place[1]))?
        .with("z", real(|hit| hit.place[2]))?
        .with("true_particle", whole(|hit| hit.particle))?
        .with("true_signed_pt", real(|hit| hit.pt))?
        .with("true_vertex_z", real(|hit| hit.vertex_z))
}
