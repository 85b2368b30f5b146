//! Lends a result to another library.

use std::sync::Arc;

use dlpark::metadata::Fixed;
use dlpark::python::ExportRequest;
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use parking_lot::Mutex;
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use septum::{Buffer, Device, ScalarType};

use super::{data_type, from_gpu};
use crate::devices::Gpu;
use crate::error::Result;

/// A quarantine is emptied before the next run once it has this much.
const MAX_QUARANTINE_BYTES: usize = 32 << 20;
const MAX_QUARANTINE_BUFFERS: usize = 1024;

/// Results that their borrowers have given back.
///
/// A library gives an array back as soon as it has queued its last use, on any of its streams. So the
/// memory is used again only after a wait for the whole GPU, which many results share.
pub struct Quarantine {
    device: Device,
    buffers: Mutex<Vec<Buffer<u8>>>,
}

impl Quarantine {
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            buffers: Mutex::default(),
        }
    }

    pub fn is_full(&self) -> bool {
        let buffers = self.buffers.lock();
        let size_bytes: usize = buffers.iter().map(Buffer::len).sum();
        size_bytes >= MAX_QUARANTINE_BYTES || buffers.len() >= MAX_QUARANTINE_BUFFERS
    }

    /// Frees the buffers, and returns whether there were any.
    pub fn empty(&self) -> septum::Result<bool> {
        let buffers = std::mem::take(&mut *self.buffers.lock());
        if !buffers.is_empty() {
            self.device.synchronize_context()?;
        }
        Ok(!buffers.is_empty())
    }
}

/// Launches on other libraries' streams need the device too, so this waits even with no buffers.
impl Drop for Quarantine {
    fn drop(&mut self) {
        // A device that cannot be waited for does no more work.
        let _ = self.device.synchronize_context();
    }
}

/// A result, for as long as any library has it.
struct Loan {
    buffer: Buffer<u8>,
    quarantine: Arc<Quarantine>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.quarantine.buffers.lock().push(self.buffer.clone());
    }
}

/// A column on a GPU, which any library takes with its `from_dlpack`.
#[pyclass(frozen, module = "septum")]
pub struct DeviceArray {
    loan: Arc<Loan>,
    ty: ScalarType,
    gpu: Gpu,
}

impl DeviceArray {
    /// All commands that write `buffer` have finished.
    pub fn new(buffer: Buffer<u8>, ty: ScalarType, gpu: Gpu, quarantine: &Arc<Quarantine>) -> Self {
        let quarantine = quarantine.clone();
        Self {
            loan: Arc::new(Loan { buffer, quarantine }),
            ty,
            gpu,
        }
    }

    /// The same values in memory of their own.
    fn duplicate(&self) -> septum::Result<Self> {
        let Loan { buffer, quarantine } = &*self.loan;
        let copy = copy_on_device(buffer)?;
        Ok(Self::new(copy, self.ty, self.gpu, quarantine))
    }

    fn tensor<M: ManagedTensorBase>(&self) -> PyResult<Managed<M>> {
        let prepared = Fixed::new([self.__len__() as i64], [1_i64])
            .prepare_as::<M>()
            .map_err(|error| PyBufferError::new_err(error.to_string()))?;
        // SAFETY: the loan keeps the buffer, and septum queues nothing more on it.
        let address = unsafe { self.loan.buffer.native() }.address();

        let mut tensor = prepared.initialize(self.loan.clone());
        tensor
            .set_data(address as _)
            .set_dtype(data_type(self.ty))
            .set_device(from_gpu(self.gpu));
        // SAFETY: the tensor describes the buffer, and owns a share of the loan.
        Ok(unsafe { tensor.finish() })
    }
}

/// A copy that is complete.
pub fn copy_on_device(buffer: &Buffer<u8>) -> septum::Result<Buffer<u8>> {
    let stream = buffer.device().stream("python")?;
    let copy = stream.alloc(buffer.name(), buffer.len())?;
    stream.copy(buffer, &copy)?;
    stream.synchronize()?;
    Ok(copy)
}

#[pymethods]
impl DeviceArray {
    fn __len__(&self) -> usize {
        self.loan.buffer.len() / self.ty.size_bytes()
    }

    fn __repr__(&self) -> String {
        format!("<{} × {} on {}>", self.__len__(), self.ty, self.gpu)
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        let device = from_gpu(self.gpu);
        (device.device_type.0, device.device_id)
    }

    /// The values are complete, so no stream has to wait for them.
    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__(
        &self,
        py: Python<'_>,
        stream: Option<Bound<'_, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> Result<Py<PyAny>> {
        let request = ExportRequest::parse(stream.as_ref(), max_version, dl_device, None)?;
        let duplicate = match copy {
            Some(true) => Some(py.detach(|| self.duplicate())?),
            _ => None,
        };
        let array = duplicate.as_ref().unwrap_or(self);
        Ok(request.export_zero_copy(
            py,
            from_gpu(self.gpu),
            DlpackFlags::empty(),
            || array.tensor(),
            || array.tensor(),
        )?)
    }
}
