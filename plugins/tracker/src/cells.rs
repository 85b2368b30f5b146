//! Joins two tracklets that share a hit into a cell.

use septum_primitives::Scan;
use septum_sdk::{Context, Grid, Input, Length, Output, Result, Setup, Span, Stage};

use crate::kernels::{JoinTracklets, JoinTrackletsArgs};
use crate::list::{ListBuilder, column_pair};
use crate::settings::Settings;

/// For the first guess, beyond one cell for each hit.
const TRACKLETS_PER_CELL: usize = 8;

pub(crate) struct Cells {
    inputs: Inputs,
    outputs: Outputs,
    join_tracklets: JoinTracklets,
    scan: Scan<u32>,
}

struct Inputs {
    curvature: Input<f32>,
    slope: Input<f32>,
    outer_hit: Input<u32>,
    /// By hit: its first tracklet.
    tracklet_offsets: Input<u32>,
    hit_layer: Input<u32>,
    dip_error: Input<f32>,
    k_error: Input<f32>,
    lever: Input<f32>,
    q_error: Input<f32>,
}

struct Outputs {
    inner: Output<u32>,
    outer: Output<u32>,
    chi2: Output<f32>,
    score: Output<f32>,
    /// By tracklet: its first cell.
    offsets: Output<u32>,
}

/// The table `cells` on the device.
struct CellColumns<'a> {
    /// The two tracklets.
    inner: Span<'a, u32>,
    outer: Span<'a, u32>,
    chi2: Span<'a, f32>,
    score: Span<'a, f32>,
}

impl<'a> CellColumns<'a> {
    fn allocate(cx: Context<'a>, length: Length<'_>) -> Result<Self> {
        let [inner, outer] = column_pair(cx, "cells", length)?;
        let [chi2, score] = column_pair(cx, "cells", length)?;
        Ok(Self {
            inner,
            outer,
            chi2,
            score,
        })
    }
}

impl Stage for Cells {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        setup.replayable();
        Ok(Self {
            inputs: Inputs {
                curvature: setup.input("tracklets.curvature")?,
                slope: setup.input("tracklets.slope")?,
                outer_hit: setup.input("tracklets.outer")?,
                tracklet_offsets: setup.input("tracklets_of_hit.offset")?,
                hit_layer: setup.input("hits.layer")?,
                dip_error: setup.input("layers.dip_error")?,
                k_error: setup.input("layers.k_error")?,
                lever: setup.input("layers.lever")?,
                q_error: setup.input("layers.q_error")?,
            },
            outputs: Outputs {
                inner: setup.output_in("cells", "inner")?,
                outer: setup.output_in("cells", "outer")?,
                chi2: setup.output_in("cells", "chi2")?,
                score: setup.output_in("cells", "score")?,
                offsets: setup.output_in("cells_of_tracklet", "offset")?,
            },
            join_tracklets: JoinTracklets::with_constants(setup, &settings.constants)?,
            scan: Scan::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let curvature = cx.input(self.inputs.curvature)?;
        let slope = cx.input(self.inputs.slope)?;
        let outer_hit = cx.input(self.inputs.outer_hit)?;
        let tracklet_offsets = cx.input(self.inputs.tracklet_offsets)?;
        let hit_layer = cx.input(self.inputs.hit_layer)?;
        let dip_error = cx.input(self.inputs.dip_error)?;
        let k_error = cx.input(self.inputs.k_error)?;
        let lever = cx.input(self.inputs.lever)?;
        let q_error = cx.input(self.inputs.q_error)?;

        let tracklet_count = outer_hit.len();
        let grid = Grid::items(tracklet_count);
        let builder = ListBuilder {
            name: "cells",
            items: outer_hit.length(),
            guess: hit_layer.len() + tracklet_count / TRACKLETS_PER_CELL,
            values_per_entry: 1,
        };
        let list = builder.build(cx, &self.scan, |pass| {
            let cells = CellColumns::allocate(cx, pass.length)?;
            let args = JoinTrackletsArgs {
                outer: &outer_hit,
                curvature: &curvature,
                slope: &slope,
                starts: &tracklet_offsets,
                layer: &hit_layer,
                dip_error: &dip_error,
                k_error: &k_error,
                lever: &lever,
                q_error: &q_error,
                offsets: pass.offsets,
                total: pass.total,
                firsts: &cells.inner,
                seconds: &cells.outer,
                chi2s: &cells.chi2,
                scores: &cells.score,
            };
            // SAFETY: tracklets index hits, each layer has its errors, and both passes find the
            // same cells.
            unsafe { self.join_tracklets.launch(cx, grid, args) }?;
            Ok(cells)
        })?;

        cx.output(self.outputs.inner, &list.columns.inner)?;
        cx.output(self.outputs.outer, &list.columns.outer)?;
        cx.output(self.outputs.chi2, &list.columns.chi2)?;
        cx.output(self.outputs.score, &list.columns.score)?;
        cx.output(self.outputs.offsets, &list.offsets)
    }
}
