//! Turns a stored column into the numbers that a step needs, by the SDK's rule for a single value.

mod cells;
mod marks;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{ArrowNativeType, Buffer};
use arrow_schema::{DataType, Field};
use septum_core::ScalarType;
use septum_sdk::{Cell, Need, Numeric, with_type};

pub(crate) use self::cells::is_number;
use self::marks::MarkUse;
pub(crate) use self::marks::{DecimalHint, DecimalMarks, could_separate_thousands};
use crate::{FormatError, stored};

const TYPES: [(ScalarType, DataType); 10] = [
    (ScalarType::I8, DataType::Int8),
    (ScalarType::U8, DataType::UInt8),
    (ScalarType::I16, DataType::Int16),
    (ScalarType::U16, DataType::UInt16),
    (ScalarType::I32, DataType::Int32),
    (ScalarType::U32, DataType::UInt32),
    (ScalarType::I64, DataType::Int64),
    (ScalarType::U64, DataType::UInt64),
    (ScalarType::F32, DataType::Float32),
    (ScalarType::F64, DataType::Float64),
];

/// Arrow's type for numbers of `ty`.
pub(crate) fn data_type(ty: ScalarType) -> DataType {
    let found = TYPES.into_iter().find(|(own, _)| *own == ty);
    found.map_or(DataType::Null, |(_, data_type)| data_type)
}

/// The type that holds each value of `data_type` exactly, if those are plain numbers.
pub(crate) fn number_type(data_type: &DataType) -> Option<ScalarType> {
    match data_type {
        DataType::Dictionary(_, values) => number_type(values),
        DataType::Boolean => Some(ScalarType::U8),
        DataType::Float16 => Some(ScalarType::F32),
        _ => TYPES
            .into_iter()
            .find(|(_, own)| own == data_type)
            .map(|(ty, _)| ty),
    }
}

/// A value that a step cannot take.
#[derive(Debug, Clone)]
pub(crate) struct BadCell {
    /// From 0.
    pub row: usize,
    pub message: String,
}

impl From<FormatError> for BadCell {
    fn from(error: FormatError) -> Self {
        Self {
            row: 0,
            message: error.to_string(),
        }
    }
}

/// Some rows of a column as numbers. Keys are the 64 bits of an `i64` or of a `u64`.
pub(crate) struct Converted {
    pub bytes: Buffer,
    pub evidence: Evidence,
}

/// What rows have shown that can be judged only when all are read.
#[derive(Debug, Default)]
pub(crate) struct Evidence {
    /// Of keys: the first that only `i64` holds, and the first that only `u64` does.
    first_negative: Option<usize>,
    first_unsigned: Option<usize>,
    /// Of text that is read as floats: whether a cell is spelt otherwise than as an integer. If
    /// none is, the column is one of integers, which must convert exactly.
    has_fractions: bool,
    first_rounded_integer: Option<BadCell>,
    point: MarkUse,
    comma: MarkUse,
}

impl Evidence {
    /// Adds that of the rows from `first_row` on.
    pub fn append(&mut self, later: &Self, first_row: usize) {
        let moved = |row: Option<usize>| row.map(|row| first_row + row);
        self.first_negative = self.first_negative.or(moved(later.first_negative));
        self.first_unsigned = self.first_unsigned.or(moved(later.first_unsigned));
        self.has_fractions |= later.has_fractions;
        if let (None, Some(cell)) = (&self.first_rounded_integer, &later.first_rounded_integer) {
            self.first_rounded_integer = Some(BadCell {
                row: first_row + cell.row,
                message: cell.message.clone(),
            });
        }
        self.point.append(&later.point, first_row);
        self.comma.append(&later.comma, first_row);
    }

    /// Whether text that was read as floats has turned out to be integers.
    pub fn has_only_integers(&self, field: &Field) -> bool {
        stored::is_text(field) && !self.has_fractions
    }

    /// The type of the whole column's numbers.
    pub fn column_type(&self, field: &Field, need: Need) -> Result<ScalarType, BadCell> {
        if let Some(cell) = self
            .first_rounded_integer
            .as_ref()
            .filter(|_| !self.has_fractions)
        {
            return Err(cell.clone());
        }
        match (self.first_negative, self.first_unsigned) {
            (Some(negative), Some(unsigned)) => Err(BadCell {
                row: negative.max(unsigned),
                message:
                    "there are both negative keys and keys past 2⁶³, which no 64-bit integer holds"
                        .to_owned(),
            }),
            (None, Some(_)) => Ok(ScalarType::U64),
            _ => Ok(need.type_for(number_type(field.data_type()))),
        }
    }

