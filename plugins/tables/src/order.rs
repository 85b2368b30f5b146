//! Puts rows in the order of several columns, for `sort` and `group`.

use septum_primitives::{Gather, Sort, Summable};
use septum_sdk::{Context, Grid, Number, Result, ScalarType, Setup, Span};

use crate::kernels::{MakeSortKeys, MakeSortKeysArgs, MarkNewKeys, MarkNewKeysArgs};
use crate::own_rows::RowCheck;
use crate::untyped::own_type;

/// A column to order by, and what becomes of it.
pub(crate) struct KeyRequest<'n> {
    pub column: &'n str,
    pub is_descending: bool,
    /// For a key of groups, the table that gets its value for each.
    pub group_table: Option<&'n str>,
}

/// A column that rows are ordered by, whatever its type.
pub(crate) trait SortKey: Send + Sync {
    /// The rows by this key. Those that are equal in it keep the order `so_far`.
    fn sort<'a>(&self, cx: Context<'a>, so_far: Option<&Span<'_, u32>>) -> Result<Span<'a, u32>>;

    /// Sets the marks of the positions in `order` at which the key changes.
    fn mark_changes(
        &self,
        cx: Context<'_>,
        order: &Span<'_, u32>,
        marks: &Span<'_, u8>,
    ) -> Result<()>;

    /// Hands over the values of `rows` as the column of the groups' table.
    fn output_groups(&self, cx: Context<'_>, rows: &Span<'_, u32>) -> Result<()>;
}

/// The rows in the order of `keys`, of which the first counts most and there is at least one.
pub(crate) fn sorted_rows<'a>(cx: Context<'a>, keys: &[Box<dyn SortKey>]) -> Result<Span<'a, u32>> {
    let (least, others) = keys.split_last().expect("a step has a key");
    let mut order = least.sort(cx, None)?;
    for key in others.iter().rev() {
        order = key.sort(cx, Some(&order))?;
    }
    Ok(order)
}

pub(crate) fn sort_key(
    setup: &mut Setup<'_>,
    request: &KeyRequest<'_>,
) -> Result<Box<dyn SortKey>> {
    use ScalarType::{F32, F64, I8, I16, I32, I64, U64};

    // What groups rows is an id, so its text is read as integers.
    if request.group_table.is_some() && setup.text_kind(request.column).is_some() {
        return Ok(Box::new(KeyColumn::of_integer_text(setup, request)?));
    }
    let single_infinity = f32::INFINITY.to_bits();
    let double_infinity = f64::INFINITY.to_bits();
    Ok(match own_type(setup, request.column) {
        F32 => Box::new(KeyColumn::of_numbers::<f32>(
            setup,
            request,
            single_infinity,
        )?),
        F64 => Box::new(KeyColumn::of_numbers::<f64>(
            setup,
            request,
            double_infinity,
        )?),
        I8 | I16 | I32 => Box::new(KeyColumn::of_numbers::<i32>(setup, request, 0_u32)?),
        I64 => Box::new(KeyColumn::of_numbers::<i64>(setup, request, 0_u64)?),
        U64 => Box::new(KeyColumn::of_numbers::<u64>(setup, request, 0_u64)?),
        _ => Box::new(KeyColumn::of_numbers::<u32>(setup, request, 0_u32)?),
    })
}

type ReadBits<U> = Box<dyn for<'a> Fn(Context<'a>) -> Result<Span<'a, U>> + Send + Sync>;
type WriteBits<U> = Box<dyn Fn(Context<'_>, &Span<'_, U>) -> Result<()> + Send + Sync>;

/// A column as the bits of the unsigned integer `U`.
struct Bits<U> {
    read: ReadBits<U>,
    /// Only a key of groups is written.
    write: Option<WriteBits<U>>,
    is_signed: bool,
    /// The bits of an infinity, or 0 for integers.
    infinity: U,
}

struct KeyColumn<U> {
    bits: Bits<U>,
    rows: RowCheck,
    is_descending: bool,
    make_keys: MakeSortKeys<U>,
    mark_new_keys: MarkNewKeys<U>,
    sort: Sort<U>,
    gather_bits: Gather<U>,
    gather_rows: Gather<u32>,
}

