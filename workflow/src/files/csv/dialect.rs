//! Finds a text table's separator and header from its first lines.
//!
//! The rule that keeps this safe: a line is passed over only if it cannot be a row of the table. A wrong guess about
//! the header then ends in a missing column or a cell that is no number, never in other values.

use std::collections::BTreeMap;

use super::Fault;
use super::records::{self, Record, Separator};
use crate::files::ReadOptions;

/// How many lines are looked at, apart from comments and blank ones.
const SAMPLE_LINES: usize = 200;
const SEPARATORS: [Separator; 6] = [
    Separator::Byte(b'\t'),
    Separator::Byte(b';'),
    Separator::Byte(b'|'),
    Separator::Byte(b','),
    Separator::Blanks,
    Separator::Nothing,
];

pub(super) struct Dialect {
    pub separator: Separator,
    /// Empty ones if there is no header.
    pub names: Vec<String>,
    pub body_start: usize,
    /// Whether `#7` in the first column is a row that was commented out, and not a text.
    first_is_number: bool,
}

/// What matters about a line under one separator.
struct Line {
    offset: usize,
    has_hash: bool,
    cells: Vec<String>,
    /// The cells up to the last that is not empty.
    filled: usize,
    numbers: usize,
}

/// The sample under one separator.
struct Reading {
    separator: Separator,
    lines: Vec<Line>,
    /// The first line that is as wide as most rows and has as many numbers, or the number of lines.
    first_row: usize,
    end: usize,
}

fn is_number(cell: &str) -> bool {
    cell.parse::<f64>().is_ok()
        || (cell.contains(',')
            && cell
                .replace('.', "")
                .replacen(',', ".", 1)
                .parse::<f64>()
                .is_ok())
}

fn is_identifier(cell: &str) -> bool {
    cell.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && cell
            .chars()
            .all(|c| c.is_alphanumeric() || "_.-".contains(c))
}

impl Line {
    fn new(record: &Record<'_>, separator: Separator) -> Self {
        let mut cells: Vec<String> = record
            .cells
            .iter()
            .map(|cell| cell.trim().to_owned())
            .collect();
        let numbers = cells.iter().filter(|cell| is_number(cell)).count();
        if record.has_hash {
            cells[0] = cells[0]
                .trim_start_matches('#')
                .trim_start()
                .trim_matches('"')
                .to_owned();
            cells.drain(..usize::from(separator == Separator::Blanks && cells[0].is_empty()));
        }
        let filled = cells
            .iter()
            .rposition(|cell| !cell.is_empty())
            .map_or(0, |last| last + 1);
        Self {
            offset: record.offset,
            has_hash: record.has_hash,
            cells,
            filled,
            numbers,
        }
    }

    /// Whether it is as wide as `row`, with or without empty cells at the end.
    fn fits(&self, row: &Self) -> bool {
        self.cells.len() == row.cells.len() || self.filled == row.filled
    }
}

impl Reading {
    fn new(text: &str, start: usize, separator: Separator) -> Self {
        let (mut lines, mut counted, mut end) = (Vec::new(), 0, text.len());
        let stopped = records::visit(text, start..text.len(), separator, |record| {
            if counted >= SAMPLE_LINES
                || lines.len() >= 100 * SAMPLE_LINES
                || record.offset > start + (8 << 20)
            {
                return Err(Fault::new(record.offset, ""));
            }
            counted +=
                usize::from(!record.has_hash && record.cells.iter().any(|cell| !cell.is_empty()));
            lines.extend(Some(Line::new(&record, separator)).filter(|line| line.filled > 0));
            Ok(())
        });
        // An open quote ends the sample too, and is reported when the rows are read.
        stopped.unwrap_or_else(|fault| end = fault.offset);
        // Rows start with `#` only where the first column holds such texts, and then all of them may.
        let is_comment = |line: &Line| {
            text[line.offset..]
                .trim_start()
                .strip_prefix('#')
                .is_some_and(|rest| rest.starts_with([' ', '#']))
        };
        let has_plain_rows = lines.iter().any(|line| !line.has_hash && line.numbers > 0);
        let may_be_row = |line: &Line| {
            line.numbers > 0 && !(line.has_hash && (has_plain_rows || is_comment(line)))
        };
        let mut shapes: BTreeMap<(usize, usize), (usize, usize)> = BTreeMap::new();
        for (at, line) in lines
            .iter()
            .enumerate()
            .filter(|(_, line)| may_be_row(line))
        {
            let shape = shapes.entry((line.cells.len(), line.numbers)).or_default();
            *shape = (shape.0 + 1, at);
        }
        let usual = shapes
            .into_iter()
            .max_by_key(|&(_, count_and_last)| count_and_last)
            .map(|(shape, _)| shape);
        let is_row = |line: &Line| {
            may_be_row(line)
                && usual.is_some_and(|(width, numbers)| {
                    line.cells.len() == width && line.numbers >= numbers
                })
        };
        Self {
            separator,
            first_row: lines.iter().position(is_row).unwrap_or(lines.len()),
            lines,
            end,
        }
    }

