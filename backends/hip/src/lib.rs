//! The HIP backend, for AMD's GPUs under ROCm 6 or later. Linking this crate registers it as `hip`.
//!
//! The runtime and hiprtc are loaded at run time, so a program builds and runs without them. All that
//! HIP has in common with CUDA is in `septum-gpu`.

mod compile;
mod device;
mod error;
mod hiprtc;
mod runtime;

/// The backend's name in the configuration.
const BACKEND_NAME: &str = "hip";
