//! Sorts the points by cell, with a counting sort: the host's side of `kernels/cells.h`.

use septum_primitives::{Gather, Scan};
use septum_sdk::{Constants, Context, Grid, Result, Setup, Span};

use crate::MAX_AXES;
use crate::columns::Coordinate;
use crate::extents::Extents;
use crate::grid::CellGrid;
use crate::kernels::{
    Axes, CountCells, CountCellsArgs, FindCells, FindCellsArgs, MeasureCrowding,
    MeasureCrowdingArgs, OrderPoints, OrderPointsArgs, PlacePoints, PlacePointsArgs,
};
use crate::limits::{HostPoints, min_suspect_magnitude};
use crate::points::Points;
use crate::settings::Settings;

/// The dimensions that the grid cuts along.
struct AxisChoice {
    dims: Vec<usize>,
    /// Whether choosing them came across a suspect value.
    is_suspect: bool,
}

/// The points by row.
struct Unsorted<'a> {
    coords: &'a [Span<'a, f32>],
    batches: &'a Span<'a, u32>,
    axis_dims: Vec<usize>,
    /// Stands for an axis that is not in use.
    empty: Span<'a, f32>,
}

impl Unsorted<'_> {
    /// The coordinates along an axis. They are empty if it is not in use.
    fn along(&self, axis: usize) -> &Span<'_, f32> {
        match self.axis_dims.get(axis) {
            Some(&dim) => &self.coords[dim],
            None => &self.empty,
        }
    }

    /// An axis's dimension. The kernel ignores that of one which is not in use.
    fn dim_of(&self, axis: usize) -> u32 {
        self.axis_dims.get(axis).map_or(0, |&dim| dim as u32)
    }
}

/// The words in which the checking kernels leave their results.
#[derive(Clone, Copy)]
enum StatusWord {
    IsSuspect,
    IsCrowded,
    PairTotal,
}

const STATUS_WORDS: usize = StatusWord::PairTotal as usize + 1;

/// What the checking kernels found.
#[derive(Default)]
struct Status {
    /// Some coordinate may be beyond CLUE's limits, so the host must check them.
    is_suspect: bool,
    /// The cells hold so many points that a tree is faster.
    is_crowded: bool,
}

/// Each row's cell, and the number of points in each cell.
struct CellCounts<'a> {
    grid: CellGrid,
    radius: f32,
    axes: Span<'a, Axes>,
    /// By row.
    cells: Span<'a, u32>,
    /// By cell, with one more entry for the scan's total.
    counts: Span<'a, u32>,
    /// By row: its rank inside its cell.
    ranks: Span<'a, u32>,
    status: Span<'a, u32>,
}

impl<'a> CellCounts<'a> {
    fn status_word(&self, word: StatusWord) -> Result<Span<'a, u32>> {
        let index = word as usize;
        self.status.slice(index..index + 1)
    }

    fn read_status(&self, cx: Context<'_>) -> Result<Status> {
        // The flags come before the total.
        let words = cx.expect_zeros(&self.status.slice(0..StatusWord::PairTotal as usize)?)?;
        Ok(Status {
            is_suspect: words[StatusWord::IsSuspect as usize] != 0,
            is_crowded: words[StatusWord::IsCrowded as usize] != 0,
        })
    }
}

pub(crate) struct Sorter {
    settings: Settings,
    coordinates: Vec<Coordinate>,
    /// It is infinite if no value can be suspect.
    min_suspect_magnitude: f32,
    extents: Extents,
    find_cells: FindCells,
    count_cells: CountCells,
    measure_crowding: MeasureCrowding,
    place_points: PlacePoints,
    order_points: OrderPoints,
    scan: Scan<u32>,
    gather: Gather<f32>,
}

