//! What the CUDA and HIP backends share: memory, streams, events, graphs and the loading of code,
//! over one [table of driver functions](Driver).
//!
//! A vendor's crate loads its libraries, lists its devices, and brings a toolchain and a
//! [`Binding`]. [`open`] makes a device of those.

mod capture_lock;
mod compiler;
mod context;
mod deferred;
mod device;
mod driver;
mod error;
mod event;
mod event_pool;
mod fence;
mod fill;
mod gate;
mod graph;
mod handle;
mod library;
mod link;
mod memory;
mod raw_event;
mod signal;
mod stream;
mod target;
mod watcher;

pub use compiler::Compiler;
pub use context::Binding;
pub use deferred::DeferredStream;
pub use device::{Gpu, describe, device_count, open};
pub use driver::{Code, Driver, Vendor};
pub use error::{CallError, Check, Failure, Status};
pub use library::{LibraryError, VendorLibrary, search_folders};
pub use target::TargetSpec;
