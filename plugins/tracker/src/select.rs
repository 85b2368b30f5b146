//! Picks the best roads that share no hit.
//!
//! It works in rounds. Each open road bids for its hits with its score. A road that wins all of
//! them is taken, and the others that need one of those hits are lost.

use septum_primitives::Compact;
use septum_sdk::{Context, Grid, Input, Output, Result, Setup, Span, Stage};

use crate::kernels::{
    AwardHits, AwardHitsArgs, BidForHits, BidForHitsArgs, OpenRoads, OpenRoadsArgs,
};
use crate::settings::Settings;

/// How many rounds come before a check of whether any road is still open. They are nearly always
/// enough, so the host need not wait for that check.
const ROUNDS_PER_CHECK: u32 = 6;

pub(crate) struct Select {
    road_hits: Vec<Input<u32>>,
    road_score: Input<f32>,
    /// Only its length is used.
    hit_layer: Input<u32>,
    chosen: Output<u32>,
    min_hits: usize,
    open_roads: OpenRoads,
    bid_for_hits: BidForHits,
    award_hits: AwardHits,
    compact: Compact,
}

/// What one round passes on to the next.
struct Bidding<'a> {
    /// By road. Once none is open, only those that were taken are not 0.
    states: Span<'a, u8>,
    /// By hit: whether a taken road has it.
    is_used: Span<'a, u8>,
    /// By hit: the best bid of this round.
    bids: Span<'a, u64>,
    /// The same for the next round. This round clears it.
    next_bids: Span<'a, u64>,
}

impl Stage for Select {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        setup.replayable();
        Ok(Self {
            road_hits: settings.road_hits(setup)?,
            road_score: setup.input("roads.score")?,
            hit_layer: setup.input("hits.layer")?,
            chosen: setup.output_in("chosen", "road")?,
            min_hits: settings.layers - settings.max_holes,
            open_roads: OpenRoads::with_constants(setup, &settings.constants)?,
            bid_for_hits: BidForHits::with_constants(setup, &settings.constants)?,
            award_hits: AwardHits::with_constants(setup, &settings.constants)?,
            compact: Compact::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let hits = cx.input_columns(&self.road_hits)?;
        let scores = cx.input(self.road_score)?;
        let hit_count = cx.input(self.hit_layer)?.len();

        // Each round takes at least the best open road, so the rounds end.
        let mut bidding = self.start(cx, &scores, hit_count)?;
        let no_flag = cx.scratch("open roads", 0)?;
        loop {
            for _ in 1..ROUNDS_PER_CHECK {
                self.run_round(cx, &hits, &scores, &mut bidding, &no_flag)?;
            }
            let is_any_open = cx.filled("open roads", 1, 0)?;
            self.run_round(cx, &hits, &scores, &mut bidding, &is_any_open)?;
            if cx.expect_zeros(&is_any_open)?[0] == 0 {
                break;
            }
        }

        // No two chosen roads share a hit.
        let taken = self.compact.select(cx, &bidding.states)?;
        let max_tracks = scores.len().min(hit_count / self.min_hits);
        let track_count = cx.bounded_length(&taken.count, max_tracks)?;
        let chosen = taken.indices.slice_at(0, track_count)?;
        cx.output(self.chosen, &chosen)
    }
}

impl Select {
    /// The state before the first round: every likely road is open, and no hit is used.
    fn start<'a>(
        &self,
        cx: Context<'a>,
        scores: &Span<'_, f32>,
        hit_count: usize,
    ) -> Result<Bidding<'a>> {
        let bidding = Bidding {
            states: cx.scratch("road states", scores.length())?,
            is_used: cx.scratch("used hits", hit_count)?,
            bids: cx.scratch("bids", hit_count)?,
            next_bids: cx.scratch("bids", hit_count)?,
        };

        let grid = Grid::items(scores.len().max(hit_count));
        let args = OpenRoadsArgs {
            scores,
            states: &bidding.states,
            is_used: &bidding.is_used,
            bids: &bidding.bids,
        };
        self.open_roads.launch(cx, grid, args)?;
        Ok(bidding)
    }

    fn run_round(
        &self,
        cx: Context<'_>,
        hits: &Span<'_, u32>,
        scores: &Span<'_, f32>,
        bidding: &mut Bidding<'_>,
        is_any_open: &Span<'_, u32>,
    ) -> Result<()> {
        let grid = Grid::items(scores.len());
        let args = BidForHitsArgs {
            hits,
            scores,
            is_used: &bidding.is_used,
            states: &bidding.states,
            bids: &bidding.bids,
        };
        self.bid_for_hits.launch(cx, grid, args)?;

        let args = AwardHitsArgs {
            hits,
            scores,
            bids: &bidding.bids,
            states: &bidding.states,
            is_used: &bidding.is_used,
            next_bids: &bidding.next_bids,
            is_any_open,
        };
        self.award_hits.launch(cx, grid, args)?;

        std::mem::swap(&mut bidding.bids, &mut bidding.next_bids);
        Ok(())
    }
}
