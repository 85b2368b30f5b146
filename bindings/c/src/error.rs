//! The ways in which a call from C can be wrong.

use septum::{ErrorDetail, ErrorKind, ScalarType};

#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("the argument `{argument}` is NULL")]
    Null { argument: &'static str },
    #[error("the argument `{argument}` is not UTF-8")]
    NotUtf8 { argument: &'static str },
    #[error("{number} is not a type; use one from SEPTUM_I8 to SEPTUM_F64")]
    UnknownType { number: u64 },
    #[error("column `{column}` has {rows} rows, but its values are NULL")]
    NullValues { column: String, rows: usize },
    #[error("column `{column}` is at {address:#x}, which is not aligned for {ty}")]
    Misaligned {
        column: String,
        address: u64,
        ty: ScalarType,
    },
    #[error(
        "column `{column}` has {rows} rows, but a table has at most {}",
        u32::MAX
    )]
    TooManyRows { column: String, rows: usize },
    #[error("the result has no table `{table}`{suggestion}")]
    UnknownTable { table: String, suggestion: String },
    #[error("the result's table `{table}` has no column `{column}`{suggestion}")]
    UnknownColumn {
        table: String,
        column: String,
        suggestion: String,
    },
    #[error("column `{column}` of `{table}` is {actual}, but was asked for as {wanted}")]
    WrongType {
        table: String,
        column: String,
        actual: ScalarType,
        wanted: ScalarType,
    },
    #[error("column `{column}` of `{table}` is not plain numbers; use septum_result_arrow")]
    NotNumbers { table: String, column: String },
    #[error("the event has no columns in the table `input`")]
    NoInput,
    #[error("conditions cannot be the table `input`; give its columns to the event")]
    ConditionsAsInput,
    #[error("the event has both columns and conditions for the table `{table}`")]
    BoundTwice { table: String },
    #[error(
        "these conditions can no longer change, since they were read from a file or given to an \
         event; make new ones"
    )]
    FrozenConditions,
    #[error("the backend `{backend}` has no native streams")]
    NoNativeStream { backend: String },
}

impl ErrorDetail for CallError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}
