//! Picks, among a side table's rows with one key, the one whose range holds a run.

use septum_primitives::{Gather, Histogram, Sort};
use septum_sdk::{Context, Derived, FromParameter, Grid, InputId, Key, Result, Setup, Span};

use super::error::{LookupError, RowRange, noted_index, read_at, read_key};
use super::keys::{KeyColumns, Matches};
use crate::error::StepError;
use crate::kernels::{
    CheckRanges, CheckRangesArgs, FindOtherValue, FindOtherValueArgs, FindRanges, FindRangesArgs,
};

pub(super) struct Validity {
    table: String,
    /// As the step spells it.
    pub at_name: String,
    at: At,
    firsts: Key,
    lasts: Key,
    /// The side table's rows by their keys, and then by their ranges.
    order: Derived<u32>,
    /// Where in that the rows of each key start.
    starts: Derived<u32>,
    sort_firsts: SortFirsts,
    sort_keys: Sort<u32>,
    gather: Gather<u32>,
    histogram: Histogram,
    check_ranges: CheckRanges,
    find_ranges: FindRanges,
    find_other_value: FindOtherValue,
}

/// What a range must hold.
#[derive(Clone, Copy)]
enum At {
    EachRow(Key),
    /// A column of another table, which must have one value.
    OneValue(Key),
    Number(i64),
}

enum SortFirsts {
    Signed(Sort<i64>),
    Unsigned(Sort<u64>),
}

impl At {
    fn new(setup: &mut Setup<'_>, name: &str) -> Result<Self> {
        let is_own = setup
            .column_names()
            .iter()
            .any(|own| own.eq_ignore_ascii_case(name));
        if is_own {
            return Ok(Self::EachRow(setup.key(name)?));
        }
        if let Some(number) = i64::from_parameter(name) {
            return Ok(Self::Number(number));
        }

        // A table that steps have made seldom has the run, but its event does.
        let of_input = format!("input.{name}");
        let name = if setup.has_column(&of_input) {
            &of_input
        } else {
            name
        };
        Ok(Self::OneValue(setup.key(name)?))
    }
}

impl Validity {
    /// It is `None` if the step has no ranges.
    pub fn new(setup: &mut Setup<'_>, table: &str, keys: &KeyColumns) -> Result<Option<Self>> {
        let at_name: Option<String> = setup.optional("at")?;
        let valid: Option<Vec<String>> = setup.optional("valid")?;
        let (at_name, first, last) = match (at_name, valid.as_deref()) {
            (None, None) => return Ok(None),
            (Some(at_name), Some([first, last])) => (at_name, first, last),
            _ => return Err(StepError::Validity.into()),
        };

        let firsts = setup.key(&format!("{table}.{first}"))?;
        let lasts = setup.key(&format!("{table}.{last}"))?;
        let side_inputs: Vec<InputId> = keys
            .side_inputs()
            .chain([firsts.into(), lasts.into()])
            .collect();
        Ok(Some(Self {
            table: table.to_owned(),
            at: At::new(setup, &at_name)?,
            at_name,
            firsts,
            lasts,
            order: setup.derived("order", &side_inputs)?,
            starts: setup.derived("starts", &side_inputs)?,
            sort_firsts: if firsts.is_unsigned() {
                SortFirsts::Unsigned(Sort::new(setup)?)
            } else {
                SortFirsts::Signed(Sort::new(setup)?)
            },
            sort_keys: Sort::new(setup)?,
            gather: Gather::new(setup)?,
            histogram: Histogram::new(setup)?,
            check_ranges: CheckRanges::new(setup)?,
            find_ranges: FindRanges::new(setup)?,
            find_other_value: FindOtherValue::new(setup)?,
        }))
    }

