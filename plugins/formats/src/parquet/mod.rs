//! Apache Parquet. Each row group is a part, and only the columns that are asked for are decoded.

mod types;

use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataReader,
};
use parquet::file::properties::WriterProperties;

use crate::error::Result;
use crate::{
    FormatError, ReadOptions, Reader, Sink, TableFormat, Threads, limits, pandas, register_format,
};

const SIGNATURE: &[u8] = b"PAR1";
const MAX_BATCH_ROWS: u64 = 1 << 16;
/// The most that one batch may unpack to, where the file does not say how long its strings are.
const MAX_BATCH_BYTES: u64 = 256 << 20;

struct Parquet;

register_format!(Parquet);

impl TableFormat for Parquet {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn other_extensions(&self) -> &'static [&'static str] {
        &["pq"]
    }

    fn recognises(&self, start: &[u8]) -> bool {
        // A text header may start with these letters too, but a control character does not follow
        // them.
        let next = start.strip_prefix(SIGNATURE).and_then(<[u8]>::first);
        next.is_some_and(|next| next.is_ascii_control() && !next.is_ascii_whitespace())
    }

    fn open(&self, bytes: Bytes, options: &ReadOptions) -> Result<Box<dyn Reader>> {
        let file = ParquetFile::new(bytes, options)?;
        let metadata = file.metadata.metadata().clone();
        let part_rows: Vec<u64> = metadata
            .row_groups()
            .iter()
            .map(|group| group.num_rows().unsigned_abs())
            .collect();
        let mut pairs = metadata
            .file_metadata()
            .key_value_metadata()
            .into_iter()
            .flatten();
        let from_pandas = pairs
            .find(|pair| pair.key == "pandas")
            .and_then(|pair| pair.value.as_deref());
        Ok(pandas::with_index(Box::new(file), from_pandas, &part_rows))
    }

    fn write(
        &self,
        table: &RecordBatch,
        out: &mut (dyn Write + Send),
        _: &dyn Threads,
    ) -> Result<()> {
        let table = types::storable(table)?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_coerce_types(true)
            .build();
        let write = || {
            let mut writer = ArrowWriter::try_new(out, table.schema(), Some(properties))?;
            writer.write(&table)?;
            writer.close()
        };
        write().map(drop).map_err(|error| match error {
            ParquetError::External(cause) => FormatError::Io(std::io::Error::other(cause)),
            other => FormatError::unsupported(other),
        })
    }
}

/// The library fails alike on a file that is damaged and on one that it does not understand.
fn unreadable(part: &str, cause: impl std::fmt::Display) -> FormatError {
    FormatError::invalid(format_args!(
        "the Parquet library cannot decode its {part} ({cause}); if another program reads it, \
         write it again with that"
    ))
}

struct ParquetFile {
    bytes: Bytes,
    metadata: ArrowReaderMetadata,
    schema: SchemaRef,
    max_batch_bytes: u64,
}

impl ParquetFile {
    fn new(bytes: Bytes, options: &ReadOptions) -> Result<Self> {
        if !bytes.ends_with(SIGNATURE) {
            return Err(FormatError::damaged("it has no Parquet footer"));
        }
        let footer = ParquetMetaDataReader::new()
            .parse_and_finish(&bytes)
            .map_err(|cause| unreadable("footer", cause))?;
        let mut chunks = footer.row_groups().iter().flat_map(|group| group.columns());
        if let Some(other) = chunks
            .find_map(ColumnChunkMetaData::file_path)
            .filter(|path| !path.is_empty())
        {
            return Err(FormatError::unsupported(format_args!(
                "it has no rows of its own, and only describes other files such as `{other}`; \
                 name their folder"
            )));
        }
        let (metadata, schema) = types::for_reading(Arc::new(with_rows_of_groups(footer)?))?;
        Ok(Self {
            bytes,
            metadata,
            schema,
            max_batch_bytes: options.max_size_bytes.min(MAX_BATCH_BYTES),
        })
    }

