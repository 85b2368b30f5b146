//! Columns of any type, between Arrow's layout and the `Values` of `septum/_values.py`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, LargeListArray, LargeStringArray, RecordBatch,
    RecordBatchOptions, make_array, new_null_array,
};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, Field, Schema, TimeUnit};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use septum::Error;
use septum::formats::{FormatError, unsupported_field};

use crate::error::{CallError, Failure, Result};

/// The types whose bytes are the same on both sides, by NumPy's names.
const FIXED_WIDTH_TYPES: [(&str, DataType); 19] = [
    ("int8", DataType::Int8),
    ("uint8", DataType::UInt8),
    ("int16", DataType::Int16),
    ("uint16", DataType::UInt16),
    ("int32", DataType::Int32),
    ("uint32", DataType::UInt32),
    ("int64", DataType::Int64),
    ("uint64", DataType::UInt64),
    ("float16", DataType::Float16),
    ("float32", DataType::Float32),
    ("float64", DataType::Float64),
    ("datetime64[s]", DataType::Timestamp(TimeUnit::Second, None)),
    (
        "datetime64[ms]",
        DataType::Timestamp(TimeUnit::Millisecond, None),
    ),
    (
        "datetime64[us]",
        DataType::Timestamp(TimeUnit::Microsecond, None),
    ),
    (
        "datetime64[ns]",
        DataType::Timestamp(TimeUnit::Nanosecond, None),
    ),
    ("timedelta64[s]", DataType::Duration(TimeUnit::Second)),
    ("timedelta64[ms]", DataType::Duration(TimeUnit::Millisecond)),
    ("timedelta64[us]", DataType::Duration(TimeUnit::Microsecond)),
    ("timedelta64[ns]", DataType::Duration(TimeUnit::Nanosecond)),
];

/// A column as Python hands it over. The fields are explained there.
#[derive(FromPyObject)]
pub struct Values<'py> {
    kind: String,
    items: Bound<'py, PyAny>,
    missing: Option<PyReadonlyArray1<'py, bool>>,
    offsets: Option<PyReadonlyArray1<'py, i64>>,
    missing_lists: Option<PyReadonlyArray1<'py, bool>>,
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Error::from(FormatError::from(error)).into()
    }
}

impl Values<'_> {
    pub fn to_array(&self) -> Result<ArrayRef> {
        let Some(offsets) = &self.offsets else {
            return self.with_nulls(self.items()?);
        };
        let items = self.items()?;
        let field = Field::new_list_field(items.data_type().clone(), true);
        let offsets = OffsetBuffer::new(offsets.as_array().to_vec().into());
        let nulls = self.missing_lists.as_ref().map(to_nulls);
        let lists = LargeListArray::try_new(field.into(), offsets, self.with_nulls(items)?, nulls)?;
        Ok(Arc::new(lists))
    }

    fn items(&self) -> Result<ArrayRef> {
        if self.kind == "str" {
            let strings: Vec<String> = self.items.extract()?;
            return Ok(Arc::new(LargeStringArray::from(strings)));
        }

        let bytes: PyReadonlyArray1<'_, u8> = self.items.extract()?;
        let bytes = bytes.as_slice().map_err(PyErr::from)?;
        if self.kind == "bool" {
            let flags = bytes.iter().map(|&byte| byte != 0).collect();
            return Ok(Arc::new(BooleanArray::new(flags, None)));
        }
        let known = FIXED_WIDTH_TYPES.iter().find(|(own, _)| *own == self.kind);
        let (_, data_type) = known.ok_or(CallError::NotNumbers)?;
        let data = ArrayData::builder(data_type.clone())
            .len(bytes.len() / data_type.primitive_width().unwrap_or(1))
            .add_buffer(Buffer::from(bytes));
        Ok(make_array(data.build()?))
    }

    fn with_nulls(&self, items: ArrayRef) -> Result<ArrayRef> {
        let Some(missing) = &self.missing else {
            return Ok(items);
        };
        let nulls = to_nulls(missing);
        let data = items.to_data().into_builder().nulls(Some(nulls));
        Ok(make_array(data.build()?))
    }
}

fn to_nulls(missing: &PyReadonlyArray1<'_, bool>) -> NullBuffer {
    missing.as_array().iter().map(|own| !own).collect()
}

