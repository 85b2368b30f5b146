//! The toolchain and the linker of a device's registry.

use std::any::Any;

use septum_core::{Error, ErrorKind, Result};
use septum_rtc::{Job, Registry};
use septum_sdk::abi::{Status, leak_str, list_items, read_slice, read_str};

use super::device::Device;
use super::{object_of, status_of};
use crate::abi::{CompileJob, CompilerInfo, Handle, Output, RawKernel, Str, maths_of, target_name};

/// # Safety
///
/// The handle is a device's.
unsafe fn with_registry(device: Handle, call: impl FnOnce(&Registry) -> Result<()>) -> Status {
    // SAFETY: the caller's duty.
    let device = unsafe { object_of::<Device>(device) };
    status_of(|| match (device.kernels() as &dyn Any).downcast_ref() {
        Some(registry) => call(registry),
        None => Err(Error::new(
            ErrorKind::Plugin,
            "the kernels of a backend in a library must be a `septum_rtc::Registry`",
        )),
    })
}

/// # Safety
///
/// `list` has C strings, and then null.
unsafe fn read_strings(list: *const Str) -> Result<Vec<String>> {
    // SAFETY: the caller's duty.
    unsafe {
        let items = list_items(list).into_iter();
        items.map(|item| Ok(read_str(item)?.to_owned())).collect()
    }
}

pub(super) unsafe extern "C" fn describe_compiler(
    device: Handle,
    info: &mut CompilerInfo,
) -> Status {
    // SAFETY: the host keeps to the header.
    unsafe {
        with_registry(device, |registry| {
            let toolchain = registry.toolchain();
            let target = leak_str(target_name(toolchain.target(), toolchain.isa()));
            *info = CompilerInfo::new(target, &toolchain.limits());
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn arch(device: Handle, name: &Output) -> Status {
    // SAFETY: the host keeps to the header.
    unsafe {
        with_registry(device, |registry| {
            name.add(registry.toolchain().arch());
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn flags(device: Handle, maths: u32, flags: &Output) -> Status {
    // SAFETY: the host keeps to the header.
    unsafe {
        with_registry(device, |registry| {
            for flag in registry.toolchain().flags(maths_of(maths)?)? {
                flags.add(flag);
            }
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn identity(device: Handle, identity: &Output) -> Status {
    // SAFETY: the host keeps to the header.
    unsafe {
        with_registry(device, |registry| {
            identity.add(registry.toolchain().identity()?);
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn compile(device: Handle, job: &CompileJob, code: &Output) -> Status {
    // SAFETY: the host keeps to the header.
    unsafe {
        with_registry(device, |registry| {
            let flags = read_strings(job.flags)?;
            let mut own_job = Job::new(read_str(job.name)?, read_str(job.text)?, &flags);
            own_job.is_cpp = job.is_cpp != 0;
            code.add(registry.toolchain().compile(&own_job)?);
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn link(
    device: Handle,
    code: *const u8,
    size_bytes: usize,
    flags: *const Str,
    symbols: *const Str,
    kernels: *mut RawKernel,
) -> Status {
    // SAFETY: the host keeps to the header, by which `kernels` has room for each symbol.
    unsafe {
        with_registry(device, |registry| {
            let symbols = read_strings(symbols)?;
            let code = read_slice(code, size_bytes)?;
            let loaded = registry
                .linker()
                .link(code, &read_strings(flags)?, &symbols)?;
            for (position, kernel) in loaded.iter().take(symbols.len()).enumerate() {
                kernels.add(position).write(RawKernel {
                    kernel: kernel.id.0,
                    max_block_size: kernel.max_block_size,
                });
            }
            Ok(())
        })
    }
}
