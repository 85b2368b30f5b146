//! Text tables, as people save them.
//!
//! Cells are bytes. A byte order mark is honoured, and nothing else is assumed about the encoding
//! than that numbers and separators are ASCII.

mod dialect;
pub(crate) mod formula;
mod records;
mod sample;
mod write;

use std::io::{Read, Write};
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{Schema, SchemaRef};
use bytes::Bytes;
use encoding_rs_io::DecodeReaderBytesBuilder;

use self::dialect::Dialect;
use crate::error::Result;
use crate::{
    FormatError, ReadOptions, Reader, Sink, TableFormat, Threads, limits, register_format, stored,
};

pub(crate) const LINE_TOO_LONG: &str =
    "the line is longer than the limit of 1 MiB; is this a table?";

/// How much text makes a batch, unless the table is very wide.
const BATCH_BYTES: usize = 256 << 10;
/// The least text for each column of a batch, since each has a fixed cost.
const BATCH_BYTES_PER_COLUMN: usize = 256;
/// What DOS ends a file with.
const END_OF_FILE: u8 = 0x1a;

/// A text format. Whatever its name, a file may have any usual separator.
pub(crate) struct Text {
    name: &'static str,
    other_extensions: &'static [&'static str],
    /// The one that is written.
    separator: u8,
}

pub(crate) const CSV: Text = Text {
    name: "csv",
    other_extensions: &["txt", "dat"],
    separator: b',',
};
const TSV: Text = Text {
    name: "tsv",
    other_extensions: &["tab"],
    separator: b'\t',
};

register_format!(CSV);
register_format!(TSV);

impl TableFormat for Text {
    fn name(&self) -> &'static str {
        self.name
    }

    fn other_extensions(&self) -> &'static [&'static str] {
        self.other_extensions
    }

    fn recognises(&self, _start: &[u8]) -> bool {
        false
    }

    fn has_signature(&self) -> bool {
        false
    }

    fn is_text(&self) -> bool {
        true
    }

    fn open(&self, bytes: Bytes, options: &ReadOptions) -> Result<Box<dyn Reader>> {
        Ok(Box::new(TextTable::new(decode(bytes)?, options)?))
    }

    fn write(
        &self,
        table: &RecordBatch,
        out: &mut (dyn Write + Send),
        threads: &dyn Threads,
    ) -> Result<()> {
        write::write(table, self.separator, out, threads)
    }
}

fn decode(bytes: Bytes) -> Result<Bytes> {
    // No byte order mark starts with ASCII, and the decoder would only copy the text.
    if bytes.first().is_some_and(u8::is_ascii) {
        return Ok(bytes);
    }
    let mut text = Vec::new();
    limits::reserve(&mut text, bytes.len() + 1)?;
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(&*bytes)
        .read_to_end(&mut text)?;
    Ok(text.into())
}

/// An error about the line of `text` that has the byte at `offset`.
#[cold]
fn error_at(text: &[u8], offset: usize, message: impl Into<String>) -> FormatError {
    FormatError::Invalid {
        line: Some(line_at(text, offset)),
        message: message.into(),
    }
}

/// Lines count from 1, and end in any of the three usual ways.
fn line_at(text: &[u8], offset: usize) -> usize {
    let before = &text[..offset.min(text.len())];
    let is_line_end = |&at: &usize| text[at] == b'\n' || text.get(at + 1) != Some(&b'\n');
    memchr::memchr2_iter(b'\n', b'\r', before)
        .filter(is_line_end)
        .count()
        + 1
}

/// Where the line after the one with the byte at `offset` starts, or the end of the text.
fn next_line(text: &[u8], offset: usize) -> usize {
    match memchr::memchr2(b'\n', b'\r', &text[offset..]).map(|at| offset + at) {
        Some(end) if text[end..].starts_with(b"\r\n") => end + 2,
        Some(end) => end + 1,
        None => text.len(),
    }
}

struct TextTable {
    text: Bytes,
    dialect: Dialect,
    schema: SchemaRef,
    batch_bytes: usize,
    /// The rows, in pieces that start at a line.
    parts: Vec<Range<usize>>,
}

