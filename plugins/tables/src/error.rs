//! What can be wrong with the parameters of a step on tables.

use septum_sdk::{ErrorDetail, ErrorKind, lang};

#[derive(Debug, thiserror::Error)]
pub(crate) enum StepError {
    #[error("{source}")]
    Expression { source: lang::Error },
    #[error("`{parameter}` names `{name}`, which `[parameters]` lacks or has no value for")]
    UnknownParameter {
        parameter: &'static str,
        name: String,
    },
    #[error(
        "the step's expressions name {count} columns and parameters, and the limit is {limit}; derive a part first"
    )]
    TooManyOperands { count: usize, limit: usize },
    #[error(
        "column `{column}` has integers that `f64` would round; write `(i64){column}` or `(u64){column}` to read them exactly"
    )]
    LongIntegers { column: String },
    #[error(
        "`{table}.{column}` has {rows} rows, but the step's table has {own_rows}; to work on the rows of `{table}`, set `table = \"{table}\"` and write `{column}`"
    )]
    OtherTable {
        table: String,
        column: String,
        rows: usize,
        own_rows: usize,
    },
    #[error("parameter `{parameter}` must name a column")]
    NoColumn { parameter: &'static str },
    #[error("parameter `bins` must be from 1 to {limit}, but is {bins}")]
    Bins { bins: u32, limit: u32 },
    #[error("parameter `range` must be two numbers, the lower first")]
    Range,
    #[error("{bins} bins from {low} to {high} are too narrow or too wide for `f64`")]
    BinWidth { bins: u32, low: f64, high: f64 },
    #[error("parameter `type` must be a number type, such as `f32` or `u32`, but is `{name}`")]
    UnknownType { name: String },
    #[error("parameter `from_key` names {given} columns, but `key` names {expected}")]
    FromKeyCount { given: usize, expected: usize },
    #[error(
        "`at` goes with `valid`, which names two columns: the first and the last of each range"
    )]
    Validity,
}

impl ErrorDetail for StepError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Expression { .. }
            | Self::UnknownParameter { .. }
            | Self::LongIntegers { .. }
            | Self::OtherTable { .. }
            | Self::TooManyOperands { .. } => ErrorKind::InvalidInput,
            _ => ErrorKind::InvalidArgument,
        }
    }
}

impl From<lang::Error> for StepError {
    fn from(source: lang::Error) -> Self {
        Self::Expression { source }
    }
}
