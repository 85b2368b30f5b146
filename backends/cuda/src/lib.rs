//! The CUDA backend. The driver and NVRTC are loaded at run time, so a program with it builds and runs without them.
//!
//! Linking this crate registers the backend `cuda`.

mod compile;
mod context;
mod device;
mod event;
mod fence;
mod flags;
mod gate;
mod graph;
mod link;
mod memory;
mod nvrtc;
mod stream;

use septum_core::lock;
