//! Links that are longer than the cells: the host's side of `kernels/tree.h`.
//!
//! Cells as large as a far `dm` or `seed_dc` may hold so many points that searching them takes
//! quadratic time. Then the cells are made for `dc`, and the points that find no higher one in
//! them search a tree.

use septum_primitives::{Gather, Sort};
use septum_sdk::{Constants, Context, Grid, Result, Setup, Span};

use crate::MAX_AXES;
use crate::kernels::{
    BOX_VALUES_PER_DIM, Curve, KeyByCurve, KeyByCurveArgs, LEAF_POINTS, LinkFarPoints,
    LinkFarPointsArgs, MakeLeaves, MakeLeavesArgs, MakeLevel, MakeLevelArgs, Node, Search,
};
use crate::links::Links;
use crate::points::Points;
use crate::settings::{Settings, max_square};

/// An `f32` cannot tell more steps along an axis apart.
const MAX_CURVE_BITS: u32 = f32::MANTISSA_DIGITS;
/// How many points are sampled to place the curve.
const SAMPLE_POINTS: usize = 512;
/// How many of them are left out at each end, so that a stray point does not stretch the curve.
const TRIMMED_POINTS: usize = 8;
/// The curve's side, as a multiple of the width of the trimmed sample.
const CURVE_SIDE_PER_WIDTH: f32 = 4.0;

pub(crate) struct Tree {
    settings: Settings,
    key_by_curve: KeyByCurve,
    make_leaves: MakeLeaves,
    make_level: MakeLevel,
    link_far_points: LinkFarPoints,
    sort: Sort<u64>,
    gather: Gather<f32>,
}

/// A tree on the device.
struct BuiltTree<'a> {
    /// The positions, in the order of the leaves.
    members: Span<'a, u32>,
    nodes: Span<'a, Node>,
    boxes: Span<'a, f32>,
}

impl Tree {
    pub fn new(setup: &mut Setup<'_>, settings: Settings, constants: &Constants) -> Result<Self> {
        Ok(Self {
            settings,
            key_by_curve: KeyByCurve::with_constants(setup, constants)?,
            make_leaves: MakeLeaves::with_constants(setup, constants)?,
            make_level: MakeLevel::with_constants(setup, constants)?,
            link_far_points: LinkFarPoints::with_constants(setup, constants)?,
            sort: Sort::new(setup)?,
            gather: Gather::new(setup)?,
        })
    }

    /// Links the points whose nearest higher one is beyond the radius of the cells.
    pub fn link_far_points(
        &self,
        cx: Context<'_>,
        points: &Points<'_>,
        search: &Span<'_, Search>,
        densities: &Span<'_, f32>,
        links: &Links<'_>,
    ) -> Result<()> {
        let tree = self.build(cx, points, densities)?;

        let grid = Grid::items(cx.rows());
        let args = LinkFarPointsArgs {
            search,
            nodes: &tree.nodes,
            boxes: &tree.boxes,
            members: &tree.members,
            rows: &points.rows,
            batches: &points.batches,
            coords: &points.coords,
            densities,
            rhoc: self.settings.rhoc,
            dense_square: max_square(self.settings.seed_dc),
            sparse_square: max_square(self.settings.dm),
            searched_square: max_square(points.radius),
            links: &links.targets,
            seeds: &links.seeds,
            distances: &links.distances,
        };
        self.link_far_points.launch(cx, grid, args)
    }

    /// Builds the tree from the leaves up.
    fn build<'a>(
        &self,
        cx: Context<'a>,
        points: &Points<'_>,
        densities: &Span<'_, f32>,
    ) -> Result<BuiltTree<'a>> {
        let members = self.sort_along_curve(cx, points)?;
        let leaves = cx.rows().div_ceil(LEAF_POINTS as usize).next_power_of_two();
        let nodes = cx.scratch("tree nodes", 2 * leaves)?;
        let box_len = BOX_VALUES_PER_DIM as usize * points.dims;
        let boxes = cx.scratch("tree boxes", box_len * nodes.len())?;

        let args = MakeLeavesArgs {
            members: &members,
            rows: &points.rows,
            batches: &points.batches,
            coords: &points.coords,
            densities,
            nodes: &nodes,
            boxes: &boxes,
        };
        self.make_leaves.launch(cx, Grid::items(leaves), args)?;

        for level in (0..leaves.ilog2()).rev() {
            let width = 1 << level;
            let args = MakeLevelArgs {
                width: width as u32,
                nodes: &nodes,
                boxes: &boxes,
            };
            self.make_level.launch(cx, Grid::items(width), args)?;
        }

        Ok(BuiltTree {
            members,
            nodes,
            boxes,
        })
    }

    /// The positions, sorted by batch and then along the curve.
    fn sort_along_curve<'a>(&self, cx: Context<'a>, points: &Points<'_>) -> Result<Span<'a, u32>> {
        // A batch's number is one of the rows.
        let batch_bits = usize::BITS - points.batches.len().leading_zeros();
        let curve = self.fit_curve(cx, points, u64::BITS - batch_bits)?;

        let device_curve = cx.uniform("curve", &[curve])?;
        let keys = cx.scratch::<u64>("curve keys", cx.rows())?;
        let args = KeyByCurveArgs {
            curve: &device_curve,
            coords: &points.coords,
            batches: &points.batches,
            keys: &keys,
        };
        self.key_by_curve.launch(cx, Grid::items(cx.rows()), args)?;

        let key_bits = batch_bits + curve.axis_count * curve.bits;
        Ok(self.sort.by_low_bits(cx, &keys, key_bits)?.rows)
    }

    /// A curve of at most `max_bits` bits around the bulk of the points, of which there are some.
    fn fit_curve(&self, cx: Context<'_>, points: &Points<'_>, max_bits: u32) -> Result<Curve> {
        let mut samples = self.sample_axes(cx, points)?;

        let mut dim = [0; MAX_AXES];
        let mut centres = [0.0; MAX_AXES];
        let mut width = self.settings.dc;
        for (axis, sample) in samples.chunks_mut(SAMPLE_POINTS).enumerate() {
            sample.sort_by(f32::total_cmp);
            let low = sample[TRIMMED_POINTS];
            let high = sample[SAMPLE_POINTS - 1 - TRIMMED_POINTS];
            dim[axis] = points.axis_dims[axis] as u32;
            centres[axis] = low.midpoint(high);
            width = width.max(high - low);
        }

        let axis_count = points.axis_dims.len() as u32;
        let bits = (max_bits / axis_count).min(MAX_CURVE_BITS);
        let side = CURVE_SIDE_PER_WIDTH * width;
        Ok(Curve {
            axis_count,
            bits,
            scale: (1 << bits) as f32 / side,
            dim,
            origin: centres.map(|centre| centre - side / 2.0),
        })
    }

    /// For each axis, the coordinates of [`SAMPLE_POINTS`] evenly spaced positions.
    fn sample_axes(&self, cx: Context<'_>, points: &Points<'_>) -> Result<Vec<f32>> {
        let count = cx.rows();
        let mut indices = Vec::with_capacity(points.axis_dims.len() * SAMPLE_POINTS);
        for &dim in &points.axis_dims {
            let column_start = dim * count;
            for sample in 0..SAMPLE_POINTS as u64 {
                let position = sample * count as u64 / SAMPLE_POINTS as u64;
                indices.push(column_start as u32 + position as u32);
            }
        }

        let indices = cx.upload("sample", &indices)?;
        self.gather.run(cx, &points.coords, &indices)?.read()
    }
}
