//! The stage that makes a table of clusters: the host's side of `kernels/summary.c`.

use septum_primitives::{Compact, Gather, Histogram, Operation, Reduce, Sort, Sorted};
use septum_sdk::{Context, Grid, Input, KeyOutput, Output, Result, Setup, Span, Stage};

use crate::columns::{Columns, Coordinate, point_column};
use crate::error::InputError;
use crate::kernels::{
    KeyByCluster, KeyByClusterArgs, NumberClusters, NumberClustersArgs, PlaceCentroids,
    PlaceCentroidsArgs, WeighMembers, WeighMembersArgs,
};
use crate::links::{Chains, LinkInputs};

const TABLE: &str = "clusters";

pub(crate) struct Summary {
    columns: Columns,
    cluster_id: Input<i32>,
    is_seed: Input<u8>,
    /// Empty unless a coordinate is periodic.
    links: Vec<LinkInputs>,
    outputs: ClusterOutputs,
    key_by_cluster: KeyByCluster,
    weigh_members: WeighMembers,
    place_centroids: PlaceCentroids,
    number_clusters: NumberClusters,
    compact: Compact,
    sort: Sort<u32>,
    histogram: Histogram,
    reduce: Reduce<f32>,
    gather: Gather<i64>,
}

/// The columns of the table of clusters.
struct ClusterOutputs {
    cluster_id: Output<i32>,
    batch: Vec<KeyOutput>,
    size: Output<u32>,
    weight: Output<f32>,
    centroid: Vec<Output<f32>>,
    seed: Output<u32>,
}

impl ClusterOutputs {
    fn new(setup: &mut Setup<'_>, columns: &Columns) -> Result<Self> {
        let cluster_id = setup.output_in(TABLE, "cluster_id")?;
        let mut batch = Vec::new();
        for column in &columns.batch {
            batch.push(setup.key_output_in(TABLE, &column.name, column.key)?);
        }
        let size = setup.output_in(TABLE, "size")?;
        let weight = setup.output_in(TABLE, "weight")?;
        let mut centroid = Vec::new();
        for coordinate in &columns.coordinates {
            centroid.push(setup.output_in(TABLE, &coordinate.name)?);
        }
        let seed = setup.output_in(TABLE, "seed")?;

        Ok(Self {
            cluster_id,
            batch,
            size,
            weight,
            centroid,
            seed,
        })
    }
}

/// The points, grouped by cluster.
struct Members<'a> {
    /// By cluster: its seed's row.
    seeds: Span<'a, u32>,
    /// The rows in the order of their clusters, with the outliers last.
    sorted: Sorted<'a, u32>,
    /// By cluster: where it starts in that order. One more entry has the end of the last.
    offsets: Span<'a, u32>,
    /// By row, or empty.
    weights: Span<'a, f32>,
    /// The values that are summed next, in the sorted order.
    terms: Span<'a, f32>,
}

/// The arguments of `weigh_members` that say which way around a period a point is from its seed.
struct Wrapping<'a> {
    period: Option<f32>,
    /// By row, or empty for the short way around.
    turns: Span<'a, i32>,
    /// A flag that the short way may be wrong. It is empty without a period.
    is_wide: Span<'a, u32>,
}

impl<'a> Wrapping<'a> {
    fn short_way(cx: Context<'a>, period: Option<f32>) -> Result<Self> {
        let is_wide = match period {
            Some(_) => cx.filled("is wide", 1, 0)?,
            None => cx.scratch("is wide", 0)?,
        };
        Ok(Self {
            period,
            turns: cx.scratch("turns", 0)?,
            is_wide,
        })
    }
}

impl Stage for Summary {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let columns = Columns::new(setup)?;
        setup.replayable();
        Ok(Self {
            cluster_id: setup.input("cluster_id")?,
            is_seed: setup.input("is_seed")?,
            links: if columns.is_periodic() {
                LinkInputs::all(setup)?
            } else {
                Vec::new()
            },
            outputs: ClusterOutputs::new(setup, &columns)?,
            key_by_cluster: KeyByCluster::new(setup)?,
            weigh_members: WeighMembers::new(setup)?,
            place_centroids: PlaceCentroids::new(setup)?,
            number_clusters: NumberClusters::new(setup)?,
            compact: Compact::new(setup)?,
            sort: Sort::new(setup)?,
            histogram: Histogram::new(setup)?,
            reduce: Reduce::new(setup)?,
            gather: Gather::new(setup)?,
            columns,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let members = self.group(cx)?;

        // Without a coordinate, the terms are the weights.
        let no_coordinate = cx.scratch("coordinates", 0)?;
        self.make_terms(
            cx,
            &members,
            &no_coordinate,
            &Wrapping::short_way(cx, None)?,
        )?;
        let weights = self.sum_terms(cx, &members)?;

        self.write_centroids(cx, &members, &weights)?;
        self.write_batches(cx, &members)?;
        self.write_ids_and_sizes(cx, &members)?;
        cx.output(self.outputs.weight, &weights)?;
        cx.output(self.outputs.seed, &members.seeds)
    }
}

impl Summary {
    /// Sorts the points by cluster.
    fn group<'a>(&self, cx: Context<'a>) -> Result<Members<'a>> {
        let is_seed = point_column(cx, self.is_seed)?;
        let seeds = self.compact.select(cx, &is_seed)?.exact()?;

