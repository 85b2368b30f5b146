//! Fits the chosen roads, which makes them tracks, and fits the beam's position to those.

use septum_sdk::{Context, Grid, Input, Length, Output, Result, Setup, Span, Stage};

use crate::error::InputError;
use crate::frames::FrameColumns;
use crate::hit_ids::HitIds;
use crate::indexed::{IndexInputs, Indexed, small_table};
use crate::kernels::{
    BEAM_COLUMNS, DIRECTION_COLUMNS, FitBeam, FitBeamArgs, FitTracks, FitTracksArgs, FittedTrack,
    PARAMETER_COLUMNS, PARAMETERS, WriteIds, WriteIdsArgs, WriteParameters, WriteParametersArgs,
};
use crate::packed::Packed;
use crate::settings::Settings;

/// The track of a hit that is on none.
const NO_TRACK: i32 = -1;

/// In the order of the Kalman filter's parameters.
const PARAMETER_NAMES: [&str; PARAMETERS as usize] = ["d0", "z0", "phi", "eta", "q_over_pt"];
/// The columns of the table `fits` that have a track's direction.
pub(crate) const DIRECTION_NAMES: [&str; DIRECTION_COLUMNS as usize] =
    ["cos_phi", "sin_phi", "slope"];
/// In the order in which `fit_beam` writes them.
const BEAM_NAMES: [&str; BEAM_COLUMNS as usize] = ["x", "y", "x_error", "y_error"];

pub(crate) struct Fit {
    settings: Settings,
    inputs: Inputs,
    outputs: Outputs,
    fit_tracks: FitTracks,
    fit_beam: FitBeam,
    write_parameters: WriteParameters,
    write_ids: WriteIds,
}

struct Inputs {
    index: IndexInputs,
    centre: [Input<f32>; 2],
    chosen_road: Input<u32>,
    road_hits: Vec<Input<u32>>,
    road_curvature: Input<f32>,
    road_curvature_error: Input<f32>,
}

struct Outputs {
    hit_ids: HitIds,
    frames: FrameColumns,
    /// In the order in which `write_parameters` writes them.
    parameters: Vec<Output<f32>>,
    charge: Output<i8>,
    chi2: Output<f32>,
    ndf: Output<u8>,
    /// A track's row in the table `frames`.
    frame_number: Output<u32>,
    directions: [Output<f32>; DIRECTION_NAMES.len()],
    track_of_hit: Output<i32>,
    beam: [Output<f32>; BEAM_NAMES.len()],
}

/// The roads to fit.
struct ChosenRoads<'a> {
    /// Their rows in the table `roads`.
    rows: Span<'a, u32>,
    /// The hit columns of that whole table.
    hits: Span<'a, u32>,
}

/// The memory of the tables `tracks` and `beam`.
struct Columns<'a> {
    /// A whole column for each layer, then the frames, and then any events.
    ids: Span<'a, i64>,
    beam: Span<'a, f32>,
    chi2s: Span<'a, f32>,
    /// One whole column after another.
    parameters: Span<'a, f32>,
    charges: Span<'a, i8>,
    ndfs: Span<'a, u8>,
}

impl<'a> Columns<'a> {
    fn allocate(cx: Context<'a>, id_columns: usize, tracks: Length<'_>) -> Result<Self> {
        let ids = id_columns * tracks.capacity();
        let parameters = PARAMETER_COLUMNS as usize * tracks.capacity();
        let words = BEAM_NAMES.len() + tracks.capacity() + parameters;
        let size_bytes = ids * size_of::<i64>() + words * size_of::<f32>() + 2 * tracks.capacity();

        let mut packed = Packed::new(cx, "tracks", size_bytes)?;
        Ok(Self {
            ids: packed.take(ids)?,
            beam: packed.take(BEAM_NAMES.len())?,
            chi2s: packed.take(tracks)?,
            parameters: packed.take(parameters)?,
            charges: packed.take(tracks)?,
            ndfs: packed.take(tracks)?,
        })
    }
}

