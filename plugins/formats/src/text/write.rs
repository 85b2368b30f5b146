//! Writes a text table, with `\n` and the shortest digits that read back as the same number.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, RecordBatch, downcast_integer_array};
use arrow_schema::{DataType, Field};

use super::formula::{GUARD, is_formula};
use crate::error::{Result, catch_panic};
use crate::{FormatError, Threads, stored};

/// How many cells one thread takes at a time.
const CHUNK_CELLS: usize = 1 << 16;
/// The fewest rows of those, since each column of a chunk has a fixed cost.
const MIN_CHUNK_ROWS: usize = 16;
/// How many chunks each thread makes before they are written. It bounds the text in memory.
const CHUNKS_PER_THREAD: usize = 8;

pub(super) fn write(
    table: &RecordBatch,
    separator: u8,
    out: &mut dyn Write,
    threads: &dyn Threads,
) -> Result<()> {
    let mut header = Vec::new();
    for field in table.schema().fields() {
        push_string(&stored::name_bytes(field), separator, &mut header);
        header.push(separator);
    }
    header.pop();
    header.push(b'\n');
    out.write_all(&header)?;

    let chunk_rows = (CHUNK_CELLS / table.num_columns().max(1)).max(MIN_CHUNK_ROWS);
    let starts: Vec<usize> = (0..table.num_rows()).step_by(chunk_rows).collect();
    for round in starts.chunks(CHUNKS_PER_THREAD * threads.count()) {
        let format_chunk = |index: usize| {
            let start = round[index];
            let rows = table.slice(start, chunk_rows.min(table.num_rows() - start));
            catch_panic(|| format_rows(&rows, separator))
        };
        for text in threads.map(round.len(), format_chunk) {
            out.write_all(&text?)?;
        }
    }
    Ok(())
}

/// Appends the cell of a row to a text.
type CellWriter<'a> = Box<dyn FnMut(usize, &mut Vec<u8>) -> Result<()> + 'a>;

fn format_rows(rows: &RecordBatch, separator: u8) -> Result<Vec<u8>> {
    let arrays = rows
        .columns()
        .iter()
        .map(widened)
        .collect::<Result<Vec<_>>>()?;
    let mut columns = Vec::new();
    for (field, array) in rows.schema_ref().fields().iter().zip(&arrays) {
        columns.push((array.logical_nulls(), cell_writer(field, array, separator)?));
    }
    let mut text = Vec::with_capacity(4 * rows.num_rows() * columns.len());
    for row in 0..rows.num_rows() {
        let start = text.len();
        for (nulls, write_cell) in &mut columns {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                write_cell(row, &mut text)?;
            }
            text.push(separator);
        }
        text.truncate(text.len().saturating_sub(1).max(start));
        // A blank line would be no row.
        if text.len() == start {
            text.extend_from_slice(b"\"\"");
        }
        text.push(b'\n');
    }
    Ok(text)
}

/// The array in a type that [`cell_writer`] has a quick way for, if one holds its values.
fn widened(array: &ArrayRef) -> Result<ArrayRef> {
    let array = stored::expanded(array)?;
    Ok(match array.data_type() {
        DataType::Float16 => arrow_cast::cast(&array, &DataType::Float32)?,
        _ => array,
    })
}

fn cell_writer<'a>(field: &'a Field, array: &'a ArrayRef, separator: u8) -> Result<CellWriter<'a>> {
    fn integers<T: itoa::Integer>(values: &[T]) -> CellWriter<'_> {
        Box::new(|row, text| {
            text.extend_from_slice(itoa::Buffer::new().format(values[row]).as_bytes());
            Ok(())
        })
    }
    // `Debug` gives the shortest digits, with an exponent where that is shorter.
    fn floats<T: std::fmt::Debug>(values: &[T]) -> CellWriter<'_> {
        Box::new(|row, text| Ok(write!(text, "{:?}", values[row])?))
    }

    if let Some(cell) = stored::row_bytes(array) {
        let is_uuid = field.extension_type_name() == Some("arrow.uuid");
        return Ok(Box::new(move |row, text| {
            match cell(row) {
                uuid if is_uuid => text.extend_from_slice(hex::encode(uuid).as_bytes()),
                bytes if bytes.contains(&0) => {
                    return Err(FormatError::unsupported(format_args!(
                        "column `{}` has NUL bytes, which text cannot hold; use Parquet or Arrow",
                        field.name()
                    )));
                }
                bytes => push_string(bytes, separator, text),
            }
            Ok(())
        }));
    }
    Ok(downcast_integer_array! {
        array => integers(array.values()),
        DataType::Float32 => floats(array.as_primitive::<Float32Type>().values()),
        DataType::Float64 => floats(array.as_primitive::<Float64Type>().values()),
        _ => {
            let formatter = stored::formatter(array)?;
            let mut cell = String::new();
            Box::new(move |row, text| {
                cell.clear();
                formatter.value(row).write(&mut cell)?;
                push_string(cell.as_bytes(), separator, text);
                Ok(())
            })
        }
    })
}

fn push_string(cell: &[u8], separator: u8, text: &mut Vec<u8>) {
    // A spreadsheet may split at `;` or a tab whatever the separator is, and so find a formula
    // inside.
    let is_special =
        |&byte: &u8| byte == separator || matches!(byte, b';' | b'\t' | b'"' | b'\n' | b'\r');
    let needs_quotes = cell.iter().any(is_special)
        || cell.starts_with(b"#")
        || cell.trim_ascii().len() != cell.len();
    if needs_quotes {
        text.push(b'"');
    }
    if is_formula(cell) {
        text.push(GUARD);
    }
    if !needs_quotes {
        return text.extend_from_slice(cell);
    }
    for &byte in cell {
        text.push(byte);
        if byte == b'"' {
            text.push(b'"');
        }
    }
    text.push(b'"');
}
