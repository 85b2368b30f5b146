//! Orders the hits by frame, layer and phi, with an index table over them. Radii come from the data.

use septum_primitives::{Compact, Gather, Groups, Sort};
use septum_sdk::{
    Context, Grid, Input, KernelRef, Output, Result, Setup, Span, Stage, arguments, bail,
};

use crate::geometry;
use crate::settings::Settings;

/// The bits of a key that hold phi.
pub(crate) const TURN_BITS: u32 = 24;
/// Some spans have four values for each hit.
const MAX_HITS: usize = 200_000_000;

pub(crate) struct Index {
    settings: Settings,
    place: [Input<f32>; 3],
    layer: Input<i32>,
    frame: Option<Input<i64>>,
    r: Output<f32>,
    places: [Output<f32>; 4],
    numbers: [Output<u32>; 3],
    rows: Output<u32>,
    bins: Output<u32>,
    frames: Output<i64>,
    geometry: [Output<f32>; geometry::COLUMNS.len()],
    kernels: [KernelRef; 3],
    groups: Groups,
    compact: Compact,
    gather: Gather<i64>,
    sort: Sort<u64>,
}

impl Stage for Index {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        let frame = setup
            .optional::<String>("frame")?
            .or_else(|| setup.has_column("frame").then(|| "frame".into()));
        let frame = frame.filter(|name| !name.is_empty());
        let ids = if setup.has_column("hit_id") {
            "hit_id"
        } else {
            "the row numbers"
        };
        setup.note(&format!(
            "frames {}; hit ids {ids}",
            frame.as_deref().unwrap_or("none")
        ));
        Ok(Self {
            place: setup.inputs("", ["x", "y", "z"])?,
            layer: setup.input("layer")?,
            frame: frame.map(|name| setup.input(&name)).transpose()?,
            r: setup.output("r")?,
            places: setup.outputs("hits", ["x", "y", "z", "r"])?,
            numbers: setup.outputs("hits", ["layer", "frame", "turn"])?,
            rows: setup.output_in("hits", "row")?,
            bins: setup.output_in("bins", "offset")?,
            frames: setup.output_in("frames", "frame")?,
            geometry: setup.outputs("layers", geometry::COLUMNS)?,
            kernels: settings.kernels(setup, ["mark_firsts", "key_hits", "order_hits"])?,
            groups: Groups::new(setup)?,
            compact: Compact::new(setup)?,
            gather: Gather::new(setup)?,
            sort: Sort::new(setup)?,
            settings,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let ([_, key_hits, order_hits], count) = (self.kernels, cx.rows());
        if count > MAX_HITS {
            bail!(
                InvalidInput,
                "the tracker takes {MAX_HITS} hits at once, and there are {count}"
            );
        }
        let ([x, y, z], layer) = (cx.inputs(self.place)?, cx.input(self.layer)?);
        let frame = self
            .frame
            .map_or_else(|| cx.scratch("frame", 0), |frame| cx.input(frame))?;
        let frames = cx.upload("frames", &self.distinct(cx, &frame)?)?;
        let (keys, r) = (
            cx.scratch::<u64>("hit keys", count)?,
            cx.scratch::<f32>("r", count)?,
        );
        let extents = cx.filled("extents", 2 * self.settings.layers + 1, u32::MAX)?;
        // Every thread's first hit is an extreme for all it knows, and costs two atomics on the same few words.
        let fewer = Grid::items(count.div_ceil(4));
        // SAFETY: `frame` is empty or has every row, and `extents` has two entries for each layer and one more.
        unsafe {
            cx.launch(
                key_hits,
                fewer,
                arguments![&x, &y, &layer, &frame, &frames, &keys, &r, &extents],
            )
        }?;

        let groups = frames.len() * self.settings.layers;
        let sorted =
            self.sort
                .by_low_bits(cx, &keys, TURN_BITS + groups.next_power_of_two().ilog2())?;
        // About four hits to a bin.
        let bin_bits = (count / groups / 4).clamp(1, 1 << 16).ilog2();
        let bins = cx.scratch("bins", (groups << bin_bits) + 1)?;
        let (places, numbers) = (
            cx.scratch("hits", 4 * count)?,
            cx.scratch("hits", 3 * count)?,
        );
        let list = arguments![
            &sorted.keys,
            &sorted.rows,
            &x,
            &y,
            &z,
            &r,
            &places,
            &numbers,
            TURN_BITS - bin_bits,
            &bins
        ];
        // SAFETY: the sorted rows are rows of the table, and the outputs have four and three values for each.
        unsafe { cx.launch(order_hits, Grid::items(count.max(bins.len())), list) }?;
        let layers = geometry::layers(&self.radii(&extents.read()?, &layer)?, &self.settings)?;
        cx.output_columns(&self.geometry, &cx.upload("layers", &layers)?)?;
        cx.output_columns(&self.places, &places)?;
        cx.output_columns(&self.numbers, &numbers)?;
        cx.output(self.rows, &sorted.rows)?;
        cx.output(self.bins, &bins)?;
        cx.output(self.frames, &frames)?;
        cx.output(self.r, &r)
    }
}

impl Index {
    /// The frames that have hits, in order. Without any, all is frame 0.
    fn distinct(&self, cx: Context<'_>, frame: &Span<'_, i64>) -> Result<Vec<i64>> {
        if frame.is_empty() {
            return Ok(vec![0]);
        }
        if frame.len() != cx.rows() {
            bail!(
                InvalidInput,
                "a column of {} frames cannot describe {} hits",
                frame.len(),
                cx.rows()
            );
        }
        let (first_rows, is_first) = (
            self.groups.first_rows(cx, std::slice::from_ref(frame))?,
            cx.scratch("firsts", frame.len())?,
        );
        // SAFETY: the signature makes the lengths equal.
        unsafe {
            cx.launch(
                self.kernels[0],
                Grid::items(frame.len()),
                arguments![&first_rows, &is_first],
            )
        }?;
        let mut frames = self
            .gather
            .run(cx, frame, &self.compact.select(cx, &is_first)?.exact()?)?
            .read()?;
        frames.sort_unstable();
        Ok(frames)
    }

    /// Each layer's least and largest radius, from what `key_hits` found. An empty layer has zeros.
    fn radii(&self, extents: &[u32], layer: &Span<'_, i32>) -> Result<Vec<[f32; 2]>> {
        let (ranges, odd) = (
            extents.as_chunks::<2>().0,
            extents[2 * self.settings.layers] as usize,
        );
        if odd < layer.len() {
            let (found, last) = (
                layer.slice(odd..odd + 1)?.read()?[0],
                self.settings.layers - 1,
            );
            bail!(
                InvalidInput,
                "row {}: the layer is {found}, but layers count from 0 to {last}; the parameter `layers` says how many there are",
                odd + 1
            );
        }
        let range = |&[least, most]: &[u32; 2]| {
            if least == u32::MAX {
                [0.0; 2]
            } else {
                [least, !most].map(f32::from_bits)
            }
        };
        Ok(ranges.iter().map(range).collect())
    }
}
