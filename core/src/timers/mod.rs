//! Timers for kernels, copies, host steps and stages. They take the device's timestamps in stream order, so they make
//! no stream wait. While they are off, a command pays one load of a flag.

mod recorder;
mod report;
mod scope;
mod trace;

pub(crate) use recorder::Timers;
pub use report::{Interval, Kind, Row, TimerReport};
pub use scope::{HostTimer, StageTimer};
