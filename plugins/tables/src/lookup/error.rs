//! Why a lookup finds no row or more than one, or cannot use what it finds.

use septum_sdk::{Context, Element, ErrorDetail, ErrorKind, Key, Result, Span};

/// Rows count from 0 in the fields, and from 1 in the messages.
#[derive(Debug, thiserror::Error)]
pub(super) enum LookupError {
    #[error("table `{table}` has the key {} again in row {}", list(key), row + 1)]
    DuplicateKey {
        table: String,
        key: Vec<i128>,
        row: usize,
    },
    #[error("row {}: `{}` is {}, a key that table `{table}` does not have", row + 1, columns.join("`, `"), list(key))]
    MissingKey {
        table: String,
        columns: Vec<String>,
        key: Vec<i128>,
        row: usize,
    },
    #[error("row {}: `{column}` is {at}, which no range{} in table `{table}` holds", row + 1, for_key(key))]
    MissingRange {
        table: String,
        column: String,
        at: i128,
        key: Vec<i128>,
        row: usize,
    },
    #[error("table `{table}`: {range} ends before it starts")]
    ReversedRange { table: String, range: RowRange },
    #[error("table `{table}`: {earlier} and {later} overlap{}", for_key(key))]
    Overlap {
        table: String,
        key: Vec<i128>,
        earlier: RowRange,
        later: RowRange,
    },
    #[error(
        "`{column}` is of another table, so it must have one value, but it has {first} and {other}"
    )]
    SeveralValues {
        column: String,
        first: i128,
        other: i128,
    },
    #[error(
        "table `{table}`, row {}: `{column}` is {value:?}, which `f32` rounds to {:?}, but the \
         column only spans {low:?} to {high:?}; give the step `type = \"f64\"`, or \
         `type = \"f32\"` to accept the rounding",
        row + 1,
        f64::from(*value as f32)
    )]
    LostInRounding {
        table: String,
        column: String,
        row: usize,
        value: f64,
        low: f64,
        high: f64,
    },
}

impl ErrorDetail for LookupError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the range {first} to {last} in row {}", row + 1)]
pub(super) struct RowRange {
    pub row: usize,
    pub first: i128,
    pub last: i128,
}

fn list(key: &[i128]) -> String {
    let values: Vec<String> = key.iter().map(i128::to_string).collect();
    values.join(", ")
}

fn for_key(key: &[i128]) -> String {
    if key.is_empty() {
        String::new()
    } else {
        format!(" for the key {}", list(key))
    }
}

/// The index that a kernel has noted in a flag, if it has.
pub(super) fn noted_index(inverted: u32) -> Option<usize> {
    (inverted != 0).then_some(!inverted as usize)
}

pub(super) fn read_at<T: Element>(values: &Span<'_, T>, index: usize) -> Result<T> {
    Ok(values.slice(index..index + 1)?.read()?[0])
}

pub(super) fn read_key(cx: Context<'_>, key: Key, row: usize) -> Result<i128> {
    Ok(key.value(read_at(&cx.key(key)?, row)?))
}
