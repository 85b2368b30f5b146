//! What the driver's error codes mean, and the other errors of an open device.

use std::ffi::CStr;
use std::{fmt, io};

use septum_core::backend::Space;
use septum_core::{Error, ErrorDetail, ErrorKind, Result};

use crate::driver::{Code, Driver, NOT_READY, OUT_OF_MEMORY, Vendor};

/// After one of these the context is unusable, and any later call may be the one that reports it.
/// HIP has some of them, under the same numbers.
const STICKY_ERRORS: &[Code] = &[
    214, // ECC_UNCORRECTABLE
    226, // CONTAINED
    700, // ILLEGAL_ADDRESS
    702, // LAUNCH_TIMEOUT
    709, // CONTEXT_IS_DESTROYED
    710, // ASSERT
    714, // HARDWARE_STACK_ERROR
    715, // ILLEGAL_INSTRUCTION
    716, // MISALIGNED_ADDRESS
    717, // INVALID_ADDRESS_SPACE
    718, // INVALID_PC
    719, // LAUNCH_FAILED
    721, // TENSOR_MEMORY_LEAK
    810, // MPS_CLIENT_TERMINATED
    911, // EXTERNAL_DEVICE
    999, // UNKNOWN
];

/// A call of the driver that failed. [`Error::downcast_ref`] reaches it.
#[derive(Debug, thiserror::Error)]
pub struct CallError {
    /// Whose driver it is.
    pub vendor: Vendor,
    /// What the call was for, such as "launch a kernel".
    pub operation: String,
    /// What the driver returned.
    pub source: Status,
}

/// An error code of the driver, with its description.
#[derive(Debug, thiserror::Error)]
#[error("{description}")]
pub struct Status {
    /// The value of the `CUresult` or the `hipError_t`.
    pub code: Code,
    /// What the driver says of it.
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
        let Self {
            operation, source, ..
        } = self;
        let vendor = self.vendor.name();
        let code = source.code;
        match self.kind() {
            ErrorKind::OutOfMemory => write!(f, "the {vendor} driver cannot {operation}: {source}"),
            // The call that reports a fault is seldom the one that caused it, so it is not named.
            ErrorKind::DeviceLost => write!(
                f,
                "the device is lost: {source} ({vendor} error {code}); \
                 `debug.serialize` finds the kernel"
            ),
            _ => write!(
                f,
                "the {vendor} driver cannot {operation}: {source} (error {code})"
            ),
        }
    }
}

/// A code other than success, before it is known what the call was for.
pub struct Failure {
    pub(crate) driver: &'static Driver,
    pub(crate) code: Code,
}

impl Failure {
    /// Whether it only answers a query with "not yet".
    pub(crate) fn is_not_ready(&self) -> bool {
        self.code == NOT_READY
    }

    #[cold]
    fn into_error(self, operation: &str) -> Error {
        let Self { driver, code } = self;
        let mut text = std::ptr::null();
        // SAFETY: the driver gives a string that lasts, or fails.
        let description = unsafe {
            match driver.describe_error(code, &mut text) {
                Ok(()) if !text.is_null() => CStr::from_ptr(text).to_string_lossy().into_owned(),
                _ => "unknown error".to_owned(),
            }
        };
        Error::from(CallError {
            vendor: driver.vendor,
            operation: operation.to_owned(),
            source: Status { code, description },
        })
    }
}

/// Turns the outcome of a driver call into ours.
pub trait Check {
    /// `operation` completes the sentence "the driver cannot …".
    fn check(self, operation: &str) -> Result<()>;
}

impl Check for Result<(), Failure> {
    #[inline]
    fn check(self, operation: &str) -> Result<()> {
        self.map_err(|failure| failure.into_error(operation))
    }
}

/// A failure of an open device for which the driver gives no code.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DeviceError {
    #[error("a GPU has no {space:?} memory")]
    UnsupportedSpace { space: Space },
    #[error("cannot start a thread to wait for the GPU: {source}")]
    SpawnWatcher { source: io::Error },
    #[error("the thread that waits for the GPU has ended")]
    WatcherEnded,
    #[error("the driver cannot make a graph: a command ended in {count} nodes")]
    CapturedNodes { count: usize },
    #[error("the device is lost, since its driver refused work that was accepted: {source}")]
    BacklogRefused { source: Error },
}

impl ErrorDetail for DeviceError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::UnsupportedSpace { .. } => ErrorKind::Unsupported,
            Self::SpawnWatcher { .. } => ErrorKind::Unavailable,
            Self::WatcherEnded | Self::CapturedNodes { .. } => ErrorKind::Backend,
            Self::BacklogRefused { .. } => ErrorKind::DeviceLost,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failed_copy(code: u32) -> CallError {
        CallError {
            vendor: Vendor::Cuda,
            operation: "copy memory".to_owned(),
            source: Status {
                code,
                description: "why".to_owned(),
            },
        }
    }

    #[test]
    fn only_sticky_errors_lose_the_device() {
        let lost: Vec<Code> = (0..1000)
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
