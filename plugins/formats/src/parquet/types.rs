//! Where Parquet's types and Arrow's differ. The library would change such values quietly, or
//! panic.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMillisecondType;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::CastOptions;
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask};
use parquet::basic::{ConvertedType, Type};
use parquet::file::metadata::ParquetMetaData;

use super::unreadable;
use crate::error::{Result, catch_panic};
use crate::{FormatError, stored};

/// `data_type`, with `change` applied to it and to each type inside it.
fn map_type(data_type: &DataType, change: &dyn Fn(DataType) -> DataType) -> DataType {
    let child = |field: &FieldRef| {
        Arc::new(Field::clone(field).with_data_type(map_type(field.data_type(), change)))
    };
    change(match data_type {
        DataType::List(item) => DataType::List(child(item)),
        DataType::LargeList(item) => DataType::LargeList(child(item)),
        DataType::FixedSizeList(item, len) => DataType::FixedSizeList(child(item), *len),
        DataType::Map(entries, is_sorted) => DataType::Map(child(entries), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(child).collect()),
        DataType::Dictionary(key, values) => {
            DataType::Dictionary(key.clone(), map_type(values, change).into())
        }
        other => other.clone(),
    })
}

fn map_schema(schema: &Schema, change: &dyn Fn(DataType) -> DataType) -> SchemaRef {
    let field =
        |field: &FieldRef| Field::clone(field).with_data_type(map_type(field.data_type(), change));
    Arc::new(Schema::new(
        schema.fields().iter().map(field).collect::<Vec<_>>(),
    ))
}

/// The library decodes and encodes no dictionary of booleans.
fn without_boolean_dictionary(data_type: DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) if *values == DataType::Boolean => DataType::Boolean,
        other => other,
    }
}

/// The table, in types that other readers find the same values in.
pub(super) fn storable(table: &RecordBatch) -> Result<RecordBatch> {
    let schema = map_schema(table.schema_ref(), &|data_type| match data_type {
        // Parquet has no seconds, and other readers would see plain integers.
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone)
        }
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        DataType::Dictionary(key, values) if *values == DataType::Utf8View => {
            DataType::Dictionary(key, DataType::Utf8.into())
        }
        DataType::Dictionary(key, values) if *values == DataType::BinaryView => {
            DataType::Dictionary(key, DataType::Binary.into())
        }
        other => without_boolean_dictionary(other),
    });
    let exactly = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let mut arrays = Vec::new();
    for (field, array) in schema.fields().iter().zip(table.columns()) {
        if field.dict_is_ordered() == Some(true) && !occurs_in_order(array) {
            return Err(FormatError::unsupported(format_args!(
                "the order of the categories of column `{}` would be lost in Parquet; use Arrow",
                field.name()
            )));
        }
        arrays.push(arrow_cast::cast_with_options(
            array,
            field.data_type(),
            &exactly,
        )?);
    }
    Ok(RecordBatch::try_new(schema, arrays)?)
}

/// Whether a dictionary's categories first occur in its own order. The writer lists them as they
/// occur.
fn occurs_in_order(array: &ArrayRef) -> bool {
    let dictionary = array.as_any_dictionary();
    let mut has_occurred = vec![false; dictionary.values().len()];
    if has_occurred.is_empty() {
        return true;
    }
    let keys = dictionary.normalized_keys().into_iter().enumerate();
    keys.filter(|&(row, key)| {
        array.is_valid(row) && !std::mem::replace(&mut has_occurred[key], true)
    })
    .map(|(_, key)| key)
    .is_sorted()
}

fn load(footer: &Arc<ParquetMetaData>, options: ArrowReaderOptions) -> Result<ArrowReaderMetadata> {
    catch_panic(|| {
        ArrowReaderMetadata::try_new(footer.clone(), options)
            .map_err(|cause| unreadable("schema", cause))
    })
}

