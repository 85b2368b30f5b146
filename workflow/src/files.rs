//! Table files, read into a device's host memory and written from it.
//!
//! A [`Source`] knows a table's columns, and [`Source::read`] gives the wanted ones, so a run pays
//! only for what it needs. The formats themselves are those of the crate `septum-formats`.

use std::io::Write;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use septum_core::{Device, Result, ScalarType};
pub use septum_formats::{Decimal, FileType, Format, ReadOptions};
use septum_formats::{OneThread, Request, TableFile, Threads, Values};
use septum_sdk::{Column, Need, Table};

use crate::wanted::column_from_bytes;
use crate::{Schema, Wanted};

/// A table whose columns are known: a file, or a [`Table`] in memory. Clones share it.
#[derive(Clone)]
pub struct Source {
    schema: Schema,
    storage: Storage,
}

#[derive(Clone)]
enum Storage {
    File(Arc<TableFile>),
    Memory(Table),
}

impl From<Table> for Source {
    fn from(table: Table) -> Self {
        Self {
            schema: Schema::of(&table),
            storage: Storage::Memory(table),
        }
    }
}

impl From<TableFile> for Source {
    fn from(file: TableFile) -> Self {
        Self {
            schema: file.columns().collect(),
            storage: Storage::File(Arc::new(file)),
        }
    }
}

impl Source {
    /// Opens a file, or standard input if the path is `-`. Its first bytes tell its format,
    /// whatever its name.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        TableFile::open(path.as_ref(), options).map(Self::from)
    }

    fn file(&self) -> Option<&TableFile> {
        match &self.storage {
            Storage::File(file) => Some(file),
            Storage::Memory(_) => None,
        }
    }

    /// The table, if it is in memory.
    pub(crate) fn table(&self) -> Option<&Table> {
        match &self.storage {
            Storage::Memory(table) => Some(table),
            Storage::File(_) => None,
        }
    }

    /// The same file with a row for each item of its lists, if it has lists.
    pub(crate) fn with_item_rows(&self) -> Option<Self> {
        self.file()?.with_item_rows().map(Self::from)
    }

    /// Whether a step needs a column of lists.
    pub(crate) fn has_needed_lists(&self, wanted: &[Wanted]) -> bool {
        self.file().is_some_and(|file| {
            let is_needed_list = |own: &Wanted| own.need.is_some() && file.has_lists(own.position);
            wanted.iter().any(is_needed_list)
        })
    }

    /// The column at `position` as it is stored. No device is needed.
    pub(crate) fn stored_column(&self, position: usize) -> Result<Column> {
        let file = match &self.storage {
            Storage::File(file) => file,
            Storage::Memory(table) => return table.column(self.schema.name(position)).cloned(),
        };
        let need = None;
        match file
            .read(&[Request { position, need }], &OneThread)?
            .1
            .pop()
        {
            Some(Values::Stored(column)) => Ok(column.into()),
            _ => unreachable!("a request with no need gets what is stored"),
        }
    }

    /// What messages call it, if it is a file.
    pub fn name(&self) -> Option<&str> {
        self.file().map(TableFile::name)
    }

    pub(crate) fn sha256(&self) -> Option<&str> {
        self.file()?.sha256()
    }

    /// Its columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Reads some columns. Those that steps need are converted, checked and put in the device's
    /// host arena.
    pub fn read(&self, wanted: &[Wanted], device: &Device) -> Result<Table> {
        Ok(self.read_with_types(wanted, device)?.table)
    }

    /// Like [`Source::read`], and also returns what the values have shown about their types.
    pub(crate) fn read_with_types(&self, wanted: &[Wanted], device: &Device) -> Result<TypedTable> {
        let schema = self.schema.clone();
        match &self.storage {
            Storage::File(file) => read_file(file, schema, wanted, device),
            Storage::Memory(table) => {
                let table = convert_table(table, wanted, device)?;
                Ok(TypedTable { table, schema })
            }
        }
    }

    /// Reads every column as it is stored. Those of a text file are converted when their values are
    /// asked for, by the same rules as in [`Source::read`].
    pub fn read_all(&self, device: &Device) -> Result<Table> {
        let as_stored = |(position, name): (usize, &str)| Wanted {
            name: name.to_owned(),
            position,
            need: None,
        };
        let wanted: Vec<Wanted> = self.schema.names().enumerate().map(as_stored).collect();
        self.read(&wanted, device)
    }
}

/// The columns that were read from a [`Source`].
pub(crate) struct TypedTable {
    pub table: Table,
    /// The source's, with the columns of a text file that have turned out to be integers.
    pub schema: Schema,
}

fn convert_table(table: &Table, wanted: &[Wanted], device: &Device) -> Result<Table> {
    let columns = Wanted::find_all(wanted, table)?;
    let mut converted = Table::with_rows(table.rows());
    for (wanted, column) in wanted.iter().zip(columns) {
        converted.push(&wanted.name, wanted.convert(&column, device)?)?;
    }
    Ok(converted)
}

fn read_file(
    file: &TableFile,
    mut schema: Schema,
    wanted: &[Wanted],
    device: &Device,
) -> Result<TypedTable> {
    let requests: Vec<Request> = wanted
        .iter()
        .map(|wanted| Request {
            position: wanted.position,
            need: wanted.need,
        })
        .collect();
    let (rows, columns) = file.read(&requests, &DeviceThreads(device))?;

    let mut table = Table::with_rows(rows);
    for (wanted, values) in wanted.iter().zip(columns) {
        let column = match values {
            Values::Stored(column) => column.into(),
            Values::Numbers {
                ty,
                pieces,
                were_integers,
            } => {
                if were_integers {
                    schema = schema.with_type(wanted.position, ScalarType::I64);
                }
                copy_to_arena(wanted, ty, &pieces, device)
                    .map_err(|error| error.context(file.name()))?
            }
        };
        table.push(&wanted.name, column)?;
    }
    Ok(TypedTable { table, schema })
}

/// Numbers of type `ty`, whose bytes are in `pieces`, as one column in the device's host arena.
fn copy_to_arena(
    wanted: &Wanted,
    ty: ScalarType,
    pieces: &[impl Deref<Target = [u8]>],
    device: &Device,
) -> Result<Column> {
    let size_bytes = pieces.iter().map(|piece| piece.len()).sum();
    let buffer = device.host_buffer::<u8>(&wanted.name, size_bytes)?;

    let mut bytes = buffer.write()?;
    let mut start = 0;
    for piece in pieces {
        bytes[start..][..piece.len()].copy_from_slice(piece);
        start += piece.len();
    }
    drop(bytes);

    let column = column_from_bytes(&buffer, ty)?;
    match wanted.need {
        Some(Need::Finite(_)) => column.into_finite(),
        _ => Ok(column),
    }
}

/// Writes a table. The device lends its threads.
pub fn write(
    table: &Table,
    file_type: FileType,
    out: &mut (dyn Write + Send),
    device: &Device,
) -> Result<()> {
    septum_formats::write(table, file_type, out, &DeviceThreads(device))
}

/// Reading and writing count towards the threads that a device may use.
pub(crate) struct DeviceThreads<'a>(pub &'a Device);

impl Threads for DeviceThreads<'_> {
    fn count(&self) -> usize {
        self.0.threads()
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        let ran = self.0.for_each(tasks, |index| {
            task(index);
            Ok(())
        });
        // A device that is lost starts no task.
        if ran.is_err() {
            for index in 0..tasks {
                task(index);
            }
        }
    }
}
