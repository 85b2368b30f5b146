//! Fits the chosen roads, which makes them tracks.

use septum_sdk::{
    Context, Grid, Input, Key, KeyOutput, Length, Output, Result, Setup, Span, Stage,
};

use crate::frames::FrameColumns;
use crate::kernels::{FitTracks, FitTracksArgs, TRACK_VALUE_COLUMNS};
use crate::settings::Settings;

/// The track of a hit that is on none.
const NO_TRACK: i32 = -1;

pub(crate) struct Fit {
    inputs: Inputs,
    hit_ids: HitIds,
    frames: FrameColumns,
    /// In the order in which `fit_tracks` writes them.
    values: [Output<f32>; TRACK_VALUE_COLUMNS as usize],
    charge: Output<i8>,
    /// A track's row in the table `frames`.
    frame_number: Output<u32>,
    track_of_hit: Output<i32>,
    fit_tracks: FitTracks,
}

struct Inputs {
    road_hits: Vec<Input<u32>>,
    chosen_road: Input<u32>,
    hit_frame: Input<u32>,
    hit_row: Input<u32>,
    road_chi2: Input<f32>,
    x: Input<f32>,
    y: Input<f32>,
    z: Input<f32>,
    r: Input<f32>,
}

impl Stage for Fit {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        setup.replayable();

        // This is the order of the columns in the table `tracks`.
        let hit_ids = HitIds::new(setup, &settings)?;
        let frames = FrameColumns::new(setup, "tracks")?;
        let pt = setup.output_in("tracks", "pt")?;
        let charge = setup.output_in("tracks", "charge")?;
        let phi = setup.output_in("tracks", "phi")?;
        let eta = setup.output_in("tracks", "eta")?;
        let z0 = setup.output_in("tracks", "z0")?;
        let chi2 = setup.output_in("tracks", "chi2")?;

        let inputs = Inputs {
            road_hits: settings.road_hits(setup)?,
            chosen_road: setup.input("chosen.road")?,
            hit_frame: setup.input("hits.frame")?,
            hit_row: setup.input("hits.row")?,
            road_chi2: setup.input("roads.chi2")?,
            x: setup.input("hits.x")?,
            y: setup.input("hits.y")?,
            z: setup.input("hits.z")?,
            r: setup.input("hits.r")?,
        };
        let z0_error = setup.output_in("fits", "z0_error")?;
        Ok(Self {
            inputs,
            hit_ids,
            frames,
            values: [pt, phi, eta, z0, chi2, z0_error],
            charge,
            frame_number: setup.output_in("fits", "frame")?,
            track_of_hit: setup.output("track")?,
            fit_tracks: FitTracks::with_constants(setup, &settings.constants)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let chosen = cx.input(self.inputs.chosen_road)?;
        let hit_frame = cx.input(self.inputs.hit_frame)?;
        let hit_row = cx.input(self.inputs.hit_row)?;
        let road_chi2 = cx.input(self.inputs.road_chi2)?;
        let x = cx.input(self.inputs.x)?;
        let y = cx.input(self.inputs.y)?;
        let z = cx.input(self.inputs.z)?;
        let r = cx.input(self.inputs.r)?;
        let road_hits = cx.input_columns(&self.inputs.road_hits)?;
        let hit_ids = self.hit_ids.values(cx)?;
        let frames = self.frames.values(cx)?;
        let events = self.frames.events(cx)?;

        let count = chosen.len();
        let frame_columns = if self.frames.has_events() { 2 } else { 1 };
        let id_columns = self.inputs.road_hits.len() + frame_columns;
        let ids = cx.scratch("tracks", id_columns * count)?;
        let values = cx.scratch("tracks", self.values.len() * count)?;
        let charges = cx.scratch("tracks", chosen.length())?;
        let frame_numbers = cx.scratch("tracks", chosen.length())?;
        let track_of_hit = cx.filled("track", cx.length(), NO_TRACK)?;

        let args = FitTracksArgs {
            chosen: &chosen,
            hits: &road_hits,
            chi2s: &road_chi2,
            x: &x,
            y: &y,
            z: &z,
            r: &r,
            frame: &hit_frame,
            rows: &hit_row,
            hit_ids: &hit_ids,
            frames: &frames,
            events: &events,
            ids: &ids,
            values: &values,
            charges: &charges,
            track_frames: &frame_numbers,
            hit_tracks: &track_of_hit,
        };
        self.fit_tracks.launch(cx, Grid::items(count), args)?;

        self.write_ids(cx, &ids, chosen.length())?;
        cx.output_columns_of(&self.values, &values, chosen.length())?;
        cx.output(self.charge, &charges)?;
        cx.output(self.frame_number, &frame_numbers)?;
        cx.output(self.track_of_hit, &track_of_hit)
    }
}

impl Fit {
    /// `ids` has a column of `count` hits for each layer, then the frames, and then any events.
    fn write_ids(&self, cx: Context<'_>, ids: &Span<'_, i64>, count: Length<'_>) -> Result<()> {
        let layers = self.inputs.road_hits.len();
        let column = |index: usize| ids.slice_at(index * count.capacity(), count);
        for layer in 0..layers {
            self.hit_ids.write(cx, layer, &column(layer)?)?;
        }

        let events = column(layers + usize::from(self.frames.has_events()))?;
        self.frames.write(cx, &column(layers)?, &events)
    }
}

/// The columns `h0`, `h1`, … that identify a track's hits.
enum HitIds {
    /// By their rows in the input.
    Rows { outputs: Vec<Output<i64>> },
    /// By the input's column `hit_id`.
    Keys { key: Key, outputs: Vec<KeyOutput> },
}

impl HitIds {
    fn new(setup: &mut Setup<'_>, settings: &Settings) -> Result<Self> {
        if !setup.has_column("hit_id") {
            let outputs = settings.hit_outputs(setup, "tracks")?;
            return Ok(Self::Rows { outputs });
        }

        let key = setup.key("hit_id")?;
        let outputs = settings
            .hit_columns()
            .map(|name| setup.key_output_in("tracks", &name, key))
            .collect::<Result<_>>()?;
        Ok(Self::Keys { key, outputs })
    }

    /// By row, or empty for the row numbers.
    fn values<'a>(&self, cx: Context<'a>) -> Result<Span<'a, i64>> {
        match self {
            Self::Rows { .. } => cx.scratch("hit ids", 0),
            Self::Keys { key, .. } => cx.key(*key),
        }
    }

    fn write(&self, cx: Context<'_>, layer: usize, ids: &Span<'_, i64>) -> Result<()> {
        match self {
            Self::Rows { outputs } => cx.output(outputs[layer], ids),
            Self::Keys { outputs, .. } => cx.key_output(outputs[layer], ids),
        }
    }
}
