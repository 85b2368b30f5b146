//! The peaks in the density of the tracks' z0: the host's side of `kernels/peaks.h`.
//!
//! Each peak is found at one track, so the spans that describe peaks have an entry for every track.

use septum_primitives::{Scan, Sort, Sorted};
use septum_sdk::{Context, Grid, Result, Setup, Span};

use crate::kernels::{
    ClaimTracks, ClaimTracksArgs, FindPeaks, FindPeaksArgs, KeepPeaks, KeepPeaksArgs, KeyTracks,
    KeyTracksArgs, OrderTracks, OrderTracksArgs, SumFits, SumFitsArgs, Z_BITS,
};
use crate::settings::Settings;

pub(crate) struct PeakFinder {
    key_tracks: KeyTracks,
    order_tracks: OrderTracks,
    sum_fits: SumFits,
    find_peaks: FindPeaks,
    claim_tracks: ClaimTracks,
    keep_peaks: KeepPeaks,
    sort: Sort<u64>,
    scan: Scan<u32>,
}

/// The columns that peaks are found from, by track.
pub(crate) struct TrackOrigins<'a> {
    pub z0: Span<'a, f32>,
    pub z0_error: Span<'a, f32>,
    /// The row in the table `frames`.
    pub frame_number: Span<'a, u32>,
}

/// The tracks, in the order of frames and then of z0.
pub(crate) struct SortedTracks<'a> {
    pub order: Sorted<'a, u64>,
    pub z0: Span<'a, f32>,
    pub errors: Span<'a, f32>,
}

/// Each span is in the order of the sorted tracks.
pub(crate) struct Peaks<'a> {
    /// The position of the track's peak, or NaN if it is not one.
    pub z: Span<'a, f32>,
    /// The peak that the track belongs to.
    pub owners: Span<'a, u32>,
    /// How many earlier peaks are vertices. One more entry has the total.
    pub vertex_numbers: Span<'a, u32>,
}

impl PeakFinder {
    pub fn new(setup: &mut Setup<'_>, settings: &Settings) -> Result<Self> {
        let constants = &settings.constants;
        Ok(Self {
            key_tracks: KeyTracks::with_constants(setup, constants)?,
            order_tracks: OrderTracks::with_constants(setup, constants)?,
            sum_fits: SumFits::with_constants(setup, constants)?,
            find_peaks: FindPeaks::with_constants(setup, constants)?,
            claim_tracks: ClaimTracks::with_constants(setup, constants)?,
            keep_peaks: KeepPeaks::with_constants(setup, constants)?,
            sort: Sort::new(setup)?,
            scan: Scan::new(setup)?,
        })
    }

    /// Sorts the tracks, of which there are at most `max_frames` frames.
    pub fn sort_tracks<'a>(
        &self,
        cx: Context<'a>,
        origins: &TrackOrigins<'_>,
        max_frames: usize,
    ) -> Result<SortedTracks<'a>> {
        let grid = Grid::items(cx.rows());
        let keys = cx.scratch("track keys", cx.length())?;
        let args = KeyTracksArgs {
            frame: &origins.frame_number,
            z0: &origins.z0,
            keys: &keys,
        };
        self.key_tracks.launch(cx, grid, args)?;

        let key_bits = Z_BITS as u32 + max_frames.next_power_of_two().ilog2();
        let tracks = SortedTracks {
            order: self.sort.by_low_bits(cx, &keys, key_bits)?,
            z0: cx.scratch("sorted z0", cx.length())?,
            errors: cx.scratch("sorted z0", cx.length())?,
        };
        let args = OrderTracksArgs {
            order: &tracks.order.rows,
            z0: &origins.z0,
            errors: &origins.z0_error,
            sorted_z0: &tracks.z0,
            sorted_errors: &tracks.errors,
        };
        self.order_tracks.launch(cx, grid, args)?;
        Ok(tracks)
    }

    /// Finds the peaks, gives each track to one, and numbers those that have enough tracks.
    pub fn find<'a>(&self, cx: Context<'a>, tracks: &SortedTracks<'_>) -> Result<Peaks<'a>> {
        let grid = Grid::items(cx.rows());
        let keys = &tracks.order.keys;
        let densities = cx.scratch("densities", cx.length())?;
        let peaks = Peaks {
            z: cx.scratch("peaks", cx.length())?,
            owners: cx.scratch("owners", cx.length())?,
            vertex_numbers: cx.filled("vertex numbers", cx.rows() + 1, 0)?,
        };

        let args = SumFitsArgs {
            keys,
            z0: &tracks.z0,
            errors: &tracks.errors,
            densities: &densities,
        };
        self.sum_fits.launch(cx, grid, args)?;

        let args = FindPeaksArgs {
            keys,
            z0: &tracks.z0,
            errors: &tracks.errors,
            densities: &densities,
            peaks: &peaks.z,
        };
        self.find_peaks.launch(cx, grid, args)?;

        let args = ClaimTracksArgs {
            keys,
            z0: &tracks.z0,
            errors: &tracks.errors,
            densities: &densities,
            peaks: &peaks.z,
            owners: &peaks.owners,
        };
        self.claim_tracks.launch(cx, grid, args)?;

        let args = KeepPeaksArgs {
            keys,
            z0: &tracks.z0,
            errors: &tracks.errors,
            owners: &peaks.owners,
            peaks: &peaks.z,
            is_kept: &peaks.vertex_numbers,
        };
        self.keep_peaks.launch(cx, grid, args)?;

        self.scan.exclusive(cx, &peaks.vertex_numbers)?;
        Ok(peaks)
    }
}