/// How the file is decoded, and its columns. Those that cannot be decoded rightly are marked.
pub(super) fn for_reading(
    footer: Arc<ParquetMetaData>,
) -> Result<(ArrowReaderMetadata, SchemaRef)> {
    // This fails if the Arrow schema that is stored beside Parquet's own has a type that the
    // library lacks. Such a column is stored as plain bytes.
    let with_arrow_schema = load(&footer, ArrowReaderOptions::new());
    let has_unknown_type = with_arrow_schema.is_err();
    let mut metadata = with_arrow_schema.or_else(|_| {
        load(
            &footer,
            ArrowReaderOptions::new().with_skip_arrow_metadata(true),
        )
    })?;
    let decodable = map_schema(metadata.schema(), &without_boolean_dictionary);
    if decodable.fields() != metadata.schema().fields() {
        metadata = load(&footer, ArrowReaderOptions::new().with_schema(decodable))?;
    }

    let mut fields: Vec<Field> = metadata
        .schema()
        .fields()
        .iter()
        .map(|field| Field::clone(field))
        .collect();
    for field in fields.iter_mut().filter(|_| has_unknown_type) {
        if let DataType::FixedSizeBinary(size) = *field.data_type() {
            *field = stored::unsupported_field(
                field.name(),
                &format!("that its writer stores in {size} bytes"),
                size,
            );
        }
    }
    // Unless Arrow wrote it, an interval may have months, which the library would drop.
    let mut pairs = footer
        .file_metadata()
        .key_value_metadata()
        .into_iter()
        .flatten();
    if has_unknown_type || !pairs.any(|pair| pair.key == ARROW_SCHEMA_META_KEY) {
        let leaves = metadata.parquet_schema();
        for leaf in (0..leaves.num_columns())
            .filter(|&leaf| leaves.column(leaf).converted_type() == ConvertedType::INTERVAL)
        {
            let field = &mut fields[leaves.get_column_root_idx(leaf)];
            *field = stored::unsupported_field(field.name(), "interval", 0);
        }
    }
    Ok((metadata, Arc::new(Schema::new(fields))))
}

/// Spark's times are read as nanoseconds, which wrap around after 292 years from 1970. So those
/// among `columns` are first read as milliseconds.
pub(super) fn check_int96(
    bytes: &Bytes,
    metadata: &ArrowReaderMetadata,
    group: usize,
    columns: &[usize],
) -> Result<()> {
    const MOST_MILLISECONDS: u64 = i64::MAX as u64 / 1_000_000;

    let roots = metadata.parquet_schema().root_schema().get_fields();
    let is_int96 = |&position: &usize| {
        let is_nanoseconds = matches!(
            metadata.schema().field(position).data_type(),
            DataType::Timestamp(TimeUnit::Nanosecond, _)
        );
        is_nanoseconds
            && roots[position].is_primitive()
            && roots[position].get_physical_type() == Type::INT96
    };
    let times: Vec<usize> = columns.iter().copied().filter(is_int96).collect();
    if times.is_empty() {
        return Ok(());
    }
    let mut fields: Vec<Field> = metadata
        .schema()
        .fields()
        .iter()
        .map(|field| Field::clone(field))
        .collect();
    for &position in &times {
        fields[position].set_data_type(DataType::Timestamp(TimeUnit::Millisecond, None));
    }
    let coarse = load(
        metadata.metadata(),
        ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields))),
    )?;
    let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes.clone(), coarse)
        .with_row_groups(vec![group])
        .with_projection(ProjectionMask::roots(metadata.parquet_schema(), times))
        .build()
        .map_err(|cause| unreadable("columns", cause))?;
    for batch in batches {
        let batch = batch.map_err(FormatError::damaged)?;
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let mut values = array
                .as_primitive::<TimestampMillisecondType>()
                .iter()
                .flatten();
            if values.any(|time| time.unsigned_abs() >= MOST_MILLISECONDS) {
                return Err(FormatError::unsupported(format_args!(
                    "column `{}` has INT96 times before 1678 or after 2262; write them as \
                     microseconds",
                    field.name()
                )));
            }
        }
    }
    Ok(())
}
