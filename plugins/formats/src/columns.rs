//! Columns in memory, to and from Arrow's layout, and joined end to end.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, DictionaryArray, RecordBatch, StringArray, UInt32Array};
use arrow_buffer::ScalarBuffer;
use arrow_schema::{Field, FieldRef};
use septum_core::{ErrorDetail, ErrorKind, Result};
use septum_sdk::{Column, Table, with_type};

use crate::error::catch_panic;
use crate::numbers::{self, DecimalHint};
use crate::{FormatError, StoredColumn, stored, write};

/// A table of the columns of `batch`. Plain numbers are not copied.
pub fn table_from_batch(batch: &RecordBatch) -> Result<Table> {
    let mut table = Table::with_rows(batch.num_rows());
    for (field, array) in batch.schema().fields().iter().zip(batch.columns()) {
        table.push(field.name(), column_from_array(field, array))?;
    }
    Ok(table)
}

fn column_from_array(field: &FieldRef, array: &ArrayRef) -> Column {
    let plain_type = numbers::number_type(array.data_type())
        .filter(|&ty| numbers::data_type(ty) == *array.data_type() && array.null_count() == 0);
    let Some(ty) = plain_type else {
        return Column::from(StoredColumn {
            field: field.clone(),
            array: array.clone(),
            not_utf8: None,
        });
    };

    let data = array.to_data();
    let bytes = data.buffers()[0].clone();
    with_type!(ty, T => Column::from_owner(ScalarBuffer::<T>::new(bytes, data.offset(), data.len())))
}

/// A column of strings in which each label follows the one before, as often as its count says.
pub fn repeated_labels(name: &str, labels: &[(&str, usize)]) -> Result<Column> {
    let mut keys = Vec::new();
    for (key, &(_, count)) in (0..).zip(labels) {
        keys.extend(std::iter::repeat_n(key, count));
    }
    let values = StringArray::from_iter_values(labels.iter().map(|(label, _)| label));
    let array = DictionaryArray::try_new(UInt32Array::from(keys), Arc::new(values));
    let array: ArrayRef = Arc::new(array.map_err(FormatError::from)?);
    let field = Field::new(name, array.data_type().clone(), false);
    Ok(column_from_array(&Arc::new(field), &array))
}

/// Why [`concatenate`] refuses its columns.
#[derive(Debug, thiserror::Error)]
#[error("it has {later_kind} here, but {first_kind} in an earlier input")]
pub struct MixedTypes {
    /// The index of the first column that does not fit those before it.
    pub index: usize,
    first_kind: String,
    later_kind: String,
}

impl ErrorDetail for MixedTypes {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }
}

/// The rows of all `columns`, in order. Those that have rows must be of one type.
pub fn concatenate(columns: &[Column]) -> Result<Column> {
    let mut joined: Option<StoredColumn> = None;
    let mut arrays = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        if column.is_empty() {
            continue;
        }
        let own = to_stored(column)?;
        arrays.push(own.array.clone());
        let first = joined.get_or_insert_with(|| own.clone());
        first.field = common_field(&first.field, &own.field).ok_or_else(|| MixedTypes {
            index,
            first_kind: describe(&first.field),
            later_kind: describe(&own.field),
        })?;
        first.not_utf8 = first.not_utf8.take().or(own.not_utf8);
    }

    let Some(first) = joined else {
        return Ok(columns.first().cloned().unwrap_or(Vec::<f64>::new().into()));
    };
    let mut all = catch_panic(|| StoredColumn::join(&first.field, &arrays, 0))?;
    if columns.iter().all(|column| column.ty().is_some()) {
        return Ok(column_from_array(&all.field, &all.array));
    }
    all.not_utf8 = first.not_utf8;
    Ok(all.into())
}

fn to_stored(column: &Column) -> Result<StoredColumn> {
    if let Some(stored) = column.carried::<StoredColumn>() {
        return Ok(stored.clone());
    }
    let array = write::to_array(column)?;
    Ok(StoredColumn {
        field: Arc::new(Field::new("", array.data_type().clone(), false)),
        array,
        not_utf8: None,
    })
}

/// The field that describes the values of both, if there is one.
fn common_field(one: &FieldRef, other: &FieldRef) -> Option<FieldRef> {
    if one.data_type() != other.data_type() || stored::is_text(one) != stored::is_text(other) {
        return None;
    }
    // Where the files suggest different decimal marks, the one that suggests none is the safer.
    let knows_less = stored::decimal_hint(other) == DecimalHint::Unknown;
    Some(if knows_less { other } else { one }.clone())
}

fn describe(field: &Field) -> String {
    if stored::is_text(field) {
        "text".to_owned()
    } else {
        format!("values of the type {}", field.data_type())
    }
}
