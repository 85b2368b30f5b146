//! A column's values in the type that a step or a program asks for.

use septum_core::{Device, ErrorDetail, ErrorKind, HostBuffer, Result, ScalarType};

use super::{Column, Data};
use crate::{Cell, Need, Numeric, with_type};

impl Column {
    /// Converts every value into `to`, which is as long. An error names the row, from 1.
    fn convert_into<T: Numeric>(&self, to: &mut [T]) -> Result<()> {
        // NumPy's usual floats, for the usual kernel.
        let is_rounding = self.ty() == Some(ScalarType::F64) && T::TYPE == ScalarType::F32;
        if is_rounding && self.with_bytes(|from| round_all(from, bytemuck::cast_slice_mut(to)))? {
            return Ok(());
        }
        self.visit(0..to.len(), |row, cell| {
            to[row] = T::from_cell(cell).map_err(|reason| BadValue::new(row, cell, reason))?;
            Ok(())
        })
    }

    /// The values as `T`. Those of another type are converted: floats are rounded, and integers
    /// must convert exactly.
    pub fn to_vec<T: Numeric>(&self) -> Result<Vec<T>> {
        match &self.data {
            Data::Carried(values) => return values.to_numbers(Need::Numbers(T::TYPE))?.to_vec(),
            Data::Arena { ty, bytes } if *ty == T::TYPE => return bytes.cast()?.to_vec(),
            _ => {}
        }
        let mut values = bytemuck::zeroed_vec(self.len());
        self.copy_to(&mut values)?;
        Ok(values)
    }

    /// Like [`Column::to_vec`], into a slice of the same length. Several threads copy a large
    /// output of a workflow.
    pub fn copy_to<T: Numeric>(&self, values: &mut [T]) -> Result<()> {
        if values.len() != self.len() {
            let error = WrongLength {
                rows: self.len(),
                len: values.len(),
            };
            return Err(error.into());
        }
        match &self.data {
            Data::Carried(carried) => carried.to_numbers(Need::Numbers(T::TYPE))?.copy_to(values),
            _ if self.ty() != Some(T::TYPE) => self.convert_into(values),
            Data::Arena { bytes, .. } => bytes.cast()?.copy_to(values),
            _ => self.with_bytes(|bytes| values.copy_from_slice(bytemuck::cast_slice(bytes))),
        }
    }

    /// The values as `ty` in the host arena of `device`, converted like [`Column::to_vec`] and
    /// copied only if need be.
    pub fn to_host(&self, device: &Device, name: &str, ty: ScalarType) -> Result<HostBuffer<u8>> {
        match &self.data {
            Data::Arena { ty: own, bytes } if *own == ty && bytes.device() == device => {
                Ok(bytes.clone())
            }
            Data::Carried(values) => values
                .to_numbers(Need::Numbers(ty))?
                .to_host(device, name, ty),
            _ if self.ty() == Some(ty) => {
                self.with_bytes(|bytes| device.host_buffer_from(name, bytes))?
            }
            _ => with_type!(ty, T => {
                let buffer = device.host_buffer::<T>(name, self.len())?;
                self.convert_into(&mut buffer.write()?)?;
                buffer.cast()
            }),
        }
    }

    /// The values as integers of one sign: as they are, or else as `i64`, or else as `u64`.
    pub fn to_keys(&self) -> Result<Self> {
        if let Data::Carried(values) = &self.data {
            return values.to_numbers(Need::Key);
        }
        if self.ty().is_some_and(|ty| !ty.is_float()) {
            return Ok(self.clone());
        }
        self.to_vec::<i64>().map(Self::from).or_else(|not_signed| {
            let unsigned = self.to_vec::<u64>();
            unsigned.map(Self::from).map_err(|_| not_signed)
        })
    }
}

/// Rounds the `f64` in `bytes`, in a loop that vectorises. Returns whether all results are finite, so
/// that none can be an overflow.
fn round_all(bytes: &[u8], to: &mut [f32]) -> bool {
    let mut are_all_finite = true;
    for (value, from) in to.iter_mut().zip(bytes.as_chunks().0) {
        *value = f64::from_ne_bytes(*from) as f32;
        are_all_finite &= value.is_finite();
    }
    are_all_finite
}

#[derive(Debug, thiserror::Error)]
#[error("cannot copy a column of {rows} rows to a slice of {len}")]
struct WrongLength {
    rows: usize,
    len: usize,
}

impl ErrorDetail for WrongLength {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}

/// A value that is not what a step needs.
#[derive(Debug, thiserror::Error)]
#[error("row {row}: `{value}` {reason}")]
pub(super) struct BadValue {
    /// From 1.
    row: usize,
    value: String,
    reason: &'static str,
}

impl BadValue {
    #[cold]
    pub fn new(index: usize, cell: Cell<'_>, reason: &'static str) -> Self {
        Self {
            row: index + 1,
            value: cell.to_string(),
            reason,
        }
    }
}

impl ErrorDetail for BadValue {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }
}
