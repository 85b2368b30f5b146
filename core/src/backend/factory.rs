//! How backends are found by name, and which device of which backend a configuration opens.

use std::path::Path;
use std::sync::Arc;

use septum_lang::did_you_mean;

use super::{CompileStats, DeviceBackend};
use crate::options::DeviceChoice;
use crate::{Error, ErrorKind, Module, Options, Result, Scalar, bail};

/// A device that a backend can open.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The backend's name.
    pub backend: String,
    /// The device's name.
    pub name: String,
    /// The size of its memory, which is the default limit of its arenas.
    pub memory_bytes: u64,
    /// Its instruction set or driver, for people to read.
    pub details: String,
    /// Whether it is a GPU or the like. `backend = "auto"` prefers these.
    pub is_accelerator: bool,
    /// Whether it is the CPU device or a layer over it. A workflow's steps with `backend = "cpu"` then stay on it.
    #[serde(skip)]
    pub is_cpu_device: bool,
}

impl DeviceInfo {
    /// A device that is no accelerator and has no details.
    pub fn new(backend: &str, name: impl Into<String>, memory_bytes: u64) -> Self {
        Self {
            backend: backend.to_owned(),
            name: name.into(),
            memory_bytes,
            details: String::new(),
            is_accelerator: false,
            is_cpu_device: false,
        }
    }
}

/// Lists and opens the devices of one backend.
pub trait Factory: Sync + 'static {
    /// The name that `backend = "…"` selects it by.
    fn name(&self) -> &'static str;

    /// Its devices, or an [`ErrorKind::Unavailable`] that says why there are none.
    fn devices(&self, options: &Options) -> Result<Vec<DeviceInfo>>;

    /// Opens the device at `index` in that list.
    fn open(&self, index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>>;

    /// Whether it can run a module's kernels. Unless a backend says otherwise, it runs portable C and nothing else.
    fn runs(&self, module: &Module) -> bool {
        !module.source().is_cpp() && !module.is_native()
    }

    /// Whether `backend = "auto"` may pick it. A backend that is for finding bugs says no.
    fn is_automatic(&self) -> bool {
        true
    }

    /// Whether the name of an architecture can only be one of this backend's.
    fn owns_arch(&self, _arch: &str) -> bool {
        false
    }

    /// Its compiler for `options.rtc.arch`. Where the architecture is named, no device need be there.
    fn precompiler(&self, _options: &Options) -> Result<Box<dyn Precompiler>> {
        bail!(
            Unsupported,
            "backend `{}` cannot compile ahead of time",
            self.name()
        )
    }
}

/// Compiles kernels without running them.
pub trait Precompiler {
    /// Puts a module's code for these constants into the cache.
    /// A `bundle` folder gets it too, and the code with no constants folded in.
    fn compile(
        &self,
        module: &Module,
        constants: &[(String, Scalar)],
        bundle: Option<&Path>,
    ) -> Result<()>;

    /// What that has cost so far.
    fn stats(&self) -> CompileStats;
}

inventory::collect!(&'static dyn Factory);

/// Makes a [`Factory`](crate::backend::Factory) known to every program that links the calling crate.
#[macro_export]
macro_rules! register_backend {
    ($factory:expr) => {
        $crate::__private::inventory::submit! { &$factory as &'static dyn $crate::backend::Factory }
    };
}

/// Every backend in this program, by name.
pub fn factories() -> Vec<&'static dyn Factory> {
    let mut all: Vec<_> = inventory::iter::<&'static dyn Factory>
        .into_iter()
        .copied()
        .collect();
    all.sort_by_key(|factory| factory.name());
    all
}

/// Opens the first of the configured backends that can be opened.
pub(crate) fn open(options: &Options) -> Result<Arc<dyn DeviceBackend>> {
    let all = factories();
    if let Some(pair) = all.windows(2).find(|pair| pair[0].name() == pair[1].name()) {
        bail!(
            Config,
            "two backends in this program are both called `{}`",
            pair[0].name()
        );
    }
    let find = |key: &str, name: &str| {
        all.iter()
            .copied()
            .find(|factory| factory.name() == name)
            .ok_or_else(|| {
                let names = all.iter().map(|factory| factory.name());
                let hint = match name {
                    // It is one letter from `cpu`.
                    "gpu" => {
                        "; `auto` takes a GPU if there is one, and `septum devices` lists them"
                            .to_owned()
                    }
                    _ => did_you_mean(name, names),
                };
                Error::new(
                    ErrorKind::Config,
                    format!("`{key}`: there is no backend `{name}` in this program{hint}"),
                )
            })
    };
    for name in options.backends.keys() {
        // One file may serve programs with different backends, so a table for an absent one is no error.
        if let Err(error) = find("backends", name) {
            tracing::warn!("{error}");
        }
    }
    let mut candidates = Vec::new();
    for name in options.backend.names() {
        if name == "auto" {
            let has = |is_wanted: fn(&DeviceInfo) -> bool| {
                move |factory: &&dyn Factory| {
                    factory
                        .devices(options)
                        .is_ok_and(|all| all.iter().any(is_wanted))
                }
            };
            let automatic = all.iter().copied().filter(|factory| factory.is_automatic());
            let accelerators = automatic
                .clone()
                .filter(has(|device| device.is_accelerator));
            let cpus = automatic.clone().filter(has(|device| device.is_cpu_device));
            candidates.extend(accelerators.map(|factory| (factory, true)));
            candidates.extend(cpus.chain(automatic).map(|factory| (factory, false)));
        } else {
            candidates.push((find("backend", name)?, false));
        }
    }
    let mut reasons = Vec::new();
    for &(factory, prefers_accelerator) in &candidates {
        let opened = factory
            .devices(options)
            .and_then(|devices| choose(&devices, &options.device, prefers_accelerator))
            .and_then(|index| factory.open(index, options));
        match opened {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Unavailable | ErrorKind::Unsupported | ErrorKind::Backend
                ) =>
            {
                let reason = format!("backend `{}` is unavailable: {error}", factory.name());
                tracing::info!("{reason}");
                reasons.push(reason);
            }
            opened => return opened,
        }
    }
    if reasons.is_empty() {
        bail!(Unavailable, "this program was built with no backend");
    }
    bail!(Unavailable, "{}", reasons.join("; "))
}

impl DeviceChoice {
    /// The index of the device that this names.
    pub fn find(&self, devices: &[DeviceInfo]) -> Result<usize> {
        choose(devices, self, false)
    }
}

fn choose(
    devices: &[DeviceInfo],
    choice: &DeviceChoice,
    prefers_accelerator: bool,
) -> Result<usize> {
    let mut indices: Vec<usize> = (0..devices.len()).collect();
    // Under `auto`, an index counts the accelerators first.
    indices.sort_by_key(|&index| prefers_accelerator && !devices[index].is_accelerator);
    let found = match choice {
        DeviceChoice::Index(index) => indices.get(*index),
        DeviceChoice::Name(part) => indices.iter().find(|&&index| {
            devices[index]
                .name
                .to_lowercase()
                .contains(&part.to_lowercase())
        }),
    };
    found.copied().ok_or_else(|| {
        let listed: Vec<String> = devices
            .iter()
            .enumerate()
            .map(|(at, device)| format!("{at} ({})", device.name))
            .collect();
        let listed = if listed.is_empty() {
            "none".to_owned()
        } else {
            listed.join(", ")
        };
        Error::new(
            ErrorKind::Unavailable,
            format!("it has no device `{choice}`; its devices: {listed}"),
        )
    })
}
