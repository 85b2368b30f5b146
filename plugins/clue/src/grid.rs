//! The hashed grid that finds a point's neighbours. It needs nothing from the data but the number
//! of points.
//!
//! Space is cut into cells along up to three axes, without bounds. A cell's number is the sum of
//! its indices times their strides, plus a hash of the batch, modulo a table about as long as the
//! points. So memory grows with the points and not with their extent, and the cells around any
//! point are at the same offsets from its own. Distant cells that share a number only add
//! candidates, which the distance test rejects.

use std::ops::{Range, RangeInclusive};

use crate::kernels::{self, Axes, Search};
use crate::limits::max_width;
use crate::{MAX_AXES, MAX_DIMS};

const MAX_RANGES: usize = kernels::MAX_RANGES as usize;

const MIN_CELLS: usize = 1 << 10;
const MAX_CELLS: usize = 1 << 30;
/// A small input gets this many cells for each point, so that fewer of them share a number.
const SPARSE_CELLS_PER_POINT: usize = 4;
/// Beyond this many cells, the table has one for each point.
const MAX_SPARSE_CELLS: usize = 1 << 18;

/// Cells are finer along the first axis, where more of them cost no more ranges.
const CELLS_PER_RADIUS: [f64; MAX_AXES] = [2.0, 1.0, 1.0];
/// Fractions of the table that keep the lines of a plane, and the planes of a volume, evenly apart.
const STRIDE_FRACTIONS: [f64; MAX_AXES] = [0.0, 0.618_033_988_7, 0.569_840_291];
/// `Axes::steps` is a whole number from 2 to this power up to twice that.
const STEPS_LOG2: i32 = 11;
/// Beyond 2 to this power times the reach, floats are further apart than any neighbours. A point's
/// bits can then stand for its cell.
const HASH_FROM_LOG2: i32 = 26;

/// The square of a distance vanishes below 2 to this power.
const MIN_REACH_LOG2: i32 = -60;
/// The square of a distance overflows above 2 to this power.
const MAX_REACH_LOG2: i32 = 65;
/// A distance across the seam, where a periodic coordinate wraps, is only as exact as the period.
/// So the reach is at least this fraction of it.
const MIN_REACH_PER_PERIOD: f64 = 1.0 / 16384.0;
/// Covers the rounding of distances and of cell indices.
const REACH_MARGIN: f64 = 1.0 + 1.0 / 256.0;
/// Covers the rounding of cell indices on both sides of the seam.
const SEAM_MARGIN_CELLS: f64 = 0.01;

pub(crate) struct CellGrid {
    /// The length of the table, which is a power of two.
    pub cell_count: usize,
    pub axes: Axes,
    /// One for each axis that is in use.
    axis_periods: Vec<Option<f32>>,
}

/// The distance along one axis within which every neighbour lies.
fn reach(radius: f32, period: Option<f32>) -> f64 {
    let mut reach = f64::from(radius).clamp(2_f64.powi(MIN_REACH_LOG2), 2_f64.powi(MAX_REACH_LOG2));
    if let Some(period) = period {
        reach = reach.max(f64::from(period) * MIN_REACH_PER_PERIOD);
    }
    reach * REACH_MARGIN
}

impl CellGrid {
    /// A grid for searches up to `radius`, along axes with these periods.
    pub fn new(points: usize, radius: f32, axis_periods: Vec<Option<f32>>) -> Self {
        let sparse_cells = (SPARSE_CELLS_PER_POINT * points).clamp(MIN_CELLS, MAX_SPARSE_CELLS);
        let cell_count = points.max(sparse_cells).next_power_of_two().min(MAX_CELLS);

        let mut axes = Axes {
            scale: [0.0; MAX_AXES],
            steps: [0.0; MAX_AXES],
            hash_from: [0.0; MAX_AXES],
            stride: [0; MAX_AXES],
        };
        for (axis, &period) in axis_periods.iter().enumerate() {
            let reach = reach(radius, period);
            let cells_per_unit = CELLS_PER_RADIUS[axis] / reach;
            let scale = 2_f64.powi(cells_per_unit.log2().floor() as i32 - STEPS_LOG2);
            let wrapped_reach = reach + period.map_or(0.0, f64::from);

            axes.scale[axis] = scale as f32;
            axes.steps[axis] = (cells_per_unit / scale).floor() as f32;
            axes.hash_from[axis] = (2_f64.powi(HASH_FROM_LOG2) * wrapped_reach) as f32;
            // An odd stride reaches every cell of the table.
            axes.stride[axis] = (STRIDE_FRACTIONS[axis] * cell_count as f64) as u32 | 1;
        }

        Self {
            cell_count,
            axes,
            axis_periods,
        }
    }

