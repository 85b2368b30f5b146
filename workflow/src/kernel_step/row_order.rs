//! Puts the rows that a kernel counts in the order of the items that make them.
//!
//! The kernel runs twice, as [`RowPass`] describes. Sorting the rows of one run would be less work,
//! but would break a column that holds the numbers of rows.

use septum_core::lang::abi::RowPass;
use septum_core::{Constants, Result};
use septum_primitives::Sort;
use septum_sdk::{Context, Setup, Span};

pub(super) struct RowOrder {
    /// The number of the kernel as the first launch.
    pub noting_kernel: u32,
    sort: Sort<u64>,
}

/// `constants`, and the one that makes a kernel one of the two launches.
pub(super) fn with_pass(constants: &Constants, counter: &str, pass: RowPass) -> Constants {
    let name = format!("{}{counter}", RowPass::CONSTANT_PREFIX);
    constants.clone().with(&name, pass as u32)
}

impl RowOrder {
    pub fn new(
        setup: &mut Setup<'_>,
        kernel: &str,
        constants: &Constants,
        counter: &str,
    ) -> Result<Self> {
        let constants = with_pass(constants, counter, RowPass::Note);
        Ok(Self {
            noting_kernel: setup.host().kernel(kernel, &constants)?,
            sort: Sort::new(setup)?,
        })
    }

    /// What the kernel gets as its counter, for a table with room for `capacity` rows.
    pub fn new_ledger(cx: Context<'_>, capacity: usize) -> Result<Span<'_, u32>> {
        let len = RowPass::HEADER_WORDS + RowPass::ROW_WORDS * capacity;
        cx.filled("the order of rows", len, 0)
    }

    /// Turns the ledger that the first launch has left into the one that the second needs. `table`
    /// is the name of the capacity.
    pub fn sort_ledger(&self, cx: Context<'_>, ledger: &Span<'_, u32>, table: &str) -> Result<()> {
        let count = ledger.slice(0..1)?;
        let noted_count = ledger.slice(1..2)?;
        let noted = cx.fitted_length(table, &count)?;
        noted_count.copy_from(&count)?;
        count.fill(0)?;

        let key_words = RowPass::HEADER_WORDS..RowPass::HEADER_WORDS + 2 * noted.capacity();
        let keys = ledger.slice(key_words)?.cast::<u64>()?.slice_at(0, noted)?;
        let sorted = self.sort.by_low_bits(cx, &keys, RowPass::KEY_BITS)?;
        keys.copy_from(&sorted.keys)
    }
}
