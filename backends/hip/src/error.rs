//! Why HIP cannot be used, or cannot compile for an architecture.

use septum_core::lang::did_you_mean;
use septum_core::{ErrorDetail, ErrorKind};
use septum_gpu::LibraryError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum HipError {
    #[error("HIP (libamdhip64.so.6 or later) was not found; install ROCm, or set `ROCM_PATH`")]
    NotInstalled,
    #[error("{library} cannot be loaded: {source}")]
    NotLoaded {
        library: &'static str,
        source: LibraryError,
    },
    #[error("HIP finds no GPU; see `HIP_VISIBLE_DEVICES`, `rocminfo` and your rights to /dev/kfd")]
    NoDevice,
    #[error(
        "`rtc.arch`: this hiprtc has no architecture `{name}`{}",
        did_you_mean(name, known)
    )]
    UnknownArch { name: String, known: Vec<String> },
    #[error("this GPU is a `{name}`, which this hiprtc does not know; install a later ROCm")]
    UnknownGpu { name: String },
}

impl ErrorDetail for HipError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NotInstalled | Self::NotLoaded { .. } | Self::NoDevice => ErrorKind::Unavailable,
            Self::UnknownArch { .. } => ErrorKind::Config,
            Self::UnknownGpu { .. } => ErrorKind::Unsupported,
        }
    }
}
