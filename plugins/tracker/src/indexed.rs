//! The tables of the stage `tracker.index`, as the later stages read them.

use septum_sdk::{Context, Input, Key, Result, Setup, Span};

use crate::kernels::SEED_KINDS;
use crate::layers::{Geometry, LAYER_NAMES, SEED_NAMES};
use crate::ordering::OrderedHits;
use crate::settings::Settings;

/// The columns of a table that has just `rows` rows, one after another with no gaps.
///
/// A table that comes from another device, or from outside a recorded segment, has spare capacity.
pub(crate) fn small_table<'a>(
    cx: Context<'a>,
    columns: &[Input<f32>],
    rows: usize,
) -> Result<Span<'a, f32>> {
    if cx.input(columns[0])?.len() == rows {
        return cx.input_columns(columns);
    }
    let table = cx.scratch("columns", columns.len() * rows)?;
    for (index, &column) in columns.iter().enumerate() {
        let values = cx.input(column)?.slice(0..rows)?;
        table.slice_at(index * rows, rows)?.copy_from(&values)?;
    }
    Ok(table)
}

pub(crate) struct IndexInputs {
    x: Input<f32>,
    y: Input<f32>,
    z: Input<f32>,
    r: Input<f32>,
    layer: Input<u32>,
    frame: Input<u32>,
    row: Input<u32>,
    bins: Input<u32>,
    frames: Key,
    layer_count: usize,
    layers: [Input<f32>; LAYER_NAMES.len()],
    seeds: [Input<f32>; SEED_NAMES.len()],
}

pub(crate) struct Indexed<'a> {
    pub hits: OrderedHits<'a>,
    /// Each frame's own value.
    pub frames: Span<'a, i64>,
    pub geometry: Geometry<'a>,
}

impl IndexInputs {
    pub fn new(setup: &mut Setup<'_>, settings: &Settings) -> Result<Self> {
        Ok(Self {
            x: setup.finite_input("hits.x")?,
            y: setup.finite_input("hits.y")?,
            z: setup.finite_input("hits.z")?,
            r: setup.finite_input("hits.r")?,
            layer: setup.input("hits.layer")?,
            frame: setup.input("hits.frame")?,
            row: setup.input("hits.row")?,
            bins: setup.input("bins.offset")?,
            frames: setup.key("frames.frame")?,
            layer_count: settings.layers,
            layers: setup.inputs("layers", LAYER_NAMES)?,
            seeds: setup.inputs("seeds", SEED_NAMES)?,
        })
    }

    pub fn get<'a>(&self, cx: Context<'a>) -> Result<Indexed<'a>> {
        Ok(Indexed {
            hits: OrderedHits {
                x: cx.input(self.x)?,
                y: cx.input(self.y)?,
                z: cx.input(self.z)?,
                r: cx.input(self.r)?,
                layer: cx.input(self.layer)?,
                frame: cx.input(self.frame)?,
                row: cx.input(self.row)?,
                bins: cx.input(self.bins)?,
            },
            frames: cx.key(self.frames)?,
            geometry: Geometry {
                layers: small_table(cx, &self.layers, self.layer_count)?,
                seeds: small_table(cx, &self.seeds, SEED_KINDS as usize)?,
            },
        })
    }
}
