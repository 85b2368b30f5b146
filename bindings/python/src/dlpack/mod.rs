//! Arrays on a GPU, which come and go by DLPack without a copy.

mod export;
mod import;
mod quarantine;

use dlpark::ffi::{DLDataType, DLDevice, DLDeviceType};
use dlpark::{DlpackFlags, TensorRef};
use septum::ScalarType;

pub use self::export::{DeviceArray, copy_on_device};
pub use self::import::{GpuArray, Layout, gpu_of};
pub use self::quarantine::Quarantine;
use crate::devices::Gpu;
use crate::error::CallError;

const TYPES: [(ScalarType, DLDataType); 11] = [
    (ScalarType::F32, DLDataType::F32),
    (ScalarType::F64, DLDataType::F64),
    (ScalarType::I8, DLDataType::I8),
    (ScalarType::U8, DLDataType::U8),
    (ScalarType::I16, DLDataType::I16),
    (ScalarType::U16, DLDataType::U16),
    (ScalarType::I32, DLDataType::I32),
    (ScalarType::U32, DLDataType::U32),
    (ScalarType::I64, DLDataType::I64),
    (ScalarType::U64, DLDataType::U64),
    (ScalarType::U8, DLDataType::BOOL),
];

pub fn scalar_type(dtype: DLDataType) -> Option<ScalarType> {
    let found = TYPES.iter().find(|(_, own)| own.matches(dtype));
    found.map(|&(ty, _)| ty)
}

fn data_type(ty: ScalarType) -> DLDataType {
    let found = TYPES.iter().find(|(own, _)| *own == ty);
    found.expect("each of septum's numbers is listed").1
}

/// Whether the elements follow each other in C's order. A dimension of one element has any stride.
pub fn is_contiguous(tensor: &TensorRef<'_>) -> bool {
    let Some(strides) = tensor.strides().filter(|_| tensor.num_elements() > 0) else {
        return true;
    };
    let mut expected = 1_i64;
    for (&len, &stride) in tensor.shape().iter().zip(strides).rev() {
        if len > 1 && stride != expected {
            return false;
        }
        expected = expected.saturating_mul(len);
    }
    true
}

/// Whether the caller's array cannot be written through a tensor with these flags.
pub fn is_read_only(flags: DlpackFlags) -> bool {
    flags.intersects(DlpackFlags::READ_ONLY | DlpackFlags::IS_COPIED)
}

/// The GPU that DLPack names so, or `None` for the host's memory.
pub fn to_gpu(device: DLDevice) -> Result<Option<Gpu>, CallError> {
    let backend = match device.device_type {
        DLDeviceType::CPU | DLDeviceType::CUDAHOST | DLDeviceType::ROCMHOST => return Ok(None),
        DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => Gpu::CUDA,
        DLDeviceType::ROCM => Gpu::HIP,
        DLDeviceType(code) => return Err(CallError::UnknownDevice { code }),
    };
    let ordinal = device.device_id as usize;
    Ok(Some(Gpu { backend, ordinal }))
}

fn from_gpu(gpu: Gpu) -> DLDevice {
    DLDevice {
        device_type: match gpu.backend {
            Gpu::HIP => DLDeviceType::ROCM,
            _ => DLDeviceType::CUDA,
        },
        device_id: gpu.ordinal as i32,
    }
}
