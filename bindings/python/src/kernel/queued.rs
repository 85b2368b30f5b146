//! A launch on the current stream of the arrays' library, like one of that library's own.
//!
//! The library orders it with all else that it does, and with the reuse of the arrays' memory. An
//! argument that is unusual in any way is left to `awaited.rs`, which has the messages.

use dlpark::python::consumer::exchange::ExchangeApi;
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use septum::lang::ParamKind;
use septum::{ForeignArg, ScalarType};

use super::Kernel;
use super::arguments::{Argument, Arguments, Extent, List};
use crate::devices::Gpu;
use crate::error::Result;
use crate::{dlpack, tables};

/// A contiguous array of numbers on a GPU.
struct PlainArray {
    gpu: Gpu,
    address: u64,
    len: usize,
    ty: ScalarType,
    is_read_only: bool,
    /// That of its library on this thread.
    stream: u64,
}

/// Returns whether the launch could go this way.
pub fn try_launch(kernel: &Kernel, py: Python<'_>, arguments: &Arguments<'_>) -> Result<bool> {
    let mut values = List::new();
    let mut extents = List::new();
    let mut place = None;
    let mut longest = 0;
    let mut cupy_stream = None;
    for &(position, ref argument) in &arguments.values {
        let value = match argument {
            Argument::Number(number) => {
                values.push(ForeignArg::Number(*number));
                continue;
            }
            Argument::Array(value) => value,
        };
        let parameter = &kernel.signature.parameters[position];
        let param = &parameter.param;
        let Ok(Some(array)) = plain_array(value, &mut cupy_stream) else {
            return Ok(false);
        };
        let own_place = (array.gpu, array.stream);
        let fits = param.kind != ParamKind::Uniform
            && param.element.scalar() == Some(array.ty)
            && !(array.is_read_only && param.kind.writes());
        if !fits || *place.get_or_insert(own_place) != own_place {
            return Ok(false);
        }

        let PlainArray { address, len, .. } = array;
        let addresses = address..address + (len * array.ty.size_bytes()) as u64;
        extents.push(Extent {
            position,
            addresses,
        });
        let element = parameter.element;
        values.push(ForeignArg::Span {
            address,
            len,
            element,
        });
        longest = longest.max(len);
    }

    let Some((gpu, native)) = place else {
        return Ok(false);
    };
    let placed = kernel.placed(py, Some(gpu))?;
    let variant = kernel.variant(py, &placed, arguments)?;
    if !variant.is_silent() {
        return Ok(false);
    }
    kernel.signature.check_overlaps(&extents)?;

    let grid = arguments.grid(longest);
    let stream = &placed.value.stream;
    // The driver blocks while its queue is full, so other threads go on meanwhile.
    // SAFETY:
    // 1. The library keeps its current stream, and a `Quarantine` waits before the device closes.
    // 2. The library treats work on that stream as its own.
    // 3. Overlaps have been refused. A kernel with no checks is trusted, as in a workflow.
    py.detach(|| unsafe { stream.launch_foreign(native, &variant, grid, &values) })?;
    Ok(true)
}

/// `cupy_stream` remembers CuPy's current stream for the other arrays of the launch.
fn plain_array(
    value: &Bound<'_, PyAny>,
    cupy_stream: &mut Option<u64>,
) -> Result<Option<PlainArray>> {
    static CUPY: PyOnceLock<Cupy> = PyOnceLock::new();

    let py = value.py();
    let class = value.get_type();
    if let Some(cupy) = CUPY.get(py).filter(|cupy| class.is(&cupy.array_class)) {
        return cupy.plain_array(value, cupy_stream);
    }
    if value.is_instance_of::<PyUntypedArray>() {
        return Ok(None);
    }
    if let Some(api) = ExchangeApi::from_object(value.as_borrowed())? {
        return exchanged_array(&api, value);
    }
    if class.fully_qualified_name()? == "cupy.ndarray" {
        let cupy = CUPY.get_or_try_init(py, || Cupy::new(class))?;
        return cupy.plain_array(value, cupy_stream);
    }
    Ok(None)
}

/// An array of a library that has DLPack's C interface, as PyTorch does.
fn exchanged_array(api: &ExchangeApi, value: &Bound<'_, PyAny>) -> Result<Option<PlainArray>> {
    let exchanged = api.import_managed_no_sync(value.as_borrowed())?;
    let Ok(tensor) = exchanged.tensor().validate() else {
        return Ok(None);
    };
    let (Some(gpu), Some(ty), true) = (
        dlpack::to_gpu(tensor.device())?,
        dlpack::scalar_type(tensor.dtype()),
        dlpack::is_contiguous(&tensor),
    ) else {
        return Ok(None);
    };
    Ok(Some(PlainArray {
        gpu,
        address: tensor.data_ptr() as u64 + tensor.byte_offset(),
        len: tensor.num_elements(),
        ty,
        is_read_only: dlpack::is_read_only(exchanged.tensor().flags()),
        stream: exchanged.current_work_stream() as u64,
    }))
}

/// CuPy lacks that interface, and its `__dlpack__` does not tell its stream. So its attributes are read.
struct Cupy {
    array_class: Py<PyType>,
    get_current_stream: Py<PyAny>,
    backend: &'static str,
}

impl Cupy {
    fn new(array_class: Bound<'_, PyType>) -> PyResult<Self> {
        let cuda = array_class.py().import("cupy.cuda")?;
        let is_hip = cuda.getattr("runtime")?.getattr("is_hip")?.is_truthy()?;
        Ok(Self {
            array_class: array_class.unbind(),
            get_current_stream: cuda.getattr("get_current_stream")?.unbind(),
            backend: if is_hip { Gpu::HIP } else { Gpu::CUDA },
        })
    }

    fn plain_array(
        &self,
        array: &Bound<'_, PyAny>,
        known_stream: &mut Option<u64>,
    ) -> Result<Option<PlainArray>> {
        let py = array.py();
        let dtype = array.getattr(intern!(py, "dtype"))?;
        let dtype = dtype.cast::<PyArrayDescr>().map_err(PyErr::from)?;
        let is_contiguous = array.getattr(intern!(py, "_c_contiguous"))?.is_truthy()?;
        let Some(ty) = tables::scalar_type(dtype).filter(|_| is_contiguous) else {
            return Ok(None);
        };

        let pointer = array.getattr(intern!(py, "data"))?;
        let ordinal: usize = pointer.getattr(intern!(py, "device_id"))?.extract()?;
        let stream = match *known_stream {
            Some(stream) => stream,
            None => {
                let current = self.get_current_stream.bind(py).call1((ordinal,))?;
                *known_stream.insert(current.getattr(intern!(py, "ptr"))?.extract()?)
            }
        };
        Ok(Some(PlainArray {
            gpu: Gpu {
                backend: self.backend,
                ordinal,
            },
            address: pointer.getattr(intern!(py, "ptr"))?.extract()?,
            len: array.getattr(intern!(py, "size"))?.extract()?,
            ty,
            is_read_only: false,
            stream,
        }))
    }
}
