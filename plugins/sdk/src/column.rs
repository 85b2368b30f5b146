//! A column on the host: numbers on the heap or in a device's host arena, or texts.

use std::ops::Range;
use std::sync::Arc;

use septum_core::{Device, Error, ErrorKind, HostBuffer, Result, ScalarType, bail};

use crate::{Cell, Numeric, with_type};

/// Values of one type. Clones share them.
#[derive(Debug, Clone)]
pub struct Column(Data);

#[derive(Debug, Clone)]
enum Data {
    /// The words give the alignment, and the number is the length in bytes.
    Heap(ScalarType, Arc<Vec<u64>>, usize),
    Arena(ScalarType, HostBuffer<u8>),
    Texts(Arc<Texts>),
}

/// Many short texts, stored end to end.
#[derive(Debug, Clone, Default)]
pub struct Texts {
    text: String,
    ends: Vec<usize>,
}

impl Texts {
    /// Adds a text at the end.
    pub fn push(&mut self, text: &str) {
        self.text += text;
        self.ends.push(self.text.len());
    }

    /// The texts in order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.ends.len()).map(|row| self.get(row))
    }

    fn get(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }
}

impl From<Texts> for Column {
    fn from(texts: Texts) -> Self {
        Self(Data::Texts(Arc::new(texts)))
    }
}

impl<T: Numeric> From<&[T]> for Column {
    fn from(values: &[T]) -> Self {
        Self::from_bytes(T::TYPE, bytemuck::cast_slice(values))
    }
}

impl<T: Numeric> From<Vec<T>> for Column {
    fn from(values: Vec<T>) -> Self {
        values.as_slice().into()
    }
}

impl Column {
    /// A copy of numbers in this machine's byte order. Bytes past the last whole number are left out.
    pub fn from_bytes(ty: ScalarType, bytes: &[u8]) -> Self {
        let mut words = vec![0_u64; bytes.len().div_ceil(size_of::<u64>())];
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        Self(Data::Heap(
            ty,
            Arc::new(words),
            bytes.len() - bytes.len() % ty.size_bytes(),
        ))
    }

    /// The numbers in a host buffer, which is not copied. A workflow on that device uploads straight from it.
    pub fn from_host<T: Numeric>(buffer: &HostBuffer<T>) -> Result<Self> {
        Ok(Self(Data::Arena(T::TYPE, buffer.cast()?)))
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match &self.0 {
            Data::Heap(ty, _, size_bytes) => size_bytes / ty.size_bytes(),
            Data::Arena(ty, bytes) => bytes.len() / ty.size_bytes(),
            Data::Texts(texts) => texts.ends.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The type of its numbers. It is `None` for texts, and for any kind of column that is added later.
    pub fn ty(&self) -> Option<ScalarType> {
        match self.0 {
            Data::Heap(ty, ..) | Data::Arena(ty, _) => Some(ty),
            Data::Texts(_) => None,
        }
    }

    /// Whether the numbers are in a device's host arena.
    pub fn is_in_arena(&self) -> bool {
        matches!(self.0, Data::Arena(..))
    }

    /// The texts, if it has texts.
    pub fn texts(&self) -> Option<&Texts> {
        if let Data::Texts(texts) = &self.0 {
            Some(texts)
        } else {
            None
        }
    }

    /// Lends the bytes of the numbers, aligned for their type. A column of texts has none.
    pub fn with_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R) -> Result<R> {
        Ok(match &self.0 {
            Data::Heap(_, words, size_bytes) => read(&bytemuck::cast_slice(words)[..*size_bytes]),
            Data::Arena(_, bytes) if !bytes.is_empty() => read(&bytes.read()?),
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
        match &self.0 {
            Data::Texts(texts) => rows.try_for_each(|row| visit(row, Cell::Text(texts.get(row)))),
            Data::Heap(ty, ..) | Data::Arena(ty, _) => self.with_bytes(|bytes| {
                with_type!(*ty, T => {
                    let values: &[T] = bytemuck::cast_slice(bytes);
                    rows.try_for_each(|row| visit(row, values[row].to_cell()))
                })
            })?,
        }
    }

    /// Converts every value into `to`, which is as long. An error names the row, from 1.
    fn convert_into<T: Numeric>(&self, to: &mut [T]) -> Result<()> {
        self.visit(0..to.len(), |row, cell| {
            let refuse = |why| {
                Error::new(
                    ErrorKind::InvalidInput,
                    format!("row {}: `{cell}` {why}", row + 1),
                )
            };
            T::from_cell(cell)
                .map(|value| to[row] = value)
                .map_err(refuse)
        })
    }

    /// The values as `T`. Those of another type are converted: floats must be finite, and integers must survive.
    pub fn to_vec<T: Numeric>(&self) -> Result<Vec<T>> {
        if self.ty() == Some(T::TYPE) {
            return self.with_bytes(|bytes| bytemuck::cast_slice(bytes).to_vec());
        }
        let mut values = vec![T::default(); self.len()];
        self.convert_into(&mut values).map(|()| values)
    }

    /// The values as `ty` in the host arena of `device`, converted like [`Column::to_vec`] and copied only if need be.
    pub fn to_host(&self, device: &Device, name: &str, ty: ScalarType) -> Result<HostBuffer<u8>> {
        match &self.0 {
            Data::Arena(own, bytes) if *own == ty && bytes.device() == device => Ok(bytes.clone()),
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

    /// Refuses a NaN or an infinity, naming its row.
    pub fn check_finite(&self) -> Result<()> {
        let first = self.with_bytes(|bytes| match self.ty() {
            Some(ScalarType::F32) => first_failing(bytemuck::cast_slice(bytes), f32::is_finite),
            Some(ScalarType::F64) => first_failing(bytemuck::cast_slice(bytes), f64::is_finite),
            _ => None,
        })?;
        first.map_or(Ok(()), |row| {
            self.visit(row..row + 1, |_, cell| {
                bail!(
                    InvalidInput,
                    "row {}: `{cell}` is not a finite number",
                    row + 1
                )
            })
        })
    }
}

/// The first pass has no early exit, so it is vectorised.
fn first_failing<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> Option<usize> {
    let all_pass = values.iter().fold(true, |all, &value| all & test(value));
    if all_pass {
        None
    } else {
        values.iter().position(|&value| !test(value))
    }
}
