//! Lends a result to another library.

use std::any::Any;
use std::sync::Arc;

use dlpark::ffi::DLDevice;
use dlpark::metadata::Fixed;
use dlpark::python::ExportRequest;
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use septum::{Buffer, ScalarType};

use super::{Quarantine, data_type, from_gpu};
use crate::devices::Gpu;
use crate::error::Result;

/// A result, for as long as any library has it.
struct Loan {
    buffer: Buffer<u8>,
    quarantine: Arc<Quarantine>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.quarantine.add(self.buffer.clone());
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

    fn export(&self) -> Export {
        Export {
            owner: self.loan.clone(),
            // SAFETY: the loan keeps the buffer, and septum queues nothing more on it.
            address: unsafe { self.loan.buffer.native() }.address(),
            len: self.__len__(),
            ty: self.ty,
            device: from_gpu(self.gpu),
            flags: DlpackFlags::empty(),
        }
    }

    fn export_copy(&self) -> septum::Result<Export> {
        let Loan { buffer, quarantine } = &*self.loan;
        let copy = Self::new(copy_on_device(buffer)?, self.ty, self.gpu, quarantine);
        Ok(Export {
            flags: DlpackFlags::IS_COPIED,
            ..copy.export()
        })
    }

    fn export_to_host(&self) -> septum::Result<Export> {
        let buffer = &self.loan.buffer;
        let stream = buffer.device().stream("python")?;
        // The borrowers' streams may have written to it.
        buffer.device().synchronize_context()?;
        let copy = stream.download(buffer)?;
        stream.synchronize()?;
        let address = copy.read()?.as_ptr() as u64;
        Ok(Export {
            owner: Arc::new(copy),
            address,
            device: DLDevice::CPU,
            flags: DlpackFlags::IS_COPIED,
            ..self.export()
        })
    }
}

/// What one capsule describes.
struct Export {
    /// It keeps the numbers at `address`.
    owner: Arc<dyn Any + Send + Sync>,
    address: u64,
    len: usize,
    ty: ScalarType,
    device: DLDevice,
    flags: DlpackFlags,
}

impl Export {
    fn tensor<M: ManagedTensorBase>(&self) -> PyResult<Managed<M>> {
        let prepared = Fixed::new([self.len as i64], [1_i64])
            .prepare_as::<M>()
            .map_err(|error| PyBufferError::new_err(error.to_string()))?;
        // DLPack wants a null pointer for no elements.
        let address = if self.len == 0 { 0 } else { self.address };

        let mut tensor = prepared.initialize(Box::new(self.owner.clone()));
        tensor
            .set_data(address as _)
            .set_dtype(data_type(self.ty))
            .set_device(self.device);
        // SAFETY: the tensor describes the numbers, and has a share of their owner. A copy is
        // exported once, so it is the consumer's alone.
        unsafe {
            tensor.set_flags_unchecked(self.flags);
            Ok(tensor.finish())
        }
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
        let is_for_host = request.device() == Some(DLDevice::CPU);
        let export = match copy {
            Some(false) if is_for_host => {
                let message = format!("the array is on {}, so the host needs a copy", self.gpu);
                return Err(PyBufferError::new_err(message).into());
            }
            _ if is_for_host => py.detach(|| self.export_to_host())?,
            Some(true) => py.detach(|| self.export_copy())?,
            _ => self.export(),
        };
        // Any copy has been made by now, so dlpark only chooses the capsule's version.
        Ok(request.export_zero_copy(
            py,
            export.device,
            DlpackFlags::empty(),
            || export.tensor(),
            || export.tensor(),
        )?)
    }
}
