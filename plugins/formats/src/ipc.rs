//! Arrow IPC, as a file or a stream. A file is also Feather 2.
//!
//! Arrow's own readers allocate whatever a length field asks for, and end quietly where a stream is
//! cut between two batches. So the messages are found here, and Arrow decodes each.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::MessageHeader;
use arrow_ipc::reader::{read_dictionary, read_record_batch};
use arrow_ipc::writer::FileWriter;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use bytes::Bytes;

use crate::error::{Result, catch_panic};
use crate::{
    FormatError, ReadOptions, Reader, Sink, TableFormat, Threads, limits, pandas, register_format,
    stored,
};

const FILE_SIGNATURE: &[u8] = b"ARROW1";
/// What stands before the length of each message, except in files from before Arrow 0.15.
const CONTINUATION: &[u8] = &[0xff; 4];

struct Ipc;

register_format!(Ipc);

impl TableFormat for Ipc {
    fn name(&self) -> &'static str {
        "arrow"
    }

    fn other_extensions(&self) -> &'static [&'static str] {
        &["feather", "ipc", "arrows"]
    }

    fn recognises(&self, start: &[u8]) -> bool {
        start.starts_with(b"ARROW1\0") || start.starts_with(CONTINUATION)
    }

    fn open(&self, bytes: Bytes, _: &ReadOptions) -> Result<Box<dyn Reader>> {
        let (schema, messages) = if bytes.starts_with(FILE_SIGNATURE) {
            split_file(&bytes)
        } else {
            split_stream(&bytes)
        }?;
        let mut rows = 0_u64;
        for message in &messages {
            let batch = message.header()?.header_as_record_batch();
            rows = rows.saturating_add(batch.map_or(0, |batch| batch.length().unsigned_abs()));
        }
        limits::check_rows(rows)?;
        let from_pandas = schema.metadata().get("pandas").cloned();
        let file = IpcFile {
            schema: Arc::new(schema),
            messages,
        };
        Ok(pandas::with_index(
            Box::new(file),
            from_pandas.as_deref(),
            &[rows],
        ))
    }

    fn write(
        &self,
        table: &RecordBatch,
        out: &mut (dyn Write + Send),
        _: &dyn Threads,
    ) -> Result<()> {
        let mut writer = FileWriter::try_new(out, &table.schema())?;
        writer.write(table)?;
        Ok(writer.finish()?)
    }
}

struct Message {
    header: Bytes,
    body: Bytes,
}

fn past_the_end() -> FormatError {
    FormatError::damaged("a part of it reaches past its end")
}

/// Takes `len` bytes off the front of `rest`.
fn take(rest: &mut Bytes, len: i64) -> Result<Bytes> {
    match usize::try_from(len) {
        Ok(len) if len <= rest.len() => Ok(rest.split_to(len)),
        _ => Err(past_the_end()),
    }
}

impl Message {
    /// Takes a message off the front of `rest`, or else the mark that ends a stream.
    fn take(rest: &mut Bytes) -> Result<Option<Self>> {
        if rest.starts_with(CONTINUATION) {
            take(rest, 4)?;
        }
        let len = bytemuck::pod_read_unaligned::<i32>(&take(rest, 4)?);
        if len == 0 {
            return Ok(None);
        }
        let mut message = Self {
            header: take(rest, i32::from_le(len).into())?,
            body: Bytes::new(),
        };
        message.body = take(rest, message.header()?.bodyLength())?;
        Ok(Some(message))
    }

    fn header(&self) -> Result<arrow_ipc::Message<'_>> {
        arrow_ipc::root_as_message(&self.header)
            .map_err(|_| FormatError::damaged("the header of a message is not valid"))
    }

    /// What each buffer of a batch unpacks to. Those of a compressed batch start with that length.
    fn buffer_sizes(&self, batch: arrow_ipc::RecordBatch<'_>) -> Vec<u64> {
        let size = |buffer: &arrow_ipc::Buffer| {
            let start = self.body.get(usize::try_from(buffer.offset()).ok()?..)?;
            let is_compressed = batch.compression().is_some() && buffer.length() > 0;
            u64::try_from(i64::from_le_bytes(*start.first_chunk()?))
                .ok()
                .filter(|_| is_compressed)
        };
        let buffers = batch.buffers().into_iter().flatten();
        buffers
            .map(|buffer| size(buffer).unwrap_or(buffer.length().unsigned_abs()))
            .collect()
    }
}

fn split_stream(bytes: &Bytes) -> Result<(Schema, Vec<Message>)> {
    let mut rest = bytes.clone();
    let mut messages = Vec::new();
    loop {
        if rest.is_empty() {
            return Err(FormatError::damaged(
                "the stream lacks the mark that its writer ends it with",
            ));
        }
        match Message::take(&mut rest)? {
            Some(message) => messages.push(message),
            None => break,
        }
    }
    if rest.iter().any(|&byte| byte != 0) {
        return Err(FormatError::invalid(format_args!(
            "{} bytes are left over after the end of the stream; save one table to a file",
            rest.len()
        )));
    }
    let first = messages.first().map(Message::header).transpose()?;
    let schema = first.and_then(|header| header.header_as_schema());
    let schema = convert_schema(
        schema.ok_or_else(|| FormatError::damaged("the stream starts with no schema"))?,
    )?;
    Ok((schema, messages.split_off(1)))
}

