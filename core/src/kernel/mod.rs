//! Kernels: where they come from, how they are found by name, and how a launch is checked.

mod argument;
mod catalog;
mod launch;
mod loader;
mod module;

pub use argument::{Arg, Counted};
pub use catalog::{Catalog, is_built_in};
pub use launch::Grid;
pub(crate) use loader::Loader;
pub use loader::{Constants, Kernel};
pub use module::{LinkedModule, Module};
