//! A table from Python: a file, columns, or Arrow's batches.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_schema::SchemaRef;
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods, npyffi};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use septum::formats::c_data::import_stream;
use septum::formats::{FormatError, ReadOptions, Reader, Sink, TableFile};
use septum::sdk::{Column, Numeric, Table, with_type};
use septum::workflow::Call;
use septum::workflow::files::Source;
use septum::{ScalarType, Stream};

use super::carried::CarriedArray;
use super::values::{Values, batch_from_python, with_unsupported};
use crate::devices::Gpu;
use crate::dlpack::{GpuArray, gpu_of};
use crate::error::{Failure, Result};

const ARROW_STREAM: &CStr = c"arrow_array_stream";
/// What messages call a table that is in no file.
const NAME: &str = "the table";

/// The forms of `septum/_tables.py`, which explains them.
pub enum Data<'py> {
    File(PathBuf, ReadOptions),
    Columns(Vec<(String, Bound<'py, PyAny>)>),
    Lists {
        rows: usize,
        columns: Vec<(String, Values<'py>)>,
        unsupported: Vec<(String, String)>,
    },
    Arrow(Bound<'py, PyCapsule>),
}

impl<'py> Data<'py> {
    pub fn new(form: &Bound<'py, PyAny>) -> PyResult<Self> {
        let py = form.py();
        Ok(match form.get_type().name()?.to_str()? {
            "Columns" => Self::Columns(form.getattr(pyo3::intern!(py, "columns"))?.extract()?),
            "Lists" => Self::Lists {
                rows: form.getattr("rows")?.extract()?,
                columns: form.getattr("columns")?.extract()?,
                unsupported: form.getattr("unsupported")?.extract()?,
            },
            "Arrow" => Self::Arrow(form.getattr("stream")?.cast_into()?),
            _ => {
                let mut options = ReadOptions::default();
                options.tree = form.getattr("tree")?.extract()?;
                Self::File(form.getattr("path")?.extract()?, options)
            }
        })
    }

    /// Adds the GPU that any of its columns is on.
    pub fn find_gpu(&self, common: &mut Option<Gpu>) -> Result<()> {
        let Self::Columns(columns) = self else {
            return Ok(());
        };
        for (name, array) in columns {
            if array.is_instance_of::<PyUntypedArray>() {
                continue;
            }
            if let Some(gpu) = gpu_of(array).map_err(|error| about(error, array, name))? {
                Gpu::join(common, gpu)?;
            }
        }
        Ok(())
    }

    /// Takes all that needs Python. Arrays on a GPU are ready for `stream`, which is of that GPU.
    pub fn take(self, stream: &Stream) -> Result<PendingInput> {
        let batches = match self {
            Self::File(path, options) => return Ok(PendingInput::File(path, options)),
            Self::Columns(columns) => {
                let mut taken = Vec::with_capacity(columns.len());
                for (name, array) in columns {
                    let column = take_column(&array, stream);
                    let column = column.map_err(|error| about(error, &array, &name))?;
                    taken.push((name, column));
                }
                return Ok(PendingInput::Columns(taken));
            }
            Self::Lists {
                rows,
                columns,
                unsupported,
            } => {
                let batch = with_unsupported(&batch_from_python(rows, &columns)?, &unsupported)?;
                Batches {
                    schema: batch.schema(),
                    batches: vec![batch],
                }
            }
            Self::Arrow(capsule) => {
                let pointer = capsule.pointer_checked(Some(ARROW_STREAM))?;
                // SAFETY: a capsule of this name holds a stream, which its consumer moves out.
                let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) };
                // Its library may wait for threads of its own that need the GIL.
                // SAFETY: that library keeps to the interface.
                let imported = capsule.py().detach(|| unsafe { import_stream(stream) });
                let (schema, batches) = imported.map_err(septum::Error::from)?;
                Batches { schema, batches }
            }
        };
        let file = TableFile::from_reader(NAME, Box::new(batches))?;
        Ok(PendingInput::Batches(file.into()))
    }
}

fn about(error: Failure, array: &Bound<'_, PyAny>, name: &str) -> Failure {
    error.about(array.py(), format_args!("column `{name}`"))
}

/// A table that needs no more of Python, but has yet to be opened or put together.
pub enum PendingInput {
    File(PathBuf, ReadOptions),
    Columns(Vec<(String, PendingColumn)>),
    Batches(Source),
}

pub enum PendingColumn {
    OnHost(Column),
    OnGpu(GpuArray),
}

/// A table as the engine takes it.
#[derive(Clone)]
pub enum Input {
    File(PathBuf, ReadOptions),
    /// Its columns may be the caller's arrays.
    Table(Table),
    Batches(Source),
}

impl PendingInput {
    /// Its columns on a GPU are complete once `stream` has been waited for.
    pub fn finish(self, stream: &Stream) -> septum::Result<Input> {
        let columns = match self {
            Self::File(path, options) => return Ok(Input::File(path, options)),
            Self::Batches(source) => return Ok(Input::Batches(source)),
            Self::Columns(columns) => columns,
        };

        let mut table = Table::new();
        for (name, column) in columns {
            let column = match column {
                PendingColumn::OnHost(column) => column,
                PendingColumn::OnGpu(array) => {
                    let ty = array.ty;
                    let bytes = array.into_buffer(&name, stream)?;
                    with_type!(ty, T => Column::from_device(&bytes.cast::<T>()?))?
                }
            };
            table.push(&name, column)?;
        }
        Ok(Input::Table(table))
    }
}

impl Input {
    pub fn to_call(&self) -> septum::Result<Call> {
        match self {
            Self::File(path, options) => Call::open(path, options),
            _ => self.to_source().map(Call::new),
        }
    }

    pub fn to_source(&self) -> septum::Result<Source> {
        match self {
            Self::File(path, options) => Source::open(path, options),
            Self::Table(table) => Ok(table.clone().into()),
            Self::Batches(source) => Ok(source.clone()),
        }
    }

    /// Those that are arrays of the caller's, or were gathered from such.
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        let table = match self {
            Self::Table(table) => Some(table),
            _ => None,
        };
        let columns = table.into_iter().flat_map(Table::columns);
        columns.map(|(_, column)| column)
    }
}