impl TextTable {
    fn new(mut text: Bytes, options: &ReadOptions) -> Result<Self> {
        while text.last() == Some(&END_OF_FILE) {
            text.truncate(text.len() - 1);
        }
        if let Some(offset) = memchr::memchr(0, &text) {
            let message = "the line has a NUL byte, so this is no text in UTF-8, nor in UTF-16 \
                           with a byte order mark; if it is a table, save it as UTF-8";
            return Err(error_at(&text, offset, message));
        }
        let dialect = Dialect::detect(&text, options)?;
        limits::check_columns(dialect.names.len())?;
        let header_line = line_at(&text, dialect.header_start);
        let field = |name: &Vec<u8>| stored::text_field(name, dialect.decimal, header_line);
        let batch_bytes = BATCH_BYTES.max(dialect.names.len() * BATCH_BYTES_PER_COLUMN);
        Ok(Self {
            schema: Arc::new(Schema::new(
                dialect.names.iter().map(field).collect::<Vec<_>>(),
            )),
            parts: split(&text, dialect.body.clone(), batch_bytes),
            batch_bytes,
            dialect,
            text,
        })
    }
}

/// Cuts `body` at line ends. Quotes may hold line ends, so a text with any stays in one piece.
fn split(text: &[u8], body: Range<usize>, part_bytes: usize) -> Vec<Range<usize>> {
    if memchr::memchr(b'"', &text[body.clone()]).is_some() {
        return vec![body];
    }
    let mut parts = Vec::new();
    let mut start = body.start;
    while start < body.end {
        let end = next_line(&text[..body.end], body.end.min(start + part_bytes));
        parts.push(start..end);
        start = end;
    }
    parts
}

/// The cells of some columns, as rows are added.
struct BatchBuilder {
    schema: SchemaRef,
    columns: Vec<BinaryBuilder>,
    rows: usize,
}

impl BatchBuilder {
    fn finish(&mut self) -> Result<RecordBatch> {
        let arrays = self
            .columns
            .iter_mut()
            .map(|column| Arc::new(column.finish()) as ArrayRef)
            .collect();
        let options =
            RecordBatchOptions::new().with_row_count(Some(std::mem::take(&mut self.rows)));
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            arrays,
            &options,
        )?)
    }
}

impl Reader for TextTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn parts(&self) -> usize {
        self.parts.len()
    }

    fn read(&self, part: usize, columns: &[usize], sink: &mut Sink<'_>) -> Result<()> {
        let range = self.parts[part].clone();
        let column_bytes = range.len().min(self.batch_bytes) / self.dialect.names.len().max(1);
        let mut batch = BatchBuilder {
            schema: Arc::new(self.schema.project(columns)?),
            columns: columns
                .iter()
                .map(|_| BinaryBuilder::with_capacity(column_bytes / 4, column_bytes))
                .collect(),
            rows: 0,
        };
        let mut batch_start = range.start;
        let visited = self.dialect.visit_rows(&self.text, range, |row| {
            if row.offset - batch_start > self.batch_bytes {
                sink(batch.finish()?)?;
                batch_start = row.offset;
            }
            for (&position, cells) in columns.iter().zip(&mut batch.columns) {
                cells.append_value(row.cell(position));
            }
            batch.rows += 1;
            Ok(ControlFlow::Continue(()))
        });
        // A bad cell above a bad row is the first thing wrong.
        if batch.rows > 0 {
            sink(batch.finish()?)?;
        }
        visited
    }

    fn line(&self, part: usize, row: usize) -> Option<usize> {
        let mut rows_before = 0;
        let mut offset = None;
        let visited = self
            .dialect
            .visit_rows(&self.text, self.parts[part].clone(), |record| {
                if rows_before == row {
                    offset = Some(record.offset);
                    return Ok(ControlFlow::Break(()));
                }
                rows_before += 1;
                Ok(ControlFlow::Continue(()))
            });
        visited
            .ok()
            .and(offset)
            .map(|offset| line_at(&self.text, offset))
    }
}
