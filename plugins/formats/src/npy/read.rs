//! Reads the columns of a `.npy` file out of its rows.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Int64Array, RecordBatch, RecordBatchOptions, StringArray,
};
use arrow_buffer::Buffer;
use arrow_cast::CastOptions;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use bytes::Bytes;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};

use super::{NAT, SIGNATURE, TYPES, escaped};
use crate::error::Result;
use crate::limits::{self, MAX_LINE_BYTES};
use crate::{FormatError, Reader, Sink, stored};

/// How much of the file makes a part.
const PART_BYTES: usize = 4 << 20;

/// A number or a string in each item of the array.
struct Leaf {
    name: String,
    ty: TypeStr,
    offset_bytes: usize,
    size_bytes: usize,
}

pub(super) struct NpyFile {
    /// The items, after the header.
    data: Bytes,
    rows: usize,
    row_bytes: usize,
    /// Whether each column lies in one piece, as in Fortran.
    is_by_column: bool,
    leaves: Vec<Leaf>,
    schema: SchemaRef,
}

/// The header, and the bytes after it.
fn split_header(bytes: &Bytes) -> Result<(NpyHeader, Bytes)> {
    let cut_off = || FormatError::damaged("it ends inside its header");
    let (version, len, start) = match bytes[SIGNATURE.len()..] {
        [1, _, a, b, ..] => (1, usize::from(u16::from_le_bytes([a, b])), 10),
        [version @ (2 | 3), _, a, b, c, d, ..] => {
            (version, u32::from_le_bytes([a, b, c, d]) as usize, 12)
        }
        [version @ (0 | 4..), ..] => {
            return Err(FormatError::unsupported(format_args!(
                "`.npy` files of version {version} are not read"
            )));
        }
        _ => return Err(cut_off()),
    };
    if len > MAX_LINE_BYTES {
        return Err(FormatError::invalid(
            "its header is longer than the limit of 1 MiB",
        ));
    }
    let text = bytes.get(start..start + len).ok_or_else(cut_off)?;
    // The header is Latin-1 before version 3, and then UTF-8. The parser takes only ASCII.
    let source = match version {
        3 => escaped(String::from_utf8_lossy(text).chars(), |c| c.is_ascii()),
        _ => escaped(text.iter().map(|&byte| char::from(byte)), |c| c.is_ascii()),
    };
    let ascii = [
        SIGNATURE,
        &[2, 0],
        &(source.len() as u32).to_le_bytes(),
        source.as_bytes(),
    ]
    .concat();
    let header = NpyHeader::from_reader(&ascii[..]).map_err(|cause| {
        let cause = cause.to_string();
        FormatError::invalid(format_args!(
            "its header cannot be read: {}",
            cause.lines().next().unwrap_or_default()
        ))
    })?;
    Ok((header, bytes.slice(start + len..)))
}

/// Adds the leaves of one item of `dtype`, and moves `offset_bytes` past the item.
fn flatten(
    name: &str,
    dtype: &DType,
    offset_bytes: &mut usize,
    leaves: &mut Vec<Leaf>,
) -> Result<()> {
    limits::check_columns(leaves.len())?;
    match dtype {
        DType::Plain(ty) if ty.uses_pickled_array() => {
            return Err(FormatError::unsupported(
                "it holds pickled Python objects; save numbers, or use Parquet",
            ));
        }
        DType::Plain(ty) => {
            let too_large =
                || FormatError::invalid("its header describes an item that is too large");
            let size_bytes = ty.num_bytes().ok_or_else(too_large)?;
            leaves.push(Leaf {
                name: name.to_owned(),
                ty: ty.clone(),
                offset_bytes: *offset_bytes,
                size_bytes,
            });
            *offset_bytes = offset_bytes.checked_add(size_bytes).ok_or_else(too_large)?;
        }
        DType::Array(len, inner) => {
            limits::check_columns(usize::try_from(*len).unwrap_or(usize::MAX))?;
            // Without the `_`, elements (1, 11) and (11, 1) of a matrix would have one name.
            let gap = if matches!(**inner, DType::Array(..)) {
                "_"
            } else {
                ""
            };
            for index in 0..*len {
                flatten(&format!("{name}{index}{gap}"), inner, offset_bytes, leaves)?;
            }
        }
        DType::Record(fields) => {
            let dot = if name.is_empty() { "" } else { "." };
            for field in fields {
                flatten(
                    &format!("{name}{dot}{}", field.name),
                    &field.dtype,
                    offset_bytes,
                    leaves,
                )?;
            }
        }
    }
    Ok(())
}

impl Leaf {
    fn field(&self) -> Field {
        let descr = self.ty.to_string();
        let data_type = match self.ty.type_char() {
            TypeChar::ByteStr => Some(DataType::Binary),
            TypeChar::UnicodeStr => Some(DataType::Utf8),
            _ => TYPES
                .into_iter()
                .find(|(name, _)| *name == &descr[1..])
                .map(|(_, data_type)| data_type),
        };
        match data_type {
            Some(data_type) => Field::new(&self.name, data_type.clone(), data_type.is_temporal()),
            None => stored::unsupported_field(&self.name, &format!("`{descr}`"), 0),
        }
    }
}