    /// The bits of a key, which is the cell of `row`.
    fn key(&mut self, row: usize, cell: Cell<'_>) -> Result<i64, &'static str> {
        match i64::from_cell(cell) {
            Ok(key) => {
                if key < 0 {
                    self.first_negative.get_or_insert(row);
                }
                Ok(key)
            }
            Err(not_signed) => {
                let key = u64::from_cell(cell).map_err(|_| not_signed)?;
                self.first_unsigned.get_or_insert(row);
                Ok(key.cast_signed())
            }
        }
    }
}

/// What a number is made of a cell with. An error is the end of a sentence about the value.
trait Rule<T>: Fn(&mut Evidence, usize, Cell<'_>) -> Result<T, &'static str> {}

impl<T, F: Fn(&mut Evidence, usize, Cell<'_>) -> Result<T, &'static str>> Rule<T> for F {}

/// The rows of `array`, which is of the column `field`, as numbers that meet `need`.
pub(crate) fn convert(field: &Field, array: &ArrayRef, need: Need) -> Result<Converted, BadCell> {
    let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    if let Some(row) = nulls.and_then(|nulls| nulls.iter().position(|is_valid| !is_valid)) {
        return Err(BadCell {
            row,
            message: "the value is missing".to_owned(),
        });
    }
    let array = stored::expanded(array)?;
    let (Need::Numbers(ty) | Need::Finite(ty)) = need else {
        return convert_with(field, &array, Evidence::key);
    };
    let must_be_finite = matches!(need, Need::Finite(_));
    with_type!(ty, T => {
        if let Some(bytes) = unconverted::<T>(&array, must_be_finite) {
            return Ok(Converted { bytes, evidence: Evidence::default() });
        }
        convert_with(field, &array, |_: &mut Evidence, _, cell: Cell<'_>| match T::from_cell(cell) {
            Ok(value) if must_be_finite && !value.to_cell().is_finite() => Err("is not a finite number"),
            outcome => outcome,
        })
    })
}

/// The array's own bytes, if they are what is needed.
fn unconverted<T: Numeric + ArrowNativeType>(
    array: &ArrayRef,
    must_be_finite: bool,
) -> Option<Buffer> {
    if *array.data_type() != data_type(T::TYPE) {
        return None;
    }
    let data = array.to_data();
    let bytes = data.buffers()[0]
        .slice_with_length(data.offset() * size_of::<T>(), data.len() * size_of::<T>());
    let is_finite = || {
        bytes
            .typed_data::<T>()
            .iter()
            .fold(true, |all, value| all & value.to_cell().is_finite())
    };
    (!must_be_finite || is_finite()).then_some(bytes)
}

fn convert_with<T: Numeric + ArrowNativeType>(
    field: &Field,
    array: &ArrayRef,
    rule: impl Rule<T>,
) -> Result<Converted, BadCell> {
    let cast = |to: DataType| arrow_cast::cast(array, &to).map_err(FormatError::from);
    // The cells of a text file, for which the speed matters most.
    if let Some(cells) = array.as_binary_opt::<i32>() {
        return cells::parse(field, array.len(), |row| cells.value(row), rule);
    }
    if let Some(cell) = stored::row_bytes(array) {
        return cells::parse(field, array.len(), &cell, rule);
    }
    match array.data_type() {
        DataType::Float16 | DataType::Float32 => {
            let floats = cast(DataType::Float32)?;
            convert_all(floats.as_primitive::<Float32Type>().values(), rule)
        }
        DataType::Float64 => convert_all(array.as_primitive::<Float64Type>().values(), rule),
        DataType::UInt64 => convert_all(array.as_primitive::<UInt64Type>().values(), rule),
        // A time is its count of the unit that it is stored in.
        other
            if number_type(other).is_some()
                || matches!(
                    other,
                    DataType::Timestamp(..) | DataType::Duration(_) | DataType::Date32
                ) =>
        {
            let integers = cast(DataType::Int64)?;
            convert_all(integers.as_primitive::<Int64Type>().values(), rule)
        }
        // By way of their digits, so that they are rounded once.
        other if other.is_numeric() => convert_with(field, &cast(DataType::Utf8)?, rule),
        other => Err(BadCell {
            row: 0,
            message: format!("its values are of the type {other}, and not numbers"),
        }),
    }
}

fn convert_all<S: Numeric, T: ArrowNativeType>(
    values: &[S],
    rule: impl Rule<T>,
) -> Result<Converted, BadCell> {
    let mut evidence = Evidence::default();
    let mut numbers = Vec::with_capacity(values.len());
    for (row, value) in values.iter().enumerate() {
        let cell = value.to_cell();
        match rule(&mut evidence, row, cell) {
            Ok(number) => numbers.push(number),
            Err(why) => {
                return Err(BadCell {
                    row,
                    message: format!("`{cell}` {why}"),
                });
            }
        }
    }
    Ok(Converted {
        bytes: Buffer::from_vec(numbers),
        evidence,
    })
}
