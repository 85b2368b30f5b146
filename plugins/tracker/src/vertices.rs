//! Each frame's primary vertices, in the order of frames and then of z.

use septum_primitives::{Gather, Scan, Sort};
use septum_sdk::{Context, Grid, Input, KernelRef, Output, Result, Setup, Stage, arguments};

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
    kernels: [KernelRef; 6],
    sort: Sort<u64>,
    gather: Gather<f32>,
    scan: Scan<u32>,
}

impl Stage for Vertices {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let kernels = ["key_tracks", "sum_fits", "find_peaks", "claim_tracks", "settle_peaks", "list_vertices"];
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
            gather: Gather::new(setup)?,
            scan: Scan::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let [key_tracks, sum_fits, find_peaks, claim_tracks, settle_peaks, list_vertices] = self.kernels;
        let ([z0, errors], frames, count, all) =
            (cx.inputs(self.z0)?, cx.input(self.frames)?, cx.rows(), Grid::items(cx.rows()));
        let keys = cx.scratch::<u64>("track keys", count)?;
        // SAFETY: the signature makes the lengths equal.
        unsafe { cx.launch(key_tracks, all, arguments![&cx.input(self.frame)?, &z0, &keys]) }?;
        let sorted = self.sort.by_low_bits(cx, &keys, Z_BITS + frames.len().next_power_of_two().ilog2())?;
        let (keys, z0, errors) =
            (&sorted.keys, self.gather.run(cx, &z0, &sorted.rows)?, self.gather.run(cx, &errors, &sorted.rows)?);
        let (densities, peaks) = (cx.scratch::<f32>("densities", count)?, cx.scratch::<f32>("peaks", count)?);
        let (owners, sizes) = (cx.scratch::<u32>("owners", count)?, cx.scratch::<u32>("sizes", count)?);
        let numbers = cx.filled("vertex numbers", count + 1, 0_u32)?;
        // SAFETY: every search ends inside the keys, and the other spans are as long.
        unsafe {
            cx.launch(sum_fits, all, arguments![keys, &z0, &errors, &densities])?;
            cx.launch(find_peaks, all, arguments![keys, &z0, &errors, &densities, &peaks])?;
            cx.launch(claim_tracks, all, arguments![keys, &z0, &errors, &densities, &peaks, &owners])?;
            cx.launch(settle_peaks, all, arguments![keys, &z0, &errors, &owners, &peaks, &sizes, &numbers])?;
        }
        self.scan.exclusive(cx, &numbers)?;
        let found = numbers.slice(count..count + 1)?.read()?[0] as usize;
        let (of_track, frame, tracks) =
            (cx.scratch("vertex", count)?, cx.scratch("vertices", found)?, cx.scratch("vertices", found)?);
        let place = cx.filled("vertices", 2 * found, 0.0)?;
        let z = place.slice(0..found)?;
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
                    &tracks
                ],
            )
        }?;
        cx.output(self.vertex_of_track, &of_track)?;
        cx.output(self.vertex_frame, &frame)?;
        cx.output_columns(&self.place, &place)?;
        cx.output(self.tracks, &tracks)
    }
}
