//! The first lines of a text, split by one separator: which of them are rows, and which is the
//! header.
//!
//! A line is passed over only if it cannot be a row of the table. So a wrong guess about the header
//! ends in a missing column or in a cell that is no number, and never in other values.

use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;

use super::records::{self, Record, Separator};
use crate::FormatError;
use crate::numbers::is_number;

/// How many lines are looked at, apart from comments and blank ones.
const PLAIN_LINES: usize = 200;
/// How far they are looked for.
const MAX_LINES: usize = 20_000;
pub(super) const SAMPLE_BYTES: usize = 8 << 20;
/// What programs write for a value that is missing.
const MISSING_VALUES: [&str; 8] = ["", "na", "n/a", "#n/a", "<na>", "null", "none", "-"];

/// A line that has something in it.
pub(super) struct Line {
    pub offset: usize,
    /// Where its record ends.
    pub end: usize,
    pub has_hash: bool,
    /// Whether it starts with `# ` or `##`.
    is_comment: bool,
    /// Without the `#`.
    pub cells: Vec<Vec<u8>>,
    /// The number of cells up to the last that is not empty.
    pub filled: usize,
    /// How many cells are numbers.
    pub numbers: usize,
}

impl Line {
    fn new(record: &Record<'_>, separator: Separator) -> Self {
        let has_hash = record.has_hash();
        let mut cells: Vec<Vec<u8>> = record.cells().map(<[u8]>::to_vec).collect();
        let numbers = cells.iter().filter(|cell| is_number(cell)).count();
        if has_hash {
            let hashes = cells[0].iter().take_while(|&&byte| byte == b'#').count();
            cells[0] = match cells[0][hashes..].trim_ascii() {
                [b'"', name @ .., b'"'] | name => name.to_vec(),
            };
            if separator == Separator::Blanks && cells[0].is_empty() {
                cells.remove(0);
            }
        }
        Self {
            offset: record.offset,
            end: record.offset + record.raw.len(),
            has_hash,
            is_comment: matches!(record.raw.trim_ascii_start(), [b'#', b' ' | b'#', ..]),
            filled: cells
                .iter()
                .rposition(|cell| !cell.is_empty())
                .map_or(0, |last| last + 1),
            numbers,
            cells,
        }
    }

    /// Whether it is as wide as `row`, with or without empty cells at the end.
    fn fits(&self, row: &Self) -> bool {
        self.cells.len() == row.cells.len() || self.filled == row.filled
    }

    /// Whether it could be a row like `row`, but for values that are missing.
    pub fn lacks_values_of(&self, row: &Self) -> bool {
        let mut pairs = self.cells.iter().zip(&row.cells);
        self.cells.len() == row.cells.len()
            && pairs.all(|(own, usual)| !is_number(usual) || is_missing(own))
    }
}

pub(super) fn is_missing(cell: &[u8]) -> bool {
    MISSING_VALUES
        .iter()
        .any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

fn is_identifier(cell: &[u8]) -> bool {
    let cell = String::from_utf8_lossy(cell);
    let is_letter = |c: char| c.is_alphabetic() || c == '_' || c == char::REPLACEMENT_CHARACTER;
    cell.starts_with(is_letter)
        && cell
            .chars()
            .all(|c| is_letter(c) || c.is_numeric() || ".-".contains(c))
}

/// How likely a line is to be the header. The fields count in their order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HeaderRank {
    has_mostly_names: bool,
    is_plain: bool,
    identifiers: usize,
    /// Units repeat, and names do not.
    has_distinct_names: bool,
    /// Of two plain lines the upper is the header, above its units. Of two comments it is the
    /// lower.
    by_position: isize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Clone, Copy)]
struct Shape {
    width: usize,
    numbers: usize,
}

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Occurrences {
    count: usize,
    last_line: usize,
}

pub(super) struct Sample {
    pub separator: Separator,
    pub lines: Vec<Line>,
    /// The first line that is as wide as most rows and has as many numbers, or the number of lines.
    pub first_row: usize,
    /// What ended the sample early, such as an open quote.
    pub error: Option<FormatError>,
}

