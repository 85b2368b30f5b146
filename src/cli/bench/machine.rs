//! Where and when a benchmark ran.

use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};
use septum_core::backend::host_memory_bytes;
use septum_core::options::Threads;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Machine {
    pub host: String,
    /// The kernel with its release, and the architecture.
    pub system: String,
    pub processor: String,
    /// What this process may use, like `memory_bytes`.
    pub threads: usize,
    pub memory_bytes: u64,
}

impl Machine {
    pub fn this_one() -> Self {
        let names = rustix::system::uname();
        let system = [names.sysname(), names.release(), names.machine()];
        Self {
            host: names.nodename().to_string_lossy().into_owned(),
            system: system.map(|name| name.to_string_lossy()).join(" "),
            processor: septum_cpu::model_name().unwrap_or_default(),
            threads: Threads::Auto.count(),
            memory_bytes: host_memory_bytes(),
        }
    }
}

/// As RFC 3339 writes it, in UTC.
pub(super) fn now() -> String {
    DateTime::<Utc>::from(SystemTime::now()).to_rfc3339_opts(SecondsFormat::Secs, true)
}
