//! The stage that makes a table of clusters: the host's side of `kernels/summary.c`.

use septum_primitives::{Compact, Gather, Histogram, Operation, Reduce, Sort};
use septum_sdk::{Context, Grid, Input, KernelRef, Output, Result, Setup, Span, Stage, arguments};

use crate::columns::{Columns, batch_names, whole_column};

const TABLE: &str = "clusters";

pub(crate) struct Summary {
    columns: Columns,
    cluster_ids: Input<i32>,
    is_seed: Input<u8>,
    numbers: Output<i32>,
    batch: Vec<(Input<i64>, Output<i64>)>,
    sizes: Output<u32>,
    weights: Output<f32>,
    centroids: Vec<Output<f32>>,
    seeds: Output<u32>,
    /// `key_by_cluster`, `weigh_members`, `place_centroids` and `number_clusters`.
    kernels: [KernelRef; 4],
    compact: Compact,
    sort: Sort<u32>,
    histogram: Histogram,
    reduce: Reduce<f32>,
    gather: Gather<i64>,
}

impl Stage for Summary {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let (columns, batch) = (Columns::new(setup)?, batch_names(setup)?);
        let mut kernel = |name: &str| setup.kernel(&format!("clue.{name}"));
        Ok(Self {
            kernels: [
                kernel("key_by_cluster")?,
                kernel("weigh_members")?,
                kernel("place_centroids")?,
                kernel("number_clusters")?,
            ],
            cluster_ids: setup.input("cluster_id")?,
            is_seed: setup.input("is_seed")?,
            numbers: setup.output_in(TABLE, "cluster_id")?,
            batch: batch
                .iter()
                .map(|name| Ok((setup.input(name)?, setup.output_in(TABLE, name)?)))
                .collect::<Result<_>>()?,
            sizes: setup.output_in(TABLE, "size")?,
            weights: setup.output_in(TABLE, "weight")?,
            centroids: columns
                .coord_names
                .iter()
                .map(|name| setup.output_in(TABLE, name))
                .collect::<Result<_>>()?,
            seeds: setup.output_in(TABLE, "seed")?,
            compact: Compact::new(setup)?,
            sort: Sort::new(setup)?,
            histogram: Histogram::new(setup)?,
            reduce: Reduce::new(setup)?,
            gather: Gather::new(setup)?,
            columns,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let [
            key_by_cluster,
            weigh_members,
            place_centroids,
            number_clusters,
        ] = self.kernels;
        let seeds = self
            .compact
            .select(cx, &whole_column(cx, self.is_seed)?)?
            .exact()?;
        let (count, all_rows, all_clusters) = (
            seeds.len(),
            Grid::items(cx.rows()),
            Grid::items(seeds.len()),
        );
        let keys = cx.scratch::<u32>("cluster keys", cx.rows())?;
        // SAFETY: the signature makes the lengths equal.
        unsafe {
            cx.launch(
                key_by_cluster,
                all_rows,
                arguments![&whole_column(cx, self.cluster_ids)?, count as u32, &keys],
            )
        }?;
        let members = self
            .sort
            .by_low_bits(cx, &keys, usize::BITS - count.leading_zeros())?;
        let offsets = self
            .histogram
            .offsets(cx, &keys, count + 1)?
            .slice(0..count + 1)?;

        let (weights, terms) = (
            self.columns.weights(cx)?,
            cx.scratch::<f32>("terms", cx.rows())?,
        );
        let sum = |x: &Span<'_, f32>, period: f32| {
            let period = if period > 0.0 { period } else { f32::INFINITY };
            // SAFETY: the sorted rows and the seeds are rows of the table, and each column is empty or has every row.
            unsafe {
                cx.launch(
                    weigh_members,
                    all_rows,
                    arguments![
                        &members.keys,
                        &members.rows,
                        &seeds,
                        &weights,
                        x,
                        period,
                        &terms
                    ],
                )
            }?;
            self.reduce.segments(cx, &terms, &offsets, Operation::Sum)
        };
        let totals = sum(&cx.scratch("coordinates", 0)?, 0.0)?;
        for ((x, &period), &output) in self
            .columns
            .coords(cx)?
            .iter()
            .zip(&self.columns.periods)
            .zip(&self.centroids)
        {
            let centroids = sum(x, period)?;
            // SAFETY: as above.
            unsafe {
                cx.launch(
                    place_centroids,
                    all_clusters,
                    arguments![&seeds, &totals, x, &centroids],
                )
            }?;
            cx.output(output, &centroids)?;
        }
        for &(input, output) in &self.batch {
            cx.output(
                output,
                &self.gather.run(cx, &whole_column(cx, input)?, &seeds)?,
            )?;
        }
        let (numbers, sizes) = (cx.scratch("cluster_id", count)?, cx.scratch("size", count)?);
        // SAFETY: a view checks its own range.
        unsafe {
            cx.launch(
                number_clusters,
                all_clusters,
                arguments![&offsets, &numbers, &sizes],
            )
        }?;
        cx.output(self.numbers, &numbers)?;
        cx.output(self.sizes, &sizes)?;
        cx.output(self.weights, &totals)?;
        cx.output(self.seeds, &seeds)
    }
}
