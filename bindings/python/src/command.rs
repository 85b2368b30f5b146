//! The `septum` command, inside a Python process so that it has the ROOT formats.

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the command, and returns its exit code.
#[pyfunction]
pub fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| septum::cli::main_with(arguments))
}
