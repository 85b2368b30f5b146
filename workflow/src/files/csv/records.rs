//! Splits text into rows of cells.

use std::ops::Range;

use super::Fault;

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
    /// Whether it starts with a `#` outside quotes.
    pub has_hash: bool,
    /// Without the blanks and quotes around them.
    pub cells: &'a [&'a str],
}

/// Hands each row in `range` to `visit`. Lines end in `\n`.
pub(super) fn visit(
    text: &str,
    range: Range<usize>,
    separator: Separator,
    mut visit: impl FnMut(Record<'_>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let (mut offset, mut cells) = (range.start, Vec::new());
    let has_quotes = text[range.clone()].contains('"');
    let mut quoted = None;
    while offset < range.end {
        let rest = &text[offset..range.end];
        let line = &rest[..memchr::memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len())];
        let has_hash = line.trim_ascii_start().starts_with('#');
        // A comment may have a lone quote, which must not swallow the rows below it.
        if has_quotes
            && line.contains('"')
            && !(line.trim_ascii_start().starts_with("# ") && line.matches('"').count() % 2 == 1)
        {
            let (record, len) = quoted
                .get_or_insert_with(|| Quoted::new(separator))
                .read(rest)
                .map_err(|why| Fault::new(offset, why))?;
            let is_cell = |cell: &&str| separator != Separator::Blanks || !cell.is_empty();
            visit(Record {
                offset,
                has_hash,
                cells: &record
                    .iter()
                    .filter(is_cell)
                    .map(unpadded)
                    .collect::<Vec<_>>(),
            })?;
            offset += len;
            continue;
        }
        cells.clear();
        match separator {
            Separator::Byte(byte) => {
                let mut start = 0;
                for (at, _) in line.bytes().enumerate().filter(|&(_, other)| other == byte) {
                    cells.push(line[start..at].trim_ascii());
                    start = at + 1;
                }
                cells.push(line[start..].trim_ascii());
            }
            Separator::Blanks => cells.extend(line.split_ascii_whitespace()),
            Separator::Nothing => cells.push(line.trim_ascii()),
        }
        visit(Record {
            offset,
            has_hash,
            cells: &cells,
        })?;
        offset += line.len() + 1;
    }
    Ok(())
}

/// The parser leaves the quotes of a cell that has a blank before them.
fn unpadded(cell: &str) -> &str {
    let inner = cell
        .strip_prefix(' ')
        .and_then(|cell| cell.trim_ascii().strip_prefix('"')?.strip_suffix('"'));
    inner.unwrap_or(cell).trim_ascii()
}

/// Reads single rows that have quotes, and may span lines.
struct Quoted {
    parser: csv_core::Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

struct Unquoted<'a>(&'a str, &'a [usize]);

impl<'a> Unquoted<'a> {
    fn iter(&self) -> impl Iterator<Item = &'a str> {
        let text = self.0;
        self.1.iter().scan(0, move |start, &end| {
            text.get(std::mem::replace(start, end)..end)
        })
    }
}

impl Quoted {
    fn new(separator: Separator) -> Self {
        let delimiter = match separator {
            Separator::Byte(byte) => byte,
            Separator::Blanks => b' ',
            Separator::Nothing => 0,
        };
        Self {
            parser: csv_core::ReaderBuilder::new().delimiter(delimiter).build(),
            bytes: vec![0; 256],
            ends: vec![0; 16],
        }
    }

    /// The first row of `text`, and its length there.
    fn read(&mut self, text: &str) -> Result<(Unquoted<'_>, usize), &'static str> {
        use csv_core::ReadRecordResult::{OutputEndsFull, OutputFull, Record};
        let (mut read, mut len, mut count) = (0, 0, 0);
        // The last line may have no end. If one more does not end the row, a quote is open.
        for mut input in [text.as_bytes(), b"\n"] {
            while !input.is_empty() && len <= crate::files::MAX_LINE_BYTES {
                let (outcome, taken, bytes, ends) =
                    self.parser
                        .read_record(input, &mut self.bytes[len..], &mut self.ends[count..]);
                (input, read, len, count) =
                    (&input[taken..], read + taken, len + bytes, count + ends);
                match outcome {
                    Record => {
                        let cells = str::from_utf8(&self.bytes[..len])
                            .map_err(|_| "the row is not text")?;
                        return Ok((Unquoted(cells, &self.ends[..count]), read));
                    }
                    OutputFull => self.bytes.resize(2 * self.bytes.len(), 0),
                    OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                    _ => {}
                }
            }
        }
        Err("a quote is opened here and not closed")
    }
}
