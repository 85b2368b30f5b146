//! Bounds each hit's tracklets: the pairs that it can form with hits further out.

use septum_sdk::{Context, Grid, Output, Result, Setup, Stage};

use crate::indexed::{IndexInputs, Indexed};
use crate::kernels::{BoundTracklets, BoundTrackletsArgs, KINDS_PER_MIDDLE};
use crate::settings::Settings;

/// The columns that have the reach in phi, for each kind of seed.
pub(crate) const REACH_NAMES: [&str; KINDS_PER_MIDDLE as usize] = ["reach0", "reach1"];

pub(crate) struct Tracklets {
    index: IndexInputs,
    phi: Output<f32>,
    min_slope: Output<f32>,
    max_slope: Output<f32>,
    reaches: [Output<f32>; REACH_NAMES.len()],
    bound_tracklets: BoundTracklets,
}

impl Stage for Tracklets {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        setup.replayable();
        Ok(Self {
            index: IndexInputs::new(setup, &settings)?,
            phi: setup.output_in("tracklets", "phi")?,
            min_slope: setup.output_in("tracklets", "min_slope")?,
            max_slope: setup.output_in("tracklets", "max_slope")?,
            reaches: setup.outputs("tracklets", REACH_NAMES)?,
            bound_tracklets: BoundTracklets::with_constants(setup, &settings.constants)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let Indexed { hits, geometry, .. } = self.index.get(cx)?;
        let length = hits.x.length();
        let phi = cx.scratch("tracklets", length)?;
        let min_slope = cx.scratch("tracklets", length)?;
        let max_slope = cx.scratch("tracklets", length)?;
        let reaches = cx.scratch("tracklets", self.reaches.len() * length.capacity())?;

        let args = BoundTrackletsArgs {
            x: &hits.x,
            y: &hits.y,
            z: &hits.z,
            r: &hits.r,
            layer: &hits.layer,
            layer_table: &geometry.layers,
            seeds: &geometry.seeds,
            phi: &phi,
            min_slope: &min_slope,
            max_slope: &max_slope,
            reaches: &reaches,
        };
        self.bound_tracklets
            .launch(cx, Grid::items(length.capacity()), args)?;

        cx.output(self.phi, &phi)?;
        cx.output(self.min_slope, &min_slope)?;
        cx.output(self.max_slope, &max_slope)?;
        cx.output_columns_of(&self.reaches, &reaches, length)
    }
}
