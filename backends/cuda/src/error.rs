//! What the driver's error codes mean, and the other errors of an open device.

use std::{fmt, io};

use cudarc::driver::result::DriverError;
use cudarc::driver::sys::CUresult;
use septum_core::backend::Space;
use septum_core::{Error, ErrorDetail, ErrorKind, Result};

const OUT_OF_MEMORY: u32 = CUresult::CUDA_ERROR_OUT_OF_MEMORY as u32;

/// After one of these the context is unusable, and any later call may be the one that reports it.
const STICKY_ERRORS: &[u32] = &[
    CUresult::CUDA_ERROR_ECC_UNCORRECTABLE as u32,
    CUresult::CUDA_ERROR_CONTAINED as u32,
    CUresult::CUDA_ERROR_ILLEGAL_ADDRESS as u32,
    CUresult::CUDA_ERROR_LAUNCH_TIMEOUT as u32,
    CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED as u32,
    CUresult::CUDA_ERROR_ASSERT as u32,
    CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR as u32,
    CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION as u32,
    CUresult::CUDA_ERROR_MISALIGNED_ADDRESS as u32,
    CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE as u32,
    CUresult::CUDA_ERROR_INVALID_PC as u32,
    CUresult::CUDA_ERROR_LAUNCH_FAILED as u32,
    CUresult::CUDA_ERROR_TENSOR_MEMORY_LEAK as u32,
    CUresult::CUDA_ERROR_MPS_CLIENT_TERMINATED as u32,
    CUresult::CUDA_ERROR_EXTERNAL_DEVICE as u32,
    CUresult::CUDA_ERROR_UNKNOWN as u32,
];

/// A call of the CUDA driver that failed. [`Error::downcast_ref`] reaches it.
#[derive(Debug, thiserror::Error)]
pub struct CallError {
    /// What the call was for, such as "launch a kernel".
    pub operation: String,
    /// What the driver returned.
    pub source: Status,
}

/// An error code of the driver, with its description.
#[derive(Debug, thiserror::Error)]
#[error("{description}")]
pub struct Status {
    /// The value of the `CUresult`.
    pub code: u32,
    /// What `cuGetErrorString` says of it.
    pub description: String,
}

impl ErrorDetail for CallError {
    fn kind(&self) -> ErrorKind {
        match self.source.code {
            OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            code if STICKY_ERRORS.contains(&code) => ErrorKind::DeviceLost,
            _ => ErrorKind::Backend,
        }
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { operation, source } = self;
        let code = source.code;
        match self.kind() {
            ErrorKind::OutOfMemory => write!(f, "the CUDA driver cannot {operation}: {source}"),
            // The call that reports a fault is seldom the one that caused it, so it is not named.
            ErrorKind::DeviceLost => write!(
                f,
                "the device is lost: {source} (CUDA error {code}); \
                 `debug.serialize` finds the kernel"
            ),
            _ => write!(
                f,
                "the CUDA driver cannot {operation}: {source} (error {code})"
            ),
        }
    }
}

/// Turns the result of a driver call into ours.
pub(crate) trait Check<T> {
    /// `operation` completes the sentence "the CUDA driver cannot …".
    fn check(self, operation: &str) -> Result<T>;
}

impl<T> Check<T> for Result<T, DriverError> {
    #[inline]
    fn check(self, operation: &str) -> Result<T> {
        self.map_err(|error| call_error(operation, error))
    }
}

impl Check<()> for CUresult {
    #[inline]
    fn check(self, operation: &str) -> Result<()> {
        self.result().check(operation)
    }
}

#[cold]
fn call_error(operation: &str, error: DriverError) -> Error {
    let description = match error.error_string() {
        Ok(description) => description.to_string_lossy().into_owned(),
        Err(_) => "unknown error".to_owned(),
    };
    let DriverError(code) = error;
    Error::from(CallError {
        operation: operation.to_owned(),
        source: Status {
            code: code as u32,
            description,
        },
    })
}

/// A failure of an open device for which the driver gives no code.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DeviceError {
    #[error("the CUDA backend has no {space:?} memory")]
    UnsupportedSpace { space: Space },
    #[error("cannot start a thread to wait for the GPU: {source}")]
    SpawnWatcher { source: io::Error },
    #[error("the thread that waits for the GPU has ended")]
    WatcherEnded,
    #[error("CUDA cannot make a graph: a command ended in {count} nodes")]
    CapturedNodes { count: usize },
}

impl ErrorDetail for DeviceError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::UnsupportedSpace { .. } => ErrorKind::Unsupported,
            Self::SpawnWatcher { .. } => ErrorKind::Unavailable,
            Self::WatcherEnded | Self::CapturedNodes { .. } => ErrorKind::Backend,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failed_copy(code: u32) -> CallError {
        CallError {
            operation: "copy memory".to_owned(),
            source: Status {
                code,
                description: "why".to_owned(),
            },
        }
    }

    #[test]
    fn only_sticky_errors_lose_the_device() {
        let lost: Vec<u32> = (0..1000)
            .filter(|&code| failed_copy(code).kind() == ErrorKind::DeviceLost)
            .collect();
        let expected = [
            214, 226, 700, 702, 709, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911, 999,
        ];
        assert_eq!(lost, expected);
    }

    #[test]
    fn the_message_follows_the_code() {
        assert_eq!(
            failed_copy(1).to_string(),
            "the CUDA driver cannot copy memory: why (error 1)"
        );
        assert_eq!(
            failed_copy(2).to_string(),
            "the CUDA driver cannot copy memory: why"
        );
        assert_eq!(
            failed_copy(700).to_string(),
            "the device is lost: why (CUDA error 700); `debug.serialize` finds the kernel"
        );
    }
}
