//! Files that are not read whole, since their format fetches only the columns that are wanted.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use arrow_schema::SchemaRef;
use sha2::{Digest, Sha256};

use crate::error::{Result, catch_panic};
use crate::{Format, ReadOptions, Reader, Sink, Stamp};

/// As much of a file as a format needs to recognise it.
const START_BYTES: u64 = 64;
const DIGEST_STEP_BYTES: usize = 1 << 20;

pub(crate) struct SeekableFile {
    file: File,
    format: Format,
    /// From before its first byte was read.
    stamp: Stamp,
}

impl SeekableFile {
    /// The file at `path`, if it is a regular one of a seekable format.
    pub fn find(path: &Path) -> Result<Option<Self>> {
        let mut formats = Format::all();
        formats.retain(|format| format.is_seekable());
        // Opening a pipe, or looking into it, would take something from its reader.
        if formats.is_empty() || path == Path::new("-") || !path.is_file() {
            return Ok(None);
        }

        let file = File::open(path)?;
        let stamp = Stamp::from(&file.metadata()?);
        let mut start = Vec::new();
        (&file).take(START_BYTES).read_to_end(&mut start)?;
        let format = formats.into_iter().find(|own| own.recognises(&start));
        Ok(format.map(|format| Self {
            file,
            format,
            stamp,
        }))
    }

    /// The SHA-256 of the whole file, in hexadecimal.
    pub fn sha256(&mut self) -> io::Result<String> {
        self.file.rewind()?;
        let mut reader = BufReader::with_capacity(DIGEST_STEP_BYTES, &self.file);
        let mut hasher = Sha256::new();
        while let bytes @ [_, ..] = reader.fill_buf()? {
            hasher.update(bytes);
            let len = bytes.len();
            reader.consume(len);
        }
        Ok(hex::encode(hasher.finalize()))
    }

    pub fn open(mut self, options: &ReadOptions) -> Result<Box<dyn Reader>> {
        self.file.rewind()?;
        let reader = catch_panic(|| self.format.open_file(self.file.try_clone()?, options))?;
        Ok(Box::new(WatchedReader {
            reader,
            source: self,
        }))
    }
}

/// Fails if the file has changed by the end of a read.
struct WatchedReader {
    reader: Box<dyn Reader>,
    source: SeekableFile,
}

impl Reader for WatchedReader {
    fn schema(&self) -> SchemaRef {
        self.reader.schema()
    }

    fn parts(&self) -> usize {
        self.reader.parts()
    }

    fn unpacked_bytes(&self, columns: &[usize]) -> u64 {
        self.reader.unpacked_bytes(columns)
    }

    fn read(&self, part: usize, columns: &[usize], sink: &mut Sink<'_>) -> Result<()> {
        let outcome = self.reader.read(part, columns, sink);
        self.source.stamp.check_unchanged(&self.source.file)?;
        outcome
    }
}
