//! Run-time compilation, as all backends share it: cache keys, the disk cache and bundles.
//!
//! A backend brings a [`Toolchain`], which compiles, and a [`Linker`], which loads. A [`Registry`]
//! of the two is its [`KernelRegistry`](septum_core::backend::KernelRegistry), and [`precompiler`]
//! compiles ahead of time.
//!
//! - A *unit* is the kernels of a module that go through the compiler together.
//! - An *entry* is a file with the compiled code of one unit.
//! - The *cache* is a folder of entries that fills as programs run. [`Cache`] lists and prunes it.
//! - A *bundle* is a folder of entries with a manifest, which can be moved to other machines.
#![forbid(unsafe_code)]

mod access;
mod builder;
mod bundle;
mod cache;
mod entry;
mod error;
mod key;
mod parallel;
mod precompile;
mod registry;
mod toolchain;
mod unit;

pub use cache::{Cache, Listed};
pub use error::{CompileError, compile_error};
pub use key::digest;
pub use precompile::precompiler;
pub use registry::{Linker, Registry};
pub use toolchain::{Job, Maths, Toolchain, with_timeout};
