//! Turns the cells of a text table into columns, with either decimal mark.

use septum_core::{Device, Result, ScalarType};
use septum_sdk::{Cell, Column, Numeric, Texts, with_type};

use super::Fault;
use crate::engine::as_column;
use crate::files::Decimal;

/// A row's offset, and a column's position.
type Place = (usize, usize);

/// One column of one chunk.
pub(super) enum Cells {
    Numbers(
        fn(&str, &mut Vec<u8>) -> Result<(), &'static str>,
        Vec<u8>,
        Integers,
    ),
    Texts(Texts),
}

/// Refuses an integer, with the reason.
type IntegerCheck = fn(i128) -> Result<(), &'static str>;

/// Watches a column that is read as floats for as long as its cells are integers. If all are, they must survive, as
/// those of a binary file must.
pub(super) struct Integers {
    /// Gone once a cell is no integer.
    check: Option<IntegerCheck>,
    first_lost: Option<Fault>,
}

impl Integers {
    #[inline]
    fn see(&mut self, cell: &str, (offset, column): Place) {
        let Some(check) = self.check else { return };
        match cell
            .parse()
            .or_else(|_| cell.trim().replace('\u{2212}', "-").parse())
            .map(check)
        {
            Ok(Err(why)) if self.first_lost.is_none() => {
                let message = format!(
                    "`{cell}` {why}; subtract an offset, or write `{cell}.0` to have the column rounded"
                );
                self.first_lost = Some(Fault {
                    offset,
                    column: Some(column),
                    message,
                });
            }
            Ok(_) => {}
            Err(_) => self.check = None,
        }
    }
}

/// The first integer that a column of nothing but integers would lose.
pub(super) fn lost_integer<'a>(parts: impl Iterator<Item = &'a Cells>) -> Option<&'a Fault> {
    let mut first = None;
    for part in parts {
        let Cells::Numbers(
            _,
            _,
            Integers {
                check: Some(_),
                first_lost,
            },
        ) = part
        else {
            return None;
        };
        first = first.or(first_lost.as_ref());
    }
    first
}

/// Where each decimal mark was first seen in a number.
pub(super) struct Marks {
    given: Option<Decimal>,
    is_watching: bool,
    point: Option<Place>,
    comma: Option<Place>,
    /// Whether some comma cannot be a separator of thousands.
    is_comma_sure: bool,
}

impl Cells {
    pub fn new(ty: Option<ScalarType>) -> Self {
        fn push<T: Numeric>(cell: &str, bytes: &mut Vec<u8>) -> Result<(), &'static str> {
            T::from_text(cell).map(|value| bytes.extend_from_slice(bytemuck::bytes_of(&value)))
        }
        fn check<T: Numeric>(integer: i128) -> Result<(), &'static str> {
            T::from_cell(Cell::Integer(integer)).map(drop)
        }
        let Some(ty) = ty else {
            return Self::Texts(Texts::default());
        };
        with_type!(ty, T => {
            let integers = Integers { check: ty.is_float().then_some(check::<T>), first_lost: None };
            Self::Numbers(push::<T>, Vec::new(), integers)
        })
    }

    #[inline]
    pub fn push(&mut self, cell: &str, marks: &mut Marks, place: Place) -> Result<(), String> {
        let (push, bytes) = match self {
            Self::Numbers(push, bytes, integers) => {
                integers.see(cell, place);
                (push, bytes)
            }
            Self::Texts(texts) => {
                texts.push(cell);
                return Ok(());
            }
        };
        if marks.is_watching && cell.contains('.') {
            marks.point.get_or_insert(place);
        }
        push(cell, bytes).or_else(|_| {
            // Word processors and some spreadsheets write their own minus and spaces.
            let mut plain = cell.trim().replace('\u{2212}', "-");
            if plain.contains(',') && !plain.contains('.') && marks.given != Some(Decimal::Point) {
                marks.comma.get_or_insert(place);
                marks.is_comma_sure |= !could_be_thousands(&plain);
                plain = plain.replacen(',', ".", 1);
            }
            push(&plain, bytes).map_err(|why| match cell.chars().take(40).collect::<String>() {
                shown if shown.is_empty() => "the cell is empty".to_owned(),
                shown => format!("`{}` {why}", shown.escape_debug()),
            })
        })
    }
}