impl Outputs {
    /// It promises the columns of `tracks` in their order.
    fn new(setup: &mut Setup<'_>, settings: &Settings) -> Result<Self> {
        let hit_ids = HitIds::new(setup, settings)?;
        let frames = FrameColumns::new(setup, "tracks")?;
        let pt = setup.output_in("tracks", "pt")?;
        let charge = setup.output_in("tracks", "charge")?;
        let [phi, eta, z0, chi2] = setup.outputs("tracks", ["phi", "eta", "z0", "chi2"])?;
        let ndf = setup.output_in("tracks", "ndf")?;
        let [d0, q_over_pt] = setup.outputs("tracks", ["d0", "q_over_pt"])?;

        let mut parameters = vec![d0, z0, phi, eta, q_over_pt, pt];
        for name in PARAMETER_NAMES {
            parameters.push(setup.output_in("tracks", &format!("{name}_error"))?);
        }
        for (row, second) in PARAMETER_NAMES.iter().enumerate() {
            for first in &PARAMETER_NAMES[..row] {
                parameters.push(setup.output_in("tracks", &format!("cov_{first}_{second}"))?);
            }
        }

        Ok(Self {
            hit_ids,
            frames,
            parameters,
            charge,
            chi2,
            ndf,
            frame_number: setup.output_in("fits", "frame")?,
            directions: setup.outputs("fits", DIRECTION_NAMES)?,
            track_of_hit: setup.output("track")?,
            beam: setup.outputs("beam", BEAM_NAMES)?,
        })
    }
}

impl Stage for Fit {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        setup.replayable();
        let inputs = Inputs {
            index: IndexInputs::new(setup, &settings)?,
            centre: setup.inputs("centre", ["x", "y"])?,
            chosen_road: setup.input("chosen.road")?,
            road_hits: settings.road_hits(setup)?,
            road_curvature: setup.input("roads.curvature")?,
            road_curvature_error: setup.input("roads.curvature_error")?,
        };

