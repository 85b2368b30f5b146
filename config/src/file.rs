//! The settings in a TOML file, each with its line.

use septum_core::text::TextFile;
use septum_core::{ErrorKind, Result};
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use crate::setting::Setting;

pub(crate) fn settings(file: &TextFile) -> Result<Vec<Setting>> {
    let refuse = |fault: toml::de::Error| {
        file.error(
            ErrorKind::Config,
            fault.span().map(|span| span.start),
            fault.message(),
        )
    };
    let (places, values) = (
        DeTable::parse(file.text()).map_err(refuse)?,
        file.text().parse().map_err(refuse)?,
    );
    let mut settings = Vec::new();
    collect(file, &[], places.get_ref(), &values, &mut settings).map(|()| settings)
}

/// `places` and `values` are the same table, once with the position of each key.
fn collect(
    file: &TextFile,
    above: &[String],
    places: &DeTable<'_>,
    values: &Table,
    found: &mut Vec<Setting>,
) -> Result<()> {
    for (key, place) in places {
        let Some(value) = values.get(key.get_ref().as_ref()) else {
            continue;
        };
        let path = [above, &[key.get_ref().to_string()]].concat();
        if let (DeValue::Table(places), Value::Table(values)) = (place.get_ref(), value)
            && !values.is_empty()
        {
            collect(file, &path, places, values, found)?;
        } else {
            let value = anchored(file, &path.join("."), value);
            found.push(Setting::new(path, value, &file.place(key.span().start))?);
        }
    }
    Ok(())
}

/// Makes relative paths start at the file's folder, so that a file means the same from any working folder.
fn anchored(file: &TextFile, key: &str, value: &Value) -> Value {
    let resolve = |path: &str| file.resolve(path).to_string_lossy().into_owned();
    let is_dotted = |text: &str| text.starts_with("./") || text.starts_with("../");
    let names_a_path = |command: &str| {
        shlex::Shlex::new(command)
            .next()
            .is_some_and(|word| word.contains('/') && !word.starts_with('/'))
    };
    match (key, value) {
        (_, Value::Array(items)) => items
            .iter()
            .map(|item| anchored(file, key, item))
            .collect::<Vec<_>>()
            .into(),
        ("plugins" | "rtc.bundles" | "rtc.cache.dir", Value::String(path)) if !path.is_empty() => {
            resolve(path).into()
        }
        // A bare name is for the system to find.
        ("backends.cuda.nvrtc", Value::String(path)) if path.contains('/') => resolve(path).into(),
        ("rtc.compiler", Value::String(command)) if names_a_path(command) => {
            let mut words = shlex::split(command).unwrap_or_default();
            words
                .iter_mut()
                .take(1)
                .for_each(|program| *program = resolve(program));
            let joined = shlex::try_join(words.iter().map(String::as_str))
                .ok()
                .filter(|joined| !joined.is_empty());
            joined.map_or_else(|| value.clone(), Value::from)
        }
        (_, Value::String(path)) if key.starts_with("backends.") && is_dotted(path) => {
            resolve(path).into()
        }
        _ => value.clone(),
    }
}
