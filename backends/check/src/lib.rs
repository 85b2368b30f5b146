//! The backend `check`: the CPU device, with every launch checked for bugs. It is a layer over the
//! backend traits, so other runs pay nothing for it.
//!
//! A launch runs twice, each time in a child process and on a copy of its arguments:
//!
//! 1. The *instrumented* run acts as a GPU might. It runs one GPU thread at a time in a seeded
//!    order, and checks every access to memory.
//! 2. The *plain* run is what the CPU device does.
//!
//! Their results are compared with each other, and with those of a reference device if one is
//! configured. The first [`Finding`] is the device's error from then on.

mod argument;
mod checker;
mod child;
mod compare;
mod crash;
mod device;
mod error;
mod event;
mod finding;
mod hook;
mod launch;
mod reference;
mod sandbox;
mod settings;
mod shadow;
mod status;
mod stream;

pub use crash::{CrashContext, explain_crashes, explain_crashes_with};
pub use finding::{Finding, FindingKind, take_findings};
