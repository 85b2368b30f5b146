//! The columns of a table without their values, and how a name picks one.

use septum_core::lang::did_you_mean;
use septum_core::{Device, Result, ScalarType, bail};
use septum_sdk::{Column, Table};

use crate::engine::as_column;

/// The names of a table's columns, each with its type if it is known to be plain numbers. A text file leaves that open.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Schema(Vec<(String, Option<ScalarType>)>);

/// A column that a run reads from its input.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wanted {
    /// Its name, as the input spells it.
    pub name: String,
    /// The type that a step needs, or `None` if it is only copied to an output.
    pub ty: Option<ScalarType>,
}

impl Wanted {
    /// A column as `ty`, or as it is.
    pub fn new(name: &str, ty: Option<ScalarType>) -> Self {
        Self {
            name: name.to_owned(),
            ty,
        }
    }

    /// A column as it is wanted: converted, finite and in the device's host arena.
    pub(crate) fn fit(&self, column: &Column, device: &Device) -> Result<Column> {
        let Some(ty) = self.ty else {
            return Ok(column.clone());
        };
        let bytes = column
            .check_finite()
            .and_then(|()| column.to_host(device, &self.name, ty));
        as_column(
            &bytes.map_err(|error| error.context(format_args!("column `{}`", self.name)))?,
            ty,
        )
    }
}

impl Schema {
    /// The schema of a table.
    pub fn of(table: &Table) -> Self {
        table
            .columns()
            .map(|(name, column)| (name, column.ty()))
            .collect()
    }

    /// Each column's name and type.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, Option<ScalarType>)> + Clone {
        self.0.iter().map(|(name, ty)| (name.as_str(), *ty))
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        position(self.columns().map(|column| column.0), name)
    }
}

impl<S: Into<String>> FromIterator<(S, Option<ScalarType>)> for Schema {
    fn from_iter<I: IntoIterator<Item = (S, Option<ScalarType>)>>(columns: I) -> Self {
        Self(
            columns
                .into_iter()
                .map(|(name, ty)| (name.into(), ty))
                .collect(),
        )
    }
}

pub(crate) fn same_name(one: &str, other: &str) -> bool {
    one.chars()
        .flat_map(char::to_lowercase)
        .eq(other.chars().flat_map(char::to_lowercase))
}

/// The one column that is spelt like `name`, or else the one that differs only in letter case.
pub(crate) fn position<'a>(
    names: impl Iterator<Item = &'a str> + Clone,
    name: &str,
) -> Result<usize> {
    for is_same in [|one: &str, other: &str| one == other, same_name] {
        let mut found = names
            .clone()
            .enumerate()
            .filter(|(_, other)| is_same(other, name))
            .map(|(index, _)| index);
        match (found.next(), found.next()) {
            (Some(index), None) => return Ok(index),
            (Some(one), Some(other)) => {
                bail!(
                    InvalidInput,
                    "columns {} and {} are both called `{name}`; rename one",
                    one + 1,
                    other + 1
                )
            }
            _ => {}
        }
    }
    bail!(
        NotFound,
        "there is no column `{name}`{}",
        did_you_mean(name, names.filter(|name| !name.is_empty()))
    )
}
