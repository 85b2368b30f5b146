//! A source and the files that it includes, as one text. What is hashed and embedded is therefore
//! what is compiled.
//!
//! The first file comes first. Each of the others follows a line `#pragma septum file "NAME"`. Names
//! are relative to the first file's folder, so the text does not depend on where that is.

use std::cell::OnceCell;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::preprocess::directive_lines;
use crate::{Error, limits};

const FILE_MARK: &str = "\n#pragma septum file \"";

/// The files in a text.
pub(crate) struct Files<'a> {
    text: &'a str,
    files: Vec<File<'a>>,
    /// The offset of each line break.
    line_ends: OnceCell<Vec<u32>>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct File<'a> {
    pub name: &'a str,
    pub text: &'a str,
    /// Its offset in the whole text.
    pub start: u32,
}

impl<'a> Files<'a> {
    pub fn new(main_name: &'a str, text: &'a str) -> Self {
        let mut files = Vec::new();
        let mut start = 0;
        for section in text.split(FILE_MARK) {
            let (name, content) = match section.split_once("\"\n") {
                Some(parts) if !files.is_empty() => parts,
                _ => (main_name, section),
            };
            files.push(File {
                name,
                text: content,
                start: (start + section.len() - content.len()) as u32,
            });
            start += section.len() + FILE_MARK.len();
        }
        Self {
            text,
            files,
            line_ends: OnceCell::new(),
        }
    }

    pub fn text(&self) -> &'a str {
        self.text
    }

    pub fn main(&self) -> File<'a> {
        self.files[0]
    }

    /// The file that `#include "name"` means in `parent`.
    pub fn included(&self, parent: &str, name: &str) -> Option<File<'a>> {
        let name = included_name(parent, name);
        self.files.iter().find(|file| file.name == name).copied()
    }

    pub fn containing(&self, offset: u32) -> Option<File<'a>> {
        let count = self.files.partition_point(|file| file.start <= offset);
        (offset as usize <= self.text.len()).then(|| self.files[count - 1])
    }

    /// How many lines of the whole text end before `offset`.
    pub fn line_index(&self, offset: u32) -> u32 {
        let line_ends = self.line_ends.get_or_init(|| {
            let breaks = self.text.match_indices('\n');
            breaks.map(|(at, _)| at as u32).collect()
        });
        line_ends.partition_point(|&end| end < offset) as u32
    }
}

/// The text of a file with all that it may include, and where those were read from.
pub(crate) struct Packed {
    pub text: String,
    pub paths: Vec<PathBuf>,
}

/// Reads a file, and each that it names in an `#include "…"`, whatever `#if` that is under. One that
/// does not exist is left to the preprocessor, which knows whether the line counts.
pub(crate) fn pack(path: &Path) -> Result<Packed, Error> {
    struct Pending {
        name: String,
        path: PathBuf,
    }

    let main_name = file_name(path);
    let mut packed = Packed {
        text: String::new(),
        paths: Vec::new(),
    };
    let mut queue = vec![Pending {
        name: main_name.clone(),
        path: path.to_owned(),
    }];
    let mut next = 0;
    while let Some(Pending { name, path }) = queue.get(next) {
        let unreadable = |cause: std::io::Error| {
            Error::new(&path.display().to_string(), None, cause.to_string())
        };
        let text = read(path).map_err(unreadable)?;
        packed.paths.push(path.canonicalize().map_err(unreadable)?);
        if next > 0 {
            packed.text += &format!("{FILE_MARK}{name}\"\n");
        }
        packed.text += &text;
        check_size(&main_name, &packed.text)?;

        let includes: Vec<Pending> = directive_lines(&text)
            .iter()
            .filter_map(|line| line.quoted_include())
            .map(|include| Pending {
                name: included_name(name, include),
                path: path.with_file_name(include),
            })
            .collect();
        for include in includes {
            if !queue.iter().any(|known| known.name == include.name) && include.path.exists() {
                queue.push(include);
            }
        }
        if queue.len() > limits::INCLUDED_FILES {
            let message = format!("it includes over {} files", limits::INCLUDED_FILES);
            return Err(Error::new(&main_name, None, message));
        }
        next += 1;
    }
    Ok(packed)
}

pub(crate) fn check_size(name: &str, text: &str) -> Result<(), Error> {
    if text.len() <= limits::SOURCE_BYTES {
        return Ok(());
    }
    let message = format!(
        "with its includes the source is over {} MiB",
        limits::SOURCE_BYTES >> 20
    );
    Err(Error::new(name, None, message))
}

/// `name` from the folder of `parent`, without `.` and `..` where it can be.
fn included_name(parent: &str, name: &str) -> String {
    let mut path = PathBuf::new();
    for component in Path::new(parent).with_file_name(name).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => drop(path.pop()),
            _ => path.push(component),
        }
    }
    path.to_string_lossy().into_owned()
}

pub(crate) fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str());
    name.to_string_lossy().into_owned()
}

/// The text with no byte order mark, and with `\n` for each kind of line break.
pub(crate) fn normalise(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}');
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Decodes a file by its byte order mark, or as UTF-8 if it has none.
///
/// Bytes that are not UTF-8 can stand in comments, where replacing them does no harm.
fn read(path: &Path) -> std::io::Result<String> {
    if !path.metadata()?.is_file() {
        return Err(std::io::Error::other("it is not a plain file"));
    }
    let mut bytes = Vec::new();
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .build(std::fs::File::open(path)?)
        .take(limits::SOURCE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.contains(&0) {
        return Err(std::io::Error::other(
            "it holds NUL bytes; save the source as UTF-8 text",
        ));
    }
    Ok(normalise(&String::from_utf8_lossy(&bytes)))
}
