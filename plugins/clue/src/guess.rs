//! Picks columns by their conventional names, where no parameter names them.

use septum_sdk::{Result, Setup};

use crate::error::InputError;
use crate::{MAX_DIMS, names};

/// `x0`, `x1`, … or else `x`, `y`, `z`, as far as they exist.
pub(crate) fn coordinates(setup: &mut Setup<'_>) -> Result<Vec<String>> {
    let candidates = match (setup.has_column("x0"), setup.has_column("x")) {
        // One more than the limit, to notice an input that has too many.
        (true, false) => (0..=MAX_DIMS).map(|dim| format!("x{dim}")).collect(),
        (false, true) => ["x", "y", "z"].map(String::from).to_vec(),
        (true, true) => return Err(InputError::AmbiguousCoordinates.into()),
        (false, false) => {
            return Err(setup.missing_column(
                "there is no column `x0` or `x`; name the coordinates with the parameter `coords`",
            ));
        }
    };
    let chosen = leading_columns(setup, candidates)?;
    if chosen.len() > MAX_DIMS {
        return Err(InputError::TooManyCoordinates.into());
    }

    setup.guess("coords", &chosen, |name| {
        names::is_like_coordinate(name, chosen.len())
    })?;
    Ok(chosen)
}

/// `weight`, if it exists and is not `taken` for something else.
pub(crate) fn weight(setup: &mut Setup<'_>, taken: &[String]) -> Result<Option<String>> {
    let mut chosen = free_columns(setup, &["weight"], taken);
    setup.guess("weight", &chosen, |name| {
        names::is_like_weight(name, chosen.len())
    })?;
    Ok(chosen.pop())
}

/// `batch`, or else `event` and `layer`, if they exist and are not `taken` for something else.
pub(crate) fn batch(setup: &mut Setup<'_>, taken: &[String]) -> Result<Vec<String>> {
    let mut chosen = free_columns(setup, &["batch"], taken);
    if chosen.is_empty() {
        chosen = free_columns(setup, &["event", "layer"], taken);
    }
    setup.guess("batch", &chosen, |name| {
        names::is_like_batch(name, chosen.len())
    })?;
    Ok(chosen)
}

/// The `names` before the first that is not a column. It is an error if a later one is.
fn leading_columns(setup: &Setup<'_>, mut names: Vec<String>) -> Result<Vec<String>, InputError> {
    let Some(first_missing) = names.iter().position(|name| !setup.has_column(name)) else {
        return Ok(names);
    };
    let rest = names.split_off(first_missing);
    if let Some(present) = rest.iter().find(|name| setup.has_column(name)) {
        return Err(InputError::CoordinateGap {
            present: present.clone(),
            missing: rest[0].clone(),
        });
    }
    Ok(names)
}

/// Those of `names` that are columns, and are not `taken`.
fn free_columns(setup: &Setup<'_>, names: &[&str], taken: &[String]) -> Vec<String> {
    let is_taken = |name: &str| taken.iter().any(|other| other.eq_ignore_ascii_case(name));
    names
        .iter()
        .filter(|name| setup.has_column(name) && !is_taken(name))
        .map(|&name| name.to_owned())
        .collect()
}
