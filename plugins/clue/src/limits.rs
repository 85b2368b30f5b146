//! Coordinates that CLUE cannot cluster correctly: too coarse in `f32`, too large or too small to
//! square, or wider than their period.
//!
//! The kernels only set a flag when some value is suspect. The columns are then read back, and
//! checked here.

use std::collections::HashMap;

use crate::columns::Coordinate;
use crate::error::CoordinateError;
use crate::settings::Settings;

/// A coordinate is coarse where the smallest radius is less than this many steps of `f32`.
const MIN_STEPS: f64 = 100.0;
/// Coarse points that are close along one coordinate are compared along the others, up to this
/// many. More than that count as neighbours.
const MAX_COMPARISONS: usize = 64;
/// Ten squared differences of coordinates below this add up without overflow.
const HUGE_COORDINATE: f32 = 2e18;
/// The square of a smaller radius loses bits to underflow.
const TINY_RADIUS: f32 = 1e-18;
/// Coordinates above this that differ do so by more than [`TINY_RADIUS`].
const TINY_COORDINATE: f32 = 2e-11;
/// A column may be wider than its period by this fraction. That allows ±π with three decimals.
const PERIOD_TOLERANCE: f32 = 1.0 / 4096.0;

/// How far apart two points of a batch may be along a coordinate with this period.
pub(crate) fn max_width(period: f32) -> f32 {
    (period + period * PERIOD_TOLERANCE).min(f32::MAX)
}

/// The magnitude from which a coordinate is suspect. It is infinite if none can be.
pub(crate) fn min_suspect_magnitude(settings: &Settings, coordinates: &[Coordinate]) -> f32 {
    if squares_may_underflow(settings) {
        return 0.0;
    }
    let mut magnitude = f32::INFINITY;
    if coordinates.iter().any(|coordinate| coordinate.is_rounded) {
        magnitude = min_coarse_magnitude(settings);
    }
    if squares_may_overflow(settings) {
        magnitude = magnitude.min(HUGE_COORDINATE);
    }
    magnitude
}

/// The power of two from which a coordinate is coarse.
fn min_coarse_magnitude(settings: &Settings) -> f32 {
    let max_spacing = f64::from(settings.min_radius().value) / MIN_STEPS;
    let exponent = (max_spacing / f64::from(f32::EPSILON)).log2().floor() as i32 + 1;
    2_f64.powi(exponent) as f32
}

fn squares_may_overflow(settings: &Settings) -> bool {
    let radius = settings.max_radius();
    (radius * radius).is_infinite()
}

fn squares_may_underflow(settings: &Settings) -> bool {
    settings.dc < TINY_RADIUS
}

/// The distance from `x` to the next `f32` that is further from 0.
fn spacing(x: f32) -> f64 {
    let power_of_two = f32::from_bits(x.to_bits() & f32::INFINITY.to_bits());
    f64::from(power_of_two) * f64::from(f32::EPSILON)
}

/// The points, on the host and by row.
pub(crate) struct HostPoints<'a> {
    pub settings: &'a Settings,
    pub coordinates: &'a [Coordinate],
    /// One column for each coordinate.
    pub values: Vec<Vec<f32>>,
    /// Empty for one batch.
    pub batches: Vec<u32>,
}

