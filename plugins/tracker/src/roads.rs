//! Chains cells into roads, which have a hit on every layer.

use septum_primitives::Scan;
use septum_sdk::{Context, Grid, Input, Length, Output, Result, Setup, Span, Stage};

use crate::kernels::{FollowCells, FollowCellsArgs};
use crate::list::{ListBuilder, column_pair};
use crate::settings::Settings;

pub(crate) struct Roads {
    inputs: Inputs,
    outputs: Outputs,
    follow_cells: FollowCells,
    scan: Scan<u32>,
}

struct Inputs {
    inner_tracklet: Input<u32>,
    outer_tracklet: Input<u32>,
    /// By tracklet: its first cell.
    cell_offsets: Input<u32>,
    inner_hit: Input<u32>,
    outer_hit: Input<u32>,
    hit_layer: Input<u32>,
    cell_chi2: Input<f32>,
    cell_score: Input<f32>,
}

struct Outputs {
    /// One column for each layer.
    hits: Vec<Output<u32>>,
    chi2: Output<f32>,
    score: Output<f32>,
}

/// The table `roads` on the device.
struct RoadColumns<'a> {
    /// The columns of all layers, one after another.
    hits: Span<'a, u32>,
    chi2: Span<'a, f32>,
    score: Span<'a, f32>,
}

impl<'a> RoadColumns<'a> {
    fn allocate(cx: Context<'a>, layers: usize, length: Length<'_>) -> Result<Self> {
        let hits = cx.scratch("roads", layers * length.capacity())?;
        let [chi2, score] = column_pair(cx, "roads", length)?;
        Ok(Self { hits, chi2, score })
    }
}

impl Stage for Roads {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        setup.replayable();
        Ok(Self {
            inputs: Inputs {
                inner_tracklet: setup.input("cells.inner")?,
                outer_tracklet: setup.input("cells.outer")?,
                cell_offsets: setup.input("cells_of_tracklet.offset")?,
                inner_hit: setup.input("tracklets.inner")?,
                outer_hit: setup.input("tracklets.outer")?,
                hit_layer: setup.input("hits.layer")?,
                cell_chi2: setup.input("cells.chi2")?,
                cell_score: setup.input("cells.score")?,
            },
            outputs: Outputs {
                hits: settings.hit_outputs(setup, "roads")?,
                chi2: setup.output_in("roads", "chi2")?,
                score: setup.output_in("roads", "score")?,
            },
            follow_cells: FollowCells::with_constants(setup, &settings.constants)?,
            scan: Scan::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let inner_tracklet = cx.input(self.inputs.inner_tracklet)?;
        let outer_tracklet = cx.input(self.inputs.outer_tracklet)?;
        let cell_offsets = cx.input(self.inputs.cell_offsets)?;
        let inner_hit = cx.input(self.inputs.inner_hit)?;
        let outer_hit = cx.input(self.inputs.outer_hit)?;
        let hit_layer = cx.input(self.inputs.hit_layer)?;
        let cell_chi2 = cx.input(self.inputs.cell_chi2)?;
        let cell_score = cx.input(self.inputs.cell_score)?;

        // A launch takes at most four counts, and the kernel never asks for this length.
        let hit_layer = hit_layer.slice(0..hit_layer.len())?;

        let cell_count = inner_tracklet.len();
        let layers = self.outputs.hits.len();
        let builder = ListBuilder {
            name: "roads",
            items: inner_tracklet.length(),
            guess: hit_layer.len(),
            values_per_entry: layers,
        };
        let list = builder.build(cx, &self.scan, |pass| {
            let roads = RoadColumns::allocate(cx, layers, pass.length)?;
            let args = FollowCellsArgs {
                firsts: &inner_tracklet,
                seconds: &outer_tracklet,
                cell_chi2s: &cell_chi2,
                cell_scores: &cell_score,
                starts: &cell_offsets,
                inner: &inner_hit,
                outer: &outer_hit,
                layer: &hit_layer,
                offsets: pass.offsets,
                total: pass.total,
                hits: &roads.hits,
                chi2s: &roads.chi2,
                scores: &roads.score,
            };
            self.follow_cells
                .launch(cx, Grid::items(cell_count), args)?;
            Ok(roads)
        })?;

        let length = list.columns.score.length();
        cx.output_columns_of(&self.outputs.hits, &list.columns.hits, length)?;
        cx.output(self.outputs.chi2, &list.columns.chi2)?;
        cx.output(self.outputs.score, &list.columns.score)
    }
}
