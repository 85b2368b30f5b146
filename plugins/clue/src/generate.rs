//! A sample: round showers over a flat background.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_sdk::{Parameters, Result, Table, bail};

use crate::columns::MAX_DIMS;

pub(crate) const PARAMETERS: &[&str] = &["points", "clusters", "noise", "dims", "batches"];

const MAX_POINTS: u32 = 200_000_000;
const SHOWER_WIDTH: f64 = 3.0;
/// The side of the box that each shower has to itself, on average.
const ROOM: f64 = 100.0;

/// Only sums and products are used, so a seed gives the same sample on every machine.
pub(crate) fn points(parameters: &Parameters, seed: u64) -> Result<Table> {
    let count = |name: &str, default: u32, least: u32, most: u32| match parameters
        .get::<u32>(name)?
        .unwrap_or(default)
    {
        value if (least..=most).contains(&value) => Ok(value as usize),
        value => bail!(
            InvalidArgument,
            "parameter `{name}` must be from {least} to {most}, but is {value}"
        ),
    };
    let (points, dims) = (
        count("points", 100_000, 0, MAX_POINTS)?,
        count("dims", 2, 1, MAX_DIMS as u32)?,
    );
    let batches = count("batches", 1, 1, MAX_POINTS)?;
    let clusters = count(
        "clusters",
        (points / batches / 500).max(1) as u32,
        1,
        MAX_POINTS / 100,
    )?;
    let noise = parameters.get::<f64>("noise")?.unwrap_or(0.1);
    if !(0.0..=1.0).contains(&noise) {
        bail!(
            InvalidArgument,
            "parameter `noise` must be from 0 to 1, but is {noise}"
        );
    }
    let side = ROOM
        * (1..)
            .find(|side: &usize| side.pow(dims as u32) >= clusters)
            .unwrap_or(1) as f64;
    let centre = |batch: usize, cluster: usize| {
        Pcg64::new(seed.into(), (batch as u128) << 64 | cluster as u128)
    };
    let rounded = |value: f64| ((value * 1000.0).round() / 1000.0) as f32;

    let mut random = Pcg64::seed_from_u64(seed);
    let (mut coords, mut weights, mut batch_ids) = (vec![Vec::new(); dims], Vec::new(), Vec::new());
    for row in 0..points {
        let batch = row * batches / points;
        let mut shower = (!random.random_bool(noise))
            .then(|| centre(batch, random.random_range(0..clusters as u32) as usize));
        for column in &mut coords {
            // The sum of twelve flat numbers is near enough to a normal one.
            let spread = (0..12).map(|_| random.random::<f64>() - 0.5).sum::<f64>() * SHOWER_WIDTH;
            let flat = shower.as_mut().unwrap_or(&mut random).random::<f64>() * side;
            column.push(rounded(if shower.is_some() {
                flat + spread
            } else {
                flat
            }));
        }
        weights.push(rounded(0.5 + random.random::<f64>()));
        batch_ids.push(batch as u32);
    }
    let mut table = Table::new();
    coords
        .into_iter()
        .enumerate()
        .try_for_each(|(dim, column)| table.push(&format!("x{dim}"), column))?;
    table.push("weight", weights)?;
    if batches > 1 {
        table.with("batch", batch_ids)
    } else {
        Ok(table)
    }
}