impl Sorter {
    pub fn new(
        setup: &mut Setup<'_>,
        settings: Settings,
        coordinates: &[Coordinate],
        constants: &Constants,
    ) -> Result<Self> {
        Ok(Self {
            settings,
            coordinates: coordinates.to_vec(),
            min_suspect_magnitude: min_suspect_magnitude(&settings, coordinates),
            extents: Extents::new(setup, constants)?,
            find_cells: FindCells::with_constants(setup, constants)?,
            count_cells: CountCells::with_constants(setup, constants)?,
            measure_crowding: MeasureCrowding::with_constants(setup, constants)?,
            place_points: PlacePoints::with_constants(setup, constants)?,
            order_points: OrderPoints::with_constants(setup, constants)?,
            scan: Scan::new(setup)?,
            gather: Gather::new(setup)?,
        })
    }

    /// Checks the coordinates, and sorts. Each of `coords` has every row, and `batches` has a row's
    /// number for each row or is empty.
    pub fn sort<'a>(
        &self,
        cx: Context<'a>,
        coords: &[Span<'_, f32>],
        batches: &Span<'_, u32>,
    ) -> Result<Points<'a>> {
        let axes = self.choose_axes(cx, coords)?;
        let unsorted = Unsorted {
            coords,
            batches,
            axis_dims: axes.dims,
            empty: cx.scratch("coordinates", 0)?,
        };

