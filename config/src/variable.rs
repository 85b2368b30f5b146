//! Which `SEPTUM_*` variables are settings. Module systems and build scripts use the prefix too.

use septum_core::Result;
use septum_core::options::Key;
use strsim::osa_distance;

use crate::error::ConfigError;
use crate::keys::{self, NESTING_HINT, VARIABLE_PREFIX};

/// Names the files to read when none is given.
pub(crate) const FILES_VARIABLE: &str = "SEPTUM_CONFIG";

/// Names up to this length are near a known one only within one edit, and longer ones within two.
/// Two edits turn a short word into an unrelated one: `device` into `service`.
const MAX_SHORT_NAME_LEN: usize = 6;

/// The key that a variable sets, with dots, or `None` if the variable is not meant as a setting.
pub(crate) fn key(variable: &str) -> Result<Option<String>> {
    let Some(name) = variable.strip_prefix(VARIABLE_PREFIX) else {
        return Ok(None);
    };
    if variable == FILES_VARIABLE {
        return Ok(None);
    }

    let name = name.to_lowercase();
    if is_surely_a_setting(&name) {
        return Ok(Some(name.replace("__", ".")));
    }
    check_not_misspelt(variable, &name)?;
    Ok(None)
}

/// Whether the name has the form of a key. If it is a wrong one, it is reported like any other.
fn is_surely_a_setting(name: &str) -> bool {
    let is_nested = name.contains("__");
    let is_top_level = keys::all().iter().any(|key| key.path[0] == name);
    let is_in_map = keys::maps().any(|map| name.starts_with(&format!("{}_", flat_name(map))));
    is_nested || is_top_level || is_in_map
}

/// Refuses a variable that sets nothing, but whose `name` is close to that of one which does.
fn check_not_misspelt(variable: &str, name: &str) -> Result<()> {
    if is_near(name, "config") {
        let error = ConfigError::UnknownVariable {
            variable: variable.to_owned(),
            suggestion: FILES_VARIABLE,
        };
        return Err(error.into());
    }

    let nearest = keys::leaves()
        .filter(|key| is_near_key(name, key))
        .min_by_key(|key| osa_distance(name, &flat_name(key)));
    if let Some(key) = nearest {
        let error = ConfigError::UnknownKey {
            origin: variable.to_owned(),
            key: name.to_owned(),
            hint: format!("{NESTING_HINT}; did you mean `{}`?", key.path.join(".")),
        };
        return Err(error.into());
    }
    Ok(())
}

/// The key with single underscores for its dots.
fn flat_name(key: &Key) -> String {
    key.path.join("_")
}

/// Whether `name` is the key with a typing error, or without its tables.
fn is_near_key(name: &str, key: &Key) -> bool {
    // One word is too little to go by: `SEPTUM_DIR` does not mean `rtc.cache.dir`.
    let has_several_words = name.contains('_');
    let lacks_tables = (1..key.path.len()).any(|first| key.path[first..].join("_") == name);
    is_near(name, &flat_name(key)) || (has_several_words && lacks_tables)
}

fn is_near(name: &str, known: &str) -> bool {
    let max_edits = if known.len() <= MAX_SHORT_NAME_LEN {
        1
    } else {
        2
    };
    osa_distance(name, known) <= max_edits
}
