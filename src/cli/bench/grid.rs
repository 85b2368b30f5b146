//! Expands a TOML table whose lists are axes into all combinations of their values.

use septum_core::{Result, bail};
use toml::{Table, Value};

use crate::cli::global::Override;
use crate::cli::timing::Setting;

/// The most cells that a matrix may have.
pub(super) const MAX_CELLS: usize = 10_000;

/// A dotted key, and the values to try for it.
struct Axis {
    key: String,
    values: Vec<Value>,
}

/// One value from each axis.
#[derive(Clone, Default)]
pub(super) struct Combination {
    pub settings: Vec<Setting>,
}

impl Combination {
    /// Each setting as `KEY=VALUE`.
    pub fn assignments(&self) -> Vec<String> {
        self.settings.iter().map(Setting::assignment).collect()
    }

    /// The assignments that tell this combination from the others: those that not `all` share.
    pub fn distinct_assignments(&self, all: &[Self]) -> Vec<String> {
        self.settings
            .iter()
            .filter(|setting| all.iter().any(|other| !other.settings.contains(setting)))
            .map(Setting::assignment)
            .collect()
    }
}

/// All combinations of the table's values, with the last axis changing fastest.
///
/// A key that is among `overrides` has only the value that it has there.
pub(super) fn combinations(table: &Table, overrides: &[Override<'_>]) -> Result<Vec<Combination>> {
    let mut combinations = vec![Combination::default()];
    for mut axis in axes("", table) {
        if let Some(flag) = overrides.iter().rfind(|flag| flag.key == axis.key) {
            // What is not a TOML value is a string without its quotes.
            let value = flag.value.parse().unwrap_or_else(|_| flag.value.into());
            axis.values = vec![value];
        }
        if axis.values.is_empty() || combinations.len() * axis.values.len() > MAX_CELLS {
            bail!(
                InvalidInput,
                "with the {} values of `{}` a matrix does not have 1 to {MAX_CELLS} cells",
                axis.values.len(),
                axis.key
            );
        }
        combinations = product(&combinations, &axis);
    }
    Ok(combinations)
}

/// An axis for each key of `table` and of the tables in it. A single value is an axis of one.
fn axes(prefix: &str, table: &Table) -> Vec<Axis> {
    let mut found = Vec::new();
    for (name, value) in table {
        let key = format!("{prefix}{name}");
        let values = match value {
            Value::Table(inner) => {
                found.extend(axes(&format!("{key}."), inner));
                continue;
            }
            Value::Array(values) => values.clone(),
            value => vec![value.clone()],
        };
        found.push(Axis { key, values });
    }
    found
}

/// Each of `combinations`, extended by each value of `axis`.
fn product(combinations: &[Combination], axis: &Axis) -> Vec<Combination> {
    let mut product = Vec::new();
    for combination in combinations {
        for value in &axis.values {
            let mut extended = combination.clone();
            extended
                .settings
                .push(Setting::new(&axis.key, value.clone()));
            product.push(extended);
        }
    }
    product
}