fn take_column(array: &Bound<'_, PyAny>, stream: &Stream) -> Result<PendingColumn> {
    let Ok(on_host) = array.cast::<PyUntypedArray>() else {
        let array = GpuArray::new(array, stream)?;
        array.check_is_column()?;
        return Ok(PendingColumn::OnGpu(array));
    };

    // A subclass, such as a masked array, means more than its bytes.
    let is_plain = array.is_exact_instance_of::<PyUntypedArray>()
        && on_host.is_c_contiguous()
        && on_host.is_aligned();
    let column = match scalar_type(&on_host.dtype()).filter(|_| is_plain) {
        Some(ty) => with_type!(ty, T => Column::from_owner(Borrowed::<T>::new(on_host))),
        None => Column::from_carried(CarriedArray::new(on_host.clone())),
    };
    Ok(PendingColumn::OnHost(column))
}

/// The type of NumPy's numbers, if they are septum's and in this machine's byte order.
pub fn scalar_type(dtype: &Bound<'_, PyArrayDescr>) -> Option<ScalarType> {
    if dtype.is_native_byteorder() == Some(false) {
        return None;
    }
    Some(match (dtype.kind(), dtype.itemsize()) {
        (b'i', 1) => ScalarType::I8,
        (b'i', 2) => ScalarType::I16,
        (b'i', 4) => ScalarType::I32,
        (b'i', 8) => ScalarType::I64,
        (b'u', 1) => ScalarType::U8,
        (b'u', 2) => ScalarType::U16,
        (b'u', 4) => ScalarType::U32,
        (b'u', 8) => ScalarType::U64,
        (b'f', 4) => ScalarType::F32,
        (b'f', 8) => ScalarType::F64,
        _ => return None,
    })
}

/// The address of an array's first element.
pub fn address_of(array: &Bound<'_, PyUntypedArray>) -> usize {
    // SAFETY: the array is alive, and this thread has the GIL.
    unsafe { (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data as usize }
}

/// The numbers of a NumPy array, which is contiguous, aligned and of the type `T`.
struct Borrowed<T> {
    address: usize,
    len: usize,
    _array: Py<PyUntypedArray>,
    marker: PhantomData<T>,
}

impl<T> Borrowed<T> {
    fn new(array: &Bound<'_, PyUntypedArray>) -> Self {
        Self {
            address: address_of(array),
            len: array.len(),
            _array: array.clone().unbind(),
            marker: PhantomData,
        }
    }
}

impl<T: Numeric> AsRef<[T]> for Borrowed<T> {
    fn as_ref(&self) -> &[T] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: the array keeps its numbers, and the manual tells users to leave them alone during
        // a run.
        unsafe { std::slice::from_raw_parts(self.address as *const T, self.len) }
    }
}

struct Batches {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl Reader for Batches {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn parts(&self) -> usize {
        self.batches.len()
    }

    fn read(&self, part: usize, columns: &[usize], sink: &mut Sink<'_>) -> Result<(), FormatError> {
        self.batches[part].read(0, columns, sink)
    }
}
