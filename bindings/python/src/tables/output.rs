//! A run's outputs as arrays that depend on neither the engine nor the caller's own arrays.

use arrow_array::RecordBatch;
use numpy::PyArray1;
use numpy::ndarray::ArrayView1;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use septum::formats::table_to_batch;
use septum::sdk::{Column, Storage, Table, with_type};
use septum::workflow::Outputs;
use septum::{Buffer, HostBuffer, ScalarType};

use super::carried::CarriedArray;
use super::input::Input;
use super::values::batch_to_python;
use crate::devices::{Gpu, SharedDevice};
use crate::dlpack::{DeviceArray, copy_on_device};
use crate::error::Result;

/// A smaller column is copied, so that many small results do not keep a device's slabs.
const MIN_SHARED_BYTES: usize = 64 << 10;

/// The outputs, with all done that needs no GIL.
pub struct Results {
    tables: Vec<(String, Vec<(String, ResultColumn)>)>,
}

enum ResultColumn {
    /// It is in septum's host memory, and nothing else has it.
    Shared(ScalarType, HostBuffer<u8>),
    /// It is on the host, and will be copied.
    Numbers(ScalarType, Column),
    OnGpu(DeviceArray),
    /// A [`CarriedArray`].
    Carried(Column),
    /// A batch of one column.
    Other(RecordBatch),
}

/// The `base` of a NumPy array on septum's memory.
#[pyclass(frozen, module = "septum._native")]
struct Memory(#[expect(dead_code, reason = "it is only kept")] HostBuffer<u8>);

impl Results {
    /// `gpu` is where `inputs` are, and so where numbers go.
    pub fn new(
        outputs: &Outputs,
        inputs: &[Input],
        shared: &SharedDevice,
        gpu: Option<Gpu>,
    ) -> septum::Result<Self> {
        let mut tables = Vec::new();
        for (table_name, table) in outputs.tables() {
            let mut columns = Vec::new();
            for (name, column) in table.columns() {
                let result = match (column.ty(), gpu) {
                    (Some(ty), Some(gpu)) => {
                        let buffer = own_buffer(name, column, inputs, shared)?;
                        ResultColumn::OnGpu(DeviceArray::new(buffer, ty, gpu, &shared.quarantine))
                    }
                    _ => ResultColumn::on_host(name, column)?,
                };
                columns.push((name.to_owned(), result));
            }
            tables.push((table_name.to_owned(), columns));
        }
        Ok(Self { tables })
    }

    /// A dict of tables, each a dict of columns.
    pub fn into_python(self, py: Python<'_>) -> Result<Bound<'_, PyDict>> {
        let tables = PyDict::new(py);
        for (table_name, columns) in self.tables {
            let table = PyDict::new(py);
            for (name, column) in columns {
                table.set_item(name, column.into_python(py)?)?;
            }
            tables.set_item(table_name, table)?;
        }
        Ok(tables)
    }
}

/// The numbers of `column` on the device, in memory that is none of the inputs'.
fn own_buffer(
    name: &str,
    column: &Column,
    inputs: &[Input],
    shared: &SharedDevice,
) -> septum::Result<Buffer<u8>> {
    match column.storage() {
        Some(Storage::Device(buffer)) if *buffer.device() == shared.device => {
            let is_same = |own: &Column| matches!(own.storage(), Some(Storage::Device(own)) if own.is_same(buffer));
            if inputs.iter().flat_map(Input::columns).any(is_same) {
                return copy_on_device(buffer);
            }
            Ok(buffer.clone())
        }
        _ => {
            let stream = shared.device.stream("python")?;
            let buffer = column.with_bytes(|bytes| stream.upload(name, bytes))??;
            stream.synchronize()?;
            Ok(buffer)
        }
    }
}

impl ResultColumn {
    fn on_host(name: &str, column: &Column) -> septum::Result<Self> {
        Ok(match (column.ty(), column.storage()) {
            (Some(ty), Some(Storage::Arena(bytes))) if bytes.len() >= MIN_SHARED_BYTES => {
                Self::Shared(ty, bytes.clone())
            }
            (Some(ty), _) => Self::Numbers(ty, column.clone()),
            _ if column.carried::<CarriedArray>().is_some() => Self::Carried(column.clone()),
            _ => Self::Other(table_to_batch(&Table::new().with(name, column.clone())?)?),
        })
    }

    fn into_python(self, py: Python<'_>) -> Result<Bound<'_, PyAny>> {
        Ok(match self {
            Self::Shared(ty, bytes) => {
                let address = bytes.read()?.as_ptr();
                let len = bytes.len() / ty.size_bytes();
                let base = Bound::new(py, Memory(bytes))?.into_any();
                // SAFETY: the base keeps the numbers where they are, and no command uses them.
                with_type!(ty, T => unsafe {
                    let view = ArrayView1::from_shape_ptr(len, address.cast::<T>());
                    PyArray1::borrow_from_array(&view, base).into_any()
                })
            }
            Self::Numbers(ty, column) => column.with_bytes(|bytes| {
                with_type!(ty, T => PyArray1::<T>::from_slice(py, bytemuck::cast_slice(bytes)).into_any())
            })?,
            Self::OnGpu(array) => Bound::new(py, array)?.into_any(),
            Self::Carried(column) => {
                let carried = column.carried::<CarriedArray>().expect("it was checked");
                carried.array.bind(py).call_method0("copy")?
            }
            Self::Other(batch) => {
                let (_, values) = batch_to_python(py, &batch)?.remove(0);
                values.call_method0("to_numpy")?
            }
        })
    }
}