impl Sample {
    /// Samples `text` from the offset `start` on.
    pub fn new(text: &[u8], start: usize, separator: Separator) -> Self {
        let mut lines: Vec<Line> = Vec::new();
        let mut plain_lines = 0;
        let visited = records::visit(text, start..text.len(), separator, |record| {
            if plain_lines >= PLAIN_LINES
                || lines.len() >= MAX_LINES
                || record.offset > start + SAMPLE_BYTES
            {
                return Ok(ControlFlow::Break(()));
            }
            let line = Line::new(record, separator);
            if line.filled > 0 {
                plain_lines += usize::from(!line.has_hash);
                lines.push(line);
            }
            Ok(ControlFlow::Continue(()))
        });
        Self {
            separator,
            first_row: first_row(&lines),
            lines,
            error: visited.err(),
        }
    }

    pub fn has_rows(&self) -> bool {
        self.first_row < self.lines.len()
    }

    /// A line as wide as the table: its first row, or with no rows its last line.
    pub fn model(&self) -> Option<&Line> {
        let last_plain = || self.lines.iter().rfind(|line| !line.has_hash);
        self.lines
            .get(self.first_row)
            .or_else(last_plain)
            .or(self.lines.last())
    }

    /// Whether the separator does anything here.
    pub fn splits(&self) -> bool {
        self.separator == Separator::Nothing
            || self.model().is_some_and(|model| model.cells.len() > 1)
    }

    /// The header that is as wide as the rows.
    pub fn fitting_header(&self) -> Option<&Line> {
        let model = self.model()?;
        self.header(|line| line.fits(model))
    }

    /// A header of any width. Reading the rows then says what is wrong with them.
    pub fn ragged_header(&self) -> Option<&Line> {
        self.header(|line| !line.has_hash && line.filled > 1)
    }

    /// A header whose names are mostly numbers, as in `x,y,400,500`. Only the first line can be
    /// one.
    pub fn numeric_header(&self) -> Option<&Line> {
        let first = self.lines[..self.first_row].first()?;
        let has_names = first
            .cells
            .iter()
            .any(|cell| is_identifier(cell) && !is_missing(cell));
        (has_names && !first.has_hash && first.fits(self.model()?)).then_some(first)
    }

    /// The likeliest header among the lines above the rows that `allow` lets through.
    fn header(&self, allow: impl Fn(&Line) -> bool) -> Option<&Line> {
        let is_mostly_numbers = |line: &Line| line.numbers * 2 >= line.filled;
        // That may be a row with a bad cell, so the header is not below it.
        let may_be_row = |line: &Line| {
            !line.has_hash
                && is_mostly_numbers(line)
                && self.model().is_some_and(|row| line.filled == row.filled)
        };
        let rank = |&(at, line): &(usize, &Line)| {
            let names = line.cells.iter().filter(|cell| !cell.is_empty()).count();
            let distinct: HashSet<_> = line.cells.iter().filter(|cell| !cell.is_empty()).collect();
            HeaderRank {
                has_mostly_names: names * 2 > line.cells.len(),
                is_plain: !line.has_hash,
                identifiers: line.cells.iter().filter(|cell| is_identifier(cell)).count(),
                has_distinct_names: line.has_hash && distinct.len() == names,
                by_position: if line.has_hash {
                    at as isize
                } else {
                    -(at as isize)
                },
            }
        };
        self.lines[..self.first_row]
            .iter()
            .enumerate()
            .take_while(|(_, line)| !may_be_row(line))
            .filter(|(_, line)| !is_mostly_numbers(line) && allow(line))
            .max_by_key(rank)
            .map(|(_, line)| line)
    }
}

fn first_row(lines: &[Line]) -> usize {
    // Rows start with `#` only where the first column holds such strings, and then all of them may.
    let has_plain_rows = lines.iter().any(|line| !line.has_hash && line.numbers > 0);
    let may_be_row =
        |line: &Line| line.numbers > 0 && !(line.has_hash && (has_plain_rows || line.is_comment));
    let mut shapes: BTreeMap<Shape, Occurrences> = BTreeMap::new();
    for (at, line) in lines
        .iter()
        .enumerate()
        .filter(|(_, line)| may_be_row(line))
    {
        let shape = Shape {
            width: line.cells.len(),
            numbers: line.numbers,
        };
        let occurrences = shapes.entry(shape).or_default();
        occurrences.count += 1;
        occurrences.last_line = at;
    }
    let Some((usual, _)) = shapes.iter().max_by_key(|&(_, occurrences)| occurrences) else {
        return lines.len();
    };
    let is_row = |line: &Line| {
        may_be_row(line) && line.cells.len() == usual.width && line.numbers >= usual.numbers
    };
    lines.iter().position(is_row).unwrap_or(lines.len())
}
