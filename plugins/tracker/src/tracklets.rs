//! Pairs hits of neighbouring layers into tracklets.

use septum_primitives::Scan;
use septum_sdk::{Context, Grid, Input, Key, Length, Output, Result, Setup, Span, Stage};

use crate::kernels::{PairHits, PairHitsArgs};
use crate::list::{ListBuilder, column_pair};
use crate::settings::Settings;

/// In one frame, a hit's tracklets grow with the number of hits. These give the first guess.
const MIN_GUESS_PER_HIT: usize = 4;
const HITS_PER_EXTRA_TRACKLET: usize = 800;

pub(crate) struct Tracklets {
    inputs: Inputs,
    outputs: Outputs,
    pair_hits: PairHits,
    scan: Scan<u32>,
}

struct Inputs {
    x: Input<f32>,
    y: Input<f32>,
    z: Input<f32>,
    r: Input<f32>,
    layer: Input<u32>,
    frame: Input<u32>,
    turn: Input<u32>,
    bins: Input<u32>,
    /// Only their number is used.
    frames: Key,
    r_max: Input<f32>,
    k_max: Input<f32>,
}

struct Outputs {
    inner: Output<u32>,
    outer: Output<u32>,
    curvature: Output<f32>,
    slope: Output<f32>,
    /// By hit: its first tracklet.
    offsets: Output<u32>,
}

/// The table `tracklets` on the device.
struct TrackletColumns<'a> {
    /// The two hits.
    inner: Span<'a, u32>,
    outer: Span<'a, u32>,
    curvature: Span<'a, f32>,
    slope: Span<'a, f32>,
}

impl<'a> TrackletColumns<'a> {
    fn allocate(cx: Context<'a>, length: Length<'_>) -> Result<Self> {
        let [inner, outer] = column_pair(cx, "tracklets", length)?;
        let [curvature, slope] = column_pair(cx, "tracklets", length)?;
        Ok(Self {
            inner,
            outer,
            curvature,
            slope,
        })
    }
}

impl Stage for Tracklets {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let inputs = Inputs {
            x: setup.finite_input("hits.x")?,
            y: setup.finite_input("hits.y")?,
            z: setup.finite_input("hits.z")?,
            r: setup.finite_input("hits.r")?,
            layer: setup.input("hits.layer")?,
            frame: setup.input("hits.frame")?,
            turn: setup.input("hits.turn")?,
            bins: setup.input("bins.offset")?,
            frames: setup.key("frames.frame")?,
            r_max: setup.input("layers.r_max")?,
            k_max: setup.input("layers.k_max")?,
        };
        let outputs = Outputs {
            inner: setup.output_in("tracklets", "inner")?,
            outer: setup.output_in("tracklets", "outer")?,
            curvature: setup.output_in("tracklets", "curvature")?,
            slope: setup.output_in("tracklets", "slope")?,
            offsets: setup.output_in("tracklets_of_hit", "offset")?,
        };
        let settings = Settings::new(setup)?;
        setup.replayable();
        Ok(Self {
            inputs,
            outputs,
            pair_hits: PairHits::with_constants(setup, &settings.constants)?,
            scan: Scan::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let x = cx.input(self.inputs.x)?;
        let y = cx.input(self.inputs.y)?;
        let z = cx.input(self.inputs.z)?;
        let r = cx.input(self.inputs.r)?;
        let layer = cx.input(self.inputs.layer)?;
        let frame = cx.input(self.inputs.frame)?;
        let turn = cx.input(self.inputs.turn)?;
        let bins = cx.input(self.inputs.bins)?;
        let r_max = cx.input(self.inputs.r_max)?;
        let k_max = cx.input(self.inputs.k_max)?;
        let frames = cx.key(self.inputs.frames)?;

        let builder = ListBuilder {
            name: "tracklets",
            items: x.length(),
            guess: x.len() * (MIN_GUESS_PER_HIT + x.len() / HITS_PER_EXTRA_TRACKLET),
            values_per_entry: 1,
        };
        let list = builder.build(cx, &self.scan, |pass| {
            let tracklets = TrackletColumns::allocate(cx, pass.length)?;
            let args = PairHitsArgs {
                x: &x,
                y: &y,
                z: &z,
                r: &r,
                layer: &layer,
                frame: &frame,
                turn: &turn,
                bins: &bins,
                r_max: &r_max,
                k_limits: &k_max,
                frames: &frames,
                offsets: pass.offsets,
                total: pass.total,
                inner: &tracklets.inner,
                outer: &tracklets.outer,
                curvature: &tracklets.curvature,
                slope: &tracklets.slope,
            };
            self.pair_hits.launch(cx, Grid::items(x.len()), args)?;
            Ok(tracklets)
        })?;

        cx.output(self.outputs.inner, &list.columns.inner)?;
        cx.output(self.outputs.outer, &list.columns.outer)?;
        cx.output(self.outputs.curvature, &list.columns.curvature)?;
        cx.output(self.outputs.slope, &list.columns.slope)?;
        cx.output(self.outputs.offsets, &list.offsets)
    }
}
