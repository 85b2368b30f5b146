//! NumPy's `.npy`: a structured array has named columns, and a plain one has `x0`, `x1`, ….

mod read;
mod write;

use std::io::Write;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, TimeUnit};
use bytes::Bytes;

use crate::error::Result;
use crate::{ReadOptions, Reader, TableFormat, Threads, register_format};

const SIGNATURE: &[u8] = b"\x93NUMPY";
/// "Not a time", which is NumPy's null.
const NAT: i64 = i64::MIN;

/// NumPy's types of a fixed size that Arrow has too, without the sign for their byte order.
const TYPES: [(&str, DataType); 21] = [
    ("b1", DataType::Boolean),
    ("i1", DataType::Int8),
    ("i2", DataType::Int16),
    ("i4", DataType::Int32),
    ("i8", DataType::Int64),
    ("u1", DataType::UInt8),
    ("u2", DataType::UInt16),
    ("u4", DataType::UInt32),
    ("u8", DataType::UInt64),
    ("f2", DataType::Float16),
    ("f4", DataType::Float32),
    ("f8", DataType::Float64),
    ("M8[D]", DataType::Date32),
    ("M8[s]", DataType::Timestamp(TimeUnit::Second, None)),
    ("M8[ms]", DataType::Timestamp(TimeUnit::Millisecond, None)),
    ("M8[us]", DataType::Timestamp(TimeUnit::Microsecond, None)),
    ("M8[ns]", DataType::Timestamp(TimeUnit::Nanosecond, None)),
    ("m8[s]", DataType::Duration(TimeUnit::Second)),
    ("m8[ms]", DataType::Duration(TimeUnit::Millisecond)),
    ("m8[us]", DataType::Duration(TimeUnit::Microsecond)),
    ("m8[ns]", DataType::Duration(TimeUnit::Nanosecond)),
];

struct Npy;

register_format!(Npy);

impl TableFormat for Npy {
    fn name(&self) -> &'static str {
        "npy"
    }

    fn recognises(&self, start: &[u8]) -> bool {
        start.starts_with(SIGNATURE)
    }

    fn open(&self, bytes: Bytes, _: &ReadOptions) -> Result<Box<dyn Reader>> {
        Ok(Box::new(read::NpyFile::new(bytes)?))
    }

    fn write(
        &self,
        table: &RecordBatch,
        out: &mut (dyn Write + Send),
        _: &dyn Threads,
    ) -> Result<()> {
        write::write(table, out)
    }
}

/// Python source for `text`, in which each character that is not `is_plain` is an escape.
fn escaped(text: impl Iterator<Item = char>, is_plain: impl Fn(char) -> bool) -> String {
    let escape = |c: char| match u32::from(c) {
        _ if is_plain(c) => c.to_string(),
        code @ ..0x100 => format!("\\x{code:02x}"),
        code => format!("\\U{code:08x}"),
    };
    text.map(escape).collect()
}
