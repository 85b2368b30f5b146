//! The stage that sorts rows. Those with equal keys keep their order.

use septum_sdk::{Context, Output, Result, Setup, Stage};

use crate::error::StepError;
use crate::order::{KeyRequest, SortKey, sort_key, sorted_rows};

pub(crate) struct SortRows {
    keys: Vec<Box<dyn SortKey>>,
    rows: Output<u32>,
}

impl Stage for SortRows {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let into: String = setup.optional("into")?.unwrap_or_default();
        let mut keys = Vec::new();
        for name in setup.required::<Vec<String>>("by")? {
            let reversed = name.strip_prefix('-').filter(|_| !setup.has_column(&name));
            let request = KeyRequest {
                column: reversed.map_or(&name, str::trim),
                is_descending: reversed.is_some(),
                group_table: None,
            };
            keys.push(sort_key(setup, &request)?);
        }
        if keys.is_empty() {
            return Err(StepError::NoColumn { parameter: "by" }.into());
        }

        setup.replayable();
        Ok(Self {
            keys,
            rows: setup.select_rows(&into)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        cx.output(self.rows, &sorted_rows(cx, &self.keys)?)
    }
}
