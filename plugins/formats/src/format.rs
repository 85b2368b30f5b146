//! What a format implements, and how it is found.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use parking_lot::RwLock;
use septum_core::bail;

use crate::error::Result;
use crate::{FormatError, ReadOptions, Threads};

/// A way to store a table in a file.
///
/// [`register_format!`](crate::register_format) makes it known to a program. The manual's page on
/// file formats has a whole example.
pub trait TableFormat: Sync {
    /// The name that `--format` takes.
    fn name(&self) -> &'static str;

    /// The extension that is written, if that is not its name.
    fn extension(&self) -> &'static str {
        self.name()
    }

    /// More extensions that stand for it, in lower case.
    fn other_extensions(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether a file that starts so is of this format. A file that no format recognises goes by
    /// its extension if that is of a format which [has no signature](Self::has_signature), and is
    /// otherwise read as text.
    fn recognises(&self, start: &[u8]) -> bool;

    /// Whether [`TableFormat::recognises`] knows every file of this format.
    fn has_signature(&self) -> bool {
        true
    }

    /// Whether it stores every value as text. Cells that were read from text then reach
    /// [`TableFormat::write`] as they were, and not as numbers.
    fn is_text(&self) -> bool {
        false
    }

    /// Finds the columns in a file's bytes, which are unpacked already.
    fn open(&self, bytes: Bytes, options: &ReadOptions) -> Result<Box<dyn Reader>>;

    /// Whether it reads only the parts of a file that it needs. A regular file then comes to
    /// [`TableFormat::open_file`], and not as bytes.
    fn is_seekable(&self) -> bool {
        false
    }

    /// Like [`TableFormat::open`], for a format that [is seekable](Self::is_seekable).
    fn open_file(&self, _file: File, _options: &ReadOptions) -> Result<Box<dyn Reader>> {
        Err(io::Error::from(io::ErrorKind::NotSeekable).into())
    }

    /// Writes a table.
    fn write(
        &self,
        _table: &RecordBatch,
        _out: &mut (dyn Write + Send),
        _threads: &dyn Threads,
    ) -> Result<()> {
        Err(FormatError::only_read(self.name()))
    }

    /// Takes the place of [`TableFormat::write`] in a format that stores a table's name.
    fn write_named(
        &self,
        _name: &str,
        table: &RecordBatch,
        out: &mut (dyn Write + Send),
        threads: &dyn Threads,
    ) -> Result<()> {
        self.write(table, out, threads)
    }
}

/// Takes the rows of a file, a batch at a time. It fails once the file is past a limit.
pub type Sink<'a> = dyn FnMut(RecordBatch) -> Result<()> + 'a;

/// An open file. A [`RecordBatch`] is one, for a format that decodes everything at once.
pub trait Reader: Send + Sync {
    /// The names and types of the columns.
    fn schema(&self) -> SchemaRef;

    /// The number of parts, which can be read at the same time and follow each other in the table.
    fn parts(&self) -> usize {
        1
    }

    /// What these columns unpack to, as far as the file tells it without being unpacked.
    fn unpacked_bytes(&self, _columns: &[usize]) -> u64 {
        0
    }

    /// Hands the rows of a part to `sink`, with the columns at these positions, which ascend. There
    /// may be none, and the batches must still have their number of rows.
    fn read(&self, part: usize, columns: &[usize], sink: &mut Sink<'_>) -> Result<()>;

    /// The line that a row of a part starts on, if the file has lines. Rows count from 0.
    fn line(&self, _part: usize, _row: usize) -> Option<usize> {
        None
    }
}

impl Reader for RecordBatch {
    fn schema(&self) -> SchemaRef {
        RecordBatch::schema(self)
    }

