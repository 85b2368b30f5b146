//! What the tracker refuses. Rows count from 0 in the fields, and from 1 in the messages.

use septum_sdk::{ErrorDetail, ErrorKind};

/// A parameter that is wrong for every input.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ParameterError {
    #[error("parameter `layers` must be from {min} to {max}, but is {layers}")]
    LayerCount { min: u32, max: u32, layers: u32 },

    #[error("parameter `field` must be from 0.001 to 1000 T, of either sign, but is {tesla}")]
    FieldOutOfRange { tesla: f32 },

    #[error("parameter `{parameter}` must be from 1e-9 to 1e9, but is {value}")]
    NotPositive { parameter: &'static str, value: f32 },

    #[error("parameter `{parameter}` must be from {min} to {max}, but is {value}")]
    OutOfRange {
        parameter: &'static str,
        min: f64,
        max: f64,
        value: f64,
    },

    #[error("parameter `geometry` must be `pixel` or `its`, but is `{name}`")]
    UnknownGeometry { name: String },

    #[error(
        "that would be more than {max_hits} hits; ask for fewer frames, collisions or particles"
    )]
    SampleTooLarge { max_hits: f64 },
}

impl ErrorDetail for ParameterError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}

/// Hits that cannot be tracked.
#[derive(Debug, thiserror::Error)]
pub(crate) enum InputError {
    #[error("the tracker takes {max_hits} hits at once, and there are {hits}")]
    TooManyHits { max_hits: usize, hits: usize },

    #[error("column `{column}` has {rows} rows, and cannot describe {hits} hits")]
    ColumnLength {
        column: String,
        rows: usize,
        hits: usize,
    },

    #[error("row {}: the layer is {layer}, but {}", row + 1, explain_layers(*layer_count))]
    LayerOutOfRange {
        row: usize,
        layer: i32,
        layer_count: usize,
    },

    #[error(
        "layer {layer} has no hits, and a track needs one on each; {}",
        explain_layers(*layer_count)
    )]
    EmptyLayer { layer: usize, layer_count: usize },

    #[error(
        "layer {layer} has hits at radii from {min_radius:?} (row {}) to {max_radius:?} (row {}), \
         so it is no cylinder around x = y = 0; correct their layer, or leave out those that are \
         not on the barrel",
        min_row + 1,
        max_row + 1
    )]
    LayerTooThick {
        layer: usize,
        min_radius: f32,
        min_row: usize,
        max_radius: f32,
        max_row: usize,
    },

    #[error(
        "layer {layer} is at a radius of {radius} and layer {} at {next_radius}; layers must count \
         from the inside out",
        layer + 1
    )]
    LayersOutOfOrder {
        layer: usize,
        radius: f32,
        next_radius: f32,
    },

    #[error("layer 0 is at a radius of 0; leave out the hits on the beam line")]
    LayerOnBeamLine,

    #[error(
        "the layers are at radii from {inner} to {outer}, which is too small for a barrel in mm; \
         `x`, `y` and `z` must be in mm, so multiply them by 10 if they are in cm, or by 1000 if \
         in m"
    )]
    BarrelTooSmall { inner: f32, outer: f32 },

    #[error(
        "the layers are at radii from {inner} to {outer}, which is too large for a barrel in mm; \
         `x`, `y` and `z` must be in mm, so divide them by 1000 if they are in µm"
    )]
    BarrelTooLarge { inner: f32, outer: f32 },
}

fn explain_layers(layer_count: usize) -> String {
    format!(
        "layers count from 0 to {}, and the parameter `layers` says how many there are",
        layer_count - 1
    )
}

impl ErrorDetail for InputError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }
}

/// How to get fewer tracklets, cells or roads.
pub(crate) const LONG_LIST_HINT: &str = "raise `pt_min`, or split the hits into frames";

/// More tracklets, cells or roads than a span can hold.
#[derive(Debug, thiserror::Error)]
#[error("there are more than {max_len} {name}, which is the limit; {LONG_LIST_HINT}")]
pub(crate) struct ListTooLong {
    pub name: &'static str,
    pub max_len: usize,
}

impl ErrorDetail for ListTooLong {
    fn kind(&self) -> ErrorKind {
        ErrorKind::OutOfMemory
    }
}
