//! A column that a run reads from a table, and its conversion to the form that a step needs.

use septum_core::{Device, HostBuffer, Result, ScalarType};
use septum_sdk::{Column, Need, Storage, Table, with_type};

use crate::Schema;

/// A column that a run reads from its input or from a side table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wanted {
    /// Its name, as the table spells it.
    pub name: String,
    /// Its position in the table's schema.
    pub position: usize,
    /// What a step needs of it, or `None` if it is only carried to an output.
    pub need: Option<Need>,
}

impl Wanted {
    /// One column of `table` for each of `wanted`. The table has just those, or else all the
    /// columns of its schema.
    pub(crate) fn find_all(wanted: &[Self], table: &Table) -> Result<Vec<Column>> {
        let names = table.columns().map(|(name, _)| name);
        if names.eq(wanted.iter().map(|wanted| &wanted.name)) {
            return Ok(table.columns().map(|(_, column)| column.clone()).collect());
        }

        // The position comes first, since two columns may have one name.
        let columns: Vec<(&str, &Column)> = table.columns().collect();
        let find = |wanted: &Self| match columns.get(wanted.position) {
            Some(&(name, column)) if name == wanted.name => Ok(column.clone()),
            _ => table.column(&wanted.name).cloned(),
        };
        wanted.iter().map(find).collect()
    }

    /// The column as it is wanted: converted, checked and in the device's host arena.
    pub(crate) fn convert(&self, column: &Column, device: &Device) -> Result<Column> {
        let Some(need) = self.need else {
            return Ok(column.clone());
        };
        convert_column(column, need, &self.name, device)
            .map_err(|error| error.context(format_args!("column `{}`", self.name)))
    }

    /// Whether `column`, as it was read, has unsigned keys that `schema` did not know of.
    pub(crate) fn reveals_unsigned(&self, column: &Column, schema: &Schema) -> bool {
        self.need == Some(Need::Key)
            && column.ty() == Some(ScalarType::U64)
            && schema.ty(self.position) != Some(ScalarType::U64)
    }
}

/// The values of `column` in the device's host arena, if they meet `need`.
pub(crate) fn convert_column(
    column: &Column,
    need: Need,
    name: &str,
    device: &Device,
) -> Result<Column> {
    let column = match need {
        Need::Key => &column.to_keys()?,
        _ => column,
    };
    let ty = need.type_for(column.ty());
    let must_be_finite = matches!(need, Need::Finite(_));

    let is_in_arena =
        matches!(column.storage(), Some(Storage::Arena(bytes)) if bytes.device() == device);
    if column.ty() == Some(ty) && is_in_arena {
        // A program may write its own buffer again, so the check is not remembered.
        if must_be_finite {
            column.check_finite()?;
        }
        return Ok(column.clone());
    }

    let converted = column_from_bytes(&column.to_host(device, name, ty)?, ty)?;
    if must_be_finite {
        converted.into_finite()
    } else {
        Ok(converted)
    }
}

/// A column of type `ty` that shares the memory of `bytes`.
pub(crate) fn column_from_bytes(bytes: &HostBuffer<u8>, ty: ScalarType) -> Result<Column> {
    with_type!(ty, T => Column::from_host(&bytes.cast::<T>()?))
}