    fn read(&self, _part: usize, columns: &[usize], sink: &mut Sink<'_>) -> Result<()> {
        sink(self.project(columns)?)
    }
}

/// Makes a [`TableFormat`] known to every program that links the crate, or that loads it as a shared
/// library.
#[macro_export]
macro_rules! register_format {
    ($format:expr) => {
        const _: () = {
            use $crate::__private::{inventory, sdk};

            static REGISTERED: $crate::Format = $crate::Format::new(&$format);
            inventory::submit! { REGISTERED }
            sdk::register!(sdk::host::LibraryPart::Format(|| $crate::library::export(
                REGISTERED
            )));
        };
    };
}

/// A registered [`TableFormat`].
#[derive(Clone, Copy)]
pub struct Format(&'static dyn TableFormat);

inventory::collect!(Format);

/// The formats that [`Format::add`] was given.
static ADDED: RwLock<Vec<Format>> = RwLock::new(Vec::new());

/// Files that people have, and that no built-in format reads, by their first bytes.
const FOREIGN: &[(&[u8], &str)] = &[
    (
        b"PK\x03\x04",
        "a zip archive, such as a spreadsheet or an `.npz` file",
    ),
    (b"\xd0\xcf\x11\xe0", "an Excel file"),
    (
        b"root\0",
        "a ROOT file, for which the `septum` command of the Python package is needed",
    ),
    (b"\x89HDF", "an HDF5 file"),
    (b"\x28\xb5\x2f\xfd", "packed with zstd"),
    (b"\xfd7zXZ", "packed with xz"),
    (b"BZh91AY", "packed with bzip2"),
    (b"\x1f\x8b", "gzipped twice"),
    (
        b"FEA1\0",
        "Feather version 1 (version 2 is Arrow, and is read)",
    ),
    (b"PARE\x15", "an encrypted Parquet file"),
    (b"\xff\xfe\0\0", "text in UTF-32 (UTF-8 is read)"),
    (b"\0\0\xfe\xff", "text in UTF-32 (UTF-8 is read)"),
    (
        b"version https://git-lfs",
        "a Git LFS pointer, whose data `git lfs pull` fetches",
    ),
    (b"{\"", "JSON"),
    (b"[{", "JSON"),
    (b"ITEM: ", "a LAMMPS dump"),
    #[cfg(not(feature = "arrow"))]
    (
        b"PAR1\x15",
        "Parquet, which needs the Cargo feature `arrow`",
    ),
    #[cfg(not(feature = "arrow"))]
    (b"ARROW1\0", "Arrow, which needs the Cargo feature `arrow`"),
];

impl Format {
    /// Text with commas, which is what is written unless another format is named.
    pub const CSV: Self = Self(&crate::text::CSV);

    /// The handle of a format. [`register_format!`] calls it.
    pub const fn new(format: &'static dyn TableFormat) -> Self {
        Self(format)
    }

    /// All that are linked into the program or have been added to it, in the order of their names.
    pub fn all() -> Vec<Self> {
        let mut all: Vec<Self> = inventory::iter::<Self>.into_iter().copied().collect();
        all.extend(ADDED.read().iter());
        all.sort_by_key(|format| format.name());
        all
    }

    /// Makes it known to the whole process from now on, as loading a library that has it does.
    pub fn add(self) -> septum_core::Result<()> {
        let name = self.name();
        for extension in [name].iter().chain(self.other_extensions()) {
            if let Some(other) = Self::find(extension) {
                bail!(
                    Plugin,
                    "its format `{name}` has the extension `{extension}`, which `{other:?}` has already"
                );
            }
        }
        ADDED.write().push(self);
        Ok(())
    }

    /// The format that has this name or extension, in any letter case.
    pub fn find(extension: &str) -> Option<Self> {
        let is_it = |own: &str| own.eq_ignore_ascii_case(extension);
        Self::all().into_iter().find(|format| {
            is_it(format.name()) || format.other_extensions().iter().any(|own| is_it(own))
        })
    }

    /// The names of all formats, for a message.
    pub(crate) fn names() -> String {
        let names: Vec<&str> = Self::all().iter().map(|format| format.name()).collect();
        names.join(", ")
    }

    /// The format of a file that starts with `start`, and whose extension names `by_name`.
    pub(crate) fn of_file(start: &[u8], by_name: Option<Self>) -> Result<Self> {
        let by_signature = Self::all()
            .into_iter()
            .find(|format| format.recognises(start));
        let by_name = by_name.filter(|format| !format.has_signature() && !format.is_text());
        if let Some(format) = by_signature.or(by_name) {
            return Ok(format);
        }
        match FOREIGN
            .iter()
            .find(|(signature, _)| start.starts_with(signature))
        {
            Some((_, what)) => Err(FormatError::unsupported(format_args!(
                "this is {what}; septum reads {}, plain or gzipped",
                Self::names()
            ))),
            None => Ok(Self::CSV),
        }
    }
}

impl std::ops::Deref for Format {
    type Target = dyn TableFormat;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Format {}

impl fmt::Debug for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
