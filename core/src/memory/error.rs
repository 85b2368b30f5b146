//! Why a buffer cannot be allocated, sliced, copied or used.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::report::BufferUse;
use crate::options::ByteSize;
use crate::{Error, ErrorDetail, ErrorKind, ScalarType};

/// The most buffer names that the message of an [`OutOfMemory`] lists.
const MAX_LISTED_HOLDERS: usize = 5;

/// A range, a length or an alignment that does not fit a buffer.
#[derive(Debug, thiserror::Error)]
pub enum RangeError {
    /// A slice reaches past the end of its buffer, or ends before it starts.
    #[error("{range:?} is not a range in the {len} elements of buffer `{buffer}`")]
    OutOfBounds {
        /// The buffer's name.
        buffer: String,
        /// The elements that were asked for.
        range: Range<usize>,
        /// How many elements the buffer has.
        len: usize,
    },
    /// The bytes of a cast do not have the size or the alignment of the new type.
    #[error("bytes {bytes:?} of buffer `{buffer}` are not whole elements of `{element}`")]
    MisalignedCast {
        /// The buffer's name.
        buffer: String,
        /// The bytes, counted from the start of the whole buffer.
        bytes: Range<usize>,
        /// The new type.
        element: &'static str,
    },
    /// The bytes of a fill do not have the size or the alignment of its value.
    #[error("these bytes of buffer `{buffer}` are not whole elements of `{element}`")]
    MisalignedFill {
        /// The buffer's name.
        buffer: String,
        /// The value's type.
        element: ScalarType,
    },
    /// The two sides of a copy differ in length.
    #[error("cannot copy the {from_len} elements of `{from}` to the {to_len} of `{to}`")]
    CopyLength {
        /// The source's name.
        from: String,
        /// How many elements it has.
        from_len: usize,
        /// The destination's name.
        to: String,
        /// How many elements it has.
        to_len: usize,
    },
    /// The two sides of a copy share memory.
    #[error("the two sides of a copy overlap in buffer `{buffer}`")]
    CopyOverlap {
        /// The buffer that both are in.
        buffer: String,
    },
    /// A write has more or fewer values than its buffer has elements.
    #[error("cannot write {values} values to the {len} elements of `{buffer}`")]
    WriteLength {
        /// How many values there are.
        values: usize,
        /// The buffer's name.
        buffer: String,
        /// How many elements it has.
        len: usize,
    },
}

impl ErrorDetail for RangeError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}

/// A buffer that is too large, however much memory is free. See also [`OutOfMemory`].
#[derive(Debug, thiserror::Error)]
pub enum AllocError {
    /// Its size does not fit in the address space.
    #[error(
        "buffer `{buffer}` would have {len} elements of {element_bytes} bytes, more than any memory"
    )]
    SizeOverflow {
        /// The buffer's name.
        buffer: String,
        /// How many elements were asked for.
        len: usize,
        /// The size of one.
        element_bytes: usize,
    },
    /// A uniform is larger than constant memory.
    #[error(
        "uniform `{buffer}` has {size_bytes} bytes, and the limit is {limit_bytes}; use a buffer"
    )]
    UniformTooLarge {
        /// The uniform's name.
        buffer: String,
        /// Its size.
        size_bytes: usize,
        /// The largest size of a uniform.
        limit_bytes: usize,
    },
}

impl ErrorDetail for AllocError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::SizeOverflow { .. } => ErrorKind::OutOfMemory,
            Self::UniformTooLarge { .. } => ErrorKind::InvalidArgument,
        }
    }
}

/// There is no room for a buffer, and waiting for queued work would free none.
///
/// The sums and the holders are those of the arenas that count against `limit`.
#[derive(Debug, thiserror::Error)]
pub struct OutOfMemory {
    /// The buffer's name.
    pub buffer: String,
    /// Whether it is a host buffer.
    pub is_host_buffer: bool,
    /// Its size, rounded up to the arenas' alignment.
    pub needed_bytes: usize,
    /// What other buffers take.
    pub used_bytes: usize,
    /// What the arenas hold, in use or not.
    pub reserved_bytes: usize,
    /// The limit that leaves the least room.
    pub limit: MemoryLimit,
    /// Its size.
    pub limit_bytes: usize,
    /// The buffers that hold memory, the largest first.
    pub holders: Vec<BufferUse>,
    /// The backend's error, if it refused memory that the limit would have allowed.
    pub source: Option<Error>,
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = |bytes: usize| ByteSize(bytes as u64);
        write!(
            f,
            "out of {} memory: buffer `{}` needs {}, with {} in use and {} reserved of the {} {}",
            if self.is_host_buffer {
                "host"
            } else {
                "device"
            },
            self.buffer,
            size(self.needed_bytes),
            size(self.used_bytes),
            size(self.reserved_bytes),
            size(self.limit_bytes),
            self.limit.description(),
        )?;
        if let Some(source) = &self.source {
            write!(f, " ({source})")?;
        }

        let mut separator = "; the largest holders: ";
        for holder in self.holders.iter().take(MAX_LISTED_HOLDERS) {
            write!(
                f,
                "{separator}`{}` {}",
                holder.name,
                size(holder.used_bytes)
            )?;
            separator = ", ";
        }
        Ok(())
    }
}

impl ErrorDetail for OutOfMemory {
    fn kind(&self) -> ErrorKind {
        ErrorKind::OutOfMemory
    }
}

/// A limit on what arenas may reserve.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemoryLimit {
    /// `memory.device`.
    Device,
    /// `memory.host`.
    Host,
    /// The memory of the process, which all the arenas of the CPU device share.
    Process,
}

impl MemoryLimit {
    fn description(self) -> &'static str {
        match self {
            Self::Device => "that `memory.device` allows",
            Self::Host => "that `memory.host` allows",
            Self::Process => "that this process has for `memory.device` and `memory.host` together",
        }
    }
}

/// A buffer that a command, or the host, may not touch.
#[derive(Debug, thiserror::Error)]
pub(super) enum AccessError {
    #[error("`{command}` on stream `{stream}` was given buffer `{buffer}` of another device")]
    OtherDevice {
        command: &'static str,
        stream: String,
        buffer: Arc<str>,
    },
    #[error("`{command}` uses buffer `{buffer}` after the end of its scratch frame")]
    FrameEnded {
        command: &'static str,
        buffer: Arc<str>,
    },
    #[error(
        "`{command}` uses buffer `{buffer}`, which the host has borrowed; drop that guard first"
    )]
    Borrowed {
        command: &'static str,
        buffer: Arc<str>,
    },
    #[error("`{command}` writes buffer `{buffer}`, which another thread has reserved")]
    Reserved {
        command: &'static str,
        buffer: Arc<str>,
    },
    #[error(
        "`{command}` writes buffer `{buffer}`, which is the program's own memory and read-only"
    )]
    ReadOnly {
        command: &'static str,
        buffer: Arc<str>,
    },
}

impl ErrorDetail for AccessError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}
