//! Pairs hits of neighbouring layers.

use septum_primitives::Scan;
use septum_sdk::{Context, Grid, Input, KernelRef, Output, Result, Setup, Stage, arguments};

use crate::index::TURN_BITS;
use crate::list::{List, pair};
use crate::settings::Settings;

pub(crate) struct Tracklets {
    places: [Input<f32>; 4],
    numbers: [Input<u32>; 3],
    bins: Input<u32>,
    frames: Input<i64>,
    limits: [Input<f32>; 2],
    hits: [Output<u32>; 2],
    values: [Output<f32>; 2],
    offsets: Output<u32>,
    pair: KernelRef,
    scan: Scan<u32>,
}

impl Stage for Tracklets {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            places: setup.inputs("hits", ["x", "y", "z", "r"])?,
            numbers: setup.inputs("hits", ["layer", "frame", "turn"])?,
            bins: setup.input("bins.offset")?,
            frames: setup.input("frames.frame")?,
            limits: setup.inputs("layers", ["r_max", "k_max"])?,
            hits: setup.outputs("tracklets", ["inner", "outer"])?,
            values: setup.outputs("tracklets", ["curvature", "slope"])?,
            offsets: setup.output_in("tracklets_of_hit", "offset")?,
            pair: Settings::new(setup)?.kernel(setup, "pair_hits")?,
            scan: Scan::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let ([x, y, z, r], [layer, frame, turn]) =
            (cx.inputs(self.places)?, cx.inputs(self.numbers)?);
        let (bins, [r_max, k_max]) = (cx.input(self.bins)?, cx.inputs(self.limits)?);
        let shift = TURN_BITS
            - (bins.len() / (cx.input(self.frames)?.len() * r_max.len()).max(1))
                .max(1)
                .ilog2();
        let (offsets, (hits, values)) = List::make(
            cx,
            &self.scan,
            ("tracklets", x.len(), 1),
            |List { offsets, total }, len| {
                let hits = pair(cx, "tracklets", len)?;
                let values = pair(cx, "tracklets", len)?;
                let ([inner, outer], [curvature, slope]) = (&hits, &values);
                let list = arguments![
                    &x, &y, &z, &r, &layer, &frame, &turn, &bins, &r_max, &k_max, shift, offsets,
                    total, inner, outer, curvature, slope
                ];
                // SAFETY: the index's offsets are positions of hits, and both passes find the same pairs.
                unsafe { cx.launch(self.pair, Grid::items(x.len()), list) }?;
                Ok((hits, values))
            },
        )?;
        self.hits
            .iter()
            .zip(&hits)
            .try_for_each(|(&output, span)| cx.output(output, span))?;
        self.values
            .iter()
            .zip(&values)
            .try_for_each(|(&output, span)| cx.output(output, span))?;
        cx.output(self.offsets, &offsets)
    }
}
