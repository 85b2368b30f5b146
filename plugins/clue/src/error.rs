//! What CLUE refuses. Rows count from 0 in the fields, and from 1 in the messages.

use septum_sdk::{ErrorDetail, ErrorKind};

use crate::MAX_DIMS;

/// A parameter that is wrong for every input.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ParameterError {
    #[error("parameter `dc` must be above 0, but is {dc}")]
    DcNotPositive { dc: f32 },

    #[error("parameter `{parameter}` must be 0 or more, but is {radius}")]
    NegativeRadius {
        parameter: &'static str,
        radius: f32,
    },

    #[error("parameter `density` must be `flat`, `gaussian` or `exponential`, but is `{name}`")]
    UnknownDensity { name: String },

    #[error("parameter `width` needs `density` to be `gaussian` or `exponential`")]
    WidthWithFlatDensity,

    #[error("parameter `width` must be from 1e-18 to 1e18, but is {width:?}")]
    WidthOutOfRange { width: f32 },

    #[error("parameter `coords` must name 1 to {MAX_DIMS} columns, but names {count}")]
    CoordinateCount { count: usize },

    #[error("parameter `periods` must have up to {MAX_DIMS} numbers, each above 0, or 0 for none")]
    InvalidPeriods,

    #[error(transparent)]
    PeriodCount(PeriodCountError),

    #[error("parameter `{parameter}` must be from {min} to {max}, but is {value}")]
    CountOutOfRange {
        parameter: &'static str,
        min: u32,
        max: u32,
        value: u32,
    },

    #[error("parameter `noise` must be from 0 to 1, but is {noise}")]
    NoiseOutOfRange { noise: f64 },
}

impl ErrorDetail for ParameterError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}

/// It is a [`ParameterError`] if `coords` was given, and otherwise an [`InputError`].
#[derive(Debug, thiserror::Error)]
#[error(
    "parameter `periods` must have one for each coordinate ({}), but has {periods}; \
     0 stands for none",
    coordinates.join(", ")
)]
pub(crate) struct PeriodCountError {
    pub coordinates: Vec<String>,
    pub periods: usize,
}

/// An input whose columns cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum InputError {
    #[error("there are columns `x0` and `x`; name the coordinates with `coords`")]
    AmbiguousCoordinates,

    #[error("there is a column `{present}` but no `{missing}`; name the coordinates with `coords`")]
    CoordinateGap { present: String, missing: String },

    #[error(
        "CLUE takes up to {MAX_DIMS} coordinates, and there is a column `x{MAX_DIMS}`; \
         name them with `coords`"
    )]
    TooManyCoordinates,

    #[error(transparent)]
    PeriodCount(PeriodCountError),

    #[error("a column of {rows} rows cannot describe {points} points")]
    ColumnLength { rows: usize, points: usize },

    #[error("CLUE takes {max_points} points of {dims} coordinates at once, and there are {points}")]
    TooManyPoints {
        max_points: usize,
        dims: usize,
        points: usize,
    },

    #[error(
        "a cluster reaches a quarter of the period of `{column}` from its seed, so its centroid \
         depends on the links between its points; make the clusters with `clue.cluster` and the \
         same `periods`, in this workflow"
    )]
    MissingLinks { column: String },

    #[error("the links from row {} form a loop", row + 1)]
    LinkLoop { row: usize },
}

impl ErrorDetail for InputError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }
}

/// Coordinates that would give wrong clusters.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CoordinateError {
    #[error(
        "column `{column}`: row {}: distances around {value:e} are too large to square in `f32`; \
         {CHANGE_UNIT}",
        row + 1
    )]
    SquareOverflows {
        column: String,
        row: usize,
        value: f32,
    },

    #[error(
        "column `{column}`: row {}: distances around {value:e} are too small to square in `f32`; \
         {CHANGE_UNIT}",
        row + 1
    )]
    SquareUnderflows {
        column: String,
        row: usize,
        value: f32,
    },

    #[error(
        "column `{column}` spans {}, from {low} in row {} to {high} in row {}, which is more than \
         its period of {period}; correct `periods`, or wrap the column into one period",
        high - low,
        low_row + 1,
        high_row + 1
    )]
    WiderThanPeriod {
        column: String,
        period: f32,
        low: f32,
        low_row: usize,
        high: f32,
        high_row: usize,
    },

    #[error(
        "column `{column}`: row {}: CLUE computes in `f32`, whose spacing near {value:?} is \
         {spacing:?}, more than 1/{min_steps} of `{parameter}` = {radius:?}{}; subtract an offset \
         from the column to bring it nearer to 0",
        row + 1,
        mention_dc(parameter, *dc)
    )]
    TooCoarse {
        column: String,
        row: usize,
        value: f32,
        spacing: f32,
        min_steps: f64,
        /// The parameter that has the smallest radius.
        parameter: &'static str,
        radius: f32,
        dc: f32,
    },
}

const CHANGE_UNIT: &str = "give the coordinates, `dc`, `dm` and `seed_dc` in another unit";

/// The value of `dc`, for a message about another parameter.
fn mention_dc(parameter: &str, dc: f32) -> String {
    match parameter {
        "dc" => String::new(),
        _ => format!(" (`dc` is {dc:?})"),
    }
}

impl ErrorDetail for CoordinateError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }
}
