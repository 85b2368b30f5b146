//! NumPy's `.npy`: a structured array has named columns, and a plain one has `x0`, `x1`, ….

use std::io::Write;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use septum_core::{Device, Error, ErrorKind, Result, ScalarType, bail};
use septum_sdk::{Column, Table, Texts};

use super::{MAX_COLUMNS, MAX_LINE_BYTES, Reader, Request, check_rows, write_error};
use crate::Schema;

/// Where a column's values are among the bytes.
struct Strided {
    ty: TypeStr,
    start: usize,
    stride: usize,
}

struct Array {
    bytes: Vec<u8>,
    rows: usize,
    columns: Vec<Strided>,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::InvalidInput,
        format!("this `.npy` file cannot be read: {cause}"),
    )
}

/// Adds each number or text in one item of `dtype`, with its name and offset, and moves `offset` past the item.
fn flatten(
    name: &str,
    dtype: &DType,
    offset: &mut usize,
    fields: &mut Vec<(String, TypeStr, usize)>,
) -> Result<()> {
    match dtype {
        _ if fields.len() > MAX_COLUMNS => {
            bail!(
                InvalidInput,
                "there are more columns than the limit of {MAX_COLUMNS}"
            )
        }
        DType::Plain(ty) if ty.uses_pickled_array() => {
            bail!(
                Unsupported,
                "it holds pickled Python objects; save numbers, or use Parquet"
            )
        }
        DType::Plain(ty) => {
            fields.push((name.to_owned(), ty.clone(), *offset));
            *offset = ty
                .num_bytes()
                .and_then(|size| offset.checked_add(size))
                .ok_or_else(|| damaged("an item is too large"))?;
        }
        DType::Array(len, _) if *len > MAX_COLUMNS as u64 => {
            bail!(
                InvalidInput,
                "there are {len} columns, and the limit is {MAX_COLUMNS}"
            )
        }
        DType::Array(len, inner) => {
            (0..*len).try_for_each(|at| flatten(&format!("{name}{at}"), inner, offset, fields))?
        }
        DType::Record(inner) => {
            let dot = if name.is_empty() { "" } else { "." };
            inner.iter().try_for_each(|field| {
                flatten(
                    &format!("{name}{dot}{}", field.name),
                    &field.dtype,
                    offset,
                    fields,
                )
            })?;
        }
    }
    Ok(())
}

pub(super) fn open(bytes: Vec<u8>) -> Result<(Schema, Box<dyn Reader>)> {
    if let [_, _, _, _, _, _, 2..=255, _, a, b, c, d, ..] = bytes[..]
        && u32::from_le_bytes([a, b, c, d]) as usize > MAX_LINE_BYTES
    {
        return Err(damaged("its header is longer than the limit of 1 MiB"));
    }
    let mut rest = &bytes[..];
    let header = super::decoding(|| NpyHeader::from_reader(&mut rest).map_err(damaged))?;
    let (dtype, data_start) = (header.dtype(), bytes.len() - rest.len());
    let (rows, item) = match (header.shape(), &dtype) {
        ([], DType::Record(_)) => (1, dtype.clone()),
        (&[rows] | &[rows, 1], DType::Record(_)) => (rows, dtype.clone()),
        (&[rows], _) => (rows, DType::Array(1, dtype.clone().into())),
        (&[rows, width], DType::Plain(_)) => (rows, DType::Array(width, dtype.clone().into())),
        (shape, _) => bail!(
            InvalidInput,
            "the array has the shape {shape:?}; a table has one or two dimensions, and a structured array one"
        ),
    };
    check_rows(rows)?;
    let (rows, mut item_bytes, mut fields) = (rows as usize, 0, Vec::new());
    flatten(
        if matches!(dtype, DType::Record(_)) {
            ""
        } else {
            "x"
        },
        &item,
        &mut item_bytes,
        &mut fields,
    )?;
    if item_bytes == 0 || rows.checked_mul(item_bytes) != Some(rest.len()) {
        return Err(damaged(format_args!(
            "its header promises {rows} rows of {item_bytes} bytes, and {} bytes follow",
            rest.len()
        )));
    }
    let is_by_column = header.order() == Order::Fortran && matches!(dtype, DType::Plain(_));
    fields.retain(|(name, ty, _)| !(name.is_empty() && ty.type_char() == TypeChar::RawData));
    let schema = fields
        .iter()
        .map(|(name, ty, _)| (name.trim(), number_type(ty)))
        .collect();
    let strided = |(_, ty, offset): (String, TypeStr, usize)| match ty.num_bytes() {
        Some(size) if is_by_column => Strided {
            ty,
            start: data_start + offset * rows,
            stride: size,
        },
        _ => Strided {
            ty,
            start: data_start + offset,
            stride: item_bytes,
        },
    };
    Ok((
        schema,
        Box::new(Array {
            columns: fields.into_iter().map(strided).collect(),
            bytes,
            rows,
        }),
    ))
}

fn number_type(ty: &TypeStr) -> Option<ScalarType> {
    let letter = match (ty.type_char(), ty.size_field()) {
        (TypeChar::Float, 2) => return Some(ScalarType::F32),
        (TypeChar::Float, _) => 'f',
        (TypeChar::Int | TypeChar::TimeDelta | TypeChar::DateTime, _) => 'i',
        (TypeChar::Uint | TypeChar::Bool, _) => 'u',
        _ => return None,
    };
    ScalarType::from_name(&format!("{letter}{}", ty.size_field() * 8))
}

