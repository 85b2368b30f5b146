//! Rescores the roads that have only three hits: the host's side of `kernels/triplets.h`.

use septum_sdk::{Context, Grid, Result, Setup, Span};

use crate::indexed::Indexed;
use crate::kernels::{
    CELL_COLUMNS, CountOrigins, CountOriginsArgs, RescoreTriplets, RescoreTripletsArgs,
};
use crate::settings::Settings;

pub(crate) struct Triplets {
    count_origins: CountOrigins,
    rescore_triplets: RescoreTriplets,
}

/// The columns of the table `roads` that a new score depends on.
pub(crate) struct ScoredRoads<'a> {
    /// One whole column after another.
    pub hits: Span<'a, u32>,
    pub curvatures: Span<'a, f32>,
    pub scores: Span<'a, f32>,
}

impl Triplets {
    /// It is `None` unless there can be both triplets and longer roads.
    pub fn new(setup: &mut Setup<'_>, settings: &Settings) -> Result<Option<Self>> {
        let min_hits = settings.layers - settings.max_holes;
        if settings.max_holes == 0 || min_hits != CELL_COLUMNS as usize {
            return Ok(None);
        }
        Ok(Some(Self {
            count_origins: CountOrigins::with_constants(setup, &settings.constants)?,
            rescore_triplets: RescoreTriplets::with_constants(setup, &settings.constants)?,
        }))
    }

    /// The new score of each road.
    pub fn rescore<'a>(
        &self,
        cx: Context<'a>,
        indexed: &Indexed<'_>,
        roads: &ScoredRoads<'_>,
    ) -> Result<Span<'a, f32>> {
        let hits = &indexed.hits;
        let grid = Grid::items(roads.scores.len());
        let histograms = cx.filled("origins", hits.x.len(), 0)?;
        let totals = cx.filled("origins", indexed.frames.len(), 0)?;
        let args = CountOriginsArgs {
            hits: &roads.hits,
            curvatures: &roads.curvatures,
            scores: &roads.scores,
            x: &hits.x,
            y: &hits.y,
            z: &hits.z,
            frame: &hits.frame,
            bins: &hits.bins,
            frames: &indexed.frames,
            histograms: &histograms,
            totals: &totals,
        };
        self.count_origins.launch(cx, grid, args)?;

        let new_scores = cx.scratch("roads", roads.scores.length())?;
        let args = RescoreTripletsArgs {
            hits: &roads.hits,
            curvatures: &roads.curvatures,
            scores: &roads.scores,
            x: &hits.x,
            y: &hits.y,
            z: &hits.z,
            frame: &hits.frame,
            bins: &hits.bins,
            frames: &indexed.frames,
            layer_table: &indexed.geometry.layers,
            histograms: &histograms,
            totals: &totals,
            new_scores: &new_scores,
        };
        self.rescore_triplets.launch(cx, grid, args)?;
        Ok(new_scores)
    }
}