        let mut counts = self.count(cx, &unsorted, self.settings.max_radius())?;
        let status = self.check_on_device(cx, &unsorted, &counts)?;
        if axes.is_suspect || status.is_suspect {
            self.check_on_host(&unsorted)?;
        }
        if status.is_crowded {
            // Start again with smaller cells, and leave the far radii to the tree.
            drop(counts);
            counts = self.count(cx, &unsorted, self.settings.max_near_radius())?;
        }
        self.place(cx, &unsorted, counts)
    }

    /// All dimensions, or the widest if there are more than the grid has axes.
    fn choose_axes(&self, cx: Context<'_>, coords: &[Span<'_, f32>]) -> Result<AxisChoice> {
        let mut dims: Vec<usize> = (0..coords.len()).collect();
        if dims.len() <= MAX_AXES {
            return Ok(AxisChoice {
                dims,
                is_suspect: false,
            });
        }

        let extents = self.extents.overall(cx, coords)?;
        dims.sort_by(|&a, &b| extents[b].width().total_cmp(&extents[a].width()));
        dims.truncate(MAX_AXES);

        // `find_cells` checks only the axes, so the other dimensions are checked here.
        let is_suspect = extents
            .iter()
            .any(|extent| extent.max_magnitude() >= self.min_suspect_magnitude);
        Ok(AxisChoice { dims, is_suspect })
    }

    /// Counts the points in the cells of a grid for `radius`.
    fn count<'a>(
        &self,
        cx: Context<'a>,
        unsorted: &Unsorted<'_>,
        radius: f32,
    ) -> Result<CellCounts<'a>> {
        let count = cx.rows();
        let axis_periods = unsorted
            .axis_dims
            .iter()
            .map(|&dim| self.coordinates[dim].period)
            .collect();
        let grid = CellGrid::new(count, radius, axis_periods);

        // The status words follow the counts, so that one fill clears both.
        let counts_len = grid.cell_count + 1;
        let zeros = cx.filled("cell starts", counts_len + STATUS_WORDS, 0)?;
        let counts = CellCounts {
            axes: cx.uniform("axes", &[grid.axes])?,
            cells: cx.scratch("cells", cx.length())?,
            counts: zeros.slice(0..counts_len)?,
            ranks: cx.scratch("positions", cx.length())?,
            status: zeros.slice(counts_len..zeros.len())?,
            radius,
            grid,
        };

        let is_suspect = counts.status_word(StatusWord::IsSuspect)?;
        let args = FindCellsArgs {
            x: unsorted.along(0),
            y: unsorted.along(1),
            z: unsorted.along(2),
            batches: unsorted.batches,
            axes: &counts.axes,
            cell_mask: counts.grid.cell_mask(),
            min_large: self.min_suspect_magnitude,
            cells: &counts.cells,
            has_large: &is_suspect,
        };
        self.find_cells.launch(cx, Grid::items(count), args)?;

        let args = CountCellsArgs {
            cells: &counts.cells,
            counts: &counts.counts,
            ranks: &counts.ranks,
        };
        self.count_cells.launch(cx, Grid::items(count), args)?;
        Ok(counts)
    }

    /// Queues the checks that these parameters and columns need.
    fn check_on_device(
        &self,
        cx: Context<'_>,
        unsorted: &Unsorted<'_>,
        counts: &CellCounts<'_>,
    ) -> Result<Status> {
        // `find_cells` has checked the magnitudes.
        let mut has_checks = self.min_suspect_magnitude.is_finite();

        for (x, coordinate) in unsorted.coords.iter().zip(&self.coordinates) {
            if let Some(period) = coordinate.period {
                let is_suspect = counts.status_word(StatusWord::IsSuspect)?;
                self.extents
                    .check_period(cx, x, unsorted.batches, period, &is_suspect)?;
                has_checks = true;
            }
        }

        if self.settings.has_far_radius() {
            let grid = Grid::items(counts.counts.len());
            let args = MeasureCrowdingArgs {
                counts: &counts.counts,
                cells: &counts.cells,
                pair_total: &counts.status_word(StatusWord::PairTotal)?,
                is_crowded: &counts.status_word(StatusWord::IsCrowded)?,
            };
            self.measure_crowding.launch(cx, grid, args)?;
            has_checks = true;
        }

        if has_checks {
            counts.read_status(cx)
        } else {
            Ok(Status::default())
        }
    }

    /// Reads the points back, to find out whether a suspect value is an error.
    fn check_on_host(&self, unsorted: &Unsorted<'_>) -> Result<()> {
        let mut values = Vec::new();
        for x in unsorted.coords {
            values.push(x.read()?);
        }
        let points = HostPoints {
            settings: &self.settings,
            coordinates: &self.coordinates,
            values,
            batches: unsorted.batches.read()?,
        };
        Ok(points.check()?)
    }

    /// Scans the counts, and moves each point to its position.
    fn place<'a>(
        &self,
        cx: Context<'a>,
        unsorted: &Unsorted<'_>,
        counts: CellCounts<'a>,
    ) -> Result<Points<'a>> {
        let count = cx.rows();
        let dims = unsorted.coords.len();

        // The counts, the cells and the ranks are overwritten in place.
        let points = Points {
            grid: counts.grid,
            radius: counts.radius,
            dims,
            axis_dims: unsorted.axis_dims.clone(),
            cell_starts: counts.counts,
            cells: counts.cells,
            positions: counts.ranks,
            rows: cx.scratch("rows", cx.length())?,
            coords: cx.scratch("sorted coordinates", count * dims)?,
            batches: cx.scratch("batches", unsorted.batches.length())?,
        };
        self.scan.exclusive(cx, &points.cell_starts)?;

        let args = PlacePointsArgs {
            cells: &points.cells,
            cell_starts: &points.cell_starts,
            positions: &points.positions,
            rows: &points.rows,
        };
        // SAFETY: a cell's start plus a rank in it is a position that no other row has.
        unsafe { self.place_points.launch(cx, Grid::items(count), args) }?;

        let args = OrderPointsArgs {
            x: unsorted.along(0),
            y: unsorted.along(1),
            z: unsorted.along(2),
            batches: unsorted.batches,
            axes: &counts.axes,
            cell_mask: points.grid.cell_mask(),
            rows: &points.rows,
            x_dim: unsorted.dim_of(0),
            y_dim: unsorted.dim_of(1),
            z_dim: unsorted.dim_of(2),
            coords: &points.coords,
            cells: &points.cells,
            sorted_batches: &points.batches,
        };
        // SAFETY: each input is empty or has every row, and there is a sorted column for each axis.
        unsafe { self.order_points.launch(cx, Grid::items(count), args) }?;

        // That kernel has copied only the axes.
        for (dim, x) in unsorted.coords.iter().enumerate() {
            if !points.axis_dims.contains(&dim) {
                let start = dim * count;
                let column = points.coords.slice(start..start + count)?;
                self.gather.run_into(cx, x, &points.rows, &column)?;
            }
        }
        Ok(points)
    }
}
