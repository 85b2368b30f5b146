//! Each frame's primary vertices, in the order of frames and then of z.

use septum_primitives::{Scan, Sort};
use septum_sdk::{Context, Grid, Input, KernelRef, Output, Result, Setup, Stage, arguments};

use crate::list::pair;
use crate::settings::Settings;

/// The bits of a key that hold z.
const Z_BITS: u32 = 24;

pub(crate) struct Vertices {
    z0: [Input<f32>; 2],
    frame: Input<u32>,
    frames: Input<i64>,
    vertex_of_track: Output<i32>,
    vertex_frame: Output<i64>,
    place: [Output<f32>; 2],
    tracks: Output<u32>,
    kernels: [KernelRef; 7],
    sort: Sort<u64>,
    scan: Scan<u32>,
}

impl Stage for Vertices {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let kernels = [
            "key_tracks",
            "order_tracks",
            "sum_fits",
            "find_peaks",
            "claim_tracks",
            "settle_peaks",
            "list_vertices",
        ];
        Ok(Self {
            z0: setup.inputs("", ["z0", "fits.z0_error"])?,
            frame: setup.input("fits.frame")?,
            frames: setup.input("frames.frame")?,
            vertex_of_track: setup.output("vertex")?,
            vertex_frame: setup.output_in("vertices", "frame")?,
            place: setup.outputs("vertices", ["z", "r"])?,
            tracks: setup.output_in("vertices", "tracks")?,
            kernels: Settings::new(setup)?.kernels(setup, kernels)?,
            sort: Sort::new(setup)?,
            scan: Scan::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let [
            key_tracks,
            order_tracks,
            sum_fits,
            find_peaks,
            claim_tracks,
            settle_peaks,
            list_vertices,
        ] = self.kernels;
        let ([track_z0, track_errors], frames, count, all) = (
            cx.inputs(self.z0)?,
            cx.input(self.frames)?,
            cx.rows(),
            Grid::items(cx.rows()),
        );
        let keys = cx.scratch::<u64>("track keys", count)?;
        // SAFETY: the signature makes the lengths equal.
        unsafe {
            cx.launch(
                key_tracks,
                all,
                arguments![&cx.input(self.frame)?, &track_z0, &keys],
            )
        }?;
        let sorted =
            self.sort
                .by_low_bits(cx, &keys, Z_BITS + frames.len().next_power_of_two().ilog2())?;
        let (keys, [z0, errors]) = (&sorted.keys, pair::<f32>(cx, "sorted z0", count)?);
        let ([densities, peaks], [owners, sizes]) = (
            pair::<f32>(cx, "peaks", count)?,
            pair::<u32>(cx, "owners", count)?,
        );
        let numbers = cx.scratch::<u32>("vertex numbers", count + 1)?;
        // SAFETY: the sorted rows are tracks, every search ends inside the keys, and the other spans are as long, but
        // for `numbers`, which has one more.
        unsafe {
            cx.launch(
                order_tracks,
                all,
                arguments![&sorted.rows, &track_z0, &track_errors, &z0, &errors],
            )?;
            cx.launch(sum_fits, all, arguments![keys, &z0, &errors, &densities])?;
            cx.launch(
                find_peaks,
                all,
                arguments![keys, &z0, &errors, &densities, &peaks],
            )?;
            cx.launch(
                claim_tracks,
                all,
                arguments![keys, &z0, &errors, &densities, &peaks, &owners],
            )?;
            cx.launch(
                settle_peaks,
                Grid::items(count + 1),
                arguments![keys, &z0, &errors, &owners, &peaks, &sizes, &numbers],
            )?;
        }
        self.scan.exclusive(cx, &numbers)?;
        let found = numbers.slice(count..count + 1)?.read()?[0] as usize;
        let (of_track, frame, tracks) = (
            cx.scratch("vertex", count)?,
            cx.scratch("vertices", found)?,
            cx.scratch("vertices", found)?,
        );
        let [z, r] = pair(cx, "vertices", found)?;
        // SAFETY: the numbers are below `found`, and the keys hold indices of frames.
        unsafe {
            cx.launch(
                list_vertices,
                all,
                arguments![
                    keys,
                    &sorted.rows,
                    &owners,
                    &peaks,
                    &sizes,
                    &numbers,
                    &frames,
                    &of_track,
                    &frame,
                    &z,
                    &r,
                    &tracks
                ],
            )
        }?;
        cx.output(self.vertex_of_track, &of_track)?;
        cx.output(self.vertex_frame, &frame)?;
        cx.output(self.place[0], &z)?;
        cx.output(self.place[1], &r)?;
        cx.output(self.tracks, &tracks)
    }
}