    /// A line as wide as the table: its first row, or with no rows its last line.
    fn model(&self) -> Option<&Line> {
        self.lines
            .get(self.first_row)
            .or_else(|| self.lines.iter().rfind(|line| !line.has_hash))
            .or(self.lines.last())
    }

    /// Whether the separator does anything here.
    fn splits(&self) -> bool {
        self.separator == Separator::Nothing
            || self.model().is_some_and(|model| model.cells.len() > 1)
    }

    /// The likeliest header among the lines above the rows that `allow` lets through.
    fn header(&self, allow: impl Fn(&Line) -> bool) -> Option<usize> {
        let mut above: Vec<_> = self.lines[..self.first_row].iter().enumerate().collect();
        // Whatever has numbers and the table's width may be a row with a bad cell, so the header is not below it.
        let may_be_row = |line: &Line| {
            !line.has_hash
                && line.numbers * 2 >= line.filled
                && self.model().is_some_and(|row| line.filled == row.filled)
        };
        above.truncate(
            above
                .iter()
                .position(|(_, line)| may_be_row(line))
                .unwrap_or(above.len()),
        );
        above.retain(|(_, line)| line.numbers * 2 < line.filled && allow(line));
        let rank = |&(at, line): &(usize, &Line)| {
            let names = line.cells.iter().filter(|cell| !cell.is_empty()).count();
            let identifiers = line.cells.iter().filter(|cell| is_identifier(cell)).count();
            // Of two plain lines the upper is the header, above its units. Of two comments it is the lower.
            (
                names * 2 > line.cells.len(),
                !line.has_hash,
                identifiers,
                if line.has_hash {
                    at as isize
                } else {
                    -(at as isize)
                },
            )
        };
        above.into_iter().max_by_key(rank).map(|(at, _)| at)
    }

    fn fitting_header(&self) -> Option<usize> {
        self.model()
            .and_then(|model| self.header(|line| line.fits(model)))
    }

    fn dialect(&self, names: Vec<String>, first_line: usize) -> Dialect {
        let first_is_number = self
            .lines
            .get(self.first_row)
            .is_some_and(|row| !row.has_hash && is_number(&row.cells[0]));
        let body_start = self
            .lines
            .get(first_line)
            .map_or(self.end, |line| line.offset);
        Dialect {
            separator: self.separator,
            names,
            body_start,
            first_is_number,
        }
    }

    fn below_header(&self, header: usize) -> Dialect {
        let line = &self.lines[header];
        self.dialect(line.cells[..line.filled].to_vec(), header + 1)
    }

    /// For a file whose columns are named from outside.
    fn without_header(&self, count: usize, options: &ReadOptions) -> Result<Dialect, Fault> {
        let is_row = |line: &Line| {
            !line.has_hash
                && line.numbers > 0
                && line.filled >= count.min(2)
                && line.cells.len() >= count
        };
        let first = self
            .lines
            .iter()
            .position(is_row)
            .unwrap_or(self.first_row)
            .min(self.first_row);
        let counts_up = |line: &&Line| {
            let cells = line.cells.iter().skip_while(|cell| cell.is_empty());
            line.filled > 1 && cells.enumerate().all(|(at, cell)| *cell == at.to_string())
        };
        if let Some(line) = self
            .lines
            .get(first)
            .filter(counts_up)
            .filter(|_| options.skip_lines.is_none())
        {
            let message = "this may be a row, or the header that pandas writes; say which with `--skip-lines 0` or `--skip-lines 1`";
            return Err(Fault::new(line.offset, message));
        }
        Ok(self.dialect(vec![String::new(); count], first))
    }
}

