//! The stage that counts and adds up the rows with equal keys, in the order of the keys.

use septum_primitives::{Compact, Gather};
use septum_sdk::{
    Context, Grid, KernelRef, Output, Result, ScalarType, Setup, Span, Stage, arguments,
};

use crate::error::StepError;
use crate::order::{KeyRequest, SortKey, sort_key, sorted_rows};
use crate::sums::{self, SumColumn, accumulators};
use crate::untyped::{AnyInput, any_input, own_type};

const SOURCE: &str = include_str!("../sources/group.c");
const DEFAULT_TABLE: &str = "groups";
/// The most rows that one item adds up.
const CHUNK: usize = 256;

pub(crate) struct Group {
    keys: Vec<Box<dyn SortKey>>,
    counts: Output<i64>,
    count_groups: KernelRef,
    sums: Vec<GroupSum>,
    compact: Compact,
    gather: Gather<u32>,
}

struct GroupSum {
    values: Box<dyn AnyInput>,
    column: SumColumn,
    add_long_groups: KernelRef,
    sum_groups: KernelRef,
}

/// The rows in the order of their keys, and the position in that at which each group starts.
struct Grouping<'a> {
    order: Span<'a, u32>,
    starts: Span<'a, u32>,
}

impl Stage for Group {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let table: String = setup.optional("into")?.unwrap_or(DEFAULT_TABLE.to_owned());
        let key_names: Vec<String> = setup.required("by")?;
        if key_names.is_empty() {
            return Err(StepError::NoColumn { parameter: "by" }.into());
        }

        let mut keys = Vec::new();
        for column in &key_names {
            let request = KeyRequest {
                column,
                is_descending: false,
                group_table: Some(&table),
            };
            keys.push(sort_key(setup, &request)?);
        }
        let counts = setup.output_in(&table, "count")?;
        setup.aggregate(&table, &key_names)?;

        let sum_names: Vec<String> = setup.optional("sum")?.unwrap_or_default();
        let mut sums = Vec::new();
        for name in &sum_names {
            sums.push(GroupSum::new(setup, &table, name)?);
        }
        if !sums.iter().any(|sum| sum.column.reads_back()) {
            setup.replayable();
        }

        // Counting works with any type, and this one's source is there already.
        let any_type = sum_names
            .first()
            .map_or(ScalarType::F64, |name| own_type(setup, name));
        let plugin = add_source(setup, any_type)?;
        Ok(Self {
            keys,
            counts,
            count_groups: setup.kernel(&format!("{plugin}.count_groups"))?,
            sums,
            compact: Compact::new(setup)?,
            gather: Gather::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let order = sorted_rows(cx, &self.keys)?;
        let is_start = cx.filled("group starts", cx.length(), 0_u8)?;
        for key in &self.keys {
            key.mark_changes(cx, &order, &is_start)?;
        }
        let starts = self.compact.select(cx, &is_start)?.exact()?;

        let first_rows = self.gather.run(cx, &order, &starts)?;
        for key in &self.keys {
            key.output_groups(cx, &first_rows)?;
        }
        let counts = cx.scratch("counts", starts.length())?;
        let grid = Grid::items(starts.len());
        cx.launch_safe(
            self.count_groups,
            grid,
            arguments![&order, &starts, &counts],
        )?;
        cx.output(self.counts, &counts)?;

        let grouping = Grouping { order, starts };
        self.sums
            .iter()
            .try_for_each(|sum| sum.output(cx, &grouping))
    }
}

/// Adds the source for values of `ty`, and gives its plugin.
fn add_source(setup: &mut Setup<'_>, ty: ScalarType) -> Result<String> {
    let sums = sums::SOURCE;
    setup.add_source(&format!(
        "#include <math.h>\n#define NUMBER {ty}\n#define CHUNK {CHUNK}u\n{sums}{SOURCE}"
    ))
}

impl GroupSum {
    fn new(setup: &mut Setup<'_>, table: &str, name: &str) -> Result<Self> {
        let ty = own_type(setup, name);
        let plugin = add_source(setup, ty)?;
        Ok(Self {
            values: any_input(setup, name, ty)?,
            column: SumColumn::new(setup, table, &format!("{name}_sum"))?,
            add_long_groups: setup.kernel(&format!("{plugin}.add_long_groups"))?,
            sum_groups: setup.kernel(&format!("{plugin}.sum_groups"))?,
        })
    }

    fn output(&self, cx: Context<'_>, grouping: &Grouping<'_>) -> Result<()> {
        let Grouping { order, starts } = grouping;
        let values = self.values.span(cx)?;
        let chunks = order.len().div_ceil(CHUNK);
        let long_sums = accumulators(cx, "sums of long groups", chunks)?;

        let inputs = arguments![values.argument(), order, starts, &long_sums];
        cx.launch_safe(self.add_long_groups, Grid::items(chunks), inputs)?;
        self.column
            .output(cx, starts.length(), self.sum_groups, inputs)
    }
}
