//! Expands `#include "…"` in place, so that one text is the whole source: what is hashed is what is compiled.
//!
//! `#line` directives keep the author's files and lines. They hold names relative to the first file's folder, so
//! the text does not depend on where that folder is.

use std::fmt::Write;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::lexer::Lexer;

const MAX_DEPTH: usize = 64;
const MAX_INCLUDES: usize = 4096;
const MAX_BYTES: usize = 16 << 20;
/// Only the compiler knows whether an include is in a branch that counts.
const NO_SYSTEM_HEADERS: &str = "#error \"a portable kernel has no system headers; septum.h has sqrt_f32, exp_f32, abs_f32, \
                                 u32 and the like, and code for one target goes under #if defined(SEPTUM_CPU)\"";

/// A source with its includes expanded.
pub(crate) struct Expansion {
    pub text: String,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
    /// Where includes are looked for. A source given as text has no such place.
    folder: Option<PathBuf>,
    open: Vec<PathBuf>,
    /// Files that said `#pragma once`.
    once: Vec<PathBuf>,
    includes: usize,
    /// For each open `#if`, whether it asks about the target.
    conditions: Vec<bool>,
}

impl Expansion {
    pub fn of_text(name: &str, text: &str) -> Result<Self, Error> {
        let mut expansion = Self::new(None);
        // A text that is expanded already comes out the same, so a crate's copy of a source equals the file.
        let mark = format!("#line 1 \"{}\"\n", escape(name));
        expansion.append(
            name,
            text.strip_prefix(&mark)
                .and_then(|rest| rest.strip_suffix('\n'))
                .unwrap_or(text),
        )?;
        Ok(expansion)
    }

    pub fn of_file(path: &Path) -> Result<Self, Error> {
        let mut expansion = Self::new(Some(path.parent().unwrap_or(Path::new("")).to_owned()));
        let unreadable = |cause: std::io::Error| {
            Error::new(&path.display().to_string(), None, cause.to_string())
        };
        let text = read(path).map_err(unreadable)?;
        expansion.append_file(
            &file_name(path),
            path.canonicalize().map_err(unreadable)?,
            &text,
        )?;
        Ok(expansion)
    }

    fn new(folder: Option<PathBuf>) -> Self {
        Self {
            text: String::new(),
            files: Vec::new(),
            folder,
            open: Vec::new(),
            once: Vec::new(),
            includes: 0,
            conditions: Vec::new(),
        }
    }

    fn append_file(&mut self, name: &str, path: PathBuf, text: &str) -> Result<(), Error> {
        if !self.files.contains(&path) {
            self.files.push(path.clone());
        }
        self.open.push(path);
        self.append(name, text)?;
        self.open.pop();
        Ok(())
    }

    fn append(&mut self, name: &str, text: &str) -> Result<(), Error> {
        let text = text
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        self.mark_line(name, 1);
        let (mut copied, mut has_included) = (0, false);
        for token in Lexer::new(&text) {
            let Some((directive, rest)) = token.directive() else {
                continue;
            };
            let quoted = rest
                .strip_prefix('"')
                .and_then(|rest| rest.split_once('"'))
                .map(|(file, _)| file);
            self.text.push_str(&text[copied..token.start]);
            copied = token.range().end;
            match directive {
                "if" | "ifdef" | "ifndef" => self.conditions.push(rest.contains("SEPTUM_")),
                "elif" => self
                    .conditions
                    .last_mut()
                    .into_iter()
                    .for_each(|asks| *asks |= rest.contains("SEPTUM_")),
                "endif" => drop(self.conditions.pop()),
                _ => {}
            }
            match (directive, quoted) {
                ("include", _) if quoted == Some("septum.h") || rest.starts_with("<septum.h>") => {}
                ("include", Some(file)) => {
                    self.text.push('\n');
                    self.include(name, token.line, file)?;
                    has_included = true;
                }
                ("include", None) if !self.conditions.contains(&true) => {
                    self.text.push_str(NO_SYSTEM_HEADERS)
                }
                ("pragma", _) if rest.starts_with("once") => {
                    self.once.extend(self.open.last().cloned())
                }
                // The compiler ignores a `#line` in a branch that it leaves out, so say it again after the branch.
                ("else" | "elif" | "endif", _) if has_included => self.text.push_str(token.text),
                _ => {
                    copied = token.start;
                    continue;
                }
            }
            self.mark_line(name, token.last_line() + 1);
            copied += usize::from(copied < text.len());
        }
        self.text.push_str(&text[copied..]);
        self.text.push('\n');
        if self.text.len() > MAX_BYTES {
            return Err(Error::new(
                name,
                None,
                format!(
                    "with its includes the source is over {} MiB",
                    MAX_BYTES >> 20
                ),
            ));
        }
        Ok(())
    }

    fn include(&mut self, parent: &str, line: u32, file: &str) -> Result<(), Error> {
        let error = |message: String| Error::new(parent, Some(line), message);
        self.includes += 1;
        if self.open.len() >= MAX_DEPTH || self.includes > MAX_INCLUDES {
            return Err(error(format!(
                "includes may be {MAX_DEPTH} deep and {MAX_INCLUDES} in all"
            )));
        }
        let name = Path::new(parent).with_file_name(file);
        let Some(path) = self
            .folder
            .as_ref()
            .and_then(|folder| folder.join(&name).canonicalize().ok())
        else {
            // Only the compiler knows whether this line is in a branch that counts.
            self.mark_line(parent, line);
            let _ = writeln!(
                self.text,
                "#error \"cannot find the included file {}\"",
                escape(file)
            );
            return Ok(());
        };
        if self.open.contains(&path) || self.once.contains(&path) {
            return Ok(());
        }
        let text = read(&path).map_err(|cause| error(format!("cannot read `{file}`: {cause}")))?;
        self.append_file(&name.to_string_lossy(), path, &text)
    }

    fn mark_line(&mut self, name: &str, line: u32) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        let _ = writeln!(self.text, "#line {line} \"{}\"", escape(name));
    }
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or(path.as_os_str())
        .to_string_lossy()
        .into_owned()
}

/// Makes a file's name safe inside a C string. `?` could start a trigraph.
pub(crate) fn escape(name: &str) -> String {
    name.chars()
        .map(|c| {
            if c.is_control() || matches!(c, '"' | '\\' | '?') {
                '_'
            } else {
                c
            }
        })
        .collect()
}

/// Bytes that are not UTF-8 can stand in comments, where replacing them does no harm.
fn read(path: &Path) -> std::io::Result<String> {
    if !path.metadata()?.is_file() {
        return Err(std::io::Error::other("it is not a plain file"));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)?
        .take(MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.contains(&0) {
        return Err(std::io::Error::other(
            "it holds NUL bytes; save the source as UTF-8 text",
        ));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