fn split_file(bytes: &Bytes) -> Result<(Schema, Vec<Message>)> {
    let no_footer = || FormatError::damaged("it has no Arrow footer");
    let (before, len) = bytes
        .strip_suffix(FILE_SIGNATURE)
        .and_then(<[u8]>::split_last_chunk)
        .ok_or_else(no_footer)?;
    let start = before
        .len()
        .checked_sub(u32::from_le_bytes(*len) as usize)
        .ok_or_else(no_footer)?;
    let footer = arrow_ipc::root_as_footer(&before[start..]).map_err(|_| no_footer())?;
    let mut messages = Vec::new();
    let mut end = 0;
    for block in footer
        .dictionaries()
        .into_iter()
        .chain(footer.recordBatches())
        .flatten()
    {
        let mut rest = bytes.clone();
        take(&mut rest, block.offset())?;
        messages.push(Message::take(&mut rest)?.ok_or_else(past_the_end)?);
        end = end.max(bytes.len() - rest.len());
    }
    // Only the mark that ends the stream, and padding, stand between the last message and the
    // footer.
    if !messages.is_empty()
        && before
            .get(end..start)
            .is_none_or(|gap| gap.iter().any(|byte| !matches!(byte, 0 | 0xff)))
    {
        return Err(FormatError::invalid(
            "it has bytes that its footer does not describe; save one table to a file",
        ));
    }
    Ok((
        convert_schema(footer.schema().ok_or_else(no_footer)?)?,
        messages,
    ))
}

fn convert_schema(schema: arrow_ipc::Schema<'_>) -> Result<Schema> {
    if !schema.endianness().equals_to_target_endianness() {
        return Err(FormatError::unsupported(
            "its numbers are big-endian, which Arrow's library does not read",
        ));
    }
    let convert = |field: arrow_ipc::Field<'_>| {
        let name = field.name().unwrap_or_default();
        match field.type_as_int() {
            // Polars has such integers. Their buffers are laid out like those of byte strings.
            Some(integer) if integer.bitWidth() == 128 => {
                Ok(stored::unsupported_field(name, "int128", 16))
            }
            _ => catch_panic(|| Ok(Field::from(field))).map_err(|_| {
                FormatError::unsupported(format_args!(
                    "column `{name}` has a type that Arrow's library lacks"
                ))
            }),
        }
    };
    let fields = schema
        .fields()
        .into_iter()
        .flatten()
        .map(convert)
        .collect::<Result<Vec<_>>>()?;
    let pairs = schema.custom_metadata().into_iter().flatten();
    let metadata =
        pairs.filter_map(|pair| Some((pair.key()?.to_owned(), pair.value()?.to_owned())));
    Ok(Schema::new_with_metadata(fields, metadata.collect()))
}

/// How many buffers a column has in a batch, unless that varies.
fn buffer_count(data_type: &DataType) -> Option<usize> {
    let of_child = |child: &Field| buffer_count(child.data_type());
    Some(match data_type {
        DataType::Null => 0,
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Binary | DataType::LargeBinary => 3,
        DataType::List(child) | DataType::LargeList(child) | DataType::Map(child, _) => {
            2 + of_child(child)?
        }
        DataType::FixedSizeList(child, _) => 1 + of_child(child)?,
        DataType::Struct(children) => {
            1 + children
                .iter()
                .map(|child| of_child(child))
                .sum::<Option<usize>>()?
        }
        DataType::Boolean | DataType::FixedSizeBinary(_) | DataType::Dictionary(..) => 2,
        other => other.primitive_width().map(|_| 2)?,
    })
}

struct IpcFile {
    schema: SchemaRef,
    /// Dictionaries and batches.
    messages: Vec<Message>,
}

impl IpcFile {
    /// Whether each buffer of a batch belongs to one of `columns`, as far as the schema tells it.
    fn wanted_buffers(&self, columns: &[usize]) -> Vec<bool> {
        let counts = self
            .schema
            .fields()
            .iter()
            .map_while(|field| buffer_count(field.data_type()))
            .enumerate();
        counts
            .flat_map(|(position, count)| {
                std::iter::repeat_n(columns.binary_search(&position).is_ok(), count)
            })
            .collect()
    }
}

impl Reader for IpcFile {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn unpacked_bytes(&self, columns: &[usize]) -> u64 {
        let wanted = self.wanted_buffers(columns);
        let mut total = 0_u64;
        for message in &self.messages {
            let Ok(header) = message.header() else {
                continue;
            };
            let dictionary = header
                .header_as_dictionary_batch()
                .and_then(|dictionary| dictionary.data());
            let Some(batch) = dictionary.or(header.header_as_record_batch()) else {
                continue;
            };
            for (index, size_bytes) in message.buffer_sizes(batch).into_iter().enumerate() {
                if dictionary.is_some() || wanted.get(index) != Some(&false) {
                    total = total.saturating_add(size_bytes);
                }
            }
        }
        total
    }

    fn read(&self, _part: usize, columns: &[usize], sink: &mut Sink<'_>) -> Result<()> {
        let mut dictionaries = HashMap::new();
        for message in &self.messages {
            let header = message.header()?;
            let body = Buffer::from(message.body.clone());
            let version = header.version();
            if let Some(dictionary) = header.header_as_dictionary_batch() {
                read_dictionary(&body, dictionary, &self.schema, &mut dictionaries, &version)
                    .map_err(FormatError::damaged)?;
            } else if let Some(batch) = header.header_as_record_batch() {
                let batch = read_record_batch(
                    &body,
                    batch,
                    self.schema.clone(),
                    &dictionaries,
                    Some(columns),
                    &version,
                );
                sink(batch.map_err(FormatError::damaged)?)?;
            } else if header.header_type() != MessageHeader::NONE {
                return Err(FormatError::invalid(
                    "something other than rows follows the table, such as a second stream; save \
                     one table to a file",
                ));
            }
        }
        Ok(())
    }
}
