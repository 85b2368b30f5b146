//! Splits text into records of cells.
//!
//! The `csv` crate does the splitting. On top of it, blanks outside quotes are no part of a cell,
//! and a quote that is never closed is an error.

use std::ops::{ControlFlow, Range};

use csv::{ByteRecord, ReaderBuilder};

use super::{LINE_TOO_LONG, error_at, next_line};
use crate::error::Result;
use crate::limits::MAX_LINE_BYTES;

/// How much text one parser is given. It bounds the memory that an open quote can take.
const WINDOW_BYTES: usize = 4 * MAX_LINE_BYTES;
const OPEN_QUOTE: &str = "a quote is opened here and not closed";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Separator {
    Byte(u8),
    /// Any run of spaces and tabs.
    Blanks,
    /// A line is one cell.
    Nothing,
}

pub(super) struct Record<'a> {
    /// Where it starts in the text.
    pub offset: usize,
    /// Its text, without the line end.
    pub raw: &'a [u8],
    cells: &'a ByteRecord,
    /// Whether the blanks around the cells are still there.
    is_padded: bool,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn width(&self) -> usize {
        self.cells.len()
    }

    /// Without the blanks and quotes around it.
    #[inline]
    pub fn cell(&self, position: usize) -> &'a [u8] {
        let cell = self.cells.get(position).unwrap_or_default();
        if self.is_padded {
            cell.trim_ascii()
        } else {
            cell
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.width()).map(|position| self.cell(position))
    }

    /// Whether it starts with a `#` outside quotes.
    #[inline]
    pub fn has_hash(&self) -> bool {
        self.raw.trim_ascii_start().starts_with(b"#")
    }
}

/// Hands each record in `range` to `visit`, until that breaks off. Empty lines are no records.
pub(super) fn visit(
    text: &[u8],
    range: Range<usize>,
    separator: Separator,
    mut visit: impl FnMut(&Record<'_>) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let text = &text[..range.end];
    let mut builder = ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .delimiter(match separator {
            Separator::Byte(byte) => byte,
            Separator::Blanks => b' ',
            Separator::Nothing => 0,
        });
    let mut fields = ByteRecord::new();
    let mut cleaned = ByteRecord::new();
    let mut offset = range.start;
    while offset < text.len() {
        let window_start = offset;
        let window = &text[window_start..text.len().min(window_start + WINDOW_BYTES)];
        let has_quotes = memchr::memchr(b'"', window).is_some();
        let mut parser = builder.from_reader(window);
        loop {
            offset += text[offset..]
                .iter()
                .take_while(|byte| matches!(byte, b'\n' | b'\r'))
                .count();
            // Any record that is not too long ends inside the window.
            if offset == text.len() || offset - window_start >= WINDOW_BYTES - 2 * MAX_LINE_BYTES {
                break;
            }
            if has_quotes && is_comment_with_open_quote(text, offset) {
                offset = next_line(text, offset);
                break;
            }
            parser
                .read_byte_record(&mut fields)
                .map_err(std::io::Error::from)?;
            let end = window_start + parser.position().byte() as usize;
            let raw = match &text[offset..end] {
                [raw @ .., b'\n' | b'\r'] | raw => raw,
            };
            let is_quoted = has_quotes && raw.contains(&b'"');
            if raw.len() > MAX_LINE_BYTES {
                let spans_lines = next_line(text, offset) - offset < MAX_LINE_BYTES;
                return Err(error_at(
                    text,
                    offset,
                    if spans_lines {
                        OPEN_QUOTE
                    } else {
                        LINE_TOO_LONG
                    },
                ));
            }
            let needs_cleaning = is_quoted || separator == Separator::Blanks;
            if needs_cleaning {
                clean(raw, &fields, separator, &mut cleaned)
                    .map_err(|why| error_at(text, offset, why))?;
            }
            let cells = if needs_cleaning { &cleaned } else { &fields };
            if visit(&Record {
                offset,
                raw,
                cells,
                is_padded: !needs_cleaning,
            })?
            .is_break()
            {
                return Ok(());
            }
            offset = end;
        }
    }
    Ok(())
}

/// A comment may have a lone quote, which must not swallow the rows below it.
fn is_comment_with_open_quote(text: &[u8], offset: usize) -> bool {
    let indent = text[offset..]
        .iter()
        .take_while(|&&byte| byte == b' ')
        .count();
    if !text[offset + indent..].starts_with(b"# ") {
        return false;
    }
    let line = &text[offset..next_line(text, offset)];
    let opens_cell = |pair: &[u8]| pair[1] == b'"' && b" \t,;|".contains(&pair[0]);
    memchr::memchr_iter(b'"', line).count() % 2 == 1 && line.windows(2).any(opens_cell)
}

/// Puts the cells of a record in `cells`. The parser does not say which of its `fields` were
/// quoted, so they are laid beside the `raw` text.
fn clean(
    raw: &[u8],
    fields: &ByteRecord,
    separator: Separator,
    cells: &mut ByteRecord,
) -> Result<(), &'static str> {
    let is_comment = raw.trim_ascii_start().starts_with(b"# ");
    let is_one_line = || memchr::memchr2(b'\n', b'\r', raw).is_none();
    let quotes = |text: &[u8]| memchr::memchr_iter(b'"', text).count();
    cells.clear();
    let mut rest = raw;
    let mut fields = fields.iter();
    while let Some(field) = fields.next() {
        let mut raw_len = field.len();
        if rest.starts_with(b"\"") {
            raw_len += 2 + quotes(field);
            // The parser adds what follows the closing quote to the field.
            match rest.get(..raw_len).map(<[u8]>::trim_ascii_end) {
                Some(quoted @ [_, .., b'"']) => {
                    cells.push_field(&field[..field.len() - (raw_len - quoted.len())])
                }
                Some(_) if is_one_line() => cells.push_field(field),
                _ if is_comment => cells.push_field(field),
                _ => return Err(OPEN_QUOTE),
            }
        } else if separator == Separator::Blanks {
            cells.extend(
                field
                    .split(u8::is_ascii_whitespace)
                    .filter(|cell| !cell.is_empty()),
            );
        } else {
            // To the parser, a quote after a blank is an ordinary sign, so it splits what is
            // inside.
            let is_open = |len: usize| rest.get(..len).is_some_and(|cell| quotes(cell) % 2 == 1);
            while field.trim_ascii_start().starts_with(b"\"")
                && is_open(raw_len)
                && let Some(next) = fields.next()
            {
                raw_len += 1 + next.len();
            }
            match rest
                .get(..raw_len)
                .filter(|_| raw_len > field.len())
                .unwrap_or(field)
                .trim_ascii()
            {
                [b'"', inside @ .., b'"'] => cells.push_field(&undoubled(inside)),
                plain => cells.push_field(plain),
            }
        }
        rest = rest.get(raw_len + 1..).unwrap_or_default();
    }
    Ok(())
}

fn undoubled(inside_quotes: &[u8]) -> Vec<u8> {
    let mut cell = Vec::with_capacity(inside_quotes.len());
    let mut bytes = inside_quotes.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        cell.push(byte);
        if byte == b'"' {
            bytes.next_if_eq(&b'"');
        }
    }
    cell
}
