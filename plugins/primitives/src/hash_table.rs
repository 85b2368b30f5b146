//! Finds the rows of one column that have the keys of another.

use septum_sdk::{Context, Grid, Result, Setup, Span};

use crate::kernels::{self, EnterGroups, EnterGroupsArgs, FindKeys, FindKeysArgs};

/// A column of keys. For a key of several columns, each is found in turn.
#[derive(Clone, Copy)]
pub struct Keys<'s, 'a> {
    /// The bits of the keys.
    pub values: &'s Span<'a, i64>,
    /// What [`HashTable::find`] gave for the column before. For the first column it is empty.
    pub earlier_rows: &'s Span<'a, u32>,
    /// Whether the bits stand for `u64`s.
    pub is_unsigned: bool,
}

/// A hash table of rows. It suits [`Context::derived`], for keys that many inputs are looked up in.
#[derive(Debug, Clone, Copy)]
pub struct HashTable {
    enter_groups: EnterGroups,
    find_keys: FindKeys,
}

impl HashTable {
    /// What [`HashTable::find`] gives for a key that is missing.
    pub const NO_ROW: u32 = kernels::NO_ROW;

    /// Asks for its kernels.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            enter_groups: EnterGroups::new(setup)?,
            find_keys: FindKeys::new(setup)?,
        })
    }

    /// The slots of a table of `known`.
    pub fn build<'a>(&self, cx: Context<'a>, known: Keys<'_, '_>) -> Result<Span<'a, u32>> {
        let rows = known.values.len();
        // At most half are taken.
        let slots = cx.filled("key table", 2 * rows + 1, Self::NO_ROW)?;
        let args = EnterGroupsArgs {
            values: known.values,
            groups: known.earlier_rows,
            table: &slots,
        };
        self.enter_groups.launch(cx, Grid::items(rows), args)?;
        Ok(slots)
    }

    /// For each of `wanted`, the first row of `known` that equals it. `slots` were built of `known`.
    pub fn find<'a>(
        &self,
        cx: Context<'a>,
        slots: &Span<'_, u32>,
        known: Keys<'_, '_>,
        wanted: Keys<'_, '_>,
    ) -> Result<Span<'a, u32>> {
        let rows = cx.scratch("found rows", wanted.values.length())?;
        let args = FindKeysArgs {
            keys: wanted.values,
            key_groups: wanted.earlier_rows,
            values: known.values,
            groups: known.earlier_rows,
            table: slots,
            signs_differ: (known.is_unsigned != wanted.is_unsigned).into(),
            rows: &rows,
        };
        self.find_keys.launch(cx, Grid::items(rows.len()), args)?;
        Ok(rows)
    }
}
