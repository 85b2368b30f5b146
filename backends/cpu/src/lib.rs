//! The CPU device. It behaves like a GPU, with its own memory and asynchronous streams, and
//! computes on a rayon pool.
//!
//! Linking this crate registers the backend `cpu`.
//!
//! # Layers
//!
//! A backend can wrap the CPU device, as `septum-check` does. It opens the device with
//! [`CpuFactory`], and forwards to it through the traits of [`septum_core::backend`]. To call a
//! loaded kernel itself, it takes the code from [`entry_point`], and runs it on a stack of
//! [`WORKER_STACK_BYTES`].

mod compile;
mod device;
mod error;
mod event;
mod link;
mod memory;
mod processor;
mod scheduler;
mod stack;
mod stream;
mod subprocess;
mod sync;
mod task;
mod timestamp;

pub use device::CpuFactory;
pub use link::entry_point;
pub use processor::{model_name, parse_arch};
pub use stack::WORKER_STACK_BYTES;
pub use subprocess::stop_compilers;
