//! A file's bytes, read within the limits.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use septum_core::options::ByteSize;
use septum_core::{Error, ErrorKind, Result, bail};
use sha2::{Digest, Sha256};

use super::{Format, MAX_LINE_BYTES, ReadOptions};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// The bytes of a table file, as they are stored.
pub struct Raw {
    name: String,
    bytes: Vec<u8>,
}

impl Raw {
    /// Bytes in memory, which messages call `name`.
    pub fn new(name: &str, bytes: Vec<u8>) -> Self {
        Self {
            name: name.to_owned(),
            bytes,
        }
    }

    /// Reads a file, or standard input if the path is `-`.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        if path == Path::new("-") {
            let name = "standard input";
            return Ok(Self::new(
                name,
                read_limited(name, std::io::stdin().lock(), 0, options)?,
            ));
        }
        let file = File::open(path).map_err(|cause| Error::io("read", path, cause))?;
        let (name, size_bytes) = (
            path.display().to_string(),
            file.metadata().map_or(0, |metadata| metadata.len()),
        );
        check_size(size_bytes, options).map_err(|error| error.context(&name))?;
        Ok(Self {
            bytes: read_limited(&name, file, size_bytes as usize, options)?,
            name,
        })
    }

    /// The SHA-256 of the bytes, in hexadecimal.
    pub fn digest(&self) -> String {
        hex(Sha256::new_with_prefix(&self.bytes))
    }

    pub(super) fn unpack(self, options: &ReadOptions) -> Result<(String, Vec<u8>)> {
        if !self.bytes.starts_with(GZIP_MAGIC) {
            return Ok((self.name, self.bytes));
        }
        let unpacked = read_limited(
            &self.name,
            flate2::bufread::MultiGzDecoder::new(&self.bytes[..]),
            0,
            options,
        )?;
        Ok((self.name, unpacked))
    }
}

/// The SHA-256 of a file of any size, in hexadecimal.
pub fn digest_of_file(path: &Path) -> Result<String> {
    let unreadable = |cause| Error::io("read", path, cause);
    let (mut file, mut hasher, mut block) = (
        File::open(path).map_err(unreadable)?,
        Sha256::new(),
        vec![0; 1 << 16],
    );
    loop {
        match file.read(&mut block).map_err(unreadable)? {
            0 => return Ok(hex(hasher)),
            len => hasher.update(&block[..len]),
        }
    }
}

pub(super) fn hex(hasher: Sha256) -> String {
    hasher
        .finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

pub(super) fn check_size(size_bytes: u64, options: &ReadOptions) -> Result<()> {
    if size_bytes > options.max_size_bytes {
        let limit = ByteSize(options.max_size_bytes);
        bail!(
            InvalidInput,
            "it holds more than {limit}, the limit for one input; split it, or raise `--max-input-size`"
        );
    }
    Ok(())
}

/// Reads to the end, and stops as soon as the size or a line of text is past its limit.
fn read_limited(
    name: &str,
    mut from: impl Read,
    expected_bytes: usize,
    options: &ReadOptions,
) -> Result<Vec<u8>> {
    const STEP_BYTES: usize = MAX_LINE_BYTES / 4;
    let (mut bytes, mut line_start) = (Vec::new(), 0);
    loop {
        let start = bytes.len();
        if bytes
            .try_reserve(expected_bytes.saturating_sub(start) + STEP_BYTES)
            .is_err()
        {
            bail!(OutOfMemory, "{name}: there is not enough memory to read it");
        }
        let read = from
            .by_ref()
            .take(STEP_BYTES as u64)
            .read_to_end(&mut bytes);
        if read
            .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot read `{name}`: {cause}")))?
            == 0
        {
            return Ok(bytes);
        }
        check_size(bytes.len() as u64, options).map_err(|error| error.context(name))?;
        if !bytes.starts_with(GZIP_MAGIC) && Format::of_content(name, &bytes)? == Format::Csv {
            let line_end =
                memchr::memchr2(b'\n', b'\r', &bytes[start..]).map_or(bytes.len(), |at| start + at);
            if line_end - line_start > MAX_LINE_BYTES {
                let line = memchr::memchr_iter(b'\n', &bytes[..line_start]).count() + 1;
                bail!(
                    InvalidInput,
                    "{name}:{line}: the line is longer than the limit of 1 MiB; is this a table?"
                );
            }
            line_start = memchr::memrchr2(b'\n', b'\r', &bytes[start..])
                .map_or(line_start, |at| start + at + 1);
        }
    }
}
