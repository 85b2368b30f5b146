//! Parses a workflow file's text.

use std::ops::Range;

use septum_config::TextFile;
use septum_core::{Error, ErrorDetail, Result};
use toml::de::{DeTable, DeValue};

use super::error::DefinitionError;
use crate::definition::{Definition, VERSION};

/// The backends that users try to name in a step.
const GPU_BACKENDS: [&str; 3] = ["cuda", "hip", "opencl"];

pub(super) fn parse(file: &TextFile) -> Result<Definition> {
    // The version comes first: a newer file may have keys that this version would call misspelt.
    check_version(file)?;

    toml::from_str(file.text()).map_err(|error| toml_error(file, error))
}

fn check_version(file: &TextFile) -> Result<()> {
    let table: toml::Table = file
        .text()
        .parse()
        .map_err(|error| toml_error(file, error))?;

    if let Some(version) = table.get("version").and_then(toml::Value::as_integer)
        && !(1..=VERSION.into()).contains(&version)
    {
        return Err(Error::from(DefinitionError::UnsupportedVersion {
            file: file.name().to_owned(),
            version,
        }));
    }
    Ok(())
}

fn toml_error(file: &TextFile, source: toml::de::Error) -> Error {
    let span = source.span();
    let error = match (DeTable::parse(file.text()), &span) {
        (Ok(root), Some(span)) if table_picks_backend_at(root.get_ref(), span) => {
            DefinitionError::PicksBackend { source }
        }
        _ => DefinitionError::Toml { source },
    };
    file.error(error.kind(), span.map(|span| span.start), error)
}

/// Whether `span` is that of a key `backend`, or of a GPU backend's name under such a key.
fn table_picks_backend_at(table: &DeTable<'_>, span: &Range<usize>) -> bool {
    table.iter().any(|(key, value)| {
        let is_gpu = matches!(value.get_ref().as_str(), Some(name) if GPU_BACKENDS.contains(&name));
        let is_at_span = key.span() == *span || (is_gpu && value.span() == *span);
        (key.get_ref() == "backend" && is_at_span) || value_picks_backend_at(value.get_ref(), span)
    })
}

fn value_picks_backend_at(value: &DeValue<'_>, span: &Range<usize>) -> bool {
    match value {
        DeValue::Table(table) => table_picks_backend_at(table, span),
        DeValue::Array(items) => items
            .iter()
            .any(|item| value_picks_backend_at(item.get_ref(), span)),
        _ => false,
    }
}
