//! Text as editors and spreadsheets save it: UTF-8, or UTF-16 with a byte order mark, with
//! any line ends.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::Utf8Error;

use encoding_rs_io::DecodeReaderBytesBuilder;
use septum_core::options::{expand_home, is_bare_plugin_name};
use septum_core::{Error, ErrorDetail, ErrorKind, Result};

use crate::plugin_folder::has_plugins;

/// The largest configuration, workflow or matrix file.
const MAX_FILE_MIB: u64 = 16;
const MAX_FILE_BYTES: u64 = MAX_FILE_MIB << 20;

/// The byte order marks, little-endian and big-endian.
const UTF16_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];
const UTF32_MARKS: [&[u8]; 2] = [b"\xff\xfe\0\0", b"\0\0\xfe\xff"];

const NO_BREAK_SPACE: char = '\u{a0}';
const CURLY_QUOTES: [char; 4] = ['\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}'];

/// A small file that someone wrote by hand, and where it is from. Its lines end in `\n`.
#[derive(Debug, Clone)]
pub struct TextFile {
    name: String,
    folder: PathBuf,
    text: String,
}

impl TextFile {
    /// A string that is not in a file. Messages call it `name`.
    pub fn new(name: &str, text: &str) -> Self {
        Self {
            name: name.to_owned(),
            folder: PathBuf::new(),
            text: text.replace("\r\n", "\n").replace('\r', "\n"),
        }
    }

    /// Reads a file of up to 16 MiB: UTF-8, or what its byte order mark says.
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|source| Error::io("read", path, source))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(ReadError::TooLarge { name }.into());
        }

        let text = decode(bytes, &name)?;
        if let Some(offset) = text.find('\0') {
            let line = line_at(text.as_bytes(), offset);
            return Err(ReadError::NulByte { name, line }.into());
        }
        Ok(Self {
            folder: path.parent().unwrap_or(path).to_owned(),
            ..Self::new(&name, &text)
        })
    }

    /// The same text, with its relative paths starting at `folder`.
    #[must_use]
    pub fn in_folder(self, folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            ..self
        }
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A path that the text names. A relative one starts at the file's folder.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.join(expand_home(path.as_ref()))
    }

    /// An entry of `plugins` in the text. A bare name that is no folder of plugins beside the file
    /// stays as it is, to be looked for in `plugin_path`.
    pub fn resolve_plugin(&self, entry: impl AsRef<Path>) -> PathBuf {
        let entry = entry.as_ref();
        let beside = self.resolve(entry);
        if is_bare_plugin_name(entry) && !has_plugins(&beside) {
            return entry.to_owned();
        }
        // The dot keeps a folder beside a file in the working folder from looking like a name.
        if beside == entry && is_bare_plugin_name(entry) {
            return Path::new(".").join(entry);
        }
        beside
    }

    /// `NAME:LINE` for a byte of the text.
    pub fn place(&self, offset: usize) -> String {
        let line = line_at(self.text.as_bytes(), offset);
        format!("{}:{line}", self.name)
    }

    /// An error at a byte of the text, or about all of it.
    pub fn error(
        &self,
        kind: ErrorKind,
        offset: Option<usize>,
        message: impl fmt::Display,
    ) -> Error {
        self.content_error(kind, offset, &message.to_string())
            .into()
    }

    /// The error of a configuration file that is not TOML.
    pub(crate) fn syntax_error(&self, source: toml::de::Error) -> Error {
        let offset = source.span().map(|span| span.start);
        let mut error = self.content_error(ErrorKind::Config, offset, source.message());
        error.source = Some(source);
        error.into()
    }

    fn content_error(&self, kind: ErrorKind, offset: Option<usize>, message: &str) -> ContentError {
        ContentError {
            kind,
            location: offset.map_or_else(|| self.name.clone(), |offset| self.place(offset)),
            message: message.trim().replace('\n', "; "),
            hint: offset.and_then(|offset| self.pasted_character_hint(offset)),
            source: None,
        }
    }

    /// A hint, if the rest of the line has a character that comes with pasting from a web page or
    /// a word processor.
    fn pasted_character_hint(&self, offset: usize) -> Option<&'static str> {
        // A parser may point just past the character that it could not take.
        let from_byte_before = self.text.get(offset.saturating_sub(1)..);
        let rest = from_byte_before.or(self.text.get(offset..))?;
        for character in rest.lines().next()?.chars() {
            if character == NO_BREAK_SPACE {
                return Some("; the line has a non-breaking space, where TOML needs a plain one");
            }
            if CURLY_QUOTES.contains(&character) {
                return Some("; the line has curly quotes, where TOML needs straight ones");
            }
        }
        None
    }
}

