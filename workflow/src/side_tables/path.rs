//! The path of a side table, which may depend on the input: `conditions/{run}.csv`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use septum_core::options::expand_home;
use septum_core::{ErrorDetail, ErrorKind, Result};
use septum_sdk::missing_column;

use crate::files::{FileType, Source};
use crate::only_value::{Distinct, distinct_values};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct TablePath {
    /// Where a relative path starts.
    folder: PathBuf,
    pieces: Vec<Piece>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Piece {
    Literal(OsString),
    /// `{dir}`
    InputFolder,
    /// `{stem}`
    InputStem,
    /// The one value that this column has in the input.
    Column(String),
}

/// What `{dir}` and `{stem}` stand for.
pub(crate) struct InputPlace<'a> {
    pub folder: &'a Path,
    pub stem: OsString,
}

impl<'a> InputPlace<'a> {
    pub fn of_file(path: &'a Path) -> Self {
        let folder = path.parent().filter(|own| !own.as_os_str().is_empty());
        Self {
            folder: folder.unwrap_or(Path::new(".")),
            stem: FileType::stem(path).to_owned(),
        }
    }
}

impl TablePath {
    /// Braces are placeholders, unless a file has them in its name.
    pub fn new(folder: &Path, written: &Path) -> Self {
        let written = expand_home(written);
        let pieces = match written.to_str() {
            Some(text) if !folder.join(text).exists() => parse(text),
            _ => vec![Piece::Literal(written.into())],
        };
        // The input's folder starts where the run does.
        let starts_at_input = pieces.first() == Some(&Piece::InputFolder);
        Self {
            folder: if starts_at_input {
                Path::new("")
            } else {
                folder
            }
            .to_owned(),
            pieces,
        }
    }

    /// The path, with its placeholders.
    pub fn as_written(&self) -> PathBuf {
        let mut text = OsString::new();
        for piece in &self.pieces {
            match piece {
                Piece::Literal(literal) => text.push(literal),
                Piece::InputFolder => text.push("{dir}"),
                Piece::InputStem => text.push("{stem}"),
                Piece::Column(name) => text.push(format!("{{{name}}}")),
            }
        }
        self.folder.join(text)
    }

    /// Whether it is the same for all inputs.
    pub fn is_fixed(&self) -> bool {
        let mut pieces = self.pieces.iter();
        pieces.all(|piece| matches!(piece, Piece::Literal(_)))
    }

    /// Whether it has the input's name, so that no other input will need the file.
    pub fn is_of_one_input(&self) -> bool {
        self.pieces.contains(&Piece::InputStem)
    }

    /// Whether it starts at the folder of the input, and not at that of its workflow.
    pub fn is_beside_input(&self) -> bool {
        self.pieces.first() == Some(&Piece::InputFolder)
    }

    /// The file for an input. There is none if that has no rows to take a column's value from.
    pub fn for_input(
        &self,
        place: Option<&InputPlace<'_>>,
        source: &Source,
    ) -> Result<Option<PathBuf>> {
        let mut text = OsString::new();
        for piece in &self.pieces {
            match piece {
                Piece::Literal(literal) => text.push(literal),
                Piece::InputFolder => text.push(place.ok_or(PathError::NoFile)?.folder),
                Piece::InputStem => text.push(&place.ok_or(PathError::NoFile)?.stem),
                Piece::Column(name) => match value_of(name, source)? {
                    Some(value) => text.push(value),
                    None => return Ok(None),
                },
            }
        }
        Ok(Some(self.folder.join(text)))
    }

    /// What fits the file of each input at `place`, whatever its columns hold.
    pub fn pattern(&self, place: Option<&InputPlace<'_>>) -> FilePattern {
        let escape = |text: &OsStr| glob::Pattern::escape(&text.to_string_lossy());
        let mut text = String::new();
        for piece in &self.pieces {
            match (piece, place) {
                (Piece::Literal(literal), _) => text += &escape(literal),
                (Piece::InputFolder, Some(place)) => text += &escape(place.folder.as_ref()),
                (Piece::InputStem, Some(place)) => text += &escape(&place.stem),
                // Two stars in a row would mean something else.
                _ => text += "?*",
            }
        }
        let folder = PathBuf::from(escape(self.folder.as_ref()));
        FilePattern(folder.join(text).to_string_lossy().into_owned())
    }
}

/// A path with wildcards.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct FilePattern(String);

impl FilePattern {
    /// The files that fit, in the order of their names.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> + use<> {
        glob::glob(&self.0).into_iter().flatten().flatten()
    }
}

fn parse(mut text: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    while let Some((before, rest)) = text.split_once('{')
        && let Some((name, after)) = rest.split_once('}')
    {
        if !before.is_empty() {
            pieces.push(Piece::Literal(before.into()));
        }
        pieces.push(match name.trim() {
            "dir" => Piece::InputFolder,
            "stem" => Piece::InputStem,
            column => Piece::Column(column.to_owned()),
        });
        text = after;
    }
    pieces.push(Piece::Literal(text.into()));
    pieces
}

/// The one value of a column, as a part of a file's name.
fn value_of(column: &str, source: &Source) -> Result<Option<String>> {
    let schema = source.schema();
    let position = schema.find(column)?;
    let position = position.ok_or_else(|| missing_column(column, schema.names()))?;

    let column = column.to_owned();
    match distinct_values(&source.stored_column(position)?)? {
        Distinct::NoRows => Ok(None),
        // An input's data must not lead to a file in some other folder.
        Distinct::One(value) if value.contains(['/', '\0']) || value.chars().all(|c| c == '.') => {
            Err(PathError::NotAName { column, value }.into())
        }
        Distinct::One(value) => Ok(Some(value)),
        Distinct::Several(values) => Err(PathError::SeveralValues { column, values }.into()),
    }
}

#[derive(Debug, thiserror::Error)]
enum PathError {
    #[error("the input is not a file, so the call must bind the table")]
    NoFile,
    #[error("column `{column}` is `{value}`, which cannot be a part of a file's name")]
    NotAName { column: String, value: String },
    #[error(
        "column `{column}` must have one value, but has `{}` and `{}`; split the input, or look up \
         one table with `at` and `valid`",
        values[0],
        values[1]
    )]
    SeveralValues { column: String, values: [String; 2] },
}

impl ErrorDetail for PathError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NoFile => ErrorKind::InvalidArgument,
            Self::NotAName { .. } | Self::SeveralValues { .. } => ErrorKind::InvalidInput,
        }
    }
}
