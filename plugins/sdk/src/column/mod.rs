//! A column of a table: numbers in the program's memory, in a device's host arena or on the device,
//! strings, or what a file holds.

mod conversion;
mod finite;

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use septum_core::{Buffer, ErrorDetail, ErrorKind, HostBuffer, Result, ScalarType};

pub use self::finite::are_finite;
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
