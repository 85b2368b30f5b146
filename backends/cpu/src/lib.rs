//! The CPU device. It behaves like a GPU, with its own memory and asynchronous streams, and computes on a rayon pool.
//!
//! Linking this crate registers the backend `cpu`.

mod compile;
mod device;
mod event;
mod float_mode;
mod link;
mod memory;
mod scheduler;
mod stream;
mod sync;
mod task;

pub use device::CpuFactory;
