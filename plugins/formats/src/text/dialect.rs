//! A text table's separator, names and body, and which lines of the body are rows.

use std::ops::{ControlFlow, Range};

use super::records::{self, Record, Separator};
use super::sample::{Line, SAMPLE_BYTES, Sample, is_missing};
use super::{error_at, formula, next_line};
use crate::error::Result;
use crate::numbers::{DecimalHint, could_separate_thousands, is_number};
use crate::{Decimal, ReadOptions};

/// In the order in which they are tried.
const SEPARATORS: [Separator; 6] = [
    Separator::Byte(b'\t'),
    Separator::Byte(b';'),
    Separator::Byte(b'|'),
    Separator::Byte(b','),
    Separator::Blanks,
    Separator::Nothing,
];

pub(super) struct Dialect {
    separator: Separator,
    /// Empty ones if there is no header.
    pub names: Vec<Vec<u8>>,
    pub header_start: usize,
    /// The text below the header, less the empty rows and comments at its end.
    pub body: Range<usize>,
    pub decimal: DecimalHint,
    /// The most cells that a row may have. Those past the names must be empty.
    max_width: usize,
    /// For each cell of a usual row, whether it is a number.
    is_numeric: Vec<bool>,
}

impl Dialect {
    pub fn detect(text: &[u8], options: &ReadOptions) -> Result<Self> {
        let mut start = 0;
        for _ in 0..options.skip_lines.unwrap_or(0).min(text.len()) {
            start = next_line(text, start);
        }
        let mut dialect = match Self::of_ntuple(text, start) {
            Some(dialect) => dialect,
            None => Self::of_samples(text, start, options)?,
        };
        dialect.body.end = dialect.end_of_rows(text);
        dialect.check_last_row(text)?;
        dialect.decimal = match options.decimal {
            Some(Decimal::Point) => DecimalHint::Point,
            Some(Decimal::Comma) => DecimalHint::Comma,
            None => dialect.decimal,
        };
        Ok(dialect)
    }

    /// A dialect with no names yet, and a body from `body_start` to the end of `text`.
    fn new(text: &[u8], sample: &Sample, body_start: usize) -> Self {
        let row = sample.lines.get(sample.first_row);
        let mut is_numeric: Vec<bool> = row
            .iter()
            .flat_map(|row| &row.cells)
            .map(|cell| is_number(cell))
            .collect();
        // Whether `#7` is a row that was commented out depends on the whole first column.
        if let Some(first) = is_numeric.first_mut() {
            let mut plain_rows = sample.lines[sample.first_row..]
                .iter()
                .filter(|line| !line.has_hash)
                .peekable();
            *first =
                plain_rows.peek().is_some() && plain_rows.all(|line| is_number(&line.cells[0]));
        }
        Self {
            separator: sample.separator,
            names: Vec::new(),
            header_start: body_start,
            body: body_start..text.len(),
            decimal: decimal_hint(sample),
            max_width: usize::MAX,
            is_numeric,
        }
    }

    /// Geant4 writes a line `#column TYPE NAME` for each column, and `#separator CODE`.
    fn of_ntuple(text: &[u8], start: usize) -> Option<Self> {
        if !text[start..].starts_with(b"#class tools::wcsv::ntuple") {
            return None;
        }
        let mut separator = b',';
        let mut names = Vec::new();
        let mut offset = start;
        while text[offset..].starts_with(b"#") {
            let end = next_line(text, offset);
            let words: Vec<&[u8]> = text[offset..end]
                .trim_ascii()
                .splitn(3, |&byte| byte == b' ')
                .collect();
            match words[..] {
                [b"#column", _type, name] => names.push(name.to_vec()),
                [b"#separator", code] => separator = str::from_utf8(code).ok()?.parse().ok()?,
                _ => {}
            }
            offset = end;
        }
        let sample = Sample::new(text, offset, Separator::Byte(separator));
        let dialect = Self {
            names,
            decimal: DecimalHint::Point,
            ..Self::new(text, &sample, offset)
        };
        (!dialect.names.is_empty()).then_some(dialect)
    }

