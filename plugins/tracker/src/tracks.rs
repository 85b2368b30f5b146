//! The parameters of the chosen roads.

use septum_sdk::{Context, Grid, Input, KernelRef, Output, Result, Setup, Stage, arguments};

use crate::settings::Settings;

pub(crate) struct Fit {
    road_hits: Vec<Input<u32>>,
    numbers: [Input<u32>; 3],
    values: [Input<f32>; 5],
    hit_ids: Option<Input<i64>>,
    frames: Input<i64>,
    /// The hits' ids and the frame.
    ids: Vec<Output<i64>>,
    /// In the order of `fit_tracks`.
    results: [Output<f32>; 6],
    charge: Output<i8>,
    frame_index: Output<u32>,
    track_of_hit: Output<i32>,
    fit: KernelRef,
}

impl Stage for Fit {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        let ids = [
            settings.hit_outputs(setup, "tracks")?,
            vec![setup.output_in("tracks", "frame")?],
        ]
        .concat();
        let (pt, charge) = (
            setup.output_in("tracks", "pt")?,
            setup.output_in("tracks", "charge")?,
        );
        let [phi, eta, z0, chi2] = setup.outputs("tracks", ["phi", "eta", "z0", "chi2"])?;
        Ok(Self {
            road_hits: settings.road_hits(setup)?,
            numbers: setup.inputs("", ["chosen.road", "hits.frame", "hits.row"])?,
            values: setup.inputs("", ["roads.chi2", "hits.x", "hits.y", "hits.z", "hits.r"])?,
            hit_ids: setup
                .has_column("hit_id")
                .then(|| setup.input("hit_id"))
                .transpose()?,
            frames: setup.input("frames.frame")?,
            ids,
            results: [pt, phi, eta, z0, chi2, setup.output_in("fits", "z0_error")?],
            charge,
            frame_index: setup.output_in("fits", "frame")?,
            track_of_hit: setup.output("track")?,
            fit: settings.kernel(setup, "fit_tracks")?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let ([chosen, frame, rows], [chi2, x, y, z, r]) =
            (cx.inputs(self.numbers)?, cx.inputs(self.values)?);
        let (hits, frames, count) = (
            cx.input_columns(&self.road_hits)?,
            cx.input(self.frames)?,
            chosen.len(),
        );
        let hit_ids = self
            .hit_ids
            .map_or_else(|| cx.scratch("hit ids", 0), |ids| cx.input(ids))?;
        let (ids, results) = (
            cx.scratch("tracks", self.ids.len() * count)?,
            cx.scratch("tracks", self.results.len() * count)?,
        );
        let (charges, track_frames, of_hit) = (
            cx.scratch("tracks", count)?,
            cx.scratch("tracks", count)?,
            cx.filled("track", cx.rows(), -1)?,
        );
        let list = arguments![
            &chosen,
            &hits,
            &chi2,
            &x,
            &y,
            &z,
            &r,
            &frame,
            &rows,
            &hit_ids,
            &frames,
            &ids,
            &results,
            &charges,
            &track_frames,
            &of_hit
        ];
        // SAFETY: the chosen are roads, those name hits, and those name rows and frames. No two tracks share a hit.
        unsafe { cx.launch(self.fit, Grid::items(count), list) }?;
        cx.output_columns(&self.ids, &ids)?;
        cx.output_columns(&self.results, &results)?;
        cx.output(self.charge, &charges)?;
        cx.output(self.frame_index, &track_frames)?;
        cx.output(self.track_of_hit, &of_hit)
    }
}
