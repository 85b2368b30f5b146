//! The command, as a user runs it.

mod bench;
mod cache;
mod check;
mod clusters;
mod compiler;
mod docs;
mod frozen;
mod interchange;
mod listings;
mod long_runs;
mod plugins;
mod run;
mod sandbox;
mod slips;
mod spellings;
#[path = "../support/targets.rs"]
mod targets;
mod workflows;
