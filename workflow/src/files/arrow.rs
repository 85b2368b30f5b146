//! Parquet and Arrow IPC. Only the columns that are asked for are decoded.

use std::io::{Cursor, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, PrimitiveArray, RecordBatch, RecordBatchOptions, StringArray, types,
};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, DataType, Field, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use septum_core::{Device, Error, ErrorKind, Result, ScalarType, bail};
use septum_sdk::{Column, Table, Texts};

use super::raw::check_size;
use super::{DAMAGED, Format, ReadOptions, Reader, Request, check_rows, decoding, write_error};
use crate::Schema;

const BATCH_ROWS: usize = 1 << 16;

type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>>>;

struct ArrowFile {
    bytes: Bytes,
    format: Format,
    options: ReadOptions,
}

macro_rules! number_types {
    ($($scalar:ident $rust:ident $data:ident $marker:ident,)*) => {
        fn data_type(ty: ScalarType) -> DataType {
            match ty {
                $(ScalarType::$scalar => DataType::$data,)*
                _ => DataType::Null,
            }
        }

        /// The values of an array of one of the number types.
        fn value_bytes(array: &dyn Array) -> &[u8] {
            match array.data_type() {
                $(DataType::$data => bytemuck::cast_slice(array.as_primitive::<types::$marker>().values()),)*
                _ => &[],
            }
        }

        fn to_array(column: &Column) -> Result<ArrayRef> {
            Ok(match column.ty() {
                $(Some(ScalarType::$scalar) => Arc::new(PrimitiveArray::<types::$marker>::from(column.to_vec::<$rust>()?)),)*
                _ => Arc::new(StringArray::from_iter_values(column.texts().into_iter().flat_map(Texts::iter).collect::<Vec<_>>())),
            })
        }
    };
}

number_types! {
    I8 i8 Int8 Int8Type, U8 u8 UInt8 UInt8Type, I16 i16 Int16 Int16Type, U16 u16 UInt16 UInt16Type,
    I32 i32 Int32 Int32Type, U32 u32 UInt32 UInt32Type, I64 i64 Int64 Int64Type, U64 u64 UInt64 UInt64Type,
    F32 f32 Float32 Float32Type, F64 f64 Float64 Float64Type,
}

/// The type that holds each value of `data` exactly. All else is read as text, decimals too.
fn number_type(data: &DataType) -> Option<ScalarType> {
    match data {
        DataType::Dictionary(_, values) => number_type(values),
        DataType::Boolean => Some(ScalarType::U8),
        DataType::Float16 => Some(ScalarType::F32),
        _ => ScalarType::ALL
            .iter()
            .copied()
            .find(|&ty| data_type(ty) == *data),
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("{DAMAGED}: {cause}"))
}

pub(super) fn open(
    bytes: Vec<u8>,
    format: Format,
    options: &ReadOptions,
) -> Result<(Schema, Box<dyn Reader>)> {
    if format == Format::Arrow {
        check_size(
            super::ipc_lengths::largest_part(&bytes)
                .ok_or_else(|| damaged("a part reaches past its end"))?,
            options,
        )?;
    }
    let file = ArrowFile {
        bytes: bytes.into(),
        format,
        options: options.clone(),
    };
    let (schema, _) = decoding(|| file.batches(None))?;
    let schema = schema
        .fields()
        .iter()
        .map(|field| (field.name().trim(), number_type(field.data_type())))
        .collect();
    Ok((schema, Box::new(file)))
}

impl ArrowFile {
    /// The schema, and batches with the columns at `positions`, which ascend.
    fn batches(&self, positions: Option<Vec<usize>>) -> Result<(SchemaRef, Batches)> {
        let bytes = self.bytes.clone();
        if self.format == Format::Parquet {
            let mut builder = ParquetRecordBatchReaderBuilder::try_new(bytes)
                .map_err(damaged)?
                .with_batch_size(BATCH_ROWS);
            let rows = builder.metadata().file_metadata().num_rows().unsigned_abs();
            check_rows(rows)?;
            if let Some(positions) = positions {
                check_size(rows * positions.len() as u64, &self.options)?;
                let mask = ProjectionMask::roots(builder.parquet_schema(), positions);
                builder = builder.with_projection(mask);
            }
            Ok((
                builder.schema().clone(),
                Box::new(builder.build().map_err(damaged)?),
            ))
        } else if bytes.starts_with(b"ARROW1") {
            let reader = FileReader::try_new(Cursor::new(bytes), positions).map_err(damaged)?;
            Ok((reader.schema(), Box::new(reader)))
        } else {
            let reader = StreamReader::try_new(Cursor::new(bytes), positions).map_err(damaged)?;
            Ok((reader.schema(), Box::new(reader)))
        }
    }

