//! The stage that clusters: the host's side of `kernels/clue.c`.

use septum_primitives::{Gather, Groups, Scan};
use septum_sdk::{Constants, Context, Grid, Output, Result, Setup, Span, Stage};

use crate::MAX_AXES;
use crate::columns::Columns;
use crate::density::Density;
use crate::error::InputError;
use crate::kernels::{LabelPoints, LabelPointsArgs, LinkPoints, LinkPointsArgs};
use crate::links::{LinkOutputs, Links};
use crate::points::Points;
use crate::settings::{Settings, max_square};
use crate::sorting::Sorter;
use crate::tree::Tree;

/// The limit on rows times dimensions. That many coordinates fit one span, and so do the tables.
const MAX_COORDINATE_VALUES: usize = 1_000_000_000;

/// The columns that the parameter `details` adds.
struct Details {
    rho: Output<f32>,
    delta: Output<f32>,
}

pub(crate) struct Cluster {
    settings: Settings,
    columns: Columns,
    cluster_id: Output<i32>,
    is_seed: Output<u8>,
    details: Option<Details>,
    /// Only if a coordinate is periodic.
    link_outputs: Option<LinkOutputs>,
    /// Only if a radius is far.
    tree: Option<Tree>,
    sorter: Sorter,
    density: Density,
    link_points: LinkPoints,
    label_points: LabelPoints,
    groups: Groups,
    scan: Scan<u32>,
    gather: Gather<f32>,
}

impl Stage for Cluster {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        // A wrong parameter is wrong for every input, so it is reported before any column is.
        let settings = Settings::new(setup)?;
        let has_details = setup.optional("details")?.unwrap_or(false);
        let columns = Columns::new(setup)?;
        setup.note(&columns.describe());
        // With more dimensions, the host picks the grid's axes from the extents of the data.
        if columns.coordinates.len() <= MAX_AXES {
            setup.replayable();
        }

        let cluster_id = setup.output("cluster_id")?;
        let is_seed = setup.output("is_seed")?;
        let details = if has_details {
            Some(Details {
                rho: setup.output("rho")?,
                delta: setup.output("delta")?,
            })
        } else {
            None
        };
        let link_outputs = if columns.is_periodic() {
            Some(LinkOutputs::new(setup)?)
        } else {
            None
        };

        let constants = Constants::new()
            .with("dims", columns.coordinates.len() as u32)
            .with("is_periodic", u32::from(columns.is_periodic()));
        let tree = if settings.has_far_radius() {
            Some(Tree::new(setup, settings, &constants)?)
        } else {
            None
        };
        Ok(Self {
            cluster_id,
            is_seed,
            details,
            link_outputs,
            tree,
            sorter: Sorter::new(setup, settings, &columns.coordinates, &constants)?,
            density: Density::new(setup, settings, &constants)?,
            link_points: LinkPoints::with_constants(setup, &constants)?,
            label_points: LabelPoints::with_constants(setup, &constants)?,
            groups: Groups::new(setup)?,
            scan: Scan::new(setup)?,
            gather: Gather::new(setup)?,
            settings,
            columns,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        self.check_size(cx.rows())?;

        // A batch's number is its first row.
        let batches = self.groups.first_rows(cx, &self.columns.batch_keys(cx)?)?;
        let points = self.sorter.sort(cx, &self.columns.coords(cx)?, &batches)?;
        let densities = self.densities(cx, &points, batches)?;
        let links = self.link(cx, &points, &densities)?;
        if let Some(outputs) = &self.link_outputs {
            outputs.write(cx, &points.rows, &links)?;
        }
        self.label(cx, &points, &links)?;

        if let Some(details) = &self.details {
            let rho = self.gather.run(cx, &densities, &points.positions)?;
            let delta = self.gather.run(cx, &links.distances, &points.positions)?;
            cx.output(details.rho, &rho)?;
            cx.output(details.delta, &delta)?;
        }
        Ok(())
    }
}

impl Cluster {
    fn check_size(&self, points: usize) -> Result<(), InputError> {
        let dims = self.columns.coordinates.len();
        let max_points = MAX_COORDINATE_VALUES / dims;
        if points > max_points {
            return Err(InputError::TooManyPoints {
                max_points,
                dims,
                points,
            });
        }
        Ok(())
    }

    /// The densities, by position.
    fn densities<'a>(
        &self,
        cx: Context<'a>,
        points: &Points<'_>,
        row_batches: Span<'_, u32>,
    ) -> Result<Span<'a, f32>> {
        let weights = self.columns.weights(cx)?;
        let weights = self.density.bound_weights(cx, weights, &row_batches)?;
        // Memory use peaks during the sums, so free this first.
        drop(row_batches);

        let periods = self.columns.periods();
        let search = points.grid.search(self.settings.dc, &periods);
        let search = cx.uniform("search", &[search])?;
        self.density.sum(cx, points, &search, &weights)
    }

    /// Links each point to its nearest higher one.
    fn link<'a>(
        &self,
        cx: Context<'a>,
        points: &Points<'_>,
        densities: &Span<'_, f32>,
    ) -> Result<Links<'a>> {
        // The cells may be too small for a far radius. The tree then covers the rest of it.
        let dense_radius = self.settings.seed_dc.min(points.radius);
        let sparse_radius = self.settings.dm.min(points.radius);
        let radius = dense_radius.max(sparse_radius);
        let search = points.grid.search(radius, &self.columns.periods());
        let search = cx.uniform("search", &[search])?;

        let count = cx.rows();
        let distance_length = match self.details {
            Some(_) => cx.length(),
            None => 0.into(),
        };
        let links = Links {
            targets: cx.scratch("links", cx.length())?,
            seeds: cx.filled("seeds", cx.length(), 0)?,
            distances: cx.scratch("distances", distance_length)?,
        };
        let args = LinkPointsArgs {
            search: &search,
            cell_starts: &points.cell_starts,
            cells: &points.cells,
            rows: &points.rows,
            batches: &points.batches,
            coords: &points.coords,
            densities,
            rhoc: self.settings.rhoc,
            dense_square: max_square(dense_radius),
            sparse_square: max_square(sparse_radius),
            links: &links.targets,
            seeds: &links.seeds,
            distances: &links.distances,
        };
        // SAFETY: the points were sorted for this grid, so rows, cells and starts are in range.
        unsafe { self.link_points.launch(cx, Grid::items(count), args) }?;

        if let Some(tree) = &self.tree
            && points.radius < self.settings.max_radius()
        {
            tree.link_far_points(cx, points, &search, densities, &links)?;
        }
        Ok(links)
    }

    /// Numbers the seeds in the order of their rows, and gives each point its seed's number.
    fn label(&self, cx: Context<'_>, points: &Points<'_>, links: &Links<'_>) -> Result<()> {
        let count = cx.rows();
        let cluster_ids = cx.scratch("cluster_id", cx.length())?;
        let is_seed = cx.scratch("is_seed", cx.length())?;

        self.scan.exclusive(cx, &links.seeds)?;
        let args = LabelPointsArgs {
            positions: &points.positions,
            links: &links.targets,
            seed_numbers: &links.seeds,
            cluster_ids: &cluster_ids,
            is_seed: &is_seed,
        };
        // SAFETY: links lead to the positions of strictly higher points, so every chain ends.
        unsafe { self.label_points.launch(cx, Grid::items(count), args) }?;

        cx.output(self.cluster_id, &cluster_ids)?;
        cx.output(self.is_seed, &is_seed)
    }
}
