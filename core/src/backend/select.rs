//! Which device of which backend a configuration opens.

use std::sync::Arc;

use super::error::{BackendUnavailable, OpenError};
use super::factory::{DeviceInfo, Factory, factories};
use super::{DeviceBackend, Space};
use crate::options::DeviceChoice;
use crate::{ErrorKind, Options, Result};

/// A device with less memory free is passed over.
const MIN_FREE_BYTES: usize = 32 << 20;

/// A backend to try.
struct Candidate {
    factory: &'static dyn Factory,
    order: DeviceOrder,
}

/// The order in which a [`DeviceChoice`] counts and searches a backend's devices.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DeviceOrder {
    AsListed,
    AcceleratorsFirst,
}

impl Candidate {
    fn find_device(&self, options: &Options) -> Result<usize> {
        let devices = self.factory.devices(options)?;
        find_device(&devices, &options.device, self.order)
    }

    /// With another backend left to try, a device that opens must also be of use.
    fn open(
        &self,
        index: usize,
        options: &Options,
        is_last: bool,
    ) -> Result<Arc<dyn DeviceBackend>> {
        let backend = self.factory.open(index, options)?;
        if is_last || backend.info().is_cpu_device {
            return Ok(backend);
        }

        backend.kernels().check_usable()?;
        let allocation = backend.allocate(Space::Device, MIN_FREE_BYTES)?;
        // SAFETY: it has this size, and no command has seen it.
        unsafe { backend.free(allocation, MIN_FREE_BYTES) };
        Ok(backend)
    }
}

/// Opens the first of the configured backends that can be used.
pub(crate) fn open(options: &Options) -> Result<Arc<dyn DeviceBackend>> {
    let candidates = candidates(options)?;
    let mut attempts = Vec::new();
    for (position, candidate) in candidates.iter().enumerate() {
        let is_last = position + 1 == candidates.len();
        let device = candidate.find_device(options);
        let is_there = device.is_ok();
        let error = match device.and_then(|index| candidate.open(index, options, is_last)) {
            Ok(backend) => return Ok(backend),
            Err(error) => error,
        };

        // Any other error, such as a wrong setting, must not be hidden by the next backend.
        let is_unavailable = match error.kind() {
            ErrorKind::Unavailable | ErrorKind::Unsupported | ErrorKind::Backend => true,
            ErrorKind::OutOfMemory => !is_last,
            _ => false,
        };
        if !is_unavailable {
            return Err(error);
        }
        let attempt = BackendUnavailable {
            backend: candidate.factory.name(),
            source: error,
        };
        if is_there && !is_last {
            tracing::warn!("{attempt}; trying the next backend");
        } else {
            tracing::info!("{attempt}");
        }
        attempts.push(attempt);
    }

    if attempts.is_empty() {
        return Err(OpenError::NoBackends.into());
    }
    Err(OpenError::AllUnavailable { attempts }.into())
}

/// The backends that `options` name, in the order in which they are tried.
fn candidates(options: &Options) -> Result<Vec<Candidate>> {
    // They are sorted by name, so two of one name are neighbours.
    let all = factories();
    if let Some(pair) = all.windows(2).find(|pair| pair[0].name() == pair[1].name()) {
        let name = pair[0].name();
        return Err(OpenError::DuplicateBackend { name }.into());
    }

    // One file may serve programs with different backends, so a table for an absent one only warns.
    for name in options.backends.keys() {
        if let Err(error) = find_factory(&all, "backends", name) {
            tracing::warn!("{error}");
        }
    }

    let mut candidates = Vec::new();
    for name in options.backend.names() {
        if name == "auto" {
            candidates.extend(automatic_candidates(&all, options));
        } else {
            candidates.push(Candidate {
                factory: find_factory(&all, "backend", name)?,
                order: DeviceOrder::AsListed,
            });
        }
    }
    Ok(candidates)
}

/// What `auto` stands for: the backends that have an accelerator, then those that have the CPU
/// device, and then all of them.
fn automatic_candidates(all: &[&'static dyn Factory], options: &Options) -> Vec<Candidate> {
    let automatic = || all.iter().copied().filter(|factory| factory.is_automatic());
    let devices = |factory: &dyn Factory| factory.devices(options).unwrap_or_default();

    let mut candidates = Vec::new();
    let mut add = |factory, order| candidates.push(Candidate { factory, order });
    for factory in automatic() {
        if devices(factory).iter().any(|device| device.is_accelerator) {
            add(factory, DeviceOrder::AcceleratorsFirst);
        }
    }
    for factory in automatic() {
        if devices(factory).iter().any(|device| device.is_cpu_device) {
            add(factory, DeviceOrder::AsListed);
        }
    }
    for factory in automatic() {
        add(factory, DeviceOrder::AsListed);
    }
    candidates
}

/// The backend called `name`, which the configuration has under `key`.
fn find_factory(
    all: &[&'static dyn Factory],
    key: &'static str,
    name: &str,
) -> Result<&'static dyn Factory, OpenError> {
    match all.iter().find(|factory| factory.name() == name) {
        Some(&factory) => Ok(factory),
        None => Err(OpenError::UnknownBackend {
            key,
            name: name.to_owned(),
            known: all.iter().map(|factory| factory.name()).collect(),
        }),
    }
}

impl DeviceChoice {
    /// The index of the device that this names.
    pub fn find(&self, devices: &[DeviceInfo]) -> Result<usize> {
        find_device(devices, self, DeviceOrder::AsListed)
    }
}

fn find_device(devices: &[DeviceInfo], choice: &DeviceChoice, order: DeviceOrder) -> Result<usize> {
    let mut indices: Vec<usize> = (0..devices.len()).collect();
    if order == DeviceOrder::AcceleratorsFirst {
        indices.sort_by_key(|&index| !devices[index].is_accelerator);
    }

    let found = match choice {
        DeviceChoice::Index(position) => indices.get(*position).copied(),
        DeviceChoice::Name(part) => {
            let part = part.to_lowercase();
            let has_part = |&index: &usize| devices[index].name.to_lowercase().contains(&part);
            indices.into_iter().find(has_part)
        }
    };
    found.ok_or_else(|| {
        let error = OpenError::NoSuchDevice {
            choice: choice.clone(),
            names: devices.iter().map(|device| device.name.clone()).collect(),
        };
        error.into()
    })
}
