//! The stage that joins columns of a side table to a table's rows, by an integer key.

use septum_sdk::{
    Context, ErrorDetail, ErrorKind, Grid, Key, Number, Result, ScalarType, Setup, Span, Stage,
    with_type,
};

use crate::Gather;
use crate::kernels::{EnterGroups, EnterGroupsArgs, FindKeys, FindKeysArgs, NO_ROW};

pub(crate) const PARAMETERS: &[&str] = &["from", "key", "from_key", "columns", "type"];

/// Adds one column, given the side table's row for each row.
type Join = Box<dyn Fn(Context<'_>, &Span<'_, u32>) -> Result<()> + Send + Sync>;

pub(crate) struct Lookup {
    side_table: String,
    key_name: String,
    /// The key column of the step's own table.
    key: Key,
    /// The key column of the side table.
    side_key: Key,
    joins: Vec<Join>,
    enter_groups: EnterGroups,
    find_keys: FindKeys,
}

impl Stage for Lookup {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let side_table: String = setup.required("from")?;
        let key_name: String = setup.required("key")?;
        let side_key_name: Option<String> = setup.optional("from_key")?;
        let side_key_name = side_key_name.as_ref().unwrap_or(&key_name);
        let key = setup.key(&key_name)?;
        let side_key = setup.key(&format!("{side_table}.{side_key_name}"))?;

        setup.replayable();

        let ty = column_type(setup)?;
        let mut joins = Vec::new();
        for name in setup.required::<Vec<String>>("columns")? {
            let join = with_type!(ty, T => prepare_join::<T>(setup, &side_table, &name))?;
            joins.push(join);
        }

        Ok(Self {
            side_table,
            key_name,
            key,
            side_key,
            joins,
            enter_groups: EnterGroups::new(setup)?,
            find_keys: FindKeys::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let keys = cx.key(self.key)?;
        let side_keys = cx.key(self.side_key)?;

        let hash_table = cx.filled("key table", 2 * side_keys.len() + 1, NO_ROW)?;
        let no_groups = cx.scratch::<u32>("groups", 0)?;
        let unused_rows = cx.scratch::<u32>("rows", side_keys.length())?;
        let side_rows = cx.scratch::<u32>("rows", keys.length())?;
        // Both errors share a span, so that one check covers them.
        let error_rows = cx.filled("first odd keys", 2, 0)?;
        let first_duplicate = error_rows.slice(0..1)?;
        let first_missing = error_rows.slice(1..2)?;

        let side_grid = Grid::items(side_keys.len());
        let args = EnterGroupsArgs {
            values: &side_keys,
            groups: &no_groups,
            table: &hash_table,
        };
        self.enter_groups.launch(cx, side_grid, args)?;

        // A side key that does not find its own row is a duplicate.
        let args = FindKeysArgs {
            keys: &side_keys,
            values: &side_keys,
            table: &hash_table,
            find_duplicates: true.into(),
            signs_differ: false.into(),
            rows: &unused_rows,
            first_error: &first_duplicate,
        };
        self.find_keys.launch(cx, side_grid, args)?;

        let signs_differ = self.key.is_unsigned() != self.side_key.is_unsigned();
        let args = FindKeysArgs {
            keys: &keys,
            values: &side_keys,
            table: &hash_table,
            find_duplicates: false.into(),
            signs_differ: signs_differ.into(),
            rows: &side_rows,
            first_error: &first_missing,
        };
        self.find_keys.launch(cx, Grid::items(keys.len()), args)?;

        let error_rows = cx.expect_zeros(&error_rows)?;
        self.check_no_duplicate(&side_keys, error_rows[0])?;
        self.check_none_missing(&keys, error_rows[1])?;

        for join in &self.joins {
            join(cx, &side_rows)?;
        }
        Ok(())
    }
}

impl Lookup {
    fn check_no_duplicate(&self, side_keys: &Span<'_, i64>, inverted_row: u32) -> Result<()> {
        if inverted_row == 0 {
            return Ok(());
        }
        let row = !inverted_row as usize;
        let error = LookupError::DuplicateKey {
            table: self.side_table.clone(),
            key: read_key(self.side_key, side_keys, row)?,
            row,
        };
        Err(error.into())
    }

    fn check_none_missing(&self, keys: &Span<'_, i64>, inverted_row: u32) -> Result<()> {
        if inverted_row == 0 {
            return Ok(());
        }
        let row = !inverted_row as usize;
        let error = LookupError::MissingKey {
            table: self.side_table.clone(),
            column: self.key_name.clone(),
            key: read_key(self.key, keys, row)?,
            row,
        };
        Err(error.into())
    }
}

fn read_key(key: Key, column: &Span<'_, i64>, row: usize) -> Result<i128> {
    let bits = column.slice(row..row + 1)?.read()?[0];
    Ok(key.value(bits))
}

/// The type of the joined columns. It is never taken from the data: whether a text file spells a
/// gain `2` or `2.0` must not change its type.
fn column_type(setup: &Setup<'_>) -> Result<ScalarType> {
    let Some(name) = setup.optional::<String>("type")? else {
        return Ok(ScalarType::F32);
    };
    ScalarType::from_name(&name).ok_or_else(|| LookupError::UnknownType { name }.into())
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

/// Rows count from 0 in the fields, and from 1 in the messages.
#[derive(Debug, thiserror::Error)]
enum LookupError {
    #[error("parameter `type` must be a number type, such as `f32` or `u32`, but is `{name}`")]
    UnknownType { name: String },
    #[error("table `{table}` has the key {key} again in row {}", row + 1)]
    DuplicateKey {
        table: String,
        key: i128,
        row: usize,
    },
    #[error("row {}: `{column}` is {key}, a key that table `{table}` does not have", row + 1)]
    MissingKey {
        table: String,
        column: String,
        key: i128,
        row: usize,
    },
}

impl ErrorDetail for LookupError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::UnknownType { .. } => ErrorKind::InvalidArgument,
            Self::DuplicateKey { .. } | Self::MissingKey { .. } => ErrorKind::InvalidInput,
        }
    }
}
