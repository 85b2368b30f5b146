//! The stage that joins columns of a side table to a table's rows, by integer keys and by ranges of
//! validity. All that it builds of the side table is kept with that.

mod error;
mod keys;
mod rounding;
mod validity;

use septum_primitives::{Gather, HashTable};
use septum_sdk::{Context, Grid, Number, Result, ScalarType, Setup, Span, Stage, with_type};

use self::error::{LookupError, noted_index, read_at};
use self::keys::{KeyColumns, Matches};
use self::rounding::RoundingCheck;
use self::validity::Validity;
use crate::error::StepError;
use crate::kernels::{FindMissing, FindMissingArgs, FindRepeated, FindRepeatedArgs};

/// Adds one column, given the side table's row for each row.
type Join = Box<dyn Fn(Context<'_>, &Span<'_, u32>) -> Result<()> + Send + Sync>;

pub(crate) struct Lookup {
    side_table: String,
    keys: KeyColumns,
    validity: Option<Validity>,
    joins: Vec<Join>,
    rounding_checks: Vec<RoundingCheck>,
    find_missing: FindMissing,
    find_repeated: FindRepeated,
}

impl Stage for Lookup {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let side_table: String = setup.required("from")?;
        let key_names = setup.optional("key")?.unwrap_or_default();
        let keys = KeyColumns::new(setup, &side_table, key_names)?;
        let validity = Validity::new(setup, &side_table, &keys)?;
        if keys.names.is_empty() && validity.is_none() {
            return Err(StepError::NoColumn { parameter: "key" }.into());
        }

        setup.replayable();

        let given_type = given_type(setup)?;
        // The type is never taken from the data: whether a text file spells a gain `2` or `2.0`
        // must not change it.
        let ty = given_type.unwrap_or(ScalarType::F32);
        let mut rounding_checks = Vec::new();
        let mut joins = Vec::new();
        for name in setup.required::<Vec<String>>("columns")? {
            let join = with_type!(ty, T => prepare_join::<T>(setup, &side_table, &name))?;
            joins.push(join);
            if given_type.is_none() {
                rounding_checks.extend(RoundingCheck::new(setup, &side_table, &name)?);
            }
        }

        Ok(Self {
            side_table,
            keys,
            validity,
            joins,
            rounding_checks,
            find_missing: FindMissing::new(setup)?,
            find_repeated: FindRepeated::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        for check in &self.rounding_checks {
            check.run(cx)?;
        }
        let matches = self
            .keys
            .find(cx, &|first_rows| self.check_none_repeated(cx, first_rows))?;
        let valid_rows = match &self.validity {
            Some(validity) => Some(validity.find(cx, &self.keys, &matches)?),
            None => None,
        };
        let side_rows = valid_rows.as_ref().unwrap_or(&matches.of_own_rows);

        self.check_none_missing(cx, side_rows, &matches)?;
        self.joins.iter().try_for_each(|join| join(cx, side_rows))
    }
}

impl Lookup {
    /// With ranges a key may come again, and those are checked instead.
    fn check_none_repeated(&self, cx: Context<'_>, first_rows: &Span<'_, u32>) -> Result<()> {
        if self.validity.is_some() {
            return Ok(());
        }
        let first_inverted = cx.filled("first repeated key", 1, 0)?;
        let args = FindRepeatedArgs {
            first_rows,
            first_inverted: &first_inverted,
        };
        self.find_repeated
            .launch(cx, Grid::items(first_rows.len()), args)?;

        let Some(row) = noted_index(cx.expect_zeros(&first_inverted)?[0]) else {
            return Ok(());
        };
        let error = LookupError::DuplicateKey {
            table: self.side_table.clone(),
            key: self.keys.read_side(cx, row)?,
            row,
        };
        Err(error.into())
    }

    fn check_none_missing(
        &self,
        cx: Context<'_>,
        rows: &Span<'_, u32>,
        matches: &Matches<'_>,
    ) -> Result<()> {
        let first_inverted = cx.filled("first missing key", 1, 0)?;
        let args = FindMissingArgs {
            rows,
            first_inverted: &first_inverted,
        };
        self.find_missing
            .launch(cx, Grid::items(rows.len()), args)?;
        let Some(row) = noted_index(cx.expect_zeros(&first_inverted)?[0]) else {
            return Ok(());
        };

        let table = self.side_table.clone();
        let key = self.keys.read_own(cx, row)?;
        let has_key = key.is_empty() || read_at(&matches.of_own_rows, row)? != HashTable::NO_ROW;
        let error = match &self.validity {
            Some(validity) if has_key => LookupError::MissingRange {
                table,
                column: validity.at_name.clone(),
                at: validity.read_at(cx, row)?,
                key,
                row,
            },
            _ => LookupError::MissingKey {
                table,
                columns: self.keys.names.clone(),
                key,
                row,
            },
        };
        Err(error.into())
    }
}

/// The type of the joined columns, if the step names one.
fn given_type(setup: &Setup<'_>) -> Result<Option<ScalarType>> {
    let Some(name) = setup.optional::<String>("type")? else {
        return Ok(None);
    };
    let ty = ScalarType::from_name(&name).ok_or(StepError::UnknownType { name })?;
    Ok(Some(ty))
}

fn prepare_join<T: Number>(setup: &mut Setup<'_>, side_table: &str, name: &str) -> Result<Join> {
    let input = setup.finite_input::<T>(&format!("{side_table}.{name}"))?;
    let output = setup.output::<T>(name)?;
    let gather = Gather::new(setup)?;
    Ok(Box::new(move |cx, side_rows| {
        let side_column = cx.input(input)?;
        let column = gather.run(cx, &side_column, side_rows)?;
        cx.output(output, &column)
    }))
}
