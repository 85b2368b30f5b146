//! The stage that joins columns of a side table to a table's rows, by an integer key.

use septum_sdk::{
    Context, Grid, Input, KernelRef, Number, Output, Result, ScalarType, Setup, Span, Stage,
    arguments, bail, with_type,
};

use crate::Gather;

pub(crate) const PARAMETERS: &[&str] = &["from", "key", "from_key", "columns", "type"];

/// Adds one column, given the side table's row for each row.
type Join = Box<dyn Fn(Context<'_>, &Span<'_, u32>) -> Result<()> + Send + Sync>;

pub(crate) struct Lookup {
    table: String,
    key_name: String,
    keys: Input<i64>,
    known_keys: Input<i64>,
    joins: Vec<Join>,
    enter: KernelRef,
    find: KernelRef,
}

fn join<T: Number>(setup: &mut Setup<'_>, from: &str, name: &str) -> Result<Join> {
    let (input, output, gather): (Input<T>, Output<T>, _) =
        (setup.input(from)?, setup.output(name)?, Gather::new(setup)?);
    Ok(Box::new(move |cx, rows| {
        cx.output(output, &gather.run(cx, &cx.input(input)?, rows)?)
    }))
}

impl Stage for Lookup {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let (table, key_name): (String, String) = (setup.required("from")?, setup.required("key")?);
        let from_key = setup
            .optional::<String>("from_key")?
            .unwrap_or_else(|| key_name.clone());
        let (keys, known_keys) = (
            setup.input(&key_name)?,
            setup.input(&format!("{table}.{from_key}"))?,
        );
        let named_type = |name: String| match ScalarType::from_name(&name) {
            Some(ty) => Ok(ty),
            None => bail!(
                InvalidArgument,
                "parameter `type` must be a number type, such as `f32` or `u32`, but is `{name}`"
            ),
        };
        let given_type = setup.optional("type")?.map(named_type).transpose()?;
        let mut joins = Vec::new();
        for name in setup.required::<Vec<String>>("columns")? {
            let from = format!("{table}.{name}");
            // Whether a text file spells a gain `2` or `2.0` must not change its type.
            joins.push(with_type!(given_type.unwrap_or(ScalarType::F32), T => join::<T>(setup, &from, &name))?);
        }
        let (enter, find) = (
            setup.kernel("primitives.enter_groups")?,
            setup.kernel("primitives.find_keys")?,
        );
        Ok(Self {
            table,
            key_name,
            keys,
            known_keys,
            joins,
            enter,
            find,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let (keys, known) = (cx.input(self.keys)?, cx.input(self.known_keys)?);
        let slots = cx.filled("key table", 2 * known.len() + 1, u32::MAX)?;
        let (rows, odd) = (
            cx.scratch::<u32>("rows", keys.len())?,
            cx.filled("first odd keys", 2, u32::MAX)?,
        );
        let (none, own_rows) = (
            cx.scratch::<u32>("groups", 0)?,
            cx.scratch::<u32>("rows", known.len())?,
        );
        // SAFETY: `slots` starts vacant and has more slots than there are known keys, so each search ends inside it.
        unsafe {
            cx.launch(
                self.enter,
                Grid::items(known.len()),
                arguments![&known, &none, &slots],
            )?;
            cx.launch(
                self.find,
                Grid::items(known.len()),
                arguments![&known, &known, &slots, 1_u32, &own_rows, &odd.slice(0..1)?],
            )?;
            cx.launch(
                self.find,
                Grid::items(keys.len()),
                arguments![&keys, &known, &slots, 0_u32, &rows, &odd.slice(1..2)?],
            )?;
        }
        let (
            Self {
                table, key_name, ..
            },
            odd,
        ) = (self, odd.read()?);
        let key_at = |keys: &Span<'_, i64>, row: u32| {
            Ok::<_, septum_sdk::Error>(keys.slice(row as usize..row as usize + 1)?.read()?[0])
        };
        if odd[0] != u32::MAX {
            bail!(
                InvalidInput,
                "table `{table}` has the key {} again in row {}",
                key_at(&known, odd[0])?,
                odd[0] + 1
            );
        }
        if odd[1] != u32::MAX {
            bail!(
                InvalidInput,
                "row {}: `{key_name}` is {}, a key that table `{table}` does not have",
                odd[1] + 1,
                key_at(&keys, odd[1])?
            );
        }
        self.joins.iter().try_for_each(|join| join(cx, &rows))
    }
}