impl NpyFile {
    pub fn new(bytes: Bytes) -> Result<Self> {
        let (header, data) = split_header(&bytes)?;
        let dtype = header.dtype();
        let (rows, row, name) = match (header.shape(), &dtype) {
            ([], DType::Record(_)) => (1, dtype.clone(), ""),
            (&[rows] | &[rows, 1], DType::Record(_)) => (rows, dtype.clone(), ""),
            (&[rows], _) => (rows, DType::Array(1, dtype.clone().into()), "x"),
            (&[rows, width], DType::Plain(_)) => {
                (rows, DType::Array(width, dtype.clone().into()), "x")
            }
            (shape, _) => {
                return Err(FormatError::invalid(format_args!(
                    "the array has the shape {shape:?}; a table has one or two dimensions, and a \
                     structured array one"
                )));
            }
        };
        limits::check_rows(rows)?;
        let rows = rows as usize;
        let mut row_bytes = 0;
        let mut leaves = Vec::new();
        flatten(name, &row, &mut row_bytes, &mut leaves)?;

        let sizes = format!(
            "its header promises {rows} rows of {row_bytes} bytes, and {} bytes follow",
            data.len()
        );
        match rows.checked_mul(row_bytes) {
            _ if row_bytes == 0 => return Err(FormatError::invalid("the array has no columns")),
            Some(size_bytes) if size_bytes == data.len() => {}
            Some(size_bytes) if size_bytes < data.len() => {
                return Err(FormatError::invalid(format_args!(
                    "{sizes}; save one array to a file"
                )));
            }
            _ => return Err(FormatError::damaged(sizes)),
        }
        // Those are the gaps of an aligned struct.
        leaves.retain(|leaf| !(leaf.name.is_empty() && leaf.ty.type_char() == TypeChar::RawData));
        Ok(Self {
            is_by_column: header.order() == Order::Fortran && matches!(dtype, DType::Plain(_)),
            schema: Arc::new(Schema::new(
                leaves.iter().map(Leaf::field).collect::<Vec<_>>(),
            )),
            data,
            rows,
            row_bytes,
            leaves,
        })
    }

    fn part_rows(&self) -> usize {
        PART_BYTES.div_ceil(self.row_bytes)
    }

    /// The bytes of a leaf in some rows, end to end and in this machine's order.
    fn gather(&self, leaf: &Leaf, rows: Range<usize>) -> Vec<u8> {
        let size = leaf.size_bytes;
        let mut bytes = Vec::with_capacity(rows.len() * size);
        if self.is_by_column {
            bytes.extend_from_slice(
                &self.data[leaf.offset_bytes * self.rows..][rows.start * size..rows.end * size],
            );
        } else {
            for row in rows {
                bytes.extend_from_slice(
                    &self.data[row * self.row_bytes + leaf.offset_bytes..][..size],
                );
            }
        }
        if ![Endianness::of_machine(), Endianness::Irrelevant].contains(&leaf.ty.endianness()) {
            let unit = if leaf.ty.type_char() == TypeChar::UnicodeStr {
                size_of::<u32>()
            } else {
                size.max(1)
            };
            bytes.chunks_exact_mut(unit).for_each(<[u8]>::reverse);
        }
        bytes
    }

    fn column(&self, position: usize, rows: Range<usize>) -> Result<ArrayRef> {
        let leaf = &self.leaves[position];
        let count = rows.len();
        let bytes = self.gather(leaf, rows);
        let items = (0..count).map(|row| &bytes[row * leaf.size_bytes..][..leaf.size_bytes]);
        Ok(match self.schema.field(position).data_type() {
            DataType::Boolean => Arc::new(BooleanArray::from_iter(
                bytes.iter().map(|&byte| Some(byte != 0)),
            )),
            DataType::Binary => Arc::new(BinaryArray::from_iter_values(items.map(without_padding))),
            DataType::Utf8 => Arc::new(StringArray::from(
                items.map(decode_utf32).collect::<Result<Vec<_>>>()?,
            )),
            time if time.is_temporal() => {
                let counts = bytes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&count| i64::from_ne_bytes(count));
                let counts =
                    Int64Array::from_iter(counts.map(|count| (count != NAT).then_some(count)));
                arrow_cast::cast_with_options(
                    &counts,
                    time,
                    &CastOptions {
                        safe: false,
                        ..CastOptions::default()
                    },
                )?
            }
            number => stored::primitive_array(number.clone(), count, Buffer::from_vec(bytes))?,
        })
    }
}

fn without_padding<T: Default + PartialEq>(string: &[T]) -> &[T] {
    &string[..string
        .iter()
        .rposition(|unit| *unit != T::default())
        .map_or(0, |last| last + 1)]
}

fn decode_utf32(item: &[u8]) -> Result<String> {
    let characters = without_padding(item.as_chunks().0)
        .iter()
        .map(|&code| char::from_u32(u32::from_ne_bytes(code)));
    let string: Option<String> = characters.collect();
    string.ok_or_else(|| FormatError::invalid("a string has a code that is no Unicode character"))
}

impl Reader for NpyFile {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn parts(&self) -> usize {
        self.rows.div_ceil(self.part_rows())
    }

    fn read(&self, part: usize, columns: &[usize], sink: &mut Sink<'_>) -> Result<()> {
        let rows = part * self.part_rows()..self.rows.min((part + 1) * self.part_rows());
        let arrays = columns
            .iter()
            .map(|&position| self.column(position, rows.clone()))
            .collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        sink(RecordBatch::try_new_with_options(
            Arc::new(self.schema.project(columns)?),
            arrays,
            &options,
        )?)
    }
}
