//! Group numbers for rows with equal keys.

use septum_sdk::{Context, Grid, KernelRef, Result, Setup, Span, arguments, bail};

/// Numbers the groups of rows that agree in some integer columns, whatever their values and order.
#[derive(Debug, Clone, Copy)]
pub struct Groups {
    enter: KernelRef,
    find: KernelRef,
}

impl Groups {
    /// Asks for its kernels.
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            enter: setup.kernel("primitives.enter_groups")?,
            find: setup.kernel("primitives.find_groups")?,
        })
    }

    /// For each row, the first row that equals it in all `columns`. With no columns the result is empty.
    pub fn first_rows<'a>(
        &self,
        cx: Context<'a>,
        columns: &[Span<'_, i64>],
    ) -> Result<Span<'a, u32>> {
        let mut groups = cx.scratch("groups", 0)?;
        for column in columns {
            let rows = column.len();
            if rows != columns[0].len() {
                bail!(
                    InvalidArgument,
                    "cannot group by columns of {} and {rows} rows",
                    columns[0].len()
                );
            }
            let (table, found) = (
                cx.filled("group table", rows + rows / 2 + 1, u32::MAX)?,
                cx.scratch("groups", rows)?,
            );
            // SAFETY: `groups` is empty or as long as the column. The table starts vacant and has slots to spare, so
            // it comes to hold only rows, and every probe ends at its key.
            unsafe {
                cx.launch(
                    self.enter,
                    Grid::items(rows),
                    arguments![column, &groups, &table],
                )?;
                cx.launch(
                    self.find,
                    Grid::items(rows),
                    arguments![column, &groups, &table, &found],
                )?;
            }
            groups = found;
        }
        Ok(groups)
    }
}
