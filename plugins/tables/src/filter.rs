//! The stage that keeps the rows for which an expression holds, in their order.

use septum_primitives::Compact;
use septum_sdk::{Context, Output, Result, Setup, Stage};

use crate::expression::RowKernel;

pub(crate) struct Filter {
    condition: RowKernel,
    compact: Compact,
    rows: Output<u32>,
}

impl Stage for Filter {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let into: String = setup.optional("into")?.unwrap_or_default();
        setup.replayable();
        Ok(Self {
            condition: RowKernel::of_truth(setup, "where")?,
            compact: Compact::new(setup)?,
            rows: setup.select_rows(&into)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let holds = cx.scratch::<u8>("condition", cx.length())?;
        self.condition.launch(cx, (&holds).into())?;
        cx.output(self.rows, &self.compact.select(cx, &holds)?.exact()?)
    }
}
