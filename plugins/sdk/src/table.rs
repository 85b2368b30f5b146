//! A table on the host: named columns of one length.

use septum_core::{Error, ErrorDetail, ErrorKind, Result};

use crate::{Column, Numeric};

/// Named columns of one length. Clones share the values.
#[derive(Debug, Clone, Default)]
pub struct Table {
    rows: Option<usize>,
    columns: Vec<(String, Column)>,
}

impl Table {
    /// A table whose first column will fix its length.
    pub fn new() -> Self {
        Self::default()
    }

    /// A table of this length, with no columns yet.
    pub fn with_rows(rows: usize) -> Self {
        Self {
            rows: Some(rows),
            columns: Vec::new(),
        }
    }

    /// This table and one more column.
    pub fn with(mut self, name: &str, column: impl Into<Column>) -> Result<Self> {
        self.push(name, column)?;
        Ok(self)
    }

    /// Adds a column at the end.
    pub fn push(&mut self, name: &str, column: impl Into<Column>) -> Result<()> {
        let column = column.into();
        let table_rows = *self.rows.get_or_insert(column.len());
        if column.len() != table_rows {
            let error = TableError::WrongLength {
                column: name.to_owned(),
                rows: column.len(),
                table_rows,
            };
            return Err(error.into());
        }
        self.columns.push((name.to_owned(), column));
        Ok(())
    }

    /// A copy whose numbers are in the program's own memory, so that it holds none of a device's.
    pub fn copy_to_heap(&self) -> Result<Self> {
        let mut copy = Self::with_rows(self.rows());
        for (name, column) in self.columns() {
            let values = match column.ty() {
                Some(ty) => column.with_bytes(|bytes| Column::from_bytes(ty, bytes))?,
                None => column.clone(),
            };
            copy.push(name, values)?;
        }
        Ok(copy)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows.unwrap_or(0)
    }

    /// The columns in order, with their names.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, &Column)> + Clone {
        self.columns
            .iter()
            .map(|(name, column)| (name.as_str(), column))
    }

    /// The first column of this name.
    pub fn column(&self, name: &str) -> Result<&Column> {
        match self.columns().find(|(other, _)| *other == name) {
            Some((_, column)) => Ok(column),
            None => Err(missing_column(name, self.columns().map(|(name, _)| name))),
        }
    }

    /// The values of a column, as [`Column::to_vec`] gives them.
    pub fn values<T: Numeric>(&self, name: &str) -> Result<Vec<T>> {
        self.column(name)?
            .to_vec()
            .map_err(|error| error.context(format_args!("column `{name}`")))
    }
}

/// The error for a column `name` that is not among those `found`.
pub fn missing_column<'a>(name: &str, found: impl Iterator<Item = &'a str>) -> Error {
    listing_columns(&format!("there is no column `{name}`"), found)
}

/// An error that lists the columns `found` after `message`. They show a header that was misread.
pub(crate) fn listing_columns<'a>(message: &str, found: impl Iterator<Item = &'a str>) -> Error {
    let named = found.filter(|name| !name.is_empty());
    Error::from(TableError::MissingColumn {
        message: message.to_owned(),
        found: named.map(str::to_owned).collect(),
    })
}

#[derive(Debug, thiserror::Error)]
enum TableError {
    #[error("column `{column}` has {rows} rows, but its table has {table_rows}")]
    WrongLength {
        column: String,
        rows: usize,
        table_rows: usize,
    },
    #[error("{message}; {}", describe_columns(found))]
    MissingColumn { message: String, found: Vec<String> },
}

impl ErrorDetail for TableError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::WrongLength { .. } => ErrorKind::InvalidArgument,
            Self::MissingColumn { .. } => ErrorKind::NotFound,
        }
    }
}

fn describe_columns(found: &[String]) -> String {
    const MAX_LISTED: usize = 40;
    const MAX_NAME_CHARS: usize = 60;
    if found.is_empty() {
        return "no columns were found".to_owned();
    }
    let quote = |name: &String| format!("`{name:.MAX_NAME_CHARS$}`");
    let listed: Vec<String> = found.iter().take(MAX_LISTED).map(quote).collect();
    let names = listed.join(", ");
    match found.len() - listed.len() {
        0 => format!("the columns found are {names}"),
        more => format!("the columns found are {names} and {more} more"),
    }
}