    /// The mask that reduces a cell's number modulo the table.
    pub fn cell_mask(&self) -> u32 {
        self.cell_count as u32 - 1
    }

    /// The search within `radius`, for points whose dimensions have these `periods`.
    pub fn search(&self, radius: f32, periods: &[Option<f32>]) -> Search {
        let lead_cells = self.cells_in_reach(0, radius);
        let ranges = merge_ranges(self.table_ranges(radius, lead_cells));
        assert!(
            ranges.len() <= MAX_RANGES,
            "`MAX_RANGES` covers the widest search"
        );

        let mut search = Search {
            cell_count: self.cell_count as u32,
            lead_cells: lead_cells as u32,
            range_count: ranges.len() as u32,
            period: [0.0; MAX_DIMS],
            begin: [0; MAX_RANGES],
            end: [0; MAX_RANGES],
        };
        for (dim, slot) in search.period.iter_mut().enumerate() {
            *slot = periods.get(dim).copied().flatten().unwrap_or(f32::INFINITY);
        }
        for (index, range) in ranges.iter().enumerate() {
            search.begin[index] = range.start as u32;
            search.end[index] = range.end as u32;
        }
        search
    }

    /// The parts of the table that can hold a neighbour, counted from `lead_cells` before a point's
    /// own cell. They may overlap.
    fn table_ranges(&self, radius: f32, lead_cells: i64) -> Vec<Range<i64>> {
        let table_len = self.cell_count as i64;
        let along_first_axis = self.neighbour_offsets(0, radius);

        let mut ranges = Vec::new();
        for line in self.line_offsets(radius) {
            for offsets in &along_first_axis {
                let start = (lead_cells + line + offsets.start()).rem_euclid(table_len);
                let end = start + offsets.end() - offsets.start() + 1;
                ranges.push(start..end.min(table_len));
                if end > table_len {
                    ranges.push(0..end - table_len);
                }
            }
        }
        ranges
    }

    /// The offset in the table of each line of cells, along the first axis, that can hold a
    /// neighbour.
    fn line_offsets(&self, radius: f32) -> Vec<i64> {
        let mut lines = vec![0];
        for axis in 1..self.axis_periods.len() {
            let stride = i64::from(self.axes.stride[axis]);
            let mut shifted = Vec::new();
            for offset in self.neighbour_offsets(axis, radius).into_iter().flatten() {
                shifted.extend(lines.iter().map(|line| line + offset * stride));
            }
            lines = shifted;
        }
        lines
    }

    /// The offsets along `axis` of the cells that can hold a neighbour: those around a point's own,
    /// and for a periodic axis those a period away on either side.
    fn neighbour_offsets(&self, axis: usize, radius: f32) -> Vec<RangeInclusive<i64>> {
        let near = self.cells_in_reach(axis, radius);
        let mut offsets = vec![-near..=near];

        if let Some(period) = self.axis_periods[axis] {
            let cells_per_unit = self.cells_per_unit(axis);
            let period_cells = f64::from(period) * cells_per_unit;
            // Two points may be a little more than a period apart.
            let overhang = f64::from(max_width(period)) - f64::from(period);
            let overhang_cells = (overhang * cells_per_unit).min(near as f64);

            let first = period_cells as i64 - near;
            let last = (period_cells + overhang_cells + SEAM_MARGIN_CELLS) as i64 + 1;
            offsets.extend([first..=last, -last..=-first]);
        }
        offsets
    }

    /// How many cells on each side of a point's own can hold a neighbour.
    fn cells_in_reach(&self, axis: usize, radius: f32) -> i64 {
        let cells = reach(radius, self.axis_periods[axis]) * self.cells_per_unit(axis);
        cells.ceil().min(CELLS_PER_RADIUS[axis]) as i64
    }

    fn cells_per_unit(&self, axis: usize) -> f64 {
        f64::from(self.axes.scale[axis]) * f64::from(self.axes.steps[axis])
    }
}

/// Sorts the ranges, and joins those that overlap or touch.
fn merge_ranges(mut ranges: Vec<Range<i64>>) -> Vec<Range<i64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, previous| {
        let touches = next.start <= previous.end;
        if touches {
            previous.end = previous.end.max(next.end);
        }
        touches
    });
    ranges
}
