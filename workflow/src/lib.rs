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
use septum_sdk::host::catching;
pub use workflow::{Parameter, Sample, Workflow};

/// The name of the table that an input fills.
const INPUT_TABLE: &str = "input";
