//! `septum_backend.h` in Rust, and septum's own types to and from it.

mod call;
mod command;
mod structs;

use septum_core::backend::{BlockStack, KernelLimits};
use septum_core::lang::{Isa, Target};
use septum_core::{ErrorDetail, ErrorKind, Result};
use septum_rtc::Maths;
use septum_sdk::abi::{self, Status};

pub(crate) use self::call::{Call, Output};
pub(crate) use self::command::{RawCommand, RawNode, RawRegion, space_code, space_of};
pub(crate) use self::structs::{
    BackendEntry, CompileJob, CompilerInfo, DeviceList, Handle, RawDeviceInfo, RawKernel, Str,
};

/// The statuses from `SEPTUM_BACKEND_UNAVAILABLE` on.
const FIRST_STATUS: Status = 16;
const STATUS_KINDS: [ErrorKind; 6] = [
    ErrorKind::Unavailable,
    ErrorKind::Unsupported,
    ErrorKind::Config,
    ErrorKind::Compile,
    ErrorKind::OutOfMemory,
    ErrorKind::DeviceLost,
];

/// In the order of their numbers.
const MATHS: [Maths; 3] = [Maths::Exact, Maths::Inexact, Maths::Fast];

const GPU_TARGETS: [(&str, Target); 3] = [
    ("cuda", Target::Cuda),
    ("hip", Target::Hip),
    ("opencl", Target::OpenCl),
];

pub(crate) fn status_of(kind: ErrorKind) -> Status {
    match STATUS_KINDS.iter().position(|&own| own == kind) {
        Some(position) => FIRST_STATUS + position as Status,
        None => abi::status_of(kind),
    }
}

pub(crate) fn kind_of(status: Status) -> ErrorKind {
    let position = usize::try_from(status.saturating_sub(FIRST_STATUS)).ok();
    match position.and_then(|position| STATUS_KINDS.get(position)) {
        Some(&kind) => kind,
        None if abi::kind_of(status) == ErrorKind::Plugin => ErrorKind::Backend,
        None => abi::kind_of(status),
    }
}

pub(crate) fn maths_code(maths: Maths) -> u32 {
    MATHS.iter().take_while(|&&own| own != maths).count() as u32
}

pub(crate) fn maths_of(code: u32) -> Result<Maths> {
    let maths = MATHS.get(code as usize).copied();
    Ok(maths.ok_or_else(|| UnknownValue::new("kind of maths", code))?)
}

pub(crate) fn target_name(target: Target, isa: Isa) -> &'static str {
    let gpu = GPU_TARGETS.iter().find(|(_, own)| *own == target);
    gpu.map_or(isa.name(), |(name, _)| name)
}

pub(crate) fn target_of(name: &str) -> Result<(Target, Isa)> {
    if let Some(&(_, target)) = GPU_TARGETS.iter().find(|(own, _)| *own == name) {
        return Ok((target, Isa::Baseline));
    }
    match Isa::ALL.iter().find(|isa| isa.name() == name) {
        Some(&isa) => Ok((Target::Cpu, isa)),
        None => Err(UnknownValue::new("target", name).into()),
    }
}

impl CompilerInfo {
    pub fn new(target: Str, limits: &KernelLimits) -> Self {
        Self {
            size: size_of::<Self>(),
            target,
            shared_bytes: limits.shared_bytes,
            private_bytes: limits.private_bytes,
            constant_args: limits.constant_args,
            stack_bytes: match limits.stack {
                Some(BlockStack::Phases { size_bytes } | BlockStack::Threads { size_bytes }) => {
                    size_bytes
                }
                None => 0,
            },
        }
    }

    pub fn limits(&self, target: Target) -> KernelLimits {
        let mut limits = KernelLimits::default();
        limits.shared_bytes = self.shared_bytes;
        limits.private_bytes = self.private_bytes;
        limits.constant_args = self.constant_args;
        limits.stack = match self.stack_bytes {
            0 => None,
            size_bytes if target == Target::Cpu => Some(BlockStack::Phases { size_bytes }),
            size_bytes => Some(BlockStack::Threads { size_bytes }),
        };
        limits
    }
}

/// A value from the other side that this side's header does not have.
#[derive(Debug, thiserror::Error)]
#[error("the interface of backends has no {what} `{value}`")]
struct UnknownValue {
    what: &'static str,
    value: String,
}

impl UnknownValue {
    fn new(what: &'static str, value: impl ToString) -> Self {
        let value = value.to_string();
        Self { what, value }
    }
}

impl ErrorDetail for UnknownValue {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Unsupported
    }
}
