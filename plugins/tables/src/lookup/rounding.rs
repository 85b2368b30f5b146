//! Refuses constants whose differences are lost in `f32`, the type that `lookup` gives by default.

use septum_sdk::{Context, Derived, Input, Result, ScalarType, Setup};

use super::error::LookupError;

/// Rounding may move a value by this share of the spread of its column.
const MAX_SHARE_OF_SPREAD: f64 = 0.01;
/// Values that differ by less than this share of their size are one value with the rounding errors
/// of `f64`, as 0.3 and 0.1 + 0.2 are.
const NOISE: f64 = 256.0 * f64::EPSILON;

pub(super) struct RoundingCheck {
    table: String,
    column: String,
    unrounded: Input<f64>,
    /// An empty array, which is kept with a side table once that has passed.
    passed: Derived<u32>,
}

impl RoundingCheck {
    /// It is `None` if the column's type has no digits to lose. Integers convert exactly or fail.
    /// Nor is a table checked that steps make, since each event would have to wait for its values.
    pub fn new(setup: &mut Setup<'_>, table: &str, column: &str) -> Result<Option<Self>> {
        let name = format!("{table}.{column}");
        if !setup.is_in_side_table(&name) {
            return Ok(None);
        }
        let is_text = setup.text_kind(&name).is_some();
        if !is_text && !matches!(setup.column_type(&name), None | Some(ScalarType::F64)) {
            return Ok(None);
        }
        let unrounded = setup.input(&name)?;
        Ok(Some(Self {
            table: table.to_owned(),
            column: column.to_owned(),
            unrounded,
            passed: setup.derived("rounding passed", &[unrounded.into()])?,
        }))
    }

    /// Checks each side table once.
    pub fn run(&self, cx: Context<'_>) -> Result<()> {
        cx.derived(self.passed, || {
            self.check(&cx.input(self.unrounded)?.read()?)?;
            cx.scratch("rounding check", 0)
        })?;
        Ok(())
    }

    fn check(&self, values: &[f64]) -> Result<()> {
        let low = values.iter().copied().fold(f64::INFINITY, f64::min);
        let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let spread = high - low;
        if spread <= NOISE * high.abs() {
            return Ok(());
        }
        let is_lost = |&value: &f64| {
            let rounded = value as f32;
            // A value that prints the same after rounding may have been written from an `f32`.
            (f64::from(rounded) - value).abs() > MAX_SHARE_OF_SPREAD * spread
                && rounded.to_string().parse() != Ok(value)
        };
        match values.iter().position(is_lost) {
            Some(row) => Err(LookupError::LostInRounding {
                table: self.table.clone(),
                column: self.column.clone(),
                row,
                value: values[row],
                low,
                high,
            }
            .into()),
            None => Ok(()),
        }
    }
}
