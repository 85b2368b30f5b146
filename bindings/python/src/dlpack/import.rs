//! Takes another library's array, once the work that the library has queued has written it.

use std::sync::{Arc, LazyLock};

use dlpark::AllocationDeleter;
use dlpark::ffi::{DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
use dlpark::python::{dlpack_device, from_dlpack};
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use septum::{Arg, Buffer, Grid, Module, ScalarType, Stream};

use super::{is_contiguous, is_read_only, scalar_type, to_gpu};
use crate::devices::Gpu;
use crate::error::{CallError, Result};

/// The GPU that `value` is on, if it is an array on one.
pub fn gpu_of(value: &Bound<'_, PyAny>) -> Result<Option<Gpu>> {
    if !value.hasattr(intern!(value.py(), "__dlpack_device__"))? {
        return Ok(None);
    }
    Ok(to_gpu(dlpack_device(value.as_borrowed())?)?)
}

/// Another library's array, which stays alive as long as this does.
pub struct GpuArray {
    /// That of the first element.
    pub address: u64,
    pub ty: ScalarType,
    pub len: usize,
    pub is_read_only: bool,
    pub layout: Layout,
    dimensions: usize,
    _owner: AllocationDeleter,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// In C's order, with no gaps.
    Contiguous,
    /// `stride` is the distance in elements along the first dimension.
    Strided { stride: i64 },
}

/// The capsule of `value`, whose library makes `stream` wait for the values. That is the handle of
/// a stream that septum has created, and so none of DLPack's numbers for a default stream.
fn request_capsule<'py>(
    value: &Bound<'py, PyAny>,
    stream: Option<u64>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = value.py();
    let export = value.getattr(intern!(py, "__dlpack__"))?;
    let max_version = intern!(py, "max_version");
    let keywords = PyDict::new(py);
    keywords.set_item(intern!(py, "stream"), stream)?;
    keywords.set_item(max_version, (DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION))?;
    match export.call((), Some(&keywords)) {
        // A library from before DLPack 1.0 lacks that keyword. dlpark would not ask it again.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            keywords.del_item(max_version)?;
            export.call((), Some(&keywords))
        }
        outcome => outcome,
    }
}

impl GpuArray {
    /// The array `value`, which is on the device of `stream`. Later commands on that stream, and
    /// waits for it, come after the work on the library's current stream.
    pub fn new(value: &Bound<'_, PyAny>, stream: &Stream) -> Result<Self> {
        // SAFETY: the library only queues a wait on the stream, which `external` then makes a command.
        let capsule = request_capsule(value, unsafe { stream.native() })?;
        let imported = from_dlpack(capsule.as_borrowed(), None, None)?;
        // SAFETY: nothing more is queued.
        unsafe { stream.external("wait for an array", &[], &[], |_| {}) }?;

        let invalid = |error: dlpark::tensor::Error| PyBufferError::new_err(error.to_string());
        let tensor = imported.validate().map_err(invalid)?;
        let ty = scalar_type(tensor.dtype()).ok_or(CallError::NotNumbers)?;
        let address = tensor.data_ptr() as u64 + tensor.byte_offset();
        if !address.is_multiple_of(ty.size_bytes() as u64) {
            return Err(CallError::Misaligned { address }.into());
        }
        let len = tensor.num_elements();
        let layout = match tensor.strides() {
            Some(&[stride, ..]) if !is_contiguous(&tensor) => {
                // CuPy divides a negative distance in bytes as if it had no sign.
                let size_bytes = ty.size_bytes() as i64;
                let stride = stride.wrapping_mul(size_bytes) / size_bytes;
                Layout::Strided { stride }
            }
            _ => Layout::Contiguous,
        };
        Ok(Self {
            address,
            ty,
            len,
            is_read_only: is_read_only(imported.flags()),
            layout,
            dimensions: tensor.ndim(),
            _owner: imported.into_deleter(),
        })
    }

    pub fn check_is_column(&self) -> Result<(), CallError> {
        match self.dimensions {
            1 => Ok(()),
            dimensions => Err(CallError::NotAColumn { dimensions }),
        }
    }

    /// The bytes of a column. One that is strided is gathered on `stream`, which it was taken for.
    pub fn into_buffer(self, name: &str, stream: &Stream) -> septum::Result<Buffer<u8>> {
        let device = stream.device();
        let Self {
            address, ty, len, ..
        } = self;
        let size_bytes = ty.size_bytes();
        let Layout::Strided { stride } = self.layout else {
            // SAFETY: the array owns these bytes. Its library has written them before the
            // stream's wait, and the caller leaves them alone until the run has ended.
            return unsafe { device.import(name, address, 0, len * size_bytes, self) };
        };

        // With a negative stride, the first element is the last in memory.
        let reach = stride.unsigned_abs() as usize * (len - 1);
        let first = if stride < 0 { reach } else { 0 };
        let start = address - (first * size_bytes) as u64;
        // SAFETY: as above. The elements in between lie in the same allocation, and are not read.
        let all = unsafe { device.import::<u8>(name, start, 0, (reach + 1) * size_bytes, self) }?;

        let column = stream.alloc(name, len * size_bytes)?;
        let word = unsigned_of_size(ty);
        let kernel_name = format!("{}.gather_{word}", STRIDES.plugin());
        let kernel = device.kernel(&kernel_name).or_else(|_| {
            device.register(STRIDES.clone())?;
            device.kernel(&kernel_name)
        })?;
        let arguments = [
            Arg::untyped(&all, word.into(), None),
            Arg::from(first as i64),
            Arg::from(stride),
            Arg::untyped(&column, word.into(), None),
        ];
        stream.launch_safe(&kernel, Grid::items(len), &arguments)?;
        Ok(column)
    }
}

static STRIDES: LazyLock<Arc<Module>> = LazyLock::new(|| {
    let module = Module::from_text("python-strides", include_str!("strides.c"));
    module.expect("the source is septum's own").into()
});

fn unsigned_of_size(ty: ScalarType) -> ScalarType {
    match ty.size_bytes() {
        1 => ScalarType::U8,
        2 => ScalarType::U16,
        4 => ScalarType::U32,
        _ => ScalarType::U64,
    }
}
