//! A column as its file has it, on its way from an input to an output.
//!
//! The cells of a text file are a binary array, since they need not be UTF-8. Their field's
//! metadata says that they are cells, and what is known about their decimal mark.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field, FieldRef};
use septum_core::{Error, ErrorKind, ScalarType};
use septum_sdk::{Carried, Cell, Column, Need};

use crate::error::{Result, catch_panic};
use crate::numbers::{self, BadCell, DecimalHint, DecimalMarks, Evidence};
use crate::{FormatError, limits};

/// The metadata key whose value is a [`DecimalHint`].
const TEXT_KEY: &str = "septum.text";
/// The keys for a name that is not UTF-8: its bytes in hexadecimal, and its line.
const NAME_KEY: &str = "septum.name";
const NAME_LINE_KEY: &str = "septum.name_line";
/// The key whose value is the name of a type that Arrow's library lacks.
const UNSUPPORTED_KEY: &str = "septum.unsupported";

pub(crate) const NOT_UTF8: &str =
    "is not UTF-8, which a binary output needs; save the file as UTF-8, or write a text output";

/// The field of a text file's column, whose name stands on `line`.
pub(crate) fn text_field(name: &[u8], decimal: DecimalHint, line: usize) -> Field {
    let mut metadata = HashMap::from([(TEXT_KEY.to_owned(), decimal.name().to_owned())]);
    if str::from_utf8(name).is_err() {
        metadata.insert(NAME_KEY.to_owned(), hex::encode(name));
        metadata.insert(NAME_LINE_KEY.to_owned(), line.to_string());
    }
    Field::new(String::from_utf8_lossy(name), DataType::Binary, false).with_metadata(metadata)
}

/// A field that stands in for a column of the type `type_name`. It is an error only if it is read.
pub fn unsupported_field(name: &str, type_name: &str, size_bytes: i32) -> Field {
    let metadata = HashMap::from([(UNSUPPORTED_KEY.to_owned(), type_name.to_owned())]);
    Field::new(name, DataType::FixedSizeBinary(size_bytes), true).with_metadata(metadata)
}

pub(crate) fn check_supported(field: &Field) -> Result<()> {
    match field.metadata().get(UNSUPPORTED_KEY) {
        Some(type_name) => Err(FormatError::unsupported(format_args!(
            "column `{}` is of the type {type_name}, which septum can neither read nor keep",
            field.name()
        ))),
        None => Ok(()),
    }
}

pub(crate) fn is_text(field: &Field) -> bool {
    field.metadata().contains_key(TEXT_KEY)
}

/// What is known about the decimal mark. Strings in a binary file have a point.
pub(crate) fn decimal_hint(field: &Field) -> DecimalHint {
    let name = field.metadata().get(TEXT_KEY);
    name.and_then(|name| DecimalHint::from_name(name))
        .unwrap_or(DecimalHint::Point)
}

pub(crate) fn line_of_undecoded_name(field: &Field) -> Option<usize> {
    field.metadata().get(NAME_LINE_KEY)?.parse().ok()
}

/// A field's name as its file spelt it.
pub(crate) fn name_bytes(field: &Field) -> Vec<u8> {
    let undecoded = field
        .metadata()
        .get(NAME_KEY)
        .and_then(|name| hex::decode(name).ok());
    undecoded.unwrap_or_else(|| field.name().as_bytes().to_vec())
}

pub(crate) fn renamed(mut field: Field, name: &str) -> Field {
    if field.name() != name {
        field
            .metadata_mut()
            .retain(|key, _| key != NAME_KEY && key != NAME_LINE_KEY);
    }
    field.with_name(name)
}

/// A column with the type, values and nulls that its file has.
#[derive(Debug, Clone)]
pub struct StoredColumn {
    pub(crate) field: FieldRef,
    pub(crate) array: ArrayRef,
    /// Why the cells of a text file cannot be written as strings.
    pub(crate) not_utf8: Option<Error>,
}

impl StoredColumn {
    /// The arrays as one. The process holds `held_bytes` for their file.
    pub(crate) fn join(field: &FieldRef, arrays: &[ArrayRef], held_bytes: u64) -> Result<Self> {
        let array = match arrays {
            [] => arrow_array::new_empty_array(field.data_type()),
            [only] => only.clone(),
            _ => {
                let size_bytes = arrays
                    .iter()
                    .map(|array| limits::expanded_bytes(array))
                    .sum();
                limits::check_memory(held_bytes, 2 * size_bytes)?;
                concatenate(arrays, size_bytes)?
            }
        };
        let field = Field::clone(field).with_data_type(array.data_type().clone());
        let is_nullable = field.is_nullable() || array.null_count() > 0;
        Ok(Self {
            field: Arc::new(field.with_nullable(is_nullable)),
            array,
            not_utf8: None,
        })
    }

    /// Its values.
    pub fn array(&self) -> &ArrayRef {
        &self.array
    }
}