    /// The chunks of a row group that belong to these columns. A nested column has several.
    fn chunks<'a>(
        &'a self,
        group: usize,
        columns: &'a [usize],
    ) -> impl Iterator<Item = &'a ColumnChunkMetaData> {
        let chunks = self
            .metadata
            .metadata()
            .row_group(group)
            .columns()
            .iter()
            .enumerate();
        let is_wanted = |leaf: usize| {
            columns
                .binary_search(&self.metadata.parquet_schema().get_column_root_idx(leaf))
                .is_ok()
        };
        chunks
            .filter(move |&(leaf, _)| is_wanted(leaf))
            .map(|(_, chunk)| chunk)
    }

    /// How many rows can be decoded at once. With a dictionary, each may repeat a string as long as
    /// the whole chunk.
    fn batch_rows(&self, group: usize, columns: &[usize], rows: u64) -> usize {
        let has_unknown_size = |chunk: &&ColumnChunkMetaData| {
            chunk.column_type() == Type::BYTE_ARRAY
                && chunk.unencoded_byte_array_data_bytes().is_none()
        };
        let row_bytes = |chunk: &ColumnChunkMetaData| {
            let values_per_row = chunk.num_values().unsigned_abs().div_ceil(rows.max(1));
            values_per_row.saturating_mul(chunk.uncompressed_size().unsigned_abs())
        };
        let most_row_bytes = self
            .chunks(group, columns)
            .filter(has_unknown_size)
            .map(row_bytes)
            .fold(1, u64::saturating_add);
        // Fewer rows than this would be slow for a large chunk of ordinary strings.
        let least_rows = if most_row_bytes > 1 << 24 && rows > 1 << 16 {
            64
        } else {
            1
        };
        (self.max_batch_bytes / most_row_bytes).clamp(least_rows, MAX_BATCH_ROWS) as usize
    }
}

/// Some writers leave the footer's own count of rows at 0, and the library would read no more than
/// that.
fn with_rows_of_groups(footer: ParquetMetaData) -> Result<ParquetMetaData> {
    let rows = footer
        .row_groups()
        .iter()
        .map(|group| group.num_rows().unsigned_abs())
        .fold(0, u64::saturating_add);
    limits::check_rows(rows)?;
    let file = footer.file_metadata();
    if file.num_rows().unsigned_abs() > rows {
        return Err(FormatError::damaged(format_args!(
            "its footer counts {} rows, and its row groups have {rows}",
            file.num_rows()
        )));
    }
    let counted = FileMetaData::new(
        file.version(),
        rows as i64,
        file.created_by().map(str::to_owned),
        file.key_value_metadata().cloned(),
        file.schema_descr_ptr(),
        file.column_orders().cloned(),
    );
    Ok(ParquetMetaData::new(counted, footer.row_groups().to_vec()))
}

fn unpacked_bytes(chunk: &ColumnChunkMetaData) -> u64 {
    let value_bytes = match chunk.column_type() {
        Type::BOOLEAN => 1,
        Type::INT32 | Type::FLOAT | Type::BYTE_ARRAY => 4,
        Type::INT64 | Type::INT96 | Type::DOUBLE => 8,
        Type::FIXED_LEN_BYTE_ARRAY => chunk.column_descr().type_length().unsigned_abs().into(),
    };
    let string_bytes = chunk
        .unencoded_byte_array_data_bytes()
        .unwrap_or(0)
        .unsigned_abs();
    let decoded_bytes = chunk
        .num_values()
        .unsigned_abs()
        .saturating_mul(value_bytes)
        .saturating_add(string_bytes);
    decoded_bytes.max(chunk.uncompressed_size().unsigned_abs())
}

impl Reader for ParquetFile {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn parts(&self) -> usize {
        self.metadata.metadata().num_row_groups()
    }

    fn unpacked_bytes(&self, columns: &[usize]) -> u64 {
        let chunks = (0..self.parts()).flat_map(|group| self.chunks(group, columns));
        chunks.map(unpacked_bytes).fold(0, u64::saturating_add)
    }

    fn read(&self, group: usize, columns: &[usize], sink: &mut Sink<'_>) -> Result<()> {
        if self
            .chunks(group, columns)
            .any(|chunk| chunk.compression() == Compression::LZO)
        {
            return Err(FormatError::unsupported(
                "it is compressed with LZO; write it with snappy or zstd",
            ));
        }
        types::check_int96(&self.bytes, &self.metadata, group, columns)?;
        let promised_rows = self
            .metadata
            .metadata()
            .row_group(group)
            .num_rows()
            .unsigned_abs();
        let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.bytes.clone(),
            self.metadata.clone(),
        )
        .with_row_groups(vec![group])
        .with_projection(ProjectionMask::roots(
            self.metadata.parquet_schema(),
            columns.iter().copied(),
        ))
        .with_batch_size(self.batch_rows(group, columns, promised_rows))
        .build()
        .map_err(|cause| unreadable("columns", cause))?;
        let mut rows = 0;
        for batch in batches {
            let batch = batch.map_err(|cause| {
                FormatError::damaged(format_args!("row group {}: {cause}", group + 1))
            })?;
            rows += batch.num_rows() as u64;
            sink(batch)?;
        }
        if rows != promised_rows {
            return Err(FormatError::damaged(format_args!(
                "row group {} should have {promised_rows} rows, and has {rows}",
                group + 1
            )));
        }
        Ok(())
    }
}
