//! The grid that finds a point's neighbours. It needs nothing from the data but the number of points.
//!
//! Space is cut into cells along up to three axes, without end. A cell's number is the sum of its indices times their
//! strides, plus a hash of the batch, modulo a table about as long as the points. So memory follows the points
//! whatever their extent, and the cells around any point are at the same offsets from its own. Far cells that share a
//! number only add candidates, which the distance then turns down.

use septum_sdk::device_struct;

use crate::columns::MAX_DIMS;

pub(crate) const MAX_AXES: usize = 3;
/// Three stretches along the first axis for each of up to 11 × 11 cells along the others, and one that is cut in two.
const MAX_RANGES: usize = 364;
/// Cells are finer along the first axis, where more of them cost no more ranges.
const CELLS_PER_RADIUS: [f64; MAX_AXES] = [2.0, 1.0, 1.0];
/// Fractions of the table that keep the lines of a plane, and the planes of a volume, evenly apart.
const STRIDES: [f64; MAX_AXES] = [0.0, 0.618_033_988_7, 0.569_840_291];
/// Covers the rounding of distances and of cell indices.
const MARGIN: f64 = 1.0 + 1.0 / 256.0;

device_struct! {
    /// How a coordinate becomes an index along each axis.
    pub(crate) struct Axes {
        scale: [f32; 3],
        steps: [f32; 3],
        far: [f32; 3],
        stride: [u32; 3],
    }
}

device_struct! {
    /// The cells within one radius of a point.
    pub(crate) struct Search {
        cells: u32,
        lead: u32,
        ranges: u32,
        period: [f32; MAX_DIMS],
        begin: [u32; MAX_RANGES],
        end: [u32; MAX_RANGES],
    }
}

pub(crate) struct CellGrid {
    /// A power of two.
    pub cells: usize,
    pub axes: Axes,
    /// The period along each axis that is in use, or 0.
    periods: Vec<f64>,
}

/// The distance along one axis within which every neighbour lies.
fn reach(radius: f32, period: f64) -> f64 {
    // Squares vanish below the first limit and overflow past the second. A distance across the period's seam is only
    // as exact as the period is.
    f64::from(radius)
        .clamp(2_f64.powi(-60), 2_f64.powi(65))
        .max(period / 16384.0)
        * MARGIN
}

impl CellGrid {
    /// A grid for searches up to `radius`, along axes with these periods.
    pub fn new(points: usize, radius: f32, periods: &[f32]) -> Self {
        let cells = points
            .max((4 * points).clamp(1 << 10, 1 << 18))
            .next_power_of_two()
            .min(1 << 30);
        let periods: Vec<f64> = periods.iter().map(|&period| period.into()).collect();
        let mut axes = Axes {
            scale: [0.0; 3],
            steps: [0.0; 3],
            far: [0.0; 3],
            stride: [0; 3],
        };
        for (axis, &period) in periods.iter().enumerate() {
            let cells_per_unit = CELLS_PER_RADIUS[axis] / reach(radius, period);
            let scale = 2_f64.powi(cells_per_unit.log2().floor() as i32 - 11);
            axes.scale[axis] = scale as f32;
            axes.steps[axis] = (cells_per_unit / scale).floor() as f32;
            // Out there floats are further apart than any neighbours, so a point's bits can stand for its cell.
            axes.far[axis] = (2_f64.powi(26) * (reach(radius, period) + period)) as f32;
            axes.stride[axis] = (STRIDES[axis] * cells as f64) as u32 | 1;
        }
        Self {
            cells,
            axes,
            periods,
        }
    }

    /// The first and last offsets of each stretch of cells along `axis` that can hold a neighbour.
    fn stretches(&self, axis: usize, radius: f32) -> Vec<(i64, i64)> {
        let cells_per_unit = f64::from(self.axes.scale[axis]) * f64::from(self.axes.steps[axis]);
        let period = self.periods[axis];
        let near = (reach(radius, period) * cells_per_unit)
            .ceil()
            .min(CELLS_PER_RADIUS[axis]) as i64;
        let mut stretches = vec![(-near, near)];
        if period > 0.0 {
            let seam = period * cells_per_unit;
            let (first, last) = (seam as i64 - near, (seam + 0.01) as i64 + 1);
            stretches.extend([(first, last), (-last, -first)]);
        }
        stretches
    }

    /// The search within `radius`, for points whose coordinates have these `periods`.
    pub fn search(&self, radius: f32, periods: &[f32]) -> Search {
        let (cells, along_first) = (self.cells as i64, self.stretches(0, radius));
        let lead = -along_first[0].0;
        let mut shifts = vec![lead];
        for axis in 1..self.periods.len() {
            let offsets: Vec<i64> = self
                .stretches(axis, radius)
                .into_iter()
                .flat_map(|(first, last)| first..=last)
                .collect();
            let stride = i64::from(self.axes.stride[axis]);
            shifts = shifts
                .iter()
                .flat_map(|shift| offsets.iter().map(move |offset| shift + offset * stride))
                .collect();
        }
        let mut ranges = Vec::new();
        for (shift, (first, last)) in shifts
            .iter()
            .flat_map(|shift| along_first.iter().map(move |stretch| (shift, stretch)))
        {
            let begin = (shift + first).rem_euclid(cells);
            let end = begin + last - first + 1;
            ranges.extend([(begin, end.min(cells)), (0, end - cells)]);
        }
        ranges.sort_unstable();
        ranges.retain(|(begin, end)| begin < end);
        ranges.dedup_by(|next, range| {
            let touches = next.0 <= range.1;
            range.1 = if touches {
                range.1.max(next.1)
            } else {
                range.1
            };
            touches
        });
        let period = |dim: usize| {
            periods
                .get(dim)
                .copied()
                .filter(|&period| period > 0.0)
                .unwrap_or(f32::INFINITY)
        };
        let range = |index: usize| ranges.get(index).copied().unwrap_or_default();
        assert!(
            ranges.len() <= MAX_RANGES,
            "`MAX_RANGES` covers the widest search"
        );
        Search {
            cells: cells as u32,
            lead: lead as u32,
            ranges: ranges.len() as u32,
            period: std::array::from_fn(period),
            begin: std::array::from_fn(|index| range(index).0 as u32),
            end: std::array::from_fn(|index| range(index).1 as u32),
        }
    }
}
