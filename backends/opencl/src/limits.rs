//! What a kernel may use on a device.

use cl3::device;
use rustix::process::{Resource, getrlimit};
use septum_core::Result;
use septum_core::backend::{BlockStack, KernelLimits};

use crate::driver::DeviceId;

/// The stack that glibc gives a thread where `ulimit -s` is unlimited.
const DEFAULT_STACK_BYTES: u64 = 2 << 20;

pub(crate) fn limits_of(id: DeviceId) -> Result<KernelLimits> {
    let mut limits = KernelLimits::default();
    limits.shared_bytes = id.info_u64(device::CL_DEVICE_LOCAL_MEM_SIZE)? as usize;
    limits.constant_args = id.info_u32(device::CL_DEVICE_MAX_CONSTANT_ARGS)? as usize;

    // A driver for a CPU runs a block on one of its threads, and crashes if that has too little
    // stack. Half is left for the copies and temporaries that its compiler adds.
    if id.info_u64(device::CL_DEVICE_TYPE)? & device::CL_DEVICE_TYPE_CPU != 0 {
        let stack_bytes = getrlimit(Resource::Stack)
            .current
            .unwrap_or(DEFAULT_STACK_BYTES);
        limits.stack = Some(BlockStack::Threads {
            size_bytes: stack_bytes as usize / 2,
        });
    }
    Ok(limits)
}
