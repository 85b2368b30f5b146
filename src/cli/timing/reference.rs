//! The outputs that every trial of a job must give: those of the first.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use septum_core::Result;
use septum_sdk::Table;
use septum_workflow::Outputs;

use crate::cli::compare::{Difference, first_difference};

pub(in crate::cli) struct Reference {
    /// The tables for each input, in memory that counts towards no device's peak.
    by_input: HashMap<usize, Vec<Table>>,
    /// How far floats may differ, as a fraction of the larger.
    tolerance: f64,
}

impl Reference {
    pub fn new(tolerance: f64) -> Self {
        Self {
            by_input: HashMap::new(),
            tolerance,
        }
    }

    /// Describes the first value in which `outputs` differ from the first ones of that input.
    pub(super) fn check(&mut self, input: usize, outputs: &Outputs) -> Result<Option<String>> {
        match self.by_input.entry(input) {
            Entry::Occupied(known) => describe_difference(known.get(), outputs, self.tolerance),
            Entry::Vacant(place) => {
                let copies = outputs.tables().map(|(_, table)| table.copy_to_heap());
                place.insert(copies.collect::<Result<_>>()?);
                Ok(None)
            }
        }
    }
}

fn describe_difference(
    reference: &[Table],
    outputs: &Outputs,
    tolerance: f64,
) -> Result<Option<String>> {
    for (expected, (table, actual)) in reference.iter().zip(outputs.tables()) {
        let expected_names = expected.columns().map(|(name, _)| name);
        if !expected_names.eq(actual.columns().map(|(name, _)| name)) {
            return Ok(Some(format!(
                "`{table}` has other columns than in the first cell"
            )));
        }
        for ((column, expected), (_, actual)) in expected.columns().zip(actual.columns()) {
            if let Some(difference) = first_difference(expected, actual, tolerance)? {
                let Difference {
                    row,
                    expected,
                    actual,
                } = difference;
                return Ok(Some(format!(
                    "`{table}.{column}[{row}]` is {actual}, and {expected} in the first cell"
                )));
            }
        }
    }
    Ok(None)
}