        let constants = &settings.constants;
        Ok(Self {
            inputs,
            outputs: Outputs::new(setup, &settings)?,
            fit_tracks: FitTracks::with_constants(setup, constants)?,
            fit_beam: FitBeam::with_constants(setup, constants)?,
            write_parameters: WriteParameters::with_constants(setup, constants)?,
            write_ids: WriteIds::with_constants(setup, constants)?,
            settings,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let indexed = self.inputs.index.get(cx)?;
        let centre = small_table(cx, &self.inputs.centre, 1)?;
        let roads = ChosenRoads {
            rows: cx.input(self.inputs.chosen_road)?,
            hits: cx.input_columns(&self.inputs.road_hits)?,
        };

        let frame_columns = 1 + usize::from(self.outputs.frames.has_events());
        let id_columns = self.settings.layers + frame_columns;
        let columns = Columns::allocate(cx, id_columns, roads.rows.length())?;

        let fitted = self.fit_tracks(cx, &indexed, &roads, &columns)?;
        self.fit_beam(cx, &fitted, &centre, &columns)?;
        self.write_parameters(cx, &fitted, &centre, &columns)?;
        self.write_ids(cx, &indexed, &roads, &columns)
    }
}

impl Fit {
    fn fit_tracks<'a>(
        &self,
        cx: Context<'a>,
        indexed: &Indexed<'_>,
        roads: &ChosenRoads<'_>,
        columns: &Columns<'_>,
    ) -> Result<Span<'a, FittedTrack>> {
        let fitted = cx.scratch("fitted tracks", roads.rows.length())?;
        let args = FitTracksArgs {
            chosen: &roads.rows,
            hits: &roads.hits,
            curvatures: &cx.input(self.inputs.road_curvature)?,
            curvature_errors: &cx.input(self.inputs.road_curvature_error)?,
            x: &indexed.hits.x,
            y: &indexed.hits.y,
            z: &indexed.hits.z,
            layer_table: &indexed.geometry.layers,
            fitted: &fitted,
            chi2s: &columns.chi2s,
        };
        self.fit_tracks
            .launch(cx, Grid::items(fitted.len()), args)?;
        cx.output(self.outputs.chi2, &columns.chi2s)?;
        Ok(fitted)
    }

    fn fit_beam(
        &self,
        cx: Context<'_>,
        fitted: &Span<'_, FittedTrack>,
        centre: &Span<'_, f32>,
        columns: &Columns<'_>,
    ) -> Result<()> {
        let is_missed = cx.scratch("is missed", 1)?;
        let args = FitBeamArgs {
            fitted,
            centre,
            is_x_sought: self.settings.beam_x.is_none().into(),
            is_y_sought: self.settings.beam_y.is_none().into(),
            beam: &columns.beam,
            is_missed: &is_missed,
        };
        self.fit_beam.launch(cx, Grid::blocks(1), args)?;

        if cx.expect_zeros(&is_missed)?[0] != 0 {
            let position = columns.beam.read()?;
            let error = InputError::BeamMissed {
                x: position[0],
                y: position[1],
            };
            return Err(error.into());
        }
        cx.output_columns(&self.outputs.beam, &columns.beam)
    }

    fn write_parameters(
        &self,
        cx: Context<'_>,
        fitted: &Span<'_, FittedTrack>,
        centre: &Span<'_, f32>,
        columns: &Columns<'_>,
    ) -> Result<()> {
        let directions = cx.scratch("fits", DIRECTION_NAMES.len() * fitted.len())?;
        let args = WriteParametersArgs {
            fitted,
            centre,
            beam: &columns.beam,
            table: &columns.parameters,
            charges: &columns.charges,
            directions: &directions,
        };
        self.write_parameters
            .launch(cx, Grid::items(fitted.len()), args)?;

        let outputs = &self.outputs;
        cx.output_columns_of(&outputs.parameters, &columns.parameters, fitted.length())?;
        cx.output_columns_of(&outputs.directions, &directions, fitted.length())?;
        cx.output(outputs.charge, &columns.charges)
    }

    fn write_ids(
        &self,
        cx: Context<'_>,
        indexed: &Indexed<'_>,
        roads: &ChosenRoads<'_>,
        columns: &Columns<'_>,
    ) -> Result<()> {
        let outputs = &self.outputs;
        let length = roads.rows.length();
        let count = length.capacity();
        let frame_numbers = cx.scratch("fits", length)?;
        let track_of_hit = cx.filled("track", cx.length(), NO_TRACK)?;
        let args = WriteIdsArgs {
            chosen: &roads.rows,
            hits: &roads.hits,
            frame: &indexed.hits.frame,
            rows: &indexed.hits.row,
            hit_ids: &outputs.hit_ids.values(cx)?,
            frames: &indexed.frames,
            events: &outputs.frames.events(cx)?,
            ids: &columns.ids,
            track_frames: &frame_numbers,
            ndfs: &columns.ndfs,
            hit_tracks: &track_of_hit,
            id_stride: count as u32,
        };
        self.write_ids.launch(cx, Grid::items(count), args)?;

        let layers = self.settings.layers;
        let column = |index: usize| columns.ids.slice_at(index * count, length);
        for layer in 0..layers {
            outputs.hit_ids.write(cx, layer, &column(layer)?)?;
        }
        let events = column(layers + usize::from(outputs.frames.has_events()))?;
        outputs.frames.write(cx, &column(layers)?, &events)?;
        cx.output(outputs.ndf, &columns.ndfs)?;
        cx.output(outputs.frame_number, &frame_numbers)?;
        cx.output(outputs.track_of_hit, &track_of_hit)
    }
}
