//! Workflows: named tables of typed columns flow through steps, each a plugin's stage or one bare
//! kernel.
//!
//! A [`Workflow`] is a validated TOML file. An [`Engine`] runs it on a device, on tables in memory.
//! A [`runner::Runner`] does so for many inputs, which it reads with [`files`] and writes with
//! [`output`].
//!
//! On its way from the file to the device, a workflow passes through these modules:
//!
//! | module | makes | needs |
//! |---|---|---|
//! | `definition` | the file's contents, as they are written | the text |
//! | `workflow` | each step resolved to a stage or a kernel | the plugins |
//! | `plan` | which step makes and reads each column | an input's schema, and parameters |
//! | `engine` | compiled kernels, and runs of the plan | a device, and an input's values |

#![deny(unsafe_code)]

mod definition;
mod engine;
pub mod files;
mod host;
mod kernel_step;
mod only_value;
pub mod output;
mod placement;
mod plan;
pub mod runner;
mod schema;
mod side_tables;
mod wanted;
mod workflow;

use engine::RunHints;
pub use engine::{
    Call, Engine, EngineBuilder, Marks, Outputs, Panel, Prepared, SideTable, Submitted,
};
use host::catching;
pub use host::{Plugin, Registered, Registry, Session, Toolkit, UnloadedPlugin};
pub use kernel_step::Unwritten;
pub use plan::{Guess, Keep};
pub use schema::Schema;
pub use wanted::Wanted;
pub use workflow::{Parameter, Sample, Workflow};
