//! Text tables, as people save them.

mod cells;
mod dialect;
mod records;
mod write;

use std::sync::OnceLock;

use cells::{Cells, Marks};
use dialect::Dialect;
use records::Record;
use septum_core::{Device, Error, ErrorKind, Result, bail};
use septum_sdk::Column;
pub(super) use write::write;

use super::{Decimal, ReadOptions, Reader, Request};
use crate::Schema;

/// How much text one thread takes at a time.
const CHUNK_BYTES: usize = 1 << 20;

struct TextTable {
    name: String,
    text: String,
    dialect: Dialect,
    decimal: Option<Decimal>,
}

/// What is wrong at a byte of the text, and in which column.
struct Fault {
    offset: usize,
    column: Option<usize>,
    message: String,
}

struct Chunk {
    rows: usize,
    columns: Vec<Cells>,
    marks: Marks,
}

pub(super) fn open(
    name: &str,
    bytes: Vec<u8>,
    options: &ReadOptions,
) -> Result<(Schema, Box<dyn Reader>)> {
    let mut text = septum_core::text::decode(bytes, name)?;
    if text.bytes().take(4096).any(|byte| byte == 0) {
        bail!(
            InvalidInput,
            "{name}: this is not a table; septum reads CSV, TSV, `.npy`, Parquet and Arrow"
        );
    }
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    // The mark that DOS ends a file with.
    text.truncate(text.trim_end_matches('\x1a').len());
    let dialect = Dialect::detect(&text, options)
        .map_err(|fault| fault.in_file(name, &text, &Schema::default()))?;
    let schema = dialect.names.iter().map(|name| (name, None)).collect();
    Ok((
        schema,
        Box::new(TextTable {
            name: name.to_owned(),
            text,
            dialect,
            decimal: options.decimal,
        }),
    ))
}

impl Fault {
    fn new(offset: usize, message: impl Into<String>) -> Self {
        Self {
            offset,
            column: None,
            message: message.into(),
        }
    }

    fn in_file(&self, name: &str, text: &str, schema: &Schema) -> Error {
        let line =
            memchr::memchr_iter(b'\n', &text.as_bytes()[..self.offset.min(text.len())]).count() + 1;
        let column = self.column.and_then(|column| schema.columns().nth(column));
        let column = column
            .map(|(name, _)| format!("column `{name}`: "))
            .unwrap_or_default();
        Error::new(
            ErrorKind::InvalidInput,
            format!("{name}:{line}: {column}{}", self.message),
        )
    }
}

impl TextTable {
    /// Where the chunks start and end. Quotes may hold line ends, so a text with any is one chunk.
    fn chunk_bounds(&self) -> Vec<usize> {
        let (bytes, mut bounds) = (self.text.as_bytes(), vec![self.dialect.body_start]);
        if memchr::memchr(b'"', &bytes[bounds[0]..]).is_none() {
            while let Some(rest) = bytes.get(bounds[bounds.len() - 1] + CHUNK_BYTES..)
                && let Some(at) = memchr::memchr(b'\n', rest)
            {
                bounds.push(bytes.len() - rest.len() + at + 1);
            }
        }
        bounds.push(bytes.len());
        bounds
    }

    fn read_chunk(
        &self,
        range: std::ops::Range<usize>,
        requests: &[Request],
    ) -> Result<Chunk, Fault> {
        let columns = requests.iter().map(|&(_, ty)| Cells::new(ty)).collect();
        let may_have_commas = self.dialect.separator != records::Separator::Byte(b',')
            || self.text[range.clone()].contains('"');
        let mut chunk = Chunk {
            rows: 0,
            columns,
            marks: Marks::new(self.decimal, may_have_commas),
        };
        records::visit(
            &self.text,
            range,
            self.dialect.separator,
            |record: Record<'_>| {
                if !self.dialect.is_data(&record)? {
                    return Ok(());
                }
                chunk.rows += 1;
                requests
                    .iter()
                    .zip(&mut chunk.columns)
                    .try_for_each(|(&(position, _), cells)| {
                        let pushed = cells.push(
                            record.cells[position],
                            &mut chunk.marks,
                            (record.offset, position),
                        );
                        pushed.map_err(|message| Fault {
                            offset: record.offset,
                            column: Some(position),
                            message,
                        })
                    })
            },
        )?;
        Ok(chunk)
    }
}

impl Reader for TextTable {
    fn read(
        &self,
        schema: &Schema,
        requests: &[Request],
        device: &Device,
    ) -> Result<(usize, Vec<Column>)> {
        let refuse = |fault: Fault| fault.in_file(&self.name, &self.text, schema);
        let bounds = self.chunk_bounds();
        let chunks: Vec<OnceLock<Result<Chunk, Fault>>> =
            bounds[1..].iter().map(|_| OnceLock::new()).collect();
        device.for_each(chunks.len(), |at| {
            chunks[at].get_or_init(|| self.read_chunk(bounds[at]..bounds[at + 1], requests));
            Ok(())
        })?;
        let chunks: Vec<Chunk> = chunks
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect::<Result<_, _>>()
            .map_err(refuse)?;
        let is_comma_usual = self.dialect.separator == records::Separator::Byte(b';');
        let decimal = Marks::decide(
            chunks.iter().map(|chunk| &chunk.marks),
            self.decimal,
            is_comma_usual,
        )
        .map_err(refuse)?;
        let rows = chunks.iter().map(|chunk| chunk.rows).sum();
        let names: Vec<&str> = schema.columns().map(|column| column.0).collect();
        let column = |(at, &(position, ty)): (usize, &Request)| {
            let parts = chunks.iter().map(|chunk| &chunk.columns[at]);
            if let Some(fault) = cells::lost_integer(parts.clone()) {
                return Err(fault.in_file(&self.name, &self.text, schema));
            }
            match ty {
                Some(ty) => cells::join_numbers(parts, ty, rows, names[position], device),
                None => Ok(cells::infer(parts, decimal)),
            }
        };
        Ok((
            rows,
            requests
                .iter()
                .enumerate()
                .map(column)
                .collect::<Result<_>>()?,
        ))
    }
}
