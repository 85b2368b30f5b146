//! Kernels: where they come from, how they are found by name, and how a launch is checked.

mod argument;
mod bounds;
mod cache;
mod catalog;
mod constants;
mod error;
mod foreign;
mod grid;
mod handle;
mod launch;
mod limits;
mod loader;
mod module;
mod origin;
mod prebuilt;
mod print;
mod variant;

pub use argument::{Arg, Counted};
pub(crate) use cache::KernelCache;
pub use catalog::Catalog;
pub use constants::Constants;
pub use error::{ArgumentError, ArgumentType, LaunchError, LoadError};
pub use foreign::ForeignArg;
pub use grid::Grid;
pub use handle::Kernel;
pub use limits::{BlockStack, KernelLimits, LimitError, Resource};
pub use module::{LinkedModule, Module};
pub use origin::Origin;
pub use prebuilt::Prebuilt;
pub(crate) use print::PrintLog;
