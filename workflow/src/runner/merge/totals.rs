//! Adds the rows with equal keys of many inputs' histograms or groups. No order of the inputs can
//! change the result.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use septum_core::{Result, ScalarType};
use septum_sdk::{Cell, Column, Numeric, Strings, Table, with_type};

use super::exact_sum::ExactSum;
use crate::engine::Totals;

pub(super) struct MergedTotals {
    /// The table's columns, in order.
    names: Vec<String>,
    /// The kept columns that have one value in each input, and then the table's own keys.
    keys: Vec<KeyColumn>,
    counts: Vec<String>,
    sums: Vec<String>,
    rows: BTreeMap<Vec<Key>, Row>,
}

struct KeyColumn {
    name: String,
    /// Text has none.
    ty: Option<ScalarType>,
}

struct Row {
    counts: Vec<i64>,
    sums: Vec<ExactSum>,
}

/// A cell of a key column.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Integer(i128),
    Float(FloatKey),
    Text(String),
}

/// The two zeros are one key, and so are all NaNs, which come last.
struct FloatKey(f64);

impl Ord for FloatKey {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_nan = || self.0.is_nan().cmp(&other.0.is_nan());
        self.0.partial_cmp(&other.0).unwrap_or_else(by_nan)
    }
}

impl PartialOrd for FloatKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for FloatKey {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for FloatKey {}

impl Key {
    fn of(cell: Cell<'_>) -> Self {
        // Adding zero makes a negative one positive.
        match cell {
            Cell::Integer(value) => Self::Integer(value),
            Cell::Single(value) => Self::Float(FloatKey(f64::from(value) + 0.0)),
            Cell::Double(value) => Self::Float(FloatKey(value + 0.0)),
            Cell::Text(text) => match i64::from_text(text.trim()) {
                Ok(value) => Self::Integer(value.into()),
                Err(_) => Self::Text(text.to_owned()),
            },
        }
    }

    fn cell(&self) -> Cell<'_> {
        match self {
            Self::Integer(value) => Cell::Integer(*value),
            Self::Float(FloatKey(value)) => Cell::Double(*value),
            Self::Text(text) => Cell::Text(text),
        }
    }
}

impl MergedTotals {
    /// No rows yet, with the columns of `table`.
    pub fn new(table: &Table, totals: &Totals) -> Self {
        let sums: Vec<String> = totals.sums.iter().map(|(name, _)| name.clone()).collect();
        let names: Vec<String> = table.columns().map(|(name, _)| name.to_owned()).collect();
        let is_kept = |name: &&String| {
            !totals.keys.contains(name) && !totals.counts.contains(name) && !sums.contains(name)
        };
        let key_names = names.iter().filter(is_kept).chain(&totals.keys);
        let key_column = |name: &String| KeyColumn {
            name: name.clone(),
            ty: table.column(name).ok().and_then(Column::ty),
        };
        Self {
            keys: key_names.map(key_column).collect(),
            counts: totals.counts.clone(),
            rows: BTreeMap::new(),
            names,
            sums,
        }
    }

    /// Adds a table with the same columns.
    pub fn add(&mut self, table: &Table, totals: &Totals) -> Result<()> {
        let mut keys: Vec<Vec<Key>> = (0..table.rows()).map(|_| Vec::new()).collect();
        for key in &mut self.keys {
            let column = table.column(&key.name)?;
            // Inputs may have a key in different types. The result then has the widest.
            key.ty = key.ty.filter(|_| key.ty == column.ty());
            column.visit(0..table.rows(), |row, cell| {
                keys[row].push(Key::of(cell));
                Ok(())
            })?;
        }
        let counts = self.counts.iter().map(|name| table.values::<i64>(name));
        let counts = counts.collect::<Result<Vec<_>>>()?;
        let terms = totals.sums.iter().map(|(_, terms)| terms.to_vec::<f64>());
        let terms = terms.collect::<Result<Vec<_>>>()?;

        for (index, key) in keys.into_iter().enumerate() {
            // An input with no rows has no value for a kept column, and nothing in its bins.
            let is_blank = key.contains(&Key::Text(String::new()));
            if is_blank && counts.iter().all(|own| own[index] == 0) {
                continue;
            }

            let row = self.rows.entry(key).or_insert_with(|| Row {
                counts: vec![0; counts.len()],
                sums: terms.iter().map(|_| ExactSum::default()).collect(),
            });
            for (total, own) in row.counts.iter_mut().zip(&counts) {
                *total = total.wrapping_add(own[index]);
            }
            for (sum, own) in row.sums.iter_mut().zip(&terms) {
                let per_row = own.len() / table.rows();
                own[index * per_row..][..per_row]
                    .iter()
                    .for_each(|&term| sum.add(term));
            }
        }
        Ok(())
    }

    /// The rows in the order of their keys.
    pub fn to_table(&self) -> Result<Table> {
        let rows = || self.rows.values();
        let mut table = Table::with_rows(self.rows.len());
        for name in &self.names {
            let position_in = |names: &[String]| names.iter().position(|own| own == name);
            if let Some(index) = position_in(&self.counts) {
                table.push(name, Vec::from_iter(rows().map(|row| row.counts[index])))?;
            } else if let Some(index) = position_in(&self.sums) {
                table.push(
                    name,
                    Vec::from_iter(rows().map(|row| row.sums[index].rounded())),
                )?;
            } else if let Some(index) = self.keys.iter().position(|key| key.name == *name) {
                table.push(name, self.key_column(index))?;
            }
        }
        Ok(table)
    }

    /// The keys at `index`, in the first type that holds them all.
    fn key_column(&self, index: usize) -> Column {
        let cells = || self.rows.keys().map(|key| key[index].cell());
        let types = [ScalarType::I64, ScalarType::U64, ScalarType::F64];
        for ty in self.keys[index].ty.into_iter().chain(types) {
            let numbers: Result<Column, _> = with_type!(ty, T => {
                cells().map(T::from_cell).collect::<Result<Vec<T>, _>>().map(Column::from)
            });
            if let Ok(column) = numbers {
                return column;
            }
        }

        let mut strings = Strings::default();
        cells().for_each(|cell| strings.push(&cell.to_string()));
        strings.into()
    }
}
