//! Timers for kernels, copies, host steps and stages.
//!
//! They take the device's timestamps in stream order, so they make no stream wait. While they are
//! off, a command pays one load of a flag.

mod control;
mod copy_speed;
mod cpu_time;
mod recorder;
mod report;
mod scope;
mod steps;
mod trace;

pub(crate) use cpu_time::exclude_cpu_time;
pub(crate) use recorder::Timers;
pub use report::{Interval, Kind, Row, TimerReport};
pub(crate) use scope::HostStep;
pub use scope::{HostTimer, StageTimer};
pub use steps::{Copies, Step};
