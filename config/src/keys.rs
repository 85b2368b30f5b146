//! Which keys exist, and which one a misspelt key may mean. They all come from [`Options::keys`].

use std::sync::LazyLock;

use septum_core::Options;
use septum_core::lang::did_you_mean;
use septum_core::options::{Key, KeyKind};

/// The start of the name of every variable.
pub(crate) const VARIABLE_PREFIX: &str = "SEPTUM_";
/// What a message adds after a variable's unknown key.
pub(crate) const NESTING_HINT: &str = " (in a variable, `__` stands for a dot)";
/// The map that has a table for each backend, whose keys only that backend knows.
pub(crate) const BACKENDS: &str = "backends";

static KEYS: LazyLock<Vec<Key>> = LazyLock::new(Options::keys);

pub(crate) fn all() -> &'static [Key] {
    &KEYS
}

/// The tables whose keys may have any name.
pub(crate) fn maps() -> impl Iterator<Item = &'static Key> {
    all().iter().filter(|key| key.kind == KeyKind::Map)
}

/// The keys that take a value.
pub(crate) fn leaves() -> impl Iterator<Item = &'static Key> {
    all().iter().filter(|key| key.kind != KeyKind::Map)
}

/// Whether one of the two paths is the start of the other.
fn is_on_path(key: &Key, path: &[String]) -> bool {
    key.path
        .iter()
        .zip(path)
        .all(|(known, given)| known == given)
}

/// Whether `path` is a key, a table, or an entry of a map.
pub(crate) fn exists(path: &[String]) -> bool {
    let has_empty_name = path.iter().any(String::is_empty);
    let is_in_map = !has_empty_name && maps().any(|map| is_on_path(map, path));
    is_in_map || leaves().any(|key| key.path.len() >= path.len() && is_on_path(key, path))
}

/// Whether `path` is a table with keys of fixed names.
pub(crate) fn is_table(path: &[String]) -> bool {
    leaves().any(|key| key.path.len() > path.len() && is_on_path(key, path))
}

/// Whether the key at `path` takes a file's or a folder's path.
pub(crate) fn takes_path(path: &[String]) -> bool {
    all()
        .iter()
        .any(|key| key.kind == KeyKind::Path && key.path == path)
}

/// Makes one name of all that follows a map of values, since such names have dots of their own, as
/// the kernel's has in `rtc.launch.clue.density`.
pub(crate) fn join_map_entry(path: &mut Vec<String>) {
    for map in maps().filter(|map| map.path != [BACKENDS]) {
        if path.len() > map.path.len() && is_on_path(map, path) {
            let name = path.split_off(map.path.len()).join(".");
            path.push(name);
        }
    }
}

/// The end of a message about an unknown key, which names what may have been meant.
pub(crate) fn suggestion(path: &[String]) -> String {
    // The right key with `_` for a dot, or in the wrong table, is likelier than a typing error.
    let normalise = |flat: String| flat.replace('-', "_").to_lowercase();
    let letters = normalise(path.join("_"));
    let name = path.last().map(String::as_str);
    let likely = leaves()
        .find(|key| normalise(key.path.join("_")) == letters)
        .or_else(|| leaves().find(|key| key.path.last().copied() == name));

    match likely {
        Some(key) => format!("; did you mean `{}`?", key.path.join(".")),
        None => did_you_mean(&path.join("."), leaves().map(|key| key.path.join("."))),
    }
}
