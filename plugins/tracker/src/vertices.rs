//! Each frame's primary vertices, in the order of frames and then of z.

use septum_sdk::{Context, Grid, Input, Output, Result, Setup, Span, Stage};

use crate::fit::DIRECTION_NAMES;
use crate::frames::FrameColumns;
use crate::indexed::small_table;
use crate::kernels::{
    Equations, FitVertices, FitVerticesArgs, VERTEX_COLUMNS, WeighTracks, WeighTracksArgs,
};
use crate::packed::Packed;
use crate::peaks::{PeakFinder, Peaks, SortedTracks, TrackOrigins};
use crate::settings::Settings;

pub(crate) struct Vertices {
    inputs: Inputs,
    frames: FrameColumns,
    vertex_of_track: Output<i32>,
    track_count: Output<u32>,
    /// In the order in which `fit_vertices` writes them.
    values: [Output<f32>; VERTEX_COLUMNS as usize],
    min_tracks: usize,
    peak_finder: PeakFinder,
    weigh_tracks: WeighTracks,
    fit_vertices: FitVertices,
}

struct Inputs {
    z0: Input<f32>,
    z0_error: Input<f32>,
    d0: Input<f32>,
    d0_error: Input<f32>,
    direction: [Input<f32>; DIRECTION_NAMES.len()],
    frame_number: Input<u32>,
    beam: [Input<f32>; 2],
}

impl Stage for Vertices {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        setup.replayable();
        let inputs = Inputs {
            z0: setup.finite_input("z0")?,
            z0_error: setup.finite_input("z0_error")?,
            d0: setup.finite_input("d0")?,
            d0_error: setup.finite_input("d0_error")?,
            direction: setup.inputs("fits", DIRECTION_NAMES)?,
            frame_number: setup.input("fits.frame")?,
            beam: setup.inputs("beam", ["x", "y"])?,
        };

        // This is the order of the columns in the table `vertices`.
        let frames = FrameColumns::new(setup, "vertices")?;
        let z = setup.output_in("vertices", "z")?;
        let track_count = setup.output_in("vertices", "tracks")?;
        let [x, y] = setup.outputs("vertices", ["x", "y"])?;
        let [x_error, y_error, z_error] =
            setup.outputs("vertices", ["x_error", "y_error", "z_error"])?;
        let r = setup.output_in("vertex_marks", "r")?;

        Ok(Self {
            inputs,
            frames,
            vertex_of_track: setup.output("vertex")?,
            track_count,
            values: [x, y, z, x_error, y_error, z_error, r],
            peak_finder: PeakFinder::new(setup, &settings)?,
            min_tracks: settings.vertex_tracks,
            weigh_tracks: WeighTracks::with_constants(setup, &settings.constants)?,
            fit_vertices: FitVertices::with_constants(setup, &settings.constants)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let origins = TrackOrigins {
            z0: cx.input(self.inputs.z0)?,
            z0_error: cx.input(self.inputs.z0_error)?,
            frame_number: cx.input(self.inputs.frame_number)?,
        };
        let max_frames = self.frames.values(cx)?.len();
        let tracks = self.peak_finder.sort_tracks(cx, &origins, max_frames)?;
        let peaks = self.peak_finder.find(cx, &tracks)?;
        let equations = self.weigh(cx, &origins, &tracks, &peaks)?;
        self.fit(cx, &equations, &tracks, &peaks)
    }
}

impl Vertices {
    /// What each of the sorted tracks adds to the fit of its vertex.
    fn weigh<'a>(
        &self,
        cx: Context<'a>,
        origins: &TrackOrigins<'_>,
        tracks: &SortedTracks<'_>,
        peaks: &Peaks<'_>,
    ) -> Result<Span<'a, Equations>> {
        let equations = cx.scratch("vertex equations", cx.length())?;
        let [cos_phi, sin_phi, slope] = cx.inputs(self.inputs.direction)?;
        let args = WeighTracksArgs {
            order: &tracks.order.rows,
            z0: &tracks.z0,
            errors: &tracks.errors,
            owners: &peaks.owners,
            peaks: &peaks.z,
            d0: &cx.input(self.inputs.d0)?,
            cos_phi: &cos_phi,
            sin_phi: &sin_phi,
            slope: &slope,
            d0_error: &cx.input(self.inputs.d0_error)?,
            z0_error: &origins.z0_error,
            equations: &equations,
        };
        self.weigh_tracks.launch(cx, Grid::items(cx.rows()), args)?;
        Ok(equations)
    }

    /// Fits a vertex at each peak that was kept, and writes all outputs.
    fn fit(
        &self,
        cx: Context<'_>,
        equations: &Span<'_, Equations>,
        tracks: &SortedTracks<'_>,
        peaks: &Peaks<'_>,
    ) -> Result<()> {
        let count = cx.rows();
        let total = peaks.vertex_numbers.slice(count..count + 1)?;
        let vertex_count = cx.bounded_length(&total, count / self.min_tracks)?;
        let event_count = if self.frames.has_events() {
            vertex_count
        } else {
            0.into()
        };

        let keys = vertex_count.capacity() + event_count.capacity();
        let values = self.values.len() * vertex_count.capacity();
        let words = count + vertex_count.capacity() + values;
        let size_bytes = keys * size_of::<i64>() + words * size_of::<f32>();
        let mut packed = Packed::new(cx, "vertices", size_bytes)?;
        let vertex_frames = packed.take(vertex_count)?;
        let vertex_events = packed.take(event_count)?;
        let vertex_of_track = packed.take(cx.length())?;
        let track_counts = packed.take(vertex_count)?;
        let table = packed.take(values)?;

        let args = FitVerticesArgs {
            keys: &tracks.order.keys,
            order: &tracks.order.rows,
            z0: &tracks.z0,
            owners: &peaks.owners,
            peaks: &peaks.z,
            equations,
            numbers: &peaks.vertex_numbers,
            beam: &small_table(cx, &self.inputs.beam, 1)?,
            frames: &self.frames.values(cx)?,
            events: &self.frames.events(cx)?,
            track_vertices: &vertex_of_track,
            vertex_frames: &vertex_frames,
            vertex_events: &vertex_events,
            track_counts: &track_counts,
            table: &table,
        };
        self.fit_vertices.launch(cx, Grid::items(count), args)?;

        cx.output(self.vertex_of_track, &vertex_of_track)?;
        self.frames.write(cx, &vertex_frames, &vertex_events)?;
        cx.output(self.track_count, &track_counts)?;
        cx.output_columns_of(&self.values, &table, vertex_count)
    }
}