    fn of_samples(text: &[u8], mut start: usize, options: &ReadOptions) -> Result<Self> {
        let mut separators = SEPARATORS.to_vec();
        // Excel's way to name the separator.
        if let [b's', b'e', b'p', b'=', byte @ 1..=127, b'\n' | b'\r', ..] = text[start..] {
            separators = vec![Separator::Byte(byte), Separator::Nothing];
            start = next_line(text, start);
        }
        let mut samples = Vec::new();
        for separator in separators {
            if let Separator::Byte(byte) = separator
                && memchr::memchr(byte, &text[start..text.len().min(start + SAMPLE_BYTES)])
                    .is_none()
            {
                continue;
            }
            let sample = Sample::new(text, start, separator);
            // Most files end here, and save the other samples.
            if options.columns.is_none()
                && sample.splits()
                && sample.has_rows()
                && let Some(header) = sample.fitting_header()
            {
                return Ok(Self::below_header(text, &sample, header));
            }
            samples.push(sample);
        }
        samples.retain(Sample::splits);
        // A separator under which nothing is a number is that of a title, unless there are no rows.
        // Blanks alone do not show that there are, since a title has them too.
        if samples
            .iter()
            .any(|sample| sample.has_rows() && sample.separator != Separator::Blanks)
        {
            samples.retain(Sample::has_rows);
        }
        if let Some(names) = &options.columns {
            return Self::with_given_names(text, start, &samples, names.len(), options);
        }

        let with_rows = samples.iter().filter(|sample| sample.has_rows());
        let below = |sample: &Sample, header: Option<&Line>| {
            Some(Self::below_header(text, sample, header?))
        };
        let found = (with_rows
            .into_iter()
            .find_map(|sample| below(sample, sample.ragged_header())))
        .or_else(|| {
            samples
                .iter()
                .find_map(|sample| below(sample, sample.fitting_header()))
        })
        .or_else(|| {
            samples
                .iter()
                .find_map(|sample| below(sample, sample.ragged_header()))
        });
        let numeric = || {
            samples
                .iter()
                .find_map(|sample| below(sample, sample.numeric_header()))
        };
        if let Some(dialect) = found.or_else(numeric) {
            return Ok(dialect);
        }
        if let Some(row) = samples.first().and_then(Sample::model) {
            let message = format!(
                "no header stands above this row; add one, or name its {} columns with `--columns`",
                row.filled
            );
            return Err(error_at(text, row.offset, message));
        }
        let error = samples.into_iter().find_map(|sample| sample.error);
        Err(error.unwrap_or_else(|| {
            error_at(
                text,
                start,
                "the file is empty; a table needs at least a header",
            )
        }))
    }

    fn below_header(text: &[u8], sample: &Sample, header: &Line) -> Self {
        let rows = &sample.lines[sample.first_row..];
        let has_values = |position: usize| {
            rows.iter().any(|row| {
                !row.has_hash && row.cells.get(position).is_some_and(|cell| !cell.is_empty())
            })
        };
        let name = |(position, cell): (usize, &Vec<u8>)| match cell.trim_ascii() {
            // As pandas calls it. In the first column it is pandas' own index.
            [] if position > 0 && has_values(position) => {
                format!("Unnamed: {position}").into_bytes()
            }
            // From `# x, y` above rows that have only blanks.
            [name @ .., b','] if sample.separator == Separator::Blanks => name.to_vec(),
            name => formula::unguarded_bytes(name).to_vec(),
        };
        let mut names: Vec<Vec<u8>> = header.cells.iter().enumerate().map(name).collect();
        while names.last().is_some_and(Vec::is_empty) {
            names.pop();
        }
        Self {
            names,
            header_start: header.offset,
            max_width: header.cells.len(),
            ..Self::new(text, sample, header.end)
        }
    }