impl KeyColumn<u64> {
    fn of_integer_text(setup: &mut Setup<'_>, request: &KeyRequest<'_>) -> Result<Self> {
        let key = setup.key(request.column)?;
        let mut bits = Bits::<u64> {
            read: Box::new(move |cx| cx.key(key)?.cast()),
            write: None,
            is_signed: !key.is_unsigned(),
            infinity: 0,
        };
        if let Some(table) = request.group_table {
            let output = setup.key_output_in(table, request.column, key)?;
            bits.write = Some(Box::new(move |cx, values| {
                cx.key_output(output, &values.cast()?)
            }));
        }
        Self::new(setup, request, bits)
    }
}

impl<U: Summable> KeyColumn<U> {
    /// A column of `T`, which is as wide as `U`.
    fn of_numbers<T: Number>(
        setup: &mut Setup<'_>,
        request: &KeyRequest<'_>,
        infinity: U,
    ) -> Result<Self> {
        let input = setup.input::<T>(request.column)?;
        let mut bits = Bits::<U> {
            read: Box::new(move |cx| cx.input(input)?.cast()),
            write: None,
            is_signed: matches!(T::TYPE, ScalarType::I32 | ScalarType::I64),
            infinity,
        };
        if let Some(table) = request.group_table {
            let output = setup.output_in::<T>(table, request.column)?;
            bits.write = Some(Box::new(move |cx, values| {
                cx.output(output, &values.cast()?)
            }));
        }
        Self::new(setup, request, bits)
    }

    fn new(setup: &mut Setup<'_>, request: &KeyRequest<'_>, bits: Bits<U>) -> Result<Self> {
        Ok(Self {
            bits,
            rows: RowCheck::new(setup, request.column),
            is_descending: request.is_descending,
            make_keys: MakeSortKeys::new(setup)?,
            mark_new_keys: MarkNewKeys::new(setup)?,
            sort: Sort::new(setup)?,
            gather_bits: Gather::new(setup)?,
            gather_rows: Gather::new(setup)?,
        })
    }

    /// For each row, an unsigned number in the column's order.
    fn keys<'a>(&self, cx: Context<'a>) -> Result<Span<'a, U>> {
        let bits = (self.bits.read)(cx)?;
        self.rows.check(cx, bits.length())?;
        let keys = cx.scratch("sort keys", cx.length())?;
        let args = MakeSortKeysArgs {
            bits: &bits,
            is_signed: self.bits.is_signed.into(),
            infinity: self.bits.infinity,
            is_descending: self.is_descending.into(),
            keys: &keys,
        };
        self.make_keys.launch(cx, Grid::items(keys.len()), args)?;
        Ok(keys)
    }
}

impl<U: Summable> SortKey for KeyColumn<U> {
    fn sort<'a>(&self, cx: Context<'a>, so_far: Option<&Span<'_, u32>>) -> Result<Span<'a, u32>> {
        let keys = self.keys(cx)?;
        let Some(so_far) = so_far else {
            return Ok(self.sort.run(cx, &keys)?.rows);
        };
        let keys = self.gather_bits.run(cx, &keys, so_far)?;
        let positions = self.sort.run(cx, &keys)?.rows;
        self.gather_rows.run(cx, so_far, &positions)
    }

    fn mark_changes(
        &self,
        cx: Context<'_>,
        order: &Span<'_, u32>,
        marks: &Span<'_, u8>,
    ) -> Result<()> {
        let keys = &self.keys(cx)?;
        let args = MarkNewKeysArgs { keys, order, marks };
        self.mark_new_keys
            .launch(cx, Grid::items(order.len()), args)
    }

    fn output_groups(&self, cx: Context<'_>, rows: &Span<'_, u32>) -> Result<()> {
        let Some(write) = &self.bits.write else {
            return Ok(());
        };
        write(cx, &self.gather_bits.run(cx, &(self.bits.read)(cx)?, rows)?)
    }
}
