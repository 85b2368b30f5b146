//! The CUDA backend. Linking this crate registers it as `cuda`.
//!
//! The driver and NVRTC are loaded at run time, so a program builds and runs without them.

mod compile;
mod context;
mod device;
mod driver;
mod error;
mod event;
mod event_pool;
mod fence;
mod gate;
mod graph;
mod link;
mod memory;
mod nvrtc;
mod raw_event;
mod signal;
mod stream;
mod watcher;

pub use error::{CallError, Status};

/// The backend's name in the configuration.
const BACKEND_NAME: &str = "cuda";