impl Dialect {
    pub fn detect(text: &str, options: &ReadOptions) -> Result<Self, Fault> {
        let mut start: usize = text
            .split_inclusive('\n')
            .take(options.skip_lines.unwrap_or(0))
            .map(str::len)
            .sum();
        let mut separators = SEPARATORS.to_vec();
        // Excel's way to name the separator.
        if let [b's', b'e', b'p', b'=', byte @ 1..=127, b'\n', ..] = text.as_bytes()[start..] {
            (separators, start) = (
                vec![Separator::Byte(byte), Separator::Nothing],
                start + "sep=,\n".len(),
            );
        }
        let readings: Vec<Reading> = separators
            .into_iter()
            .map(|separator| Reading::new(text, start, separator))
            .filter(Reading::splits)
            .collect();
        // A separator under which nothing is a number is that of a title, unless there are no rows at all.
        let has_rows = |reading: &&Reading| reading.first_row < reading.lines.len();
        let any_rows = readings
            .iter()
            .any(|reading| has_rows(&reading) && reading.separator != Separator::Blanks);
        let likely = || {
            readings
                .iter()
                .filter(|reading| has_rows(reading) || !any_rows)
        };
        if let Some(names) = &options.columns {
            let is_as_wide = |reading: &&Reading| {
                reading
                    .model()
                    .is_none_or(|row| (row.filled..=row.cells.len()).contains(&names.len()))
            };
            let Some(reading) = likely().find(is_as_wide) else {
                let row = likely().next().and_then(Reading::model);
                let message = format!(
                    "there are {} cells, but {} names were given",
                    row.map_or(0, |row| row.filled),
                    names.len()
                );
                return Err(Fault::new(row.map_or(start, |row| row.offset), message));
            };
            return match reading
                .fitting_header()
                .filter(|&header| reading.lines[header].filled == names.len())
            {
                Some(header) => Ok(reading.below_header(header)),
                None => reading.without_header(names.len(), options),
            };
        }
        let fitting =
            likely().find_map(|reading| Some(reading.below_header(reading.fitting_header()?)));
        // A header of another width is still the header: reading the rows then says what is missing.
        let ragged = || {
            likely().find_map(|reading| {
                Some(
                    reading.below_header(reading.header(|line| !line.has_hash && line.filled > 1)?),
                )
            })
        };
        fitting.or_else(ragged).ok_or_else(|| match likely().next().and_then(Reading::model) {
            Some(row) => Fault::new(
                row.offset,
                format!(
                    "no header stands above this row; add one, or name its {} columns with `--columns`",
                    row.filled
                ),
            ),
            None if readings.iter().any(|reading| reading.end < text.len()) => {
                Fault::new(start, "a quote is opened here and not closed")
            }
            None => Fault::new(start, "the file is empty; a table needs at least a header"),
        })
    }

    /// Whether a line of the body is a row, and not blank or a comment. A row has a cell for each name.
    #[inline]
    pub fn is_data(&self, record: &Record<'_>) -> Result<bool, Fault> {
        let (cells, width) = (record.cells, self.names.len());
        if cells.iter().all(|cell| cell.is_empty()) {
            return Ok(false);
        }
        let is_as_wide = cells.len() == width
            || (cells.len() > width && cells[width..].iter().all(|cell| cell.is_empty()));
        if record.has_hash {
            let rest = &cells[0][1..];
            let is_comment = rest.is_empty()
                || rest.starts_with([' ', '#'])
                || (self.first_is_number && is_number(rest));
            let is_spreadsheet_error =
                rest == "N/A" || rest.ends_with(['!', '?']) && !rest.contains(' ');
            return Ok(is_as_wide
                && !is_comment
                && (is_spreadsheet_error || cells[1..].iter().any(|cell| is_number(cell))));
        }
        if !is_as_wide {
            let plural = if cells.len() == 1 { "" } else { "s" };
            return Err(Fault::new(
                record.offset,
                format!(
                    "the row has {} cell{plural}, but the table has {width} columns",
                    cells.len()
                ),
            ));
        }
        Ok(true)
    }
}
