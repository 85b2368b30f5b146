//! The CUDA backend. Linking this crate registers it as `cuda`.
//!
//! The driver and NVRTC are loaded at run time, so a program builds and runs without them. All that
//! CUDA has in common with HIP is in `septum-gpu`.

mod arch;
mod compile;
mod context;
mod device;
mod driver;
mod nvrtc;

pub use nvrtc::set_nvrtc_folders;

/// The backend's name in the configuration.
const BACKEND_NAME: &str = "cuda";
