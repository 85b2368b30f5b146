//! `septum._native`: what the Python package in `../septum` calls.
//!
//! That side knows Python's libraries, and turns what users pass into a few plain forms. This side
//! hands those to septum, without the GIL.

mod command;
mod devices;
mod dlpack;
mod engine;
mod error;
mod interrupt;
mod kernel;
mod root;
mod settings;
mod tables;

#[pyo3::pymodule]
mod _native {
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::command::main;
    #[pymodule_export]
    use crate::dlpack::DeviceArray;
    #[pymodule_export]
    use crate::engine::{Engine, workflow_files, workflow_names};
    #[pymodule_export]
    use crate::kernel::{Kernel, compile};
    #[pymodule_export]
    use crate::settings::{Settings, variables};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Names the folders in which pip may have put NVRTC.
    #[pyfunction]
    fn set_nvrtc_folders(folders: Vec<PathBuf>) {
        septum_cuda::set_nvrtc_folders(folders);
    }
}
