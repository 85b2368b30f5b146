//! Why a stream refuses a command, or a graph cannot be recorded.

use std::ops::Range;

use crate::{ErrorDetail, ErrorKind};

/// Under strict ordering, two commands touch the same bytes, one of them writes, and nothing orders
/// them. The later one was not queued.
#[derive(Debug, thiserror::Error)]
#[error(
    "`{}` on stream `{stream}` {} bytes {bytes:?} of buffer `{buffer}`, which `{}` on stream \
     `{other_stream}` {}, and nothing orders the two; record an event on `{other_stream}` and make \
     `{stream}` wait for it",
    later.command,
    later.verb(),
    earlier.command,
    earlier.verb(),
    stream = later.stream,
    other_stream = earlier.stream
)]
pub struct MissingOrder {
    /// The buffer's name.
    pub buffer: String,
    /// The bytes that both commands touch, counted from the start of the whole buffer.
    pub bytes: Range<usize>,
    /// The command that was queued first.
    pub earlier: ConflictingAccess,
    /// The command that was refused.
    pub later: ConflictingAccess,
}

/// One of the two commands of a [`MissingOrder`].
#[derive(Debug)]
pub struct ConflictingAccess {
    /// The name of the kernel or the callback, or a label such as `fill`.
    pub command: &'static str,
    /// The name of its stream.
    pub stream: String,
    /// Whether it writes the bytes. Otherwise it only reads them.
    pub writes: bool,
}

impl ConflictingAccess {
    fn verb(&self) -> &'static str {
        if self.writes { "writes" } else { "reads" }
    }
}

impl ErrorDetail for MissingOrder {
    fn kind(&self) -> ErrorKind {
        ErrorKind::MissingOrder
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum StreamError {
    #[error("stream `{stream}` cannot wait for an event of another device")]
    EventOfOtherDevice { stream: String },
    #[error("backend `{backend}` has no native streams")]
    NoNativeStream { backend: String },
}

impl ErrorDetail for StreamError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::EventOfOtherDevice { .. } => ErrorKind::InvalidArgument,
            Self::NoNativeStream { .. } => ErrorKind::Unsupported,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum GraphError {
    #[error(
        "a graph is recorded on one or more streams of its device, which no other is being \
         recorded on"
    )]
    InvalidStreams,
    #[error("a graph has at most {limit} commands, and {count} were queued")]
    TooManyCommands { count: usize, limit: usize },
    #[error(
        "`{command}` runs on the host, prints or is a graph itself, so it cannot be in a graph"
    )]
    NotRecordable { command: &'static str },
    #[error("the graph was recorded on another device than that of stream `{stream}`")]
    OtherDevice { stream: String },
}

impl ErrorDetail for GraphError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NotRecordable { .. } => ErrorKind::Unsupported,
            Self::InvalidStreams | Self::TooManyCommands { .. } | Self::OtherDevice { .. } => {
                ErrorKind::InvalidArgument
            }
        }
    }
}
