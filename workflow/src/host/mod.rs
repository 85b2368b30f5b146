//! The host's side of plugins: finding and loading them, and serving their stages as they run.

#![allow(
    unsafe_code,
    reason = "it calls into shared libraries, and launches kernels"
)]

mod capacities;
mod carried;
mod counts;
mod installed;
mod library;
mod library_stage;
mod load;
mod plugin;
mod ports;
mod registry;
mod session;
mod spans;
mod toolkit;

use septum_core::{ErrorDetail, ErrorKind, Panic, Result, catch_panic};

pub(crate) use capacities::Sizes;
pub use installed::UnloadedPlugin;
pub(crate) use load::generated_module;
pub use plugin::Plugin;
pub(crate) use ports::{
    Counting, DerivedCell, Findings, InputColumn, NumberedKernel, OutputColumn, Ports, TableLength,
    new_kernel_number,
};
pub use registry::{Registered, Registry};
pub use session::Session;
pub use toolkit::Toolkit;

/// Turns a panic in a plugin's or another crate's code into an error about `what`.
pub(crate) fn catching<T>(
    kind: ErrorKind,
    what: &'static str,
    call: impl FnOnce() -> Result<T>,
) -> Result<T> {
    catch_panic(call).map_err(|source| Panicked { kind, what, source })?
}

#[derive(Debug, thiserror::Error)]
#[error("{what}: {source}")]
struct Panicked {
    kind: ErrorKind,
    what: &'static str,
    source: Panic,
}

impl ErrorDetail for Panicked {
    fn kind(&self) -> ErrorKind {
        self.kind
    }
}