    fn read_columns(&self, schema: &Schema, requests: &[Request]) -> Result<(usize, Vec<Column>)> {
        let mut positions: Vec<usize> = requests.iter().map(|request| request.0).collect();
        positions.sort_unstable();
        positions.dedup();
        let (mut batches, mut rows, mut size_bytes) = (Vec::new(), 0, 0);
        for batch in self.batches(Some(positions.clone()))?.1 {
            let batch = batch.map_err(damaged)?;
            rows += batch.num_rows();
            size_bytes += batch
                .columns()
                .iter()
                .map(|array| array.to_data().get_slice_memory_size().unwrap_or(0))
                .sum::<usize>();
            check_size(size_bytes as u64, &self.options).and_then(|()| check_rows(rows as u64))?;
            batches.push(batch);
        }
        let column = |&(position, wanted): &Request| {
            let (name, own) = schema.columns().nth(position).unwrap_or_default();
            let arrays: Vec<&ArrayRef> = batches
                .iter()
                .map(|batch| batch.column(positions.partition_point(|&other| other < position)))
                .collect();
            join(&arrays, own, wanted.is_some())
                .map_err(|error| error.context(format_args!("column `{name}`")))
        };
        Ok((rows, requests.iter().map(column).collect::<Result<_>>()?))
    }
}

impl Reader for ArrowFile {
    fn read(
        &self,
        schema: &Schema,
        requests: &[Request],
        _: &Device,
    ) -> Result<(usize, Vec<Column>)> {
        decoding(|| self.read_columns(schema, requests))
    }
}

/// A missing value is refused in a column that a step reads. One that is only copied becomes text, with an empty cell.
fn join(arrays: &[&ArrayRef], own: Option<ScalarType>, is_read_by_step: bool) -> Result<Column> {
    let unsupported = |cause: ArrowError| {
        Error::new(
            ErrorKind::Unsupported,
            format!("it holds neither numbers nor texts: {cause}"),
        )
    };
    let first_null = arrays.iter().try_fold(0, |before, array| {
        let at = array
            .logical_nulls()
            .and_then(|nulls| nulls.iter().position(|is_valid| !is_valid));
        at.map_or(Ok(before + array.len()), |at| Err(before + at))
    });
    match (first_null.err(), own) {
        (Some(row), _) if is_read_by_step => {
            bail!(InvalidInput, "row {}: the value is missing", row + 1)
        }
        (None, Some(ty)) => {
            let mut bytes = Vec::new();
            for array in arrays {
                bytes.extend_from_slice(value_bytes(
                    &arrow_cast::cast(array, &data_type(ty)).map_err(unsupported)?,
                ));
            }
            Ok(Column::from_bytes(ty, &bytes))
        }
        _ => {
            let mut texts = Texts::default();
            for array in arrays {
                let formatter =
                    arrow_cast::display::ArrayFormatter::try_new(array, &Default::default())
                        .map_err(unsupported)?;
                for row in 0..array.len() {
                    texts.push(&formatter.value(row).try_to_string().map_err(unsupported)?);
                }
            }
            Ok(texts.into())
        }
    }
}

pub(super) fn write(table: &Table, format: Format, out: &mut (dyn Write + Send)) -> Result<()> {
    let arrays = table
        .columns()
        .map(|(_, column)| to_array(column))
        .collect::<Result<Vec<_>>>()?;
    let fields = table
        .columns()
        .zip(&arrays)
        .map(|((name, _), array)| Field::new(name, array.data_type().clone(), false));
    let schema = Arc::new(arrow_schema::Schema::new(fields.collect::<Vec<_>>()));
    let options = RecordBatchOptions::new().with_row_count(Some(table.rows()));
    let batch =
        RecordBatch::try_new_with_options(schema.clone(), arrays, &options).map_err(write_error)?;
    if format == Format::Parquet {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .build();
        let mut writer =
            ArrowWriter::try_new(out, schema, Some(properties)).map_err(write_error)?;
        writer
            .write(&batch)
            .and_then(|()| writer.close().map(drop))
            .map_err(write_error)
    } else {
        let mut writer =
            arrow_ipc::writer::FileWriter::try_new(out, &schema).map_err(write_error)?;
        writer
            .write(&batch)
            .and_then(|()| writer.finish())
            .map_err(write_error)
    }
}
