//! The command, as a user runs it.

mod clusters;
mod interchange;
mod listings;
mod long_runs;
mod run;
mod sandbox;
mod spellings;
#[path = "../support/targets.rs"]
mod targets;
mod workflows;
