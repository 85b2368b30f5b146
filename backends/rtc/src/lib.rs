//! Run-time compilation as all backends share it: units, cache keys, the disk cache and bundles.
//!
//! A backend brings a [`Toolchain`], which compiles, and a [`Linker`], which loads. A [`Registry`] of the two is its
//! [`KernelRegistry`](septum_core::backend::KernelRegistry).
#![forbid(unsafe_code)]

mod builder;
mod bundle;
mod cache;
mod entry;
mod key;
mod registry;
mod toolchain;
mod unit;

pub use bundle::precompiler;
#[doc(hidden)]
pub use cache::{Cache, Listed};
#[doc(hidden)]
pub use key::digest;
pub use registry::{Linker, Registry};
pub use toolchain::{Job, Maths, Toolchain, compile_error, within};