        let cluster_ids = point_column(cx, self.cluster_id)?;
        let keys = cx.scratch::<u32>("cluster keys", cx.length())?;
        let args = KeyByClusterArgs {
            cluster_ids: &cluster_ids,
            seeds: &seeds,
            keys: &keys,
        };
        self.key_by_cluster
            .launch(cx, Grid::items(cx.rows()), args)?;

        let key_bits = usize::BITS - seeds.len().leading_zeros();
        let sorted = self.sort.by_low_bits(cx, &keys, key_bits)?;
        // The outliers have the last bin, whose end is left out.
        let bins = seeds.length().plus(1)?;
        let offsets = self.histogram.offsets(cx, &keys, bins)?.slice_at(0, bins)?;

        Ok(Members {
            seeds,
            sorted,
            offsets,
            weights: self.columns.weights(cx)?,
            terms: cx.scratch("terms", cx.length())?,
        })
    }

    /// `weights` has each cluster's total.
    fn write_centroids(
        &self,
        cx: Context<'_>,
        members: &Members<'_>,
        weights: &Span<'_, f32>,
    ) -> Result<()> {
        let grid = Grid::items(members.seeds.len());
        for (dim, x) in self.columns.coords(cx)?.iter().enumerate() {
            let centroids = self.moments(cx, members, x, &self.columns.coordinates[dim])?;
            let args = PlaceCentroidsArgs {
                seeds: &members.seeds,
                weights,
                x,
                moments: &centroids,
            };
            self.place_centroids.launch(cx, grid, args)?;
            cx.output(self.outputs.centroid[dim], &centroids)?;
        }
        Ok(())
    }

    /// A cluster's batch is that of its seed.
    fn write_batches(&self, cx: Context<'_>, members: &Members<'_>) -> Result<()> {
        let columns = self.columns.batch_keys(cx)?;
        for (keys, &output) in columns.iter().zip(&self.outputs.batch) {
            let seed_keys = self.gather.run(cx, keys, &members.seeds)?;
            cx.key_output(output, &seed_keys)?;
        }
        Ok(())
    }

    fn write_ids_and_sizes(&self, cx: Context<'_>, members: &Members<'_>) -> Result<()> {
        let count = members.seeds.len();
        let cluster_ids = cx.scratch("cluster_id", members.seeds.length())?;
        let sizes = cx.scratch("size", members.seeds.length())?;
        let args = NumberClustersArgs {
            offsets: &members.offsets,
            cluster_ids: &cluster_ids,
            sizes: &sizes,
        };
        self.number_clusters.launch(cx, Grid::items(count), args)?;

        cx.output(self.outputs.cluster_id, &cluster_ids)?;
        cx.output(self.outputs.size, &sizes)
    }

    /// For each cluster, the sum of its points' weights times their offsets from the seed along
    /// `x`.
    fn moments<'a>(
        &self,
        cx: Context<'a>,
        members: &Members<'_>,
        x: &Span<'_, f32>,
        coordinate: &Coordinate,
    ) -> Result<Span<'a, f32>> {
        let mut wrapping = Wrapping::short_way(cx, coordinate.period)?;
        self.make_terms(cx, members, x, &wrapping)?;

        // In a wide cluster, only the links tell which way around a point is from its seed.
        if let Some(period) = coordinate.period
            && cx.expect_zeros(&wrapping.is_wide)?[0] != 0
        {
            let chains = self.chains(cx, members, coordinate)?;
            let turns = chains.turns(&x.read()?, period)?;
            wrapping.turns = cx.upload("turns", &turns)?;
            self.make_terms(cx, members, x, &wrapping)?;
        }
        self.sum_terms(cx, members)
    }

    fn make_terms(
        &self,
        cx: Context<'_>,
        members: &Members<'_>,
        x: &Span<'_, f32>,
        wrapping: &Wrapping<'_>,
    ) -> Result<()> {
        let args = WeighMembersArgs {
            keys: &members.sorted.keys,
            rows: &members.sorted.rows,
            seeds: &members.seeds,
            weights: &members.weights,
            x,
            turns: &wrapping.turns,
            period: wrapping.period.unwrap_or(0.0),
            terms: &members.terms,
            is_wide: &wrapping.is_wide,
        };
        self.weigh_members.launch(cx, Grid::items(cx.rows()), args)
    }

    fn sum_terms<'a>(&self, cx: Context<'a>, members: &Members<'_>) -> Result<Span<'a, f32>> {
        self.reduce
            .segments(cx, &members.terms, &members.offsets, Operation::Sum)
    }

    /// The clusters, with the links of the latest clustering that matches them.
    fn chains(
        &self,
        cx: Context<'_>,
        members: &Members<'_>,
        coordinate: &Coordinate,
    ) -> Result<Chains> {
        let cluster_ids = point_column(cx, self.cluster_id)?.read()?;
        for links in &self.links {
            if let Some(parents) = links.parent_rows(cx, &cluster_ids)? {
                return Ok(Chains {
                    cluster_ids,
                    parents,
                    seeds: members.seeds.read()?,
                });
            }
        }
        let column = coordinate.name.clone();
        Err(InputError::MissingLinks { column }.into())
    }
}
