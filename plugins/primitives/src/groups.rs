//! Group numbers for rows with equal keys.

use septum_sdk::{Context, ErrorDetail, ErrorKind, Grid, Result, Setup, Span};

use crate::kernels::{EnterGroups, EnterGroupsArgs, FindGroups, FindGroupsArgs, NO_ROW};

/// Numbers the groups of rows that agree in some integer columns, whatever their values and order.
#[derive(Debug, Clone, Copy)]
pub struct Groups {
    enter_groups: EnterGroups,
    find_groups: FindGroups,
}

impl Groups {
    /// Asks for its kernels.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            enter_groups: EnterGroups::new(setup)?,
            find_groups: FindGroups::new(setup)?,
        })
    }

    /// For each row, the first row that equals it in all `columns`. With no columns the result is
    /// empty.
    pub fn first_rows<'a>(
        &self,
        cx: Context<'a>,
        columns: &[Span<'_, i64>],
    ) -> Result<Span<'a, u32>> {
        // Each column splits the groups of the columns before it.
        let mut groups = cx.scratch("groups", 0)?;
        for column in columns {
            let rows = column.len();
            if column.length() != columns[0].length() {
                let error = ColumnLengthError {
                    expected_rows: columns[0].len(),
                    rows,
                };
                return Err(error.into());
            }

            // The hash table is at most two thirds full.
            let table = cx.filled("group table", rows + rows / 2 + 1, NO_ROW)?;
            let first_rows = cx.scratch("groups", column.length())?;

            let args = EnterGroupsArgs {
                values: column,
                groups: &groups,
                table: &table,
            };
            self.enter_groups.launch(cx, Grid::items(rows), args)?;

            let args = FindGroupsArgs {
                values: column,
                groups: &groups,
                table: &table,
                first_rows: &first_rows,
            };
            self.find_groups.launch(cx, Grid::items(rows), args)?;
            groups = first_rows;
        }
        Ok(groups)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot group by columns of {expected_rows} and {rows} rows")]
struct ColumnLengthError {
    expected_rows: usize,
    rows: usize,
}

impl ErrorDetail for ColumnLengthError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}
