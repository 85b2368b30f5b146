//! The settings in a TOML file, each with its line.

use septum_core::Result;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use crate::keys::{self, BACKENDS};
use crate::setting::Setting;
use crate::text_file::TextFile;

pub(crate) fn settings(file: &TextFile) -> Result<Vec<Setting>> {
    // The file is parsed twice: a `DeTable` has the position of each key, and a `Table` has values
    // that can be merged.
    let spanned = DeTable::parse(file.text()).map_err(|error| file.syntax_error(error))?;
    let values: Table = file
        .text()
        .parse()
        .map_err(|error| file.syntax_error(error))?;

    let mut settings = Vec::new();
    collect(file, &[], spanned.get_ref(), &values, &mut settings)?;
    Ok(settings)
}

/// Adds the settings of the table at `table_path`, of which `spanned` and `values` are two forms.
fn collect(
    file: &TextFile,
    table_path: &[String],
    spanned: &DeTable<'_>,
    values: &Table,
    settings: &mut Vec<Setting>,
) -> Result<()> {
    for (key, spanned_value) in spanned {
        let name: &str = key.get_ref();
        let Some(value) = values.get(name) else {
            continue;
        };
        let mut path = table_path.to_vec();
        path.push(name.to_owned());

        // An empty table counts as a setting, so that its name is checked too.
        if let DeValue::Table(inner_spanned) = spanned_value.get_ref()
            && let Value::Table(inner_values) = value
            && !inner_values.is_empty()
        {
            collect(file, &path, inner_spanned, inner_values, settings)?;
        } else {
            let value = resolve_paths(file, &path, value);
            let origin = file.place(key.span().start);
            settings.push(Setting::new(path, value, &origin)?);
        }
    }
    Ok(())
}

/// Makes the relative paths in the value of `key` start at the file's folder, so that a file means
/// the same from any working folder.
fn resolve_paths(file: &TextFile, key: &[String], value: &Value) -> Value {
    match value {
        Value::Array(items) => {
            let resolved = items.iter().map(|item| resolve_paths(file, key, item));
            Value::Array(resolved.collect())
        }
        Value::String(command) if key == ["rtc", "compiler"] => {
            resolve_program(file, command).map_or_else(|| value.clone(), Value::from)
        }
        Value::String(entry) if key == ["plugins"] && !entry.is_empty() => {
            file.resolve_plugin(entry).to_string_lossy().as_ref().into()
        }
        Value::String(string) if is_path(key, string) => resolve(file, string).into(),
        _ => value.clone(),
    }
}

/// Whether `string`, as a value of `key`, is the path of a file or a folder.
fn is_path(key: &[String], string: &str) -> bool {
    match key {
        // A bare name is a library for the system to find.
        _ if key == [BACKENDS, "cuda", "nvrtc"] => string.contains('/'),
        // The types of a backend's keys are not known here, so a path must look like one.
        [table, _, ..] if table == BACKENDS => {
            string.starts_with("./") || string.starts_with("../")
        }
        _ => keys::takes_path(key) && !string.is_empty(),
    }
}

/// The command line with its program resolved, if that is a relative path and not a bare name.
fn resolve_program(file: &TextFile, command: &str) -> Option<String> {
    let mut words = shlex::split(command)?;
    let program = words.first_mut()?;
    if !program.contains('/') || program.starts_with('/') {
        return None;
    }
    *program = resolve(file, program);
    shlex::try_join(words.iter().map(String::as_str)).ok()
}

fn resolve(file: &TextFile, path: &str) -> String {
    file.resolve(path).to_string_lossy().into_owned()
}
