//! How many runs of a workflow are at work at once.

use std::num::NonZeroUsize;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::keys::SettingType;
use super::parse::{parse_count, string_or_number};
use crate::backend::DeviceInfo;

const MAX_IN_FLIGHT: usize = 256;
/// This many small runs keep a GPU busy.
const RUNS_ON_A_GPU: usize = 10;
/// One run can then compute while the next is prepared.
const MIN_AUTO_RUNS: usize = 2;

/// How many runs of a workflow are at work at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InFlight {
    /// As many as keep the device busy.
    Auto,
    /// This many.
    Exactly(NonZeroUsize),
}

impl InFlight {
    /// The number that this comes to on a device, where `threads` may compute on the host.
    pub(crate) fn count(self, device: &DeviceInfo, threads: usize) -> usize {
        match self {
            Self::Exactly(count) => count.get(),
            Self::Auto if device.is_accelerator => threads.clamp(MIN_AUTO_RUNS, RUNS_ON_A_GPU),
            Self::Auto => threads.clamp(MIN_AUTO_RUNS, MAX_IN_FLIGHT),
        }
    }

    fn parse(string: &str) -> Option<Self> {
        if string.eq_ignore_ascii_case("auto") {
            return Some(Self::Auto);
        }
        parse_count(string, MAX_IN_FLIGHT).map(Self::from)
    }
}

impl SettingType for InFlight {}

/// Zero means [`InFlight::Auto`].
impl From<usize> for InFlight {
    fn from(count: usize) -> Self {
        NonZeroUsize::new(count).map_or(Self::Auto, Self::Exactly)
    }
}

impl Serialize for InFlight {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Auto => "auto".serialize(serializer),
            Self::Exactly(count) => count.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for InFlight {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected = format!("`auto` or a number from 1 to {MAX_IN_FLIGHT}");
        string_or_number(deserializer, &expected, Self::parse)
    }
}
