//! Happens-before between commands, from sequence numbers alone: no device event is recorded per command.

mod clock;
mod history;
mod outlet;
mod timeline;

pub(crate) use clock::{Clock, Point, Points};
pub(crate) use history::{History, Mode, Use};
pub(crate) use outlet::Outlet;
pub(crate) use timeline::{Checkpoint, Hold, Holder, Owner, Timeline};