impl HostPoints<'_> {
    pub fn check(&self) -> Result<(), CoordinateError> {
        for (dim, coordinate) in self.coordinates.iter().enumerate() {
            self.check_squares(dim)?;
            if let Some(period) = coordinate.period {
                self.check_width(dim, period)?;
            }
            if coordinate.is_rounded {
                self.check_spacing(dim)?;
            }
        }
        Ok(())
    }

    fn batch(&self, row: usize) -> u32 {
        self.batches.get(row).copied().unwrap_or(0)
    }

    fn check_squares(&self, dim: usize) -> Result<(), CoordinateError> {
        let may_overflow = squares_may_overflow(self.settings);
        let may_underflow = squares_may_underflow(self.settings);
        let name = &self.coordinates[dim].name;

        for (row, &value) in self.values[dim].iter().enumerate() {
            if may_overflow && value.abs() >= HUGE_COORDINATE {
                let column = name.clone();
                return Err(CoordinateError::SquareOverflows { column, row, value });
            }
            if may_underflow && value != 0.0 && value.abs() < TINY_COORDINATE {
                let column = name.clone();
                return Err(CoordinateError::SquareUnderflows { column, row, value });
            }
        }
        Ok(())
    }

    /// Each batch must fit into one period.
    fn check_width(&self, dim: usize, period: f32) -> Result<(), CoordinateError> {
        let x = &self.values[dim];

        let mut lowest_rows = HashMap::new();
        for row in 0..x.len() {
            let lowest = lowest_rows.entry(self.batch(row)).or_insert(row);
            if x[row] < x[*lowest] {
                *lowest = row;
            }
        }

        for row in 0..x.len() {
            let lowest = lowest_rows[&self.batch(row)];
            if x[row] - x[lowest] > max_width(period) {
                return Err(CoordinateError::WiderThanPeriod {
                    column: self.coordinates[dim].name.clone(),
                    period,
                    low: x[lowest],
                    low_row: lowest,
                    high: x[row],
                    high_row: row,
                });
            }
        }
        Ok(())
    }

    /// A coarse point with no other one near it, such as a marker for "no value", does no harm.
    fn check_spacing(&self, dim: usize) -> Result<(), CoordinateError> {
        let x = &self.values[dim];
        let min_coarse = min_coarse_magnitude(self.settings);
        let mut coarse_rows: Vec<usize> = (0..x.len())
            .filter(|&row| x[row].abs() >= min_coarse)
            .collect();
        coarse_rows.sort_by(|&a, &b| {
            let by_batch = self.batch(a).cmp(&self.batch(b));
            by_batch.then(x[a].total_cmp(&x[b]))
        });

        // Where a periodic coordinate wraps, a neighbour need not be coarse itself.
        let is_periodic = self.coordinates[dim].period.is_some();
        for (index, &row) in coarse_rows.iter().enumerate() {
            if is_periodic || self.has_neighbour(dim, row, &coarse_rows[index + 1..]) {
                return Err(self.too_coarse(dim, row));
            }
        }
        Ok(())
    }

    /// Whether one of `later_rows`, which are sorted by batch and then along `dim`, is so close to
    /// `row` that rounding matters.
    fn has_neighbour(&self, dim: usize, row: usize, later_rows: &[usize]) -> bool {
        // Beyond this, rounding is a small part of the distance, or no radius reaches that far.
        let max_radius = f64::from(self.settings.max_radius());
        let max_distance = (MIN_STEPS * spacing(self.values[dim][row])).min(max_radius);
        let is_close_along = |dim: usize, other: usize| {
            let x = &self.values[dim];
            let distance = (f64::from(x[other]) - f64::from(x[row])).abs();
            let rounding = spacing(x[row]).max(spacing(x[other]));
            self.coordinates[dim].period.is_some() || distance <= max_distance + rounding
        };

        for (compared, &other) in later_rows.iter().enumerate() {
            if self.batch(other) != self.batch(row) || !is_close_along(dim, other) {
                break;
            }
            let is_close = (0..self.values.len()).all(|dim| is_close_along(dim, other));
            if is_close || compared == MAX_COMPARISONS {
                return true;
            }
        }
        false
    }

    fn too_coarse(&self, dim: usize, row: usize) -> CoordinateError {
        let value = self.values[dim][row];
        let radius = self.settings.min_radius();
        CoordinateError::TooCoarse {
            column: self.coordinates[dim].name.clone(),
            row,
            value,
            spacing: spacing(value) as f32,
            min_steps: MIN_STEPS,
            parameter: radius.parameter,
            radius: radius.value,
            dc: self.settings.dc,
        }
    }
}
