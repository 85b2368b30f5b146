//! Joins tracklets that share a hit.

use septum_primitives::Scan;
use septum_sdk::{Context, Grid, Input, KernelRef, Output, Result, Setup, Stage, arguments};

use crate::list::List;
use crate::settings::Settings;

pub(crate) struct Cells {
    resolution: f32,
    values: [Input<f32>; 2],
    /// Each tracklet's outer hit, the offsets of each hit's tracklets, and each hit's layer.
    links: [Input<u32>; 3],
    radii: [Input<f32>; 2],
    tracklets: [Output<u32>; 2],
    fits: [Output<f32>; 2],
    offsets: Output<u32>,
    join: KernelRef,
    scan: Scan<u32>,
}

/// For hits at radii `a`, `b` and `c`, three squares: the error of the change of dip that the hits' errors make; the
/// change of curvature for each radian of scattering at `a` and at `b`; and that which the hits' errors make.
fn levers([a, b, c]: [f32; 3], resolution: f32) -> [f32; 3] {
    let squares = |terms: &[f32]| terms.iter().map(|term| term * term).sum::<f32>();
    let (inner, outer) = (resolution / (b - a), resolution / (c - b));
    [
        squares(&[inner, inner + outer, outer]),
        4.0 * squares(&[(1.0 - a / c) / b, 1.0 / c]),
        4.0 * squares(&[inner / a, (inner + outer) / b, outer / c]),
    ]
}

impl Stage for Cells {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        Ok(Self {
            resolution: settings.resolution,
            values: setup.inputs("tracklets", ["curvature", "slope"])?,
            links: setup.inputs("", ["tracklets.outer", "tracklets_of_hit.offset", "hits.layer"])?,
            radii: setup.inputs("layers", ["r_min", "r_max"])?,
            tracklets: setup.outputs("cells", ["inner", "outer"])?,
            fits: setup.outputs("cells", ["chi2", "score"])?,
            offsets: setup.output_in("cells_of_tracklet", "offset")?,
            join: settings.kernel(setup, "join_tracklets")?,
            scan: Scan::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let ([curvature, slope], [outer, starts, layer]) = (cx.inputs(self.values)?, cx.inputs(self.links)?);
        let bounds = cx.input_columns(&self.radii)?.read()?;
        let (least, most) = bounds.split_at(bounds.len() / 2);
        let radii: Vec<f32> = least.iter().zip(most).map(|(least, &most)| least.midpoint(most)).collect();
        let middles = radii.windows(3).map(|three| levers([three[0], three[1], three[2]], self.resolution));
        let levers = cx.upload("levers", &[[0.0; 3]].into_iter().chain(middles).flatten().collect::<Vec<f32>>())?;
        let (offsets, (tracklets, fits)) =
            List::make(cx, &self.scan, ("cells", outer.len(), 1), |List { offsets, total }, len| {
                let tracklets = [cx.scratch("cells", len)?, cx.scratch("cells", len)?];
                let fits = [cx.scratch("cells", len)?, cx.scratch("cells", len)?];
                let ([firsts, seconds], [chi2, score]) = (&tracklets, &fits);
                let list = arguments![
                    &outer, &curvature, &slope, &starts, &layer, &levers, offsets, total, firsts, seconds, chi2, score
                ];
                // SAFETY: tracklets name hits, each middle layer has levers, and both passes find the same cells.
                unsafe { cx.launch(self.join, Grid::items(outer.len()), list) }?;
                Ok((tracklets, fits))
            })?;
        self.tracklets.iter().zip(&tracklets).try_for_each(|(&output, span)| cx.output(output, span))?;
        self.fits.iter().zip(&fits).try_for_each(|(&output, span)| cx.output(output, span))?;
        cx.output(self.offsets, &offsets)
    }
}
