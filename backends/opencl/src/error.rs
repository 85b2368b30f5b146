//! What the driver's error codes mean, and the backend's other errors.

use cl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, ClError,
};
use cl3::types::cl_int;
use septum_core::backend::Space;
use septum_core::options::ByteSize;
use septum_core::{Error, ErrorDetail, ErrorKind, Result};

/// A call of OpenCL that failed. [`Error::downcast_ref`] reaches it.
#[derive(Debug, thiserror::Error)]
#[error("OpenCL cannot {operation}: {source} ({code})")]
pub struct CallError {
    /// What the call was for, such as "launch a kernel".
    pub operation: String,
    /// What it returned.
    pub code: i32,
    kind: ErrorKind,
    source: ClError,
}

impl CallError {
    /// `operation` completes the sentence "OpenCL cannot …".
    pub(crate) fn new(operation: &str, code: cl_int) -> Self {
        let kind = match code {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_INVALID_BUFFER_SIZE => {
                ErrorKind::OutOfMemory
            }
            _ => ErrorKind::Backend,
        };
        Self {
            operation: operation.to_owned(),
            code,
            kind,
            source: ClError(code),
        }
    }

    /// The same error, as [`ErrorKind::OutOfMemory`] whatever its code.
    pub(crate) fn into_out_of_memory(self) -> Self {
        Self {
            kind: ErrorKind::OutOfMemory,
            ..self
        }
    }
}

impl ErrorDetail for CallError {
    fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// Turns the result of an OpenCL call into ours.
pub(crate) trait Check<T> {
    /// `operation` completes the sentence "OpenCL cannot …".
    fn check(self, operation: &str) -> Result<T>;
}

impl<T> Check<T> for Result<T, cl_int> {
    fn check(self, operation: &str) -> Result<T> {
        self.map_err(|code| CallError::new(operation, code).into())
    }
}

/// A command ended abnormally, after which the whole context may be unusable.
#[derive(Debug, thiserror::Error)]
#[error("the device is lost: {source} ({code}); `debug.serialize` finds the kernel")]
pub struct DeviceLost {
    /// The command's status, or what the call that noticed the fault returned.
    pub code: i32,
    source: ClError,
}

pub(crate) fn device_lost(code: cl_int) -> Error {
    Error::from(DeviceLost {
        code,
        source: ClError(code),
    })
}

impl ErrorDetail for DeviceLost {
    fn kind(&self) -> ErrorKind {
        ErrorKind::DeviceLost
    }
}

/// A failure to open or use a device, for which the driver gives no code.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DeviceError {
    #[error("the OpenCL loader (libOpenCL.so.1) is not installed")]
    NoLoader,
    #[error("no OpenCL platform has a device; install a vendor's driver, or PoCL")]
    NoDevices,
    #[error("there is no OpenCL device {index}")]
    NoSuchDevice { index: usize },
    #[error("`rtc.arch` is `{arch}`, but OpenCL compiles for the device that is there: `native`")]
    ArchNotNative { arch: String },
    #[error(
        "this device cannot give the same bits: it flushes denormals, or rounds division loosely and \
         has no `f64`; choose another backend"
    )]
    InexactArithmetic,
    #[error("the OpenCL backend has no {space:?} memory")]
    UnsupportedSpace { space: Space },
    #[error("this OpenCL device gives at most {limit} in one piece")]
    AllocationTooLarge { limit: ByteSize },
    #[error("a queue to adopt must be in order, and of the context of septum's own queues")]
    UnsuitableQueue,
}

impl ErrorDetail for DeviceError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NoLoader | Self::NoDevices | Self::NoSuchDevice { .. } => ErrorKind::Unavailable,
            Self::ArchNotNative { .. } => ErrorKind::Config,
            Self::InexactArithmetic | Self::UnsupportedSpace { .. } => ErrorKind::Unsupported,
            Self::AllocationTooLarge { .. } => ErrorKind::OutOfMemory,
            Self::UnsuitableQueue => ErrorKind::InvalidArgument,
        }
    }
}

#[cfg(test)]
mod tests {
    use cl3::error_codes::CL_OUT_OF_RESOURCES;

    use super::*;

    #[test]
    fn an_error_has_the_name_and_the_number_of_its_code() {
        let error = Error::from(CallError::new("copy memory", CL_OUT_OF_RESOURCES));
        assert_eq!(
            error.to_string(),
            "OpenCL cannot copy memory: CL_OUT_OF_RESOURCES (-5)"
        );
        assert_eq!(error.kind(), ErrorKind::Backend);
        assert_eq!(error.downcast_ref::<CallError>().unwrap().code, -5);

        assert_eq!(
            device_lost(CL_OUT_OF_RESOURCES).to_string(),
            "the device is lost: CL_OUT_OF_RESOURCES (-5); `debug.serialize` finds the kernel"
        );
    }
}
