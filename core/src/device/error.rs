//! Why a device cannot be used, and why a wait ended early.

use std::time::Duration;

use septum_lang::abi::RECORDS;

use super::stall::{BusyStreams, StallReport};
use super::unfinished::Suspects;
use crate::{Error, ErrorDetail, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub(super) enum DeviceError {
    #[error("`streams` must be at least 1")]
    NoStreams,
    #[error(
        "this device was opened before the process forked; open devices after the fork. \
         Only the CPU device can be opened again"
    )]
    Forked,
    #[error("the device's work was abandoned; open another")]
    Abandoned,
    #[error("{source}{suspects}")]
    Lost { source: Error, suspects: Suspects },
    #[error("the device refused a command that keeps its streams in order: {source}")]
    OrderBroken { source: Error },
}

impl ErrorDetail for DeviceError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NoStreams => ErrorKind::Config,
            Self::Forked => ErrorKind::Forked,
            Self::Abandoned | Self::Lost { .. } | Self::OrderBroken { .. } => ErrorKind::DeviceLost,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum WaitError {
    #[error("a host callback must not wait for the device; `Stream::call_with` hands it a buffer")]
    InCallback,
    #[error("the work did not finish within {limit:?}: {report}")]
    Timeout {
        limit: Duration,
        report: StallReport,
    },
    #[error("a wait passed `debug.stall_timeout` ({limit:?}): {report}")]
    Stalled {
        limit: Duration,
        report: StallReport,
    },
    /// Every status record belongs to a command behind a closed gate, so none can be freed.
    #[error(
        "at most {RECORDS} callbacks and kernels that can fail may be held up by a gate: {streams}"
    )]
    AllRecordsGated { streams: BusyStreams },
}

impl ErrorDetail for WaitError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::InCallback => ErrorKind::InvalidArgument,
            Self::Timeout { .. } => ErrorKind::Timeout,
            Self::Stalled { .. } | Self::AllRecordsGated { .. } => ErrorKind::Stalled,
        }
    }
}
