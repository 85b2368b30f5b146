//! Text as editors and spreadsheets save it: in any usual encoding, with any line ends.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::{Error, ErrorKind, Result, bail};

/// The largest configuration, workflow or matrix file.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// The encoding that a byte order mark names, or that the zero bytes of plain letters give away.
fn marked_encoding(bytes: &[u8]) -> Option<(&'static Encoding, usize)> {
    Encoding::for_bom(bytes).or(match bytes {
        [1..=127, 0, 1..=127, 0, ..] => Some((UTF_16LE, 0)),
        [0, 1..=127, 0, 1..=127, ..] => Some((UTF_16BE, 0)),
        _ => None,
    })
}

/// Decodes UTF-8 or UTF-16, with or without a byte order mark. Other bytes are taken as Windows-1252, with a warning.
pub fn decode(mut bytes: Vec<u8>, name: &str) -> Result<String> {
    if bytes.starts_with(b"\xff\xfe\0\0") || bytes.starts_with(b"\0\0\xfe\xff") {
        bail!(InvalidInput, "`{name}` is UTF-32; save it as UTF-8");
    }
    let (encoding, mark_len) = marked_encoding(&bytes).unwrap_or((UTF_8, 0));
    bytes.drain(..mark_len);
    if encoding != UTF_8 {
        return match encoding.decode_without_bom_handling_and_without_replacement(&bytes) {
            Some(text) => Ok(text.into_owned()),
            None => bail!(
                InvalidInput,
                "`{name}` starts as {}, but is damaged or cut off",
                encoding.name()
            ),
        };
    }
    Ok(String::from_utf8(bytes).unwrap_or_else(|not_utf8| {
        let text = WINDOWS_1252
            .decode_without_bom_handling(not_utf8.as_bytes())
            .0
            .into_owned();
        if !text.contains('\0') {
            tracing::warn!("`{name}` is not UTF-8, and is read as Windows-1252");
        }
        text
    }))
}

/// A small text that someone wrote, and where it is from. Its lines end in `\n`.
#[derive(Debug, Clone)]
pub struct TextFile {
    name: String,
    folder: PathBuf,
    text: String,
}

impl TextFile {
    /// A text that is not in a file. Messages call it `name`.
    pub fn new(name: &str, text: &str) -> Self {
        Self {
            name: name.to_owned(),
            folder: PathBuf::new(),
            text: text.replace("\r\n", "\n").replace('\r', "\n"),
        }
    }

    /// Reads a file of up to 16 MiB, as [`decode`] does.
    pub fn read(path: &Path) -> Result<Self> {
        let (name, mut bytes) = (path.display().to_string(), Vec::new());
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::io("read", path, cause))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            bail!(
                InvalidInput,
                "`{name}` is larger than {} MiB, the limit for such a file",
                MAX_FILE_BYTES >> 20
            );
        }
        let text = decode(bytes, &name)?;
        if text.contains('\0') {
            bail!(InvalidInput, "`{name}` is not a text file");
        }
        Ok(Self {
            folder: path.parent().unwrap_or(path).to_owned(),
            ..Self::new(&name, &text)
        })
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

    /// `NAME:LINE` for a byte of the text.
    pub fn place(&self, offset: usize) -> String {
        let line = self
            .text
            .bytes()
            .take(offset)
            .filter(|&byte| byte == b'\n')
            .count()
            + 1;
        format!("{}:{line}", self.name)
    }

    /// An error at a byte of the text, or about all of it.
    pub fn error(
        &self,
        kind: ErrorKind,
        offset: Option<usize>,
        message: impl fmt::Display,
    ) -> Error {
        let place = offset.map_or_else(|| self.name.clone(), |offset| self.place(offset));
        let after = offset.and_then(|offset| {
            self.text
                .get(offset.saturating_sub(1)..)
                .or(self.text.get(offset..))
        });
        let pasted = after.and_then(|after| {
            after
                .lines()
                .next()?
                .chars()
                .find(|c| "\u{a0}\u{201c}\u{201d}\u{2018}\u{2019}".contains(*c))
        });
        let hint = match pasted {
            Some('\u{a0}') => "; the line has a non-breaking space, where TOML needs a plain one",
            Some(_) => "; the line has curly quotes, where TOML needs straight ones",
            None => "",
        };
        Error::new(
            kind,
            format!(
                "{place}: {}{hint}",
                message.to_string().trim().replace('\n', "; ")
            ),
        )
    }
}

/// The path with a leading `~` replaced by the home folder, if there is one.
pub fn expand_home(path: &Path) -> PathBuf {
    match (
        path.strip_prefix("~"),
        std::env::home_dir().filter(|home| home.is_absolute()),
    ) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_encodings_give_the_same_text() {
        let text = "x,Größe\n";
        let utf16 = |mark: &str, bytes: fn(u16) -> [u8; 2]| {
            format!("{mark}{text}")
                .encode_utf16()
                .flat_map(bytes)
                .collect::<Vec<_>>()
        };
        let spellings = [
            text.into(),
            format!("\u{feff}{text}").into(),
            b"x,Gr\xf6\xdfe\n".to_vec(),
            utf16("\u{feff}", u16::to_le_bytes),
            utf16("\u{feff}", u16::to_be_bytes),
            utf16("", u16::to_le_bytes),
            utf16("", u16::to_be_bytes),
        ];
        for bytes in spellings {
            assert_eq!(decode(bytes, "a").unwrap(), text);
        }
        assert!(
            decode(b"\xff\xfex\0y".to_vec(), "a")
                .unwrap_err()
                .to_string()
                .contains("cut off")
        );
    }
}
