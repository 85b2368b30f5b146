//! The command, as a user runs it.

mod bench;
mod cache;
mod check;
mod columns;
mod compiler;
mod composition;
mod conditions;
mod crashes;
mod docs;
#[path = "../support/fast_maths.rs"]
mod fast_maths;
mod frozen;
#[path = "../support/gallery.rs"]
mod gallery;
mod identity;
mod inputs;
mod language;
mod libraries;
mod listings;
mod long_runs;
mod mistakes;
mod physics;
mod plugins;
mod publishing;
mod replacing;
mod run;
mod sandbox;
mod shards;
mod spellings;
mod tables;
mod threads;
mod tuning;
mod workflows;
