//! A table as a workflow's steps see it: a name for some rows, and the columns that they have.
//!
//! Several views may share their rows, as a nested workflow's input does with the table that it is
//! given. A view keeps its name when a step selects rows of it, and so its columns may still be those
//! of an earlier table. They are gathered when they are used (`selection.rs`).

use super::graph::{ColumnRef, Plan, TableId};
use crate::Schema;
use crate::schema::{AmbiguousColumn, eq_ignore_case};

/// An index among the views of one workflow.
pub(super) type ViewId = usize;

#[derive(Clone)]
pub(super) struct View {
    pub name: String,
    pub rows: TableId,
    /// The table that it started as.
    pub stored_table: TableId,
    /// The columns of that table, if it is the input or a side table.
    pub stored: Schema,
    /// A later one hides an earlier one of its name.
    pub added: Vec<AddedColumn>,
    /// What an output has that names no columns.
    pub listed: Listed,
}

#[derive(Clone, Copy)]
pub(super) enum Listed {
    /// The added columns from this index on.
    AddedFrom(usize),
    /// Its rows are no longer those of the input, so new columns would mean nothing alone.
    All,
}

#[derive(Clone)]
pub(super) struct AddedColumn {
    pub name: String,
    pub column: ColumnRef,
    /// The table that it has a value for each row of.
    pub aligned_with: TableId,
    /// If the step also read a column by this name, that column's own spelling.
    pub updates: Option<String>,
}

/// A column as a view has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct ViewColumn {
    pub column: ColumnRef,
    /// The table that `column` has a value for each row of.
    pub aligned_with: TableId,
    /// The view's rows: that table, or what selections have made of it.
    pub rows: TableId,
}

impl ViewColumn {
    /// A column with the rows of its own table.
    pub fn whole(column: ColumnRef) -> Self {
        Self {
            column,
            aligned_with: column.table,
            rows: column.table,
        }
    }

    pub fn is_selected(self) -> bool {
        self.aligned_with != self.rows
    }
}

impl AddedColumn {
    /// Whether it takes the place of an earlier column that is spelt like `name`.
    fn hides(&self, name: &str) -> bool {
        self.name == name || self.updates.as_deref() == Some(name)
    }
}

impl View {
    /// The view of a table as it is before any step has added to it.
    pub fn of_table(name: &str, table: TableId, plan: &Plan) -> Self {
        Self {
            name: name.to_owned(),
            rows: table,
            stored_table: table,
            stored: plan.tables[table].schema.clone(),
            added: Vec::new(),
            listed: Listed::AddedFrom(0),
        }
    }

    /// The same rows and columns under another name, of which none is listed yet.
    pub fn alias(&self, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            listed: Listed::AddedFrom(self.added.len()),
            ..self.clone()
        }
    }

    /// An exact spelling wins over one in another letter case. Among equals the latest column does.
    pub fn find(&self, name: &str) -> Result<Option<ViewColumn>, AmbiguousColumn> {
        let mut added = self.added.iter().rfind(|column| column.hides(name));
        if added.is_none() && !self.stored.contains_exactly(name) {
            added = self
                .added
                .iter()
                .rfind(|column| eq_ignore_case(&column.name, name));
        }
        Ok(match added {
            Some(added) => Some(self.added_column(added)),
            None => self
                .stored
                .find(name)?
                .map(|position| self.stored_column(position)),
        })
    }

    pub fn stored_column(&self, position: usize) -> ViewColumn {
        ViewColumn {
            column: ColumnRef::host(self.stored_table, position),
            aligned_with: self.stored_table,
            rows: self.rows,
        }
    }

    pub fn added_column(&self, added: &AddedColumn) -> ViewColumn {
        ViewColumn {
            column: added.column,
            aligned_with: added.aligned_with,
            rows: self.rows,
        }
    }

    /// The names of all its columns, hidden ones too.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let added_names = self.added.iter().map(|column| column.name.as_str());
        self.stored.names().chain(added_names)
    }

    /// The columns of an output that names none.
    pub fn listed_columns(&self) -> Vec<ViewColumn> {
        let is_hidden = |name: &str, later: &[AddedColumn]| later.iter().any(|own| own.hides(name));

        let mut columns = Vec::new();
        let first_added = match self.listed {
            Listed::AddedFrom(first) => first,
            Listed::All => {
                for (position, name) in self.stored.names().enumerate() {
                    // A column with no name is the index that pandas writes.
                    if !name.is_empty() && !is_hidden(name, &self.added) {
                        columns.push(self.stored_column(position));
                    }
                }
                0
            }
        };
        for (index, added) in self.added.iter().enumerate().skip(first_added) {
            if !is_hidden(&added.name, &self.added[index + 1..]) {
                columns.push(self.added_column(added));
            }
        }
        columns
    }
}