    /// For each row of the step's table the side table's, or `NO_ROW`.
    pub fn find<'a>(
        &self,
        cx: Context<'a>,
        keys: &KeyColumns,
        matches: &Matches<'_>,
    ) -> Result<Span<'a, u32>> {
        let firsts = cx.key(self.firsts)?;
        // With no key columns, all rows have the key of the first.
        let first_rows = |found: &Span<'_, u32>, length| {
            let rows = cx.scratch("first rows", length)?;
            if keys.names.is_empty() {
                rows.fill(0)?
            } else {
                rows.copy_from(found)?
            }
            Result::<Span<'a, u32>>::Ok(rows)
        };
        let side_keys = || first_rows(&matches.of_side_rows, firsts.length());
        let order = cx.derived(self.order, || self.checked_order(cx, keys, &side_keys()?))?;
        let starts = cx.derived(self.starts, || {
            self.histogram.offsets(cx, &side_keys()?, firsts.length())
        })?;

        let (at, is_at_unsigned) = match self.at {
            At::EachRow(key) => (cx.key(key)?, key.is_unsigned()),
            At::OneValue(key) => (self.one_value(cx, key)?, key.is_unsigned()),
            At::Number(number) => (cx.filled("at", 1, number)?, false),
        };
        let rows = cx.scratch("valid rows", cx.length())?;
        let args = FindRangesArgs {
            first_rows: &first_rows(&matches.of_own_rows, cx.length())?,
            at: &at,
            is_at_unsigned: is_at_unsigned.into(),
            has_one_at: (!matches!(self.at, At::EachRow(_))).into(),
            starts: &starts,
            order: &order,
            firsts: &firsts,
            lasts: &cx.key(self.lasts)?,
            are_firsts_unsigned: self.firsts.is_unsigned().into(),
            are_lasts_unsigned: self.lasts.is_unsigned().into(),
            rows: &rows,
        };
        self.find_ranges.launch(cx, Grid::items(rows.len()), args)?;
        Ok(rows)
    }

    /// What the range of a row of the step's table must hold. It waits for the device.
    pub fn read_at(&self, cx: Context<'_>, row: usize) -> Result<i128> {
        match self.at {
            At::EachRow(key) => read_key(cx, key, row),
            At::OneValue(key) => read_key(cx, key, 0),
            At::Number(number) => Ok(number.into()),
        }
    }

    /// The values of `key`, which must all be the same.
    fn one_value<'a>(&self, cx: Context<'a>, key: Key) -> Result<Span<'a, i64>> {
        let values = cx.key(key)?;
        let first_inverted = cx.filled("first other value", 1, 0)?;
        let args = FindOtherValueArgs {
            values: &values,
            first_inverted: &first_inverted,
        };
        self.find_other_value
            .launch(cx, Grid::items(values.len()), args)?;

        let Some(row) = noted_index(cx.expect_zeros(&first_inverted)?[0]) else {
            return Ok(values);
        };
        let error = LookupError::SeveralValues {
            column: self.at_name.clone(),
            first: read_key(cx, key, 0)?,
            other: read_key(cx, key, row)?,
        };
        Err(error.into())
    }

    /// The rows by `first_rows` and then by their ranges, of which none may overlap another.
    fn checked_order<'a>(
        &self,
        cx: Context<'a>,
        keys: &KeyColumns,
        first_rows: &Span<'_, u32>,
    ) -> Result<Span<'a, u32>> {
        let firsts = cx.key(self.firsts)?;
        let by_range = match self.sort_firsts {
            SortFirsts::Signed(sort) => sort.run(cx, &firsts)?.rows,
            SortFirsts::Unsigned(sort) => sort.run(cx, &firsts.cast()?)?.rows,
        };
        let keys_by_range = self.gather.run(cx, first_rows, &by_range)?;
        let positions = self.sort_keys.run(cx, &keys_by_range)?.rows;
        let order = self.gather.run(cx, &by_range, &positions)?;

        let errors = cx.filled("first bad ranges", 2, 0)?;
        let args = CheckRangesArgs {
            order: &order,
            first_rows,
            firsts: &firsts,
            lasts: &cx.key(self.lasts)?,
            are_firsts_unsigned: self.firsts.is_unsigned().into(),
            are_lasts_unsigned: self.lasts.is_unsigned().into(),
            errors: &errors,
        };
        self.check_ranges
            .launch(cx, Grid::items(order.len()), args)?;

        let errors = cx.expect_zeros(&errors)?;
        let table = self.table.clone();
        if let Some(row) = noted_index(errors[0]) {
            let range = self.read_range(cx, row)?;
            return Err(LookupError::ReversedRange { table, range }.into());
        }
        if let Some(position) = noted_index(errors[1]) {
            let later_row = read_at(&order, position)? as usize;
            let error = LookupError::Overlap {
                table,
                key: keys.read_side(cx, later_row)?,
                earlier: self.read_range(cx, read_at(&order, position - 1)? as usize)?,
                later: self.read_range(cx, later_row)?,
            };
            return Err(error.into());
        }
        Ok(order)
    }

    fn read_range(&self, cx: Context<'_>, row: usize) -> Result<RowRange> {
        Ok(RowRange {
            row,
            first: read_key(cx, self.firsts, row)?,
            last: read_key(cx, self.lasts, row)?,
        })
    }
}