impl Array {
    fn column(&self, Strided { ty, start, stride }: &Strided) -> Result<Column> {
        let size = ty.num_bytes().unwrap_or(0);
        let items = (0..self.rows).map(|row| &self.bytes[start + row * stride..][..size]);
        let is_swapped =
            ![Endianness::of_machine(), Endianness::Irrelevant].contains(&ty.endianness());
        let mut bytes = Vec::with_capacity(self.rows * size);
        items.for_each(|item| bytes.extend_from_slice(item));
        if is_swapped {
            let unit = if ty.type_char() == TypeChar::UnicodeStr {
                size_of::<u32>()
            } else {
                size.max(1)
            };
            bytes.chunks_exact_mut(unit).for_each(<[u8]>::reverse);
        }
        let text: fn(&[u8]) -> String = match (ty.type_char(), number_type(ty)) {
            (TypeChar::Float, _) if size == 2 => {
                let halves = bytes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&half| half::f16::from_ne_bytes(half).to_f32());
                return Ok(halves.collect::<Vec<_>>().into());
            }
            (_, Some(number)) => return Ok(Column::from_bytes(number, &bytes)),
            (TypeChar::ByteStr, _) => |item| String::from_utf8_lossy(item).into_owned(),
            (TypeChar::UnicodeStr, _) => |item| {
                let codes = item
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&code| u32::from_ne_bytes(code));
                codes
                    .map(|code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
                    .collect()
            },
            _ => bail!(
                Unsupported,
                "its type `{ty}` is neither a real number of up to 64 bits nor a text"
            ),
        };
        let mut texts = Texts::default();
        (0..self.rows)
            .for_each(|row| texts.push(text(&bytes[row * size..][..size]).trim_end_matches('\0')));
        Ok(texts.into())
    }
}

impl Reader for Array {
    fn read(
        &self,
        schema: &Schema,
        requests: &[Request],
        _: &Device,
    ) -> Result<(usize, Vec<Column>)> {
        let name = |position| schema.columns().nth(position).map_or("", |column| column.0);
        let column = |&(at, _): &Request| {
            self.column(&self.columns[at])
                .map_err(|error| error.context(format_args!("column `{}`", name(at))))
        };
        Ok((
            self.rows,
            requests.iter().map(column).collect::<Result<_>>()?,
        ))
    }
}

/// A column's NumPy type, the size of an item, and all items.
fn items(column: &Column) -> Result<(String, usize, Vec<u8>)> {
    let order = Endianness::of_machine().to_str();
    if let Some(ty) = column.ty() {
        let size = ty.size_bytes();
        return Ok((
            format!(
                "{}{}{size}",
                if size == 1 { "|" } else { order },
                &ty.name()[..1]
            ),
            size,
            column.with_bytes(<[u8]>::to_vec)?,
        ));
    }
    let texts = || column.texts().into_iter().flat_map(Texts::iter);
    let len = texts()
        .map(|text| text.chars().count())
        .max()
        .unwrap_or(0)
        .max(1);
    if len.saturating_mul(column.len()) > 1 << 30 {
        bail!(
            Unsupported,
            "`.npy` pads each text to the longest, here {len} characters, which takes over 4 GiB; use Parquet"
        );
    }
    let padded = texts().flat_map(|text| text.chars().chain(std::iter::repeat('\0')).take(len));
    Ok((
        format!("{order}U{len}"),
        len * size_of::<u32>(),
        padded.flat_map(|c| u32::from(c).to_ne_bytes()).collect(),
    ))
}

/// Writes a structured array, in version 1 of the format where the header is short enough.
pub(super) fn write(table: &Table, out: &mut dyn Write) -> Result<()> {
    let columns = table
        .columns()
        .map(|(_, column)| items(column))
        .collect::<Result<Vec<_>>>()?;
    // The header is Python source, so all but plain signs are escaped.
    let escaped = |c: char| {
        if c.is_ascii_alphanumeric() || " _-.".contains(c) {
            c.to_string()
        } else {
            format!("\\U{:08x}", u32::from(c))
        }
    };
    let field = |((name, _), (ty, ..)): ((&str, _), &(String, _, _))| {
        format!(
            "('{}', '{ty}'), ",
            name.chars().map(escaped).collect::<String>()
        )
    };
    let fields: String = table.columns().zip(&columns).map(field).collect();
    let header = format!(
        "{{'descr': [{fields}], 'fortran_order': False, 'shape': ({},), }}",
        table.rows()
    );
    let (version, len_bytes) = if header.len() < 65_000 {
        (1, 2)
    } else {
        (2, 4)
    };
    let len = (8 + len_bytes + header.len() + 1).next_multiple_of(64) - 8 - len_bytes;
    let padding = " ".repeat(len - 1 - header.len());
    let start: [&[u8]; 6] = [
        b"\x93NUMPY",
        &[version, 0],
        &len.to_le_bytes()[..len_bytes],
        header.as_bytes(),
        padding.as_bytes(),
        b"\n",
    ];
    let mut out = std::io::BufWriter::with_capacity(1 << 16, out);
    let rows = (0..table.rows()).flat_map(|row| {
        columns
            .iter()
            .map(move |(_, size, bytes)| &bytes[row * size..][..*size])
    });
    start
        .into_iter()
        .chain(rows)
        .try_for_each(|bytes| out.write_all(bytes))
        .and_then(|()| out.flush())
        .map_err(write_error)
}
