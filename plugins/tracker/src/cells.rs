//! Joins tracklets that share a hit.

use septum_primitives::Scan;
use septum_sdk::{Context, Grid, Input, KernelRef, Output, Result, Setup, Stage, arguments};

use crate::list::{List, pair};
use crate::settings::Settings;

pub(crate) struct Cells {
    values: [Input<f32>; 2],
    /// Each tracklet's outer hit, the offsets of each hit's tracklets, and each hit's layer.
    links: [Input<u32>; 3],
    errors: [Input<f32>; 4],
    tracklets: [Output<u32>; 2],
    fits: [Output<f32>; 2],
    offsets: Output<u32>,
    join: KernelRef,
    scan: Scan<u32>,
}

impl Stage for Cells {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        Ok(Self {
            values: setup.inputs("tracklets", ["curvature", "slope"])?,
            links: setup.inputs(
                "",
                ["tracklets.outer", "tracklets_of_hit.offset", "hits.layer"],
            )?,
            errors: setup.inputs("layers", ["dip_error", "k_error", "lever", "q_error"])?,
            tracklets: setup.outputs("cells", ["inner", "outer"])?,
            fits: setup.outputs("cells", ["chi2", "score"])?,
            offsets: setup.output_in("cells_of_tracklet", "offset")?,
            join: settings.kernel(setup, "join_tracklets")?,
            scan: Scan::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let ([curvature, slope], [outer, starts, layer]) =
            (cx.inputs(self.values)?, cx.inputs(self.links)?);
        let [dip_error, k_error, lever, q_error] = cx.inputs(self.errors)?;
        let (offsets, (tracklets, fits)) = List::make(
            cx,
            &self.scan,
            ("cells", outer.len(), 1),
            |List { offsets, total }, len| {
                let tracklets = pair(cx, "cells", len)?;
                let fits = pair(cx, "cells", len)?;
                let ([firsts, seconds], [chi2, score]) = (&tracklets, &fits);
                let list = arguments![
                    &outer, &curvature, &slope, &starts, &layer, &dip_error, &k_error, &lever,
                    &q_error, offsets, total, firsts, seconds, chi2, score
                ];
                // SAFETY: tracklets name hits, each layer has its errors, and both passes find the same cells.
                unsafe { cx.launch(self.join, Grid::items(outer.len()), list) }?;
                Ok((tracklets, fits))
            },
        )?;
        self.tracklets
            .iter()
            .zip(&tracklets)
            .try_for_each(|(&output, span)| cx.output(output, span))?;
        self.fits
            .iter()
            .zip(&fits)
            .try_for_each(|(&output, span)| cx.output(output, span))?;
        cx.output(self.offsets, &offsets)
    }
}
