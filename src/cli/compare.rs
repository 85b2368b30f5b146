//! Where two results differ.

use septum_core::Result;
use septum_sdk::Column;

/// The first row in which two columns differ, with both values. Floats may differ by `tolerance` times the larger.
pub(super) fn first_difference(
    [one, other]: [&Column; 2],
    tolerance: f64,
) -> Result<Option<(usize, [String; 2])>> {
    if one.ty().is_some() && one.with_bytes(|one| other.with_bytes(|other| one == other))?? {
        return Ok(None);
    }
    let cell = |column: &Column, row: usize| {
        let mut text = None;
        column.visit(
            row..row + 1,
            |_, cell| Ok(_ = text.insert(cell.to_string())),
        )?;
        Ok::<_, septum_core::Error>(text.unwrap_or_else(|| "absent".to_owned()))
    };
    let is_lenient = tolerance > 0.0 && one.ty().is_some_and(|ty| ty.is_float());
    for row in 0..one.len().max(other.len()) {
        // All NaNs count as one, and they print alike.
        let cells = [cell(one, row)?, cell(other, row)?];
        let [a, b] = cells
            .each_ref()
            .map(|text| text.parse().unwrap_or(f64::NAN));
        let is_close =
            is_lenient && (a - b).is_finite() && (a - b).abs() <= tolerance * a.abs().max(b.abs());
        if cells[0] != cells[1] && !is_close {
            return Ok(Some((row, cells)));
        }
    }
    Ok(None)
}
