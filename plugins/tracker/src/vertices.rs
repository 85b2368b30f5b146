//! Each frame's primary vertices, in the order of frames and then of z.
//!
//! A vertex is a peak in the density of the tracks' z0. Each peak is found at one track, so the
//! spans that describe peaks have an entry for every track.

use septum_primitives::{Scan, Sort, Sorted};
use septum_sdk::{Context, Grid, Input, Length, Output, Result, Setup, Span, Stage};

use crate::frames::FrameColumns;
use crate::kernels::{
    ClaimTracks, ClaimTracksArgs, FindPeaks, FindPeaksArgs, KeyTracks, KeyTracksArgs, ListVertices,
    ListVerticesArgs, OrderTracks, OrderTracksArgs, SettlePeaks, SettlePeaksArgs, SumFits,
    SumFitsArgs, Z_BITS,
};
use crate::list::column_pair;
use crate::settings::Settings;

pub(crate) struct Vertices {
    z0: Input<f32>,
    z0_error: Input<f32>,
    frame_number: Input<u32>,
    frames: FrameColumns,
    outputs: Outputs,
    key_tracks: KeyTracks,
    order_tracks: OrderTracks,
    sum_fits: SumFits,
    find_peaks: FindPeaks,
    claim_tracks: ClaimTracks,
    settle_peaks: SettlePeaks,
    list_vertices: ListVertices,
    sort: Sort<u64>,
    scan: Scan<u32>,
}

struct Outputs {
    vertex_of_track: Output<i32>,
    z: Output<f32>,
    /// Zeros, which put the vertices on the beam line in a plot.
    r: Output<f32>,
    track_count: Output<u32>,
}

/// The tracks, in the order of frames and then of z0.
struct SortedTracks<'a> {
    order: Sorted<'a, u64>,
    z0: Span<'a, f32>,
    errors: Span<'a, f32>,
}

/// Each span is in the order of the sorted tracks.
struct Peaks<'a> {
    /// The density at the track's z0.
    densities: Span<'a, f32>,
    /// The position of the track's peak, or NaN if it is not one.
    z: Span<'a, f32>,
    /// The peak that the track belongs to.
    owners: Span<'a, u32>,
    /// How many tracks belong to the peak.
    sizes: Span<'a, u32>,
    /// Whether the peak is a vertex, and after the scan its number. One more entry gets the total.
    vertex_numbers: Span<'a, u32>,
}

impl<'a> Peaks<'a> {
    fn allocate(cx: Context<'a>, track_count: Length<'_>) -> Result<Self> {
        let [densities, z] = column_pair(cx, "peaks", track_count)?;
        let [owners, sizes] = column_pair(cx, "owners", track_count)?;
        Ok(Self {
            densities,
            z,
            owners,
            sizes,
            vertex_numbers: cx.filled("vertex numbers", track_count.capacity() + 1, 0)?,
        })
    }
}

impl Stage for Vertices {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let z0 = setup.finite_input("z0")?;
        let z0_error = setup.finite_input("fits.z0_error")?;
        let frame_number = setup.input("fits.frame")?;
        let frames = FrameColumns::new(setup, "vertices")?;
        let outputs = Outputs {
            vertex_of_track: setup.output("vertex")?,
            z: setup.output_in("vertices", "z")?,
            r: setup.output_in("vertex_marks", "r")?,
            track_count: setup.output_in("vertices", "tracks")?,
        };

        let constants = Settings::new(setup)?.constants;
        setup.replayable();
        Ok(Self {
            z0,
            z0_error,
            frame_number,
            frames,
            outputs,
            key_tracks: KeyTracks::with_constants(setup, &constants)?,
            order_tracks: OrderTracks::with_constants(setup, &constants)?,
            sum_fits: SumFits::with_constants(setup, &constants)?,
            find_peaks: FindPeaks::with_constants(setup, &constants)?,
            claim_tracks: ClaimTracks::with_constants(setup, &constants)?,
            settle_peaks: SettlePeaks::with_constants(setup, &constants)?,
            list_vertices: ListVertices::with_constants(setup, &constants)?,
            sort: Sort::new(setup)?,
            scan: Scan::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let count = cx.rows();
        let track_z0 = cx.input(self.z0)?;
        let track_errors = cx.input(self.z0_error)?;
        let frames = self.frames.values(cx)?;
        let events = self.frames.events(cx)?;

        let keys = self.track_keys(cx, &track_z0)?;
        let key_bits = Z_BITS as u32 + frames.len().next_power_of_two().ilog2();
        let order = self.sort.by_low_bits(cx, &keys, key_bits)?;
        let [z0, errors] = column_pair(cx, "sorted z0", cx.length())?;
        let tracks = SortedTracks { order, z0, errors };
        let peaks = Peaks::allocate(cx, cx.length())?;

        let args = OrderTracksArgs {
            order: &tracks.order.rows,
            z0: &track_z0,
            errors: &track_errors,
            sorted_z0: &tracks.z0,
            sorted_errors: &tracks.errors,
        };
        self.order_tracks.launch(cx, Grid::items(count), args)?;

        self.locate_peaks(cx, &tracks, &peaks)?;
        self.assign_tracks(cx, &tracks, &peaks)?;
        self.write_vertices(cx, &tracks, &peaks, &frames, &events)
    }
}

impl Vertices {
    /// Each track's sort key: its frame, and then its z0.
    fn track_keys<'a>(&self, cx: Context<'a>, z0: &Span<'_, f32>) -> Result<Span<'a, u64>> {
        let keys = cx.scratch("track keys", cx.length())?;
        let args = KeyTracksArgs {
            frame: &cx.input(self.frame_number)?,
            z0,
            keys: &keys,
        };
        self.key_tracks.launch(cx, Grid::items(cx.rows()), args)?;
        Ok(keys)
    }