fn could_be_thousands(number: &str) -> bool {
    let parts = number.trim_start_matches(['+', '-']).split_once(',');
    parts.is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && rest.len() == 3
            && rest.bytes().all(|byte| byte.is_ascii_digit())
    })
}

impl Marks {
    pub fn new(given: Option<Decimal>, may_have_commas: bool) -> Self {
        Self {
            given,
            is_watching: may_have_commas || given.is_some(),
            point: None,
            comma: None,
            is_comma_sure: false,
        }
    }

    /// The mark of the whole file. Where both occur one must separate thousands, which is not guessed at.
    pub fn decide<'a>(
        all: impl Iterator<Item = &'a Self> + Clone,
        given: Option<Decimal>,
        is_comma_usual: bool,
    ) -> Result<Decimal, Fault> {
        let refuse = |(offset, column): Place, message: &str| {
            Err(Fault {
                offset,
                column: Some(column),
                message: message.to_owned(),
            })
        };
        let is_sure =
            is_comma_usual || given.is_some() || all.clone().any(|marks| marks.is_comma_sure);
        match (
            all.clone().find_map(|marks| marks.point),
            all.clone().find_map(|marks| marks.comma),
        ) {
            (Some(point), _) if given == Some(Decimal::Comma) => refuse(
                point,
                "the number has a point, but the decimal mark is a comma",
            ),
            (Some(point), Some(comma)) => refuse(
                point.max(comma),
                "some numbers have a point and others a comma; save them with one mark, and none for thousands",
            ),
            (None, Some(comma)) if !is_sure => refuse(
                comma,
                "the comma may be a decimal mark or separate thousands; for the first, pass `--decimal comma`",
            ),
            (None, Some(_)) => Ok(Decimal::Comma),
            (None, None) if is_comma_usual => Ok(given.unwrap_or(Decimal::Comma)),
            _ => Ok(given.unwrap_or(Decimal::Point)),
        }
    }
}

pub(super) fn join_numbers<'a>(
    parts: impl Iterator<Item = &'a Cells>,
    ty: ScalarType,
    rows: usize,
    name: &str,
    device: &Device,
) -> Result<Column> {
    let buffer = device.host_buffer::<u8>(name, rows * ty.size_bytes())?;
    let (mut all, mut start) = (buffer.write()?, 0);
    for part in parts {
        if let Cells::Numbers(_, bytes, _) = part {
            all[start..][..bytes.len()].copy_from_slice(bytes);
            start += bytes.len();
        }
    }
    drop(all);
    as_column(&buffer, ty)
}

/// Integers if all cells are, doubles if all are numbers, and texts if that would lose a leading zero or a digit.
pub(super) fn infer<'a>(
    parts: impl Iterator<Item = &'a Cells> + Clone,
    decimal: Decimal,
) -> Column {
    let cells = || {
        parts
            .clone()
            .filter_map(|part| {
                if let Cells::Texts(texts) = part {
                    Some(texts.iter())
                } else {
                    None
                }
            })
            .flatten()
    };
    let is_code = |cell: &str| matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..]);
    // A column with both marks, or with commas that may separate thousands, stays text.
    let has_commas = !cells().any(|cell| cell.contains('.'))
        && (decimal == Decimal::Comma
            || cells().any(|cell| cell.contains(',') && !could_be_thousands(cell)));
    let as_double = |cell: &str| {
        let is_long_integer = cell.len() > 15
            && cell
                .trim_start_matches('-')
                .bytes()
                .all(|byte| byte.is_ascii_digit());
        let number = if has_commas {
            cell.replacen(',', ".", 1).parse::<f64>()
        } else {
            cell.parse()
        };
        number.ok().filter(|number| {
            !is_long_integer && (number.is_finite() || !cell.contains(|c: char| c.is_ascii_digit()))
        })
    };
    let numbers = || {
        (cells()
            .map(|cell| cell.parse::<i64>().ok())
            .collect::<Option<Vec<_>>>()
            .map(Column::from))
        .or_else(|| {
            cells()
                .map(|cell| cell.parse::<u64>().ok())
                .collect::<Option<Vec<_>>>()
                .map(Column::from)
        })
        .or_else(|| {
            cells()
                .map(as_double)
                .collect::<Option<Vec<_>>>()
                .map(Column::from)
        })
    };
    (!cells().any(is_code))
        .then(numbers)
        .flatten()
        .unwrap_or_else(|| {
            let mut texts = Texts::default();
            cells().for_each(|cell| texts.push(cell));
            texts.into()
        })
}
