//! A named index that pandas stored only in a file's metadata, since its values are evenly spaced.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use serde::Deserialize;

use crate::error::Result;
use crate::{FormatError, Reader, Sink};

#[derive(Deserialize)]
struct Metadata {
    /// Each is the name of a stored column, or a [`RangeIndex`].
    index_columns: Vec<serde_json::Value>,
}

#[derive(Deserialize)]
struct RangeIndex {
    name: String,
    start: i64,
    stop: i64,
    step: i64,
}

/// A reader, with the index as its last column.
struct WithIndex {
    inner: Box<dyn Reader>,
    index: RangeIndex,
    schema: SchemaRef,
    /// For each part.
    first_rows: Vec<u64>,
}

/// `reader`, whose parts have these numbers of rows, with the index that `metadata` may describe.
pub(crate) fn with_index(
    reader: Box<dyn Reader>,
    metadata: Option<&str>,
    part_rows: &[u64],
) -> Box<dyn Reader> {
    let stored = reader.schema();
    let metadata = metadata.and_then(|json| serde_json::from_str::<Metadata>(json).ok());
    let mut columns = metadata
        .into_iter()
        .flat_map(|metadata| metadata.index_columns);
    let Some(index) = columns.find_map(|column| RangeIndex::deserialize(column).ok()) else {
        return reader;
    };
    // Like pandas, pass over an index that a program left behind when it filtered the rows.
    let rows: u64 = part_rows.iter().sum();
    let length = index
        .stop
        .abs_diff(index.start)
        .div_ceil(index.step.unsigned_abs().max(1));
    if length != rows || stored.column_with_name(&index.name).is_some() {
        return reader;
    }
    let field = Arc::new(Field::new(&index.name, DataType::Int64, false));
    let fields: Vec<FieldRef> = stored.fields().iter().cloned().chain([field]).collect();
    let mut first_rows = vec![0];
    for rows in part_rows {
        first_rows.push(first_rows[first_rows.len() - 1] + rows);
    }
    Box::new(WithIndex {
        inner: reader,
        index,
        schema: Arc::new(Schema::new(fields)),
        first_rows,
    })
}

impl WithIndex {
    /// The columns that the file stores, if the index is asked for too.
    fn stored<'a>(&self, columns: &'a [usize]) -> Option<&'a [usize]> {
        columns.strip_suffix(&[self.schema.fields().len() - 1])
    }

    fn value(&self, row: u64) -> Result<i64> {
        let value = i128::from(self.index.start) + i128::from(row) * i128::from(self.index.step);
        value
            .try_into()
            .map_err(|_| FormatError::invalid("pandas' index does not fit 64 bits"))
    }
}

impl Reader for WithIndex {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn parts(&self) -> usize {
        self.inner.parts()
    }

    fn unpacked_bytes(&self, columns: &[usize]) -> u64 {
        self.inner
            .unpacked_bytes(self.stored(columns).unwrap_or(columns))
    }

    fn read(&self, part: usize, columns: &[usize], sink: &mut Sink<'_>) -> Result<()> {
        let Some(stored) = self.stored(columns) else {
            return self.inner.read(part, columns, sink);
        };
        let schema = Arc::new(self.schema.project(columns)?);
        let mut first_row = self.first_rows[part];
        self.inner.read(part, stored, &mut |batch| {
            let rows = first_row..first_row + batch.num_rows() as u64;
            first_row = rows.end;
            let values = rows
                .map(|row| self.value(row))
                .collect::<Result<Vec<_>>>()?;
            let mut arrays = batch.columns().to_vec();
            arrays.push(Arc::new(Int64Array::from(values)));
            sink(RecordBatch::try_new_with_options(
                schema.clone(),
                arrays,
                &RecordBatchOptions::new(),
            )?)
        })
    }
}
