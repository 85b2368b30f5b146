//! Table files: CSV and TSV, NumPy, Parquet and Arrow IPC, each also gzipped.
//!
//! A [`Source`] knows a file's columns, and [`Source::read`] gives the wanted ones, so a run pays only for what it needs.

#[cfg(feature = "arrow")]
mod arrow;
mod csv;
mod format;
#[cfg(feature = "arrow")]
mod ipc_lengths;
mod npy;
mod raw;
mod whole;

use std::path::Path;

pub use format::{FileType, Format};
#[doc(hidden)]
pub use raw::{Raw, digest_of_file};
use septum_core::{Device, Error, ErrorKind, Result, ScalarType, bail};
use septum_sdk::{Column, Table};
#[doc(hidden)]
pub use whole::{Finished, WholeFile};

use crate::{Schema, Wanted};

/// The most columns in a file.
const MAX_COLUMNS: usize = 100_000;
/// The most rows in a file: what a kernel can count.
const MAX_ROWS: usize = i32::MAX as usize;
/// The longest line of a text file, and the longest header of any file.
const MAX_LINE_BYTES: usize = 1 << 20;

const DAMAGED: &str = "the file is damaged or cut off";

/// What a file cannot say about itself.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The names of the columns, in place of those in the file. A text file then needs no header.
    pub columns: Option<Vec<String>>,
    /// The decimal mark of a text file, where its numbers leave that open.
    pub decimal: Option<Decimal>,
    /// Lines to pass over at the top of a text file.
    pub skip_lines: Option<usize>,
    /// The most bytes that a file may unpack to: 4 GiB unless changed.
    pub max_size_bytes: u64,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            columns: None,
            decimal: None,
            skip_lines: None,
            max_size_bytes: 4 << 30,
        }
    }
}

/// What stands between the whole part of a number and its fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decimal {
    /// `1.5`
    Point,
    /// `1,5`
    Comma,
}

/// A column by its position, as a type or as it is.
type Request = (usize, Option<ScalarType>);

/// What each format does.
trait Reader: Send + Sync {
    /// The number of rows, and a column for each request. It need not have the requested type yet.
    fn read(
        &self,
        schema: &Schema,
        requests: &[Request],
        device: &Device,
    ) -> Result<(usize, Vec<Column>)>;
}

/// A table file whose columns are known.
pub struct Source {
    name: String,
    schema: Schema,
    reader: Box<dyn Reader>,
}

impl Source {
    /// Opens a file, or standard input if the path is `-`. Its first bytes tell its format, whatever its name.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        Self::new(Raw::read(path, options)?, options)
    }

    /// Finds the columns in a file's bytes.
    #[doc(hidden)]
    pub fn new(raw: Raw, options: &ReadOptions) -> Result<Self> {
        let (name, bytes) = raw.unpack(options)?;
        let (mut schema, reader) = match Format::of_content(&name, &bytes)? {
            Format::Npy => npy::open(bytes).map_err(|error| error.context(&name))?,
            #[cfg(feature = "arrow")]
            format @ (Format::Parquet | Format::Arrow) => {
                arrow::open(bytes, format, options).map_err(|error| error.context(&name))?
            }
            Format::Csv | Format::Tsv => csv::open(&name, bytes, options)?,
            #[cfg(not(feature = "arrow"))]
            format => return Err(format.not_built_in().context(&name)),
        };
        let count = schema.columns().len();
        if count > MAX_COLUMNS {
            bail!(
                InvalidInput,
                "{name}: there are {count} columns, and the limit is {MAX_COLUMNS}"
            );
        }
        if let Some(names) = &options.columns {
            schema = renamed(&schema, names).map_err(|error| error.context(&name))?;
        }
        Ok(Self {
            name,
            schema,
            reader,
        })
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Reads some columns. Those with a type are converted, checked to be finite and put in the device's host arena.
    pub fn read(&self, wanted: &[Wanted], device: &Device) -> Result<Table> {
        let requests = wanted
            .iter()
            .map(|wanted| Ok((self.schema.position(&wanted.name)?, wanted.ty)));
        let requests = requests
            .collect::<Result<Vec<Request>>>()
            .map_err(|error| error.context(&self.name))?;
        self.read_requests(&requests, device)
    }

    /// Reads every column as it is. In a text file, a column is of integers, of doubles or of texts.
    pub fn read_all(&self, device: &Device) -> Result<Table> {
        let requests: Vec<Request> = (0..self.schema.columns().len())
            .map(|position| (position, None))
            .collect();
        self.read_requests(&requests, device)
    }

    fn read_requests(&self, requests: &[Request], device: &Device) -> Result<Table> {
        let in_file = |error: Error| {
            if error.to_string().starts_with(&self.name) {
                error
            } else {
                error.context(&self.name)
            }
        };
        let (rows, columns) = self
            .reader
            .read(&self.schema, requests, device)
            .map_err(in_file)?;
        check_rows(rows as u64).map_err(in_file)?;
        let names: Vec<&str> = self.schema.columns().map(|column| column.0).collect();
        requests.iter().zip(columns).try_fold(
            Table::with_rows(rows),
            |table, (&(position, ty), column)| {
                table.with(
                    names[position],
                    Wanted::new(names[position], ty)
                        .fit(&column, device)
                        .map_err(in_file)?,
                )
            },
        )
    }
}

thread_local! {
    static IS_DECODING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Whether this thread is in another crate's decoder, whose panic becomes an error. A panic hook can then stay quiet.
#[doc(hidden)]
pub fn is_decoding() -> bool {
    IS_DECODING.get()
}

fn decoding<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    IS_DECODING.set(true);
    let outcome = crate::catching(ErrorKind::InvalidInput, DAMAGED, decode);
    IS_DECODING.set(false);
    outcome
}

fn check_rows(rows: u64) -> Result<()> {
    if rows > MAX_ROWS as u64 {
        bail!(
            InvalidInput,
            "there are {rows} rows, and the limit for one input is {MAX_ROWS}; split the file"
        );
    }
    Ok(())
}

fn renamed(schema: &Schema, names: &[String]) -> Result<Schema> {
    if names.len() != schema.columns().len() {
        bail!(
            InvalidInput,
            "it has {} columns, but {} names were given",
            schema.columns().len(),
            names.len()
        );
    }
    let moved = names.iter().enumerate().find_map(|(at, name)| {
        Some((
            name,
            at,
            schema.position(name).ok().filter(|&own| own != at)?,
        ))
    });
    if let Some((name, at, own)) = moved {
        bail!(
            InvalidInput,
            "its header has `{name}` as column {}, but the given names have it as column {}",
            own + 1,
            at + 1
        );
    }
    Ok(names
        .iter()
        .zip(schema.columns())
        .map(|(name, (_, ty))| (name, ty))
        .collect())
}

fn write_error(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Io, cause.to_string())
}

/// Writes a table. The device lends its threads.
pub fn write(
    table: &Table,
    file_type: FileType,
    out: &mut (dyn std::io::Write + Send),
    device: &Device,
) -> Result<()> {
    if file_type.is_gzipped {
        let mut packed = flate2::write::GzEncoder::new(out, flate2::Compression::fast());
        write(table, file_type.format.into(), &mut packed, device)?;
        return packed.finish().map(drop).map_err(write_error);
    }
    match file_type.format {
        Format::Csv => csv::write(table, b',', out, device),
        Format::Tsv => csv::write(table, b'\t', out, device),
        Format::Npy => npy::write(table, out),
        #[cfg(feature = "arrow")]
        format => arrow::write(table, format, out),
        #[cfg(not(feature = "arrow"))]
        format => Err(format.not_built_in()),
    }
}
