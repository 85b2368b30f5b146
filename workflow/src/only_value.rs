//! Finds out whether a column has one value in all its rows, as `run` has in an event.

use septum_core::Result;
use septum_sdk::Column;

/// The different values of a column, as text.
pub(crate) enum Distinct {
    NoRows,
    One(String),
    /// The first two.
    Several([String; 2]),
}

pub(crate) fn distinct_values(column: &Column) -> Result<Distinct> {
    if column.is_empty() {
        return Ok(Distinct::NoRows);
    }
    let first = text_at(column, 0)?;

    // Integers are compared as numbers, so `7` and `7.0` are one value.
    let Ok(integers) = column.to_keys() else {
        return distinct_texts(column, first);
    };
    let width = integers.ty().map_or(1, |ty| ty.size_bytes());
    let other_row = integers.with_bytes(|bytes| {
        let mut values = bytes.chunks_exact(width);
        values.position(|value| value != &bytes[..width])
    })?;

    Ok(match other_row {
        Some(row) => Distinct::Several([first, text_at(column, row)?]),
        // Leading zeros stay, since the names of files may have them too.
        None if first.bytes().all(|byte| byte.is_ascii_digit()) => Distinct::One(first),
        None => Distinct::One(text_at(&integers, 0)?),
    })
}

fn distinct_texts(column: &Column, first: String) -> Result<Distinct> {
    /// A column that has several values mostly shows it early.
    const ROWS_AT_ONCE: usize = 256;

    let mut other = None;
    for start in (0..column.len()).step_by(ROWS_AT_ONCE) {
        column.visit(start..start + ROWS_AT_ONCE, |_, cell| {
            let text = cell.to_string();
            if text.trim() != first {
                other.get_or_insert(text);
            }
            Ok(())
        })?;
        if let Some(other) = other {
            return Ok(Distinct::Several([first, other]));
        }
    }
    Ok(Distinct::One(first))
}

fn text_at(column: &Column, row: usize) -> Result<String> {
    let mut text = String::new();
    column.visit(row..row + 1, |_, cell| {
        text = cell.to_string().trim().to_owned();
        Ok(())
    })?;
    Ok(text)
}
