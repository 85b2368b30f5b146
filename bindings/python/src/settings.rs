//! A configuration, which arrays on a GPU can complete.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use pyo3::prelude::*;
use septum::config::{Config, Layers};

use crate::devices::Gpu;
use crate::error::Result;

/// The usual layers, with a file or a profile, and then a text of TOML on top.
#[pyclass(frozen, module = "septum._native")]
pub struct Settings {
    layers: Layers,
}

#[pymethods]
impl Settings {
    #[new]
    fn new(file: Option<PathBuf>, text: &str, default_threads: Option<usize>) -> Result<Self> {
        let mut layers = Layers::usual(file.as_slice())?.text("config", text)?;
        if let Some(threads) = default_threads {
            layers = layers.set_default("threads", &threads.to_string(), "the worker")?;
        }
        Ok(Self { layers })
    }
}

impl Settings {
    pub fn layers(&self) -> Layers {
        self.layers.clone()
    }
}

/// The variables that configure septum, as bytes that change when they do.
#[pyfunction]
pub fn variables() -> Vec<u8> {
    let mut bytes = Vec::new();
    for (name, value) in std::env::vars_os() {
        if name.as_bytes().starts_with(b"SEPTUM_") {
            bytes.extend([name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat());
        }
    }
    bytes
}

/// The configuration for arrays on `gpu`, which is the device unless a layer chooses one.
pub fn config_for(layers: &Layers, gpu: Option<Gpu>) -> septum::Result<Config> {
    const SOURCE: &str = "the arrays";

    let mut layers = layers.clone();
    if let Some(gpu) = gpu {
        layers = layers
            .set_default("backend", gpu.backend, SOURCE)?
            .set_default("device", &gpu.ordinal.to_string(), SOURCE)?;
    }
    layers.build()
}
