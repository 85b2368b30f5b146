//! The tables of the stage `tracker.index`, as the later stages read them.

use septum_sdk::{Context, Input, Key, Result, Setup, Span};

use crate::layers::{Geometry, LAYER_NAMES, SEED_NAMES};
use crate::ordering::OrderedHits;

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
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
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
                layers: cx.input_columns(&self.layers)?,
                seeds: cx.input_columns(&self.seeds)?,
            },
        })
    }
}
