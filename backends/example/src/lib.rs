//! A backend in a shared library. It offers septum's OpenCL backend under the name `example`.
//!
//! A backend for other hardware implements the same traits on its own driver.

use std::sync::Arc;

use septum_core::backend::{DeviceBackend, DeviceInfo, Factory};
use septum_core::{Options, Result};
use septum_opencl::OpenClFactory;

struct ExampleFactory;

septum_library_backend::export_backend!(ExampleFactory);

impl Factory for ExampleFactory {
    fn name(&self) -> &'static str {
        "example"
    }

    fn devices(&self, options: &Options) -> Result<Vec<DeviceInfo>> {
        OpenClFactory.devices(options)
    }

    fn open(&self, index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>> {
        OpenClFactory.open(index, options)
    }
}
