//! Finds the side tables for an input: those that its call binds, those of the engine, or else the
//! files that their paths give for it.

mod path;
mod recent;

use std::path::Path;

use septum_core::lang::nearest;
use septum_core::{Error, ErrorDetail, ErrorKind, Result};
use septum_formats::TableFile;
use septum_sdk::{Column, Strings, Table, missing_column, with_type};

pub(crate) use self::path::{FilePattern, InputPlace, TablePath};
use self::recent::RecentFiles;
use crate::files::{ReadOptions, Source};
use crate::workflow::{ArgumentError, DeclaredTable};
use crate::{SideTable, Workflow};

/// Where a side table comes from, unless a call binds it.
#[derive(Clone)]
pub(crate) enum TableOrigin {
    Bound(SideTable),
    Files(TablePath),
}

pub(crate) struct SideTables {
    workflow: Workflow,
    /// One for each that the workflow declares.
    entries: Vec<Entry>,
    read_options: ReadOptions,
    /// What stands for an optional table that is left out.
    absent: SideTable,
}

struct Entry {
    origin: Option<TableOrigin>,
    recent: RecentFiles,
}

/// What is known of an input when its side tables are chosen.
#[derive(Clone, Copy)]
pub(crate) struct InputFacts<'a> {
    /// An input in memory has none.
    pub place: Option<&'a InputPlace<'a>>,
    pub source: &'a Source,
}

impl SideTables {
    /// `given` takes the place of the workflow's own paths. Of two with one name, the later counts.
    pub fn new(
        workflow: &Workflow,
        given: &[(String, TableOrigin)],
        read_options: ReadOptions,
    ) -> Result<Self> {
        let mut entries = Vec::new();
        for table in workflow.declared_tables() {
            entries.push(Entry {
                origin: table.path.clone().map(TableOrigin::Files),
                recent: RecentFiles::default(),
            });
        }
        for (name, origin) in given {
            entries[workflow.side_table_index(name)?].origin = Some(origin.clone());
        }
        Ok(Self {
            workflow: workflow.clone(),
            entries,
            read_options,
            absent: SideTable::lasting(Table::new().into()),
        })
    }

    /// A table for each that the workflow declares, in its order. Those of `bound` come first.
    pub fn for_input(
        &self,
        bound: &[(String, SideTable)],
        input: InputFacts<'_>,
    ) -> Result<Vec<SideTable>> {
        for (name, _) in bound {
            self.workflow.side_table_index(name)?;
        }

        let mut tables = Vec::with_capacity(self.entries.len());
        for (declared, entry) in self.workflow.declared_tables().iter().zip(&self.entries) {
            let name = &declared.name;
            let own = bound.iter().rfind(|(own_name, _)| own_name == name);
            let table = match (own, &entry.origin) {
                (Some((_, table)), _) | (None, Some(TableOrigin::Bound(table))) => table.clone(),
                (None, Some(TableOrigin::Files(path))) => {
                    let in_table = |error: Error| {
                        let path = path.as_written();
                        error.context(format_args!("table `{name}` ({})", path.display()))
                    };
                    self.file_for(path, &entry.recent, input)
                        .map_err(in_table)?
                }
                (None, None) if declared.is_optional => {
                    tables.push(self.absent.clone());
                    continue;
                }
                (None, None) => {
                    return Err(Error::from(ArgumentError::MissingSideTable {
                        workflow: self.workflow.name().to_owned(),
                        name: name.clone(),
                        help: declared.help.clone(),
                    }));
                }
            };
            fit_to_declaration(&table, declared)
                .map_err(|error| error.context(format_args!("table `{name}`")))?;
            tables.push(table);
        }
        Ok(tables)
    }

    fn file_for(
        &self,
        table_path: &TablePath,
        recent: &RecentFiles,
        input: InputFacts<'_>,
    ) -> Result<SideTable> {
        let Some(path) = table_path.for_input(input.place, input.source)? else {
            // An input with no rows needs no constants, but its plan needs their columns.
            let any_file = table_path.pattern(input.place).files().next();
            let any = self.open(&any_file.ok_or(NoFileFits)?)?;
            return Ok(SideTable::new(without_rows(&any)?));
        };

        if table_path.is_of_one_input() {
            Ok(SideTable::new(self.open(&path)?))
        } else if table_path.is_fixed() {
            recent.get(&path, || Ok(SideTable::lasting(self.open(&path)?)))
        } else {
            recent.get(&path, || Ok(SideTable::new(self.open(&path)?)))
        }
    }

