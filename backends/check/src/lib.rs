//! The backend `check`: the CPU device, with every launch put on trial. It is a layer over the traits, so other runs pay
//! nothing for it.
//!
//! A launch runs twice, each time in a child process and on a copy of its arguments: once as a GPU would, one thread at
//! a time in a seeded order with every access watched, and once as the CPU device does. The first [`Finding`] is the
//! device's error from then on.

mod against;
mod crash;
mod device;
mod finding;
mod sandbox;
mod trial;
mod watch;

#[doc(hidden)]
pub use crash::explain_crashes;
pub use finding::{Finding, FindingKind, take_findings};
use septum_core::Options;
use septum_core::options::Timeout;
use serde::Deserialize;

/// `[backends.check]`
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// Fixes the orders of blocks and threads, the block sizes and the streams' delays.
    seed: u64,
    /// How long one launch may take.
    timeout: Timeout,
    /// Whether reading `debug.poison_byte` is a finding, whether or not it reaches a result.
    uninitialised: bool,
    /// The configuration of a device that runs each launch too.
    against: Option<Options>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seed: 1,
            timeout: Timeout::After(std::time::Duration::from_secs(30)),
            uninitialised: false,
            against: None,
        }
    }
}

use septum_core::lock;
