//! Workflows: named tables of typed columns flow through steps, each a plugin's stage or one bare kernel.
//!
//! A [`Workflow`] is a checked TOML file. An [`Engine`] runs it on a device, and [`files`] reads and writes its tables.

#![deny(unsafe_code)]

mod definition;
mod engine;
pub mod files;
mod kernel_step;
mod plan;
mod schema;
mod workflow;

pub use engine::{Engine, EngineBuilder, Keep, Outputs, Panel, Prepared, Submitted};
pub use schema::{Schema, Wanted};
pub use workflow::{Parameter, Sample, Workflow};

/// The name of the table that an input fills.
const INPUT_TABLE: &str = "input";

/// Turns a panic in code that is not ours into an error about `what`.
fn catching<T>(
    kind: septum_core::ErrorKind,
    what: &str,
    call: impl FnOnce() -> septum_core::Result<T>,
) -> septum_core::Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        Err(septum_core::Error::new(kind, format!("{what}: {}", message.unwrap_or("no reason was given"))))
    })
}