    /// For a file whose `count` columns are named from outside.
    fn with_given_names(
        text: &[u8],
        start: usize,
        samples: &[Sample],
        count: usize,
        options: &ReadOptions,
    ) -> Result<Self> {
        let is_as_wide = |sample: &&Sample| {
            sample
                .model()
                .is_none_or(|row| (row.filled..=row.cells.len()).contains(&count))
        };
        let Some(sample) = samples.iter().find(is_as_wide) else {
            let row = samples.first().and_then(Sample::model);
            let message = format!(
                "there are {} cells, but {count} names were given",
                row.map_or(0, |row| row.filled)
            );
            return Err(error_at(text, row.map_or(start, |row| row.offset), message));
        };
        // Nothing says that there is a header, so a line is one only if it cannot be a row.
        let usual_row = sample.lines.get(sample.first_row);
        let lacks_values = |line: &Line| usual_row.is_some_and(|row| line.lacks_values_of(row));
        let may_be_row = |line: &Line| {
            let is_as_wide = line.filled >= count.min(2) && line.cells.len() >= count;
            !line.has_hash && ((line.numbers > 0 && is_as_wide) || lacks_values(line))
        };
        let first_row = sample.lines[..sample.first_row]
            .iter()
            .position(may_be_row)
            .unwrap_or(sample.first_row);
        let (above, rows) = sample.lines.split_at(first_row);

        let is_header = |line: &&Line| {
            let is_above_rows = rows.first().is_none_or(|row| line.offset < row.offset);
            is_above_rows && line.numbers == 0 && line.filled == count
        };
        if let Some(header) = sample.fitting_header().filter(is_header) {
            let mut dialect = Self::below_header(text, sample, header);
            dialect.names.truncate(count);
            return Ok(Self {
                max_width: usize::MAX,
                ..dialect
            });
        }
        if let Some(line) = rows
            .first()
            .filter(|line| counts_up(line) && options.skip_lines.is_none())
        {
            let message = "this may be a row, or the header that pandas writes; \
                           say which with `--skip-lines 0` or `--skip-lines 1`";
            return Err(error_at(text, line.offset, message));
        }
        let body_start = match above.iter().rposition(|line| !line.has_hash) {
            // Below a title, empty rows only set the table off.
            Some(title) => sample
                .lines
                .get(title + 1)
                .map_or(text.len(), |line| line.offset),
            None => start,
        };
        Ok(Self {
            names: vec![Vec::new(); count],
            ..Self::new(text, sample, body_start)
        })
    }

    /// Where the body ends, without the empty rows that spreadsheets leave below a table.
    fn end_of_rows(&self, text: &[u8]) -> usize {
        let is_filler =
            |byte: &u8| byte.is_ascii_whitespace() || Separator::Byte(*byte) == self.separator;
        let mut end = self.body.end;
        while end > self.body.start {
            let above = &text[self.body.start..end - 1];
            let start =
                self.body.start + memchr::memrchr2(b'\n', b'\r', above).map_or(0, |at| at + 1);
            let line = &text[start..end];
            let is_empty = line
                .split(is_filler)
                .all(|cell| cell.is_empty() || cell == b"\"\"");
            let is_comment = || {
                // With a quote it may be the end of a cell that started further up.
                if !line.trim_ascii_start().starts_with(b"#") || line.contains(&b'"') {
                    return false;
                }
                self.visit_rows(text, start..end, |_| Err(error_at(b"", 0, "it is a row")))
                    .is_ok()
            };
            if !is_empty && !is_comment() {
                break;
            }
            end = start;
        }
        end
    }

    /// Refuses the row of totals that a spreadsheet has below its table. Its label may stand in a
    /// column that nobody reads.
    fn check_last_row(&self, text: &[u8]) -> Result<()> {
        let body = text[self.body.clone()].trim_ascii_end();
        let Some(line_end) = memchr::memrchr2(b'\n', b'\r', body) else {
            return Ok(());
        };
        let mut cells = body[line_end + 1..].split(|byte| b",;|\t:\" ".contains(byte));
        let label = cells.find(|cell| !cell.is_empty()).unwrap_or_default();
        if label.eq_ignore_ascii_case(b"total") || label.eq_ignore_ascii_case(b"totals") {
            let message = "the last row seems to hold the totals of the others; remove it, or \
                           give it another label";
            return Err(error_at(text, self.body.start + line_end + 1, message));
        }
        Ok(())
    }