/// Decodes bytes by their byte order mark, or as UTF-8 if they have none. Nothing is guessed.
fn decode(bytes: Vec<u8>, name: &str) -> Result<String> {
    let has_mark = |marks: [&[u8]; 2]| marks.iter().any(|mark| bytes.starts_with(mark));
    if has_mark(UTF32_MARKS) {
        let name = name.to_owned();
        return Err(ReadError::Utf32 { name }.into());
    }

    let mut utf8 = Vec::with_capacity(bytes.len());
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes.as_slice())
        .read_to_end(&mut utf8)
        .map_err(|source| Error::io("decode", Path::new(name), source))?;
    let text = String::from_utf8(utf8).map_err(|error| ReadError::InvalidUtf8 {
        name: name.to_owned(),
        line: line_at(error.as_bytes(), error.utf8_error().valid_up_to()),
        source: error.utf8_error(),
    })?;

    // The decoder does not report broken UTF-16, but puts this character in its place.
    if has_mark(UTF16_MARKS)
        && let Some(offset) = text.find(char::REPLACEMENT_CHARACTER)
    {
        let name = name.to_owned();
        let line = line_at(text.as_bytes(), offset);
        return Err(ReadError::InvalidUtf16 { name, line }.into());
    }
    Ok(text)
}

/// The line, from 1, of the byte at `offset`. A line ends in `\n`, `\r\n` or `\r`.
fn line_at(text: &[u8], offset: usize) -> usize {
    let ends_a_line = |&index: &usize| match text[index] {
        b'\n' => true,
        b'\r' => text.get(index + 1) != Some(&b'\n'),
        _ => false,
    };
    1 + (0..offset.min(text.len())).filter(ends_a_line).count()
}

/// A file that cannot be taken as text.
#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error("`{name}` is larger than {MAX_FILE_MIB} MiB, the limit for such a file")]
    TooLarge { name: String },
    #[error("`{name}` is UTF-32; save it as UTF-8")]
    Utf32 { name: String },
    #[error("{name}:{line}: this line is not UTF-8; save the file as UTF-8")]
    InvalidUtf8 {
        name: String,
        line: usize,
        source: Utf8Error,
    },
    #[error("{name}:{line}: the file starts as UTF-16, but is damaged or cut off here")]
    InvalidUtf16 { name: String, line: usize },
    #[error(
        "{name}:{line}: it is not a text file, or is UTF-16 with no byte order mark; \
         save it as UTF-8"
    )]
    NulByte { name: String, line: usize },
}

impl ErrorDetail for ReadError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }
}

/// A mistake in what a file says.
#[derive(Debug, thiserror::Error)]
#[error("{location}: {message}{}", hint.unwrap_or_default())]
struct ContentError {
    kind: ErrorKind,
    /// The file's name, and the line if it is known.
    location: String,
    message: String,
    hint: Option<&'static str>,
    source: Option<toml::de::Error>,
}

impl ErrorDetail for ContentError {
    fn kind(&self) -> ErrorKind {
        self.kind
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn a_byte_order_mark_names_the_encoding() {
        let text = "x,Größe\n";
        let marked = format!("\u{feff}{text}");
        let spellings = [
            text.into(),
            marked.clone().into(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
        ];
        for bytes in spellings {
            assert_eq!(decode(bytes, "a").unwrap(), text);
        }
    }

    #[test]
    fn other_bytes_are_an_error_that_names_their_line() {
        let unmarked = utf16("a = 1\n", u16::to_le_bytes);
        let cases: [(&[u8], &str); 6] = [
            (b"a = 1\nb = '\xb5m'\n", ":2: this line is not UTF-8"),
            (b"a = 1\r\n\r# \xb5m", ":3: this line is not UTF-8"),
            (b"\xef\xbb\xbf\n\xb5", ":2: this line is not UTF-8"),
            (b"\xff\xfex\0\n\0y", ":2: the file starts as UTF-16"),
            (b"\xff\xfe\0\xd8x\0", ":1: the file starts as UTF-16"),
            (&unmarked, ":1: it is not a text file"),
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        for (bytes, expected) in cases {
            std::fs::write(&file, bytes).unwrap();
            let error = TextFile::read(file.path()).unwrap_err().to_string();
            assert!(error.contains(expected), "{bytes:?}: {error}");
        }
    }
}
