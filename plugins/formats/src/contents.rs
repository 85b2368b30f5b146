//! A file's bytes: read whole and unchanged, within the limits, and unpacked.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use flate2::bufread::GzDecoder;

use crate::error::Result;
use crate::limits::{MAX_LINE_BYTES, check_size, reserve};
use crate::{FileType, Format, FormatError, ReadOptions};

const GZIP_SIGNATURE: &[u8] = b"\x1f\x8b";
/// How much is read between two checks of the limits.
const STEP_BYTES: usize = 2 * MAX_LINE_BYTES;
/// Tables pack to a fraction of their size. One that unpacks to more than this many times its size
/// is measured before it is kept, so that a refusal takes no memory.
const USUAL_GZIP_RATIO: usize = 32;

/// What changes when a file is written or replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    size_bytes: u64,
    /// Seconds and nanoseconds.
    modified: [i64; 2],
    /// The same, for a time that no program can set back.
    status_changed: [i64; 2],
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size_bytes: metadata.len(),
            modified: [metadata.mtime(), metadata.mtime_nsec()],
            status_changed: [metadata.ctime(), metadata.ctime_nsec()],
        }
    }
}

impl Stamp {
    pub(crate) fn check_unchanged(self, file: &File) -> Result<()> {
        if self != Self::from(&file.metadata()?) {
            return Err(FormatError::invalid(
                "the file changed while it was read; run again when it is complete",
            ));
        }
        Ok(())
    }
}

/// The bytes of a file as they are stored, or of standard input if the path is `-`.
pub(crate) fn read(path: &Path, options: &ReadOptions) -> Result<Vec<u8>> {
    let file = if path == Path::new("-") {
        File::from(io::stdin().as_fd().try_clone_to_owned()?)
    } else {
        File::open(path)?
    };
    let before = file.metadata()?;
    check_size(before.len(), options)?;
    let mut bytes = Vec::new();
    // One more, so that finding the end does not grow the buffer.
    reserve(&mut bytes, before.len() as usize + 1)?;
    append(&file, &mut bytes, usize::MAX, path, options)?;
    if before.is_file() {
        Stamp::from(&before).check_unchanged(&file)?;
    }
    Ok(bytes)
}

/// `bytes`, or what they unpack to if they are gzipped.
pub(crate) fn unpack(bytes: Vec<u8>, path: &Path, options: &ReadOptions) -> Result<Vec<u8>> {
    if !bytes.starts_with(GZIP_SIGNATURE) {
        return Ok(bytes);
    }
    gunzip(&bytes, path, options).map_err(|error| match error {
        FormatError::Io(cause) => FormatError::damaged(format_args!("gzip: {cause}")),
        other => other,
    })
}

fn gunzip(packed: &[u8], path: &Path, options: &ReadOptions) -> Result<Vec<u8>> {
    let mut members = GzipMembers(GzDecoder::new(packed));
    let mut bytes = Vec::new();
    let usual_bytes = packed.len().saturating_mul(USUAL_GZIP_RATIO);
    if append(&mut members, &mut bytes, usual_bytes, path, options)? == Appended::All {
        return Ok(bytes);
    }
    let mut again =
        GzipMembers(GzDecoder::new(packed)).take(options.max_size_bytes.saturating_add(1));
    let size_bytes = io::copy(&mut again, &mut io::sink())?;
    check_size(size_bytes, options)?;
    let rest_bytes = size_bytes as usize - bytes.len();
    reserve(&mut bytes, rest_bytes + 1)?;
    append(&mut members, &mut bytes, usize::MAX, path, options)?;
    Ok(bytes)
}

/// Reads gzip members that follow each other, and the zeros that tapes and block devices pad them
/// with.
struct GzipMembers<'a>(GzDecoder<&'a [u8]>);

impl Read for GzipMembers<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.0.read(into)?;
            if len > 0 || into.is_empty() {
                return Ok(len);
            }
            let mut rest = *self.0.get_ref();
            rest.consume(rest.iter().take_while(|&&byte| byte == 0).count());
            if rest.is_empty() {
                return Ok(0);
            }
            self.0 = GzDecoder::new(rest);
        }
    }
}

#[derive(PartialEq, Eq)]
enum Appended {
    All,
    Enough,
}

/// Reads until the end, or until `bytes` has more than `enough_bytes`.
fn append(
    mut from: impl Read,
    bytes: &mut Vec<u8>,
    enough_bytes: usize,
    path: &Path,
    options: &ReadOptions,
) -> Result<Appended> {
    loop {
        if bytes.len() == bytes.capacity() {
            reserve(bytes, (bytes.len() / 2).max(1 << 16))?;
        }
        let before = bytes.len();
        let step = STEP_BYTES.min(bytes.capacity() - before);
        if from.by_ref().take(step as u64).read_to_end(bytes)? < step {
            return check_size(bytes.len() as u64, options).map(|()| Appended::All);
        }
        check_size(bytes.len() as u64, options)?;
        if before <= MAX_LINE_BYTES && bytes.len() > MAX_LINE_BYTES {
            check_start(bytes, path)?;
        }
        if bytes.len() > enough_bytes.max(STEP_BYTES) {
            return Ok(Appended::Enough);
        }
    }
}

/// Refuses a large file from its start, if that shows that it is no table.
fn check_start(start: &[u8], path: &Path) -> Result<()> {
    if start.starts_with(GZIP_SIGNATURE) {
        return Ok(());
    }
    let has_line_end = memchr::memchr2(b'\n', b'\r', &start[..=MAX_LINE_BYTES]).is_some();
    if format_of(start, path)?.is_text() && !has_line_end {
        return Err(FormatError::Invalid {
            line: Some(1),
            message: crate::text::LINE_TOO_LONG.to_owned(),
        });
    }
    Ok(())
}

/// The format of the file at `path`, whose unpacked bytes start so.
pub(crate) fn format_of(start: &[u8], path: &Path) -> Result<Format> {
    Format::of_file(
        start,
        FileType::of_path(path).map(|file_type| file_type.format),
    )
}
