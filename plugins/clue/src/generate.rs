//! A sample: round showers over a flat background.
//!
//! Only sums and products are used, so a seed gives the same sample on every machine.

use std::ops::RangeInclusive;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_sdk::{Parameters, Result, Table};

use crate::error::ParameterError;
use crate::kernels::MAX_DIMS;

pub(crate) const PARAMETERS: &[&str] = &["points", "clusters", "noise", "dims", "batches"];

const DEFAULT_POINTS: u32 = 100_000;
const DEFAULT_DIMS: u32 = 2;
const DEFAULT_POINTS_PER_CLUSTER: usize = 500;
const DEFAULT_NOISE: f64 = 0.1;
const MAX_POINTS: u32 = 200_000_000;
const MAX_CLUSTERS: u32 = 2_000_000;

const SHOWER_SIGMA: f64 = 3.0;
/// The side of the box that each shower has to itself, on average.
const SHOWER_SPACING: f64 = 100.0;
/// Weights are uniform from this up to one more.
const MIN_WEIGHT: f64 = 0.5;

/// The generator's parameters.
struct Sample {
    points: usize,
    dims: usize,
    batches: usize,
    /// In each batch.
    clusters: usize,
    /// The fraction of points that are background.
    noise: f64,
}

impl Sample {
    fn new(parameters: &Parameters) -> Result<Self> {
        let points = count(parameters, "points", DEFAULT_POINTS, 0..=MAX_POINTS)?;
        let dims = count(parameters, "dims", DEFAULT_DIMS, 1..=MAX_DIMS)?;
        let batches = count(parameters, "batches", 1, 1..=MAX_POINTS)?;
        let default_clusters = (points / batches / DEFAULT_POINTS_PER_CLUSTER).max(1) as u32;
        let clusters = count(parameters, "clusters", default_clusters, 1..=MAX_CLUSTERS)?;

        let noise = parameters.get::<f64>("noise")?.unwrap_or(DEFAULT_NOISE);
        if !(0.0..=1.0).contains(&noise) {
            return Err(ParameterError::NoiseOutOfRange { noise }.into());
        }
        Ok(Self {
            points,
            dims,
            batches,
            clusters,
            noise,
        })
    }

    /// The side of a cube that has space for all showers.
    fn side(&self) -> f64 {
        let mut showers_per_side: usize = 1;
        while showers_per_side.pow(self.dims as u32) < self.clusters {
            showers_per_side += 1;
        }
        SHOWER_SPACING * showers_per_side as f64
    }
}

fn count(
    parameters: &Parameters,
    parameter: &'static str,
    default: u32,
    range: RangeInclusive<u32>,
) -> Result<usize> {
    let value = parameters.get::<u32>(parameter)?.unwrap_or(default);
    if !range.contains(&value) {
        let error = ParameterError::CountOutOfRange {
            parameter,
            min: *range.start(),
            max: *range.end(),
            value,
        };
        return Err(error.into());
    }
    Ok(value as usize)
}

pub(crate) fn points(parameters: &Parameters, seed: u64) -> Result<Table> {
    let sample = Sample::new(parameters)?;
    let side = sample.side();

    let mut rng = Pcg64::seed_from_u64(seed);
    let mut coords = vec![Vec::new(); sample.dims];
    let mut weights = Vec::new();
    let mut batches = Vec::new();
    for row in 0..sample.points {
        let batch = row * sample.batches / sample.points;
        let mut centre_rng = if rng.random_bool(sample.noise) {
            None
        } else {
            let cluster = rng.random_range(0..sample.clusters as u32);
            Some(centre_generator(seed, batch, cluster))
        };

        for column in &mut coords {
            // It is drawn for the background too, which keeps each seed's sample what it is.
            let offset = approximate_normal(&mut rng) * SHOWER_SIGMA;
            let x = match &mut centre_rng {
                Some(centre_rng) => centre_rng.random::<f64>() * side + offset,
                None => rng.random::<f64>() * side,
            };
            column.push(to_three_decimals(x));
        }
        weights.push(to_three_decimals(MIN_WEIGHT + rng.random::<f64>()));
        batches.push(batch as u32);
    }

    let mut table = Table::new();
    for (dim, column) in coords.into_iter().enumerate() {
        table.push(&format!("x{dim}"), column)?;
    }
    table.push("weight", weights)?;
    if sample.batches > 1 {
        table.push("batch", batches)?;
    }
    Ok(table)
}

/// Draws a shower's centre. Each shower has a stream of its own, so no centre need be stored.
fn centre_generator(seed: u64, batch: usize, cluster: u32) -> Pcg64 {
    let stream = ((batch as u128) << u64::BITS) | u128::from(cluster);
    Pcg64::new(seed.into(), stream)
}

/// The sum of twelve uniform numbers has a variance of 1, and is close enough to a normal one.
fn approximate_normal(rng: &mut Pcg64) -> f64 {
    (0..12).map(|_| rng.random::<f64>() - 0.5).sum()
}

fn to_three_decimals(value: f64) -> f32 {
    ((value * 1000.0).round() / 1000.0) as f32
}