    /// Finds the density at each track, and its local maxima.
    fn locate_peaks(
        &self,
        cx: Context<'_>,
        tracks: &SortedTracks<'_>,
        peaks: &Peaks<'_>,
    ) -> Result<()> {
        let grid = Grid::items(cx.rows());
        let args = SumFitsArgs {
            keys: &tracks.order.keys,
            z0: &tracks.z0,
            errors: &tracks.errors,
            densities: &peaks.densities,
        };
        self.sum_fits.launch(cx, grid, args)?;

        let args = FindPeaksArgs {
            keys: &tracks.order.keys,
            z0: &tracks.z0,
            errors: &tracks.errors,
            densities: &peaks.densities,
            peaks: &peaks.z,
        };
        self.find_peaks.launch(cx, grid, args)
    }

    /// Gives each track to a peak, and numbers the peaks that have enough tracks to be vertices.
    fn assign_tracks(
        &self,
        cx: Context<'_>,
        tracks: &SortedTracks<'_>,
        peaks: &Peaks<'_>,
    ) -> Result<()> {
        let count = cx.rows();
        let args = ClaimTracksArgs {
            keys: &tracks.order.keys,
            z0: &tracks.z0,
            errors: &tracks.errors,
            densities: &peaks.densities,
            peaks: &peaks.z,
            owners: &peaks.owners,
        };
        self.claim_tracks.launch(cx, Grid::items(count), args)?;

        let args = SettlePeaksArgs {
            keys: &tracks.order.keys,
            z0: &tracks.z0,
            errors: &tracks.errors,
            owners: &peaks.owners,
            peaks: &peaks.z,
            sizes: &peaks.sizes,
            is_kept: &peaks.vertex_numbers,
        };
        self.settle_peaks.launch(cx, Grid::items(count), args)?;

        self.scan.exclusive(cx, &peaks.vertex_numbers)
    }

    fn write_vertices(
        &self,
        cx: Context<'_>,
        tracks: &SortedTracks<'_>,
        peaks: &Peaks<'_>,
        frames: &Span<'_, i64>,
        events: &Span<'_, i64>,
    ) -> Result<()> {
        let count = cx.rows();
        let total = peaks.vertex_numbers.slice(count..count + 1)?;
        let vertex_count = cx.bounded_length(&total, count)?;
        let event_count = if self.frames.has_events() {
            vertex_count
        } else {
            0.into()
        };

        let vertex_of_track = cx.scratch("vertex", cx.length())?;
        let vertex_frames = cx.scratch("vertices", vertex_count)?;
        let track_counts = cx.scratch("vertices", vertex_count)?;
        let [z, r] = column_pair(cx, "vertices", vertex_count)?;
        let vertex_events = cx.scratch("vertices", event_count)?;

        let args = ListVerticesArgs {
            keys: &tracks.order.keys,
            order: &tracks.order.rows,
            owners: &peaks.owners,
            peaks: &peaks.z,
            sizes: &peaks.sizes,
            numbers: &peaks.vertex_numbers,
            frames,
            events,
            track_vertices: &vertex_of_track,
            vertex_frames: &vertex_frames,
            vertex_events: &vertex_events,
            zs: &z,
            radii: &r,
            counts: &track_counts,
        };
        self.list_vertices.launch(cx, Grid::items(count), args)?;

        cx.output(self.outputs.vertex_of_track, &vertex_of_track)?;
        self.frames.write(cx, &vertex_frames, &vertex_events)?;
        cx.output(self.outputs.z, &z)?;
        cx.output(self.outputs.r, &r)?;
        cx.output(self.outputs.track_count, &track_counts)
    }
}