/// Which rows of `array` are null, if any is.
fn missing_rows<'py>(py: Python<'py>, array: &ArrayRef) -> Option<Bound<'py, PyArray1<bool>>> {
    let nulls = array
        .logical_nulls()
        .filter(|nulls| nulls.null_count() > 0)?;
    Some(PyArray1::from_iter(py, nulls.iter().map(|own| !own)))
}

pub fn batch_from_python(rows: usize, columns: &[(String, Values<'_>)]) -> Result<RecordBatch> {
    let mut fields = Vec::new();
    let mut arrays = Vec::new();
    for (name, values) in columns {
        let about_column =
            |error: Failure| error.about(values.items.py(), format!("column `{name}`"));
        let array = values.to_array().map_err(about_column)?;
        fields.push(Field::new(name, array.data_type().clone(), true));
        arrays.push(array);
    }
    let schema = Arc::new(Schema::new(fields));
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
}

/// Adds a stand-in for each column of `unsupported`, which has their names and those of their types.
pub fn with_unsupported(
    batch: &RecordBatch,
    unsupported: &[(String, String)],
) -> Result<RecordBatch> {
    let mut fields = batch.schema().fields().to_vec();
    let mut arrays = batch.columns().to_vec();
    for (name, type_name) in unsupported {
        let field = unsupported_field(name, type_name, 1);
        arrays.push(new_null_array(field.data_type(), batch.num_rows()));
        fields.push(field.into());
    }
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?)
}

/// Each column's name, and its `Values`.
pub fn batch_to_python<'py>(
    py: Python<'py>,
    batch: &RecordBatch,
) -> Result<Vec<(String, Bound<'py, PyAny>)>> {
    let mut columns = Vec::new();
    for (field, array) in batch.schema().fields().iter().zip(batch.columns()) {
        let name = field.name();
        let about_column = |error: Failure| error.about(py, format!("column `{name}`"));
        columns.push((name.clone(), to_python(py, array).map_err(about_column)?));
    }
    Ok(columns)
}

fn to_python<'py>(py: Python<'py>, array: &ArrayRef) -> Result<Bound<'py, PyAny>> {
    use DataType::{FixedSizeList, LargeList, List};

    let mut items = array.clone();
    let mut offsets = None;
    let mut missing_lists = None;
    if let List(field) | LargeList(field) | FixedSizeList(field, _) = array.data_type() {
        let lists = cast(array, &LargeList(field.clone()))?;
        let lists = lists.as_list::<i64>();
        offsets = Some(PyArray1::from_slice(py, lists.value_offsets()));
        missing_lists = missing_rows(py, array);
        items = lists.values().clone();
    }

    let items = cast(&items, &nearest_numpy_type(items.data_type()))?;
    let missing = missing_rows(py, &items);
    let (kind, items) = items_to_python(py, &items)?;
    let class = py.import("septum._values")?.getattr("Values")?;
    Ok(class.call1((kind, items, missing, offsets, missing_lists))?)
}

fn nearest_numpy_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => nearest_numpy_type(values),
        DataType::Utf8 | DataType::Utf8View | DataType::Null => DataType::LargeUtf8,
        DataType::Date32 | DataType::Date64 => DataType::Timestamp(TimeUnit::Second, None),
        // The counts are those of UTC.
        DataType::Timestamp(unit, _) => DataType::Timestamp(*unit, None),
        other => other.clone(),
    }
}

fn items_to_python<'py>(
    py: Python<'py>,
    items: &ArrayRef,
) -> Result<(&'static str, Bound<'py, PyAny>)> {
    if let Some(strings) = items.as_string_opt::<i64>() {
        let strings: Vec<&str> = strings.iter().map(Option::unwrap_or_default).collect();
        return Ok(("str", strings.into_pyobject(py)?));
    }
    if let Some(flags) = items.as_boolean_opt() {
        let bytes = PyArray1::from_iter(py, flags.values().iter().map(u8::from));
        return Ok(("bool", bytes.into_any()));
    }

    let data_type = items.data_type();
    let known = FIXED_WIDTH_TYPES.iter().find(|(_, own)| own == data_type);
    let (Some(&(kind, _)), Some(width)) = (known, data_type.primitive_width()) else {
        let ty = data_type.to_string();
        return Err(CallError::NoNumpyType { ty }.into());
    };
    let data = items.to_data();
    let bytes = &data.buffers()[0][data.offset() * width..][..data.len() * width];
    Ok((kind, PyArray1::from_slice(py, bytes).into_any()))
}