fn concatenate(arrays: &[ArrayRef], size_bytes: u64) -> Result<ArrayRef> {
    let concat = |arrays: &[ArrayRef]| {
        let arrays: Vec<&dyn Array> = arrays.iter().map(|array| &**array).collect();
        arrow_select::concat::concat(&arrays)
    };
    let cast_all = |to: &DataType| -> Result<Vec<ArrayRef>> {
        arrays
            .iter()
            .map(|array| Ok(arrow_cast::cast(array, to)?))
            .collect()
    };
    let needs_long_offsets = size_bytes > i32::MAX as u64;
    Ok(match arrays[0].data_type() {
        DataType::Utf8 if needs_long_offsets => concat(&cast_all(&DataType::LargeUtf8)?)?,
        DataType::Binary if needs_long_offsets => concat(&cast_all(&DataType::LargeBinary)?)?,
        // Arrow would append the dictionaries to each other, and pandas refuses a category that
        // occurs twice.
        dictionary @ DataType::Dictionary(_, values) => {
            let categories = arrays[0].as_any_dictionary().values();
            if arrays
                .iter()
                .all(|array| array.as_any_dictionary().values() == categories)
            {
                let share =
                    |array: &ArrayRef| array.as_any_dictionary().with_values(categories.clone());
                concat(&arrays.iter().map(share).collect::<Vec<_>>())?
            } else {
                arrow_cast::cast(&concat(&cast_all(values)?)?, dictionary)?
            }
        }
        _ => concat(arrays)?,
    })
}

/// Reads the rows of an array of strings or of byte strings. A null is empty.
type RowBytes<'a> = Box<dyn Fn(usize) -> &'a [u8] + 'a>;

pub(crate) fn row_bytes(array: &dyn Array) -> Option<RowBytes<'_>> {
    fn reader<'a, A, T>(array: A) -> Option<RowBytes<'a>>
    where
        A: arrow_array::ArrayAccessor<Item = &'a T> + 'a,
        T: AsRef<[u8]> + ?Sized + 'a,
    {
        Some(Box::new(move |row| {
            if array.is_null(row) {
                &[]
            } else {
                array.value(row).as_ref()
            }
        }))
    }
    match array.data_type() {
        DataType::Utf8 => reader(array.as_string::<i32>()),
        DataType::LargeUtf8 => reader(array.as_string::<i64>()),
        DataType::Utf8View => reader(array.as_string_view()),
        DataType::Binary => reader(array.as_binary::<i32>()),
        DataType::LargeBinary => reader(array.as_binary::<i64>()),
        DataType::BinaryView => reader(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => reader(array.as_fixed_size_binary()),
        _ => None,
    }
}

/// An array with each row's own value, where it has a dictionary or runs.
pub(crate) fn expanded(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Dictionary(_, values) => arrow_cast::cast(array, values)?,
        DataType::RunEndEncoded(_, values) => arrow_cast::cast(array, values.data_type())?,
        _ => array.clone(),
    })
}

/// Shows values of any type as text. A value that cannot be shown is an error, not a text that says
/// so.
pub(crate) fn formatter(array: &dyn Array) -> Result<ArrayFormatter<'_>> {
    const OPTIONS: FormatOptions<'static> = FormatOptions::new().with_display_error(false);
    Ok(ArrayFormatter::try_new(array, &OPTIONS)?)
}

impl Carried for StoredColumn {
    fn rows(&self) -> usize {
        self.array.len()
    }

    fn number_type(&self) -> Option<ScalarType> {
        numbers::number_type(self.array.data_type())
    }

    fn visit(
        &self,
        rows: Range<usize>,
        visit: &mut dyn FnMut(usize, Cell<'_>) -> septum_core::Result<()>,
    ) -> septum_core::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let array = expanded(&self.array.slice(rows.start, rows.len()))?;
        if let Some(cell) = row_bytes(&array) {
            let text = |row: usize| String::from_utf8_lossy(cell(row - rows.start));
            return rows
                .clone()
                .try_for_each(|row| visit(row, Cell::Text(&text(row))));
        }
        let formatter = formatter(&array)?;
        for row in rows.clone() {
            let text = formatter.value(row - rows.start).try_to_string();
            visit(row, Cell::Text(&text.map_err(FormatError::from)?))?;
        }
        Ok(())
    }

    fn to_numbers(&self, need: Need) -> septum_core::Result<Column> {
        let refuse = |cell: BadCell| {
            Error::new(
                ErrorKind::InvalidInput,
                format!("row {}: {}", cell.row + 1, cell.message),
            )
        };
        let converted = numbers::convert(&self.field, &self.array, need).map_err(refuse)?;
        let mut evidence = Evidence::default();
        evidence.append(&converted.evidence, 0);
        let ty = evidence.column_type(&self.field, need).map_err(refuse)?;
        let mut marks = DecimalMarks::default();
        marks.add(0, &self.field, &evidence);
        match marks.doubt() {
            Some((_, cell)) => Err(refuse(cell)),
            None => Ok(Column::from_bytes(ty, &converted.bytes)),
        }
    }

    fn take(&self, rows: &[u32]) -> septum_core::Result<Column> {
        let share = rows.len() as f64 / self.array.len().max(1) as f64;
        limits::check_memory(
            0,
            (share * limits::expanded_bytes(&self.array) as f64) as u64,
        )?;
        let rows = UInt32Array::from(rows.to_vec());
        let array = catch_panic(|| Ok(arrow_select::take::take(&self.array, &rows, None)?))?;
        Ok(Column::from(Self {
            array,
            ..self.clone()
        }))
    }
}

impl From<StoredColumn> for Column {
    fn from(column: StoredColumn) -> Self {
        Self::from_carried(column)
    }
}

/// An array of `rows` values of a type with a fixed width, none of them null.
pub(crate) fn primitive_array(
    data_type: DataType,
    rows: usize,
    bytes: arrow_buffer::Buffer,
) -> Result<ArrayRef> {
    let data = arrow_data::ArrayData::builder(data_type)
        .len(rows)
        .add_buffer(bytes)
        .align_buffers(true);
    Ok(arrow_array::make_array(data.build()?))
}
