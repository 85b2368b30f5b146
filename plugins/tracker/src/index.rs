//! The first stage: checks the hits, finds the beam, and orders the hits around it.

use septum_sdk::{Context, Grid, Input, Output, Result, Setup, Span, Stage};

use crate::beam_search::BeamSearch;
use crate::error::{InputError, ParameterError};
use crate::frames::Frames;
use crate::hit_ids;
use crate::kernels::{SetCentre, SetCentreArgs};
use crate::layers::{Geometry, LAYER_NAMES, Layers, SEED_NAMES};
use crate::ordering::{OrderedHits, Ordering, Positions};
use crate::settings::{Settings, column_parameter};

/// Some spans have eight values for each hit.
const MAX_HITS: usize = 200_000_000;

pub(crate) struct Index {
    settings: Settings,
    coordinates: [Input<f32>; 3],
    frames: Frames,
    layers: Layers,
    ordering: Ordering,
    beam_search: Option<BeamSearch>,
    set_centre: SetCentre,
    outputs: Outputs,
}

struct Outputs {
    /// The radius of each row of the input.
    r: Output<f32>,
    /// The input's coordinates under fixed names, for plots.
    marks: [Output<f32>; 3],
    hit_places: [Output<f32>; 4],
    hit_numbers: [Output<u32>; 3],
    bin_offset: Output<u32>,
    layers: [Output<f32>; LAYER_NAMES.len()],
    seeds: [Output<f32>; SEED_NAMES.len()],
    centre: [Output<f32>; 2],
}

impl Stage for Index {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        let coordinates = coordinate_columns(setup)?;
        let layers = Layers::new(setup, &settings)?;
        let frames = Frames::new(setup, &settings)?;
        setup.replayable();

        let ids = hit_ids::column(setup)?.unwrap_or_else(|| "the row numbers".to_owned());
        setup.note(&format!("frames {}; hit ids {ids}", frames.describe()));

        let outputs = Outputs {
            r: setup.output("r")?,
            marks: setup.outputs("hit_marks", ["x", "y", "z"])?,
            hit_places: setup.outputs("hits", ["x", "y", "z", "r"])?,
            hit_numbers: setup.outputs("hits", ["layer", "frame", "row"])?,
            bin_offset: setup.output_in("bins", "offset")?,
            layers: setup.outputs("layers", LAYER_NAMES)?,
            seeds: setup.outputs("seeds", SEED_NAMES)?,
            centre: setup.outputs("centre", ["x", "y"])?,
        };
        Ok(Self {
            coordinates,
            frames,
            layers,
            ordering: Ordering::new(setup, &settings)?,
            beam_search: BeamSearch::new(setup, &settings)?,
            set_centre: SetCentre::with_constants(setup, &settings.constants)?,
            outputs,
            settings,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        if cx.rows() > MAX_HITS {
            let error = InputError::TooManyHits {
                max_hits: MAX_HITS,
                hits: cx.rows(),
            };
            return Err(error.into());
        }

        let settings = &self.settings;
        let [x, y, z] = cx.inputs(self.coordinates)?;
        let positions = Positions { x, y, z };
        let frames = self.frames.number(cx)?;
        let given_centre = self.given_centre(cx)?;
        let barrel = self
            .layers
            .measure(cx, settings, &positions, given_centre)?;
        let unordered = self
            .ordering
            .prepare(cx, &positions, &barrel.hit_layers, &frames)?;

        // The search needs the hits in order too, so they are ordered before it and after it.
        let mut hits = self.ordering.around(cx, &unordered, &barrel.centre)?;
        let layers = self
            .layers
            .describe_layers(cx, settings, &barrel, &barrel.centre)?;
        let seeds = self.layers.describe_seeds(cx, settings, &layers)?;
        let mut geometry = Geometry { layers, seeds };
        if let Some(search) = &self.beam_search {
            let beam = search.run(cx, &hits, &frames, &geometry, &barrel.centre)?;
            hits = self.ordering.around(cx, &unordered, &beam)?;
            geometry.layers = self.layers.describe_layers(cx, settings, &barrel, &beam)?;
            cx.output_columns(&self.outputs.centre, &beam)?;
        } else {
            cx.output_columns(&self.outputs.centre, &barrel.centre)?;
        }

        cx.output(self.outputs.r, &barrel.hit_radii)?;
        cx.output_columns(&self.outputs.layers, &geometry.layers)?;
        cx.output_columns(&self.outputs.seeds, &geometry.seeds)?;
        self.outputs.write_hits(cx, &positions, &hits)
    }
}

impl Index {
    /// The beam's x and y as far as the parameters give them, and otherwise 0.
    fn given_centre<'a>(&self, cx: Context<'a>) -> Result<Span<'a, f32>> {
        let centre = cx.scratch("centre", 2)?;
        let args = SetCentreArgs {
            x: self.settings.beam_x.unwrap_or(0.0),
            y: self.settings.beam_y.unwrap_or(0.0),
            centre: &centre,
        };
        self.set_centre.launch(cx, Grid::items(1), args)?;
        Ok(centre)
    }
}

impl Outputs {
    fn write_hits(
        &self,
        cx: Context<'_>,
        positions: &Positions<'_>,
        hits: &OrderedHits<'_>,
    ) -> Result<()> {
        let marks = [&positions.x, &positions.y, &positions.z];
        for (output, values) in self.marks.into_iter().zip(marks) {
            cx.output(output, values)?;
        }
        let places = [&hits.x, &hits.y, &hits.z, &hits.r];
        for (output, values) in self.hit_places.into_iter().zip(places) {
            cx.output(output, values)?;
        }
        let numbers = [&hits.layer, &hits.frame, &hits.row];
        for (output, values) in self.hit_numbers.into_iter().zip(numbers) {
            cx.output(output, values)?;
        }
        cx.output(self.bin_offset, &hits.bins)
    }
}

/// Asks for the columns that the parameter `coords` names.
fn coordinate_columns(setup: &mut Setup<'_>) -> Result<[Input<f32>; 3]> {
    let names = column_parameter(setup, "coords", &["x", "y", "z"])?;
    let [x, y, z] = names.as_slice() else {
        let error = ParameterError::ColumnCount {
            parameter: "coords",
            expected: "the three columns of x, y and z",
            given: names.len(),
        };
        return Err(error.into());
    };
    Ok([
        setup.finite_input(x)?,
        setup.finite_input(y)?,
        setup.finite_input(z)?,
    ])
}
