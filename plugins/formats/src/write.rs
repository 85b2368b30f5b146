//! Hands a table to a format, in Arrow's layout.

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BooleanArray, LargeStringArray, RecordBatch, RecordBatchOptions, StringArray,
    UInt32Array,
};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::{DataType, Field, Schema};
use flate2::Compression;
use flate2::write::GzEncoder;
use septum_core::{Result, ScalarType, bail};
use septum_sdk::{Carried, Column, Need, Table};

use crate::error::catch_panic;
use crate::text::formula;
use crate::{FileType, FormatError, StoredColumn, Threads, limits, numbers, stored};

pub(crate) const DEFAULT_TABLE_NAME: &str = "rows";

/// Writes a table as a file of this type. A format that stores its name calls it `rows`.
pub fn write(
    table: &Table,
    file_type: FileType,
    out: &mut (dyn Write + Send),
    threads: &dyn Threads,
) -> Result<()> {
    write_named(DEFAULT_TABLE_NAME, table, file_type, out, threads)
}

/// Like [`write()`], for a table that is called `name`.
pub fn write_named(
    name: &str,
    table: &Table,
    file_type: FileType,
    out: &mut (dyn Write + Send),
    threads: &dyn Threads,
) -> Result<()> {
    let format = file_type.format;
    let batch = to_batch(table, format.is_text())?;
    let write = |out: &mut (dyn Write + Send)| {
        catch_panic(|| format.write_named(name, &batch, out, threads))
    };
    if file_type.is_gzipped {
        let mut packed = GzEncoder::new(out, Compression::fast());
        write(&mut packed)?;
        packed.finish().map_err(FormatError::from)?;
    } else {
        write(out)?;
    }
    Ok(())
}

/// A copy of a table in Arrow's layout, as a binary file would have it.
pub fn table_to_batch(table: &Table) -> Result<RecordBatch> {
    to_batch(table, false)
}

fn to_batch(table: &Table, is_for_text: bool) -> Result<RecordBatch> {
    // The copies of the columns, and as much again for the format's own buffers.
    let row_bytes: usize = table
        .columns()
        .map(|(_, column)| column.ty().map_or(4, ScalarType::size_bytes))
        .sum();
    limits::check_memory(0, 2 * (row_bytes * table.rows()) as u64)?;

    let mut names = HashSet::new();
    let mut fields = Vec::new();
    let mut arrays = Vec::new();
    for (name, column) in table.columns() {
        if !is_for_text && !names.insert(name) {
            bail!(
                InvalidInput,
                "two columns are called `{name}`, which only a text file allows"
            );
        }
        let plain_field =
            |array: &ArrayRef| Field::new(name, array.data_type().clone(), array.null_count() > 0);
        let (field, array) = match column.carried::<StoredColumn>() {
            Some(cells) if stored::is_text(&cells.field) && !is_for_text => {
                let array = with_type_inferred(cells)?;
                (plain_field(&array), array)
            }
            Some(column) => (
                stored::renamed(Field::clone(&column.field), name),
                column.array.clone(),
            ),
            None => {
                let array = to_array(column)?;
                (plain_field(&array), array)
            }
        };
        fields.push(field);
        arrays.push(array);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(table.rows()));
    let batch = RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options);
    Ok(batch.map_err(FormatError::from)?)
}

pub(crate) fn to_array(column: &Column) -> Result<ArrayRef> {
    let Some(ty) = column.ty() else {
        let mut strings = Vec::with_capacity(column.len());
        column.visit(0..column.len(), |_, cell| {
            strings.push(cell.to_string());
            Ok(())
        })?;
        return Ok(string_array(strings.iter().map(String::as_str)));
    };
    let bytes = column.with_bytes(|bytes| Buffer::from(bytes))?;
    Ok(crate::stored::primitive_array(
        numbers::data_type(ty),
        column.len(),
        bytes,
    )?)
}

fn string_array<'a>(strings: impl ExactSizeIterator<Item = &'a str> + Clone) -> ArrayRef {
    if strings.clone().map(str::len).sum::<usize>() > i32::MAX as usize {
        Arc::new(LargeStringArray::from_iter_values(strings))
    } else {
        Arc::new(StringArray::from_iter_values(strings))
    }
}

/// The cells of a text file as integers if all are, as doubles if all are numbers, and as strings
/// if that would lose a leading zero or a digit.
fn with_type_inferred(cells: &StoredColumn) -> Result<ArrayRef> {
    if let Some(error) = &cells.not_utf8 {
        return Err(error.clone());
    }
    if let Some(nulls) = cells.array.nulls().filter(|nulls| nulls.null_count() > 0) {
        return with_nulls_inferred(cells, nulls);
    }
    let Some(cell) = stored::row_bytes(&cells.array) else {
        return Ok(arrow_array::new_null_array(
            &DataType::Null,
            cells.array.len(),
        ));
    };
    let strings = (0..cells.array.len()).map(|row| str::from_utf8(cell(row)).unwrap_or_default());
    fn digits(text: &str) -> &[u8] {
        text.trim_start_matches(['+', '-']).as_bytes()
    }
    let is_integer = |text: &str| digits(text).iter().all(u8::is_ascii_digit);
    let is_code =
        |text: &str| matches!(digits(text), [b'0', b'0'..=b'9', ..]) || text.trim() != text;
    let is_long_integer =
        |text: &str| is_integer(text) && digits(text).len() > f64::DIGITS as usize;

    let need = if strings
        .clone()
        .any(|text| is_code(text) || !numbers::is_number(text.as_bytes()))
    {
        None
    } else if strings.clone().all(is_integer) {
        Some(Need::Key)
    } else if strings.clone().any(is_long_integer) {
        None
    } else {
        Some(Need::Numbers(ScalarType::F64))
    };
    match need.and_then(|need| cells.to_numbers(need).ok()) {
        Some(numbers) => to_array(&numbers),
        None => Ok(string_array(strings.map(formula::unguarded))),
    }
}

/// The same for cells of which some are null, as those of a dataset's partition may be.
fn with_nulls_inferred(cells: &StoredColumn, nulls: &NullBuffer) -> Result<ArrayRef> {
    let is_valid = BooleanArray::new(nulls.inner().clone(), None);
    let array = arrow_select::filter::filter(&cells.array, &is_valid).map_err(FormatError::from)?;
    let values = with_type_inferred(&StoredColumn {
        array,
        ..cells.clone()
    })?;
    let mut next_value = 0..;
    let indices: UInt32Array = nulls
        .iter()
        .map(|is_valid| if is_valid { next_value.next() } else { None })
        .collect();
    Ok(arrow_select::take::take(&values, &indices, None).map_err(FormatError::from)?)
}
