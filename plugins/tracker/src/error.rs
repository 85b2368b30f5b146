//! What the tracker refuses. Rows count from 0 in the fields, and from 1 in the messages.

use septum_sdk::{ErrorDetail, ErrorKind};

use crate::layer_numbers::Label;

/// A parameter that is wrong for every input.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ParameterError {
    #[error(
        "parameter `layers` must be from {min} to {max}, but is {layers}; unless it is given, it \
         is the number of rows in the table `detector`"
    )]
    LayerCount { min: u32, max: u32, layers: u32 },

    #[error(
        "parameter `max_holes` is {max_holes}, but a track needs {min_hits} hits, so with {layers} \
         layers it can be at most {}",
        layers - min_hits
    )]
    TooManyHoles {
        max_holes: u32,
        layers: u32,
        min_hits: u32,
    },

    #[error("parameter `{parameter}` must name {expected}, but names {given}")]
    ColumnCount {
        parameter: &'static str,
        expected: &'static str,
        given: usize,
    },

    #[error("parameter `field` must be from 0.001 to 1000 T, of either sign, but is {tesla}")]
    FieldOutOfRange { tesla: f32 },

    #[error("parameter `{parameter}` must be from 1e-9 to 1e9, but is {value:?}")]
    NotPositive { parameter: &'static str, value: f32 },

    #[error("parameter `{parameter}` must be from {min} to {max}, but is {value:?}")]
    OutOfRange {
        parameter: &'static str,
        min: f64,
        max: f64,
        value: f64,
    },

    #[error("parameter `geometry` must be `pixel`, `its` or `barrel`, but is `{name}`")]
    UnknownGeometry { name: String },

    #[error("parameter `table` must be `detector`, or be left out for the hits, but is `{name}`")]
    UnknownTable { name: String },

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

    #[error(
        "row {}: the layer is {layer}, but the table `detector` has the layers {}",
        row + 1,
        list_layers(known)
    )]
    LayerNotInTable {
        row: usize,
        layer: Label,
        known: Vec<Label>,
    },

    #[error(
        "the hits are on {} layers ({}), but there should be {layer_count}; {LAYER_COUNT_HINT}",
        found.len(),
        list_layers(found)
    )]
    LayerCount {
        found: Vec<Label>,
        layer_count: usize,
    },

    #[error(
        "layer {layer} has no hits, and a track needs hits on {} of the {layer_count} layers; \
         {LAYER_COUNT_HINT}, and `max_holes` on how many a track may have none",
        layer_count - max_holes
    )]
    EmptyLayer {
        layer: Label,
        layer_count: usize,
        max_holes: usize,
    },

    #[error(
        "layer {layer} has hits at radii from {min_radius:?} (row {}) to {max_radius:?} (row {}), \
         so it is no cylinder around the beam; leave out the hits that are not on the barrel, and \
         if volumes share layer numbers, name both columns: `layer=volume_id,layer_id`",
        min_row + 1,
        max_row + 1
    )]
    LayerTooThick {
        layer: Label,
        min_radius: f32,
        min_row: usize,
        max_radius: f32,
        max_row: usize,
    },

    #[error(
        "layer {layer} is at a radius of {radius} and layer {next_layer} at {next_radius}; layers \
         must count from the inside out"
    )]
    LayersOutOfOrder {
        layer: Label,
        radius: f32,
        next_layer: Label,
        next_radius: f32,
    },

    #[error("the first layer is at a radius of 0; leave out the hits on the beam line")]
    LayerOnBeamLine,

    #[error(
        "the layers are at radii from {inner} to {outer}, which is too small for a barrel in mm; \
         the coordinates must be in mm, so multiply them by 10 if they are in cm, or by 1000 if \
         in m"
    )]
    BarrelTooSmall { inner: f32, outer: f32 },

    #[error(
        "the layers are at radii from {inner} to {outer}, which is too large for a barrel in mm; \
         the coordinates must be in mm, so divide them by 1000 if they are in µm"
    )]
    BarrelTooLarge { inner: f32, outer: f32 },

    #[error(
        "the beam is not within {max_offset} mm of the axis, where it is sought, but seems to be \
         towards x = {x:.1}, y = {y:.1}; give `beam_x` and `beam_y`"
    )]
    BeamTooFar { x: f32, y: f32, max_offset: f32 },

    #[error(
        "the beam was not found from these hits, so tracks were lost; those that are left put it \
         at x = {x:.2}, y = {y:.2} or further out. Give `beam_x` and `beam_y`"
    )]
    BeamMissed { x: f32, y: f32 },

    #[error(
        "layers {first} and {second} have no hits, and a track needs three in the first four \
         layers; {LAYER_COUNT_HINT}"
    )]
    NoSeedLayers { first: Label, second: Label },
}

const LAYER_COUNT_HINT: &str =
    "the parameter `layers` or the table `detector` says how many there are";

/// The first few layers, with commas.
fn list_layers(layers: &[Label]) -> String {
    const MAX_LISTED: usize = 12;
    let mut names: Vec<String> = layers
        .iter()
        .take(MAX_LISTED)
        .map(Label::to_string)
        .collect();
    if layers.len() > MAX_LISTED {
        names.push("…".to_owned());
    }
    names.join(", ")
}

impl ErrorDetail for InputError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }
}

/// A table `detector` that cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DetectorError {
    #[error(
        "the table `detector` has {rows} rows, but the parameter `layers` is {layers}; it needs a \
         row for each layer"
    )]
    RowCount { rows: usize, layers: usize },

    #[error("the table `detector` has two rows for layer {layer}")]
    RepeatedLayer { layer: i32 },

    #[error(
        "table `detector`: row {}: `{column}` is {value}, but must be from 0 to {max} {unit}",
        row + 1
    )]
    OutOfRange {
        row: usize,
        column: &'static str,
        value: f32,
        max: f32,
        unit: &'static str,
    },
}

impl ErrorDetail for DetectorError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }
}

/// How to get fewer cells or roads.
pub(crate) const LONG_LIST_HINT: &str = "raise `pt_min`, or split the hits into frames";

/// More cells or roads than a span can hold.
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
