//! A table on the host: named columns of one length.

use septum_core::lang::did_you_mean;
use septum_core::{Result, bail};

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
        self.push(name, column).map(|()| self)
    }

    /// Adds a column at the end.
    pub fn push(&mut self, name: &str, column: impl Into<Column>) -> Result<()> {
        let column = column.into();
        if *self.rows.get_or_insert(column.len()) != column.len() {
            bail!(
                InvalidArgument,
                "column `{name}` has {} rows, but its table has {}",
                column.len(),
                self.rows()
            );
        }
        self.columns.push((name.to_owned(), column));
        Ok(())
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
            None => bail!(
                NotFound,
                "there is no column `{name}`{}",
                did_you_mean(name, self.columns().map(|c| c.0))
            ),
        }
    }

    /// The values of a column, as [`Column::to_vec`] gives them.
    pub fn values<T: Numeric>(&self, name: &str) -> Result<Vec<T>> {
        self.column(name)?
            .to_vec()
            .map_err(|error| error.context(format_args!("column `{name}`")))
    }
}
