//! A configuration, which arrays on a GPU can complete.

use std::ffi::{CStr, c_char};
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

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

/// The variables that configure septum, as bytes that change when they do.
#[pyfunction]
pub fn variables() -> Vec<u8> {
    let mut bytes = Vec::new();
    // Each call asks, and `vars_os` would copy every variable.
    // SAFETY: this is a list of C strings that ends with a null. Python changes it only under the GIL.
    unsafe {
        let mut entry = environ;
        while !entry.is_null() && !(*entry).is_null() {
            let variable = CStr::from_ptr(*entry).to_bytes_with_nul();
            if variable.starts_with(b"SEPTUM_") {
                bytes.extend(variable);
            }
            entry = entry.add(1);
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
