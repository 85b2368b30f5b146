//! The stage that clusters: the host's side of `kernels/clue.c`.

use septum_primitives::{Gather, Groups, Scan};
use septum_sdk::{
    Constants, Context, Grid, Input, KernelRef, Output, Result, Setup, Span, Stage, arguments, bail,
};

use crate::columns::{Columns, batch_names, whole_column};
use crate::grid::{CellGrid, MAX_AXES};
use crate::rule::{Falloff, Rule, most_square};

/// The step of the first pass over the weights. It is a prime, so that it falls in with no pattern in the rows.
const SAMPLE_STEP: u32 = 61;
/// The most rows, and the most coordinates of all rows together: what fits a span with room for the tables.
const MAX_VALUES: usize = 1_000_000_000;

macro_rules! kernels {
    ($($name:ident)*) => {
        struct Kernels {
            $($name: KernelRef,)*
        }

        impl Kernels {
            fn new(setup: &mut Setup<'_>, constants: &Constants) -> Result<Self> {
                Ok(Self { $($name: setup.kernel_with(concat!("clue.", stringify!($name)), constants)?,)* })
            }
        }
    };
}

kernels!(bound_weights find_extents check_period find_cells count_cells place_points order_points make_terms sum_densities sum_shaped_densities link_points label_points);

pub(crate) struct Cluster {
    rule: Rule,
    columns: Columns,
    batch: Vec<Input<i64>>,
    cluster_id: Output<i32>,
    is_seed: Output<u8>,
    /// `rho` and `delta`.
    details: Option<[Output<f32>; 2]>,
    kernels: Kernels,
    groups: Groups,
    scan: Scan<u32>,
    gather: Gather<f32>,
}

/// The points, sorted by cell. `positions` is by row, and the rest by position.
struct Points<'a> {
    grid: CellGrid,
    starts: Span<'a, u32>,
    cells: Span<'a, u32>,
    positions: Span<'a, u32>,
    rows: Span<'a, u32>,
    batches: Span<'a, u32>,
    coords: Span<'a, f32>,
}

