//! Files with a row for each event and lists in it, read with a row for each item.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt64Array};
use arrow_schema::{DataType, FieldRef};

use crate::FormatError;
use crate::numbers::BadCell;

/// The column with the number of an item's row, unless the file has one of this name.
pub(crate) const EVENT_COLUMN: &str = "event";

/// The field of the items, if `data_type` is that of lists.
pub(crate) fn item_field(data_type: &DataType) -> Option<&FieldRef> {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Some(item)
        }
        _ => None,
    }
}

/// The items of some rows of lists. A null is an empty list.
pub(crate) struct Items {
    pub values: ArrayRef,
    /// Of each list.
    pub lengths: Vec<usize>,
}

impl Items {
    pub fn of(lists: &ArrayRef) -> Result<Self, FormatError> {
        let Some(item) = item_field(lists.data_type()) else {
            return Err(FormatError::invalid("its values are not lists"));
        };
        let lists = arrow_cast::cast(lists, &DataType::LargeList(item.clone()))?;
        let lists = lists.as_list::<i64>();
        let offsets = lists.value_offsets();
        let range_of = |row: usize| {
            let start = offsets[row] as usize;
            let end = offsets[row + 1] as usize;
            start..if lists.is_null(row) { start } else { end }
        };

        let lengths: Vec<usize> = (0..lists.len()).map(|row| range_of(row).len()).collect();
        let values = if lists.null_count() == 0 {
            let count = lengths.iter().sum();
            lists.values().slice(offsets[0] as usize, count)
        } else {
            // A null may cover items.
            let positions = (0..lists.len()).flat_map(range_of).map(|at| at as u64);
            arrow_select::take::take(
                lists.values(),
                &UInt64Array::from_iter_values(positions),
                None,
            )?
        };
        Ok(Self { values, lengths })
    }
}

/// How the rows of a batch become items.
pub(crate) struct Expansion {
    /// The name of the column that has decided it.
    column: String,
    lengths: Vec<usize>,
    /// For each item, its row.
    rows: UInt64Array,
}

impl Expansion {
    pub fn new(column: &str, lengths: Vec<usize>) -> Self {
        let mut rows = Vec::with_capacity(lengths.iter().sum());
        for (row, &length) in (0..).zip(&lengths) {
            rows.extend(std::iter::repeat_n(row, length));
        }
        Self {
            column: column.to_owned(),
            lengths,
            rows: rows.into(),
        }
    }

    /// For each item, its row.
    pub fn rows(&self) -> &[u64] {
        self.rows.values()
    }

    /// A value for each item: its own if `array` has lists, and else that of its row.
    pub fn apply(&self, array: &ArrayRef) -> Result<ArrayRef, BadCell> {
        if item_field(array.data_type()).is_none() {
            let repeated = arrow_select::take::take(array, &self.rows, None);
            return Ok(repeated.map_err(FormatError::from)?);
        }

        let Items { values, lengths } = Items::of(array)?;
        let mut pairs = lengths.iter().zip(&self.lengths);
        match pairs.position(|(own, expected)| own != expected) {
            None => Ok(values),
            Some(row) => Err(BadCell {
                row,
                message: format!(
                    "the list has a length of {}, but that of `{}` has {}; lists that are read or \
                     written together must be equally long, so name an output's `columns`",
                    lengths[row], self.column, self.lengths[row]
                ),
            }),
        }
    }
}
