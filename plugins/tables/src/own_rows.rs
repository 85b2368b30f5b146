//! Checks that a column of another table has a value for each of the step's rows.

use septum_sdk::{Context, Length, Result, Setup};

use crate::error::StepError;

/// The check of one column. It has nothing to do for one of the step's own table.
pub(crate) struct RowCheck {
    /// The column as `TABLE.NAME`, if it is spelt so.
    qualified: Option<String>,
}

impl RowCheck {
    pub fn new(setup: &Setup<'_>, column: &str) -> Self {
        let is_own = |name: &String| name.eq_ignore_ascii_case(column);
        let is_qualified = column.contains('.') && !setup.column_names().iter().any(is_own);
        Self {
            qualified: is_qualified.then(|| column.to_owned()),
        }
    }

    /// Lengths that only the device knows are left to the launch.
    pub fn check(&self, cx: Context<'_>, length: Length<'_>) -> Result<()> {
        let Some((table, column)) = self.qualified.as_ref().and_then(|q| q.split_once('.')) else {
            return Ok(());
        };
        if !length.is_known() || !cx.length().is_known() || length.capacity() == cx.rows() {
            return Ok(());
        }
        let error = StepError::OtherTable {
            table: table.to_owned(),
            column: column.to_owned(),
            rows: length.capacity(),
            own_rows: cx.rows(),
        };
        Err(error.into())
    }
}