    fn open(&self, path: &Path) -> Result<Source> {
        Ok(TableFile::open_with_digest(path, &self.read_options)?.into())
    }

    /// Drops the files that only earlier inputs have needed, and returns whether there were any.
    pub fn drop_older_files(&self) -> bool {
        let mut has_dropped = false;
        for entry in &self.entries {
            has_dropped |= entry.recent.drop_older();
        }
        has_dropped
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{source}; a side table needs a header, which is a first line that names its columns")]
struct NoHeader {
    source: Error,
}

impl ErrorDetail for NoHeader {
    fn kind(&self) -> ErrorKind {
        self.source.kind()
    }
}

/// The error for a column `name` that is not among those `found` in a side table.
pub(crate) fn missing_side_column<'a>(name: &str, found: impl Iterator<Item = &'a str>) -> Error {
    let found: Vec<&str> = found.collect();
    let error = missing_column(name, found.iter().copied());
    let mut words = found.iter().flat_map(|name| name.split_whitespace());
    if !found.is_empty() && words.all(|word| word.parse::<f64>().is_ok()) {
        return NoHeader { source: error }.into();
    }
    error
}

/// Checks that `table` has the columns that the workflow declares, and counts its rows if they give
/// a parameter.
fn fit_to_declaration(table: &SideTable, declared: &DeclaredTable) -> Result<()> {
    let schema = table.source().schema();
    let mut required = declared.required_columns.iter();
    if let Some(name) = required.find(|name| !schema.contains(name)) {
        return Err(missing_side_column(name, schema.names()));
    }
    for expected in &declared.optional_columns {
        if !schema.contains(expected)
            && let Some(found) = misspelling(expected, schema.names(), declared)
        {
            let error = MisspeltColumn {
                expected: expected.clone(),
                found: found.to_owned(),
            };
            return Err(error.into());
        }
    }
    if declared.is_counted {
        table.count_rows()?;
    }
    Ok(())
}

/// The one of `names` that is not declared, and looks as if it were meant to be `expected`.
fn misspelling<'n>(
    expected: &str,
    names: impl Iterator<Item = &'n str>,
    declared: &DeclaredTable,
) -> Option<&'n str> {
    let is_declared = |name: &str| {
        let mut known = declared
            .required_columns
            .iter()
            .chain(&declared.optional_columns);
        known.any(|known| known.eq_ignore_ascii_case(name))
    };
    let others: Vec<&str> = names.filter(|name| !is_declared(name)).collect();

    let has_it_as_a_word = |name: &&str| {
        let mut words = name.split(|c: char| !c.is_alphanumeric());
        words.any(|word| word.eq_ignore_ascii_case(expected))
    };
    let longer_name = others.iter().copied().find(has_it_as_a_word);
    longer_name.or_else(|| nearest(expected, others.into_iter()))
}

fn without_rows(source: &Source) -> Result<Table> {
    let mut table = Table::with_rows(0);
    for (name, ty) in source.schema().columns() {
        let column = match ty {
            Some(ty) => with_type!(ty, T => Column::from(Vec::<T>::new())),
            None => Strings::default().into(),
        };
        table.push(name, column)?;
    }
    Ok(table)
}

#[derive(Debug, thiserror::Error)]
#[error("the column `{found}` would be ignored; name it `{expected}` to use it, or else remove it")]
struct MisspeltColumn {
    expected: String,
    found: String,
}

impl ErrorDetail for MisspeltColumn {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }
}

#[derive(Debug, thiserror::Error)]
#[error("no file has such a name")]
struct NoFileFits;

impl ErrorDetail for NoFileFits {
    fn kind(&self) -> ErrorKind {
        ErrorKind::NotFound
    }
}
