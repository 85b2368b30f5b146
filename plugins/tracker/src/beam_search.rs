//! Finds the beam before any track is known: the host's side of `beam_image.h` and `beam_search.h`.

use septum_sdk::{Context, Grid, Result, Setup, Span};

use crate::error::InputError;
use crate::frames::FrameNumbers;
use crate::kernels::{
    DrawTriplets, DrawTripletsArgs, FindBeam, FindBeamArgs, IMAGE_PIXELS, MAX_BEAM_OFFSET_MM,
    MAX_SEARCH_SLICES, SAMPLE_HITS, SUMMARY_WORDS, SummariseImage, SummariseImageArgs,
};
use crate::layers::Geometry;
use crate::ordering::OrderedHits;
use crate::settings::Settings;

pub(crate) struct BeamSearch {
    is_x_sought: bool,
    is_y_sought: bool,
    pt_min: f32,
    draw_triplets: DrawTriplets,
    summarise_image: SummariseImage,
    find_beam: FindBeam,
}

impl BeamSearch {
    /// It is `None` if the parameters give the beam's position.
    pub fn new(setup: &mut Setup<'_>, settings: &Settings) -> Result<Option<Self>> {
        if settings.beam_x.is_some() && settings.beam_y.is_some() {
            return Ok(None);
        }
        Ok(Some(Self {
            is_x_sought: settings.beam_x.is_none(),
            is_y_sought: settings.beam_y.is_none(),
            pt_min: settings.pt_min,
            draw_triplets: DrawTriplets::with_constants(setup, &settings.constants)?,
            summarise_image: SummariseImage::with_constants(setup, &settings.constants)?,
            find_beam: FindBeam::with_constants(setup, &settings.constants)?,
        }))
    }

    /// The beam's x and y. `hits` and `geometry` are around `old_centre`.
    pub fn run<'a>(
        &self,
        cx: Context<'a>,
        hits: &OrderedHits<'_>,
        frames: &FrameNumbers<'_>,
        geometry: &Geometry<'_>,
        old_centre: &Span<'_, f32>,
    ) -> Result<Span<'a, f32>> {
        // The summary and the image share one fill.
        let summary_words = SUMMARY_WORDS as usize;
        let zeros = cx.filled(
            "beam image",
            summary_words + IMAGE_PIXELS as usize / 2,
            0_u64,
        )?;
        let summary = zeros.slice(0..summary_words)?;
        let image = zeros.slice(summary_words..zeros.len())?.cast::<u32>()?;
        let args = DrawTripletsArgs {
            x: &hits.x,
            y: &hits.y,
            z: &hits.z,
            r: &hits.r,
            bins: &hits.bins,
            frames: &frames.starts,
            layer_table: &geometry.layers,
            seeds: &geometry.seeds,
            pt_min: self.pt_min,
            image: &image,
        };
        // A bin has one or two hits.
        let grid = Grid::items((SAMPLE_HITS / 2 * MAX_SEARCH_SLICES) as usize);
        self.draw_triplets.launch(cx, grid, args)?;

        let args = SummariseImageArgs {
            image: &image,
            summary: &summary,
        };
        self.summarise_image
            .launch(cx, Grid::items(image.len()), args)?;

        let centre = cx.scratch("centre", 2)?;
        let is_too_far = cx.scratch("is too far", 1)?;
        let args = FindBeamArgs {
            image: &image,
            summary: &summary,
            x: &hits.x,
            y: &hits.y,
            layer: &hits.layer,
            bins: &hits.bins,
            frames: &frames.starts,
            seeds: &geometry.seeds,
            old_centre,
            is_x_sought: self.is_x_sought.into(),
            is_y_sought: self.is_y_sought.into(),
            centre: &centre,
            is_too_far: &is_too_far,
        };
        self.find_beam.launch(cx, Grid::items(1), args)?;

        if cx.expect_zeros(&is_too_far)?[0] != 0 {
            let position = centre.read()?;
            let error = InputError::BeamTooFar {
                x: position[0],
                y: position[1],
                max_offset: MAX_BEAM_OFFSET_MM,
            };
            return Err(error.into());
        }
        Ok(centre)
    }
}
