//! A column of a table: numbers in the program's memory, in a device's host arena or on the device,
//! strings, or what a file holds.

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use septum_core::{Buffer, Device, ErrorDetail, ErrorKind, HostBuffer, Result, ScalarType};

use crate::convert::NOT_FINITE;
use crate::shared_bytes::SharedBytes;
use crate::{Cell, Need, Numeric, Strings, with_type};

/// Values of one type. Clones share them.
#[derive(Debug, Clone)]
pub struct Column {
    data: Data,
    /// Whether [`Column::into_finite`] has checked it.
    is_known_finite: bool,
}

/// Values of a type that steps do not compute on, such as timestamps, lists or the cells of a text
/// file. A run carries them from its input to its outputs as they are.
pub trait Carried: Any + Debug + Send + Sync {
    /// The number of rows.
    fn rows(&self) -> usize;

    /// The type that holds its values exactly, if they are numbers of some kind, such as booleans.
    fn number_type(&self) -> Option<ScalarType> {
        None
    }

    /// Hands each cell of `rows` to `visit`, with its row, until that fails.
    fn visit(
        &self,
        rows: Range<usize>,
        visit: &mut dyn FnMut(usize, Cell<'_>) -> Result<()>,
    ) -> Result<()>;

    /// The values as plain numbers, or an error that names the first row that has none.
    fn to_numbers(&self, need: Need) -> Result<Column>;

    /// The values of `rows`, each of which it has.
    fn take(&self, rows: &[u32]) -> Result<Column>;
}

#[derive(Debug, Clone)]
enum Data {
    Heap {
        ty: ScalarType,
        bytes: SharedBytes,
    },
    Arena {
        ty: ScalarType,
        bytes: HostBuffer<u8>,
    },
    Device {
        ty: ScalarType,
        bytes: Buffer<u8>,
    },
    Strings(Arc<Strings>),
    Carried(Arc<dyn Carried>),
}

/// Where a column's numbers are.
#[derive(Debug, Clone, Copy)]
pub enum Storage<'a> {
    /// In the program's own memory.
    Heap(&'a SharedBytes),
    /// In a device's host arena.
    Arena(&'a HostBuffer<u8>),
    /// In a device's memory.
    Device(&'a Buffer<u8>),
}

impl From<Strings> for Column {
    fn from(strings: Strings) -> Self {
        Self::new(Data::Strings(Arc::new(strings)))
    }
}

impl<T: Numeric> From<&[T]> for Column {
    fn from(values: &[T]) -> Self {
        values.to_vec().into()
    }
}

impl<T: Numeric> From<Vec<T>> for Column {
    fn from(values: Vec<T>) -> Self {
        Self::from_owner(values)
    }
}

impl Column {
    fn new(data: Data) -> Self {
        Self {
            data,
            is_known_finite: false,
        }
    }

    /// A column that is carried as it is.
    pub fn from_carried(values: impl Carried) -> Self {
        Self::new(Data::Carried(Arc::new(values)))
    }

    /// The values, if they are carried as a `C`.
    pub fn carried<C: Carried>(&self) -> Option<&C> {
        match &self.data {
            Data::Carried(values) => (&**values as &dyn Any).downcast_ref(),
            _ => None,
        }
    }

    /// A copy of numbers in this machine's byte order. Bytes past the last whole number are left
    /// out.
    pub fn from_bytes(ty: ScalarType, bytes: &[u8]) -> Self {
        let whole = &bytes[..bytes.len() - bytes.len() % ty.size_bytes()];
        with_type!(ty, T => bytemuck::pod_collect_to_vec::<u8, T>(whole).into())
    }

    /// The numbers that `owner` holds, such as an `Arc<[f32]>` or a wrapper of another library's
    /// array. They are not copied, and the CPU device computes on them in place.
    pub fn from_owner<T: Numeric>(owner: impl AsRef<[T]> + Send + Sync + 'static) -> Self {
        Self::new(Data::Heap {
            ty: T::TYPE,
            bytes: SharedBytes::new(owner),
        })
    }

    /// The numbers in a device's buffer, which is not copied. A workflow on that device reads them
    /// in place.
    pub fn from_device<T: Numeric>(buffer: &Buffer<T>) -> Result<Self> {
        Ok(Self::new(Data::Device {
            ty: T::TYPE,
            bytes: buffer.cast()?,
        }))
    }

    /// The numbers in a host buffer, which is not copied. A workflow on that device uploads
    /// straight from it.
    pub fn from_host<T: Numeric>(buffer: &HostBuffer<T>) -> Result<Self> {
        Ok(Self::new(Data::Arena {
            ty: T::TYPE,
            bytes: buffer.cast()?,
        }))
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match &self.data {
            Data::Heap { ty, bytes } => bytes.as_ref().len() / ty.size_bytes(),
            Data::Device { ty, bytes } => bytes.len() / ty.size_bytes(),
            Data::Arena { ty, bytes } => bytes.len() / ty.size_bytes(),
            Data::Strings(strings) => strings.len(),
            Data::Carried(values) => values.rows(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The type of its numbers. It is `None` for strings and for carried values.
    pub fn ty(&self) -> Option<ScalarType> {
        match self.data {
            Data::Heap { ty, .. } | Data::Arena { ty, .. } | Data::Device { ty, .. } => Some(ty),
            Data::Strings(_) | Data::Carried(_) => None,
        }
    }

    /// Like [`Column::ty`], and for carried values [`Carried::number_type`].
    pub fn number_type(&self) -> Option<ScalarType> {
        match &self.data {
            Data::Carried(values) => values.number_type(),
            _ => self.ty(),
        }
    }

    /// Where the numbers are. It is `None` for strings and for carried values.
    pub fn storage(&self) -> Option<Storage<'_>> {
        match &self.data {
            Data::Heap { bytes, .. } => Some(Storage::Heap(bytes)),
            Data::Arena { bytes, .. } => Some(Storage::Arena(bytes)),
            Data::Device { bytes, .. } => Some(Storage::Device(bytes)),
            Data::Strings(_) | Data::Carried(_) => None,
        }
    }

    /// The buffer of a column that is on a device and has numbers of type `T`.
    pub fn device_buffer<T: Numeric>(&self) -> Option<Buffer<T>> {
        match &self.data {
            Data::Device { ty, bytes } if *ty == T::TYPE => bytes.cast().ok(),
            _ => None,
        }
    }

    /// Whether [`Column::into_finite`] has checked it.
    pub fn is_known_finite(&self) -> bool {
        self.is_known_finite
    }

    /// The strings, if it has strings.
    pub fn strings(&self) -> Option<&Strings> {
        if let Data::Strings(strings) = &self.data {
            Some(strings)
        } else {
            None
        }
    }

    /// Lends the bytes of the numbers, aligned for their type. A column of strings has none.
    /// One on a device is downloaded for each call.
    pub fn with_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R) -> Result<R> {
        Ok(match &self.data {
            Data::Heap { bytes, .. } => read(bytes.as_ref()),
            Data::Device { bytes, .. } if !bytes.is_empty() => {
                let stream = bytes.device().stream("column")?;
                let downloaded = stream.download(bytes)?;
                stream.synchronize()?;
                read(&downloaded.read()?)
            }
            Data::Arena { bytes, .. } if !bytes.is_empty() => read(&bytes.read()?),
            _ => read(bytemuck::cast_slice::<u64, u8>(&[])),
        })
    }

    /// Hands each cell of `rows` to `visit`, with its row, until that fails.
    pub fn visit(
        &self,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, Cell<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut rows = rows.start..rows.end.min(self.len());
        match &self.data {
            Data::Strings(strings) => {
                rows.try_for_each(|row| visit(row, Cell::Text(strings.get(row))))
            }
            Data::Carried(values) => values.visit(rows, &mut visit),
            Data::Heap { ty, .. } | Data::Arena { ty, .. } | Data::Device { ty, .. } => self
                .with_bytes(|bytes| {
                    with_type!(*ty, T => {
                        let values: &[T] = bytemuck::cast_slice(bytes);
                        rows.try_for_each(|row| visit(row, values[row].to_cell()))
                    })
                })?,
        }
    }

    /// A column on the host with the values of `rows`, in that order.
    pub fn take(&self, rows: &[u32]) -> Result<Self> {
        let len = self.len();
        if let Some(&row) = rows.iter().find(|&&row| row as usize >= len) {
            return Err(NoSuchRow { row, len }.into());
        }
        match &self.data {
            Data::Carried(values) => values.take(rows),
            Data::Strings(strings) => {
                let mut taken = Strings::default();
                for &row in rows {
                    taken.push(strings.get(row as usize));
                }
                Ok(taken.into())
            }
            Data::Heap { ty, .. } | Data::Arena { ty, .. } | Data::Device { ty, .. } => self
                .with_bytes(|bytes| {
                    with_type!(*ty, T => {
                        let values: &[T] = bytemuck::cast_slice(bytes);
                        Vec::from_iter(rows.iter().map(|&row| values[row as usize])).into()
                    })
                }),
        }
    }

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

    /// This column, checked like [`Column::check_finite`] once and for all. Its values must not
    /// change afterwards.
    pub fn into_finite(self) -> Result<Self> {
        self.check_finite()?;
        Ok(Self {
            is_known_finite: true,
            ..self
        })
    }

    /// Refuses a NaN or an infinity, naming its row.
    pub fn check_finite(&self) -> Result<()> {
        if self.is_known_finite {
            return Ok(());
        }
        let Some(ty) = self.ty() else {
            return Ok(());
        };
        let first = self.with_bytes(|bytes| {
            if are_finite(bytes, ty) {
                return None;
            }
            let mut values = bytes.chunks(ty.size_bytes());
            values.position(|value| !are_finite(value, ty))
        })?;
        let Some(row) = first else {
            return Ok(());
        };
        self.visit(row..row + 1, |_, cell| {
            Err(BadValue::new(row, cell, NOT_FINITE).into())
        })
    }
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

#[derive(Debug, thiserror::Error)]
#[error("cannot take the row at index {row} from a column of {len}")]
struct NoSuchRow {
    row: u32,
    len: usize,
}

impl ErrorDetail for NoSuchRow {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}

/// A value that is not what a step needs.
#[derive(Debug, thiserror::Error)]
#[error("row {row}: `{value}` {reason}")]
struct BadValue {
    /// From 1.
    row: usize,
    value: String,
    reason: &'static str,
}

impl BadValue {
    #[cold]
    fn new(index: usize, cell: Cell<'_>, reason: &'static str) -> Self {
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

/// Whether `bytes`, which are aligned numbers of type `ty`, have no infinity and no NaN.
pub fn are_finite(bytes: &[u8], ty: ScalarType) -> bool {
    // Adding one to an exponent carries into the sign only if it is all ones. This is vectorised
    // several times better than `is_finite`.
    macro_rules! has_no_carry {
        ($float:ty, $bits:ty) => {{
            let exponent_bits = <$float>::INFINITY.to_bits();
            let one = <$float>::MIN_POSITIVE.to_bits();
            let values: &[$bits] = bytemuck::cast_slice(bytes);
            let sums = values.iter().map(|bits| (bits & exponent_bits) + one);
            sums.fold(0, |all, sum| all | sum).leading_zeros() > 0
        }};
    }
    match ty {
        ScalarType::F32 => has_no_carry!(f32, u32),
        ScalarType::F64 => has_no_carry!(f64, u64),
        _ => true,
    }
}
