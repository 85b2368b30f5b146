//! Happens-before between commands. It is worked out from sequence numbers alone: no device event
//! is recorded for each command.

mod access;
mod clock;
mod history;
mod raw_stream;
mod timeline;

pub(crate) use access::{Access, AccessMode};
pub(crate) use clock::{SyncPoint, SyncPoints, VectorClock};
pub(crate) use history::{CommandRef, Conflict, History};
pub(crate) use raw_stream::{RawStream, SubmitGuard};
pub(crate) use timeline::{Checkpoint, Ownership, Timeline, WaitTarget};