    /// Hands each row in `range` to `visit`. Each has a cell for every name.
    pub fn visit_rows(
        &self,
        text: &[u8],
        range: Range<usize>,
        mut visit: impl FnMut(&Record<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        records::visit(text, range, self.separator, |record| {
            // A usual row starts with a digit, a sign or a letter.
            let is_usual = record.width() == self.names.len()
                && record.raw.first().is_some_and(|&byte| byte > b'#');
            if is_usual
                || self
                    .is_row(record)
                    .map_err(|why| error_at(text, record.offset, why))?
            {
                visit(record)
            } else {
                Ok(ControlFlow::Continue(()))
            }
        })
    }

    /// Whether a record of the body is a row, and not blank or a comment.
    fn is_row(&self, record: &Record<'_>) -> Result<bool, String> {
        let width = record.width();
        let columns = self.names.len();
        let is_as_wide = (columns..=self.max_width).contains(&width)
            && record.cells().skip(columns).all(<[u8]>::is_empty);
        // Tabs alone are an empty row, if they are its separators.
        if record.raw.trim_ascii().is_empty() && !(is_as_wide && width > 1) {
            return Ok(false);
        }
        if record.has_hash() {
            return if is_as_wide {
                self.is_row_with_hash(record)
            } else {
                Ok(false)
            };
        }
        if is_as_wide {
            return Ok(true);
        }
        let plural = if width == 1 { "" } else { "s" };
        let counts =
            format!("the row has {width} cell{plural}, but the table has {columns} columns");
        if width == self.max_width.saturating_add(1) {
            return Err(format!(
                "{counts}: one cell more than the header, which may be a row label at the start \
                 or an empty cell at the end; give the header a name for it, or name the columns \
                 with `--columns`"
            ));
        }
        Err(counts)
    }

    /// For a record that starts with `#` and is as wide as the table.
    fn is_row_with_hash(&self, record: &Record<'_>) -> Result<bool, String> {
        let after_hash = &record.cell(0)[1..];
        let is_first_numeric = self.is_numeric.first() == Some(&true);
        let is_commented_out =
            is_first_numeric && (after_hash.is_empty() || is_number(after_hash.trim_ascii()));
        if is_commented_out {
            return Ok(false);
        }
        let has_numbers = record.cells().skip(1).any(is_number);
        if !matches!(after_hash, [] | [b' ' | b'#', ..]) {
            let is_spreadsheet_error =
                after_hash == b"N/A" || matches!(after_hash, [.., b'!' | b'?']);
            return Ok(has_numbers || (is_spreadsheet_error && !after_hash.contains(&b' ')));
        }
        let mut others = record.cells().zip(&self.is_numeric).skip(1);
        if has_numbers
            && others.all(|(cell, &is_numeric)| !is_numeric || is_number(cell) || is_missing(cell))
        {
            return Err(
                "the line starts like a comment, but has the cells of a row; \
                        put its first cell in quotes if it is a row, and otherwise remove it"
                    .to_owned(),
            );
        }
        Ok(false)
    }
}

/// Whether a line is `0,1,2`, perhaps after the empty cell of an index.
fn counts_up(line: &Line) -> bool {
    let cells = line.cells.iter().skip_while(|cell| cell.is_empty());
    line.filled > 1
        && cells
            .enumerate()
            .all(|(at, cell)| *cell == at.to_string().as_bytes())
}

/// What the sample's numbers say about the decimal mark, those of unread columns too.
fn decimal_hint(sample: &Sample) -> DecimalHint {
    let shows = |mark: char| {
        let cells = sample.lines[sample.first_row..]
            .iter()
            .filter(|line| !line.has_hash)
            .flat_map(|line| &line.cells);
        cells
            .filter_map(|cell| str::from_utf8(cell).ok())
            .any(|cell| {
                let has_one_mark = cell.contains(mark) && cell.matches(['.', ',']).count() == 1;
                has_one_mark && !could_separate_thousands(cell, mark) && is_number(cell.as_bytes())
            })
    };
    if shows('.') {
        DecimalHint::Unknown
    } else if sample.separator == Separator::Byte(b';') {
        DecimalHint::UsuallyComma
    } else if shows(',') {
        DecimalHint::PerhapsComma
    } else {
        DecimalHint::Unknown
    }
}
