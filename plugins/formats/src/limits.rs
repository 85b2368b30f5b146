//! The limits on a file, and the memory that reading it may take.

use std::sync::LazyLock;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use septum_core::backend::{allocate_within_limits, host_memory_bytes};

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
    /// Below this a trial allocation says nothing, since the heap has it already.
    const SMALL_BYTES: u64 = 1 << 20;

    let try_allocating = || {
        let mut trial = Vec::<u8>::new();
        let fits = more_bytes < SMALL_BYTES
            || usize::try_from(more_bytes).is_ok_and(|size| trial.try_reserve_exact(size).is_ok());
        std::hint::black_box(trial);
        fits
    };
    allocate(held_bytes, more_bytes, try_allocating)
}

/// Makes room for `more_bytes`, or fails where growing the vector would end the process.
pub(crate) fn reserve(bytes: &mut Vec<u8>, more_bytes: usize) -> Result<()> {
    allocate(bytes.len() as u64, more_bytes as u64, || {
        bytes.try_reserve_exact(more_bytes).is_ok()
    })
}

/// Calls `try_allocating` if `more_bytes` are within the limits of the process and its cgroup.
fn allocate(held_bytes: u64, more_bytes: u64, try_allocating: impl FnOnce() -> bool) -> Result<()> {
    static LIMIT_BYTES: LazyLock<u64> = LazyLock::new(host_memory_bytes);

    let is_allocated = held_bytes.saturating_add(more_bytes) <= *LIMIT_BYTES
        && allocate_within_limits(more_bytes, try_allocating) == Some(true);
    if !is_allocated {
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
