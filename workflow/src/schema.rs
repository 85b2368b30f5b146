//! The columns of a table without their values, and how a name picks one.

use std::collections::HashMap;
use std::sync::Arc;

use septum_core::{ErrorDetail, ErrorKind, ScalarType};
use septum_sdk::{Table, TextKind};

/// The names of a table's columns, each with its type if it is known to be plain numbers. A text
/// file leaves that open. Clones share it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Schema(Arc<Columns>);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Columns {
    names: Vec<String>,
    types: Vec<Option<ScalarType>>,
    /// For each that is text, whatever reading it has shown of its type.
    text_kinds: Vec<Option<TextKind>>,
    /// The positions of each name, in lower case. A table may have 100,000 columns.
    positions: HashMap<String, Vec<usize>>,
    /// The number of rows, for a side table of which a plan needs it.
    rows: Option<usize>,
}

/// A name that fits more than one column.
#[derive(Debug, thiserror::Error)]
#[error("columns {} and {} are both called `{name}`; rename one", first + 1, second + 1)]
pub(crate) struct AmbiguousColumn {
    name: String,
    /// The positions of the first two, from 0.
    first: usize,
    second: usize,
}

impl ErrorDetail for AmbiguousColumn {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }
}

impl Schema {
    /// The schema of a table.
    pub fn of(table: &Table) -> Self {
        table
            .columns()
            .map(|(name, column)| (name, column.number_type()))
            .collect()
    }

    /// Each column's name and type.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, Option<ScalarType>)> + Clone {
        self.names().zip(self.0.types.iter().copied())
    }

    /// The names of the columns.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.0.names.iter().map(String::as_str)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.names.len()
    }

    pub(crate) fn name(&self, position: usize) -> &str {
        &self.0.names[position]
    }

    pub(crate) fn ty(&self, position: usize) -> Option<ScalarType> {
        self.0.types[position]
    }

    /// This schema, with the column at `position` known to be of type `ty`.
    pub(crate) fn with_type(&self, position: usize, ty: ScalarType) -> Self {
        let mut columns = Columns::clone(&self.0);
        columns.types[position] = Some(ty);
        Self(Arc::new(columns))
    }

    /// The same for text that no other type can hold.
    pub(crate) fn with_only_type(&self, position: usize, ty: ScalarType) -> Self {
        let mut schema = self.with_type(position, ty);
        Arc::make_mut(&mut schema.0).text_kinds[position] = Some(TextKind::LongIntegers);
        schema
    }

    pub(crate) fn rows(&self) -> Option<usize> {
        self.0.rows
    }

    /// This schema, for tables that have just so many rows.
    pub(crate) fn with_rows(&self, rows: usize) -> Self {
        let mut columns = Columns::clone(&self.0);
        columns.rows = Some(rows);
        Self(Arc::new(columns))
    }

    pub(crate) fn text_kind(&self, position: usize) -> Option<TextKind> {
        self.0.text_kinds[position]
    }

    /// Whether a column is called `name`, in any letter case.
    pub(crate) fn contains(&self, name: &str) -> bool {
        !self.positions(name).is_empty()
    }

    /// Whether a column is spelt exactly like `name`.
    pub(crate) fn contains_exactly(&self, name: &str) -> bool {
        self.positions(name)
            .iter()
            .any(|&position| self.name(position) == name)
    }

    /// The position of the column that is spelt like `name`, or else of the one that differs only
    /// in letter case.
    pub(crate) fn find(&self, name: &str) -> Result<Option<usize>, AmbiguousColumn> {
        let mut candidates = self.positions(name).to_vec();
        if self.contains_exactly(name) {
            candidates.retain(|&position| self.name(position) == name);
        }

        match candidates[..] {
            [] => Ok(None),
            [position] => Ok(Some(position)),
            [first, second, ..] => Err(AmbiguousColumn {
                name: name.to_owned(),
                first,
                second,
            }),
        }
    }

    /// The positions of the columns called `name`, in any letter case.
    fn positions(&self, name: &str) -> &[usize] {
        match self.0.positions.get(&name.to_lowercase()) {
            Some(positions) => positions,
            None => &[],
        }
    }
}

impl<S: Into<String>> FromIterator<(S, Option<ScalarType>)> for Schema {
    fn from_iter<I: IntoIterator<Item = (S, Option<ScalarType>)>>(iter: I) -> Self {
        let mut columns = Columns::default();
        for (position, (name, ty)) in iter.into_iter().enumerate() {
            let name = name.into();
            let positions = columns.positions.entry(name.to_lowercase()).or_default();
            positions.push(position);
            columns.names.push(name);
            columns.types.push(ty);
            columns
                .text_kinds
                .push(ty.is_none().then_some(TextKind::Numbers));
        }
        Self(Arc::new(columns))
    }
}

/// Whether two names of tables or of columns differ at most in letter case.
pub(crate) fn eq_ignore_case(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}
