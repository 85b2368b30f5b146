//! Finds the first row of a side table that has each row's key, which may be of several columns.

use septum_primitives::{HashTable, Keys};
use septum_sdk::{Context, Derived, InputId, Key, Result, Setup, Span};

use super::error::read_key;
use crate::error::StepError;

pub(super) struct KeyColumns {
    pub names: Vec<String>,
    columns: Vec<KeyColumn>,
    hash_table: HashTable,
}

struct KeyColumn {
    own: Key,
    side: Key,
    slots: Derived<u32>,
    /// For each row of the side table, the first that agrees with it up to this column.
    first_rows: Derived<u32>,
}

/// Rows of the side table, each the first with its key. With no key columns, both are empty.
pub(super) struct Matches<'a> {
    /// For each row of the step's table. It is [`HashTable::NO_ROW`] where the key is missing.
    pub of_own_rows: Span<'a, u32>,
    pub of_side_rows: Span<'a, u32>,
}

/// Looks at [`Matches::of_side_rows`] before it is kept.
pub(super) type CheckSideRows<'c> = &'c dyn Fn(&Span<'_, u32>) -> Result<()>;

impl KeyColumns {
    pub fn new(setup: &mut Setup<'_>, table: &str, names: Vec<String>) -> Result<Self> {
        let side_names: Vec<String> = setup.optional("from_key")?.unwrap_or(names.clone());
        if side_names.len() != names.len() {
            let error = StepError::FromKeyCount {
                given: side_names.len(),
                expected: names.len(),
            };
            return Err(error.into());
        }

        let mut columns = Vec::new();
        let mut side_inputs = Vec::new();
        for (name, side_name) in names.iter().zip(side_names) {
            let own = setup.key(name)?;
            let side = setup.key(&format!("{table}.{side_name}"))?;
            side_inputs.push(side.into());
            columns.push(KeyColumn {
                own,
                side,
                slots: setup.derived("key table", &side_inputs)?,
                first_rows: setup.derived("first rows", &side_inputs)?,
            });
        }
        Ok(Self {
            names,
            columns,
            hash_table: HashTable::new(setup)?,
        })
    }

    pub fn side_inputs(&self) -> impl Iterator<Item = InputId> {
        self.columns.iter().map(|column| column.side.into())
    }

    /// Each column narrows the matches of those before it.
    pub fn find<'a>(&self, cx: Context<'a>, check: CheckSideRows<'_>) -> Result<Matches<'a>> {
        let mut matches = Matches {
            of_own_rows: cx.scratch("found rows", 0)?,
            of_side_rows: cx.scratch("found rows", 0)?,
        };
        for (index, column) in self.columns.iter().enumerate() {
            let known = Keys {
                values: &cx.key(column.side)?,
                earlier_rows: &matches.of_side_rows,
                is_unsigned: column.side.is_unsigned(),
            };
            let wanted = Keys {
                values: &cx.key(column.own)?,
                earlier_rows: &matches.of_own_rows,
                is_unsigned: column.own.is_unsigned(),
            };

            let slots = cx.derived(column.slots, || self.hash_table.build(cx, known))?;
            let of_side_rows = cx.derived(column.first_rows, || {
                let first_rows = self.hash_table.find(cx, &slots, known, known)?;
                if index + 1 == self.columns.len() {
                    check(&first_rows)?;
                }
                Ok(first_rows)
            })?;
            matches = Matches {
                of_own_rows: self.hash_table.find(cx, &slots, known, wanted)?,
                of_side_rows,
            };
        }
        Ok(matches)
    }

    /// The key in a row of the step's table. It waits for the device.
    pub fn read_own(&self, cx: Context<'_>, row: usize) -> Result<Vec<i128>> {
        self.columns
            .iter()
            .map(|column| read_key(cx, column.own, row))
            .collect()
    }

    /// The same for the side table.
    pub fn read_side(&self, cx: Context<'_>, row: usize) -> Result<Vec<i128>> {
        self.columns
            .iter()
            .map(|column| read_key(cx, column.side, row))
            .collect()
    }
}
