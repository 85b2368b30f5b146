//! The limits on a file, and the memory that reading it may take.

use std::sync::LazyLock;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;

use crate::error::Result;
use crate::{FormatError, ReadOptions};

/// The most columns in a file.
pub(crate) const MAX_COLUMNS: usize = 100_000;
/// The most rows in a file: what a kernel can count.
pub(crate) const MAX_ROWS: u64 = i32::MAX as u64;
/// The longest line of a text file, and the longest header of any file.
pub(crate) const MAX_LINE_BYTES: usize = 1 << 20;

pub(crate) fn check_size(size_bytes: u64, options: &ReadOptions) -> Result<()> {
    if size_bytes > options.max_size_bytes {
        return Err(FormatError::TooLarge {
            limit_bytes: options.max_size_bytes,
        });
    }
    Ok(())
}

pub(crate) fn check_rows(rows: u64) -> Result<()> {
    if rows > MAX_ROWS {
        return Err(FormatError::invalid(format_args!(
            "there are {rows} rows, and the limit for one input is {MAX_ROWS}; split the file"
        )));
    }
    Ok(())
}

pub(crate) fn check_columns(columns: usize) -> Result<()> {
    if columns > MAX_COLUMNS {
        return Err(FormatError::invalid(format_args!(
            "there are {columns} columns, and the limit is {MAX_COLUMNS}"
        )));
    }
    Ok(())
}

/// Fails unless the process can allocate `more_bytes`, beside the `held_bytes` that it has for this
/// file.
///
/// An allocation that fails inside Arrow ends the process, and so does the kernel when a cgroup is
/// full. So this is asked first.
pub(crate) fn check_memory(held_bytes: u64, more_bytes: u64) -> Result<()> {
    /// Below this it is not the file that exhausts the memory.
    const SMALL_BYTES: u64 = 1 << 20;
    static LIMIT_BYTES: LazyLock<u64> = LazyLock::new(septum_core::backend::host_memory_bytes);

    if more_bytes < SMALL_BYTES {
        return Ok(());
    }
    let mut probe = Vec::<u8>::new();
    let can_allocate =
        usize::try_from(more_bytes).is_ok_and(|size| probe.try_reserve_exact(size).is_ok());
    std::hint::black_box(probe);
    if !can_allocate || held_bytes.saturating_add(more_bytes) > *LIMIT_BYTES {
        return Err(FormatError::OutOfMemory {
            needed_bytes: more_bytes,
        });
    }
    Ok(())
}

/// The size of an array's values when each row has its own copy, as it will in an output.
pub(crate) fn expanded_bytes(array: &dyn Array) -> u64 {
    let rows = array.len() as u64;
    let sum = |lengths: &mut dyn Iterator<Item = u32>| lengths.map(u64::from).sum();
    match array.data_type() {
        DataType::Utf8 => span(array.as_string::<i32>().value_offsets()),
        DataType::Binary => span(array.as_binary::<i32>().value_offsets()),
        DataType::LargeUtf8 => span(array.as_string::<i64>().value_offsets()),
        DataType::LargeBinary => span(array.as_binary::<i64>().value_offsets()),
        DataType::Utf8View => sum(&mut array.as_string_view().lengths()),
        DataType::BinaryView => sum(&mut array.as_binary_view().lengths()),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let values = dictionary.values();
            match values.data_type().primitive_width() {
                Some(width) => rows * width as u64,
                None if values.is_empty() => rows,
                None => {
                    let mut sizes = vec![None; values.len()];
                    let size_of = |key: usize| {
                        *sizes[key].get_or_insert_with(|| expanded_bytes(&values.slice(key, 1)))
                    };
                    dictionary.normalized_keys().into_iter().map(size_of).sum()
                }
            }
        }
        DataType::RunEndEncoded(..) => {
            let values = arrow_array::make_array(array.to_data().child_data()[1].clone());
            let largest = (0..values.len())
                .map(|run| expanded_bytes(&values.slice(run, 1)))
                .max();
            rows.saturating_mul(largest.unwrap_or(0))
        }
        other => {
            let data = array.to_data();
            let children = data
                .child_data()
                .iter()
                .cloned()
                .map(arrow_array::make_array);
            let own_bytes = match other {
                DataType::FixedSizeBinary(width) => width.unsigned_abs().into(),
                _ => other.primitive_width().unwrap_or(1) as u64,
            };
            children.fold(rows * own_bytes, |sum, child| {
                sum.saturating_add(expanded_bytes(&child))
            })
        }
    }
}

fn span<T: Copy + Into<i64>>(offsets: &[T]) -> u64 {
    match (offsets.first(), offsets.last()) {
        (Some(&first), Some(&last)) => last.into().abs_diff(first.into()),
        _ => 0,
    }
}
