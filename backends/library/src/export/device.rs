//! Listing and opening devices, and their memory.

use std::ffi::c_void;
use std::sync::Arc;

use septum_core::backend::{Allocation, DeviceBackend, Factory};
use septum_core::{Error, ErrorKind, Options, Result};
use septum_sdk::abi::{Status, c_string, read_str};
use serde_json::Value;

use super::{handle_of, object_of, status_of};
use crate::abi::{DeviceList, Handle, RawDeviceInfo, RawRegion, Str, space_of};

pub(super) type Device = Arc<dyn DeviceBackend>;

/// The host's settings, without the keys that are newer than this library.
fn options_from(settings: &str) -> Result<Options> {
    let known_part = || -> serde_json::Result<Options> {
        let all: Value = serde_json::from_str(settings)?;
        let mut known = serde_json::to_value(Options::default())?;
        for key in Options::keys() {
            let pointer = format!("/{}", key.path.join("/"));
            if let Some(given) = all.pointer(&pointer)
                && let Some(own) = known.pointer_mut(&pointer)
            {
                *own = given.clone();
            }
        }
        serde_json::from_value(known)
    };
    let mut options = known_part().map_err(|cause| {
        Error::new(
            ErrorKind::Config,
            format!("it cannot read the settings: {cause}"),
        )
    })?;

    // The host stores the code.
    options.rtc.cache.enabled = false;
    options.rtc.bundles.clear();
    Ok(options)
}

pub(super) unsafe extern "C" fn devices(
    data: *const c_void,
    settings: Str,
    list: &DeviceList,
) -> Status {
    // SAFETY: the host keeps to the header, and `export` made the data.
    status_of(|| unsafe {
        let factory = &*data.cast::<Box<dyn Factory>>();
        for device in factory.devices(&options_from(read_str(settings)?)?)? {
            let name = c_string(&device.name);
            let details = c_string(&device.details);
            let raw = RawDeviceInfo {
                size: size_of::<RawDeviceInfo>(),
                name: name.as_ptr(),
                details: details.as_ptr(),
                memory_bytes: device.memory_bytes,
                largest_allocation_bytes: device.largest_allocation_bytes,
                is_accelerator: device.is_accelerator.into(),
                shares_host_memory: device.shares_host_memory.into(),
            };
            (list.add)(list.host, &raw);
        }
        Ok(())
    })
}

pub(super) unsafe extern "C" fn open(
    data: *const c_void,
    index: usize,
    settings: Str,
    device: &mut Handle,
) -> Status {
    // SAFETY: the host keeps to the header, and `export` made the data.
    status_of(|| unsafe {
        let factory = &*data.cast::<Box<dyn Factory>>();
        let options = options_from(read_str(settings)?)?;
        *device = handle_of::<Device>(factory.open(index, &options)?);
        Ok(())
    })
}

pub(super) unsafe extern "C" fn allocate(
    device: Handle,
    space: u32,
    size_bytes: usize,
    handle: &mut u64,
) -> Status {
    // SAFETY: the host keeps to the header.
    let device = unsafe { object_of::<Device>(device) };
    status_of(|| {
        *handle = device.allocate(space_of(space)?, size_bytes)?.handle;
        Ok(())
    })
}

pub(super) unsafe extern "C" fn free(device: Handle, space: u32, handle: u64, size_bytes: usize) {
    // SAFETY: the host keeps to the header.
    status_of(|| unsafe {
        let allocation = Allocation::new(space_of(space)?, handle);
        object_of::<Device>(device).free(allocation, size_bytes);
        Ok(())
    });
}

pub(super) unsafe extern "C" fn locate(
    device: Handle,
    handle: u64,
    offset_bytes: usize,
    region: &mut RawRegion,
) -> Status {
    // SAFETY: the host keeps to the header.
    let device = unsafe { object_of::<Device>(device) };
    status_of(|| {
        *region = device.locate(handle, offset_bytes)?.into();
        Ok(())
    })
}
