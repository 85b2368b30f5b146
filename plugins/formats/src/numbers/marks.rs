//! Whether a text file's points and commas are decimal marks. In `1,234` and `1.234` either might
//! separate thousands, and that is never guessed at.

use arrow_schema::Field;

use super::{BadCell, Evidence};
use crate::stored;

/// What is known about a file's decimal mark before its rows are read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum DecimalHint {
    /// The user has said so.
    Point,
    /// The user has said so.
    Comma,
    /// Semicolons separate the cells, as they do where the mark is a comma, and no number at the
    /// top shows otherwise.
    UsuallyComma,
    /// Some cell at the top has a decimal comma, and none a decimal point.
    PerhapsComma,
    #[default]
    Unknown,
}

impl DecimalHint {
    const ALL: [Self; 5] = [
        Self::Point,
        Self::Comma,
        Self::UsuallyComma,
        Self::PerhapsComma,
        Self::Unknown,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Point => "point",
            Self::Comma => "comma",
            Self::UsuallyComma => "usually comma",
            Self::PerhapsComma => "perhaps comma",
            Self::Unknown => "unknown",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|hint| hint.name() == name)
    }
}

/// Whether `mark` stands in `number` as a separator of thousands would.
pub(crate) fn could_separate_thousands(number: &str, mark: char) -> bool {
    let parts = number
        .trim()
        .trim_start_matches(['+', '-'])
        .split_once(mark);
    parts.is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && rest.len() == 3
            && rest.bytes().all(|byte| byte.is_ascii_digit())
    })
}

/// How the numbers of a column use one of the two marks.
#[derive(Debug, Default)]
pub(super) struct MarkUse {
    first_row: Option<usize>,
    /// Whether it stands somewhere that a separator of thousands cannot.
    pub is_surely_decimal: bool,
}

impl MarkUse {
    pub fn see(&mut self, row: usize, number: &str, mark: char) {
        self.first_row.get_or_insert(row);
        self.is_surely_decimal |= !could_separate_thousands(number, mark);
    }

    pub fn append(&mut self, later: &Self, first_row: usize) {
        self.first_row = self
            .first_row
            .or(later.first_row.map(|row| first_row + row));
        self.is_surely_decimal |= later.is_surely_decimal;
    }
}

/// Ordered as the cells are in the file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct CellPosition {
    row: usize,
    column: usize,
}

/// How the numbers of a file use one of the two marks.
#[derive(Default)]
struct MarkInFile {
    first: Option<CellPosition>,
    is_surely_decimal: bool,
}

impl MarkInFile {
    fn add(&mut self, column: usize, in_column: &MarkUse) {
        let own = in_column.first_row.map(|row| CellPosition { row, column });
        self.first = self.first.into_iter().chain(own).min();
        self.is_surely_decimal |= in_column.is_surely_decimal;
    }
}

/// The marks in the columns that are read from one text file.
#[derive(Default)]
pub(crate) struct DecimalMarks {
    hint: DecimalHint,
    point: MarkInFile,
    comma: MarkInFile,
}

impl DecimalMarks {
    /// Adds the column `field`, which is at `position`.
    pub fn add(&mut self, position: usize, field: &Field, evidence: &Evidence) {
        let hint = stored::decimal_hint(field);
        if hint != DecimalHint::Point {
            self.hint = hint;
            self.point.add(position, &evidence.point);
            self.comma.add(position, &evidence.comma);
        }
    }

    /// The first cell whose mark may not be a decimal one, with its column's position.
    pub fn doubt(&self) -> Option<(usize, BadCell)> {
        use DecimalHint::{Comma, PerhapsComma, UsuallyComma};
        let (cell, message) = match (self.point.first, self.comma.first, self.hint) {
            (Some(point), _, Comma) if !self.point.is_surely_decimal => (
                point,
                "the number has a point, but the decimal mark is a comma",
            ),
            (Some(point), Some(comma), _) => (
                point.max(comma),
                "some numbers have a point and others a comma; save them with one mark, and none \
                 for thousands",
            ),
            (Some(point), None, UsuallyComma | PerhapsComma) if !self.point.is_surely_decimal => (
                point,
                "the point may be a decimal mark or separate thousands; for the first, pass \
                 `--decimal point`",
            ),
            (None, Some(comma), hint)
                if !self.comma.is_surely_decimal && !matches!(hint, Comma | UsuallyComma) =>
            {
                (
                    comma,
                    "the comma may be a decimal mark or separate thousands; for the first, pass \
                     `--decimal comma`",
                )
            }
            _ => return None,
        };
        Some((
            cell.column,
            BadCell {
                row: cell.row,
                message: message.to_owned(),
            },
        ))
    }
}
