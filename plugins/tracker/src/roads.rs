//! Chains cells into roads, and picks the best roads that share no hit.

use septum_primitives::{Compact, Scan};
use septum_sdk::{Context, Grid, Input, KernelRef, Output, Result, Setup, Stage, arguments};

use crate::list::List;
use crate::settings::Settings;

/// How many rounds of bidding are queued before the host looks whether any road is still open.
const ROUNDS_AT_ONCE: u32 = 4;

pub(crate) struct Roads {
    links: [Input<u32>; 6],
    cell_fits: [Input<f32>; 2],
    hits: Vec<Output<u32>>,
    fits: [Output<f32>; 2],
    follow: KernelRef,
    scan: Scan<u32>,
}

impl Stage for Roads {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        let links = [
            "cells.inner",
            "cells.outer",
            "cells_of_tracklet.offset",
            "tracklets.inner",
            "tracklets.outer",
            "hits.layer",
        ];
        Ok(Self {
            links: setup.inputs("", links)?,
            cell_fits: setup.inputs("cells", ["chi2", "score"])?,
            hits: settings.hit_outputs(setup, "roads")?,
            fits: setup.outputs("roads", ["chi2", "score"])?,
            follow: settings.kernel(setup, "follow_cells")?,
            scan: Scan::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let ([firsts, seconds, starts, inner, outer, layer], [chi2, score]) =
            (cx.inputs(self.links)?, cx.inputs(self.cell_fits)?);
        let (_, (hits, fits)) = List::make(
            cx,
            &self.scan,
            ("roads", firsts.len(), self.hits.len()),
            |List { offsets, total }, len| {
                let (hits, fits) = (
                    cx.scratch("roads", self.hits.len() * len)?,
                    cx.scratch("roads", 2 * len)?,
                );
                let (chi2s, scores) = (fits.slice(0..len)?, fits.slice(len..2 * len)?);
                let list = arguments![
                    &firsts, &seconds, &chi2, &score, &starts, &inner, &outer, &layer, offsets,
                    total, &hits, &chi2s, &scores
                ];
                // SAFETY: cells name tracklets and those name hits, and both passes find the same roads.
                unsafe { cx.launch(self.follow, Grid::items(firsts.len()), list) }?;
                Ok((hits, fits))
            },
        )?;
        cx.output_columns(&self.hits, &hits)?;
        cx.output_columns(&self.fits, &fits)
    }
}

pub(crate) struct Select {
    hits: Vec<Input<u32>>,
    scores: Input<f32>,
    layer: Input<u32>,
    chosen: Output<u32>,
    kernels: [KernelRef; 3],
    compact: Compact,
}

impl Stage for Select {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        Ok(Self {
            hits: settings.road_hits(setup)?,
            scores: setup.input("roads.score")?,
            layer: setup.input("hits.layer")?,
            chosen: setup.output_in("chosen", "road")?,
            kernels: settings.kernels(setup, ["open_roads", "bid_for_hits", "award_hits"])?,
            compact: Compact::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let (hits, scores, hit_count) = (
            cx.input_columns(&self.hits)?,
            cx.input(self.scores)?,
            cx.input(self.layer)?.len(),
        );
        let ([open, bid, award], all) = (self.kernels, Grid::items(scores.len()));
        let (states, is_used) = (
            cx.scratch("road states", scores.len())?,
            cx.scratch::<u8>("used hits", hit_count)?,
        );
        let (mut bids, mut next_bids) = (
            cx.scratch::<u64>("bids", hit_count)?,
            cx.scratch("bids", hit_count)?,
        );
        let last_open = cx.scratch::<u32>("last open round", 1)?;
        let most = Grid::items(scores.len().max(hit_count).max(1));
        // SAFETY: the kernel writes each span up to its own length.
        unsafe { cx.launch(open, most, arguments![&states, &is_used, &bids, &last_open]) }?;
        // Each round takes at least the best open road, so the rounds end.
        for round in 1_u32.. {
            // SAFETY: roads name hits, and there is a column of them for each layer.
            unsafe {
                cx.launch(
                    bid,
                    all,
                    arguments![&hits, &scores, &is_used, &states, &bids],
                )?;
                cx.launch(
                    award,
                    all,
                    arguments![
                        &hits, &scores, &bids, round, &states, &is_used, &next_bids, &last_open
                    ],
                )?;
            }
            std::mem::swap(&mut bids, &mut next_bids);
            if round % ROUNDS_AT_ONCE == 0 && last_open.read()?[0] != round {
                break;
            }
        }
        cx.output(self.chosen, &self.compact.select(cx, &states)?.exact()?)
    }
}
