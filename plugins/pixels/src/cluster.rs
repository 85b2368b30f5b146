//! The stage that joins digis into clusters. `kernels/clusters.c` has the method.

use septum_primitives::{Compact, Gather, Groups};
use septum_sdk::{Context, Grid, Input, Key, KeyOutput, Output, Result, Setup, Span, Stage};

use crate::kernels::{
    AddDigis, AddDigisArgs, EnterDigis, EnterDigisArgs, FindCentroids, FindCentroidsArgs,
    FindRoots, FindRootsArgs, JoinNeighbours, JoinNeighboursArgs, NO_DIGI, NumberClusters,
    NumberClustersArgs,
};

const DEFAULT_TABLE: &str = "hits";
const DEFAULT_THRESHOLD_ELECTRONS: u32 = 1000;

pub(crate) struct Cluster {
    /// The least charge of a digi that counts.
    threshold: u32,
    /// The event if there is one, and the module.
    keys: Vec<(Key, KeyOutput)>,
    /// Of the digis: `row`, `column` and `charge`.
    digis: [Input<u32>; 3],
    cluster_of_digi: Output<i32>,
    sizes: Output<u32>,
    charges: Output<i64>,
    /// The row and the column.
    centroids: [Output<f32>; 2],
    kernels: Kernels,
}

struct Kernels {
    groups: Groups,
    compact: Compact,
    gather: Gather<i64>,
    enter_digis: EnterDigis,
    join_neighbours: JoinNeighbours,
    find_roots: FindRoots,
    number_clusters: NumberClusters,
    add_digis: AddDigis,
    find_centroids: FindCentroids,
}

struct Digis<'a> {
    rows: Span<'a, u32>,
    columns: Span<'a, u32>,
    charges: Span<'a, u32>,
}

struct Forest<'a> {
    /// For each digi, the first of its cluster.
    roots: Span<'a, u32>,
    /// For each cluster, its first digi.
    first_digis: Span<'a, u32>,
}

impl Stage for Cluster {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let table: String = setup.optional("into")?.unwrap_or(DEFAULT_TABLE.to_owned());
        let threshold = setup
            .optional("threshold")?
            .unwrap_or(DEFAULT_THRESHOLD_ELECTRONS);
        setup.replayable();

        let event = setup.has_column("event").then_some("event");
        let mut keys = Vec::new();
        for name in event.into_iter().chain(["module"]) {
            let key = setup.key(name)?;
            keys.push((key, setup.key_output_in(&table, name, key)?));
        }
        Ok(Self {
            // A cluster with no charge would have no centroid.
            threshold: threshold.max(1),
            keys,
            digis: setup.inputs("", ["row", "column", "charge"])?,
            cluster_of_digi: setup.output("cluster")?,
            sizes: setup.output_in(&table, "size")?,
            charges: setup.output_in(&table, "charge")?,
            centroids: setup.outputs(&table, ["row", "column"])?,
            kernels: Kernels {
                groups: Groups::new(setup)?,
                compact: Compact::new(setup)?,
                gather: Gather::new(setup)?,
                enter_digis: EnterDigis::new(setup)?,
                join_neighbours: JoinNeighbours::new(setup)?,
                find_roots: FindRoots::new(setup)?,
                number_clusters: NumberClusters::new(setup)?,
                add_digis: AddDigis::new(setup)?,
                find_centroids: FindCentroids::new(setup)?,
            },
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let [rows, columns, charges] = cx.inputs(self.digis)?;
        let digis = Digis {
            rows,
            columns,
            charges,
        };
        let keys = self.keys.iter().map(|&(key, _)| cx.key(key));
        let keys = keys.collect::<Result<Vec<_>>>()?;

        let modules = self.kernels.groups.first_rows(cx, &keys)?;
        let forest = self.join(cx, &modules, &digis)?;
        for (values, &(_, output)) in keys.iter().zip(&self.keys) {
            cx.key_output(
                output,
                &self.kernels.gather.run(cx, values, &forest.first_digis)?,
            )?;
        }
        self.summarise(cx, &digis, &forest)
    }
}

impl Cluster {
    fn join<'a>(
        &self,
        cx: Context<'a>,
        modules: &Span<'_, u32>,
        digis: &Digis<'_>,
    ) -> Result<Forest<'a>> {
        let kernels = &self.kernels;
        let grid = Grid::items(cx.rows());

        // Most neighbours are absent, and an empty slot ends their search.
        let slots = cx.filled("pixel table", 3 * cx.rows() + 1, NO_DIGI)?;
        let parents = cx.scratch("parents", cx.length())?;
        let args = EnterDigisArgs {
            modules,
            rows: &digis.rows,
            columns: &digis.columns,
            charges: &digis.charges,
            threshold: self.threshold,
            slots: &slots,
            parents: &parents,
        };
        kernels.enter_digis.launch(cx, grid, args)?;

        let args = JoinNeighboursArgs {
            modules,
            rows: &digis.rows,
            columns: &digis.columns,
            slots: &slots,
            parents: &parents,
        };
        kernels.join_neighbours.launch(cx, grid, args)?;

        let roots = cx.scratch("roots", cx.length())?;
        let is_root = cx.scratch("is root", cx.length())?;
        let args = FindRootsArgs {
            parents: &parents,
            roots: &roots,
            is_root: &is_root,
        };
        kernels.find_roots.launch(cx, grid, args)?;

        let first_digis = kernels.compact.select(cx, &is_root)?.exact()?;
        Ok(Forest { roots, first_digis })
    }

    /// Hands over each digi's cluster, and each cluster's size, charge and centroid.
    fn summarise(&self, cx: Context<'_>, digis: &Digis<'_>, forest: &Forest<'_>) -> Result<()> {
        let kernels = &self.kernels;
        let first_digis = &forest.first_digis;
        let length = first_digis.length();
        let cluster_grid = Grid::items(first_digis.len());

        let numbers = cx.filled("cluster numbers", cx.length(), 0)?;
        let args = NumberClustersArgs {
            first_digis,
            numbers: &numbers,
        };
        kernels.number_clusters.launch(cx, cluster_grid, args)?;

        let clusters = cx.scratch("clusters", cx.length())?;
        let sizes = cx.filled("sizes", length, 0)?;
        let totals = cx.filled("charges", length, 0)?;
        let row_moments = cx.filled("row moments", length, 0)?;
        let column_moments = cx.filled("column moments", length, 0)?;
        let args = AddDigisArgs {
            roots: &forest.roots,
            numbers: &numbers,
            rows: &digis.rows,
            columns: &digis.columns,
            charges: &digis.charges,
            clusters: &clusters,
            sizes: &sizes,
            totals: &totals,
            row_moments: &row_moments,
            column_moments: &column_moments,
        };
        kernels.add_digis.launch(cx, Grid::items(cx.rows()), args)?;

        let mean_rows = cx.scratch("mean rows", length)?;
        let mean_columns = cx.scratch("mean columns", length)?;
        let args = FindCentroidsArgs {
            first_digis,
            rows: &digis.rows,
            columns: &digis.columns,
            totals: &totals,
            row_moments: &row_moments,
            column_moments: &column_moments,
            mean_rows: &mean_rows,
            mean_columns: &mean_columns,
        };
        kernels.find_centroids.launch(cx, cluster_grid, args)?;

        cx.output(self.cluster_of_digi, &clusters)?;
        cx.output(self.sizes, &sizes)?;
        cx.output(self.charges, &totals)?;
        cx.output(self.centroids[0], &mean_rows)?;
        cx.output(self.centroids[1], &mean_columns)
    }
}
