//! The structs and lists by which a library says what it offers: making them, and reading them.

use std::ffi::c_char;
use std::mem::{MaybeUninit, offset_of};
use std::ptr::null;

use septum_core::{ErrorDetail, ErrorKind, Result};

use super::{CodeEntry, PluginEntry, SourceEntry, StageEntry, WorkflowEntry, c_string};

/// A value that lasts as long as the library, which is never unloaded.
pub fn leak<T>(value: T) -> *const T {
    Box::leak(Box::new(value))
}

/// The same for a string.
pub fn leak_str(string: &str) -> *const c_char {
    c_string(string).into_raw()
}

/// The same for a list, which ends in null.
pub fn leak_list<T>(items: impl IntoIterator<Item = *const T>) -> *const *const T {
    let list: Vec<*const T> = items.into_iter().chain([null()]).collect();
    list.leak().as_ptr()
}

/// The pointers of a list that ends in null.
///
/// # Safety
///
/// `list` is null, or is such a list.
pub unsafe fn list_items<T>(list: *const *const T) -> Vec<*const T> {
    if list.is_null() {
        return Vec::new();
    }
    // SAFETY: nothing past the null is read.
    let items = (0..).map(|index| unsafe { *list.add(index) });
    items.take_while(|item| !item.is_null()).collect()
}

/// A struct of a header that has a `size`, and may grow at its end.
///
/// # Safety
///
/// Zeros are a valid value for each of its fields.
pub unsafe trait Entry: Sized {
    /// Its name in the header.
    const NAME: &str;
    /// Where its `size` is.
    const SIZE_OFFSET: usize = 0;
    /// Its size in the first header that had it, which must stay when it grows.
    const MIN_SIZE_BYTES: usize;
}

// SAFETY: it has only numbers and pointers.
unsafe impl Entry for PluginEntry {
    const NAME: &str = "SeptumPlugin";
    const SIZE_OFFSET: usize = offset_of!(Self, size);
    const MIN_SIZE_BYTES: usize = offset_of!(Self, plugin_version);
}

// SAFETY: it has only numbers and pointers.
unsafe impl Entry for SourceEntry {
    const NAME: &str = "SeptumSource";
    const MIN_SIZE_BYTES: usize = offset_of!(Self, copy_of);
}

// SAFETY: it has only numbers and pointers.
unsafe impl Entry for CodeEntry {
    const NAME: &str = "SeptumCode";
    const MIN_SIZE_BYTES: usize = offset_of!(Self, info);
}

// SAFETY: it has only numbers, pointers and optional functions.
unsafe impl Entry for StageEntry {
    const NAME: &str = "SeptumStage";
    const MIN_SIZE_BYTES: usize = offset_of!(Self, continues);
}

// SAFETY: it has only numbers and pointers.
unsafe impl Entry for WorkflowEntry {
    const NAME: &str = "SeptumWorkflow";
    const MIN_SIZE_BYTES: usize = offset_of!(Self, text) + size_of::<usize>();
}

/// A copy of a library's struct, with zeros for the fields that its header did not have yet.
///
/// # Safety
///
/// `entry` is null, or is as long as its `size` says.
pub unsafe fn read_entry<T: Entry>(entry: *const T) -> Result<T> {
    if entry.is_null() {
        return Err(EntryError::Null { name: T::NAME }.into());
    }
    // SAFETY: every version of the struct has its size there.
    let size_bytes = unsafe { *entry.byte_add(T::SIZE_OFFSET).cast::<usize>() };
    if size_bytes < T::MIN_SIZE_BYTES {
        let error = EntryError::Short {
            name: T::NAME,
            size_bytes,
            needed_bytes: T::MIN_SIZE_BYTES,
        };
        return Err(error.into());
    }

    let mut copy = MaybeUninit::<T>::zeroed();
    let shared_bytes = size_bytes.min(size_of::<T>());
    // SAFETY: both structs have these bytes, and zeros are valid for the rest.
    unsafe {
        copy.as_mut_ptr()
            .cast::<u8>()
            .copy_from_nonoverlapping(entry.cast(), shared_bytes);
        Ok(copy.assume_init())
    }
}

#[derive(Debug, thiserror::Error)]
enum EntryError {
    #[error("its `{name}` is NULL")]
    Null { name: &'static str },
    #[error(
        "its `{name}` has {size_bytes} bytes and needs {needed_bytes}; \
         set `size` to `sizeof({name})`"
    )]
    Short {
        name: &'static str,
        size_bytes: usize,
        needed_bytes: usize,
    },
}

impl ErrorDetail for EntryError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Plugin
    }
}
