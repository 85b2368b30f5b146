//! The OpenCL backend, for OpenCL 1.2 and later. Linking this crate registers it as `opencl`.
//!
//! The library is loaded at run time, so a program builds and runs without it.

mod compile;
mod context;
mod device;
mod driver;
mod error;
mod event;
mod kernel;
mod limits;
mod link;
mod memory;
mod pocl;
mod program;
mod stream;

pub use device::OpenClFactory;
pub use error::{CallError, DeviceLost};

/// The backend's name in the configuration.
const BACKEND_NAME: &str = "opencl";
