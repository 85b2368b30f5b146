//! The table `[backends.check]` of the configuration.

use std::time::Duration;

use septum_core::Options;
use septum_core::options::Timeout;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// Fixes the orders of blocks and threads, the block sizes and the streams' delays.
    pub seed: u64,
    /// How long one launch may take.
    pub timeout: Timeout,
    /// Whether reading `debug.poison_byte` is a finding, whether or not it reaches a result.
    pub uninitialised: bool,
    /// The configuration of a reference device, which runs each launch too.
    pub against: Option<Options>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seed: 1,
            timeout: Timeout::After(Duration::from_secs(30)),
            uninitialised: false,
            against: None,
        }
    }
}
