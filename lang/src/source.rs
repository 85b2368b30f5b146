//! A kernel source, read and ready to translate.

use std::path::{Path, PathBuf};

use crate::include::{Expansion, file_name};
use crate::lexer::count_lines;
use crate::signature::{self, Declarations};
use crate::{Descriptor, Error, Scalar, Target, entry};

/// The last column that a compiler's message keeps on a signature's line.
const MAX_COLUMN: usize = 1000;

/// One source file with its includes expanded and its signatures parsed.
#[derive(Debug, Clone)]
pub struct Source {
    name: String,
    text: String,
    files: Vec<PathBuf>,
    declarations: Declarations,
}

/// How to translate a [`Source`].
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Translation<'a> {
    /// The kind of compiler.
    pub target: Target,
    /// What [`entry_symbol`](crate::entry_symbol) names the entry points with.
    pub prefix: &'a str,
    /// The `CONSTANT` parameters to fold in. The others stay arguments.
    pub constants: &'a [(String, Scalar)],
    /// The indices of the kernels that need entry points, if not all do.
    pub kernels: Option<&'a [usize]>,
}

impl<'a> Translation<'a> {
    /// Every kernel, with no constant folded in.
    pub fn new(target: Target, prefix: &'a str) -> Self {
        Self {
            target,
            prefix,
            constants: &[],
            kernels: None,
        }
    }
}

impl Source {
    /// Reads a file, and the files that it includes with `#include "…"`.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::parse(file_name(path.as_ref()), Expansion::of_file(path.as_ref())?)
    }

    /// Reads a text that includes no files of its own. Errors call it `name`.
    pub fn from_text(name: &str, text: &str) -> Result<Self, Error> {
        Self::parse(name.to_owned(), Expansion::of_text(name, text)?)
    }

    fn parse(name: String, expansion: Expansion) -> Result<Self, Error> {
        let declarations = signature::parse(&name, &expansion.text)?;
        Ok(Self {
            name,
            text: expansion.text,
            files: expansion.files,
            declarations,
        })
    }

    /// The file's name, without its folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The whole source as one text, which [`Source::from_text`] reads back.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The files that were read.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The kernels, in the order of the source.
    pub fn kernels(&self) -> &[Descriptor] {
        &self.declarations.kernels
    }

    /// Whether the file's name says that it is C++, which runs on the CPU device and CUDA only.
    pub fn is_cpp(&self) -> bool {
        is_cpp(&self.name)
    }

    /// The text to hand to a compiler.
    pub fn translate(&self, translation: &Translation<'_>) -> String {
        let Declarations {
            kernels,
            kernel_ranges,
            structs,
        } = &self.declarations;
        let mut replacements: Vec<_> = (kernel_ranges.iter().zip(kernels).enumerate())
            .map(|(index, ((range, line), kernel))| {
                // What follows the brace keeps its line and its column.
                let column = self.text[..range.end]
                    .bytes()
                    .rev()
                    .take(MAX_COLUMN)
                    .take_while(|&byte| byte != b'\n')
                    .count();
                (
                    range,
                    format!(
                        "{}\n{line}\n{:column$}",
                        entry::kernel(kernel, index, translation),
                        ""
                    ),
                )
            })
            .chain(structs.iter().map(|(ty, range)| {
                // Later lines keep their numbers.
                (
                    range,
                    entry::structure(ty)
                        + &"\n".repeat(count_lines(&self.text[range.clone()]) as usize),
                )
            }))
            .collect();
        replacements.sort_by_key(|(range, _)| range.start);

        let mut text = entry::prelude(translation.target);
        let mut copied = 0;
        for (range, code) in replacements {
            text += &self.text[copied..range.start];
            text += &code;
            copied = range.end;
        }
        text + &self.text[copied..]
    }
}

pub(crate) fn is_cpp(name: &str) -> bool {
    [".cpp", ".cc", ".cxx"]
        .iter()
        .any(|ending| name.ends_with(ending))
}
