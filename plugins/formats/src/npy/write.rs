//! Writes a table as a structured array.

use std::io::{BufWriter, Write};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;
use npyz::Endianness;

use super::{NAT, SIGNATURE, TYPES, escaped};
use crate::error::Result;
use crate::{FormatError, limits, stored};

/// `numpy.load` refuses a longer header, unless it is told to trust the file.
const MAX_HEADER_BYTES: usize = 10_000;
/// The signature, the version and the header's length.
const PREAMBLE_BYTES: usize = 10;
const DATA_ALIGNMENT_BYTES: usize = 64;
/// The most that a column of strings may take when each is padded to the longest.
const MAX_PADDED_BYTES: usize = 4 << 30;

/// A column as NumPy stores it.
struct Items {
    /// Its type, without the sign for the byte order.
    descr: String,
    item_bytes: usize,
    bytes: Vec<u8>,
}

pub(super) fn write(table: &RecordBatch, out: &mut dyn Write) -> Result<()> {
    let mut fields = String::new();
    let mut columns = Vec::new();
    for (field, array) in table.schema().fields().iter().zip(table.columns()) {
        let items = Items::new(&stored::expanded(array)?, field.name())?;
        let has_order = items.item_bytes > 1 && !items.descr.starts_with('S');
        let order = if has_order {
            Endianness::of_machine().to_str()
        } else {
            "|"
        };
        // The header is Python source, and the user's names must stay strings in it.
        let name = escaped(field.name().chars(), |c| {
            c.is_ascii_alphanumeric() || " _-.".contains(c)
        });
        fields += &format!("('{name}', '{order}{}'), ", items.descr);
        columns.push(items);
    }
    let header = format!(
        "{{'descr': [{fields}], 'fortran_order': False, 'shape': ({},), }}",
        table.num_rows()
    );
    let len =
        (PREAMBLE_BYTES + header.len() + 1).next_multiple_of(DATA_ALIGNMENT_BYTES) - PREAMBLE_BYTES;
    if len > MAX_HEADER_BYTES {
        return Err(FormatError::unsupported(format_args!(
            "the names of {} columns take {len} bytes, and NumPy loads no header past \
             {MAX_HEADER_BYTES}; keep fewer columns, or use Parquet",
            columns.len()
        )));
    }

    let mut out = BufWriter::with_capacity(1 << 16, out);
    out.write_all(&[SIGNATURE, &[1, 0], &(len as u16).to_le_bytes()].concat())?;
    writeln!(out, "{header:width$}", width = len - 1)?;
    for row in 0..table.num_rows() {
        for items in &columns {
            out.write_all(&items.bytes[row * items.item_bytes..][..items.item_bytes])?;
        }
    }
    Ok(out.flush()?)
}

fn cannot_hold(column: &str, what: impl std::fmt::Display) -> FormatError {
    FormatError::unsupported(format_args!(
        "`.npy` cannot hold the {what} of column `{column}`; use Parquet or Arrow"
    ))
}

impl Items {
    fn new(array: &ArrayRef, name: &str) -> Result<Self> {
        let data_type = match array.data_type() {
            // NumPy's times are in UTC, which is what Arrow stores for any zone.
            DataType::Timestamp(unit, _) => DataType::Timestamp(*unit, None),
            other => other.clone(),
        };
        if array.logical_null_count() > 0 && !data_type.is_temporal() {
            return Err(cannot_hold(name, "missing values"));
        }
        if let Some(cell) = stored::row_bytes(array) {
            let is_unicode = matches!(
                data_type,
                DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View
            );
            return Self::of_strings((0..array.len()).map(&cell), is_unicode, name);
        }
        let Some((descr, _)) = TYPES.into_iter().find(|(_, own)| *own == data_type) else {
            return Err(cannot_hold(name, format_args!("type {data_type}")));
        };
        let (item_bytes, bytes) = match data_type.primitive_width() {
            None => (
                1,
                array.as_boolean().values().iter().map(u8::from).collect(),
            ),
            Some(_) if data_type.is_temporal() => {
                let counts = arrow_cast::cast(array, &DataType::Int64)?;
                let counts = counts.as_primitive::<Int64Type>().iter();
                (
                    size_of::<i64>(),
                    counts
                        .flat_map(|count| count.unwrap_or(NAT).to_ne_bytes())
                        .collect(),
                )
            }
            Some(width) => {
                let data = array.to_data();
                (
                    width,
                    data.buffers()[0][data.offset() * width..][..data.len() * width].to_vec(),
                )
            }
        };
        Ok(Self {
            descr: descr.to_owned(),
            item_bytes,
            bytes,
        })
    }

    /// Strings are padded with NULs to the longest.
    fn of_strings<'a>(
        strings: impl ExactSizeIterator<Item = &'a [u8]> + Clone,
        is_unicode: bool,
        name: &str,
    ) -> Result<Self> {
        if strings.clone().any(|string| string.last() == Some(&0)) {
            return Err(cannot_hold(name, "NULs at the end of the strings"));
        }
        let encode = |string: &[u8]| -> Vec<u8> {
            if !is_unicode {
                return string.to_vec();
            }
            String::from_utf8_lossy(string)
                .chars()
                .flat_map(|c| u32::from(c).to_ne_bytes())
                .collect()
        };
        let (letter, unit_bytes) = if is_unicode {
            ('U', size_of::<u32>())
        } else {
            ('S', 1)
        };
        let item_bytes = strings
            .clone()
            .map(|string| encode(string).len())
            .fold(unit_bytes, usize::max);
        let size_bytes = item_bytes.saturating_mul(strings.len());
        if size_bytes > MAX_PADDED_BYTES {
            return Err(cannot_hold(
                name,
                "strings, which take over 4 GiB when padded to the longest,",
            ));
        }
        limits::check_memory(0, size_bytes as u64)?;
        let mut bytes = vec![0; size_bytes];
        for (item, string) in bytes.chunks_exact_mut(item_bytes).zip(strings) {
            let encoded = encode(string);
            item[..encoded.len()].copy_from_slice(&encoded);
        }
        Ok(Self {
            descr: format!("{letter}{}", item_bytes / unit_bytes),
            item_bytes,
            bytes,
        })
    }
}
