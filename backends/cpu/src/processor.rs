//! The machine's processor: its instruction set, name and features.

use std::fs::File;
use std::io::{BufRead, BufReader};

use septum_core::Result;
use septum_core::lang::{Isa, did_you_mean};

use crate::error::DeviceError;

/// The value of `rtc.arch` that means the best instruction set of this processor.
pub(crate) const NATIVE_ARCH: &str = "native";

/// The instruction set that a value of `rtc.arch` names.
pub fn parse_arch(arch: &str) -> Result<Isa> {
    // The list ends with the best.
    for &isa in Isa::ALL.iter().rev() {
        if isa.name() == arch || (arch == NATIVE_ARCH && isa.is_available()) {
            return Ok(isa);
        }
    }

    let known = Isa::ALL.iter().map(|isa| isa.name()).chain([NATIVE_ARCH]);
    let error = DeviceError::UnknownArch {
        arch: arch.to_owned(),
        suggestion: did_you_mean(arch, known),
    };
    Err(error.into())
}

/// The processor's name, if the system tells it.
pub fn model_name() -> Option<String> {
    cpuinfo_field("model name")
}

/// The kernel's list of the processor's features. x86 and Arm name it differently.
pub(crate) fn features() -> Option<String> {
    cpuinfo_field("flags").or_else(|| cpuinfo_field("Features"))
}

/// A field of the first processor in `/proc/cpuinfo`.
fn cpuinfo_field(name: &str) -> Option<String> {
    let file = File::open("/proc/cpuinfo").ok()?;
    for line in BufReader::new(file).lines() {
        let line = line.ok()?;
        // An empty line separates the processors.
        if line.is_empty() {
            break;
        }
        if let Some((key, value)) = line.split_once(':')
            && key.trim() == name
        {
            return Some(value.trim().to_owned());
        }
    }
    None
}
