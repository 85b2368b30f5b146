//! Sums the densities: the host's side of `kernels/density.h`.

use septum_sdk::{Constants, Context, Grid, Result, Setup, Span};

use crate::kernels::{
    BoundWeights, BoundWeightsArgs, MakeTerms, MakeTermsArgs, Search, SumDensities,
    SumDensitiesArgs, SumShapedDensities, SumShapedDensitiesArgs,
};
use crate::points::Points;
use crate::settings::{Falloff, Settings, Shape, max_square};

/// The step of the first pass over the weights. It is a prime, so that it does not line up with a
/// pattern in the rows.
const SAMPLE_STEP: u32 = 61;

/// The weights, and what `bound_weights` and `make_terms` find out about them.
pub(crate) struct Weights<'a> {
    /// By row, or empty if all are 1.
    values: Span<'a, f32>,
    /// A flag: whether any two weights differ.
    differ: Span<'a, u32>,
    /// A flag: whether any fixed-point term is inexact.
    has_rounded: Span<'a, u32>,
    /// By batch, or empty if the values are.
    bounds: Span<'a, u32>,
}

pub(crate) struct Density {
    settings: Settings,
    bound_weights: BoundWeights,
    make_terms: MakeTerms,
    sum_densities: SumDensities,
    sum_shaped_densities: SumShapedDensities,
}

impl Density {
    pub fn new(setup: &mut Setup<'_>, settings: Settings, constants: &Constants) -> Result<Self> {
        Ok(Self {
            settings,
            bound_weights: BoundWeights::with_constants(setup, constants)?,
            make_terms: MakeTerms::with_constants(setup, constants)?,
            sum_densities: SumDensities::with_constants(setup, constants)?,
            sum_shaped_densities: SumShapedDensities::with_constants(setup, constants)?,
        })
    }

    /// Finds the bound on each batch's weights. Both spans are empty or by row.
    pub fn bound_weights<'a>(
        &self,
        cx: Context<'a>,
        values: Span<'a, f32>,
        batches: &Span<'_, u32>,
    ) -> Result<Weights<'a>> {
        // The flags come before the bounds, so that one fill clears all.
        const FLAGS: usize = 2;
        let bound_count = batches.len().max(1).min(values.len());
        let zeros = cx.filled("weight bounds", FLAGS + bound_count, 0_u32)?;
        let weights = Weights {
            values,
            differ: zeros.slice(0..1)?,
            has_rounded: zeros.slice(1..FLAGS)?,
            bounds: zeros.slice(FLAGS..zeros.len())?,
        };

        // A first pass over a sample leaves the full pass almost no atomic writes.
        for step in [SAMPLE_STEP, 1] {
            let grid = Grid::items(weights.values.len() / step as usize);
            let args = BoundWeightsArgs {
                weights: &weights.values,
                batches,
                bounds: &weights.bounds,
                weights_differ: &weights.differ,
                neighbour_weight: self.settings.neighbour_weight,
                step,
            };
            self.bound_weights.launch(cx, grid, args)?;
        }
        Ok(weights)
    }

    /// The densities by position. `search` covers `dc`.
    pub fn sum<'a>(
        &self,
        cx: Context<'a>,
        points: &Points<'_>,
        search: &Span<'_, Search>,
        weights: &Weights<'_>,
    ) -> Result<Span<'a, f32>> {
        match self.settings.falloff {
            None => self.sum_flat(cx, points, search, weights),
            Some(falloff) => self.sum_shaped(cx, points, search, weights, falloff),
        }
    }

    /// A point adds the same term to all its neighbours, so the terms are made once.
    fn sum_flat<'a>(
        &self,
        cx: Context<'a>,
        points: &Points<'_>,
        search: &Span<'_, Search>,
        weights: &Weights<'_>,
    ) -> Result<Span<'a, f32>> {
        let count = cx.rows();
        let densities = cx.scratch("densities", cx.length())?;
        let high_halves = cx.scratch::<i32>("terms", cx.length())?;
        let low_halves = cx.scratch::<i32>("terms", cx.length())?;

        let args = MakeTermsArgs {
            weights: &weights.values,
            bounds: &weights.bounds,
            weights_differ: &weights.differ,
            batches: &points.batches,
            rows: &points.rows,
            neighbour_weight: self.settings.neighbour_weight,
            high_halves: &high_halves,
            low_halves: &low_halves,
            own_weights: &densities,
            has_rounded: &weights.has_rounded,
        };
        self.make_terms.launch(cx, Grid::items(count), args)?;

        let args = SumDensitiesArgs {
            search,
            cell_starts: &points.cell_starts,
            cells: &points.cells,
            rows: &points.rows,
            batches: &points.batches,
            coords: &points.coords,
            weights: &weights.values,
            bounds: &weights.bounds,
            weights_differ: &weights.differ,
            high_halves: &high_halves,
            low_halves: &low_halves,
            has_rounded: &weights.has_rounded,
            neighbour_weight: self.settings.neighbour_weight,
            dc_square: max_square(self.settings.dc),
            densities: &densities,
        };
        // SAFETY: the points were sorted for this grid, so rows, cells and starts are in range.
        // The weights and bounds are empty, or cover every row and batch.
        unsafe { self.sum_densities.launch(cx, Grid::items(count), args) }?;
        Ok(densities)
    }

    /// A term depends on the distance, so each pair of points has its own.
    fn sum_shaped<'a>(
        &self,
        cx: Context<'a>,
        points: &Points<'_>,
        search: &Span<'_, Search>,
        weights: &Weights<'_>,
        falloff: Falloff,
    ) -> Result<Span<'a, f32>> {
        let densities = cx.scratch("densities", cx.length())?;
        let grid = Grid::items(cx.rows());
        let args = SumShapedDensitiesArgs {
            search,
            cell_starts: &points.cell_starts,
            cells: &points.cells,
            rows: &points.rows,
            batches: &points.batches,
            coords: &points.coords,
            bounds: &weights.bounds,
            weights: &weights.values,
            neighbour_weight: self.settings.neighbour_weight,
            dc_square: max_square(self.settings.dc),
            is_gaussian: u32::from(falloff.shape == Shape::Gaussian),
            rate: falloff.rate,
            densities: &densities,
        };
        self.sum_shaped_densities.launch(cx, grid, args)?;
        Ok(densities)
    }
}
