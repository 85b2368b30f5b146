//! Finds where two results differ.

use septum_core::Result;
use septum_sdk::Column;

/// A row in which two columns differ, with both values as they print.
pub(super) struct Difference {
    pub row: usize,
    pub expected: String,
    pub actual: String,
}

/// The first row in which two columns differ.
///
/// Floats may differ by `tolerance` times the larger magnitude.
pub(super) fn first_difference(
    expected: &Column,
    actual: &Column,
    tolerance: f64,
) -> Result<Option<Difference>> {
    let is_numeric = expected.ty().is_some();
    if is_numeric && have_same_bytes(expected, actual)? {
        return Ok(None);
    }

    let has_tolerance = tolerance > 0.0 && expected.ty().is_some_and(|ty| ty.is_float());
    for row in 0..expected.len().max(actual.len()) {
        // Cells are compared as they print, so that all NaNs are equal.
        let expected = format_cell(expected, row)?;
        let actual = format_cell(actual, row)?;
        if expected == actual || (has_tolerance && are_close(&expected, &actual, tolerance)) {
            continue;
        }
        return Ok(Some(Difference {
            row,
            expected,
            actual,
        }));
    }
    Ok(None)
}

fn have_same_bytes(left: &Column, right: &Column) -> Result<bool> {
    left.with_bytes(|left| right.with_bytes(|right| left == right))?
}

/// The cell as it prints, or `absent` past the end of the column.
fn format_cell(column: &Column, row: usize) -> Result<String> {
    let mut text = None;
    column.visit(row..row + 1, |_, cell| {
        text = Some(cell.to_string());
        Ok(())
    })?;
    Ok(text.unwrap_or_else(|| "absent".to_owned()))
}

fn are_close(left: &str, right: &str, tolerance: f64) -> bool {
    let (Ok(left), Ok(right)) = (left.parse::<f64>(), right.parse::<f64>()) else {
        return false;
    };
    let distance = (left - right).abs();
    distance.is_finite() && distance <= tolerance * left.abs().max(right.abs())
}