impl Stage for Cluster {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let (rule, batch_names) = (Rule::new(setup)?, batch_names(setup)?);
        // Columns are uploaded in this order, which is that of their use.
        let batch = batch_names
            .iter()
            .map(|name| setup.input(name))
            .collect::<Result<_>>()?;
        let columns = Columns::new(setup)?;
        let list = |names: &[String], none: &str| {
            if names.is_empty() {
                none.to_owned()
            } else {
                names.join(", ")
            }
        };
        let (coords, weight) = (
            list(&columns.coord_names, ""),
            list(columns.weight_name.as_slice(), "1"),
        );
        setup.note(&format!(
            "coordinates {coords}; weight {weight}; batch {}",
            list(&batch_names, "none")
        ));
        if columns.coord_names.len() == 1 && setup.optional::<String>("coords")?.is_none() {
            setup.note("only one coordinate was found; if there are more, name them with `coords`");
        }
        let is_periodic = columns.periods.iter().any(|&period| period > 0.0);
        let constants = Constants::new()
            .with("dims", columns.periods.len() as u32)
            .with("is_periodic", u32::from(is_periodic));
        Ok(Self {
            batch,
            cluster_id: setup.output("cluster_id")?,
            is_seed: setup.output("is_seed")?,
            details: match setup.optional("details")? {
                Some(true) => Some([setup.output("rho")?, setup.output("delta")?]),
                _ => None,
            },
            kernels: Kernels::new(setup, &constants)?,
            groups: Groups::new(setup)?,
            scan: Scan::new(setup)?,
            gather: Gather::new(setup)?,
            rule,
            columns,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let (rows, dims) = (cx.rows(), self.columns.periods.len());
        if rows.saturating_mul(dims) > MAX_VALUES {
            bail!(
                InvalidInput,
                "CLUE takes {} points of {dims} coordinates at once, and there are {rows}",
                MAX_VALUES / dims
            );
        }
        let batch_columns = self
            .batch
            .iter()
            .map(|&input| whole_column(cx, input))
            .collect::<Result<Vec<_>>>()?;
        let batches = self.groups.first_rows(cx, &batch_columns)?;
        let points = self.sort(cx, &batches)?;
        let densities = self.densities(cx, &points, batches)?;
        self.label(cx, &points, &densities)
    }
}

impl Cluster {
    /// Two numbers for each batch, as `find_extents` describes them.
    fn extents<'a>(
        &self,
        cx: Context<'a>,
        x: &Span<'_, f32>,
        batches: &Span<'_, u32>,
    ) -> Result<Span<'a, u32>> {
        let extents = cx.filled("extents", 2 * batches.len().max(1), 0)?;
        // SAFETY: `batches` is empty, or has a row's number for each row.
        unsafe {
            cx.launch(
                self.kernels.find_extents,
                Grid::items(x.len()),
                arguments![x, batches, &extents],
            )
        }?;
        Ok(extents)
    }

    /// The coordinates that the grid cuts along: all of them, or else the widest.
    fn choose_axes(&self, cx: Context<'_>, coords: &[Span<'_, f32>]) -> Result<Vec<usize>> {
        let mut axes: Vec<usize> = (0..coords.len()).collect();
        if axes.len() > MAX_AXES {
            let one_batch = cx.scratch("batches", 0)?;
            let extents = coords
                .iter()
                .map(|x| self.extents(cx, x, &one_batch))
                .collect::<Result<Vec<_>>>()?;
            let value = |&bits: &u32| {
                f32::from_bits(bits ^ if bits >> 31 == 1 { 1 << 31 } else { u32::MAX })
            };
            let widths = extents
                .iter()
                .map(|extent| Ok(extent.read()?.iter().map(value).sum()))
                .collect::<Result<Vec<f32>>>()?;
            axes.sort_by(|&a, &b| widths[b].total_cmp(&widths[a]));
            axes.truncate(MAX_AXES);
        }
        Ok(axes)
    }

    fn sort<'a>(&self, cx: Context<'a>, batches: &Span<'_, u32>) -> Result<Points<'a>> {
        let (
            Self {
                kernels,
                rule,
                columns,
                ..
            },
            count,
            all,
        ) = (self, cx.rows(), Grid::items(cx.rows()));
        let coords = columns.coords(cx)?;
        for (x, &period) in coords
            .iter()
            .zip(&columns.periods)
            .filter(|(_, period)| **period > 0.0)
        {
            // SAFETY: as in `extents`.
            unsafe {
                cx.launch(
                    kernels.check_period,
                    all,
                    arguments![x, batches, &self.extents(cx, x, batches)?, period],
                )
            }?;
        }
        let axes = self.choose_axes(cx, &coords)?;
        let periods: Vec<f32> = axes.iter().map(|&axis| columns.periods[axis]).collect();
        let grid = CellGrid::new(count, rule.dc.max(rule.dm).max(rule.seed_dc), &periods);

        let unused = cx.scratch("coordinates", 0)?;
        let [x, y, z] =
            std::array::from_fn(|at| axes.get(at).map_or(&unused, |&axis| &coords[axis]));
        let (scales, mask) = (cx.uniform("axes", &[grid.axes])?, grid.cells as u32 - 1);
        let (cells, starts) = (
            cx.scratch::<u32>("cells", count)?,
            cx.filled("cell starts", grid.cells + 1, 0)?,
        );
        let (positions, rows) = (cx.scratch("positions", count)?, cx.scratch("rows", count)?);
        let column = count.next_multiple_of(4);
        let (sorted, sorted_batches) = (
            cx.scratch::<f32>("sorted coordinates", column * coords.len())?,
            cx.scratch("batches", batches.len())?,
        );
        let [x_dim, y_dim, z_dim] =
            std::array::from_fn(|at| axes.get(at).map_or(0, |&axis| axis as u32));
        // SAFETY: each input is empty or has every row, and `sorted` has a column for each axis. The mask keeps cells
        // inside `starts`, and a cell's start plus a rank in it is a position of that row's own.
        unsafe {
            cx.launch(
                kernels.find_cells,
                all,
                arguments![x, y, z, batches, &scales, mask, &cells],
            )?;
            cx.launch(
                kernels.count_cells,
                all,
                arguments![&cells, &starts, &positions],
            )?;
            self.scan.exclusive(cx, &starts)?;
            cx.launch(
                kernels.place_points,
                all,
                arguments![&cells, &starts, &positions, &rows],
            )?;
            let list = arguments![
                x,
                y,
                z,
                batches,
                &scales,
                mask,
                &rows,
                x_dim,
                y_dim,
                z_dim,
                &sorted,
                &cells,
                &sorted_batches
            ];
            cx.launch(kernels.order_points, all, list)?;
        }
        for (dim, x) in coords
            .iter()
            .enumerate()
            .filter(|(dim, _)| !axes.contains(dim))
        {
            self.gather.run_into(
                cx,
                x,
                &rows,
                &sorted.slice(dim * column..dim * column + count)?,
            )?;
        }
        Ok(Points {
            grid,
            starts,
            cells,
            positions,
            rows,
            batches: sorted_batches,
            coords: sorted,
        })
    }

    fn densities<'a>(
        &self,
        cx: Context<'a>,
        points: &Points<'_>,
        row_batches: Span<'_, u32>,
    ) -> Result<Span<'a, f32>> {
        let (
            Self {
                kernels,
                rule,
                columns,
                ..
            },
            count,
            all,
        ) = (self, cx.rows(), Grid::items(cx.rows()));
        let Points {
            grid,
            starts,
            cells,
            rows,
            batches,
            coords,
            ..
        } = points;
        let (weights, factor) = (columns.weights(cx)?, rule.neighbour_weight);
        let facts = cx.filled(
            "weight bounds",
            1 + row_batches.len().max(1).min(weights.len()),
            0_u32,
        )?;
        let (are_uneven, bounds) = (facts.slice(0..1)?, facts.slice(1..facts.len())?);
        for step in [SAMPLE_STEP, 1] {
            let list = arguments![&weights, &row_batches, &bounds, &are_uneven, factor, step];
            // SAFETY: `row_batches` is empty or has a row's number for each row, and there is a bound for each number.
            unsafe {
                cx.launch(
                    kernels.bound_weights,
                    Grid::items(weights.len() / step as usize),
                    list,
                )
            }?;
        }
        drop(row_batches);
        let search = cx.uniform("search", &[grid.search(rule.dc, &columns.periods)])?;
        let (densities, limit) = (cx.scratch("densities", count)?, most_square(rule.dc));
        if let Some(Falloff { is_gaussian, rate }) = rule.falloff {
            let weights = if weights.is_empty() {
                cx.filled("weights", count, 1.0)
            } else {
                self.gather.run(cx, &weights, rows)
            }?;
            let is_gaussian = u32::from(is_gaussian);
            let list = arguments![
                &search,
                starts,
                cells,
                rows,
                batches,
                coords,
                &bounds,
                &weights,
                factor,
                limit,
                is_gaussian,
                rate,
                &densities
            ];
            // SAFETY: `sort` made the points for this grid, so rows, cells and starts are in range. The bounds are
            // empty, or cover every batch.
            return unsafe { cx.launch(kernels.sum_shaped_densities, all, list) }
                .map(|()| densities);
        }
        let (highs, lows) = (
            cx.scratch::<i32>("terms", count)?,
            cx.scratch::<i32>("terms", count)?,
        );
        // SAFETY: as above. Weights that are uneven have every row.
        unsafe {
            let list = arguments![
                &weights,
                &bounds,
                &are_uneven,
                batches,
                rows,
                factor,
                &highs,
                &lows,
                &densities
            ];
            cx.launch(kernels.make_terms, all, list)?;
            let list = arguments![
                &search,
                starts,
                cells,
                rows,
                batches,
                coords,
                &weights,
                &bounds,
                &are_uneven,
                &highs,
                &lows,
                factor,
                limit,
                &densities
            ];
            cx.launch(kernels.sum_densities, all, list)?;
        }
        Ok(densities)
    }

    fn label(&self, cx: Context<'_>, points: &Points<'_>, densities: &Span<'_, f32>) -> Result<()> {
        let (
            Self {
                kernels,
                rule,
                columns,
                ..
            },
            count,
            all,
        ) = (self, cx.rows(), Grid::items(cx.rows()));
        let Points {
            grid,
            starts,
            cells,
            positions,
            rows,
            batches,
            coords,
        } = points;
        let search = cx.uniform(
            "search",
            &[grid.search(rule.dm.max(rule.seed_dc), &columns.periods)],
        )?;
        let (links, seeds) = (
            cx.scratch::<i32>("links", count)?,
            cx.filled("seeds", count, 0)?,
        );
        let distances =
            cx.scratch::<f32>("distances", if self.details.is_some() { count } else { 0 })?;
        let (rhoc, dense, other) = (rule.rhoc, most_square(rule.seed_dc), most_square(rule.dm));
        let (cluster_ids, is_seed) = (
            cx.scratch("cluster_id", count)?,
            cx.scratch("is_seed", count)?,
        );
        // SAFETY: as in `densities`. Links lead to strictly higher points, so every chain ends.
        unsafe {
            let list = arguments![
                &search, starts, cells, rows, batches, coords, densities, rhoc, dense, other,
                &links, &seeds, &distances
            ];
            cx.launch(kernels.link_points, all, list)?;
            self.scan.exclusive(cx, &seeds)?;
            cx.launch(
                kernels.label_points,
                all,
                arguments![positions, &links, &seeds, &cluster_ids, &is_seed],
            )?;
        }
        cx.output(self.cluster_id, &cluster_ids)?;
        cx.output(self.is_seed, &is_seed)?;
        for (&output, sorted) in self.details.iter().flatten().zip([densities, &distances]) {
            cx.output(output, &self.gather.run(cx, sorted, positions)?)?;
        }
        Ok(())
    }
}
