//! Writes a text table: UTF-8, `\n`, and the shortest digits that read back as the same number.

use std::io::Write;
use std::ops::Range;
use std::sync::OnceLock;

use septum_core::{Device, Result};
use septum_sdk::{Cell, Table};

use crate::files::write_error;

/// How many cells one thread takes at a time.
const CHUNK_CELLS: usize = 1 << 16;

pub(in crate::files) fn write(
    table: &Table,
    separator: u8,
    out: &mut dyn Write,
    device: &Device,
) -> Result<()> {
    let mut header = Vec::new();
    for (name, _) in table.columns() {
        push_text(name, separator, &mut header);
        header.push(separator);
    }
    header.pop();
    header.push(b'\n');
    out.write_all(&header).map_err(write_error)?;
    let chunk_rows = (CHUNK_CELLS / table.columns().len().max(1)).max(1);
    let starts: Vec<usize> = (0..table.rows()).step_by(chunk_rows).collect();
    // In rounds, so that the text of a large table is never in memory at once.
    for round in starts.chunks(8 * device.threads()) {
        let texts: Vec<OnceLock<Vec<u8>>> = round.iter().map(|_| OnceLock::new()).collect();
        device.for_each(round.len(), |at| {
            let text = format_rows(
                table,
                round[at]..table.rows().min(round[at] + chunk_rows),
                separator,
            )?;
            texts[at].get_or_init(|| text);
            Ok(())
        })?;
        texts
            .iter()
            .filter_map(OnceLock::get)
            .try_for_each(|text| out.write_all(text))
            .map_err(write_error)?;
    }
    Ok(())
}

fn format_rows(table: &Table, rows: Range<usize>, separator: u8) -> Result<Vec<u8>> {
    // A column at a time, each cell with the byte that follows it; then they are dealt into rows.
    let (mut cells, mut ends) = (Vec::new(), vec![0]);
    let width = table.columns().len();
    for (at, (_, column)) in table.columns().enumerate() {
        column.visit(rows.clone(), |_, cell| {
            match cell {
                Cell::Integer(value) => match i64::try_from(value) {
                    Ok(small) => {
                        cells.extend_from_slice(itoa::Buffer::new().format(small).as_bytes())
                    }
                    Err(_) => cells.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
                },
                // Unquoted, this would be a blank line.
                Cell::Text("") if width == 1 => cells.extend_from_slice(b"\"\""),
                Cell::Text(text) => push_text(text, separator, &mut cells),
                number => write!(cells, "{number}").map_err(write_error)?,
            }
            cells.push(if at + 1 == width { b'\n' } else { separator });
            ends.push(cells.len());
            Ok(())
        })?;
    }
    let mut text = Vec::with_capacity(cells.len());
    for row in 0..rows.len() {
        for cell in (0..width).map(|column| column * rows.len() + row) {
            text.extend_from_slice(&cells[ends[cell]..ends[cell + 1]]);
        }
    }
    Ok(text)
}

/// A text that a spreadsheet would run as a formula gets a `'` in front.
fn push_text(text: &str, separator: u8, out: &mut Vec<u8>) {
    let is_formula = (text.starts_with(['\t', '\r'])
        || text.trim_start().starts_with(['=', '+', '-', '@']))
        && text.parse::<f64>().is_err();
    // A spreadsheet may split at `;` or a tab whatever the separator is, and so find a formula inside the text.
    let needs_quotes = text.contains([char::from(separator), ';', '\t', '"', '\n', '\r'])
        || text.starts_with('#')
        || text.trim() != text;
    let (quote, guard) = (
        if needs_quotes { "\"" } else { "" },
        if is_formula { "'" } else { "" },
    );
    [quote, guard, &text.replace('"', "\"\""), quote]
        .iter()
        .for_each(|part| out.extend_from_slice(part.as_bytes()));
}
