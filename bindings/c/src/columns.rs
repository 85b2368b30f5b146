//! Columns on the caller's memory.

use std::ffi::c_void;

use septum::sdk::{Column, Numeric, Storage, with_type};
use septum::{Device, Result, ScalarType};

use crate::arguments::{SeptumType, scalar_type};
use crate::error::CallError;

/// Numbers in the caller's memory, on the host.
struct Borrowed<T> {
    start: *const T,
    len: usize,
}

// SAFETY: they are only read, and the caller leaves them alone while they are borrowed.
unsafe impl<T: Sync> Send for Borrowed<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Borrowed<T> {}

impl<T: Numeric> AsRef<[T]> for Borrowed<T> {
    fn as_ref(&self) -> &[T] {
        // SAFETY: `borrow` has checked the pointer, and its caller vouches for the elements.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

/// A column on `rows` numbers at `values`, which are not copied.
///
/// # Safety
///
/// Unless `values` is null, they are there and do not change whenever the column is read.
pub(crate) unsafe fn borrow(
    name: &str,
    ty: SeptumType,
    values: *const c_void,
    rows: usize,
) -> Result<Column> {
    let ty = scalar_type(ty)?;
    if rows == 0 {
        return Ok(Column::from_bytes(ty, &[]));
    }
    check_extent(name, values.is_null(), rows)?;
    check_alignment(name, ty, values as u64)?;
    Ok(with_type!(ty, T => Column::from_owner(Borrowed::<T> { start: values.cast(), len: rows })))
}

/// Numbers in the caller's memory, on a device that is not known until an engine runs.
#[derive(Clone, Copy)]
pub(crate) struct DeviceValues {
    pub ty: ScalarType,
    pub handle: u64,
    pub offset_bytes: usize,
    pub rows: usize,
}

impl DeviceValues {
    pub fn check(&self, name: &str) -> Result<()> {
        check_extent(name, self.handle == 0 && self.rows > 0, self.rows)?;
        let address = self.handle.wrapping_add(self.offset_bytes as u64);
        check_alignment(name, self.ty, address)
    }

    /// # Safety
    ///
    /// The numbers are in the memory of `device`, and do not change whenever the column is read.
    pub unsafe fn import(&self, name: &str, device: &Device) -> Result<Column> {
        let Self {
            ty,
            handle,
            offset_bytes,
            rows,
        } = *self;
        with_type!(ty, T => {
            // SAFETY: the caller's duty. A workflow never writes its input.
            let buffer = unsafe { device.import::<T>(name, handle, offset_bytes, rows, ()) }?;
            Column::from_device(&buffer)
        })
    }
}

fn check_extent(name: &str, is_null: bool, rows: usize) -> Result<()> {
    if is_null {
        let column = name.to_owned();
        return Err(CallError::NullValues { column, rows }.into());
    }
    if u32::try_from(rows).is_err() {
        let column = name.to_owned();
        return Err(CallError::TooManyRows { column, rows }.into());
    }
    Ok(())
}

fn check_alignment(name: &str, ty: ScalarType, address: u64) -> Result<()> {
    if address.is_multiple_of(ty.size_bytes() as u64) {
        return Ok(());
    }
    let column = name.to_owned();
    Err(CallError::Misaligned {
        column,
        address,
        ty,
    }
    .into())
}

/// Whether the two are on the same memory.
pub(crate) fn are_same(one: &Column, other: &Column) -> bool {
    match (one.storage(), other.storage()) {
        (Some(Storage::Heap(one)), Some(Storage::Heap(other))) => {
            std::ptr::eq(one.as_ref(), other.as_ref())
        }
        (Some(Storage::Device(one)), Some(Storage::Device(other))) => one.is_same(other),
        _ => false,
    }
}

/// The values as `ty`, in host memory of septum's own.
pub(crate) fn copy_to_host(column: &Column, ty: ScalarType) -> Result<Column> {
    with_type!(ty, T => column.to_vec::<T>().map(Column::from))
}
