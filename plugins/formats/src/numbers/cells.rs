//! Numbers that are written as text.

use arrow_buffer::{ArrowNativeType, Buffer};
use arrow_schema::Field;
use septum_sdk::{Cell, Numeric, ScalarType};

use super::{BadCell, Converted, DecimalHint, Evidence, Rule};
use crate::stored;

/// Signs that people put between groups of three digits.
const GROUPING_SIGNS: [char; 8] = [',', '.', '\'', '\u{2019}', '_', ' ', '\u{a0}', '\u{202f}'];

/// A number in the spelling that Rust reads. Word processors have a minus of their own, and Fortran
/// writes the exponent of a double with a `D`.
fn plain_spelling(cell: &str) -> String {
    let cell = cell.trim();
    match cell {
        _ if cell.eq_ignore_ascii_case("true") => "1".to_owned(),
        _ if cell.eq_ignore_ascii_case("false") => "0".to_owned(),
        _ if cell.contains(['.', ',']) => cell.replace('\u{2212}', "-").replace(['D', 'd'], "e"),
        _ => cell.replace('\u{2212}', "-"),
    }
}

fn has_grouped_digits(cell: &str) -> bool {
    let groups: Vec<&str> = cell
        .trim()
        .trim_start_matches(['+', '-', '\u{2212}'])
        .split(GROUPING_SIGNS)
        .collect();
    let are_digits = groups
        .iter()
        .all(|group| !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit()));
    let has_threes = match groups[..] {
        [_, second] => second.len() == 3,
        // The last may be the fraction.
        [_, ref middle @ .., _] => middle.iter().all(|group| group.len() == 3),
        _ => false,
    };
    are_digits && groups[0].len() <= 3 && has_threes
}

/// Whether a cell is a number in some spelling, even one that is refused.
pub(crate) fn is_number(cell: &[u8]) -> bool {
    let Ok(cell) = str::from_utf8(cell) else {
        return false;
    };
    if cell.parse::<f64>().is_ok() {
        return true;
    }
    cell.contains(|c: char| c.is_ascii_digit())
        && (plain_spelling(cell)
            .replacen(',', ".", 1)
            .parse::<f64>()
            .is_ok()
            || has_grouped_digits(cell))
}

/// Reads `rows` cells of the column `field`.
pub(super) fn parse<'a, T: Numeric + ArrowNativeType>(
    field: &Field,
    rows: usize,
    cell: impl Fn(usize) -> &'a [u8],
    rule: impl Rule<T>,
) -> Result<Converted, BadCell> {
    let hint = stored::decimal_hint(field);
    let mut evidence = Evidence {
        has_fractions: !T::TYPE.is_float(),
        ..Evidence::default()
    };
    let mut numbers = Vec::with_capacity(rows);
    for row in 0..rows {
        let bytes = cell(row);
        let usual = if T::TYPE.is_float() {
            usual_float(bytes, &evidence)
        } else {
            let integer = lexical_core::parse::<i64>(bytes).ok();
            integer.and_then(|integer| rule(&mut evidence, row, Cell::Integer(integer.into())).ok())
        };
        if let Some(number) = usual {
            numbers.push(number);
            continue;
        }
        let text = str::from_utf8(bytes).unwrap_or("\u{fffd}");
        let number = match rule(&mut evidence, row, Cell::Text(text)) {
            Ok(number) => {
                evidence.see::<T>(row, text);
                Ok(number)
            }
            Err(_) => parse_respelt(text, row, hint, &mut evidence, &rule),
        };
        match number {
            Ok(number) => numbers.push(number),
            Err(why) => {
                let may_be_unit =
                    row == 0 && stored::is_text(field) && rows > 1 && is_number(cell(1));
                return Err(BadCell {
                    row,
                    message: explain(bytes, why, may_be_unit),
                });
            }
        }
    }
    Ok(Converted {
        bytes: Buffer::from_vec(numbers),
        evidence,
    })
}

/// The value of a finite float in the usual spelling, if it would add nothing to `evidence`. That
/// is nearly every cell of a column of floats, and it needs no decoding.
#[inline(always)]
fn usual_float<T: Numeric>(cell: &[u8], evidence: &Evidence) -> Option<T> {
    /// Every integer with this many digits is an `f32`.
    const EXACT_DIGITS: usize = 7;

    let digits = cell.strip_prefix(b"-").unwrap_or(cell);
    let is_settled = evidence.has_fractions && evidence.point.is_surely_decimal;
    if !is_settled && (digits.len() > EXACT_DIGITS || !digits.iter().all(u8::is_ascii_digit)) {
        return None;
    }
    let float: T = match T::TYPE {
        ScalarType::F32 => bytemuck::try_cast(lexical_core::parse::<f32>(cell).ok()?).ok()?,
        ScalarType::F64 => bytemuck::try_cast(lexical_core::parse::<f64>(cell).ok()?).ok()?,
        _ => return None,
    };
    float.to_cell().is_finite().then_some(float)
}

#[cold]
fn parse_respelt<T: Numeric>(
    text: &str,
    row: usize,
    hint: DecimalHint,
    evidence: &mut Evidence,
    rule: &impl Rule<T>,
) -> Result<T, &'static str> {
    let mut plain = plain_spelling(text);
    if plain.contains(',') && !plain.contains('.') && hint != DecimalHint::Point {
        evidence.comma.see(row, &plain, ',');
        evidence.has_fractions = true;
        plain = plain.replacen(',', ".", 1);
    } else {
        evidence.see::<T>(row, &plain);
    }
    rule(evidence, row, Cell::Text(&plain))
}

impl Evidence {
    /// Notes a number that has no comma, and that is read as a `T`.
    #[inline]
    fn see<T: Numeric>(&mut self, row: usize, text: &str) {
        if !self.point.is_surely_decimal && text.contains('.') {
            self.point.see(row, text, '.');
        }
        if self.has_fractions {
            return;
        }
        match text
            .trim()
            .parse::<i128>()
            .map(|integer| T::from_cell(Cell::Integer(integer)))
        {
            Err(_) => self.has_fractions = true,
            Ok(Err(why)) if self.first_rounded_integer.is_none() => {
                let message = format!(
                    "`{text}` {why}; subtract an offset, or write `{text}.0` to have the column \
                     rounded"
                );
                self.first_rounded_integer = Some(BadCell { row, message });
            }
            Ok(_) => {}
        }
    }
}

#[cold]
fn explain(cell: &[u8], why: &str, may_be_unit: bool) -> String {
    let text = String::from_utf8_lossy(cell);
    let shown: String = text.chars().take(40).collect();
    let shown = shown.replace(char::is_control, "\u{fffd}");
    if text.trim().is_empty() {
        "the cell is empty".to_owned()
    } else if has_grouped_digits(&text) && text.parse::<f64>().is_err() {
        format!("`{shown}` seems to have separators of thousands; save the numbers without them")
    } else if may_be_unit && !is_number(cell) && is_like_unit(&text) {
        format!("`{shown}` {why}; if this is a row of units, remove it or put `#` before it")
    } else {
        format!("`{shown}` {why}")
    }
}

/// Whether a cell that is no number is more likely a unit than a value that has gone wrong.
fn is_like_unit(cell: &str) -> bool {
    let is_missing = ["na", "n/a", "null", "none"]
        .iter()
        .any(|word| cell.eq_ignore_ascii_case(word));
    !is_missing
        && !cell.starts_with('#')
        && !cell.trim_end_matches(['2', '3']).contains(char::is_numeric)
}
